"""The daily changes of the moments that the return alone would cause if implied volatilities stayed at their strikes.

Let s(k) be an expiry's fitted implied standard deviation at log moneyness k on day t - 1, and r the log return into day
t. The quotes of day t - 1 are priced at s(k + r) s(0) / s(r), which moves the forward along the smile at an unchanged
at-the-money level, and again at s(k). Both sets are refitted, so the error of refitting cancels in the difference.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from oilkernel.core.black import compute_black_time_value, compute_implied_sd
from oilkernel.core.errors import ShortSampleError
from oilkernel.core.result import set_simulated_flag
from oilkernel.core.specification import MOMENT_COLUMNS
from oilkernel.core.validation import FloatArray, expand_group_indices
from oilkernel.density.daily import DailyDensities
from oilkernel.density.moments import compute_risk_neutral_moments
from oilkernel.density.options import MomentOptions
from oilkernel.market.underlying.returns import compute_daily_returns
from oilkernel.surface.base import SurfaceBatch
from oilkernel.surface.fits import build_surface_batch, is_failed_fit, select_successful_fits
from oilkernel.surface.fitting import get_fit_options, refit_daily_surfaces
from oilkernel.surface.option_chains import OptionChains
from oilkernel.surface.options import FitOptions

MIN_TIME_VALUE = 1e-10  # below it, the pricing error of a surface makes the implied volatility unreliable


class StickyFits(NamedTuple):
    """Two row-aligned frames of successful fits to the previous trading day's quotes. `date` is day t."""

    unshifted: pd.DataFrame
    shifted: pd.DataFrame


def predict_sticky_changes(densities: DailyDensities) -> pd.DataFrame:
    """Return `compute_sticky_changes` for the surface model, horizon and moment options of `densities`."""
    changes = compute_sticky_changes(refit_sticky_densities(densities), densities.horizon, densities.options)
    return set_simulated_flag(changes, densities.simulated)


def refit_sticky_densities(densities: DailyDensities) -> StickyFits:
    """Return `fit_sticky_surfaces` for `densities`. The result serves any horizon and moment options."""
    market = densities.market
    return fit_sticky_surfaces(market.quotes, densities.fits, market.prices, get_fit_options(densities.fits))


def fit_sticky_surfaces(
    quotes: pd.DataFrame, fits: pd.DataFrame, prices: pd.DataFrame, options: FitOptions
) -> StickyFits:
    """Refit each day's fitted prices, with and without the shift by the next trading day's return.

    Day t has no row if its return is unknown, day t - 1 has no surface, or either refit fails.
    """
    next_days = compute_daily_returns(prices).reset_index().set_axis(prices["date"]).shift(-1).dropna()
    fits = select_successful_fits(fits)
    fits = fits[fits["date"].isin(next_days.index)]
    if fits.empty:
        raise ShortSampleError("sticky strikes require a fitted day that is followed by a daily return; there is none")
    quotes, next_days = quotes[quotes["date"].isin(fits["date"])], next_days.loc[fits["date"]]
    chains, surfaces = OptionChains.from_quotes(quotes), build_surface_batch(fits)
    unshifted = chains.compute_model_time_values(surfaces)
    shifted = _price_shifted_smiles(chains, surfaces, next_days["return"].to_numpy())
    is_unpriced = np.isnan(shifted)
    refits = [
        refit_daily_surfaces(quotes, time_value, options).assign(date=next_days["date"].to_numpy())
        for time_value in (unshifted, np.where(is_unpriced, unshifted, shifted))
    ]
    is_failed = np.logical_or.reduceat(is_unpriced, chains.quote_offsets[:-1])
    is_failed |= is_failed_fit(refits[0]).to_numpy() | is_failed_fit(refits[1]).to_numpy()
    return StickyFits(*(refit[~is_failed].reset_index(drop=True) for refit in refits))


def compute_sticky_changes(fits: StickyFits, horizon: int, options: MomentOptions) -> pd.DataFrame:
    """Return date and the predicted changes of the risk-neutral vol, skew and kurt from the previous trading day."""
    before, after = (
        compute_risk_neutral_moments(build_surface_batch(frame), horizon, options.support, options.definition)
        for frame in fits
    )
    return pd.concat([fits.shifted["date"], (after - before)[MOMENT_COLUMNS]], axis=1)


def _price_shifted_smiles(chains: OptionChains, surfaces: SurfaceBatch, returns: FloatArray) -> FloatArray:
    """Price each quote at s(k + r) s(0) / s(r); NaN for an expiry whose s(r) is unreliable.

    Beyond the last strike with a reliable s(k + r), the smile is extrapolated flat.
    """
    day_indices, expiry_indices = expand_group_indices(chains.day_offsets), expand_group_indices(chains.expiry_offsets)
    expiry_surfaces, shift = surfaces[day_indices], returns[day_indices]

    def compute_smile(offsets: np.ndarray, log_strike: FloatArray) -> FloatArray:
        time_value = expiry_surfaces.compute_time_values(chains.maturity, offsets, log_strike)
        return compute_implied_sd(log_strike, np.where(time_value > MIN_TIME_VALUE, time_value, np.nan))

    sd = pd.Series(compute_smile(chains.expiry_offsets, chains.log_strike + shift[expiry_indices]))
    sd = sd.groupby(expiry_indices).ffill().groupby(expiry_indices).bfill()
    scale = expiry_surfaces.compute_atm_sd(chains.maturity) / compute_smile(np.arange(len(shift) + 1), shift)
    return compute_black_time_value(chains.log_strike, np.asarray(sd.to_numpy() * scale[expiry_indices], np.float64))
