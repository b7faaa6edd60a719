"""Rows with the same option key that belong to different snapshots, settlement times or option chains."""

import numpy as np
import pandas as pd

from oilkernel.core.errors import InputError
from oilkernel.core.validation import BoolArray, flag_repeats
from oilkernel.market.filters.drop_counts import DropCounter
from oilkernel.market.io.datetimes import SECONDS_PER_MINUTE, format_day_number, format_day_numbers

MAX_SNAPSHOT_DURATION = 10 * SECONDS_PER_MINUTE
"""The maximum difference between the timestamps of one snapshot, since a download is not instantaneous."""
MAX_CONFLICT_FRACTION = 0.25  # of the options
TOLERATED_CONFLICT_COUNT = 5  # per expiry
MIXED_CHAINS_HINT = (
    "The rows must mix underlyings, days, times or expiries. Map the column that distinguishes them in data.columns, "
    "as underlying, date, time or expiry."
)

_OPTION_KEY = ["date", "days", "strike", "is_call"]


def flag_duplicates(*keys: np.ndarray) -> BoolArray:
    """Flag the rows whose `keys` equal those of an adjacent row."""
    is_repeat = flag_repeats(*keys)
    return is_repeat | np.roll(is_repeat, -1)


def drop_morning_settlements(quotes: pd.DataFrame, drop_counter: DropCounter) -> pd.DataFrame:
    """Drop AM-settled options from expiries that also have PM-settled ones, because outcomes are closing prices.

    Consumes `quotes`.
    """
    is_morning = quotes.pop("morning")
    if not is_morning.any() or is_morning.all():
        return quotes
    is_morning_only = is_morning.groupby([quotes["date"], quotes["days"]]).transform("all")
    return drop_counter.drop_rows(quotes, is_morning & ~is_morning_only, "morning", consume=True)


def select_last_snapshot(quotes: pd.DataFrame, drop_counter: DropCounter) -> tuple[pd.DataFrame, pd.Series]:
    """Return each day's last complete snapshot, and its time for the days that have several.

    If timestamps differ but no option is quoted twice, they are last-update times and all rows are retained.
    """
    if "time" not in quotes:
        return quotes, pd.Series(dtype=float)
    time = quotes.pop("time")
    by_day = time.groupby(quotes["date"])
    if not (by_day.max() > by_day.min()).any():
        return quotes, pd.Series(dtype=float)
    date, option = quotes["date"], quotes.groupby(_OPTION_KEY).ngroup()
    superseded = time < time.groupby(option).transform("max")
    has_snapshots = superseded.groupby(date).transform("mean") > 0.1
    snapshot_times = time[has_snapshots & ~superseded].groupby(date).quantile(0.5, interpolation="higher")
    in_other_snapshot = (time - date.map(snapshot_times)).abs() > MAX_SNAPSHOT_DURATION
    superseded = time < time.mask(in_other_snapshot).groupby(option).transform("max")
    return drop_counter.drop_rows(quotes, in_other_snapshot | superseded, "other_time"), snapshot_times


def check_conflict_fraction(quotes: pd.DataFrame, source_name: str) -> None:
    """Raise `InputError` if over `MAX_CONFLICT_FRACTION` of the options conflict: a key column is missing."""
    conflicts, option_counts = _find_conflicting_quotes(quotes)
    if len(conflicts) > MAX_CONFLICT_FRACTION * option_counts.sum():
        date, days, strike, is_call = conflicts.index[0]
        raise InputError(
            f"{source_name}: {len(conflicts):,} of {option_counts.sum():,} options have several prices on one day, "
            f"such as the {strike:g} {'call' if is_call else 'put'} of {format_day_number(date + days)} on "
            f"{format_day_number(date)}: {conflicts['ask'].iloc[0]:g} and {conflicts['bid'].iloc[0]:g}. "
            f"{MIXED_CHAINS_HINT}"
        )


def drop_conflicting_expiries(
    quotes: pd.DataFrame, drop_counter: DropCounter, source_name: str
) -> tuple[pd.DataFrame, list[str]]:
    """Drop expiries with many conflicting quotes, and days that consist mostly of them. Return quotes and findings.

    Consumes `quotes`.
    """
    conflicts, option_counts = _find_conflicting_quotes(quotes)
    if conflicts.empty:
        return quotes, []
    check_conflict_fraction(quotes, source_name)
    conflict_counts = conflicts.groupby("slice").size()
    limits = (MAX_CONFLICT_FRACTION * option_counts[conflict_counts.index]).clip(lower=TOLERATED_CONFLICT_COUNT)
    row_mask = quotes["slice"].isin(conflict_counts.index[conflict_counts > limits])
    row_mask |= row_mask.groupby(quotes["date"]).transform("mean") > 0.5
    days = format_day_numbers(quotes.loc[row_mask, "date"].unique())
    finding = f"Expiries in which many options have several prices are excluded on {days}. {MIXED_CHAINS_HINT}"
    return drop_counter.drop_rows(quotes, row_mask, "conflicting", consume=True), [finding] if days else []


def _find_conflicting_quotes(quotes: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    """Return the options whose duplicate quotes are over 5% apart, and each expiry's count of options with a bid.

    The counts are empty if there are no duplicates.
    """
    is_duplicate = flag_duplicates(*(quotes[name].to_numpy() for name in ("slice", "strike", "is_call")))
    has_bid = quotes["bid"] > 0
    duplicates = quotes[is_duplicate & has_bid]
    prices = duplicates.groupby(_OPTION_KEY).agg(slice=("slice", "first"), bid=("bid", "max"), ask=("ask", "min"))
    if prices.empty:
        return prices, pd.Series(dtype=int)
    extra_counts = duplicates.groupby("slice").size() - prices.groupby("slice").size()
    option_counts = has_bid.groupby(quotes["slice"]).sum().sub(extra_counts, fill_value=0).astype(int)
    return prices[prices["bid"] > 1.05 * prices["ask"]], option_counts


def find_conflict_error(quotes: pd.DataFrame, source_name: str) -> InputError | None:
    """Return the error of `check_conflict_fraction`, if any. It explains the other checks that mixed chains fail."""
    try:
        check_conflict_fraction(quotes, source_name)
    except InputError as error:
        return error.with_traceback(None)
    return None
