"""Options of the normal scores, training sample, moments and pricing-kernel inference."""

from math import inf
from typing import Literal

from pydantic import Field

from oilkernel.core.options import Options

type MomentDefinition = Literal["central", "quantile"]


class ScoreOptions(Options):
    """The `scores` settings: the maturity's day count, and the bound that keeps PITs away from 0 and 1."""

    clock: Literal["weekdays", "calendar"] = Field(
        default="weekdays",
        description="The maturity at which an outcome is scored: 7/5 of the weekdays that it spans, or the horizon "
        "in calendar days.",
    )
    clip: float = Field(
        default=1e-10,
        ge=1e-11,
        le=0.01,
        description="The smallest distance of a PIT from 0 and from 1, which keeps every normal score finite.",
    )


class TrainingSampleOptions(Options):
    """The `pool` settings: the burn-in, the outcomes that a calibration is fitted to, and the bandwidth rule."""

    min_scores: int = Field(
        default=252,
        ge=60,
        description="The number of realized outcomes that the first physical density requires. It sets the burn-in "
        "period.",
    )
    members: Literal["finished", "non_overlapping", "full_sample"] = Field(
        default="finished",
        description="The outcomes in each day's estimation sample: all that are realized by that day, a "
        "non-overlapping subsample of those, or the full sample, which introduces look-ahead bias.",
    )
    bandwidth: Literal["nominal_size", "effective_size"] = Field(
        default="nominal_size",
        description="The sample size in the bandwidth rule of the `kde` calibration: the number of outcomes, or "
        "the effective number, which allows for their overlap.",
    )


class MomentOptions(Options):
    """The `moments` settings: their definition, and the truncation point of central moments."""

    support: float | None = Field(
        default=4.0,
        ge=1,
        description="The truncation point of central moments, in at-the-money standard deviations from the "
        "forward. `null` gives untruncated moments.",
    )
    definition: MomentDefinition = Field(
        default="central",
        description="Whether volatility, skewness and kurtosis are central moments or quantile-based measures. "
        "Both are stored in the same columns.",
    )


class KernelShapeOptions(Options):
    """The `shape` settings: the replication count, and the bootstrap block length in horizons."""

    replications: int = Field(
        default=999,
        ge=19,
        le=100_000,
        description="The number of replications for the confidence bands, the monotonicity test and the placebo "
        "samples.",
    )
    block_horizons: int = Field(
        default=6,
        ge=1,
        description="The block length of the bootstrap for the confidence bands, as a multiple of the horizon.",
    )


def describe_truncation(support: float | None, definition: MomentDefinition = "central") -> str:
    """Return the label of moments truncated at `support`, which is None or infinite for untruncated moments."""
    if definition == "quantile":
        return "based on quantiles"
    return f"truncated at {support:g} standard deviations" if support and support < inf else "not truncated"
