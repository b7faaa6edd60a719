"""Goodness of fit: daily pricing errors, and quoted against fitted implied volatilities."""

import numpy as np
import pandas as pd

from oilkernel.core.black import compute_implied_sd
from oilkernel.core.calendar import DAYS_PER_YEAR
from oilkernel.core.errors import InputError
from oilkernel.core.parallel import run_in_chunks
from oilkernel.core.validation import BoolArray, FloatArray, expand_group_indices
from oilkernel.surface.base import FitColumns, SurfaceBatch
from oilkernel.surface.fits import build_surface_batch, select_successful_fits
from oilkernel.surface.option_chains import OptionChains

MIN_INSIDE_SPREAD_SHARE = 0.9  # a model that prices a smaller share of quotes inside the spread is flagged
MAX_VOLATILITY_RMSE = 1  # volatility points on the median day; the same flag, for quotes that have no spreads
ATM_VOL_MATURITY = 30 / DAYS_PER_YEAR  # of the column `atm_vol_30`


def compute_fit_errors(
    quotes: pd.DataFrame, chains: OptionChains, surfaces: SurfaceBatch, is_fitted: BoolArray, threads: int
) -> FitColumns:
    """Compute the columns of the fits that are common to all models.

    `surfaces` has one row per day where `is_fitted` is true. Other days have NaN errors and an `inside_spread` of 0.
    `rmse_volatility` is NaN on days that have bid-ask spreads.
    """
    offsets, fitted_chains = chains.quote_offsets, chains.select_days(is_fitted)
    quote_counts, fitted_offsets = np.diff(offsets), fitted_chains.quote_offsets
    prices, fitted_sd = np.empty(len(fitted_chains.time_value)), np.empty(len(surfaces))

    def price_chunk(days: slice) -> None:
        start, stop = fitted_offsets[[days.start, days.stop]]
        prices[start:stop] = fitted_chains.compute_model_time_values(surfaces[days], days.start)
        fitted_sd[days] = surfaces[days].compute_atm_sd(ATM_VOL_MATURITY)

    run_in_chunks(price_chunk, len(surfaces), chunk_size=128, threads=threads)
    error, atm_sd = np.full(len(chains.time_value), np.nan), np.full(len(is_fitted), np.nan)
    error[np.repeat(is_fitted, quote_counts)], atm_sd[is_fitted] = prices - fitted_chains.time_value, fitted_sd

    def compute_daily_mean(values: FloatArray | BoolArray) -> FloatArray:
        return np.asarray(np.add.reduceat(values, offsets[:-1]) / quote_counts)

    expiry_days = np.rint(chains.maturity * DAYS_PER_YEAR).astype(int)
    rmse_volatility = np.full(len(is_fitted), np.nan)
    if (is_selected := is_fitted & (compute_daily_mean(_is_single_price(quotes)) == 1)).any():
        rows = np.repeat(is_selected, quote_counts)
        squares = pd.Series(compute_volatility_errors(chains.select_days(is_selected), error[rows]) ** 2)
        rmse_volatility[is_selected] = np.sqrt(squares.groupby(expand_group_indices(offsets)[rows]).mean())
    return {
        "date": chains.date,
        "quotes": quote_counts,
        "expiries": np.diff(chains.day_offsets),
        "shortest_days": expiry_days[chains.day_offsets[:-1]],
        "longest_days": expiry_days[chains.day_offsets[1:] - 1],
        "inside_spread": compute_daily_mean(np.abs(error) <= chains.half_spread),
        "rmse_spreads": np.sqrt(compute_daily_mean((error / chains.half_spread) ** 2)),
        "rmse_price": np.sqrt(compute_daily_mean((error * chains.discounted_forward) ** 2)),
        "rmse_volatility": rmse_volatility,
        "atm_vol_30": 100 * atm_sd / np.sqrt(ATM_VOL_MATURITY),
    }


def _is_single_price(quotes: pd.DataFrame) -> BoolArray:
    """Return where bid equals ask. Without those columns, each quote's `half_spread` counts as a quoted spread."""
    if "bid" not in quotes:
        return np.zeros(len(quotes), dtype=bool)
    return np.asarray(quotes["bid"].to_numpy() == quotes["ask"].to_numpy())


def compute_volatility_errors(chains: OptionChains, price_errors: FloatArray) -> FloatArray:
    """Convert errors in time value to volatility points; NaN where either price has no implied volatility."""
    quoted_sd = compute_implied_sd(chains.log_strike, chains.time_value)
    fitted_sd = compute_implied_sd(chains.log_strike, chains.time_value + price_errors)
    return np.asarray(
        100 * (fitted_sd - quoted_sd) / np.sqrt(chains.maturity)[expand_group_indices(chains.expiry_offsets)]
    )


def has_spreads(fits: pd.DataFrame) -> bool:
    """Return whether most fitted days have bid-ask spreads, unlike settlement prices and implied volatilities."""
    return "rmse_volatility" not in fits or 2 * fits["rmse_volatility"].count() <= fits["rmse_price"].count()


def compute_bid_ask_time_values(quotes: pd.DataFrame, chains: OptionChains) -> dict[str, FloatArray]:
    """Return each quote's "bid" and "ask" as time values. They are equal on a day with no spreads."""
    is_single_price_day = pd.Series(_is_single_price(quotes)).groupby(quotes["date"].to_numpy()).transform("all")
    half_spread = np.where(is_single_price_day, 0, chains.half_spread)
    return {"bid": chains.time_value - half_spread, "ask": chains.time_value + half_spread}


def compute_smiles(quotes: pd.DataFrame, fits: pd.DataFrame) -> pd.DataFrame:
    """Compute the bid, ask and fitted implied volatility, in percent, of each quote on the dates of `fits`.

    On a day with no spreads, bid and ask are both the observed volatility.
    """
    quotes = quotes[quotes["date"].isin(fits["date"])]
    chains = OptionChains.from_quotes(quotes)
    fitted = chains.compute_model_time_values(build_surface_batch(fits.sort_values("date")))
    time_values = compute_bid_ask_time_values(quotes, chains) | {"fitted": fitted}
    maturity = quotes["maturity"].to_numpy()
    return pd.DataFrame(
        {
            "date": quotes["date"].to_numpy(),
            "days": np.rint(maturity * DAYS_PER_YEAR).astype(int),
            "moneyness": np.exp(chains.log_strike),
        }
        | {
            name: 100 * compute_implied_sd(chains.log_strike, time_value) / np.sqrt(maturity)
            for name, time_value in time_values.items()
        }
    )


def compute_example_smiles(quotes: pd.DataFrame, fits: pd.DataFrame) -> pd.DataFrame:
    """Compute the smiles of the days at the 10th and 99th percentiles of at-the-money volatility."""
    ranked = select_successful_fits(fits).sort_values("atm_vol_30", kind="stable")
    if ranked.empty:
        raise InputError(f"no day has a surface. The first day's fit failed because {fits['failure'].iloc[0]}.")
    return compute_smiles(quotes, ranked.iloc[sorted({round(level * (len(ranked) - 1)) for level in (0.1, 0.99)})])
