"""Every day's fitted smiles on a grid that does not depend on the quoted strikes, and a sample of its quotes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from oilkernel.core.black import compute_implied_sd
from oilkernel.core.validation import BoolArray, FloatArray, IntArray, expand_group_indices, find_group_offsets
from oilkernel.surface.diagnostics import compute_bid_ask_time_values
from oilkernel.surface.fits import build_surface_batch
from oilkernel.surface.option_chains import OptionChains

SMILE_GRID = 1.5 * np.sinh(np.linspace(-1.6, 1.6, 21))  # at-the-money standard deviations, up to 3.6
MAX_EXPIRY_COUNT = 4  # per day
MAX_QUOTE_COUNT = 16  # per expiry
MIN_TIME_VALUE = 1e-9  # below it, the pricer's absolute error distorts the implied volatility


@dataclass(frozen=True)
class SmileGrid:
    """Arrays with one row per selected expiry. Volatilities are annualized percentages."""

    day_offsets: IntArray
    """Day d has the rows day_offsets[d]:day_offsets[d + 1]."""
    maturity: FloatArray
    sd: FloatArray
    """A row's strikes are log(K / F) = sd * SMILE_GRID."""
    volatility: FloatArray


@dataclass(frozen=True)
class QuotedSmiles:
    """Arrays with one element per selected quote."""

    expiry_offsets: IntArray
    """Row e of the `SmileGrid` has the quotes expiry_offsets[e]:expiry_offsets[e + 1]."""
    log_strike: FloatArray
    bid: FloatArray
    ask: FloatArray


def select_smile_quotes(quotes: pd.DataFrame, dates: pd.Series) -> pd.DataFrame:
    """Return the quotes of `dates` at up to MAX_EXPIRY_COUNT expiries and MAX_QUOTE_COUNT strikes, evenly spread."""
    quotes = quotes[quotes["date"].isin(dates)]
    chains = OptionChains.from_quotes(quotes)
    is_selected_expiry = _select_evenly(chains.day_offsets, MAX_EXPIRY_COUNT)[
        expand_group_indices(chains.expiry_offsets)
    ]
    return quotes[is_selected_expiry & _select_evenly(chains.expiry_offsets, MAX_QUOTE_COUNT)]


def compute_smile_grid(quotes: pd.DataFrame, fits: pd.DataFrame) -> SmileGrid:
    """Evaluate `fits`, which has one row per date of `quotes`, at each quoted expiry."""
    dates, maturities = quotes["date"].to_numpy(), quotes["maturity"].to_numpy()
    starts = find_group_offsets(dates, maturities)[:-1]
    day_offsets, maturity = find_group_offsets(dates[starts]), maturities[starts]
    surfaces = build_surface_batch(fits)[expand_group_indices(day_offsets)]
    sd = surfaces.compute_atm_sd(maturity)
    log_strike = np.outer(sd, SMILE_GRID).ravel()
    time_value = surfaces.compute_time_values(maturity, len(SMILE_GRID) * np.arange(len(sd) + 1), log_strike)
    implied_sd = compute_implied_sd(log_strike, np.where(time_value > MIN_TIME_VALUE, time_value, 0))
    return SmileGrid(day_offsets, maturity, sd, 100 * implied_sd.reshape(len(sd), -1) / np.sqrt(maturity)[:, None])


def compute_quoted_smiles(quotes: pd.DataFrame) -> QuotedSmiles:
    """Convert each quote's bid and ask to implied volatilities; NaN where there is none."""
    chains, root_maturity = OptionChains.from_quotes(quotes), np.sqrt(quotes["maturity"].to_numpy())
    bid, ask = (
        100 * compute_implied_sd(chains.log_strike, time_value) / root_maturity
        for time_value in compute_bid_ask_time_values(quotes, chains).values()
    )
    return QuotedSmiles(chains.expiry_offsets, chains.log_strike, bid, ask)


def _select_evenly(offsets: IntArray, max_count: int) -> BoolArray:
    """Return a mask of up to `max_count` evenly spaced elements of each group, with its first and last."""
    ranks = np.outer(np.diff(offsets) - 1, np.linspace(0, 1, max_count)).round().astype(np.intp)
    mask = np.zeros(offsets[-1], dtype=bool)
    mask[offsets[:-1, None] + ranks] = True
    return mask
