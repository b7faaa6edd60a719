"""The surface interfaces. Throughout, x is log(S_T / F) and maturities are in years."""

from abc import ABC, abstractmethod
from typing import Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from oilkernel.core.black import compute_atm_implied_sd
from oilkernel.core.errors import InputError
from oilkernel.core.validation import BoolArray, FloatArray, IntArray

DENSITY_TOLERANCE = 1e-12
type RowSelector = slice | IntArray | BoolArray
type FitColumns = dict[str, np.ndarray]
"""Columns with one row per day. Constructing a DataFrame would take longer than fitting one day."""


@runtime_checkable
class Surface(Protocol):
    """The protocol for one day's risk-neutral distribution at any maturity.

    It requires `pdf(x, maturity)` and `cdf(x, maturity)` of x = log(S_T / F), and `call(strikes, maturity)` for a
    forward of one. Maturities are in years. `calibrate` accepts a function that builds a surface from one day's quotes.
    If the class also has `logpdf`, it is used to score outcomes in the far tails.

    References
    ----------
    Breeden and Litzenberger (1978), Journal of Business 51, 621-651, relate the density to call prices.

    Examples
    --------
    >>> import numpy as np, oilkernel
    >>> from scipy.stats import norm
    >>> class Black:
    ...     def get_normal(self, maturity, side=-1):
    ...         return norm(side * 0.3**2 * maturity / 2, 0.3 * np.sqrt(maturity))
    ...
    ...     def pdf(self, x, maturity):
    ...         return self.get_normal(maturity).pdf(x)
    ...
    ...     def cdf(self, x, maturity):
    ...         return self.get_normal(maturity).cdf(x)
    ...
    ...     def call(self, strikes, maturity):
    ...         x = np.log(strikes)
    ...         return self.get_normal(maturity, side=1).sf(x) - strikes * self.get_normal(maturity).sf(x)
    >>> market = oilkernel.load_market("quotes.csv", "prices.csv", "rates.csv", end="2019-01-04")
    >>> oilkernel.calibrate(market, model=lambda quotes: Black())["atm_vol_30"].round(2).tolist()
    [30.0, 30.0, 30.0]
    """

    def pdf(self, x: ArrayLike, maturity: float, /) -> FloatArray:
        """Evaluate the density of x = log(S_T / F)."""

    def cdf(self, x: ArrayLike, maturity: float, /) -> FloatArray:
        """Evaluate the probability that log(S_T / F) is at most x."""

    def call(self, strikes: ArrayLike, maturity: float, /) -> FloatArray:
        """Compute undiscounted call prices for a forward of one."""


class SurfaceBatch(ABC):
    """The surfaces of many days, one per row, with vectorised evaluation.

    `maturity` is a scalar or has one value per row. `x` has shape (row,) or (row, point), and the result has the same
    shape. `tolerance` is the maximum absolute error; a model may be more accurate.
    """

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, rows: RowSelector) -> Self:
        """Select `rows`, which may contain repeated indices."""

    @abstractmethod
    def get_surface(self, row: int) -> Surface:
        """Return the surface at index `row`."""

    @abstractmethod
    def pdf(self, maturity: ArrayLike, x: FloatArray, tolerance: float = DENSITY_TOLERANCE) -> FloatArray:
        """Evaluate the density."""

    @abstractmethod
    def cdf(self, maturity: ArrayLike, x: FloatArray, tolerance: float = DENSITY_TOLERANCE) -> FloatArray:
        """Evaluate the distribution function."""

    @abstractmethod
    def log_pdf(self, maturity: ArrayLike, x: FloatArray) -> FloatArray:
        """Evaluate the log density, accurately even where the density underflows."""

    @abstractmethod
    def compute_time_values(self, maturity: ArrayLike, offsets: IntArray, log_strike: FloatArray) -> FloatArray:
        """Compute out-of-the-money prices divided by the discounted forward.

        Row r prices log_strike[offsets[r]:offsets[r + 1]].
        """

    def compute_atm_sd(self, maturity: ArrayLike) -> FloatArray:
        """Compute each row's Black implied volatility at the forward, times sqrt(maturity)."""
        return compute_atm_implied_sd(self.compute_time_values(maturity, np.arange(len(self) + 1), np.zeros(len(self))))


def check_fit_columns(fits: pd.DataFrame | FitColumns, names: list[str]) -> None:
    """Raise InputError if `fits` lacks one of the columns `names`."""
    if missing := [name for name in names if name not in fits]:
        raise InputError(f"fits has no column {missing[0]!r}: pass the result of calibrate")
