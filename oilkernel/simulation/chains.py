"""Simulated option quotes, including the data errors of a vendor's file."""

from copy import deepcopy
from typing import cast

import numpy as np
import pandas as pd
from numpy.random import PCG64, Generator

from oilkernel.core.calendar import DAYS_PER_YEAR, ONE_DAY, roll_back_to_trading_day
from oilkernel.core.validation import DateArray, FloatArray, expand_group_indices
from oilkernel.market.readers.symbols import SIMULATED_TICKER
from oilkernel.surface.heston_kou import HESTON_KOU_PARAMETERS
from oilkernel.surface.heston_kou.model import HestonKouBatch

SPLIT_DATE, SPLIT_RATIO = np.datetime64("2020-04-29"), 8
SATURDAY_EXPIRIES_END = np.datetime64("2015-02-01")
MAX_DAYS_TO_EXPIRY = 39
TYPICAL_DAYS_TO_EXPIRY = 21  # determines the strike spacing
ADJUSTED_MONTHLY_DAYS = 270  # monthly expiries within this many days after the split have adjusted contracts
STRIKE_STEPS = np.array([0.01, 0.025, 0.05, 0.1, 0.2, 0.25, 0.5, 1, 1.5, 2, 2.5, 4, 5, 10, 20, 25, 50, 100, 250, 1000])
STRIKE_STEP_IN_SDS, STRIKE_RANGE_IN_SDS = 0.135, 3.6
CROSSED_PROBABILITY, DUPLICATE_PROBABILITY, MISPRICED_PROBABILITY = 5e-4, 1e-3, 3e-4
PAYOFF_SIGNS = np.array([1.0, -1.0])  # call, put
STRIKES_PER_CHUNK = 4096  # small enough for the CPU cache


def simulate_option_quotes(
    dates: DateArray,
    close: FloatArray,
    rate: FloatArray,
    carry: FloatArray,
    parameters: FloatArray,
    generator: Generator,
) -> pd.DataFrame:
    """Simulate quotes in OptionMetrics' layout. Each array has one row per date; `close` is not split-adjusted."""
    series = _list_option_series(dates)
    day, listing_day, maturity = (series[name].to_numpy() for name in ("day", "listing_day", "maturity"))
    variance = parameters[:, HESTON_KOU_PARAMETERS.index("v0")]
    # The strike spacing is fixed on the listing day. Adjusted contracts keep the pre-split price scale.
    pre_split_close = close / np.where(dates >= SPLIT_DATE, SPLIT_RATIO, 1)
    split_factor = np.where((dates[day] >= SPLIT_DATE) & ~series["is_adjusted"], SPLIT_RATIO, 1)
    listing_sd = np.sqrt(variance[listing_day] * TYPICAL_DAYS_TO_EXPIRY / DAYS_PER_YEAR)
    target_step = STRIKE_STEP_IN_SDS * split_factor * pre_split_close[listing_day] * listing_sd
    log_step_ratios = np.log(target_step[:, None] / STRIKE_STEPS)
    step = STRIKE_STEPS[np.abs(log_step_ratios).argmin(axis=1)]
    forward = split_factor * pre_split_close[day] * np.exp(carry[day] * maturity)
    max_moneyness = np.exp(np.minimum(STRIKE_RANGE_IN_SDS * np.sqrt(variance[day] * np.maximum(maturity, 0.03)), 1.2))
    min_multiple, max_multiple = np.ceil(forward / max_moneyness / step), np.ceil(forward * max_moneyness / step)
    offsets = np.cumsum([0, *(max_multiple - min_multiple + 1).astype(np.intp)])
    series_index = expand_group_indices(offsets)
    strike = (min_multiple[series_index] + np.arange(offsets[-1]) - offsets[series_index]) * step[series_index]
    log_strike = np.log(strike / forward[series_index])
    time_value = HestonKouBatch(parameters[day]).compute_time_values(maturity, offsets, log_strike, tolerance=1e-8)

    bid, ask = np.empty((2, len(strike), len(PAYOFF_SIGNS)))
    is_duplicated = np.empty(bid.shape, dtype=bool)
    *quote_generators, duplicate_generator = _split_generator(generator, 4, bid.size)
    discount = np.exp(-rate[day] * maturity)
    for start in range(0, len(strike), STRIKES_PER_CHUNK):
        rows = slice(start, start + STRIKES_PER_CHUNK)
        index = series_index[rows, None]  # a column vector, so that the results have shape (strike, option type)
        intrinsic = np.maximum(PAYOFF_SIGNS * (forward[index] - strike[rows, None]), 0)
        price = discount[index] * (forward[index] * time_value[rows, None] + intrinsic)
        bid[rows], ask[rows] = _draw_bid_ask(price, forward[index], step[index], quote_generators)
        is_duplicated[rows] = duplicate_generator.random(price.shape) < DUPLICATE_PROBABILITY

    rows_per_quote = 1 + is_duplicated.ravel()
    rows_per_strike = rows_per_quote[::2] + rows_per_quote[1::2]
    rows_per_series = np.add.reduceat(rows_per_quote, 2 * offsets[:-1])
    is_call = np.tile(np.array([1, 0], dtype=np.int8), len(strike))
    return pd.DataFrame(
        {
            "date": np.repeat(dates[day].astype("datetime64[s]"), rows_per_series),
            "exdate": np.repeat(series["nominal_expiry"].to_numpy(), rows_per_series),
            "cp_flag": pd.Categorical.from_codes(np.repeat(is_call, rows_per_quote), pd.Index(["P", "C"])),
            "strike_price": np.repeat(np.rint(1000 * strike).astype(np.int64), rows_per_strike),
            "best_bid": np.repeat(bid, rows_per_quote),
            "best_offer": np.repeat(ask, rows_per_quote),
            "ss_flag": np.repeat(series["is_adjusted"].to_numpy().astype(np.int8), rows_per_series),
            "ticker": pd.Categorical.from_codes(np.zeros(rows_per_series.sum(), np.int8), pd.Index([SIMULATED_TICKER])),
        },
        copy=False,
    )


def _list_option_series(dates: DateArray) -> pd.DataFrame:
    """List one row per day, expiry and contract type (standard or split-adjusted).

    There is an expiry every Friday; the third Friday of a month is the monthly expiry.
    """
    first_friday = np.busday_offset(dates[0], 0, roll="forward", weekmask="Fri")
    fridays = np.arange(first_friday, dates[-1] + (MAX_DAYS_TO_EXPIRY + 7) * ONE_DAY, 7 * ONE_DAY)
    is_monthly = (fridays - fridays.astype("datetime64[M]")).astype(int) // 7 == 2
    expiries = roll_back_to_trading_day(fridays)
    nominal_expiries = np.where(is_monthly & (fridays < SATURDAY_EXPIRIES_END), fridays + ONE_DAY, expiries)
    days_to_expiry = (expiries - dates[:, None]).astype(int)
    is_listed = (days_to_expiry > 0) & (days_to_expiry <= MAX_DAYS_TO_EXPIRY)
    days_after_split = (expiries - SPLIT_DATE).astype(int)
    predates_split = days_after_split < np.where(is_monthly, ADJUSTED_MONTHLY_DAYS, MAX_DAYS_TO_EXPIRY)
    has_standard = is_listed & (dates != SPLIT_DATE)[:, None]
    has_adjusted = is_listed & predates_split & (dates >= SPLIT_DATE)[:, None]
    day, expiry, is_adjusted = np.nonzero(np.stack([has_standard, has_adjusted], axis=-1))
    return pd.DataFrame(
        {
            "day": day,
            "listing_day": is_listed.argmax(axis=0)[expiry],
            "maturity": days_to_expiry[day, expiry] / DAYS_PER_YEAR,
            "nominal_expiry": nominal_expiries[expiry],
            "is_adjusted": is_adjusted.astype(bool),
        }
    )


def _split_generator(generator: Generator, stream_count: int, draw_count: int) -> list[Generator]:
    """Return generators for consecutive blocks of `draw_count` uniform draws, so that each can be drawn in chunks."""
    bit_generator = cast(PCG64, generator.bit_generator)
    return [Generator(deepcopy(bit_generator).advance(i * draw_count)) for i in range(stream_count)]


def _draw_bid_ask(
    price: FloatArray, forward: FloatArray, strike_step: FloatArray, generators: list[Generator]
) -> tuple[FloatArray, FloatArray]:
    """Draw a bid and an ask around `price`, rounded to cents. A small fraction are mispriced or crossed."""
    spread_generator, mid_generator, error_generator = generators
    half_spread = (1e-4 * forward + 0.012 * price) * spread_generator.uniform(0.5, 1.5, price.shape)
    mid = price + half_spread * mid_generator.uniform(-0.8, 0.8, price.shape)
    error_draw = error_generator.random(price.shape)
    mid += np.where(error_draw < MISPRICED_PROBABILITY, strike_step + 0.05 + 6 * half_spread, 0)
    bid, ask = np.maximum(np.floor(100 * (mid - half_spread)), 0) / 100, np.ceil(100 * (mid + half_spread)) / 100
    is_crossed = (error_draw > 1 - CROSSED_PROBABILITY) & (bid > 0)
    return np.where(is_crossed, ask, bid), np.where(is_crossed, bid, ask)
