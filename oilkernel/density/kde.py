"""Gaussian kernel density estimation (KDE), and normal scores."""

from functools import cache

import numpy as np
import pandas as pd
from numpy.polynomial.chebyshev import cheb2poly, chebinterpolate
from numpy.typing import ArrayLike
from scipy.special import erfcx, ndtri

from oilkernel._ext import physical
from oilkernel.core.errors import InputError
from oilkernel.core.validation import FloatArray, IntArray, check_finite_array

MAX_ABS_SCORE = 7.0  # exceeds the normal score of the smallest valid `clip`
COVERED_QUANTILES = (0.005, 0.995)
MIN_BINNED_DENSITY = 1e-3  # above it, the binned log density is accurate to at least four digits
MIN_BINNED_BANDWIDTH = 1e-3  # below it, the bin count would far exceed the sample size
TAIL_DEGREE, TAIL_SCALE = 23, 0.2  # of the polynomial for the normal tail; its relative error is about 1e-14


def compute_silverman_bandwidth(sd: ArrayLike, size: ArrayLike) -> FloatArray:
    """Return Silverman's bandwidth for a sample of `size` values with standard deviation `sd`."""
    return np.asarray(1.06 * (np.asarray(sd) * np.asarray(size) ** -0.2))


def compute_expanding_bandwidths(values: FloatArray) -> FloatArray:
    """Return an array whose element n is the bandwidth of `values[:n]`, and NaN for n < 2."""
    sd = pd.Series(values).expanding().std().to_numpy()
    return np.append(np.nan, compute_silverman_bandwidth(sd, np.arange(1, len(values) + 1)))


def select_bandwidth(values: FloatArray) -> float:
    """Return Silverman's bandwidth for `values`, or raise `InputError` if they are constant."""
    if len(values) < 2 or not np.ptp(values) > 0:
        raise InputError(f"a kernel density estimate requires non-constant values, but all {len(values)} are equal")
    return float(compute_silverman_bandwidth(np.std(values, ddof=1), len(values)))


def compute_kde_log_pdf(values: FloatArray, bandwidth: float, points: ArrayLike) -> FloatArray:
    """Return the exact log KDE at `points`. It is finite at any distance from `values`."""
    points = np.ascontiguousarray(points, dtype=np.float64)
    out = np.empty(len(points))
    physical.evaluate_exact_log_kde(np.ascontiguousarray(values, dtype=np.float64), bandwidth, points, out)
    return out


def compute_kde_cdf(values: FloatArray, bandwidth: float, points: ArrayLike) -> FloatArray:
    """Return the exact CDF of the KDE at `points`."""
    points = np.ascontiguousarray(points, dtype=np.float64)
    values, out = np.ascontiguousarray(values, dtype=np.float64), np.empty(len(points))
    physical.evaluate_exact_kde_cdf(values, bandwidth, _fit_tail_polynomial(), TAIL_SCALE, points, out)
    return out


@cache
def _fit_tail_polynomial() -> FloatArray:
    """Return p such that the normal tail beyond z is t p(2t - 1) exp(-z^2 / 2), where t = 1 / (1 + TAIL_SCALE z)."""

    def compute_scaled_tail(u: FloatArray) -> FloatArray:
        t = (u + 1) / 2
        return np.asarray(erfcx((1 / t - 1) / TAIL_SCALE / np.sqrt(2)) / (2 * t))

    return np.asarray(cheb2poly(chebinterpolate(compute_scaled_tail, TAIL_DEGREE)), dtype=np.float64)


def compute_binned_kde(
    scores: FloatArray, sizes: IntArray, bandwidths: FloatArray, z: FloatArray, *, cumulative: bool = False
) -> FloatArray:
    """Return the binned KDE, or its CDF, of `scores[:sizes[i]]` at each row `z[i]`. NaN where the size is zero.

    The cost is independent of the sample size. The error is about 1e-6 of the peak, so far-tail logs are invalid.
    """
    # The range is fixed where possible, so that a day's bins do not depend on later scores.
    limit = max(MAX_ABS_SCORE, np.abs(check_finite_array(z, "scores")).max(initial=0), np.abs(scores).max(initial=0))
    out = np.full(z.shape, np.nan)
    if z.size and len(scores):
        sizes, bandwidths = np.ascontiguousarray(sizes, dtype=np.intp), np.ascontiguousarray(bandwidths)
        physical.evaluate_binned_kde(scores, sizes, bandwidths, limit, cumulative, np.ascontiguousarray(z), out)
    return out


def compute_batch_kde_log_pdf(samples: FloatArray, bandwidths: FloatArray, points: FloatArray) -> FloatArray:
    """Return the log KDE (sample, point) of each row of `samples`: binned, or exact if below `MIN_BINNED_DENSITY`."""
    limit, size = max(np.abs(samples).max(), np.abs(points).max()), np.array([samples.shape[1]], dtype=np.intp)
    density = np.zeros((len(samples), 1, len(points)))
    if bandwidths.min() > MIN_BINNED_BANDWIDTH:
        for scores, bandwidth, out in zip(samples, bandwidths[:, None], density, strict=True):
            physical.evaluate_binned_kde(scores, size, bandwidth, limit, False, points[None], out)
    log_density = np.log(np.maximum(density[:, 0], MIN_BINNED_DENSITY))
    for row in np.flatnonzero(density.min(axis=(1, 2)) < MIN_BINNED_DENSITY):
        log_density[row] = compute_kde_log_pdf(samples[row], bandwidths[row], points)
    return log_density


def compute_kde_influence(values: FloatArray, bandwidth: float, points: FloatArray) -> FloatArray:
    """Return the first-order change (value, point) in the log KDE from duplicating each of `values`."""
    exponents = -0.5 * ((points - values[:, None]) / bandwidth) ** 2
    weights = np.exp(exponents - exponents.max(axis=0))
    return np.asarray(weights / weights.sum(axis=0) - 1 / len(values))


def compute_normal_log_pdf(z: ArrayLike) -> FloatArray:
    """Return the standard normal log density at `z`."""
    return np.asarray(-0.5 * (np.square(np.asarray(z)) + np.log(2 * np.pi)))


def to_normal_scores(probability: ArrayLike, clip: float) -> FloatArray:
    """Return the standard normal quantile of `probability`, clipped to [clip, 1 - clip]."""
    return np.asarray(ndtri(np.clip(probability, clip, 1 - clip)))


def compute_covered_range(scores: FloatArray) -> FloatArray:
    """Return the 0.5% and 99.5% quantiles of `scores`, outside which data are too sparse for a pricing kernel."""
    return np.asarray(np.quantile(scores, COVERED_QUANTILES, axis=-1))
