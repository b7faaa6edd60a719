"""Calendar arbitrage between independently fitted expiries: time values must not decrease with maturity."""

import numpy as np

from oilkernel.core.validation import BoolArray, FloatArray, IntArray, expand_group_indices
from oilkernel.surface.option_chains import OptionChains
from oilkernel.surface.spline.model import SplineDensities

WIDE_SPREAD_RATIO = 2  # an expiry's mean spread divided by the adjacent expiry's


def filter_calendar_arbitrage(
    chains: OptionChains, splines: SplineDensities, prices: FloatArray, is_valid: BoolArray
) -> tuple[BoolArray, FloatArray]:
    """Drop widely quoted expiries whose fit crosses an adjacent expiry's by more than a spread.

    The mid prices of such an expiry are uninformative, so the surface interpolates across it. `prices` are the fitted
    time values of the quotes. Return, per expiry, whether it is kept and its remaining arbitrage against the next
    expiry, divided by the transaction cost.
    """
    day, is_kept = expand_group_indices(chains.day_offsets), is_valid.copy()
    spread = np.add.reduceat(chains.half_spread, chains.expiry_offsets[:-1]) / np.diff(chains.expiry_offsets)
    arbitrage = np.zeros(len(is_kept))
    while True:
        rows = np.flatnonzero(is_kept)
        is_same_day = day[rows[:-1]] == day[rows[1:]]
        earlier, later = rows[:-1][is_same_day], rows[1:][is_same_day]
        if not is_same_day.any():
            return is_kept, arbitrage
        spread_ratio, cost_ratio = np.maximum(
            _compute_max_violation(chains, splines, prices, earlier, later, sign=1),
            _compute_max_violation(chains, splines, prices, later, earlier, sign=-1),
        )
        wider = np.where(spread[earlier] > spread[later], earlier, later)
        narrower_spread = np.minimum(spread[earlier], spread[later])
        is_wide = spread[wider] > WIDE_SPREAD_RATIO * narrower_spread
        is_dropped = (spread_ratio > 1) & is_wide
        if not is_dropped.any():
            arbitrage[earlier] = cost_ratio
            return is_kept, arbitrage
        is_kept[wider[is_dropped]] = False


def _compute_max_violation(
    chains: OptionChains,
    splines: SplineDensities,
    prices: FloatArray,
    expiries: IntArray,
    adjacent_expiries: IntArray,
    sign: int,
) -> FloatArray:
    """Compute the maximum of `sign` * (fitted price - the adjacent expiry's fitted price) for each of `expiries`.

    The maximum is over the expiry's quotes within the adjacent expiry's strike range. The result has shape
    (2, expiry): row 0 is in units of the quote's spread, and row 1 of the sum of both expiries' half-spreads.
    """
    offsets, log_strike, half_spread = chains.expiry_offsets, chains.log_strike, chains.half_spread
    adjacent = np.arange(len(offsets) - 1)
    adjacent[expiries] = adjacent_expiries
    violation = sign * (prices - splines[adjacent].compute_time_values(offsets, log_strike))
    maxima = np.zeros((len(adjacent), 2))
    for expiry in np.unique(np.searchsorted(offsets, np.flatnonzero(violation > 0), side="right") - 1):
        rows, adjacent_rows = (slice(offsets[i], offsets[i + 1]) for i in (expiry, adjacent[expiry]))
        adjacent_half_spread = np.interp(
            log_strike[rows], log_strike[adjacent_rows], half_spread[adjacent_rows], left=np.nan, right=np.nan
        )
        costs = half_spread[rows] + [half_spread[rows], adjacent_half_spread]
        maxima[expiry] = np.max(violation[rows] / costs, axis=1, where=~np.isnan(adjacent_half_spread), initial=0)
    return maxima[expiries].T
