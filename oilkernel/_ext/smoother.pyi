"""Nadaraya-Watson regression with a Gaussian kernel."""

from oilkernel.core.validation import FloatArray

def compute_local_means(x: FloatArray, y: FloatArray, bandwidth: float, grid: FloatArray, out: FloatArray) -> None:
    """Compute the Nadaraya-Watson fit at each point of `grid`."""

def compute_leave_one_out_means(
    x: FloatArray, y: FloatArray, bandwidth: float, weights: FloatArray, out: FloatArray
) -> None:
    """Compute the leave-one-out fits in linear time, by the fast Gauss transform."""
