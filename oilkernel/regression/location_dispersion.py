"""A return's effect on the location of a moment's conditional distribution, apart from its effect on the dispersion.

With y = r + e a return has only a location effect, and with y = |r| e only a dispersion effect.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from oilkernel.core.validation import FloatArray
from oilkernel.regression.bootstrap import QuantileBootstrap
from oilkernel.regression.inference import iterate_contrasts
from oilkernel.regression.slopes import RETURN_TERMS, compute_slope_scale

EFFECT_WEIGHTS: frozendict[str, Mapping[float, float]] = frozendict(
    location=dict.fromkeys([0.4, 0.45, 0.5, 0.55, 0.6], 0.2), dispersion={0.1: -0.5, 0.9: 0.5}
)
"""Each effect's weights on the coefficients, by quantile level."""
EFFECT_QUANTILES = sorted({*weights for weights in EFFECT_WEIGHTS.values()})


class EffectEstimate(NamedTuple):
    """One effect of one return term, in the units of `compute_slope_scale`."""

    term: str
    effect: str
    slope: float
    draws: FloatArray
    """One for each replication; NaN where the resample's design is singular."""


def iterate_effects(boot: QuantileBootstrap, design: pd.DataFrame, moment: str) -> Iterator[EffectEstimate]:
    """Yield both effects of each return term. `boot` is the equation of `moment` in `design`."""
    for term in RETURN_TERMS:
        scale = compute_slope_scale(design, moment, term)
        contrasts = iterate_contrasts(boot, term, EFFECT_WEIGHTS.values())
        for effect, (estimate, draws) in zip(EFFECT_WEIGHTS, contrasts, strict=True):
            yield EffectEstimate(term, effect, scale * estimate, scale * draws)


def estimate_location_dispersion(equations: Mapping[str, QuantileBootstrap], design: pd.DataFrame) -> pd.DataFrame:
    """Return moment, term, effect, slope, se and the two-sided bootstrap p_value."""
    rows = []
    for moment, boot in equations.items():
        for term, effect, slope, draws in iterate_effects(boot, design, moment):
            deviations = draws[~boot.singular] - slope
            p_value = np.mean(np.abs(deviations) >= abs(slope))
            rows.append((moment, term, effect, slope, deviations.std(ddof=1), p_value))
    return pd.DataFrame(rows, columns=["moment", "term", "effect", "slope", "se", "p_value"])
