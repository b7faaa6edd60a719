"""Bootstrap confidence bands for a pricing kernel estimated from overlapping outcomes."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtrit

from oilkernel.core.block_bootstrap import CircularBlockBootstrap
from oilkernel.core.validation import FloatArray
from oilkernel.density.kde import compute_covered_range
from oilkernel.density.options import KernelShapeOptions

CONFIDENCE_LEVEL = 0.95
KERNEL_POINT_COUNT = 121
BAND_COLUMNS = ["kernel", "lower", "upper", "uniform_lower", "uniform_upper"]


def build_score_grid(scores: FloatArray) -> FloatArray:
    """Return the evenly spaced normal scores at which a pricing kernel estimated from `scores` is evaluated."""
    low, high = compute_covered_range(scores)
    return np.asarray(np.linspace(low, high, KERNEL_POINT_COUNT))


def compute_kernel_bands(
    log_kernel: FloatArray,
    influence: FloatArray,
    compute_resampled_ratios: Callable[[FloatArray], FloatArray],
    span: float,
    options: KernelShapeOptions,
    seed: int,
) -> pd.DataFrame:
    """Return the pricing kernel with its pointwise and uniform confidence bands, as `BAND_COLUMNS`.

    `influence` and `compute_resampled_ratios` are defined as in `Calibration`. Outcomes cover `span` days each and are
    resampled in circular blocks. The bands are built for sqrt(f_P / f_Q), a variance-stabilizing transformation.
    """
    size = len(influence)
    block_length = min(round(options.block_horizons * span), size // 4)
    influence_sums = CircularBlockBootstrap(size, block_length, seed).compute_resample_sums(
        influence, options.replications
    )
    draws = np.sqrt(np.maximum(compute_resampled_ratios(influence_sums), 0))  # relative to the sample's value
    se = draws.std(axis=0, ddof=1) + 1e-300
    deviations = np.abs(draws - 1) / se
    critical_values = [
        np.quantile(statistic, CONFIDENCE_LEVEL, axis=0, method="weibull")
        for statistic in (deviations, deviations.max(axis=1))
    ]
    # With a few dozen blocks the bootstrap variance is noisy, and biased downwards by centring and block boundaries.
    variance_bias = block_length / size + min(span / (3 * block_length), 0.5)
    corrected = [-stdtrit(1.5 * size / block_length, ndtr(-c)) / np.sqrt(1 - variance_bias) for c in critical_values]

    kernel = np.exp(log_kernel)
    with np.errstate(divide="ignore"):  # where the band for f_P includes zero, the upper bound is infinite
        pointwise, uniform = (kernel / np.maximum([1 + c * se, 1 - c * se], 0) ** 2 for c in corrected)
    return pd.DataFrame(np.vstack([kernel, pointwise, uniform]).T, columns=BAND_COLUMNS)
