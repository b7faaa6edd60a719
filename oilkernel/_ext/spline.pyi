"""Evaluation of spline densities."""

from oilkernel.core.validation import FloatArray, IntArray

def get_spline_centres() -> list[float]:
    """Return the value of u at which each B-spline has its maximum."""

def log_pdf(coefficients: FloatArray, scale: FloatArray, x: FloatArray, out: FloatArray) -> None:
    """Evaluate the log density."""

def cdf(coefficients: FloatArray, scale: FloatArray, x: FloatArray, out: FloatArray) -> None:
    """Evaluate the distribution function."""

def integrate_spline_time_values(
    coefficients: FloatArray, scale: FloatArray, offsets: IntArray, log_strike: FloatArray, out: FloatArray
) -> None:
    """Compute out-of-the-money prices divided by the discounted forward."""
