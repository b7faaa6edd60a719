"""Physical distributions whose pricing kernel is constant beyond the range of past outcomes.

Outside that range a calibration is only its functional form. A kernel density estimate, for example, has Gaussian tails
of one bandwidth, and makes a large move many orders of magnitude less likely than the options do.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtr

from oilkernel.core.validation import BoolArray, FloatArray, IntArray
from oilkernel.density.calibrations.base import Calibration
from oilkernel.density.kde import COVERED_QUANTILES
from oilkernel.density.quantiles import BRACKET_GRID, invert_cdf
from oilkernel.density.risk_neutral import EvaluationPoints, RiskNeutralDensities
from oilkernel.surface.base import DENSITY_TOLERANCE


@dataclass(frozen=True)
class FlatTailCalibration:
    """A calibration with f_P / f_Q held at its boundary values outside each day's covered range, and renormalized.

    Arrays have one row per day, which is NaN without a physical density. The two columns are the two boundaries.
    """

    calibration: Calibration
    boundary_score: FloatArray
    """The `COVERED_QUANTILES` of the day's training scores."""
    boundary_probability: FloatArray
    """The risk-neutral CDF."""
    boundary_log_ratio: FloatArray
    """The calibration's own log(f_P / f_Q)."""
    boundary_cdf: FloatArray
    """The calibration's own physical CDF."""

    @classmethod
    def from_calibration(cls, calibration: Calibration, risk_neutral: RiskNeutralDensities) -> Self:
        """Evaluate `calibration` at each day's boundaries. `risk_neutral` must have the same days."""
        sample, days = calibration.training_sample, np.flatnonzero(calibration.is_fitted)
        boundaries = np.full((4, len(sample.size), 2), np.nan)
        if len(days):
            expanding_scores = pd.Series(sample.scores).expanding()
            limits = np.column_stack([expanding_scores.quantile(level) for level in COVERED_QUANTILES])
            points = _ScorePoints(risk_neutral, days, limits[sample.size[days] - 1])
            boundaries[:, days] = points.score, points.cdf, calibration.log_ratio(points), calibration.cdf(points)
        return cls(calibration, *boundaries)

    @property
    def is_fitted(self) -> BoolArray:
        """The mask of days with a physical density."""
        return self.calibration.is_fitted

    def log_ratio(self, points: EvaluationPoints) -> FloatArray:
        """Return log(f_P / f_Q), shape (day, point)."""
        low, high = self.boundary_score[points.days].T[..., None]
        low_value, high_value = self.boundary_log_ratio[points.days].T[..., None]
        values = np.select(
            [points.score < low, points.score > high], [low_value, high_value], self.calibration.log_ratio(points)
        )
        return np.asarray(values - np.log(self._compute_total_mass(points)))

    def cdf(self, points: EvaluationPoints) -> FloatArray:
        """Return the physical CDF, shape (day, point)."""
        low, high = self.boundary_probability[points.days].T[..., None]
        low_ratio, high_ratio = np.exp(self.boundary_log_ratio[points.days]).T[..., None]
        low_cdf, high_cdf = self.boundary_cdf[points.days].T[..., None]
        interior = np.select([points.cdf <= low, points.cdf >= high], [low_cdf, high_cdf], self.calibration.cdf(points))
        tails = low_ratio * np.clip(points.cdf, 0, low) + high_ratio * (np.clip(points.cdf, high, 1) - high)
        return np.asarray(np.clip((interior - low_cdf + tails) / self._compute_total_mass(points), 0, 1))

    def _compute_total_mass(self, points: EvaluationPoints) -> FloatArray:
        """Return the mass before renormalization, shape (day, 1)."""
        tail_probability = np.abs(self.boundary_probability[points.days] - [0, 1])
        tail_mass = np.vecdot(tail_probability, np.exp(self.boundary_log_ratio[points.days]))
        return np.asarray(np.diff(self.boundary_cdf[points.days]) + tail_mass[:, None])


class _ScorePoints(EvaluationPoints):
    """Points given by their normal scores (day, point). The log returns are solved for only if they are read."""

    def __init__(self, source: RiskNeutralDensities, days: IntArray, score: FloatArray) -> None:
        self._source, self.days, self.tolerance = source, days, DENSITY_TOLERANCE
        self.score = score
        self.cdf = self.probability = ndtr(score)

    @cached_property
    def log_return(self) -> FloatArray:  # type: ignore[override]
        """The risk-neutral quantile of each point, clamped to the range that `invert_cdf` searches."""
        source, quantiles = self.source, invert_cdf(self.source, None, self.days, self.cdf)
        limits = source.carry[self.days, None] + source.sd[self.days, None] * np.copysign(BRACKET_GRID[-1], self.score)
        return np.where(np.isnan(quantiles), limits, quantiles)
