"""The exchange's local date of timestamps in UTC: from `data.time_zone`, or from evidence in the table."""

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from oilkernel.core.calendar import is_weekend
from oilkernel.core.errors import InputError
from oilkernel.core.validation import BoolArray, FloatArray, IntArray
from oilkernel.market.io.datetimes import (
    SECONDS_PER_HOUR,
    SECONDS_PER_MINUTE,
    format_day_number,
    has_time_of_day,
    is_utc,
    parse_time_of_day,
)
from oilkernel.market.io.option_symbols import OCC_SUFFIX_PATTERN, matches_any
from oilkernel.market.io.raw_table import RawTable, factorize_text

# Local midnights as seconds of the UTC day: from Sydney to London, and in New York and Chicago.
EASTERN_MIDNIGHTS = SECONDS_PER_HOUR * np.array([13, 14, 15, 16, 18.5, 21, 22, 23])
_AMERICAN_MIDNIGHTS = SECONDS_PER_HOUR * np.array([4, 5, 6])
_CLOSING_TIMES = SECONDS_PER_HOUR * np.array([13, 14, 21])  # of `EASTERN_MIDNIGHTS`, those that are usual expiry times
_MIN_WEEK_DAYS = 6  # fewer distinct days could be part of a seven-day week


def convert_utc_timestamps(table: RawTable, time_zone: str) -> None:
    """Replace the UTC timestamps in `table` with local ones. A column of UTC midnights contains dates, and is kept."""
    for field in ("date", "expiry", "time"):
        if field not in table or not has_time_of_day(table, field):
            continue
        texts, codes = factorize_text(table.data[field])
        is_marked = np.asarray(compute.match_substring_regex(texts, r":\d\d(\.\d+)? ?(Z|UTC|GMT|\+00:?0*)$"))
        iso_texts = texts.to_pandas().where(is_marked).str.replace(r" ?(UTC|GMT)$", "Z", regex=True)
        instants = pd.DatetimeIndex(pd.to_datetime(iso_texts, format="ISO8601", utc=True, errors="coerce"))
        if (instants > instants.normalize()).any():
            local_times = pa.array(instants.tz_convert(time_zone).tz_localize(None)).cast(texts.type)
            table.set_column(field, compute.coalesce(local_times, texts).take(codes), table.headers[field])


def resolve_evening_dates(table: RawTable, days: IntArray, timestamps: pa.ChunkedArray) -> IntArray:
    """Return the local quote `days`, if most UTC days end by 06:00: an American evening, or an Asian morning.

    Raises `InputError` if neither the option symbols nor the days of the week distinguish the two.
    """
    if not is_utc(timestamps):
        return days
    seconds = parse_time_of_day(timestamps)
    if _is_american_evening(np.asarray(pd.Series(seconds).groupby(days).max(), np.float64)).mean() <= 0.5:
        return days
    previous_days = days - _is_american_evening(seconds)
    if _has_occ_symbols(table):
        return previous_days
    if is_weekend(previous_days).any() and (not is_weekend(days).any() or len(np.unique(days)) >= _MIN_WEEK_DAYS):
        return days
    row = int((previous_days < days).argmax())
    raise _build_ambiguity_error(table, "date", timestamps[row], previous_days[row])


def resolve_expiry_dates(table: RawTable, days: IntArray, timestamps: pa.ChunkedArray) -> IntArray:
    """Return the local expiry `days`. Raise `InputError` if the UTC times could be midnights east of Greenwich."""
    if not is_utc(timestamps):
        return days
    seconds = parse_time_of_day(timestamps)
    is_end_of_day = seconds % SECONDS_PER_HOUR >= SECONDS_PER_HOUR - SECONDS_PER_MINUTE  # 23:59 in local time
    if (is_end_of_day & _is_american_evening(seconds)).all():
        return days - 1
    if np.isin(seconds, np.setdiff1d(EASTERN_MIDNIGHTS, _CLOSING_TIMES)).all() and not _has_occ_symbols(table):
        if is_weekend(days + 1).any() and not is_weekend(days).any():
            return days
        raise _build_ambiguity_error(table, "expiry", timestamps[0], days[0])
    return days


def _is_american_evening(seconds: FloatArray) -> BoolArray:
    return (seconds > 0) & (seconds < _AMERICAN_MIDNIGHTS[-1]) & ~np.isin(seconds, _AMERICAN_MIDNIGHTS)


def _has_occ_symbols(table: RawTable) -> bool:
    return "symbol" in table and matches_any(table, "symbol", OCC_SUFFIX_PATTERN)


def _build_ambiguity_error(table: RawTable, field: str, timestamp: object, earlier_day: int) -> InputError:
    return InputError(
        f"{table.source_name}, column '{table.headers[field]}': {timestamp} is {format_day_number(earlier_day)} or "
        f"{format_day_number(earlier_day + 1)} at the exchange. Set data.time_zone to the exchange's time zone, such "
        "as America/New_York or Asia/Shanghai."
    )
