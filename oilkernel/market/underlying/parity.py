"""Put-call parity: the forward of each expiry, and detection of non-standard contracts.

Call minus put equals the discounted difference of forward and strike. Quotes must be sorted by date, days, strike,
option type (puts first) and price, with `slice` numbering the expiries.
"""

from typing import cast

import numpy as np
import pandas as pd

from oilkernel.core.calendar import DAYS_PER_YEAR, TRADING_DAYS_PER_YEAR
from oilkernel.core.validation import BoolArray, IntArray, find_group_offsets
from oilkernel.market.metadata import FORWARD_SOURCES
from oilkernel.market.options import SampleOptions
from oilkernel.market.underlying.smile_forward import estimate_smile_forwards

# Ratios between a pair's forward and the spot, in either direction.
MAX_STANDARD_RATIO = 1.25  # below this, the contract is standard
MAX_FORWARD_RATIO = 1.6  # above this, it has another deliverable
STRADDLE_PER_SD = np.sqrt(2 / np.pi)


def match_put_call_pairs(quotes: pd.DataFrame) -> pd.DataFrame:
    """Return one row per strike with both a put and a call. Among duplicates, use those with the highest forward."""
    strike_offsets = find_group_offsets(quotes["slice"].to_numpy(), quotes["strike"].to_numpy())
    first, last = strike_offsets[:-1], strike_offsets[1:] - 1
    is_call = quotes["is_call"].to_numpy()
    has_both_types = ~is_call[first] & is_call[last]
    return _build_pairs(quotes, put=first[has_both_types], call=last[has_both_types])


def _match_lowest_forward_pairs(quotes: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    """Return the strikes of `pairs`, matching the lowest-priced call with the highest-priced put."""
    calls = np.flatnonzero(quotes["is_call"])
    first_call = calls[np.searchsorted(calls, pairs["put"])]
    return _build_pairs(quotes, put=first_call - 1, call=first_call)


def _build_pairs(quotes: pd.DataFrame, put: IntArray, call: IntArray) -> pd.DataFrame:
    """Build pairs from the row indices `put` and `call`. `forward` ignores discounting."""
    bid, ask = quotes["bid"].to_numpy(), quotes["ask"].to_numpy()
    key_columns = {name: quotes[name].to_numpy()[call] for name in ("slice", "date", "days", "strike")}
    call_minus_put = (bid[call] + ask[call] - bid[put] - ask[put]) / 2
    pair_columns = {
        "put": put,
        "call": call,
        "call_minus_put": call_minus_put,
        "forward": key_columns["strike"] + call_minus_put,
        "straddle": call_minus_put + bid[put] + ask[put],
        "forward_half_spread": (ask[call] - bid[call] + ask[put] - bid[put]) / 2,
        "has_bids": (bid[call] > 0) & (bid[put] > 0),
    }
    return pd.DataFrame(key_columns | pair_columns, copy=False)


def compute_parity_slopes(pairs: pd.DataFrame) -> pd.Series:
    """Return the decrease of call minus put per unit of strike between adjacent strikes (about 1), indexed by date."""
    has_bids = pairs["has_bids"].to_numpy()
    expiry, date, strike, forward = (
        pairs[name].to_numpy()[has_bids] for name in ("slice", "date", "strike", "forward")
    )
    is_same_expiry = np.diff(expiry) == 0
    return pd.Series(1 - np.diff(forward)[is_same_expiry] / np.diff(strike)[is_same_expiry], date[1:][is_same_expiry])


def select_liquid_pairs(pairs: pd.DataFrame) -> pd.DataFrame:
    """Return the pairs whose spreads are narrow enough to imply the underlying's price."""
    return pairs[pairs["has_bids"] & (pairs["forward_half_spread"] < 0.1 * pairs["forward"].abs())]


def is_standard_pair(pairs: pd.DataFrame, closes: pd.Series) -> pd.Series:
    """Flag pairs whose forward matches the close or, on days with fewer than two matches, the highest forwards.

    Non-standard contracts from a reverse split imply a lower forward.
    """
    date, forward = pairs["date"], pairs["forward"]
    close = date.map(closes).astype(float)
    matches_close = _is_within_factor(forward / close, MAX_STANDARD_RATIO)
    if matches_close.all():
        return matches_close
    has_few_matches = matches_close.groupby(date).transform("sum") < 2
    high_forward = forward[has_few_matches].groupby(date[has_few_matches]).quantile(0.9, interpolation="lower")
    return _is_within_factor(forward / close.mask(has_few_matches, date.map(high_forward)), MAX_STANDARD_RATIO)


def summarize_expiries(pairs: pd.DataFrame) -> pd.DataFrame:
    """Return by slice: date, days, near-the-money `forward` and `straddle`, and an approximate daily return `sd`.

    `spot_upper_bound` is the minimum cost of acquiring the underlying by buying a call and exercising it immediately.
    """
    strike_plus_call_ask = (
        pairs["strike"] + (pairs["straddle"] + pairs["call_minus_put"]) / 2 + pairs["forward_half_spread"]
    )
    min_straddle = pairs.groupby("slice")["straddle"].transform("min")
    near_the_money = pairs[pairs["straddle"] <= 1.25 * min_straddle]
    expiries = near_the_money.groupby("slice").agg(
        date=("date", "first"), days=("days", "first"), forward=("forward", "median"), straddle=("straddle", "min")
    )
    trading_days = expiries["days"] * TRADING_DAYS_PER_YEAR / DAYS_PER_YEAR
    return expiries.assign(
        sd=expiries["straddle"] / expiries["forward"] / STRADDLE_PER_SD / np.sqrt(trading_days),
        spot_upper_bound=strike_plus_call_ask.groupby(pairs["slice"]).min(),
    )


def estimate_single_type_forwards(quotes: pd.DataFrame) -> pd.DataFrame:
    """Return date, days and an approximate forward by slice, from single-type options that have no time value."""
    quotes = quotes[quotes["is_single_option_type"] & (quotes["bid"] > 0)]
    side = np.where(quotes["is_call"], 1, -1)
    moneyness_rank = (side * quotes["strike"]).groupby(quotes["slice"]).rank()
    deepest = quotes.assign(forward=quotes["strike"] + side * (quotes["bid"] + quotes["ask"]) / 2)[moneyness_rank <= 4]
    expiries = deepest.groupby("slice")
    ranges = expiries[["forward", "strike"]].max() - expiries[["forward", "strike"]].min()
    estimates = expiries.agg(date=("date", "first"), days=("days", "first"), forward=("forward", "median"))
    no_time_value = ranges["forward"] < 0.05 * ranges["strike"]
    return pd.DataFrame(estimates[no_time_value & (estimates["forward"] > 0)])


def select_front_expiries(expiries: pd.DataFrame) -> pd.DataFrame:
    """Return each day's shortest expiry, with `sd` replaced by the median over the day's expiries."""
    days = expiries.groupby("date")
    return days.first().assign(sd=days["sd"].median())


def detect_nonstandard_contracts(quotes: pd.DataFrame, after_reverse_split: BoolArray) -> BoolArray:
    """Flag unmarked contracts whose deliverable is worth much less than the underlying, as after a reverse split."""
    spots, pairs = quotes["spot"].to_numpy(), match_put_call_pairs(quotes)
    pairs = pairs[_has_duplicates(pairs) | (pairs["forward"] < spots[pairs["call"]] / MAX_FORWARD_RATIO)].reset_index(
        drop=True
    )
    spot = spots[pairs["call"]]
    lowest_pairs = _match_lowest_forward_pairs(quotes, pairs)
    is_low = lowest_pairs["forward"] + lowest_pairs["forward_half_spread"] < spot / MAX_FORWARD_RATIO
    matches_spot = _is_within_factor(pairs["forward"] / spot, MAX_STANDARD_RATIO)
    is_nonstandard = np.zeros(len(quotes), dtype=bool)
    is_nonstandard[lowest_pairs.loc[is_low, ["call", "put"]]] = True
    is_nonstandard[pairs.loc[is_low & matches_spot, ["call", "put"]]] = False

    # An unpaired non-standard contract is identified by a price that is impossible for a standard one.
    post_split_quotes = quotes[after_reverse_split]
    spot, strike, bid, ask = (post_split_quotes[name].to_numpy() for name in ("spot", "strike", "bid", "ask"))
    is_underpriced_call = (strike < spot / MAX_STANDARD_RATIO) & (ask < (spot - strike) / 2)
    is_overpriced_put = bid - np.maximum(strike - spot, 0) > np.minimum(strike, spot) / 2
    is_nonstandard[after_reverse_split] |= np.where(
        post_split_quotes["is_call"], is_underpriced_call, is_overpriced_put
    )
    return is_nonstandard


def estimate_forwards(quotes: pd.DataFrame, options: SampleOptions, is_futures: bool) -> pd.DataFrame:
    """Return for each quote its expiry's `forward`, and the index in `FORWARD_SOURCES` of its `forward_source`.

    The forward is the median over the `options.parity_strikes` pairs closest to the spot; pairs with conflicting quotes
    rank last. An expiry with no pair gets its futures price if `is_futures`. Otherwise it gets the spot compounded at
    the interest rate, unless its smile implies another forward.
    """
    spot, discount = quotes["spot"].to_numpy(), quotes["discount"].to_numpy()
    pairs = match_put_call_pairs(quotes)
    distance = (pairs["strike"] / spot[pairs["call"]] - 1).abs().round(9) + 0.1 * _has_duplicates(pairs)
    # Sort by slice, then distance. One composite key is much faster than two keys.
    order = np.argsort(10.0 * pairs["slice"].to_numpy() + distance.clip(upper=9).to_numpy(), kind="stable")
    rank = pairs.groupby("slice").cumcount()
    nearest = pairs.take(order[rank < options.parity_strikes]).reset_index(drop=True)

    call_minus_put = (nearest["call_minus_put"] + _match_lowest_forward_pairs(quotes, nearest)["call_minus_put"]) / 2
    pair_discount = discount[nearest["call"].to_numpy()]
    implied = nearest["strike"] + call_minus_put / pair_discount
    forward = quotes["slice"].map(implied.groupby(nearest["slice"]).median()).to_numpy(float)
    is_unpaired, source_names = np.isnan(forward), list(FORWARD_SOURCES)
    forward = np.where(is_unpaired, spot if is_futures else spot / discount, forward)
    source = np.where(is_unpaired, source_names.index("future" if is_futures else "close"), 0)
    if is_unpaired.any() and not is_futures:
        unpaired_quotes = quotes.assign(forward=forward)[is_unpaired]
        smile_forward = quotes["slice"].map(estimate_smile_forwards(unpaired_quotes, options.exercise == "european"))
        forward = np.where(smile_forward.isna(), forward, smile_forward)
        source[smile_forward.notna()] = source_names.index("smile")
    return pd.DataFrame({"forward": forward, "forward_source": source.astype(np.int8)}, quotes.index)


def find_undiscounted_days(quotes: pd.DataFrame) -> pd.Index:
    """Return the days on which the parity slope, pooled over that day and earlier ones, rejects `discount` for 1.

    Premiums with futures-style margin are not discounted. Early exercise also moves the slope towards 1, but near the
    money by less than half of the distance.
    """
    pairs = select_liquid_pairs(match_put_call_pairs(quotes))
    pairs = pairs[pairs["straddle"] <= 1.5 * pairs.groupby("slice")["straddle"].transform("min")]
    levels = pairs[["strike", "forward"]].div(pairs.groupby("slice")["straddle"].transform("min"), axis=0)
    deviations = levels - levels.groupby(pairs["slice"]).transform("mean")
    # The undiscounted forward rises by 1 - discount per unit of strike: a coefficient of 1 on x, or 0 if margined.
    x, y = deviations["strike"] * (1 - quotes["discount"].to_numpy()[pairs["call"]]), deviations["forward"]
    terms = pd.DataFrame({"xx": x * x, "xy": x * y, "yy": y * y, "count": pairs["slice"].duplicated()})
    sums = terms.groupby(pairs["date"]).sum().cumsum()
    coefficient = sums["xy"] / sums["xx"]
    variance = (sums["yy"] / sums["xx"] - coefficient**2).clip(lower=0) / (sums["count"] - 1)
    return cast(
        "pd.Index",
        sums.index[(sums["count"] >= 4) & (coefficient.abs() < 0.25) & (coefficient + 4 * np.sqrt(variance) < 1)],
    )


def _has_duplicates(pairs: pd.DataFrame) -> pd.Series:
    return pairs["call"] - pairs["put"] > 1


def _is_within_factor(ratio: pd.Series, factor: float) -> pd.Series:
    return ratio.between(1 / factor, factor, inclusive="neither")
