"""Compiled routines for physical densities: KDEs and counts of scores, exponential tilting, and moments."""

from oilkernel.core.validation import FloatArray, IntArray

def evaluate_exact_log_kde(sample: FloatArray, bandwidth: float, points: FloatArray, out: FloatArray) -> None:
    """Evaluate the exact Gaussian log KDE of `sample` at `points`."""

def evaluate_exact_kde_cdf(
    sample: FloatArray,
    bandwidth: float,
    tail_polynomial: FloatArray,
    tail_scale: float,
    points: FloatArray,
    out: FloatArray,
) -> None:
    """Evaluate the exact CDF of the Gaussian KDE of `sample` at `points`."""

def count_scores_below(scores: FloatArray, edges: FloatArray, out: FloatArray) -> None:
    """Count each sample's scores below each of `edges`."""

def evaluate_binned_kde(
    scores: FloatArray,
    sample_size: IntArray,
    bandwidth: FloatArray,
    max_abs_score: float,
    cumulative: bool,
    z: FloatArray,
    out: FloatArray,
) -> None:
    """Evaluate each day's Gaussian KDE at `z`: the CDF if `cumulative`, otherwise the PDF."""

def integrate_tilted_moments(
    r: FloatArray, mass: FloatArray, linear: FloatArray, quadratic: FloatArray, out: FloatArray
) -> None:
    """Tilt `mass` by exp(linear r + quadratic r^2), and write the log total mass and the means of r to r^4."""

def integrate_grid_moments(x: FloatArray, weight: FloatArray, density: FloatArray, out: FloatArray) -> None:
    """Write each row's total mass, and the SD, skewness and kurtosis of its renormalised density."""
