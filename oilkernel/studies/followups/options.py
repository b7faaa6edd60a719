"""Settings of the follow-up studies."""

from pydantic import Field

from oilkernel.core.options import Options
from oilkernel.core.specification import DEFAULT_BLOCK_LENGTH, MOMENT_COLUMNS

RESPONSE_QUANTILES = (0.1, 0.5, 0.9)
RISK_NEUTRAL_SUFFIX = "_q"


class PredictionOptions(Options):
    """The settings of the predictive regressions."""

    training_days: int = Field(
        default=252,
        ge=20,
        description="The number of realized outcomes before a predictive regression's first out-of-sample forecast.",
    )


class ResponseOptions(Options):
    """The settings of the impulse responses."""

    response_days: int = Field(
        default=20,
        ge=1,
        le=2 * DEFAULT_BLOCK_LENGTH,
        description="The number of trading days that the impulse responses cover after the return.",
    )
    replications: int = Field(
        default=200,
        ge=2,
        le=200_000,
        description="The number of bootstrap replications for the impulse responses, capped at "
        "`bootstrap.replications`.",
    )


class EventOptions(Options):
    """The settings of the event study."""

    event_days: int = Field(
        default=5, ge=1, le=60, description="The number of trading days before and after each event."
    )
    placebo_days: int = Field(default=99, ge=39, description="The number of placebo dates for each event.")


class FollowupOptions(PredictionOptions, ResponseOptions, EventOptions):
    """The `followups` settings."""


def is_predictor(series_name: str) -> bool:
    """Return whether a column of `build_daily_series` is a moment, a premium or a tail probability."""
    name = series_name.removesuffix(RISK_NEUTRAL_SUFFIX)
    return name in MOMENT_COLUMNS or name.startswith("prob_") or name.endswith("_premium")


def list_reported_days(response_days: int) -> list[int]:
    """Return the days ahead that summarize a response: the same day, the next, a week ahead and the last."""
    return sorted({0, 1, min(5, response_days), response_days})
