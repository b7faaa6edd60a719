"""Nadaraya-Watson regression: a nonparametric estimate of E[y | x]."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar

from oilkernel._ext import smoother
from oilkernel.core.block_bootstrap import CircularBlockBootstrap
from oilkernel.core.errors import InputError
from oilkernel.core.result import Result
from oilkernel.core.specification import DEFAULT_BLOCK_LENGTH
from oilkernel.core.validation import (
    FloatArray,
    check_finite_array,
    check_integer,
    check_positive_number,
    sort_by_date,
)

LOG_BANDWIDTH_STEP = 0.7  # of the coarse grid search
MAX_TRIMMED_FRACTION = 0.05  # of each tail of x, in the cross-validation error
OUTLIER_DISTANCE = 3.0  # from the median of x, in interquartile ranges
MIN_BAND_WEIGHT = 5.0  # the sum of Gaussian weights (1 at zero distance) that a confidence band requires


@dataclass(frozen=True, repr=False, eq=False)
class KernelRegression(Result):
    """The result of `kernel_regression`."""

    x: FloatArray
    y: FloatArray
    bandwidth: float

    def __call__(self, grid: ArrayLike) -> FloatArray:
        """Evaluate the fit, shaped like `grid`. Far from the data it equals the nearest observation's y."""
        points, order = check_finite_array(grid, "grid"), np.argsort(self.x, kind="stable")
        max_distance = 1e6 * max(self.bandwidth, np.ptp(self.x))  # larger distances are equal after rounding
        points = np.clip(points, self.x.min() - max_distance, self.x.max() + max_distance)
        fit = np.empty(points.size)
        smoother.compute_local_means(self.x[order], self.y[order], self.bandwidth, points.ravel(), fit)
        return fit.reshape(points.shape)[()]

    def band(
        self, grid: ArrayLike, replications: int = 999, block: int = DEFAULT_BLOCK_LENGTH, seed: int = 0
    ) -> pd.DataFrame:
        """Return `x`, `fit`, and the `lower` and `upper` bounds of a pointwise 95% block-bootstrap band.

        The bounds are NaN where the Gaussian weights sum to less than five observations.
        """
        points = check_finite_array(grid, "grid").ravel()
        weights = np.exp(-0.5 * ((points - self.x[:, None]) / self.bandwidth) ** 2)
        has_band = weights.sum(axis=0) >= MIN_BAND_WEIGHT
        weights, bootstrap = weights[:, has_band], CircularBlockBootstrap(len(self.x), block, seed)
        sums = bootstrap.compute_resample_sums(
            np.hstack([weights, weights * self.y[:, None]]), check_integer(replications, "replications", 2)
        )
        denominator, numerator = np.hsplit(sums, 2)
        draws = numerator / np.where(denominator > 1e-6, denominator, np.nan)
        bounds = np.full((2, len(points)), np.nan)
        bounds[:, has_band] = np.nanquantile(draws, [0.025, 0.975], axis=0) if has_band.any() else np.nan
        return pd.DataFrame({"x": points, "fit": self(points), "lower": bounds[0], "upper": bounds[1]})

    @property
    def title(self) -> str:
        return f"Kernel regression on {len(self.x):,} points, bandwidth {self.bandwidth:.4g}"

    def to_frame(self) -> pd.DataFrame:
        """Return `x` and `fit` on a uniform grid over the range of the data."""
        grid = np.linspace(self.x.min(), self.x.max(), 201)
        return pd.DataFrame({"x": grid, "fit": self(grid)})

    def _build_summary(self) -> pd.DataFrame:
        return self.to_frame().iloc[::20].set_index("x")


def kernel_regression(x: ArrayLike, y: ArrayLike, bandwidth: float | None = None) -> KernelRegression:
    """Smooth y on x with a Gaussian kernel (Nadaraya-Watson), in time linear in the number of points.

    Parameters
    ----------
    x, y : array_like
        Finite and one-dimensional, with equal length of at least 3. Series must share an index.
    bandwidth : float, optional
        The kernel's standard deviation, in the units of x. By default it minimises the leave-one-out squared error
        within the range of x that has no outliers: three interquartile ranges from the median, or at least its
        central 90%. All points enter the fit.

    Returns
    -------
    KernelRegression
        Call it on a grid for the fit, in the units of y. `.band(grid)` adds a pointwise 95% block-bootstrap band, and
        `.bandwidth` is the one used.

    References
    ----------
    Campbell, Lo and MacKinlay (1997), The Econometrics of Financial Markets, chapter 12, whose example follows.

    Examples
    --------
    >>> import numpy as np
    >>> import oilkernel
    >>> x = np.linspace(0, 2 * np.pi, 500)
    >>> y = np.sin(x) + 0.5 * np.random.default_rng(0).normal(size=500)
    >>> fit = oilkernel.kernel_regression(x, y)
    >>> fit([np.pi / 2, 3 * np.pi / 2]).round().tolist()
    [1.0, -1.0]
    """
    x, y = sort_by_date(x, y, name="x and y", allow_duplicates=True)  # `band` resamples blocks of consecutive rows
    x, y = check_finite_array(x, "x").copy(), check_finite_array(y, "y").copy()
    if x.ndim != 1 or x.shape != y.shape or len(x) < 3 or not np.ptp(x) > 0:
        raise InputError(
            f"x and y must be 1-D with equal length of at least 3, and x must vary; got shapes {x.shape} and {y.shape}"
        )
    bandwidth = _cross_validate_bandwidth(x, y) if bandwidth is None else check_positive_number(bandwidth, "bandwidth")
    return KernelRegression(x, y, bandwidth)


def _cross_validate_bandwidth(x: FloatArray, y: FloatArray) -> float:
    """Return the bandwidth that minimises the leave-one-out mean squared error, excluding outliers in x.

    An isolated point has no neighbours to predict it, so its error would dominate the mean (Härdle and Marron 1985).
    """
    order = np.argsort(x, kind="stable")
    sorted_x, sorted_y = x[order], y[order] - y.mean()
    workspace, fit = np.empty((2, len(x)))
    low, first_quartile, median, third_quartile, high = np.quantile(
        x, [MAX_TRIMMED_FRACTION, 0.25, 0.5, 0.75, 1 - MAX_TRIMMED_FRACTION]
    )
    interquartile_range = third_quartile - first_quartile
    is_scored = np.abs(sorted_x - median) <= OUTLIER_DISTANCE * interquartile_range
    is_scored |= (low <= sorted_x) & (sorted_x <= high)

    def compute_error(log_bandwidth: float) -> float:
        smoother.compute_leave_one_out_means(sorted_x, sorted_y, np.exp(log_bandwidth), workspace, fit)
        return float(np.mean((sorted_y - fit)[is_scored] ** 2))

    # The error can have several local minima, so a grid search precedes the local optimisation.
    robust_scale, step = min(x.std(), interquartile_range or np.inf), LOG_BANDWIDTH_STEP
    grid = np.arange(np.log(x.std()) + 1.5, np.log(robust_scale / np.sqrt(len(x))) - 1.5 - step / 2, -step)
    errors = {float(log_bandwidth): compute_error(log_bandwidth) for log_bandwidth in grid}
    while (best := min(errors, key=errors.__getitem__)) == min(errors) and len(errors) < len(grid) + 20:
        errors[best - step] = compute_error(best - step)
    bounds = best - step, min(best + step, grid[0])
    return float(np.exp(minimize_scalar(compute_error, bounds=bounds, options={"xatol": 5e-3}).x))
