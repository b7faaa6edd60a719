"""Black's formula in time values: out-of-the-money prices divided by the discounted forward.

`sd` is the total standard deviation, volatility * sqrt(maturity). `log_strike` is log(K / F).
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from oilkernel._ext import black
from oilkernel.core.validation import FloatArray


def compute_black_time_value(log_strike: ArrayLike, sd: ArrayLike) -> FloatArray:
    """Compute Black's time value, elementwise; NaN where `sd` is negative or NaN."""
    return _apply_kernel(black.compute_normalized_prices, log_strike, sd) * _compute_upper_bound(log_strike)


def compute_implied_sd(log_strike: ArrayLike, time_value: ArrayLike) -> FloatArray:
    """Invert Black's formula for `sd`, elementwise; NaN unless `time_value` is strictly inside the no-arbitrage bounds.

    The relative error is below 1e-14, beyond that which rounding `time_value` causes near its upper bound.
    """
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        normalized_price = np.asarray(time_value) / _compute_upper_bound(log_strike)
    return _apply_kernel(black.invert_normalized_prices, log_strike, normalized_price)


def _compute_upper_bound(log_strike: ArrayLike) -> FloatArray:
    """Return the time value at infinite variance: the smaller of the strike and the forward."""
    return np.exp(np.minimum(np.asarray(log_strike, dtype=np.float64), 0))


def _apply_kernel(kernel: Callable[[FloatArray, FloatArray, FloatArray], None], *arguments: ArrayLike) -> FloatArray:
    """Broadcast the two `arguments`, and return the elementwise result of the compiled `kernel`."""
    first, second = np.broadcast_arrays(*(np.asarray(argument, dtype=np.float64) for argument in arguments))
    out = np.empty(first.shape)
    kernel(first.ravel(), second.ravel(), out.reshape(-1))
    return out


def compute_atm_implied_sd(time_value: FloatArray) -> FloatArray:
    """Invert Black's formula for `sd` at the forward, in closed form."""
    return np.asarray(2 * ndtri((1 + time_value) / 2))
