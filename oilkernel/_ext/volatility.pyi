"""The recursions of the GARCH family, and the density and distribution function of its Student's t innovations."""

from oilkernel.core.validation import FloatArray

def filter_garch_variances(
    returns: FloatArray, mean: float, omega: float, alpha: float, beta: float, initial_variance: float, out: FloatArray
) -> None:
    """Write the conditional variance and its derivatives in mean, omega, alpha and beta to the rows of `out`."""

def evaluate_student_t_terms(
    returns: FloatArray, variance: FloatArray, mean: float, nu: float, out: FloatArray
) -> None:
    """Write each return's log density, and its partial derivatives in the mean, the variance and nu."""

def simulate_garch_paths(
    shocks: FloatArray,
    omega: float,
    alpha: float,
    beta: float,
    initial_variance: float,
    residual_sum: FloatArray,
    variance: FloatArray,
) -> None:
    """Compute each path's `residual_sum` over `shocks` (step, path), and its one-step-ahead `variance`."""

def evaluate_student_t_ratios(x: FloatArray, nu: float, reference: float, out: FloatArray) -> None:
    """Evaluate the density of Student's t with unit variance at `x`, divided by the density at `reference`."""

def interpolate_symmetric_cdf(x: FloatArray, log_tail: FloatArray, step: float, out: FloatArray) -> None:
    """Evaluate a symmetric CDF at `x`, given its `log_tail` probability where log(1 + |x|) is a multiple of `step`."""

def filter_volatility_feedback(
    returns: FloatArray,
    initial_variance: float,
    parameters: FloatArray,
    log_likelihood: FloatArray,
    min_slope: FloatArray,
    daily: FloatArray | None = None,
) -> None:
    """Filter `returns` with Campbell and Hentschel's model plus a GJR asymmetry term."""
