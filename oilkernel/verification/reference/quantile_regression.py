"""Reference quantile regression: the dual linear program, solved by HiGHS."""

import numpy as np
from scipy.optimize import OptimizeResult, linprog

from oilkernel.core.validation import FloatArray


def compute_pinball_loss(X: FloatArray, y: FloatArray, coefficients: FloatArray, quantile: float) -> float:
    """Return the quantile regression's objective at `coefficients`."""
    residuals = y - X @ coefficients
    return float(np.sum(residuals * (quantile - (residuals < 0))))


def compute_minimum_pinball_loss(X: FloatArray, y: FloatArray, quantile: float) -> float:
    """Return the optimal value of the quantile regression's objective."""
    return -float(_solve_dual_program(X, y, quantile).fun)


def fit_reference_quantile(X: FloatArray, y: FloatArray, quantile: float) -> FloatArray:
    """Return the coefficients that minimize the pinball loss."""
    return -np.asarray(_solve_dual_program(X, y, quantile).eqlin.marginals)


def _solve_dual_program(X: FloatArray, y: FloatArray, quantile: float) -> OptimizeResult:
    """Solve by simplex, or by the interior-point method if simplex fails, as it can on a small sample."""
    tolerances = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    problem = {"A_eq": X.T, "b_eq": np.zeros(X.shape[1]), "bounds": (quantile - 1, quantile), "options": tolerances}
    solution = linprog(-y, **problem)
    return solution if solution.success else linprog(-y, **problem, method="highs-ipm")
