"""The container for one model's density forecasts, and quantile-based scoring rules."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from oilkernel.core.validation import FloatArray
from oilkernel.density.kde import to_normal_scores

SCORING_QUANTILES = (np.arange(100) + 0.5) / 100
QUANTILE_WEIGHTS = frozendict(
    crps=np.ones_like(SCORING_QUANTILES), left_tail=(1 - SCORING_QUANTILES) ** 2, right_tail=SCORING_QUANTILES**2
)
"""Gneiting and Ranjan's (2011) uniform and tail-weighted quantile weights, by score name."""
QUANTILE_TOLERANCE = 1e-7


class DensityForecasts(NamedTuple):
    """One model's forecasts of the log return, one row for each day; NaN on days without a forecast."""

    log_score: FloatArray
    """The log density at the outcome."""
    pit: FloatArray
    """The CDF at the outcome."""
    quantiles: FloatArray | None = None
    """Shape (day, SCORING_QUANTILES)."""
    simulation_error: FloatArray | float = 0.0
    """The Monte Carlo standard error of the log score."""

    def to_frame(self, days: pd.DataFrame, model: str) -> pd.DataFrame:
        """Return date, model, log_score, error and pit; with quantiles, also crps, left_tail and right_tail."""
        columns = {"log_score": self.log_score, "error": self.simulation_error, "pit": self.pit}
        if self.quantiles is not None:
            columns |= compute_quantile_scores(self.quantiles, days["outcome"].to_numpy())
        return pd.DataFrame({"date": days["date"].to_numpy(), "model": model, **columns}).dropna(subset="log_score")


def compute_quantile_scores(quantiles: FloatArray, outcomes: FloatArray) -> dict[str, FloatArray]:
    """Return twice the weighted mean check loss, which is the CRPS for uniform weights. Lower is better."""
    residuals = outcomes[:, None] - quantiles
    check_loss = residuals * (SCORING_QUANTILES - (residuals < 0))
    return {name: 2 * (check_loss * weights).mean(axis=1) for name, weights in QUANTILE_WEIGHTS.items()}


def generate_low_discrepancy_sequence(count: int) -> FloatArray:
    """Return `count` multiples of the golden ratio modulo 1; any contiguous slice is nearly uniform on (0, 1)."""
    return np.asarray(np.arange(1, count + 1) * (np.sqrt(5) - 1) / 2 % 1)


def interpolate_quantiles(log_returns: FloatArray, cdf: FloatArray) -> FloatArray:
    """Invert `cdf` (day, point) at SCORING_QUANTILES, in normal scores, where a log return is nearly linear."""
    z = np.maximum.accumulate(to_normal_scores(cdf, QUANTILE_TOLERANCE), axis=1)
    target_z = ndtri(SCORING_QUANTILES)
    return np.array([np.interp(target_z, scores, returns) for scores, returns in zip(z, log_returns, strict=True)])


def compute_sample_quantiles(draws: FloatArray) -> FloatArray:
    """Return the order statistics of `draws` at SCORING_QUANTILES."""
    return np.sort(draws, axis=None).take((SCORING_QUANTILES * draws.size).astype(int))
