"""Null samples of normal scores, and the shape statistics of a pricing kernel that are computed for each of them."""

from oilkernel.core.validation import FloatArray, IntArray

def sum_window_shocks(shocks: FloatArray, first: IntArray, stop: IntArray, sd: FloatArray, out: FloatArray) -> None:
    """Write the sum of the shocks after day `first` up to day `stop`, divided by `sd`."""

def mix_persistent_errors(
    shocks: FloatArray, persistence: float, share: float, days: IntArray, scores: FloatArray
) -> None:
    """Replace `share` of the variance of `scores` by a stationary AR(1) error with unit variance, taken on `days`."""

def compute_convex_minorant_distances(
    scores: FloatArray, edges: FloatArray, cumulative_counts: FloatArray, vertices: IntArray, out: FloatArray
) -> None:
    """Compute the maximum distance between each empirical CDF over the cells and its greatest convex minorant."""

def compute_trough_prominences(curves: FloatArray, out: FloatArray) -> None:
    """Compute each curve's two largest trough prominences: the smaller of a trough's left and right maximum rise."""
