"""The interface of a calibration."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Self

lazy import numpy as np
lazy import pandas as pd

lazy from oilkernel.density.risk_neutral import EvaluationPoints, RiskNeutralDensities

if TYPE_CHECKING:  # `dataclass` evaluates field annotations, which would resolve a lazy import and load NumPy
    from oilkernel.core.validation import BoolArray, FloatArray
    from oilkernel.density.training_sample import TrainingSample


@dataclass(frozen=True)
class Calibration(ABC):
    """Each day's transformation of its risk-neutral density f_Q into a physical density f_P.

    Functions of `EvaluationPoints` return shape (day, point), with NaN on the days where `is_fitted` is false.
    """

    NAME: ClassVar[str]
    """The value of `calibration.method` that selects it."""
    LABEL: ClassVar[str]
    """Its label in tables and figures."""
    DESCRIPTION: ClassVar[str]
    """One plain-text sentence for the report."""
    PARAMETER_NAMES: ClassVar[tuple[str, ...]]
    SORT_ORDER: ClassVar[int] = 100
    """Its sort key in the registry. Ties are sorted by `NAME`."""

    training_sample: TrainingSample
    parameters: FloatArray
    """Shape (day, parameter). NaN during the burn-in, and where the fit did not converge."""

    @classmethod
    @abstractmethod
    def fit(cls, sample: TrainingSample, risk_neutral: RiskNeutralDensities | None) -> Self:
        """Estimate each day's parameters from that day's observations in `sample` only."""

    @abstractmethod
    def log_ratio(self, points: EvaluationPoints) -> FloatArray:
        """Return log(f_P / f_Q), the negative log pricing kernel. It must be accurate for arbitrarily small ratios."""

    @abstractmethod
    def cdf(self, points: EvaluationPoints) -> FloatArray:
        """Return the physical CDF."""

    @abstractmethod
    def compute_influence(self, points: EvaluationPoints, risk_neutral: RiskNeutralDensities | None) -> FloatArray:
        """Return the first-order change (observation, point) in `log_ratio` from duplicating each observation.

        It is called on a single-day calibration fitted to the full sample, for the pricing kernel's confidence bands.
        """

    def ratio(self, points: EvaluationPoints) -> FloatArray:
        """Return f_P / f_Q for integration. It must be accurate only where f_P has non-negligible mass."""
        return np.exp(self.log_ratio(points))

    def compute_resampled_ratios(self, points: EvaluationPoints, influence_sums: FloatArray) -> FloatArray:
        """Return each resample's f_P / f_Q relative to the sample's, shape (resample, point), at increasing `points`.

        `influence_sums` is the sum of `compute_influence` over each resample. The parameters take that first-order
        step, and the density is renormalized.
        """
        ratios, masses = np.exp(influence_sums), np.gradient(self.cdf(points)[0])
        mean_ratios = np.average(ratios, axis=1, weights=masses)
        return np.asarray(ratios / mean_ratios[:, None])

    @property
    def is_fitted(self) -> BoolArray:
        """The mask of days with a physical density."""
        return np.asarray(np.isfinite(self.parameters).all(axis=1))

    @property
    def unconverged(self) -> BoolArray:
        """The mask of days after the burn-in whose fit did not converge."""
        return (self.training_sample.size > 0) & ~self.is_fitted

    def select_day(self, day: int) -> Self:
        """Return the calibration of the day with index `day`, reindexed as day 0."""
        return replace(self, training_sample=self.training_sample.select_day(day), parameters=self.parameters[[day]])

    def evaluate_outcomes(
        self, scores: pd.DataFrame, risk_neutral: RiskNeutralDensities | None
    ) -> tuple[FloatArray, FloatArray]:
        """Return each outcome's physical log density and PIT. NaN without an outcome or a physical density."""
        days = np.flatnonzero(self.is_fitted & scores["score"].notna())
        log_density, pit = np.full((2, len(scores)), np.nan)
        if len(days):
            points = EvaluationPoints.from_outcomes(scores, days, risk_neutral)
            log_density[days] = scores["log_density"].to_numpy()[days] + self.log_ratio(points)[:, 0]
            pit[days] = self.cdf(points)[:, 0]
        return log_density, pit


def compute_mle_influence(gradients: FloatArray, information: FloatArray, jacobian: FloatArray) -> FloatArray:
    """Return the influence (observation, point) of each observation on a log ratio fitted by maximum likelihood.

    `gradients` (observation, parameter) are of the log likelihood, `information` is its negative total Hessian, and
    `jacobian` (point, parameter) is the derivative of the log ratio.
    """
    # The pseudo-inverse of the standardized matrix ignores unidentified parameters.
    scale = np.sqrt(np.outer(np.diag(information), np.diag(information))) + 1e-300
    inverse = np.linalg.pinv(information / scale, 1e-10) / scale
    return np.asarray((gradients - gradients.mean(axis=0)) @ inverse @ jacobian.T)
