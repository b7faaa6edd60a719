"""The paper's pricing kernel as a function of the normal score, with confidence bands and a placebo for its shape."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from oilkernel.core.errors import InputError
from oilkernel.core.formatting import format_share
from oilkernel.core.result import Result, format_simulated_suffix, is_simulated
from oilkernel.core.validation import FloatArray, check_integer, check_positive_number
from oilkernel.density.daily import DailyDensities
from oilkernel.density.kde import compute_kde_influence, compute_kde_log_pdf, compute_normal_log_pdf, select_bandwidth
from oilkernel.density.options import KernelShapeOptions
from oilkernel.density.pricing_kernel.bands import BAND_COLUMNS, build_score_grid, compute_kernel_bands
from oilkernel.density.pricing_kernel.overlap import OverlappingScores
from oilkernel.density.pricing_kernel.troughs import (
    classify_kernel_shape,
    compute_observed_depths,
    compute_placebo_depths,
    compute_placebo_shares,
)
from oilkernel.density.sources import DensityLoader, DensitySource, resolve_densities

DEFAULT_OVERLAP = 21  # trading days


@dataclass(frozen=True, repr=False, eq=False)
class KernelEstimate(Result):
    """A pricing kernel on a grid of normal scores, with its confidence bands and trough depths."""

    score: FloatArray
    kernel: FloatArray
    pointwise: FloatArray
    """Shape (2, point): the lower and upper bounds of the pointwise 95% band."""
    uniform: FloatArray
    """Shape (2, point): the lower and upper bounds of the simultaneous 95% band."""
    depths: FloatArray
    """The two largest trough depths of the log pricing kernel; zero for a missing trough."""
    placebo_depths: FloatArray
    """Shape (replication, 2): the trough depths in samples whose true pricing kernel is flat."""
    simulated: bool = False

    @property
    def shape(self) -> str:
        """The shape label: "no trough", "U" or "W"."""
        return classify_kernel_shape(self.depths)

    @property
    def placebo(self) -> dict[str, float]:
        """The fractions of placebo samples with a U, and a W, at least as deep as this estimate's and as 3%."""
        return compute_placebo_shares(self.depths, self.placebo_depths)

    @property
    def title(self) -> str:
        shares = ", ".join(f"{shape} {format_share(share)}" for shape, share in self.placebo.items())
        suffix = format_simulated_suffix(self.simulated)
        return f"Pricing kernel{suffix}. Shape: {self.shape}. Placebo samples with troughs as deep: {shares}"

    def to_frame(self) -> pd.DataFrame:
        """Return the pricing kernel and both bands at each score."""
        values = np.vstack([self.score, self.kernel, self.pointwise, self.uniform]).T
        return pd.DataFrame(values, columns=["score", *BAND_COLUMNS])

    def _build_summary(self) -> pd.DataFrame:
        return self.to_frame().iloc[::10].set_index("score")


def to_overlapping_scores(scores: ArrayLike | DensitySource, overlap: int | ArrayLike | None) -> OverlappingScores:
    """Validate the arguments `scores` and `overlap` of `estimate_kernel` and `monotonicity_test`."""
    if not isinstance(scores, DailyDensities | DensityLoader):
        return OverlappingScores.from_array(scores, DEFAULT_OVERLAP if overlap is None else overlap)
    if overlap is not None:
        raise InputError("overlap must be None when scores is a DailyDensities, which includes its outcomes' windows")
    return OverlappingScores.from_training_sample(resolve_densities(scores).calibration.training_sample)


def estimate_log_kernel(scores: FloatArray, z: FloatArray, bandwidth: float | None = None) -> FloatArray:
    """Return the log pricing kernel at `z`, from the KDE of `scores`. `bandwidth` defaults to Silverman's."""
    return compute_normal_log_pdf(z) - compute_kde_log_pdf(scores, bandwidth or select_bandwidth(scores), z)


def estimate_kde_kernel_curve(
    sample: OverlappingScores, bandwidth: float, options: KernelShapeOptions, seed: int
) -> pd.DataFrame:
    """Return the KDE pricing kernel over the range that `sample` covers, as `BAND_COLUMNS` and score."""
    z = build_score_grid(sample.values)
    log_kernel = estimate_log_kernel(sample.values, z, bandwidth)
    influence = compute_kde_influence(sample.values, bandwidth, z)
    return compute_kernel_bands(log_kernel, influence, lambda sums: 1 + sums, sample.span, options, seed).assign(
        score=z
    )


def estimate_kernel(
    scores: ArrayLike | DensitySource,
    overlap: int | ArrayLike | None = None,
    seed: int = 0,
    *,
    replications: int = KernelShapeOptions().replications,
    block_horizons: int = KernelShapeOptions().block_horizons,
    bandwidth: float | None = None,
) -> KernelEstimate:
    """Estimate the pricing kernel m(z) = phi(z) / h(z), where h is the kernel density of the normal scores.

    This extends the original study's estimator. Bands come from a circular block bootstrap, and describe the
    smoothed kernel. A placebo measures how often a flat pricing kernel yields troughs as deep.

    Parameters
    ----------
    scores : DailyDensities, SavedRun or array_like
        From `daily_densities`; or each day's outcome as a standard normal quantile of its risk-neutral CDF, in order
        of date.
    overlap : int or array_like, optional
        For an array of scores: the trading days that an outcome spans, 21 by default; or (score, 2), each one's first
        day and the day after its last.
    seed : int
        The random seed of the bootstrap and the placebo.
    replications : int
        The number of bootstrap resamples, and of placebo samples.
    block_horizons : int
        The bootstrap block length, as a multiple of `overlap`.
    bandwidth : float, optional
        In standard deviations. By default Silverman's, 1.06 sd n^(-1/5).

    Returns
    -------
    KernelEstimate
        The `kernel`, a ratio of densities, at each `score` from the 0.5th to the 99.5th percentile; its `pointwise`
        and `uniform` 95% bands; its `shape`; and the `placebo`.

    References
    ----------
    Silverman (1986), Density Estimation for Statistics and Data Analysis, for the bandwidth. Politis and Romano (1992),
    "A circular block-resampling procedure for stationary data", for the bands.

    Examples
    --------
    Scores with a standard deviation below one give a U-shaped pricing kernel.

    >>> import numpy as np, oilkernel
    >>> scores = 0.7 * np.random.default_rng(0).standard_normal(20_000)
    >>> oilkernel.estimate_kernel(scores, overlap=1, replications=99).shape
    'U'
    """
    options = KernelShapeOptions.model_construct(
        replications=check_integer(replications, "replications", 2),
        block_horizons=check_integer(block_horizons, "block_horizons", 1),
    )
    sample = to_overlapping_scores(scores, overlap)
    default_bandwidth = select_bandwidth(sample.values)
    bandwidth = default_bandwidth if bandwidth is None else check_positive_number(bandwidth, "bandwidth")
    curve = estimate_kde_kernel_curve(sample, bandwidth, options, seed)
    null_batches = sample.simulate_sorted_null_batches(replications, seed)
    return KernelEstimate(
        curve["score"].to_numpy(),
        curve["kernel"].to_numpy(),
        curve[["lower", "upper"]].to_numpy().T,
        curve[["uniform_lower", "uniform_upper"]].to_numpy().T,
        compute_observed_depths(sample.values, bandwidth),
        np.concatenate([compute_placebo_depths(batch, bandwidth / default_bandwidth) for batch in null_batches]),
        is_simulated(scores),
    )


def fit_power_utility_kernel(
    log_return: FloatArray, kernel: FloatArray, probability: FloatArray
) -> tuple[float, FloatArray]:
    """Fit exp(-gamma x) to `kernel` by weighted least squares in logs. Return gamma >= 0 and the unit-mean curve."""
    gamma = max(-np.polyfit(log_return, np.log(kernel), 1, w=np.sqrt(probability))[0], 0.0)
    curve = np.exp(-gamma * log_return)
    return gamma, curve / np.average(curve, weights=probability)
