"""Conversion of dates stored as numbers: Unix timestamps, and day counts from spreadsheets, SAS, Stata and R."""

import re
from datetime import UTC, date, datetime

import numpy as np
import pyarrow as pa
from pyarrow import compute

from oilkernel.core.calendar import DAYS_PER_YEAR, is_weekend
from oilkernel.core.errors import InputError
from oilkernel.core.validation import FloatArray
from oilkernel.market.io.datetimes import SECONDS_PER_DAY, SPREADSHEET_SERIALS, format_day_number, to_day_number
from oilkernel.market.io.raw_table import RawTable, factorize_text, sample_text
from oilkernel.market.io.time_zones import EASTERN_MIDNIGHTS

_SPREADSHEET_ORIGIN, _SAS_ORIGIN, _UNIX_ORIGIN = date(1899, 12, 30), date(1960, 1, 1), date(1970, 1, 1)
_NUMBER_PATTERN = r"^\s*-?\d+(\.\d*)?\s*$"
_NON_DATE_NUMBER_PATTERN = r"^(?!(19|20)\d{6}$)-?\d+(\.\d*)?$"
_MIN_DAY_COUNT = 10_000  # smaller numbers could be years or row numbers
_MAX_DAYS_AHEAD = 3 * DAYS_PER_YEAR
_MIN_UNIX_SECONDS, _MAX_UNIX_SECONDS = 3.2e8, 1.99e9  # 1980 to 2033, which excludes YYYYMMDDHH and YYYYMMDDHHMM
_UNIX_TICKS_PER_SECOND = (1, 1e3, 1e6, 1e9)


def convert_numeric_dates(table: RawTable, date_origin: date | None) -> None:
    """Replace the Unix timestamps and day counts in `table` with ISO text. YYYYMMDD and other cells are unchanged."""
    origin = None
    max_seconds = _MAX_UNIX_SECONDS - SECONDS_PER_DAY * to_day_number(_SAS_ORIGIN) * (date_origin == _SAS_ORIGIN)
    for field in ("date", "expiry", "time"):
        if field not in table or not _has_numbers(table.data[field]):
            continue
        texts, codes = factorize_text(table.data[field])
        pattern = r"^\d(\.\d+)?E\+\d+$|" * pa.types.is_floating(table.data[field].type) + _NUMBER_PATTERN
        is_number = compute.match_substring_regex(texts, pattern)
        numbers = np.asarray(compute.if_else(is_number, texts, "nan").cast(pa.float64()))
        if np.isnan(numbers).all():
            continue
        high_value = np.nanquantile(numbers, 0.9, method="higher")  # the maximum could be a missing-value code
        if ticks := [n for n in _UNIX_TICKS_PER_SECOND if _MIN_UNIX_SECONDS <= high_value / n < max_seconds]:
            converted = _format_timestamps(table, field, numbers / ticks[0], date_origin)
        elif field != "time" and _MIN_DAY_COUNT <= high_value < SPREADSHEET_SERIALS.stop:
            if high_value >= SPREADSHEET_SERIALS.start:
                converted = _format_day_counts(numbers, _SPREADSHEET_ORIGIN)
            else:
                origin = origin or date_origin or _infer_origin(table, field, numbers, int(high_value))
                converted = _format_day_counts(numbers, origin)
        else:
            continue
        table.set_column(field, compute.coalesce(converted, texts).take(codes), table.headers[field])


def _has_numbers(column: pa.ChunkedArray) -> bool:
    """Return whether the first cells include a number other than YYYYMMDD."""
    if pa.types.is_floating(column.type):
        return True
    # This runs for each file of a batch, so it omits the slower normalization of `RawTable.has_sample_match`.
    search = re.compile(_NON_DATE_NUMBER_PATTERN, re.IGNORECASE | re.ASCII).search
    return any(text and search(text.strip()) for text in sample_text(column).unique().to_pylist())


def _format_timestamps(table: RawTable, field: str, seconds: FloatArray, date_origin: date | None) -> pa.Array:
    """Format seconds since 1970 as UTC, or since 1960 as local time. A missing-value code, such as 0, becomes null."""
    is_valid = (np.abs(seconds) < 2 * _MAX_UNIX_SECONDS) & (np.abs(seconds) > 1)
    milliseconds = np.round(1000 * np.where(is_valid, seconds, 0)).astype(np.int64)
    if date_origin == _SAS_ORIGIN:
        milliseconds += 1000 * SECONDS_PER_DAY * to_day_number(_SAS_ORIGIN)
        return pa.array(milliseconds, pa.timestamp("ms"), mask=~is_valid).cast(pa.string())
    if field == "date" and not date_origin and _has_sas_weekdays(seconds[is_valid]):
        raise InputError(
            f"{table.source_name}, column '{table.headers[field]}': counted from 1970, the timestamps run from Sunday "
            f"to Thursday. Set data.date_origin to {_SAS_ORIGIN} if they are from SAS or Stata, else to {_UNIX_ORIGIN}."
        )
    return pa.array(milliseconds, pa.timestamp("ms", "UTC"), mask=~is_valid).cast(pa.string())


def _has_sas_weekdays(seconds: FloatArray) -> bool:
    """Return whether `seconds` fall on weekdays only if counted from 1960, and are not converted local midnights."""
    days, time_of_day = (seconds // SECONDS_PER_DAY).astype(np.intp), seconds % SECONDS_PER_DAY
    return bool(
        len(np.unique(days % 7)) == 5
        and is_weekend(days).any()
        and not is_weekend(days + to_day_number(_SAS_ORIGIN)).any()
        and not np.isin(time_of_day, EASTERN_MIDNIGHTS).all()
    )


def _format_day_counts(day_counts: FloatArray, origin: date) -> pa.Array:
    """Format day counts as dates, with the time of day if they have a fraction."""
    is_valid = (np.abs(day_counts) < SPREADSHEET_SERIALS.stop) & (day_counts != 0)
    if origin == _SPREADSHEET_ORIGIN:
        is_valid &= day_counts >= _MIN_DAY_COUNT
    seconds = np.round((np.where(is_valid, day_counts, 0) + to_day_number(origin)) * SECONDS_PER_DAY)
    timestamps = pa.array(seconds.astype(np.int64), pa.timestamp("s"), mask=~is_valid)
    return (timestamps if (seconds % SECONDS_PER_DAY).any() else timestamps.cast(pa.date32())).cast(pa.string())


def _infer_origin(table: RawTable, field: str, day_counts: FloatArray, high_count: int) -> date:
    """Return the origin, 1960 or 1970, that gives neither future dates nor a daily series with weekend dates."""
    last_day = to_day_number(datetime.now(UTC)) + _MAX_DAYS_AHEAD
    origins = [origin for origin in (_SAS_ORIGIN, _UNIX_ORIGIN) if high_count + to_day_number(origin) <= last_day]
    counts = day_counts[np.abs(day_counts) < SPREADSHEET_SERIALS.stop].astype(np.intp)
    if len(np.unique(counts % 7)) >= 5:  # the two origins differ by one day of the week
        origins = [day for day in origins if is_weekend(counts + to_day_number(day)).mean() < 0.02] or origins
    if len(origins) == 1:
        return origins[0]
    if origins and table.layout.uses_sas_dates:
        return _SAS_ORIGIN
    candidates = ", ".join(
        f"{format_day_number(high_count + to_day_number(origin))} from {origin} ({program})"
        for origin, program in [(_SAS_ORIGIN, "SAS, Stata"), (_UNIX_ORIGIN, "R"), (_SPREADSHEET_ORIGIN, "Excel")]
    )
    raise InputError(
        f"{table.source_name}, column '{table.headers[field]}': the day count {high_count} is ambiguous. It is "
        f"{candidates}. Set data.date_origin to the date that it is counted from."
    )
