"""The Heston-Kou surface: a single parameter set, and a batch with one per day."""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from oilkernel._ext import density, pricing
from oilkernel.core.errors import InputError
from oilkernel.core.validation import (
    FloatArray,
    IntArray,
    check_finite_array,
    check_positive_array,
    check_positive_number,
)
from oilkernel.surface.base import DENSITY_TOLERANCE, FitColumns, RowSelector, SurfaceBatch, check_fit_columns
from oilkernel.surface.heston_kou import HESTON_KOU_PARAMETERS

INVERSION_ERROR_MESSAGE = (
    "the distribution is too close to a point mass for Fourier inversion: increase v0, or decrease sigma or |rho|"
)
PRICE_TOLERANCE = 1e-9  # an error bound; actual errors are typically 1,000 times smaller


@dataclass(frozen=True)
class HestonKou:
    """Heston's stochastic variance with Kou's double-exponential jumps, under the risk-neutral measure.

    It prices with `call`, `put` and `gradient`, and has the `pdf`, `logpdf` and `cdf` of log(S_T / forward). Maturities
    are in years. Each method returns an array shaped like its first argument.

    Parameters
    ----------
    v0, theta : float
        The current and long-run annualised variance: 0.09 is a volatility of 30%.
    kappa : float
        The variance's mean-reversion rate, per year.
    sigma, rho : float
        The variance's volatility, and its correlation with the price.
    jump_rate : float
        The expected number of jumps per year.
    p_up : float
        The probability that a jump is upward.
    mean_up, mean_down : float
        The mean size of an upward and of a downward jump, in the log price. Both are positive.

    References
    ----------
    Heston (1993), Review of Financial Studies 6, 327-343. Kou (2002), Management Science 48, 1086-1101.

    Examples
    --------
    With constant variance and no jumps, it gives Black's price.

    >>> import oilkernel
    >>> model = oilkernel.HestonKou(0.04, 1, 0.04, 0.001, 0, jump_rate=0, p_up=0.5, mean_up=0, mean_down=0)
    >>> round(float(model.call(100, maturity=1, forward=100)), 3)
    7.966
    """

    v0: float
    kappa: float
    theta: float
    sigma: float
    rho: float
    jump_rate: float
    p_up: float
    mean_up: float
    mean_down: float

    def __post_init__(self) -> None:
        check_finite_array(astuple(self), "the parameters")
        constraints = [
            *((name, getattr(self, name) >= 0, "non-negative") for name in HESTON_KOU_PARAMETERS if name != "rho"),
            ("kappa", self.kappa > 0, "positive"),
            ("v0", self.v0 + self.theta > 0, "positive when theta is 0"),
            ("rho", abs(self.rho) < 1, "strictly between -1 and 1"),
            ("p_up", self.p_up <= 1, "at most 1"),
            ("mean_up", self.mean_up < 1, "below 1, or the forward is infinite"),
        ]
        for name, is_satisfied, requirement in constraints:
            if not is_satisfied:
                raise InputError(f"{name} is {getattr(self, name)}, but must be {requirement}")

    def call(self, strikes: ArrayLike, maturity: float, forward: float = 1.0, discount: float = 1.0) -> FloatArray:
        """Compute European call prices."""
        return self._price_options(1, strikes, maturity, forward, discount)

    def put(self, strikes: ArrayLike, maturity: float, forward: float = 1.0, discount: float = 1.0) -> FloatArray:
        """Compute European put prices."""
        return self._price_options(-1, strikes, maturity, forward, discount)

    def gradient(self, strikes: ArrayLike, maturity: float, forward: float = 1.0, discount: float = 1.0) -> FloatArray:
        """Compute the derivatives of the call or put price with respect to the nine parameters, along a last axis."""
        log_strike = _compute_log_strikes(strikes, maturity, forward, discount)
        out = np.zeros((len(HESTON_KOU_PARAMETERS), log_strike.size))
        if log_strike.size and not pricing.integrate_price_gradient(
            parameters=np.array(astuple(self), dtype=np.float64),
            maturity=check_positive_number(maturity, "maturity"),
            log_strike=log_strike.ravel(),
            tolerance=1e-3 * PRICE_TOLERANCE,
            out=out,
        ):
            raise InputError(INVERSION_ERROR_MESSAGE)
        return forward * discount * out.T.reshape(*log_strike.shape, len(HESTON_KOU_PARAMETERS))

    def pdf(self, x: ArrayLike, maturity: float) -> FloatArray:
        """Evaluate the density of x = log(S_T / forward)."""
        return self._batch.pdf(check_positive_number(maturity, "maturity"), check_finite_array(x, "x"))[()]

    def logpdf(self, x: ArrayLike, maturity: float) -> FloatArray:
        """Evaluate the log density, accurately even where the density underflows."""
        return self._batch.log_pdf(check_positive_number(maturity, "maturity"), check_finite_array(x, "x"))[()]

    def cdf(self, x: ArrayLike, maturity: float) -> FloatArray:
        """Evaluate the probability that log(S_T / forward) is at most x."""
        return self._batch.cdf(check_positive_number(maturity, "maturity"), check_finite_array(x, "x"))[()]

    @cached_property
    def _batch(self) -> HestonKouBatch:
        # Zero the size of a jump with zero intensity, so that it does not widen the quadrature's tail bounds.
        up = self.mean_up if self.jump_rate * self.p_up else 0
        down = self.mean_down if self.jump_rate * (1 - self.p_up) else 0
        values = vars(self) | {"mean_up": up, "mean_down": down}
        return HestonKouBatch(np.array([[values[name] for name in HESTON_KOU_PARAMETERS]], dtype=np.float64))

    @cached_property
    def _pricer(self) -> pricing.HestonKouPricer:
        return pricing.HestonKouPricer(self._batch.parameters[0])

    def _price_options(
        self, side: int, strikes: ArrayLike, maturity: float, forward: float, discount: float
    ) -> FloatArray:
        try:
            prices = np.array(strikes, np.float64, order="C")
            if self._pricer.price_in_place(side, prices, maturity, forward, discount, PRICE_TOLERANCE):
                return prices if prices.ndim else prices[()]
        except TypeError, ValueError:
            pass
        _compute_log_strikes(strikes, maturity, forward, discount)
        raise InputError(INVERSION_ERROR_MESSAGE)

    def __reduce__(self) -> tuple[type, tuple[float, ...]]:
        return HestonKou, astuple(self)


@dataclass(frozen=True, eq=False)
class HestonKouBatch(SurfaceBatch):
    """Heston-Kou surfaces, one parameter set per row."""

    parameters: FloatArray
    """Shape (day, 9), in the order of HESTON_KOU_PARAMETERS."""

    @classmethod
    def from_fits(cls, fits: pd.DataFrame | FitColumns) -> Self:
        """Read the parameter columns of `fits`."""
        check_fit_columns(fits, HESTON_KOU_PARAMETERS)
        parameters = np.column_stack([fits[name] for name in HESTON_KOU_PARAMETERS])
        return cls(check_finite_array(parameters, "the parameters"))

    def __len__(self) -> int:
        return len(self.parameters)

    def __getitem__(self, rows: RowSelector) -> Self:
        return type(self)(self.parameters[rows])

    def get_surface(self, row: int) -> HestonKou:
        return HestonKou(*self.parameters[row].tolist())

    def pdf(self, maturity: ArrayLike, x: FloatArray, tolerance: float = DENSITY_TOLERANCE) -> FloatArray:
        return self._evaluate_rows(density.pdf, maturity, x, tolerance)

    def cdf(self, maturity: ArrayLike, x: FloatArray, tolerance: float = DENSITY_TOLERANCE) -> FloatArray:
        return self._evaluate_rows(density.cdf, maturity, x, tolerance)

    def log_pdf(self, maturity: ArrayLike, x: FloatArray) -> FloatArray:
        return self._evaluate_rows(density.log_pdf, maturity, x, DENSITY_TOLERANCE)

    def compute_time_values(
        self, maturity: ArrayLike, offsets: IntArray, log_strike: FloatArray, tolerance: float = PRICE_TOLERANCE
    ) -> FloatArray:
        out, log_strike = np.empty(len(log_strike)), np.ascontiguousarray(log_strike)
        parameters, years = self._prepare_rows(maturity)
        pricing.integrate_time_values(
            parameters=parameters, maturity=years, offsets=offsets, log_strike=log_strike, tolerance=tolerance, out=out
        )
        return _check_inversion(out)

    def _evaluate_rows(
        self, routine: Callable[..., None], maturity: ArrayLike, x: FloatArray, tolerance: float
    ) -> FloatArray:
        out = np.empty(x.shape)
        if x.size:
            grid = np.ascontiguousarray(x).reshape(len(self), -1)
            routine(*self._prepare_rows(maturity), grid, tolerance, out.reshape(grid.shape))
        return _check_inversion(out)

    def _prepare_rows(self, maturity: ArrayLike) -> tuple[FloatArray, FloatArray]:
        return np.ascontiguousarray(self.parameters, dtype=np.float64), np.full(len(self), maturity, dtype=np.float64)


def _check_inversion(values: FloatArray) -> FloatArray:
    if np.isnan(values).any():
        raise InputError(INVERSION_ERROR_MESSAGE)
    return values


def _compute_log_strikes(strikes: ArrayLike, maturity: float, forward: float, discount: float) -> FloatArray:
    """Validate the pricing arguments and return log(strikes / forward)."""
    check_positive_number(maturity, "maturity")
    check_positive_number(discount, "discount")
    return np.log(check_positive_array(strikes, "strikes") / check_positive_number(forward, "forward"))
