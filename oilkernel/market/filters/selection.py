"""Sorting, deduplication and selection of the quotes to fit, and their conversion to call prices."""

import numpy as np
import pandas as pd

from oilkernel.core.calendar import DAYS_PER_YEAR
from oilkernel.core.validation import BoolArray, FloatArray, IntArray, find_group_offsets, flag_repeats
from oilkernel.market.filters.arbitrage import find_arbitrage_violators
from oilkernel.market.filters.blocks import concatenate_blocks, iterate_day_blocks, take_rows
from oilkernel.market.filters.data_quality import detect_stale_prices
from oilkernel.market.filters.drop_counts import DropCounter
from oilkernel.market.filters.duplicates import flag_duplicates
from oilkernel.market.options import SampleOptions
from oilkernel.market.underlying.parity import MAX_FORWARD_RATIO, estimate_forwards

MAX_ARBITRAGE_FRACTION = 0.5  # of a day's quotes


def sort_and_deduplicate_quotes(quotes: pd.DataFrame, drop_counter: DropCounter) -> pd.DataFrame:
    """Sort `quotes` as `parity` requires, and drop exact duplicates, empty quotes and stale prices.

    Zero bids are retained here, because their asks help to identify non-standard contracts. The new column
    `is_single_option_type` marks expiries that list only calls or only puts. Consumes `quotes`.
    """
    bid = quotes.pop("bid").to_numpy()
    quotes["bid"] = pd.Series(np.where(bid > 0, bid, 0), quotes.index, copy=False)
    del bid
    quotes = take_rows(quotes, _compute_sort_order(quotes), consume=True)
    offsets = find_group_offsets(quotes["date"].to_numpy(), quotes["days"].to_numpy())
    sizes, call_counts = np.diff(offsets), np.add.reduceat(quotes["is_call"].to_numpy(), offsets[:-1], dtype=np.int32)
    quotes["slice"] = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    quotes["is_single_option_type"] = np.repeat((call_counts == 0) | (call_counts == sizes), sizes)
    is_empty = quotes["ask"].isna() | (quotes["ask"] <= 0) & (quotes["bid"] == 0)
    repeated = flag_repeats(*(quotes[name].to_numpy() for name in ("slice", "strike", "is_call", "bid", "ask")))
    quotes = drop_counter.drop_by_reason(quotes, consume=True, zero_bid=is_empty, repeated=repeated)
    if "volume" not in quotes:
        return quotes
    is_stale = np.concatenate([detect_stale_prices(block) for block in iterate_day_blocks(quotes)])
    return drop_counter.drop_rows(quotes, is_stale, "untraded", consume=True)


def _compute_sort_order(quotes: pd.DataFrame) -> IntArray:
    """Return the order by date, days, strike, option type and price. One composite key is much faster than six."""
    days, strike = quotes["days"].to_numpy(), quotes["strike"].to_numpy()
    strikes = np.sort(pd.unique(strike))
    contract = quotes["date"].to_numpy(np.int64, copy=True)
    for digit_count, digits in [
        (days.max(initial=0) + 1, days),
        (len(strikes), np.searchsorted(strikes, strike).astype(np.int32)),
        (2, quotes["is_call"].to_numpy()),
    ]:
        contract *= digit_count
        contract += digits
    order = np.argsort(contract).astype(np.int32)
    contract = contract[order]
    is_duplicate = flag_duplicates(contract)
    rows = order[is_duplicate]
    price_order = np.lexsort((quotes["bid"].to_numpy()[rows], quotes["ask"].to_numpy()[rows], contract[is_duplicate]))
    order[is_duplicate] = rows[price_order]
    return order


def select_quotes(
    quotes: pd.DataFrame, options: SampleOptions, drop_counter: DropCounter, is_futures: bool
) -> pd.DataFrame:
    """Return the quotes to fit, with `forward`, `forward_source`, `maturity`, `call` and `half_spread`.

    `quotes` are sorted standard contracts with `spot` and `discount`, and are consumed. If `is_futures`, `spot` is set
    to the forward.
    """
    blocks, start = [], 0
    for block in iterate_day_blocks(quotes):
        rows, start = np.arange(start, start + len(block), dtype=np.int32), start + len(block)
        selected = _select_block_quotes(block.assign(row=rows), options, drop_counter, is_futures)
        blocks.append(selected.drop(columns=quotes.columns))  # only the new columns are held beside `quotes`
    del block, selected  # views, which would keep the consumed columns in memory
    quotes = take_rows(quotes, np.concatenate([block.pop("row") for block in blocks]), consume=True)
    quotes = pd.concat([quotes, concatenate_blocks([block for block in blocks if len(block)] or blocks)], axis=1)
    return quotes.assign(spot=quotes["forward"]) if is_futures and len(quotes) else quotes


def _select_block_quotes(
    quotes: pd.DataFrame, options: SampleOptions, drop_counter: DropCounter, is_futures: bool
) -> pd.DataFrame:
    quotes = drop_counter.drop_by_reason(quotes, zero_bid=quotes["bid"] == 0, crossed=quotes["bid"] > quotes["ask"])
    if quotes.empty:
        return quotes
    quotes = pd.concat([quotes, estimate_forwards(quotes, options, is_futures)], axis=1)
    is_standard = (quotes["forward"] / quotes["spot"]).between(1 / MAX_FORWARD_RATIO, MAX_FORWARD_RATIO)
    quotes = drop_counter.drop_rows(quotes, ~is_standard, "non_standard")
    quotes = drop_counter.drop_rows(quotes, _detect_conflicting_duplicates(quotes), "conflicting")
    if is_futures:
        quotes = quotes.assign(spot=quotes["forward"])

    is_call, is_above_forward = quotes["is_call"], quotes["strike"] >= quotes["forward"]
    is_selected = is_call == is_above_forward if options.puts == "out_of_the_money" else is_call | is_above_forward
    quotes = drop_counter.drop_rows(quotes, ~(is_selected | quotes["is_single_option_type"]), "other_side")
    quotes = quotes.assign(
        maturity=quotes["days"] / DAYS_PER_YEAR,
        call=_convert_to_call_prices(quotes),
        half_spread=_compute_half_spreads(quotes, options),
    )
    return drop_arbitrage_and_thin_days(quotes, options, drop_counter)


def drop_arbitrage_and_thin_days(
    quotes: pd.DataFrame, options: SampleOptions, drop_counter: DropCounter
) -> pd.DataFrame:
    """Drop the quotes that allow arbitrage, and then the days with fewer than `options.min_quotes`."""
    quotes = _drop_arbitrage(quotes, options, drop_counter)
    daily_counts = quotes.groupby("date")["date"].transform("size")
    return drop_counter.drop_rows(quotes, daily_counts < options.min_quotes, "thin_day")


def _drop_arbitrage(quotes: pd.DataFrame, options: SampleOptions, drop_counter: DropCounter) -> pd.DataFrame:
    """Drop arbitrage violators, and whole days on which they exceed `MAX_ARBITRAGE_FRACTION` of the quotes."""
    quotes = quotes.assign(violates=find_arbitrage_violators(quotes))
    days = quotes.groupby("date")["violates"].agg(["sum", "size"])
    has_min_quotes = days["size"] - days["sum"] >= options.min_quotes
    corrupt_days = days.index[has_min_quotes & (days["sum"] > MAX_ARBITRAGE_FRACTION * days["size"])]
    quotes = drop_counter.drop_days(quotes, pd.Series("corrupt: most quotes allow arbitrage", corrupt_days))
    return drop_counter.drop_rows(quotes, quotes["violates"], "arbitrage")


def _convert_to_call_prices(quotes: pd.DataFrame) -> FloatArray:
    forward_value = quotes["discount"] * (quotes["forward"] - quotes["strike"])
    mid, parity_term = (quotes["bid"] + quotes["ask"]) / 2, np.where(quotes["is_call"], 0, forward_value)
    return np.asarray(mid + parity_term)


def _compute_half_spreads(quotes: pd.DataFrame, options: SampleOptions) -> FloatArray:
    """Return half-spreads: the day's minimum for a locked quote, or the assumed spread if all of a day's are locked."""
    half_spread = (quotes["ask"] - quotes["bid"]) / 2
    half_spread = half_spread.where(half_spread > 1e-9 * quotes["spot"])
    assumed = np.maximum(options.spread_of_price * quotes["bid"], options.spread_of_spot * quotes["spot"])
    daily_minimum = half_spread.groupby(quotes["date"]).transform("min")
    return half_spread.fillna(daily_minimum).fillna(pd.Series(assumed)).to_numpy()


def _detect_conflicting_duplicates(quotes: pd.DataFrame) -> BoolArray:
    """Flag each duplicate of a contract except the one closest in time value to its expiry's unique quotes."""
    keys = [quotes[name].to_numpy() for name in ("slice", "strike", "is_call")]
    is_conflicting = flag_duplicates(*keys)
    if is_conflicting.any():
        exercise_value = quotes["discount"] * (quotes["forward"] - quotes["strike"]).clip(lower=0)
        time_value = _convert_to_call_prices(quotes) - exercise_value
        deviation = (time_value - _interpolate_over_strikes(quotes, time_value, is_conflicting)).abs().round(9)
        closest_rows = deviation[is_conflicting].groupby(np.cumsum(~flag_repeats(*keys))[is_conflicting]).idxmin()
        is_conflicting[closest_rows] = False
    return is_conflicting


def _interpolate_over_strikes(quotes: pd.DataFrame, values: pd.Series, is_conflicting: BoolArray) -> FloatArray:
    """Interpolate `values` between each expiry's non-conflicting quotes, or between all quotes if all conflict."""
    expiry = quotes["slice"]
    is_reference = ~is_conflicting | pd.Series(is_conflicting).groupby(expiry).transform("all")
    # Map the expiries to disjoint intervals of one axis, so that one interpolation covers all of them.
    coordinate = expiry + quotes["strike"] / (quotes["strike"] + quotes["forward"])
    reference_values = values[is_reference].groupby(coordinate).median()
    reference_coordinates = coordinate.where(is_reference).groupby(expiry)
    clipped = coordinate.clip(reference_coordinates.transform("min"), reference_coordinates.transform("max"))
    return np.asarray(np.interp(clipped, reference_values.index, reference_values))
