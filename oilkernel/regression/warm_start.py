"""Predictions of a resample's coefficients, from which the solver searches. They affect speed, not optimality."""

from typing import NamedTuple, Self

import numpy as np

from oilkernel.core.validation import FloatArray, IntArray

DEFAULT_PERSISTENCE = 0.85
MAX_PERSISTENCE = 1.5
MIN_PILOT_COUNT = 8
QUANTILES_PER_PRODUCT = 32  # limits the memory of the fitted values


class WarmStart(NamedTuple):
    """Predicts `intercept` + `persistence` * the previous quantile's coefficients + `score_gain` * the scores.

    A resample's scores are its gradient at the sides that `ranks` implies, so the last term is a one-step estimate.
    """

    ranks: IntArray
    """For each row, the number of quantiles whose hyperplane is expected below it."""
    intercept: FloatArray
    """Shape (quantile, column)."""
    persistence: FloatArray
    """Shape (quantile,)."""
    score_gain: FloatArray
    """Shape (quantile,)."""

    @classmethod
    def from_coefficients(cls, X: FloatArray, y: FloatArray, coefficients: FloatArray) -> Self:
        """Predict `coefficients` (quantile, column), plus most of the previous quantile's deviation from them."""
        ranks = np.zeros(len(y), dtype=np.intp)
        for start in range(0, len(coefficients), QUANTILES_PER_PRODUCT):
            ranks += (y > coefficients[start : start + QUANTILES_PER_PRODUCT] @ X.T).sum(axis=0, dtype=np.uint8)
        intercept = coefficients - DEFAULT_PERSISTENCE * _shift_quantiles(coefficients)
        return cls(ranks, intercept, np.full(len(coefficients), DEFAULT_PERSISTENCE), np.zeros(len(coefficients)))

    def fit_to_pilot(self, coefficients: FloatArray, scores: FloatArray) -> Self:
        """Return the least-squares predictor of pilot resamples' `coefficients` (resample, quantile, column).

        Singular resamples are excluded. If fewer than MIN_PILOT_COUNT remain, the predictor is unchanged.
        """
        is_nonsingular = ~np.isnan(coefficients[:, 0, 0])
        if is_nonsingular.sum() < MIN_PILOT_COUNT:
            return self
        targets = coefficients[is_nonsingular]
        features = np.stack([_shift_quantiles(targets), scores[is_nonsingular]])
        feature_means, target_means = features.mean(axis=1), targets.mean(axis=0)
        deviations = features - feature_means[:, None]
        norms = np.sqrt(np.einsum("frqc,frqc->fq", deviations, deviations)) + 1e-100
        deviations /= norms[:, None, :, None]
        gram = np.einsum("frqc,grqc->qfg", deviations, deviations) + 1e-6 * np.eye(2)
        moments = np.einsum("frqc,rqc->qf", deviations, targets - target_means)
        slopes = np.linalg.solve(gram, moments[..., None])[..., 0].T / norms
        slopes = np.ascontiguousarray(slopes.clip(0, [[MAX_PERSISTENCE], [np.inf]]))
        intercept = target_means - np.einsum("fq,fqc->qc", slopes, feature_means, order="C")
        return self._replace(intercept=intercept, persistence=slopes[0], score_gain=slopes[1])


def _shift_quantiles(coefficients: FloatArray) -> FloatArray:
    """Return the previous quantile's `coefficients` (..., quantile, column), and zeros for the first."""
    return np.concatenate([np.zeros_like(coefficients[..., :1, :]), coefficients[..., :-1, :]], axis=-2)
