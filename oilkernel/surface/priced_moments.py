"""Risk-neutral moments that do not depend on a surface's extrapolated tails (Jiang and Tian 2005).

Each is an integral of out-of-the-money option prices over strikes (Bakshi, Kapadia and Madan 2003). Between the lowest
and highest quoted strike the prices are the surface's. Beyond them the implied volatility is held flat.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from oilkernel.core.black import compute_black_time_value, compute_implied_sd
from oilkernel.core.validation import FloatArray
from oilkernel.surface.base import SurfaceBatch
from oilkernel.surface.fits import build_surface_batch
from oilkernel.surface.strike_range import compute_quoted_strike_range

NODE_COUNT, SHORT_INTERVAL_NODE_COUNT = 16, 4  # of the Gauss-Legendre rule on one interval of strikes
TAIL_WIDTH = 8.0  # implied standard deviations beyond the last quoted strike


def compute_priced_moments(fits: pd.DataFrame, quotes: pd.DataFrame, maturity: ArrayLike) -> pd.DataFrame:
    """Return one row per row of `fits`, for x = log(S_T / F). `maturity` is in years, a scalar or one value per row.

    The columns are date; variance; downside_semivariance and upside_semivariance, its parts below and above the mean of
    x; svix_squared, the variance of S_T / F (Martin 2017); and skew. Variances are annualized: 0.09 is 30% volatility.
    `fits` must have no failed fit, and `quotes` is `Market.quotes`.
    """
    years = np.full(len(fits), maturity, dtype=np.float64)
    smile = _FlatTailSmile(build_surface_batch(fits), years, compute_quoted_strike_range(quotes, fits["date"], years))
    k, weights = smile.build_quadrature()
    # E[f(x)] is the integral over k of (f''(k) - f'(k)) exp(-k) times the price, if f(0) = f'(0) = 0.
    prices = smile.compute_time_values(k) * weights
    scaled_prices = prices * np.exp(-k)
    mean, second, third = (np.vecdot(scaled_prices, g) for g in (-np.ones_like(k), 2 - 2 * k, 6 * k - 3 * k * k))
    variance = second - mean**2

    # The downside semivariance integrates the puts struck below the mean: all puts, less those from the mean to zero.
    gap_k, gap_weights = _build_gauss_legendre_rule(mean, np.zeros(len(mean)), SHORT_INTERVAL_NODE_COUNT)
    gap_prices = smile.compute_time_values(gap_k) * gap_weights * np.exp(-gap_k)
    put_term: FloatArray = np.vecdot(scaled_prices * (k < 0), 1 - k + mean[:, None])
    gap_term: FloatArray = np.vecdot(gap_prices, 1 - gap_k + mean[:, None])
    downside = 2 * (put_term - gap_term)
    return pd.DataFrame(
        {
            "date": fits["date"].to_numpy(),
            "variance": variance / years,
            "downside_semivariance": downside / years,
            "upside_semivariance": (variance - downside) / years,
            "svix_squared": 2 * np.vecdot(prices, np.exp(k)) / years,
            "skew": (third - 3 * mean * second + 2 * mean**3) / variance**1.5,
        }
    )


class _FlatTailSmile:
    """Each day's option prices, with constant implied volatility outside `strike_range` (day, 2)."""

    def __init__(self, surfaces: SurfaceBatch, maturity: FloatArray, strike_range: FloatArray) -> None:
        self.surfaces, self.maturity, self.strike_range = surfaces, maturity, strike_range
        self.atm_sd = surfaces.compute_atm_sd(maturity)[:, None]
        edge_sd = compute_implied_sd(strike_range, self._compute_surface_time_values(strike_range))
        # A price that rounds to zero has no implied volatility, and the tail beyond it is negligible.
        self.edge_sd = np.where(np.isnan(edge_sd), self.atm_sd, edge_sd)

    def build_quadrature(self) -> tuple[FloatArray, FloatArray]:
        """Return log strikes and weights (day, node), on four intervals that end where the prices have a kink."""
        outer = self.strike_range + np.array([-1, 1]) * self.edge_sd * (TAIL_WIDTH + 2 * self.edge_sd)
        bounds = np.column_stack([outer[:, 0], self.strike_range[:, 0], np.zeros(len(outer))])
        bounds = np.arcsinh(np.column_stack([bounds, self.strike_range[:, 1], outer[:, 1]]) / self.atm_sd)
        rule = _build_gauss_legendre_rule(bounds[:, :-1], bounds[:, 1:], NODE_COUNT)
        t, weights = (values.reshape(len(bounds), -1) for values in rule)
        return self.atm_sd * np.sinh(t), self.atm_sd * np.cosh(t) * weights

    def compute_time_values(self, log_strike: FloatArray) -> FloatArray:
        """Return the out-of-the-money prices over the discounted forward at `log_strike` (day, point)."""
        lower, upper = self.strike_range.T[..., None]
        tail_sd = np.where(log_strike < 0, self.edge_sd[:, :1], self.edge_sd[:, 1:])
        values = compute_black_time_value(log_strike, tail_sd)
        is_quoted = (lower <= log_strike) & (log_strike <= upper)
        offsets = np.append(0, np.cumsum(is_quoted.sum(axis=1)))
        values[is_quoted] = self.surfaces.compute_time_values(self.maturity, offsets, log_strike[is_quoted])
        return values

    def _compute_surface_time_values(self, log_strike: FloatArray) -> FloatArray:
        offsets = np.arange(0, log_strike.size + 1, log_strike.shape[1])
        return self.surfaces.compute_time_values(self.maturity, offsets, log_strike.ravel()).reshape(log_strike.shape)


def _build_gauss_legendre_rule(lower: FloatArray, upper: FloatArray, node_count: int) -> tuple[FloatArray, FloatArray]:
    """Return the nodes and weights on each interval, along a new last axis."""
    nodes, weights = np.polynomial.legendre.leggauss(node_count)
    half_width = (upper - lower)[..., None] / 2
    return lower[..., None] + half_width * (1 + nodes), half_width * weights
