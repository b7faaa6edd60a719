"""Pricing of one day's options under the shape of another day's density."""

import numpy as np

from oilkernel.core.black import compute_atm_implied_sd
from oilkernel.core.validation import FloatArray, IntArray, expand_group_indices
from oilkernel.surface.base import SurfaceBatch
from oilkernel.surface.option_chains import OptionChains

# A shape is truncated, because a rescaled exponential right tail can give the price an infinite mean.
SHAPE_SUPPORT = 12.0  # at-the-money standard deviations
NODES = np.sinh(np.linspace(-1, 1, 129) * np.arcsinh(2 * SHAPE_SUPPORT)) / 2
CDF_TOLERANCE = 1e-8
LOG_SD_TOLERANCE = 1e-6
MAX_ITERATIONS = 30


def price_transferred_shapes(chains: OptionChains, sources: SurfaceBatch, atm_sd: FloatArray) -> FloatArray:
    """Return the time value of each quote of `chains` under the shape of its day's row of `sources`.

    The source's log return, at the expiry's maturity, is shifted and scaled so that the price's mean is the forward and
    the at-the-money implied standard deviation is `atm_sd`, which has one value per expiry.
    """
    sources = sources[expand_group_indices(chains.day_offsets)]
    cdf = sources.cdf(chains.maturity, sources.compute_atm_sd(chains.maturity)[:, None] * NODES, CDF_TOLERANCE)
    cdf = np.maximum.accumulate(cdf, axis=1)
    cdf = (cdf - cdf[:, :1]) / (cdf[:, -1:] - cdf[:, :1])
    distribution = _match_atm_sd(cdf, atm_sd)
    return distribution.compute_time_values(expand_group_indices(chains.expiry_offsets), chains.log_strike)


class _GridDistribution:
    """Prices proportional to exp(scale * NODES), uniformly distributed between the nodes, so free of arbitrage."""

    def __init__(self, cdf: FloatArray, scale: FloatArray) -> None:
        self._cdf, self._scale, self._prices = cdf, scale, np.exp(scale[:, None] * NODES)
        self._puts = np.zeros_like(cdf)
        np.cumsum((cdf[:, 1:] + cdf[:, :-1]) * np.diff(self._prices) / 2, axis=1, out=self._puts[:, 1:])
        self._mean = self._prices[:, -1] - self._puts[:, -1]

    def compute_time_values(self, rows: IntArray, log_strike: FloatArray) -> FloatArray:
        """Price each of `log_strike` under the distribution at the same index of `rows`."""
        mean, scale = self._mean[rows], self._scale[rows]
        position = np.clip((log_strike + np.log(mean)) / scale, NODES[0], NODES[-1])
        lower = np.clip(np.searchsorted(NODES, position) - 1, 0, len(NODES) - 2)
        strike, start, cdf = np.exp(scale * position), self._prices[rows, lower], self._cdf[rows, lower]
        density = (self._cdf[rows, lower + 1] - cdf) / (self._prices[rows, lower + 1] - start)
        put = self._puts[rows, lower] + (strike - start) * (cdf + density * (strike - start) / 2)
        return np.asarray(np.maximum(put - np.maximum(strike - mean, 0), 0) / mean)


def _match_atm_sd(cdf: FloatArray, atm_sd: FloatArray) -> _GridDistribution:
    """Solve for each row's scale by the secant method in logs, in which the relation is nearly linear."""

    def compute_error(rows: IntArray) -> FloatArray:
        distribution = _GridDistribution(cdf[rows], np.exp(log_scale[rows]))
        time_value = distribution.compute_time_values(np.arange(len(rows)), np.zeros(len(rows)))
        return np.log(compute_atm_implied_sd(time_value) / atm_sd[rows])

    log_scale, slope, rows = np.log(atm_sd), np.ones(len(atm_sd)), np.arange(len(atm_sd))
    error = compute_error(rows)
    for _ in range(MAX_ITERATIONS):
        if not len(rows := np.flatnonzero(np.abs(error) > LOG_SD_TOLERANCE)):
            break
        step = -error[rows] / slope[rows]
        log_scale[rows] += step
        new_error = compute_error(rows)
        slope[rows], error[rows] = np.maximum((new_error - error[rows]) / step, 0.5), new_error
    return _GridDistribution(cdf, np.exp(log_scale))
