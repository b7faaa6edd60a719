"""Detection of unit errors, stale or corrupt days, and stale prices. No day's result depends on later days."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from oilkernel.core.errors import InputError
from oilkernel.core.validation import BoolArray, find_group_offsets
from oilkernel.market.filters.blocks import iterate_day_blocks
from oilkernel.market.underlying.parity import (
    compute_parity_slopes,
    is_standard_pair,
    match_put_call_pairs,
    select_liquid_pairs,
    summarize_expiries,
)

MIN_COPIED_QUOTES = 4  # per expiry; fewer quotes can be unchanged by chance
WING_STRIKE_COUNT = 3
MIN_SLOPE_COUNT = 5
MAX_RELATIVE_SLOPE = 1.16  # ratio of a day's parity slope to that of the preceding days
MAX_ABSOLUTE_SLOPE = 1.33  # ratio to 1, used if the preceding days give no baseline
MAX_STRIKE_RATIO = 5  # between the median strike and the close, in either direction
MAX_INCONSISTENT_FRACTION = 0.1  # of a day's zero-volume prices


class QuoteSummary(NamedTuple):
    """The statistics of sorted quotes that validation needs. Each depends only on its own day's quotes."""

    slopes: pd.Series
    """From `compute_parity_slopes`."""
    expiries: pd.DataFrame
    """From `summarize_expiries`, for the standard contracts."""
    checksums: pd.DataFrame
    """By expiry: date, days, the count of quotes with a bid, and sums of their prices."""
    has_dispersed_forwards: pd.Series
    has_flat_wings: pd.Series


def summarize_quotes(quotes: pd.DataFrame, closes: pd.Series) -> QuoteSummary:
    """Summarize sorted `quotes` in blocks of days, since all their put-call pairs would double the memory."""
    summaries = [_summarize_block(block, closes) for block in iterate_day_blocks(quotes)]
    return QuoteSummary._make(map(pd.concat, zip(*summaries, strict=True)))


def _summarize_block(quotes: pd.DataFrame, closes: pd.Series) -> QuoteSummary:
    pairs = match_put_call_pairs(quotes)
    slopes, liquid_pairs = compute_parity_slopes(pairs), select_liquid_pairs(pairs)
    expiries = summarize_expiries(liquid_pairs)
    has_flat_wings, is_standard = _detect_flat_wings(quotes, expiries), is_standard_pair(liquid_pairs, closes)
    if not is_standard.all():
        expiries = summarize_expiries(liquid_pairs[is_standard])
    return QuoteSummary(
        slopes, expiries, _compute_checksums(quotes), _detect_dispersed_forwards(pairs, slopes), has_flat_wings
    )


def check_quote_units(quotes: pd.DataFrame, slopes: pd.Series, closes: pd.Series, source_name: str) -> None:
    """Raise `InputError` if strikes and premiums have different units.

    `slopes` come from `compute_parity_slopes`. If it is empty, the strikes are compared with `closes`.
    """
    slope = float(slopes.median())
    if len(slopes) and (len(slopes) < MIN_SLOPE_COUNT or 0.5 < slope < 2):
        return
    strikes = quotes.groupby("date")["strike"].median()
    strike_ratio = float((strikes / closes.reindex(strikes.index)).median())
    if len(slopes):
        raise InputError(
            f"{source_name}: call minus put should decrease by about 1 per unit of strike, but it decreases by "
            f"{slope:.3g}. {_format_unit_hint(slope, float(strikes.median()), strike_ratio)}"
        )
    if strike_ratio > MAX_STRIKE_RATIO or strike_ratio < 1 / MAX_STRIKE_RATIO:
        raise InputError(
            f"{source_name}: the strikes are about {strike_ratio:.3g} times the underlying's price. Check the "
            "strikes' unit (data.strike_scale), and that the closes are not adjusted for a split."
        )


def _format_unit_hint(slope: float, strike: float, strike_ratio: float) -> str:
    if slope < 0:
        return "Check that calls and puts aren't swapped."
    strikes_match_closes = 0.5 < strike_ratio < 2
    if 0.5 < slope * strike < 2 and (strikes_match_closes or pd.isna(strike_ratio)):
        return (
            "The premiums' unit seems to be the underlying itself, as for cryptocurrencies. Multiply them by its price."
        )
    if strikes_match_closes:
        return (
            f"The strikes match the closes, so check the premiums' unit: they seem to be {slope:.3g} times the price."
        )
    return "Check the strikes' unit (data.strike_scale)."


def detect_invalid_days(summary: QuoteSummary) -> pd.Series:
    """Return the reason for rejecting each invalid day, indexed by day number."""
    masks_by_reason = {
        "stale: the quotes are a copy of an earlier day": _detect_copied_days(summary.checksums),
        "corrupt: calls and puts break put-call parity": _detect_parity_violations(summary.slopes),
        "corrupt: the strikes give no one forward": summary.has_dispersed_forwards,
        "corrupt: prices don't fall towards zero away from the money": summary.has_flat_wings,
    }
    reasons = pd.concat([pd.Series(reason, mask.index[mask], dtype="str") for reason, mask in masks_by_reason.items()])
    return reasons[~reasons.index.duplicated()].sort_index()


def _compute_checksums(quotes: pd.DataFrame) -> pd.DataFrame:
    starts = find_group_offsets(quotes["slice"].to_numpy())[:-1]
    terms = {"bid": quotes["bid"], "ask": quotes["ask"], "by_strike": quotes["strike"] * quotes["ask"]}
    terms["quoted"] = (quotes["bid"] > 0).astype(float)
    keys = {name: quotes[name].to_numpy()[starts] for name in ("date", "days")}
    return pd.DataFrame(keys | {name: np.add.reduceat(term.to_numpy(), starts) for name, term in terms.items()})


def _detect_copied_days(checksums: pd.DataFrame) -> pd.Series:
    """Flag days on which most quotes belong to expiries whose prices exactly duplicate an earlier day's."""
    checksums = checksums.reset_index(drop=True)
    date, days, quote_counts = checksums.pop("date"), checksums.pop("days"), checksums["quoted"]
    is_copy = checksums.assign(expiry=date + days).duplicated() & (quote_counts >= MIN_COPIED_QUOTES)
    return (quote_counts * is_copy).groupby(date).sum() > quote_counts.groupby(date).sum() / 2


def _detect_parity_violations(slopes: pd.Series) -> pd.Series:
    """Flag days with an abnormal parity slope, as caused by a different price unit or swapped calls and puts."""
    # Discounting and early exercise also change the slope, but equally on every day.
    days = slopes.groupby(level=0)
    median = days.median()
    baseline = median.rolling(21, min_periods=3).median().shift()
    has_baseline = baseline.between(1 / MAX_ABSOLUTE_SLOPE, MAX_ABSOLUTE_SLOPE)
    baseline, limit = baseline.where(has_baseline, 1), np.where(has_baseline, MAX_RELATIVE_SLOPE, MAX_ABSOLUTE_SLOPE)
    excess = np.maximum(baseline / limit - median, median - baseline * limit)
    outlier_slopes = slopes[slopes.index.isin(median.index[excess > 0])].groupby(level=0)
    interquartile_range = outlier_slopes.quantile(0.75) - outlier_slopes.quantile(0.25)
    noise = 2.5 * interquartile_range / np.sqrt(outlier_slopes.size())  # sampling error of the median
    return pd.Series((excess > noise.reindex(median.index)) & (days.size() >= MIN_SLOPE_COUNT))


def _detect_dispersed_forwards(pairs: pd.DataFrame, slopes: pd.Series) -> pd.Series:
    """Flag days whose strikes imply inconsistent forwards, as caused by misaligned rows.

    Non-standard contracts listed with standard ones imply only two forwards, and are not flagged.
    """
    has_irregular_slopes = (~slopes.between(0, 2)).groupby(level=0).mean() > 0.25
    pairs = pairs[pairs["has_bids"] & pairs["date"].isin(has_irregular_slopes.index[has_irregular_slopes])]
    median_forward = pairs["slice"].map(pairs.groupby("slice")["forward"].quantile(0.5, interpolation="lower"))
    tolerance = pairs["forward_half_spread"] + 0.01 * median_forward.abs()
    days = ((pairs["forward"] - median_forward).abs() > tolerance).groupby(pairs["date"])
    return (days.mean() > 0.6) & (days.size() > MIN_SLOPE_COUNT)


def _detect_flat_wings(quotes: pd.DataFrame, expiries: pd.DataFrame) -> pd.Series:
    """Flag days on which, in most expiries, both wings have high prices but imply an exercise probability near zero."""
    min_bid = quotes.groupby("slice")["bid"].min().reindex(expiries.index)
    candidates = quotes[quotes["slice"].isin(expiries.index[min_bid > 0.025 * expiries["straddle"]])]
    if candidates.empty:
        return pd.Series(dtype=bool)
    wings = [
        candidates[~candidates["is_call"]].groupby("slice").head(WING_STRIKE_COUNT).groupby("slice"),
        candidates[candidates["is_call"]].groupby("slice").tail(WING_STRIKE_COUNT).groupby("slice"),
    ]
    is_flat = pd.Series(True, expiries.index)
    for wing in wings:
        ranges = wing[["bid", "strike"]].max() - wing[["bid", "strike"]].min()
        exercise_probability = ranges["bid"] / ranges["strike"]
        is_flat &= exercise_probability.reindex(expiries.index) < 0.02
    # Settlement prices have a floor of one tick at any strike.
    prices = candidates[["slice", "bid"]].drop_duplicates().sort_values(["slice", "bid"])
    tick = prices.groupby("slice")["bid"].diff().groupby(prices["slice"]).min()
    is_flat &= min_bid > 3 * tick.reindex(expiries.index).clip(upper=0.05)
    return is_flat.groupby(expiries["date"]).mean() > 0.5


def detect_stale_prices(quotes: pd.DataFrame) -> BoolArray:
    """Flag all of a day's zero-volume prices if they are inconsistent with the other prices.

    This distinguishes stale last-trade prices from settlement prices, which are always consistent.
    """
    is_untraded = quotes["volume"] == 0
    tolerance = 0.02 * quotes["bid"] + 0.001 * quotes["strike"]
    is_inconsistent = _detect_parity_outliers(quotes, is_untraded, tolerance)
    is_inconsistent |= _detect_convexity_violations(quotes, tolerance)
    days = is_inconsistent[is_untraded].groupby(quotes["date"])
    is_stale_day = days.mean() > MAX_INCONSISTENT_FRACTION
    return (is_untraded & quotes["date"].isin(is_stale_day.index[is_stale_day])).to_numpy()


def _detect_parity_outliers(quotes: pd.DataFrame, is_untraded: pd.Series, tolerance: pd.Series) -> pd.Series:
    """Flag pairs whose forward differs from the median of the traded pairs, or of all pairs if none traded."""
    pairs = match_put_call_pairs(quotes)
    legs = pairs[["call", "put"]].to_numpy()
    is_traded = ~is_untraded.to_numpy()[legs].any(axis=1)
    median_forward = pairs["forward"].where(is_traded).groupby(pairs["slice"]).transform("median")
    median_forward = median_forward.fillna(pairs.groupby("slice")["forward"].transform("median"))
    is_outlier = (pairs["forward"] - median_forward).abs() > tolerance.to_numpy()[legs].sum(axis=1)
    return pd.Series(np.isin(quotes.index, legs[is_outlier]), quotes.index)


def _detect_convexity_violations(quotes: pd.DataFrame, tolerance: pd.Series) -> pd.Series:
    """Flag the legs of butterfly spreads that have a negative price."""
    group_keys = [quotes["slice"], quotes["is_call"]]
    price_curves = quotes[["strike", "bid"]].groupby(group_keys)
    left, right = price_curves.shift(1), price_curves.shift(-1)
    weight = (quotes["strike"] - left["strike"]) / (right["strike"] - left["strike"])
    is_overpriced = quotes["bid"] > left["bid"] + weight * (right["bid"] - left["bid"]) + tolerance
    neighbours = is_overpriced.groupby(group_keys)
    return pd.Series(is_overpriced | neighbours.shift(1, fill_value=False) | neighbours.shift(-1, fill_value=False))
