"""Parsing of dates as day numbers (days since 1970-01-01) and of times of day, and time zone correction."""

import re
from collections.abc import Iterable, Sequence
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from oilkernel.core.calendar import insert_missing_trading_days, is_weekend, to_day_array
from oilkernel.core.errors import InputError
from oilkernel.core.formatting import format_list
from oilkernel.core.validation import BoolArray, FloatArray, IntArray
from oilkernel.market.io.raw_table import NULL_TOKENS, RawTable, factorize_text, map_text, sample_text

INVALID_DAY = -(10**6)
SECONDS_PER_MINUTE, SECONDS_PER_HOUR, SECONDS_PER_DAY = 60, 3600, 86_400

_EPOCH_ORDINAL = date(1970, 1, 1).toordinal()
_SPREADSHEET_EPOCH_SERIAL = 25569
SPREADSHEET_SERIALS = range(32874, 73051)  # 1990 to 2099, which excludes SAS and Stata day counts

# The formats apply to the output of `_normalize_date`.
_UNAMBIGUOUS_FORMATS = ("%Y %m %d", "%Y %b %d", "%d %b %Y", "%d %b %y", "%b %d %Y", "%b %d %y", "%d.%m.%Y", "%d.%m.%y")
_MONTH_FIRST_FORMATS, _DAY_FIRST_FORMATS = ("%m %d %Y", "%m %d %y"), ("%d %m %Y", "%d %m %y")
_ISO_DATE_PATTERN = re.compile(r"(18|19|20)\d\d-\d\d-\d\d")
_TIME_SUFFIX_PATTERN = r"(,?\s+(AT )?|T|:|,)\d{1,2}:\d\d.*$"
_TIME_PATTERN = (
    r"(?:^|[\sT,]|[A-Z]\d{4}:)(?P<hour>\d{1,2}):(?P<minute>\d\d):?(?P<second>\d\d(?:\.\d+)?|)\s*(?P<meridiem>[AP]M|)"
)
UTC_SUFFIX_PATTERN = r"(Z|UTC|GMT|\+00:?0*)$"


def to_day_number(day: date) -> int:
    """Return the number of days from 1970-01-01 to `day`."""
    return day.toordinal() - _EPOCH_ORDINAL


def format_day_number(day: int) -> str:
    """Format a day number as YYYY-MM-DD."""
    return date.fromordinal(int(day) + _EPOCH_ORDINAL).isoformat()


def format_day_numbers(days: Iterable[int], max_count: int = 10) -> str:
    """Format the first `max_count` day numbers as a list of dates, followed by the count of the others."""
    return format_list(map(format_day_number, days), max_count, unit="days")


def to_timestamps(days: IntArray) -> pd.DatetimeIndex:
    """Convert day numbers to timestamps at midnight, with millisecond resolution."""
    return pd.DatetimeIndex((days.astype(np.int64) * 86_400_000).view("datetime64[ms]"))


def reindex_to_trading_days(frame: pd.DataFrame) -> pd.DataFrame:
    """Insert a NaN row for each trading day missing from the day number index, so that no return or lag spans it."""
    if not len(frame):
        return frame
    return frame.reindex(insert_missing_trading_days(to_day_array(frame.index)).astype(np.intp))


def insert_date_column(frame: pd.DataFrame) -> pd.DataFrame:
    """Convert the day number index of `frame` to a leading `date` column."""
    return frame.set_axis(to_timestamps(frame.index.to_numpy())).rename_axis("date").reset_index()


def parse_user_date(value: object) -> pd.Timestamp:
    """Parse one date in any format that input files accept, ignoring the time of day."""
    if isinstance(value, date) and not pd.isna(value):
        return pd.Timestamp(format_day_number(to_day_number(value)))
    text = re.sub(_TIME_SUFFIX_PATTERN, "", str(value).strip().upper())
    candidates = {int(days[0]) for days in _parse_dates([text])} - {INVALID_DAY}
    if len(candidates) != 1:
        problem = "could be day first or month first" if candidates else "is not a date"
        raise InputError(f"'{value}' {problem}. Write it as YYYY-MM-DD.")
    return pd.Timestamp(format_day_number(candidates.pop()))


def parse_date_columns(table: RawTable, fields: Sequence[str], date_order: str | None) -> list[IntArray]:
    """Parse `fields` as day numbers, all with the same order of day and month. Invalid cells become `INVALID_DAY`.

    If `date_order` is None, the order is the one with fewer invalid cells, then with fewer rows whose last field
    precedes the first, then the layout's convention.
    """
    columns = [factorize_text(table.data[field], remove_pattern=_TIME_SUFFIX_PATTERN) for field in fields]
    month_first, day_first = zip(*(_parse_dates(texts.to_pylist()) for texts, _ in columns), strict=True)

    def expand_to_rows(candidate: Sequence[IntArray]) -> list[IntArray]:
        return [days[codes] for days, (_, codes) in zip(candidate, columns, strict=True)]

    def count_errors(candidate: Sequence[IntArray]) -> list[tuple[int, int]]:
        """Count the invalid cells and the misordered rows of each member of a batch, or of the whole table."""
        members = zip(
            *(np.split(days, table.get_member_starts()[1:]) for days in expand_to_rows(candidate)), strict=True
        )
        return [
            (
                sum(int((days == INVALID_DAY).sum()) for days in member_days),
                int((member_days[-1] < member_days[0]).sum()),
            )
            for member_days in members
        ]

    def select_date_order(month_errors: tuple[int, int], day_errors: tuple[int, int]) -> str | None:
        if day_errors < month_errors:
            return "day_first"
        return "month_first" if month_errors < day_errors or table.layout.month_first else None

    if date_order or all(map(np.array_equal, month_first, day_first, strict=True)):
        return expand_to_rows(day_first if date_order == "day_first" else month_first)
    orders = set(map(select_date_order, count_errors(month_first), count_errors(day_first), strict=True))
    if orders in ({"day_first"}, {"month_first"}):
        return expand_to_rows(day_first if orders == {"day_first"} else month_first)
    table.raise_if_batch()
    index = next(i for i in range(len(fields)) if (month_first[i] != day_first[i]).any())
    header, example = table.headers[fields[index]], columns[index][0].filter(month_first[index] != day_first[index])[0]
    raise InputError(
        f"{table.source_name}, column '{header}': '{example}' could be day first or month first. "
        "Set data.date_order to day_first or month_first."
    )


def select_dated_rows(table: RawTable, days_by_field: dict[str, IntArray]) -> IntArray:
    """Return the indices of the rows whose dates are all valid.

    Blank rows and additional header rows are skipped; the other rows are recorded as row errors.
    """
    is_dated = np.logical_and.reduce([days != INVALID_DAY for days in days_by_field.values()])
    undated_rows = np.flatnonzero(~is_dated)
    if undated_rows.size:
        table.raise_if_batch()
        is_skipped = is_blank_or_header(table, undated_rows)
        first_dated_row = int(is_dated.argmax())
        for row in undated_rows[(undated_rows < first_dated_row) & (first_dated_row <= 3)]:
            is_skipped[row] |= not any(re.search(r"\d", str(column[row])) for column in table.data.columns)
        undated_rows = undated_rows[~is_skipped]
    for field, days in days_by_field.items():
        table.reject_rows(field, undated_rows[days[undated_rows] == INVALID_DAY], "a date")
        undated_rows = undated_rows[days[undated_rows] != INVALID_DAY]
    if not is_dated.any():
        raise InputError(f"{table.source_name}: there are no rows below the header. Export the file again.")
    return np.arange(len(is_dated), dtype=np.int32)[is_dated]


def is_blank_or_header(table: RawTable, rows: IntArray) -> BoolArray:
    """Return a mask of the `rows` that are blank or repeat the header, as in concatenated files."""
    row_mask, cells = np.ones(len(rows), dtype=bool), table.select_cells(table.headers, rows)
    for field, header in table.headers.items():
        if field != "underlying":  # it may have been filled in from a multi-ticker header
            row_mask &= map_text(cells[field], {header.upper(), *NULL_TOKENS}.__contains__, remove_pattern="\ufeff")
    return row_mask


def parse_series_dates(table: RawTable, date_order: str | None) -> tuple[IntArray, IntArray]:
    """Return the indices of the rows of a daily series that have a date, and their local day numbers."""
    (days,) = parse_date_columns(table, ["date"], date_order)
    rows = select_dated_rows(table, {"date": days})
    return rows, to_local_days(days[rows], table.select_cells(["date"], rows)["date"], is_daily=True)


def has_time_of_day(table: RawTable, field: str) -> bool:
    """Return whether any of the first cells of `field` contains a time."""
    return table.has_sample_match(field, lambda text: ":" in text)


def parse_time_of_day(column: pa.ChunkedArray) -> FloatArray:
    """Return the seconds since midnight of each time or timestamp; NaN where a cell has no time."""
    texts, codes = factorize_text(column)
    *parts, meridiem = compute.extract_regex(texts, _TIME_PATTERN).flatten()
    hour, minute, second = (
        np.asarray(compute.utf8_lpad(part, 1, "0").cast(pa.float64()), dtype=float) for part in parts
    )
    meridiem = np.asarray(meridiem.fill_null(""))
    hour = np.where(meridiem == "", hour, hour % 12 + 12 * (meridiem == "PM"))
    return np.asarray(hour * SECONDS_PER_HOUR + minute * SECONDS_PER_MINUTE + second)[codes]


def to_local_days(days: IntArray, timestamps: pa.ChunkedArray, *, is_daily: bool) -> IntArray:
    """Return the exchange's local day numbers for `timestamps` dated `days`, undoing a time zone conversion.

    Midnight in Frankfurt is 23:00 UTC on the previous day, and late evening in New York is the next day in UTC. Both
    are detected from dates on a Sunday or Saturday or, if `is_daily`, from times of 22:00 or 23:00 UTC.
    """
    has_weekend_days = is_weekend(days).any() and len(np.unique(days)) > 5  # fewer could be part of a seven-day week
    if not (has_weekend_days or (is_daily and is_european_midnight_in_utc(timestamps))):
        return days
    seconds = np.nan_to_num(parse_time_of_day(timestamps))
    eastern_days = round_to_local_midnight(days, seconds) if (seconds % (SECONDS_PER_HOUR / 2) == 0).all() else days
    western_days = days - ((seconds > 0) & (seconds < 6 * SECONDS_PER_HOUR))
    return next((shifted for shifted in (eastern_days, western_days) if not is_weekend(shifted).any()), days)


def round_to_local_midnight(days: IntArray, seconds: FloatArray) -> IntArray:
    """Return the days whose local midnights are these UTC times, given a UTC offset of at most +13 hours."""
    return days + (seconds >= 11 * SECONDS_PER_HOUR)


def is_utc(timestamps: pa.ChunkedArray) -> bool:
    """Return whether the first `timestamps` are all marked as UTC."""
    return bool(compute.all(compute.match_substring_regex(sample_text(timestamps), UTC_SUFFIX_PATTERN)).as_py())


def is_european_midnight_in_utc(timestamps: pa.ChunkedArray) -> bool:
    """Return whether all `timestamps` are in UTC, at 22:00, 23:00 or 00:00."""
    midnights = [0, 22 * SECONDS_PER_HOUR, 23 * SECONDS_PER_HOUR]
    return bool(is_utc(timestamps) and np.isin(parse_time_of_day(timestamps), midnights).all())


def _parse_dates(texts: Sequence[str]) -> tuple[IntArray, IntArray]:
    """Return the day numbers of upper-case `texts` in month-first and in day-first order; else `INVALID_DAY`."""
    iso_days = [_parse_iso_date(text) for text in texts]
    pairs = zip(texts, iso_days, strict=True)
    normalized = np.array([_normalize_date(text) if day == INVALID_DAY else "" for text, day in pairs], object)
    days = _apply_formats(normalized, _UNAMBIGUOUS_FORMATS, np.array(iso_days, dtype=np.int32))
    return _apply_formats(normalized, _MONTH_FIRST_FORMATS, days), _apply_formats(normalized, _DAY_FIRST_FORMATS, days)


def _parse_iso_date(text: str) -> int:
    """Parse YYYY-MM-DD, the most common format, which is much faster than trying each format."""
    try:
        return to_day_number(date.fromisoformat(text)) if _ISO_DATE_PATTERN.fullmatch(text) else INVALID_DAY
    except ValueError:
        return INVALID_DAY


def _normalize_date(text: str) -> str:
    """Separate a date's parts by spaces, as in `2021 03 04` or `4 MAR 21`. Dots are kept: they imply day first."""
    text = re.sub(r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*\W+|(?<=\d)(ST|ND|RD|TH)\b", "", text)
    if match := re.fullmatch(r"(\d{5}|\d{8})([.,]\d*)?", text):
        if int(match[1]) in SPREADSHEET_SERIALS:
            return format_day_number(int(match[1]) - _SPREADSHEET_EPOCH_SERIAL).replace("-", " ")
        return f"{text[:4]} {text[4:6]} {text[6:8]}"
    parts = [part[:3] if part.isalpha() else part for part in re.findall(r"\d+|[A-Z]+", text)]
    return ("." if re.match(r"\d\d?\. ?\d", text) else " ").join(parts)


def _apply_formats(texts: np.ndarray, formats: Sequence[str], days: IntArray) -> IntArray:
    """Return a copy of `days` in which each `INVALID_DAY` is parsed from `texts` with the first matching format."""
    days = days.copy()
    for date_format in formats:
        unparsed = np.flatnonzero((days == INVALID_DAY) & (texts != ""))
        if not unparsed.size:
            break
        parsed = to_day_array(pd.to_datetime(texts[unparsed], format=date_format, errors="coerce", cache=False))
        is_valid = (parsed >= np.datetime64("1800")) & (parsed < np.datetime64("2100"))
        days[unparsed[is_valid]] = parsed[is_valid].astype(np.intp)
    return days
