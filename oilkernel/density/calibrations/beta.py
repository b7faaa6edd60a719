"""The calibration of Fackler and King (1990): a beta distribution fitted daily to the PITs by maximum likelihood."""

from typing import Self

lazy import numpy as np
lazy from scipy.special import betainc, betaln, digamma, ndtr, zeta

from oilkernel.density.calibrations.base import Calibration, compute_mle_influence
lazy from oilkernel.core.validation import FloatArray
lazy from oilkernel.density.risk_neutral import EvaluationPoints, RiskNeutralDensities
lazy from oilkernel.density.training_sample import TrainingSample

MAX_ITERATIONS = 50
STEP_TOLERANCE = 1e-6  # Newton's method converges quadratically, so the final error is about its square


class BetaCalibration(Calibration):
    """f_P / f_Q is the Beta(a, b) density at F_Q. It equals one for a = b = 1."""

    NAME = "beta"
    LABEL = "Beta"
    DESCRIPTION = "The density ratio is a beta density of the PIT, fitted daily by maximum likelihood."
    PARAMETER_NAMES = ("a", "b")
    SORT_ORDER = 1

    @classmethod
    def fit(cls, sample: TrainingSample, risk_neutral: RiskNeutralDensities | None) -> Self:
        """Maximize every day's likelihood by Newton's method."""
        observed = sample.compute_expanding_means(_compute_sufficient_statistics(ndtr(sample.scores)))
        # The initial value is the optimum under the approximation digamma(x) = log(x - 1/2).
        geometric_means = np.exp(observed)
        shapes = 0.5 + geometric_means / (2 * (1 - geometric_means.sum(axis=1, keepdims=True)))
        active_days = np.flatnonzero(sample.size)
        for _ in range(MAX_ITERATIONS):
            current = shapes[active_days]
            gradient = observed[active_days] - _compute_expected_statistics(current)
            step = np.linalg.solve(_compute_information(current), gradient[..., None])[..., 0]
            shapes[active_days] = np.maximum(current + step, current / 2)
            active_days = active_days[~(np.abs(step) <= STEP_TOLERANCE * current).all(axis=1)]
            if not len(active_days):
                break
        shapes[active_days] = np.nan
        return cls(sample, shapes)

    def log_ratio(self, points: EvaluationPoints) -> FloatArray:
        a, b = self.parameters[points.days].T[..., None]
        u = points.probability
        return np.asarray((a - 1) * np.log(u) + (b - 1) * np.log(1 - u) - betaln(a, b))

    def cdf(self, points: EvaluationPoints) -> FloatArray:
        a, b = self.parameters[points.days].T[..., None]
        return np.asarray(betainc(a, b, points.probability))

    def compute_influence(self, points: EvaluationPoints, risk_neutral: RiskNeutralDensities | None) -> FloatArray:
        statistics = _compute_sufficient_statistics(ndtr(self.training_sample.scores))
        jacobian = _compute_sufficient_statistics(points.probability[0]) - _compute_expected_statistics(self.parameters)
        return compute_mle_influence(statistics, len(statistics) * _compute_information(self.parameters)[0], jacobian)


def _compute_sufficient_statistics(probability: FloatArray) -> FloatArray:
    return np.column_stack([np.log(probability), np.log(1 - probability)])


def _compute_expected_statistics(shapes: FloatArray) -> FloatArray:
    return np.asarray(digamma(shapes) - digamma(shapes.sum(axis=1, keepdims=True)))


def _compute_information(shapes: FloatArray) -> FloatArray:
    """Return the Fisher information (day, 2, 2) of one observation. zeta(2, x) is the trigamma function."""
    return np.asarray(zeta(2, shapes)[..., None] * np.eye(2) - zeta(2, shapes.sum(axis=1))[:, None, None])
