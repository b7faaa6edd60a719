"""The paper's pricing kernel as outcomes accumulate, with the band that a flat pricing kernel would produce."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import ndtr

from oilkernel.core.errors import ShortSampleError
from oilkernel.core.validation import FloatArray, IntArray
from oilkernel.density.calibrations.kde import KdeCalibration
from oilkernel.density.kde import (
    MIN_BINNED_BANDWIDTH,
    compute_binned_kde,
    compute_covered_range,
    compute_expanding_bandwidths,
    compute_normal_log_pdf,
)
from oilkernel.density.options import TrainingSampleOptions
from oilkernel.density.pricing_kernel.bands import CONFIDENCE_LEVEL
from oilkernel.density.pricing_kernel.estimation import estimate_log_kernel
from oilkernel.density.pricing_kernel.overlap import OverlappingScores
from oilkernel.density.training_sample import TrainingSample

SCORE_GRID = np.linspace(-2.5, 2.5, 51)
PIT_BIN_COUNT = 20
MAX_SNAPSHOT_COUNT = 40
MIN_SNAPSHOT_SIZE = 20
MIN_NULL_DENSITY = 1e-6  # the binned estimate's error


@dataclass(frozen=True)
class KernelHistory:
    """Arrays with one row per snapshot. Curves are evaluated on `SCORE_GRID`."""

    dates: pd.Series
    """The date on which the snapshot's last outcome was realized."""
    sizes: IntArray
    bandwidths: FloatArray
    histograms: FloatArray
    """The density of the PITs in `PIT_BIN_COUNT` equal bins."""
    log_kernel: FloatArray
    """NaN outside the range that the snapshot's scores cover."""
    placebo_lower: FloatArray
    placebo_upper: FloatArray
    """The pointwise 95% band of `log_kernel` in samples with the same overlap and a flat pricing kernel."""


def estimate_kernel_history(
    scores: pd.DataFrame, options: TrainingSampleOptions, replications: int, seed: int
) -> KernelHistory:
    """Estimate the KDE pricing kernel on expanding samples. Raise ShortSampleError if there are too few outcomes."""
    training_sample = TrainingSample.from_scores(scores, options)
    sample, z = OverlappingScores.from_training_sample(training_sample), training_sample.scores
    sizes = np.unique(np.linspace(0, len(z), MAX_SNAPSHOT_COUNT + 1).round().astype(np.intp))
    bandwidths = KdeCalibration.fit(replace(training_sample, size=sizes), None).parameters[:, 0]
    is_estimable = (sizes >= MIN_SNAPSHOT_SIZE) & (bandwidths > MIN_BINNED_BANDWIDTH)
    if not is_estimable.any():
        raise ShortSampleError(f"a pricing kernel requires {MIN_SNAPSHOT_SIZE} distinct outcomes; there are {len(z)}")
    sizes, bandwidths = sizes[is_estimable], bandwidths[is_estimable]

    histograms, log_kernel = [], []
    for size, bandwidth in zip(sizes, bandwidths, strict=True):
        low, high = compute_covered_range(z[:size])
        is_covered = (low <= SCORE_GRID) & (high >= SCORE_GRID)
        log_kernel.append(np.where(is_covered, estimate_log_kernel(z[:size], SCORE_GRID, bandwidth), np.nan))
        histograms.append(np.histogram(ndtr(z[:size]), PIT_BIN_COUNT, (0, 1), density=True)[0])

    factors, grid = bandwidths / compute_expanding_bandwidths(z)[sizes], np.tile(SCORE_GRID, (len(sizes), 1))
    null_densities = [
        compute_binned_kde(np.ascontiguousarray(null), sizes, factors * compute_expanding_bandwidths(null)[sizes], grid)
        for null in sample.simulate_null_samples(replications, seed)
    ]
    null_kernels = compute_normal_log_pdf(SCORE_GRID) - np.log(np.maximum(null_densities, MIN_NULL_DENSITY))
    tail = (1 - CONFIDENCE_LEVEL) / 2
    lower, upper = np.quantile(null_kernels, [tail, 1 - tail], axis=0, method="weibull")
    dates = training_sample.observations["finishes"].iloc[sizes - 1]
    return KernelHistory(dates, sizes, bandwidths, np.array(histograms), np.array(log_kernel), lower, upper)
