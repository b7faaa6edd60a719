"""Reference shrinkage calibration: a penalized cosine series in the normal score, by SciPy's minimize."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp
from scipy.stats import norm

from oilkernel.core.validation import FloatArray
from oilkernel.density.score_basis import PRIOR_SD, SCORE_LIMIT
from oilkernel.verification.reference.calibrations.base import LogRatio, ReferenceTrainingSample


def _fit_log_ratio(sample: ReferenceTrainingSample) -> LogRatio:
    orders, grid = np.arange(len(PRIOR_SD) + 1), np.linspace(-8, 8, 3201)
    masses = norm.pdf(grid) / norm.pdf(grid).sum()

    def evaluate_cosines(z: FloatArray) -> FloatArray:
        return np.asarray(np.cos(np.outer(np.clip(z / SCORE_LIMIT, -1, 1) + 1, orders) * np.pi / 2))

    orthonormalizer = np.linalg.inv(np.linalg.qr(evaluate_cosines(grid) * np.sqrt(masses)[:, None]).R)[:, 1:]
    correlations = 1 - np.arange(1, round(sample.mean_overlap)) / round(sample.mean_overlap)
    effective_sizes = len(sample.scores) / np.array([1 + 2 * (correlations**order).sum() for order in orders[1:]])
    observed = (evaluate_cosines(sample.scores) @ orthonormalizer).mean(axis=0)
    terms = evaluate_cosines(grid) @ orthonormalizer

    def compute_loss(theta: FloatArray) -> float:
        penalty = (theta**2 / (2 * effective_sizes * PRIOR_SD**2)).sum()
        return float(logsumexp(terms @ theta, b=masses) - observed @ theta + penalty)

    theta = minimize(compute_loss, np.zeros(len(observed)), jac="3-point", tol=1e-9).x
    return lambda z, r, s: np.asarray(evaluate_cosines(z) @ orthonormalizer @ theta)


REFERENCE = _fit_log_ratio
