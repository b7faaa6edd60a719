"""The spline surface: a cubic-spline log density per expiry, interpolated across maturities."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from oilkernel._ext import spline
from oilkernel.core.black import compute_atm_implied_sd
from oilkernel.core.errors import InputError
from oilkernel.core.validation import (
    FloatArray,
    IntArray,
    check_finite_array,
    check_positive_array,
    check_positive_number,
)
from oilkernel.surface.base import DENSITY_TOLERANCE, FitColumns, RowSelector, SurfaceBatch, check_fit_columns

BASIS_CENTRES = np.array(spline.get_spline_centres())
# The distance of each basis function beyond six standard deviations above the forward, in units of `scale`.
RIGHT_TAIL_DISTANCE = np.maximum(np.sinh(BASIS_CENTRES) - 4, 0)
SPLINE_COLUMNS = ["spline_maturity", "spline_sd", "spline_scale", "spline_coefficients"]


@dataclass(frozen=True, eq=False)
class SplineDensities:
    """Densities of x = shift + scale * sinh(u), one per row. The log density of u is a cubic spline."""

    coefficients: FloatArray
    """Shape (row, basis)."""
    scale: FloatArray

    def __getitem__(self, rows: IntArray) -> SplineDensities:
        return SplineDensities(self.coefficients[rows], self.scale[rows])

    def rescale(self, factor: FloatArray) -> SplineDensities:
        """Multiply each row's scale by `factor`.

        Widening the right tail increases its contribution to the forward exponentially. The far right tail is damped
        at the same rate, so that the mean is finite at any maturity.
        """
        damping = np.maximum(factor - 1, 0) * self.scale
        return SplineDensities(self.coefficients - damping[:, None] * RIGHT_TAIL_DISTANCE, factor * self.scale)

    def compute_atm_sd(self) -> FloatArray:
        """Compute each row's Black implied standard deviation at the forward."""
        return compute_atm_implied_sd(
            self.compute_time_values(np.arange(len(self.scale) + 1), np.zeros(len(self.scale)))
        )

    def log_pdf(self, x: FloatArray) -> FloatArray:
        """Evaluate the log density at `x`, of shape (row, point)."""
        return self._evaluate_rows(spline.log_pdf, x)

    def cdf(self, x: FloatArray) -> FloatArray:
        """Evaluate the distribution function at `x`, of shape (row, point)."""
        return self._evaluate_rows(spline.cdf, x)

    def compute_time_values(self, offsets: IntArray, log_strike: FloatArray) -> FloatArray:
        """Compute time values, as `SurfaceBatch.compute_time_values` does."""
        out = np.empty(len(log_strike))
        spline.integrate_spline_time_values(
            self.coefficients, self.scale, offsets, np.ascontiguousarray(log_strike), out
        )
        return out

    def _evaluate_rows(self, routine: Callable[..., None], x: FloatArray) -> FloatArray:
        out = np.empty(x.shape)
        routine(self.coefficients, self.scale, np.ascontiguousarray(x), out)
        return out


@dataclass(frozen=True, eq=False)
class SplineBatch(SurfaceBatch):
    """Spline surfaces, one day per row.

    Between two expiries, at-the-money total variance is linear in maturity, and the density is a mixture of both
    expiries' densities rescaled to that variance. Outside the quoted expiries, the nearest one's shape and volatility
    are held constant.
    """

    splines: SplineDensities
    maturity: FloatArray
    sd: FloatArray
    """At the money. This and the two fields above have one row per expiry, sorted by day and maturity."""
    first_expiry: IntArray
    last_expiry: IntArray
    """The inclusive range of each day's expiry indices."""

    @classmethod
    def from_fits(cls, fits: pd.DataFrame | FitColumns) -> Self:
        """Read the SPLINE_COLUMNS of `fits`."""
        check_fit_columns(fits, SPLINE_COLUMNS)
        if any(isinstance(cell, str) for cell in islice(fits[SPLINE_COLUMNS[0]], 1)):
            raise InputError("the spline columns of fits are strings, as after a CSV round trip: save fits as Parquet")
        maturity, sd, scale, coefficients = (np.concatenate([np.empty(0), *fits[name]]) for name in SPLINE_COLUMNS)
        counts = np.array([len(cell) for cell in fits[SPLINE_COLUMNS[0]]], dtype=np.intp)
        if not (counts.all() and len(maturity) == len(sd) == len(scale) == len(coefficients) / len(BASIS_CENTRES)):
            raise InputError("the spline columns of fits have inconsistent lengths: pass the result of calibrate")
        splines, ends = SplineDensities(coefficients.reshape(-1, len(BASIS_CENTRES)), scale), np.cumsum(counts)
        return cls(splines, maturity, sd, ends - counts, ends - 1)

    def __len__(self) -> int:
        return len(self.first_expiry)

    def __getitem__(self, rows: RowSelector) -> Self:
        return replace(self, first_expiry=self.first_expiry[rows], last_expiry=self.last_expiry[rows])

    def get_surface(self, row: int) -> SplineSurface:
        return SplineSurface(self[np.array([row])])

    def pdf(self, maturity: ArrayLike, x: FloatArray, tolerance: float = DENSITY_TOLERANCE) -> FloatArray:
        earlier, later, weight = self._evaluate_components(SplineDensities.log_pdf, maturity, x)
        return np.asarray((1 - weight) * np.exp(earlier) + weight * np.exp(later)).reshape(x.shape)

    def cdf(self, maturity: ArrayLike, x: FloatArray, tolerance: float = DENSITY_TOLERANCE) -> FloatArray:
        earlier, later, weight = self._evaluate_components(SplineDensities.cdf, maturity, x)
        return (earlier + weight * (later - earlier)).reshape(x.shape)

    def log_pdf(self, maturity: ArrayLike, x: FloatArray) -> FloatArray:
        earlier, later, weight = self._evaluate_components(SplineDensities.log_pdf, maturity, x)
        with np.errstate(divide="ignore"):
            return np.logaddexp(np.log1p(-weight) + earlier, np.log(weight) + later).reshape(x.shape)

    def compute_time_values(self, maturity: ArrayLike, offsets: IntArray, log_strike: FloatArray) -> FloatArray:
        earlier, later, weight = self._build_mixture(maturity)
        values = earlier.compute_time_values(offsets, log_strike)
        if weight.any():
            values += np.repeat(weight, np.diff(offsets)) * (later.compute_time_values(offsets, log_strike) - values)
        return values

    def _evaluate_components(
        self, function: Callable[[SplineDensities, FloatArray], FloatArray], maturity: ArrayLike, x: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        earlier, later, weight = self._build_mixture(maturity)
        grid = x.reshape(len(self), -1 if x.size else 0)
        return function(earlier, grid), function(later, grid), weight[:, None]

    def _build_mixture(self, maturity: ArrayLike) -> tuple[SplineDensities, SplineDensities, FloatArray]:
        """Return the two bracketing expiries' densities, rescaled to `maturity`, and the later one's weight."""
        target = np.full(len(self), maturity, dtype=np.float64)
        earlier, last = self.first_expiry.copy(), self.last_expiry
        while (increment := (earlier < last) & (self.maturity[np.minimum(earlier + 1, last)] <= target)).any():
            earlier += increment
        is_interior = (earlier < last) & (self.maturity[earlier] < target)
        later = earlier + is_interior
        start, end = self.maturity[earlier], self.maturity[later]
        weight = np.divide(target - start, end - start, out=np.zeros(len(self)), where=is_interior)
        variance = (1 - weight) * self.sd[earlier] ** 2 + weight * self.sd[later] ** 2
        sd = np.sqrt(np.where(is_interior, variance, variance * (target / start)))
        earlier_splines = self._rescale_to_sd(earlier, sd)
        return earlier_splines, self._rescale_to_sd(later, sd) if is_interior.any() else earlier_splines, weight

    def _rescale_to_sd(self, expiries: IntArray, sd: FloatArray) -> SplineDensities:
        """Rescale the densities of `expiries` to the at-the-money standard deviation `sd`.

        With a heavy right tail, that standard deviation grows faster than the scale. One trial estimates the exponent.
        """
        splines, fitted_sd = self.splines[expiries], self.sd[expiries]
        log_ratio = np.log(sd / fitted_sd)
        is_rescaled = np.abs(log_ratio) > 1e-6
        if not is_rescaled.any():
            return splines
        trial_log_ratio = np.log(splines.rescale(sd / fitted_sd).compute_atm_sd() / fitted_sd)
        exponent = np.divide(trial_log_ratio, log_ratio, out=np.ones(len(sd)), where=is_rescaled)
        return splines.rescale(np.exp(np.where(is_rescaled, log_ratio / np.clip(exponent, 0.5, 2), 0)))


@dataclass(frozen=True, eq=False, repr=False)
class SplineSurface:
    """One day's model-free surface. Maturities are in years. Each method's result is shaped like its first argument."""

    batch: SplineBatch
    """Has exactly one row."""

    def pdf(self, x: ArrayLike, maturity: float) -> FloatArray:
        """Evaluate the density of x = log(S_T / forward)."""
        return self.batch.pdf(check_positive_number(maturity, "maturity"), check_finite_array(x, "x"))[()]

    def logpdf(self, x: ArrayLike, maturity: float) -> FloatArray:
        """Evaluate the log density, which is finite even where the density underflows."""
        return self.batch.log_pdf(check_positive_number(maturity, "maturity"), check_finite_array(x, "x"))[()]

    def cdf(self, x: ArrayLike, maturity: float) -> FloatArray:
        """Evaluate the probability that log(S_T / forward) is at most x."""
        return self.batch.cdf(check_positive_number(maturity, "maturity"), check_finite_array(x, "x"))[()]

    def call(self, strikes: ArrayLike, maturity: float, forward: float = 1.0, discount: float = 1.0) -> FloatArray:
        """Compute European call prices."""
        return self._price_options(1, strikes, maturity, forward, discount)

    def put(self, strikes: ArrayLike, maturity: float, forward: float = 1.0, discount: float = 1.0) -> FloatArray:
        """Compute European put prices."""
        return self._price_options(-1, strikes, maturity, forward, discount)

    def _price_options(
        self, side: int, strikes: ArrayLike, maturity: float, forward: float, discount: float
    ) -> FloatArray:
        moneyness = check_positive_array(strikes, "strikes") / check_positive_number(forward, "forward")
        time_value = self.batch.compute_time_values(
            check_positive_number(maturity, "maturity"), np.array([0, moneyness.size]), np.log(moneyness).ravel()
        )
        value = time_value.reshape(moneyness.shape) + np.maximum(side * (1 - moneyness), 0)
        return np.asarray(check_positive_number(discount, "discount") * forward * value)[()]

    def __repr__(self) -> str:
        return f"A spline surface through {self.batch.last_expiry[0] - self.batch.first_expiry[0] + 1} expiries"
