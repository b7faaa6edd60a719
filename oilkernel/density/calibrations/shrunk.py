"""A calibration that shrinks f_P / f_Q towards one, according to the effective size of the overlapping sample.

The log ratio is a linear combination of six smooth functions of the normal score, which is clipped to +-3 so that the
tails stay proportional to the risk-neutral tails. Each coefficient has a zero-mean normal prior, and its likelihood is
weighted by that term's effective sample size. There is no kernel smoothing, so no variance is added to the density.
"""

from typing import Self

lazy import numpy as np

from oilkernel.density.calibrations.base import Calibration, compute_mle_influence
lazy from oilkernel.core.validation import FloatArray
lazy from oilkernel.density.risk_neutral import EvaluationPoints, RiskNeutralDensities
lazy from oilkernel.density.score_basis import (
    BASIS_AT_NODES,
    BASIS_COEFFICIENTS,
    BASIS_ORDERS,
    NORMAL_GRID,
    PRIOR_SD,
    SCORE_LIMIT,
    evaluate_score_basis,
    saturate_scores,
)
lazy from oilkernel.density.training_sample import TrainingSample

MAX_ITERATIONS = 50
STEP_TOLERANCE = 1e-4  # Newton's method converges quadratically, so the final error is about its square
MAX_STEP_SIZE = 1.0  # change in the log ratio at any node


class ShrinkageCalibration(Calibration):
    """log(f_P / f_Q) is linear in the score basis, with maximum a posteriori coefficients."""

    NAME = "shrunk"
    LABEL = "Shrunk"
    DESCRIPTION = "The density ratio is a smooth function of the normal score, shrunk towards one by a normal prior."
    PARAMETER_NAMES = ("term_1", "term_2", "term_3", "term_4", "term_5", "term_6")
    SORT_ORDER = 4

    @classmethod
    def fit(cls, sample: TrainingSample, risk_neutral: RiskNeutralDensities | None) -> Self:
        """Maximize every day's mean log score minus the prior's penalty, by Newton's method."""
        observed = sample.compute_expanding_means(evaluate_score_basis(sample.scores))
        penalty = _compute_penalty(sample)
        coefficients, active_days = observed / (1 + penalty), np.flatnonzero(sample.size)
        for _ in range(MAX_ITERATIONS):
            current = coefficients[active_days]
            expected, information = _compute_basis_moments(current, penalty[active_days])
            gradient = observed[active_days] - expected - penalty[active_days] * current
            step = np.linalg.solve(information, gradient[..., None])[..., 0]
            step_size = np.abs(step @ BASIS_AT_NODES.T).max(axis=1)
            coefficients[active_days] += step / np.maximum(step_size / MAX_STEP_SIZE, 1)[:, None]
            active_days = active_days[~(step_size <= STEP_TOLERANCE)]
            if not len(active_days):
                break
        coefficients[active_days] = np.nan
        return cls(sample, coefficients)

    def log_ratio(self, points: EvaluationPoints) -> FloatArray:
        coefficients = self.parameters[points.days]
        saturated, polynomial = saturate_scores(points.score), np.zeros(points.score.shape)
        for power_coefficients in (BASIS_COEFFICIENTS @ coefficients.T)[::-1]:  # Horner's rule
            polynomial *= saturated
            polynomial += power_coefficients[:, None]
        return polynomial - NORMAL_GRID.normalize_weights(coefficients @ BASIS_AT_NODES.T)[1]

    def cdf(self, points: EvaluationPoints) -> FloatArray:
        weights, _ = NORMAL_GRID.normalize_weights(self.parameters[points.days] @ BASIS_AT_NODES.T)
        position = (points.score + SCORE_LIMIT) / NORMAL_GRID.spacing
        return NORMAL_GRID.compute_weighted_cdf(weights, position, points.probability)

    def compute_influence(self, points: EvaluationPoints, risk_neutral: RiskNeutralDensities | None) -> FloatArray:
        terms = evaluate_score_basis(self.training_sample.scores)
        expected, information = _compute_basis_moments(self.parameters, _compute_penalty(self.training_sample))
        jacobian = evaluate_score_basis(points.score[0]) - expected
        return compute_mle_influence(terms, len(terms) * information[0], jacobian)


def _compute_penalty(sample: TrainingSample) -> FloatArray:
    """Return the prior precision divided by the effective sample size, shape (day, term).

    Scores j days apart have correlation 1 - j / span, and their terms of order k have about its k-th power. The
    effective sample size is therefore larger for the shape terms than for the location term.
    """
    dates, end_dates = sample.observations["date"].to_numpy(), sample.observations["finishes"].to_numpy()
    overlap_counts = 1 + np.arange(len(dates), dtype=np.float64) - np.searchsorted(end_dates, dates, "right")
    spans = np.rint(np.nan_to_num(sample.compute_expanding_means(overlap_counts[:, None])[:, 0], nan=1))
    unique_spans, span_indices = np.unique(spans, return_inverse=True)
    variance_inflation = np.array(
        [1 + 2 * ((np.arange(span)[:, None] / span) ** BASIS_ORDERS).sum(axis=0) for span in unique_spans]
    )
    sample_sizes = np.maximum(sample.size, 1)[:, None]
    return np.asarray(variance_inflation[span_indices] / (sample_sizes * PRIOR_SD**2))


def _compute_basis_moments(coefficients: FloatArray, penalty: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the terms' means under each day's physical density, and the objective's negative Hessian."""
    node_count, term_count = BASIS_AT_NODES.shape
    masses = NORMAL_GRID.compute_weighted_masses(coefficients @ BASIS_AT_NODES.T)
    means = masses @ BASIS_AT_NODES
    products = (BASIS_AT_NODES[:, :, None] * BASIS_AT_NODES[:, None]).reshape(node_count, -1)
    second_moments = (masses @ products).reshape(-1, term_count, term_count)
    return means, second_moments - means[:, :, None] * means[:, None] + penalty[:, :, None] * np.eye(term_count)
