"""The depths of a pricing kernel's troughs, in the data and in placebo samples with a flat pricing kernel."""

import numpy as np

from oilkernel._ext import shape
from oilkernel.core.validation import FloatArray
from oilkernel.density.kde import (
    compute_batch_kde_log_pdf,
    compute_covered_range,
    compute_kde_log_pdf,
    compute_normal_log_pdf,
    compute_silverman_bandwidth,
)

TROUGH_GRID = np.linspace(-2.3, 2.3, 47)  # normal scores
MIN_TROUGH_DEPTH = 0.03


def compute_trough_depths(log_kernel: FloatArray) -> FloatArray:
    """Return the two largest trough depths of each curve along the last axis, ignoring NaN.

    Depth is the prominence of a local minimum: its distance below the lower of the two maxima that separate it from
    any lower point.
    """
    out = np.empty((*log_kernel.shape[:-1], 2))
    shape.compute_trough_prominences(np.ascontiguousarray(np.atleast_2d(log_kernel)), np.atleast_2d(out))
    return out


def compute_observed_depths(scores: FloatArray, bandwidth: float) -> FloatArray:
    """Return the two largest trough depths of the pricing kernel estimated from `scores`."""
    return _compute_covered_depths(scores, compute_kde_log_pdf(scores, bandwidth, TROUGH_GRID))


def compute_placebo_depths(null_samples: FloatArray, bandwidth_factor: float) -> FloatArray:
    """Return the depths (sample, 2) of `null_samples`, smoothed at `bandwidth_factor` times Silverman's bandwidth."""
    bandwidths = bandwidth_factor * compute_silverman_bandwidth(null_samples.std(axis=1, ddof=1), null_samples.shape[1])
    return _compute_covered_depths(null_samples, compute_batch_kde_log_pdf(null_samples, bandwidths, TROUGH_GRID))


def _compute_covered_depths(scores: FloatArray, log_density: FloatArray) -> FloatArray:
    low, high = compute_covered_range(scores)[..., None]
    is_covered = (low <= TROUGH_GRID) & (high >= TROUGH_GRID)
    return compute_trough_depths(np.where(is_covered, compute_normal_log_pdf(TROUGH_GRID) - log_density, np.nan))


def classify_kernel_shape(depths: FloatArray) -> str:
    """Return "no trough", "U" or "W", by the number of `depths` of at least `MIN_TROUGH_DEPTH`."""
    return ["no trough", "U", "W"][np.count_nonzero(depths >= MIN_TROUGH_DEPTH)]


def compute_placebo_shares(depths: FloatArray, placebo_depths: FloatArray) -> dict[str, float]:
    """Return the fractions of placebo samples with a U, and a W, at least as deep as `depths` and the minimum."""
    shares = (placebo_depths >= np.maximum(depths, MIN_TROUGH_DEPTH)).mean(axis=0)
    return {"U": float(shares[0]), "W": float(shares[1])}
