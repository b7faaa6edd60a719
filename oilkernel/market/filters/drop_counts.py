"""Counts of dropped quotes, by reason and by day."""

from collections import Counter

import numpy as np
import pandas as pd

from oilkernel.core.validation import BoolArray, IntArray
from oilkernel.market.filters.blocks import take_rows
from oilkernel.market.io.datetimes import format_day_numbers

DROP_REASONS = frozendict(
    unreadable="unreadable row",
    not_option="a future, not an option",
    other_underlying="another underlying",
    outside_sample="outside the sample's dates",
    maturity="maturity outside the window",
    non_standard="non-standard contract",
    untraded="old price of an untraded option",
    bad_day="stale or corrupt day",
    negative_future="futures price not positive",
    other_time="not the day's last snapshot",
    morning="morning expiry beside an afternoon one",
    no_close="no usable close that day",
    zero_bid="zero or missing bid",
    no_volatility="missing implied volatility",
    no_strike="no strike, or a delta of 0 or 100",
    crossed="bid above ask",
    repeated="exact repeat",
    conflicting="conflicting repeat",
    other_side="side not used at that strike",
    arbitrage="static arbitrage",
    thin_day="day with too few quotes",
)
NO_EXPIRY_REASON = "no expiry in the maturity window"
_REASON_HINTS = frozendict(
    no_close="Pass closes for the quote dates with --prices, or each expiry's futures price in a column, futures.",
    outside_sample="Check sample.start and sample.end.",
    maturity="Check the dates, or widen sample.min_days and sample.max_days.",
    zero_bid="The bids are zero, as is usual outside trading hours. Download the quotes while the market is open.",
    no_volatility="The implied volatilities are empty. Export the file again.",
    negative_future="A log return requires a positive price.",
)
_DAY_COUNT = 47482  # day numbers from 1970-01-01 through 2099-12-31


class DropCounter:
    """The counts of dropped quotes. Each quote is counted once, under one key of `DROP_REASONS`."""

    def __init__(self) -> None:
        self.undated_counts: Counter[str] = Counter()
        self.invalid_days: dict[int, str] = {}
        self._daily_counts = {reason: np.zeros(_DAY_COUNT, dtype=np.int64) for reason in DROP_REASONS}

    def record_drops(self, reason: str, days: IntArray, quotes_per_row: int = 1) -> None:
        """Count `quotes_per_row` dropped quotes under `reason` for each day number in `days`."""
        np.add.at(self._daily_counts[reason], days, quotes_per_row)

    def add_counts(self, other: DropCounter) -> None:
        """Add the counts of `other`."""
        self.undated_counts += other.undated_counts
        for reason, counts in other._daily_counts.items():
            self._daily_counts[reason] += counts

    def drop_rows(
        self, quotes: pd.DataFrame, row_mask: BoolArray | pd.Series, reason: str, *, consume: bool = False
    ) -> pd.DataFrame:
        """Return `quotes` without the rows in `row_mask`, which are counted under `reason`."""
        return self.drop_by_reason(quotes, consume=consume, **{reason: row_mask})

    def drop_by_reason(
        self, quotes: pd.DataFrame, /, *, consume: bool = False, **masks_by_reason: BoolArray | pd.Series
    ) -> pd.DataFrame:
        """Return `quotes` without the masked rows, in one copy. Count each under the first reason whose mask has it.

        If `consume`, the argument `quotes` must not be used afterwards; see `take_rows`.
        """
        kept = np.ones(len(quotes), dtype=bool)
        for reason, row_mask in masks_by_reason.items():
            if (dropped := kept & np.asarray(row_mask)).any():
                self.record_drops(reason, quotes["date"].to_numpy()[dropped])
                kept &= ~dropped
        if kept.all():
            return quotes
        # Indices are faster, but a mask needs less memory.
        return take_rows(quotes, kept if consume else np.flatnonzero(kept), consume=consume)

    def drop_days(self, quotes: pd.DataFrame, reason_by_day: pd.Series, *, consume: bool = False) -> pd.DataFrame:
        """Drop the days in the index of `reason_by_day` and record them in `invalid_days`."""
        if reason_by_day.empty:
            return quotes
        self.invalid_days |= dict(zip(reason_by_day.index, reason_by_day, strict=True))
        return self.drop_rows(quotes, quotes["date"].isin(reason_by_day.index), "bad_day", consume=consume)

    def describe_invalid_days(self) -> list[str]:
        """Return one finding per reason in `invalid_days`, listing its dates."""
        days = pd.Series(list(self.invalid_days), list(self.invalid_days.values()))
        return [f"Excluded as {reason} ({format_day_numbers(dates)})." for reason, dates in days.groupby(level=0)]

    def tabulate_totals(self, kept_count: int) -> pd.DataFrame:
        """Return the row counts for `raw`, each drop reason and `kept`, as columns reason and rows."""
        dropped = {reason: self.undated_counts[reason] + int(days.sum()) for reason, days in self._daily_counts.items()}
        rows = {"raw": sum(dropped.values()) + kept_count, **dropped, "kept": kept_count}
        return pd.DataFrame({"reason": list(rows), "rows": list(rows.values())})

    def format_empty_sample_error(self) -> str:
        """Return the drop counts and a hint for the likeliest cause, for a sample with no retained quotes."""
        counts = self.tabulate_totals(0).set_index("reason")["rows"].drop(["raw", "kept"]).sort_values(ascending=False)
        counts = counts[counts > 0]
        count_text = "; ".join(f"{count:,} {DROP_REASONS[str(reason)]}" for reason, count in counts.items())
        # Prefer a reason that applies to the requested quotes, even if an out-of-scope reason has more rows.
        is_out_of_scope = counts.index.isin(["other_underlying", "outside_sample", "maturity"])
        ranked = [*counts.index[~is_out_of_scope], *counts.index.intersection(["maturity"]), *counts.index]
        cause = ranked[0] if ranked else ""
        hint = _REASON_HINTS.get(
            cause, "Check the closes, the strikes' unit (data.strike_scale) and sample.min_quotes."
        )
        return f"Dropped: {count_text}. {' '.join(self.describe_invalid_days()) or hint}"

    def tabulate_skipped_days(self, kept_days: IntArray, min_quotes: int) -> pd.DataFrame:
        """Return the date and reason of each day that has dropped quotes and is not in `kept_days`."""
        has_rows = sum(self._daily_counts.values(), start=np.zeros(_DAY_COUNT)) > 0
        has_rows[kept_days] = False
        days = np.flatnonzero(has_rows)
        reasons = pd.Series([self._format_skip_reason(day, min_quotes) for day in days.tolist()], dtype="str")
        return pd.DataFrame({"date": days.astype("datetime64[D]"), "reason": reasons})

    def _format_skip_reason(self, day: int, min_quotes: int) -> str:
        if day in self.invalid_days:
            return self.invalid_days[day]
        counts = Counter(
            {reason: int(days[day]) for reason, days in self._daily_counts.items() if reason != "maturity"}
        )
        usable_count = counts.pop("thin_day")
        reason, count = counts.most_common(1)[0]
        if not usable_count and not count:
            return NO_EXPIRY_REASON
        detail = f"; {count} dropped: {DROP_REASONS[reason]}" if count else ""
        return f"{usable_count} usable quotes, under {min_quotes}{detail}"
