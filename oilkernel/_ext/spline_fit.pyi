"""Penalised Gauss-Newton fit of a spline density to each expiry; spline_density.pxd defines the model."""

from collections.abc import Mapping

from oilkernel.core.validation import FloatArray, IntArray

def fit_expiries(
    offsets: IntArray,
    log_strike: FloatArray,
    time_value: FloatArray,
    half_spread: FloatArray,
    scale: FloatArray,
    target_shift: FloatArray,
    prior: FloatArray,
    penalty_matrix: FloatArray,
    tuning: Mapping[str, float],
    coefficients: FloatArray,
    penalty: FloatArray,
    steps: IntArray,
) -> None:
    """Fit each expiry, and normalise its coefficients so that the density integrates to 1."""
