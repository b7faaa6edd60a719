"""The quote date, quote time and expiry of each row of option quotes."""

import logging
from contextlib import suppress
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from oilkernel.core.calendar import is_weekend, roll_back_to_trading_day, to_day_array
from oilkernel.core.errors import InputError
from oilkernel.core.validation import FloatArray, IntArray
from oilkernel.market.io import datetimes, time_zones
from oilkernel.market.io.option_symbols import matches_any
from oilkernel.market.io.raw_table import RawTable, factorize_text, map_text
from oilkernel.market.options import ReadingOptions
from oilkernel.market.readers import download_names
from oilkernel.market.readers.futures_contracts import parse_contract_codes

_MARKET_OPEN_SECONDS = 9.5 * datetimes.SECONDS_PER_HOUR
_SATURDAY = 2  # modulo 7; day number 0 is a Thursday
_SATURDAY_EXPIRIES_END = datetimes.to_day_number(date(2016, 1, 1))
_MAX_EXPIRY_CORRECTION_DAYS = 4  # from a last trading day to the expiry, across a long weekend
_LOGGER = logging.getLogger(__name__)


def parse_quote_dates(
    table: RawTable, options: ReadingOptions, is_only_table: bool = True
) -> tuple[IntArray, IntArray, IntArray, FloatArray | None]:
    """Return the indices of the rows with valid dates and, for all rows, the quote day, expiry day and quote time.

    Days are day numbers. Times are in seconds, or None if the table has none. If `is_only_table`, `options.quote_date`
    and `options.expiry` override the file's name and footer. Otherwise they select among the files.
    """
    row_count = table.data.num_rows
    if fields := [field for field in ("date", "expiry") if field in table]:
        days = dict(zip(fields, datetimes.parse_date_columns(table, fields, options.date_order), strict=True))
        rows = datetimes.select_dated_rows(table, days)
        if (
            "date" in days and is_weekend(pd.unique(days["date"])).any()
        ):  # evidence of a time zone, or of Saturday trading
            table.raise_if_batch()
        _undo_time_zone_conversion(table, rows, days)
    else:
        days, rows = {}, np.flatnonzero(~datetimes.is_blank_or_header(table, np.arange(row_count)))
    if "date" in table:
        quote_days, times = days["date"], _parse_quote_times(table)
    else:
        day, seconds = _get_snapshot_time(table, options, is_only_table, days.get("expiry"))
        quote_days = np.full(row_count, day)
        times = _parse_quote_times(table) if seconds is None else np.full(row_count, seconds)
    expiry_days = days["expiry"] if "expiry" in table else _infer_expiries(table, options, is_only_table, quote_days)
    return rows, quote_days, expiry_days, times


def reconcile_symbol_expiries(table: RawTable, rows: IntArray, expiry_days: IntArray) -> int:
    """Replace in place the `expiry_days` that the OCC symbols contradict by a few days, and return their count.

    Such a column contains last trading days, or was converted between time zones. A larger difference is a row error.
    """
    if "symbol" not in table or table.headers.get("expiry") in {None, table.headers["symbol"]}:
        return 0
    texts, codes = factorize_text(table.data["symbol"], remove_pattern=r"[CP]\d{1,8}(\.\d+)?$")
    digits = compute.extract_regex(texts, r"[A-Z]\d?\s*(?P<date>\d{6})$").flatten()[0]
    dates = compute.strptime(digits, "%y%m%d", "s", error_is_null=True).cast(pa.date32())
    symbol_days = dates.cast(pa.int32()).fill_null(datetimes.INVALID_DAY).to_numpy()[codes]
    rows = rows[(symbol_days[rows] != datetimes.INVALID_DAY) & (symbol_days[rows] != expiry_days[rows])]
    from_symbol, from_column = (roll_back_to_trading_day(to_day_array(d[rows])) for d in (symbol_days, expiry_days))
    is_nominal = from_symbol == from_column  # a nominal Saturday expiry equals its Friday
    expiry_days[rows[is_nominal]] = np.minimum(expiry_days, symbol_days)[rows[is_nominal]]
    rows = rows[~is_nominal]
    is_near = np.abs(symbol_days[rows] - expiry_days[rows]) <= _MAX_EXPIRY_CORRECTION_DAYS
    if not is_near.all():
        example = table.data["symbol"][int(rows[~is_near][0])]
        table.reject_rows("expiry", rows[~is_near], f"the expiry in the row's option symbol, such as {example}")
    if len(rows := rows[is_near]):
        table.raise_if_batch()
        _LOGGER.warning(
            "%s: in %d rows the expiry is taken from the option symbol, such as %s, where column '%s' has %s",
            table.source_name,
            len(rows),
            table.data["symbol"][int(rows[0])],
            table.headers["expiry"],
            datetimes.format_day_number(expiry_days[rows[0]]),
        )
        expiry_days[rows] = symbol_days[rows]
    return len(rows)


def adjust_saturday_expiries(quote_days: IntArray, expiry_days: IntArray) -> IntArray:
    """Move nominal Saturday expiries to the last trading day, in place, and return `expiry_days`.

    US monthly options listed before 2015 expired on a Saturday but stopped trading on the previous day.
    """
    is_nominal = (expiry_days % 7 == _SATURDAY) & (expiry_days < _SATURDAY_EXPIRIES_END)
    if is_nominal.any() and is_weekend(quote_days[is_nominal]).mean() <= 0.1:  # else the market trades on Saturdays
        expiry_days[is_nominal] = roll_back_to_trading_day(to_day_array(expiry_days[is_nominal])).astype(np.intp)
    return expiry_days


def build_missing_expiry_error(table: RawTable) -> InputError:
    """Return the error for a table whose expiries can't be determined."""
    return InputError(
        f"{table.source_name}: the file has no expiry dates. If all options expire on one date, specify it with "
        "--expiry or the setting data.expiry. If a column contains it, map that column in data.columns."
    )


def _undo_time_zone_conversion(table: RawTable, rows: IntArray, days: dict[str, IntArray]) -> None:
    """Convert `days` to local dates in place. A conversion that shifted the quote dates also shifted the expiries."""
    if not any(datetimes.has_time_of_day(table, field) for field in days):
        return
    timestamps = table.select_cells(days, rows)
    if table.members and any(matches_any(table, field, datetimes.UTC_SUFFIX_PATTERN) for field in days):
        table.raise_if_batch()
    shift: IntArray = np.zeros(1, np.intp)
    if "date" in days and datetimes.has_time_of_day(table, "date"):
        # If the expiries are converted midnights, the quote timestamps are too, rather than real times of day.
        is_daily = "expiry" in days and datetimes.is_european_midnight_in_utc(timestamps["expiry"])
        local_days = datetimes.to_local_days(days["date"][rows], timestamps["date"], is_daily=is_daily)
        if np.array_equal(local_days, days["date"][rows]):
            local_days = time_zones.resolve_evening_dates(table, local_days, timestamps["date"])
        shift, days["date"][rows] = local_days - days["date"][rows], local_days
    if "expiry" in days and (shift > 0).any():
        expiry_times = datetimes.parse_time_of_day(timestamps["expiry"])
        days["expiry"][rows] = datetimes.round_to_local_midnight(days["expiry"][rows], expiry_times)
    elif "expiry" in days:
        days["expiry"][rows] = time_zones.resolve_expiry_dates(table, days["expiry"][rows], timestamps["expiry"])


def _parse_quote_times(table: RawTable) -> FloatArray | None:
    for field in ("time", "date"):
        if field in table and datetimes.has_time_of_day(table, field):
            seconds = datetimes.parse_time_of_day(table.data[field])
            if table.has_any_row(seconds > 0):
                return seconds
    if "time" in table:  # assume milliseconds; any other unit still preserves the order
        return map_text(table.data["time"], lambda text: int(text) / 1000 if text.isdigit() else np.nan)
    return None


def _find_download_timestamp(table: RawTable, expiry_days: IntArray | None) -> str | None:
    """Return the timestamp in the footer, or the date in the file name if that cannot be the chain's expiry."""
    if timestamp := download_names.find_barchart_timestamp(table):
        return timestamp
    if expiry_days is None:
        return None
    expiries = np.unique(expiry_days[expiry_days != datetimes.INVALID_DAY])
    last_quote_day = roll_back_to_trading_day(to_day_array(expiries[0])).astype(np.intp) - (len(expiries) == 1)
    dates = [day for day in download_names.find_iso_dates(table) if datetimes.to_day_number(day) <= last_quote_day]
    return dates[0].isoformat() if len(dates) == 1 else None


def _get_snapshot_time(
    table: RawTable, options: ReadingOptions, is_only_table: bool, expiry_days: IntArray | None
) -> tuple[int, float | None]:
    """Return the trading day and time from the preamble, the footer, the file name or `options.quote_date`."""
    timestamp = table.search_preamble("date")
    if not timestamp and not (is_only_table and options.quote_date):
        timestamp = _find_download_timestamp(table, expiry_days)
    with suppress(InputError):
        day = datetimes.to_day_number(datetimes.parse_user_date(timestamp))
        time_of_day = datetimes.parse_time_of_day(pa.chunked_array([[timestamp]]))[0]
        seconds = float(np.nan_to_num(time_of_day, nan=datetimes.SECONDS_PER_DAY))
        last_opened_day = to_day_array(day - (seconds < _MARKET_OPEN_SECONDS and not table.layout.is_futures))
        trading_day = int(roll_back_to_trading_day(last_opened_day).astype(np.intp))
        return trading_day, seconds + (day - trading_day) * datetimes.SECONDS_PER_DAY
    if options.quote_date:
        return datetimes.to_day_number(options.quote_date), None
    problem = f"the quote date '{timestamp}' can't be parsed" if timestamp else "the file has no quote date"
    raise InputError(
        f"{table.source_name}: {problem}. Specify it with --date or the setting data.quote_date. "
        "If a column contains it, map that column in data.columns."
    )


def _infer_expiries(table: RawTable, options: ReadingOptions, is_only_table: bool, quote_days: IntArray) -> IntArray:
    """Return each row's expiry from the file name, the exchange's rule or, for a single series, `options.expiry`."""
    if options.expiry or any(map(download_names.find_barchart_expiry, table.members)):
        table.raise_if_batch()
    if not (is_only_table and options.expiry) and (expiry := download_names.find_barchart_expiry(table)):
        return np.full(len(quote_days), datetimes.to_day_number(expiry))
    if "contract" in table:
        contracts = parse_contract_codes(table.data["contract"], quote_days.clip(0))
        if contracts.nunique().max() > 1 or not options.expiry:
            return contracts["expiry"].fillna(datetimes.INVALID_DAY).to_numpy(dtype=np.intp)
    if options.expiry:
        return np.full(len(quote_days), datetimes.to_day_number(options.expiry))
    if table.layout.is_grid:  # its maturities may be tenors
        return np.full(len(quote_days), datetimes.INVALID_DAY)
    raise build_missing_expiry_error(table)
