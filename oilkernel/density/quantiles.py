"""The quantiles of a batch of distributions, and the quantile-based measures of scale, skewness and kurtosis."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri
lazy from scipy.optimize.elementwise import find_root

from oilkernel.core.errors import InputError
from oilkernel.core.parallel import ProgressCallback, run_in_chunks
from oilkernel.core.validation import BoolArray, FloatArray, IntArray
from oilkernel.density.calibrations.base import Calibration
from oilkernel.density.kde import to_normal_scores
from oilkernel.density.risk_neutral import FULL_RANGE_T_LIMIT, EvaluationPoints, RiskNeutralDensities
from oilkernel.surface.base import DENSITY_TOLERANCE

MOMENT_PROBABILITIES = (0.05, 0.25, 0.5, 0.75, 0.95)
NORMAL_INTERQUARTILE_RANGE = 2 * float(ndtri(0.75))
PROBABILITY_TOLERANCE = 1e-8
# In at-the-money standard deviations from the forward. Consecutive points bracket each root.
BRACKET_GRID = np.sinh(np.linspace(-FULL_RANGE_T_LIMIT, FULL_RANGE_T_LIMIT, 41)) / 2
STENCIL_SIZE = 6
# In normal scores. A Newton step from a residual within the limit leaves an error of about PROBABILITY_TOLERANCE.
NEWTON_RESIDUAL_LIMITS = (3e-5, 3e-6, 3e-6, 3e-6, 3e-6)
MIN_SECANT_RISE = 1e-5  # in normal scores; over less, the CDF's error would distort the slope


class PhysicalCdf(Protocol):
    """The members of a `Calibration` or `FlatTailCalibration` that determine its quantiles."""

    @property
    def is_fitted(self) -> BoolArray:
        """The mask of days with a physical density."""

    def cdf(self, points: EvaluationPoints) -> FloatArray:
        """Return the physical CDF."""


def compute_quantiles(
    risk_neutral: RiskNeutralDensities,
    probabilities: ArrayLike,
    calibration: PhysicalCdf | None = None,
    threads: int = 1,
    progress: ProgressCallback | None = None,
) -> FloatArray:
    """Return the quantiles (day, probability) of the log return from each day's close.

    They are risk-neutral, or physical under `calibration`, whose days must be those of `risk_neutral`. A quantile is
    NaN on a day without a physical density, or if it is over 50 at-the-money standard deviations from the forward.
    """
    targets = np.atleast_1d(np.asarray(probabilities, dtype=np.float64))
    if targets.ndim != 1 or not ((targets > 0) & (targets < 1)).all():
        raise InputError(f"probabilities must be a sequence of numbers strictly between 0 and 1, not {targets}")
    quantiles = np.full((len(risk_neutral), len(targets)), np.nan)
    days = np.arange(len(risk_neutral)) if calibration is None else np.flatnonzero(calibration.is_fitted)

    def process_chunk(chunk: slice) -> None:
        quantiles[days[chunk]] = invert_cdf(risk_neutral, calibration, days[chunk], targets)

    run_in_chunks(process_chunk, len(days), chunk_size=512, threads=threads, progress=progress)
    return quantiles


def compute_quantile_moments(quantiles: FloatArray, maturity: FloatArray | float) -> FloatArray:
    """Return (day, 3): annualized scale in percent, Hinkley's skewness and Ruppert's kurtosis.

    `quantiles` (day, 5) are at `MOMENT_PROBABILITIES`. A normal distribution has its volatility, 0 and 2.4387.
    """
    q05, q25, q50, q75, q95 = quantiles.T
    scale = 100 * (q75 - q25) / NORMAL_INTERQUARTILE_RANGE / np.sqrt(maturity)
    return np.column_stack([scale, (q95 + q05 - 2 * q50) / (q95 - q05), (q95 - q05) / (q75 - q25)])


def compute_quantile_moment_arrays(
    risk_neutral: RiskNeutralDensities,
    calibrations: Sequence[Calibration],
    threads: int = 1,
    progress: ProgressCallback | None = None,
) -> FloatArray:
    """Return quantile-based moments in the shape of `compute_moment_arrays`. Their truncated mass is zero."""
    arrays = []
    for calibration in [None, *calibrations]:
        quantiles = compute_quantiles(risk_neutral, MOMENT_PROBABILITIES, calibration, threads, progress)
        moments = compute_quantile_moments(quantiles, risk_neutral.maturity)
        truncated_mass = np.where(np.isnan(moments[:, 0]), np.nan, 0)
        arrays.append(np.column_stack([moments, truncated_mass]))
    return np.stack(arrays)


def invert_cdf(
    risk_neutral: RiskNeutralDensities, calibration: PhysicalCdf | None, days: IntArray, targets: FloatArray
) -> FloatArray:
    """Return the quantiles (day, point) of the indices `days`. `targets` is (point,), or (day, point)."""
    targets = np.broadcast_to(targets, (len(days), targets.shape[-1]))

    def evaluate_cdf(rows: IntArray, log_return: FloatArray) -> FloatArray:
        points = risk_neutral.evaluate_at(days[rows], log_return, PROBABILITY_TOLERANCE)
        return points.cdf if calibration is None else calibration.cdf(points)

    grid = risk_neutral.carry[days, None] + risk_neutral.sd[days, None] * BRACKET_GRID
    rows = np.arange(len(days))
    grid_cdf = evaluate_cdf(rows, grid)
    upper_index = np.argmax(grid_cdf[:, None, :] >= targets[:, :, None], axis=2).clip(min=1)
    lower, upper = (np.take_along_axis(grid, upper_index + offset, axis=1) for offset in (-1, 0))

    # Newton steps from an interpolated start solve a smooth CDF in one to three evaluations.
    target_scores = ndtri(targets)
    iterates, slope = _interpolate_inverse(
        grid, to_normal_scores(grid_cdf, DENSITY_TOLERANCE), upper_index, target_scores
    )
    is_smooth = (slope > 0) & (lower <= iterates) & (iterates <= upper)
    iterates, slope = np.where(is_smooth, iterates, lower), np.where(is_smooth, slope, 0)
    previous_iterates, previous_residual = np.full((2, *targets.shape), np.nan)
    for max_residual in NEWTON_RESIDUAL_LIMITS:
        current = iterates[rows]
        residual = target_scores[rows] - to_normal_scores(evaluate_cdf(rows, current), DENSITY_TOLERANCE)
        rise, run = previous_residual[rows] - residual, current - previous_iterates[rows]
        slope[rows] = np.divide(run, rise, out=slope[rows], where=(np.abs(rise) > MIN_SECANT_RISE) & (rise * run > 0))
        previous_iterates[rows], previous_residual[rows] = current, residual
        proposal = current + slope[rows] * residual
        iterates[rows] = np.clip(proposal, lower[rows], upper[rows])
        rows = rows[~(is_smooth[rows] & (np.abs(residual) < max_residual)).all(axis=1)]
        if not len(rows):
            return iterates

    def compute_residual(log_return: FloatArray, row: IntArray, column: IntArray) -> FloatArray:
        # The solver passes its unconverged elements as a flat array. Regroup them by day, because a day's CDF costs
        # almost the same at one point as at several.
        iterates[row, column] = log_return
        active_rows, row_index = np.unique(row, return_inverse=True)
        return np.asarray(evaluate_cdf(active_rows, iterates[active_rows])[row_index, column] - targets[row, column])

    indices, bracket = tuple(np.indices(lower.shape)[:, rows]), (lower[rows], upper[rows])
    root = find_root(compute_residual, bracket, args=indices, tolerances={"fatol": PROBABILITY_TOLERANCE})
    iterates[rows] = np.where(root.success, root.x, np.nan)
    return iterates


def _interpolate_inverse(
    grid: FloatArray, scores: FloatArray, upper_index: IntArray, targets: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the value and derivative at `targets` of the polynomial through the nearest points (`scores`, `grid`)."""
    first_index = np.clip(upper_index - STENCIL_SIZE // 2, 0, grid.shape[1] - STENCIL_SIZE)
    stencil = np.arange(len(grid))[:, None], first_index + np.arange(STENCIL_SIZE)[:, None, None]
    nodes, differences = scores[stencil], grid[stencil]
    with np.errstate(all="ignore"):  # equal scores give NaN, which the caller treats as no estimate
        for order in range(1, STENCIL_SIZE):
            differences[order:] = np.diff(differences[order - 1 :], axis=0) / (nodes[order:] - nodes[:-order])
        value, slope = differences[-1], np.zeros(targets.shape)
        for node, difference in zip(nodes[-2::-1], differences[-2::-1], strict=True):
            value, slope = value * (targets - node) + difference, slope * (targets - node) + value
    return value, slope
