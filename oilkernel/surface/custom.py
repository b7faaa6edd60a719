"""User-defined surfaces, evaluated one day at a time."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from oilkernel.core.errors import InputError
from oilkernel.core.validation import FloatArray, IntArray, check_finite_array
from oilkernel.surface.base import DENSITY_TOLERANCE, RowSelector, Surface, SurfaceBatch

CUSTOM_MODEL_NAME = "own"  # in the `model` column of the fits
MAX_CHECKED_SURFACES = 5
CONSISTENCY_TOLERANCE = 0.005  # as a probability


class CustomSurfaceBatch(SurfaceBatch):
    """A batch of arbitrary objects that implement `Surface`."""

    def __init__(self, surfaces: Iterable[Surface]) -> None:
        self.surfaces = list(surfaces)
        for surface in self.surfaces:
            if not isinstance(surface, Surface):
                raise InputError(f"a surface must have the methods pdf, cdf and call; got {type(surface).__name__}")

    def __len__(self) -> int:
        return len(self.surfaces)

    def __getitem__(self, rows: RowSelector) -> Self:
        return type(self)(self.surfaces[row] for row in np.arange(len(self))[rows])

    def get_surface(self, row: int) -> Surface:
        return self.surfaces[row]

    def pdf(self, maturity: ArrayLike, x: FloatArray, tolerance: float = DENSITY_TOLERANCE) -> FloatArray:
        return self._evaluate_rows("pdf", maturity, x).reshape(x.shape)

    def cdf(self, maturity: ArrayLike, x: FloatArray, tolerance: float = DENSITY_TOLERANCE) -> FloatArray:
        return self._evaluate_rows("cdf", maturity, x).reshape(x.shape)

    def log_pdf(self, maturity: ArrayLike, x: FloatArray) -> FloatArray:
        if all(hasattr(surface, "logpdf") for surface in self.surfaces):
            return self._evaluate_rows("logpdf", maturity, x).reshape(x.shape)
        with np.errstate(divide="ignore"):
            return np.log(self.pdf(maturity, x))

    def compute_time_values(self, maturity: ArrayLike, offsets: IntArray, log_strike: FloatArray) -> FloatArray:
        strikes = np.exp(log_strike)
        calls = self._evaluate_rows("call", maturity, np.split(strikes, offsets[1:-1]))
        return np.asarray(calls - np.maximum(1 - strikes, 0))

    def _evaluate_rows(self, method: str, maturity: ArrayLike, points_by_row: Iterable[FloatArray]) -> FloatArray:
        """Call `method` of each surface on its row of points, and concatenate the results."""
        results = [np.empty(0)]
        for surface, years, points in zip(self.surfaces, np.full(len(self), maturity), points_by_row, strict=False):
            name, points = f"{type(surface).__name__}.{method}", np.ravel(points)
            result = check_finite_array(getattr(surface, method)(points, float(years)), f"the result of {name}")
            if result.shape != points.shape:
                raise InputError(
                    f"{name} must return one value for each point: expected shape {points.shape}, got {result.shape}"
                )
            results.append(result)
        return np.concatenate(results)


def check_surface_consistency(surfaces: SurfaceBatch, maturity: float) -> None:
    """Raise InputError if `pdf`, `cdf` and `call` imply different distributions, on a subsample of the rows.

    The typical cause is a density of the price instead of the log price.
    """
    surfaces = surfaces[:: len(surfaces) // MAX_CHECKED_SURFACES + 1]
    sd = surfaces.compute_atm_sd(maturity)
    if not (sd > 0).all():
        raise InputError("a surface's call must assume a forward of 1, and return a price in (0, 1) at a strike of 1")
    x = sd[:, None] * np.linspace(-1, 1, 201)
    cdf = surfaces.cdf(maturity, x)
    puts = surfaces.compute_time_values(maturity, 2 * np.arange(len(sd) + 1), x[:, [0, -1]].ravel()).reshape(-1, 2)
    puts[:, 1] += np.expm1(sd)
    pdf_error = np.trapezoid(surfaces.pdf(maturity, x), x) - (cdf[:, -1] - cdf[:, 0])
    call_error = (np.trapezoid(cdf, np.exp(x)) - (puts[:, 1] - puts[:, 0])) / sd
    errors = {"pdf must be the derivative of its cdf": pdf_error, "call must be consistent with its cdf": call_error}
    for requirement, error in errors.items():
        if not (np.abs(error) < CONSISTENCY_TOLERANCE).all():
            raise InputError(f"a surface's {requirement}, where x is log(S_T / forward) and the forward is 1")
