"""Reading of dated series: closing prices, indices, interest rates, controls and benchmark forecasts."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from oilkernel.core.errors import InputError
from oilkernel.core.validation import FloatArray, IntArray, find_group_offsets
from oilkernel.market.io import datetimes, layouts
from oilkernel.market.io.discovery import log_skipped_inputs
from oilkernel.market.io.formats import DataSources, read_raw_tables
from oilkernel.market.io.layouts import InputSchema, normalize_header
from oilkernel.market.io.numbers import has_percent_sign, parse_number_columns
from oilkernel.market.io.raw_table import NULL_TOKENS, RawTable, factorize_text
from oilkernel.market.metadata import InputFileMetadata
from oilkernel.market.options import ReadingOptions
from oilkernel.market.readers import symbols
from oilkernel.market.underlying.splits import get_known_splits
from oilkernel.market.underlying.spot import UnderlyingPrices, adjust_for_known_splits

MAX_DAILY_INDEX_RATIO = 4  # of a volatility index's consecutive closes; OVX's largest is under 3
MAX_DAILY_MARKET_RATIO = 1.4  # of a stock index's consecutive closes; the S&P 500's largest is 1.26, in 1987
MAX_RATE_AGE_DAYS = 31

_ADJUSTMENT_LABELS = frozendict(
    adjusted="with an adjusted close", divisor="with a split factor", multiplier="with a split factor"
)
_MAX_CONSECUTIVE_DAYS = 7
_MIN_RATE = -0.05  # no market rate has been below -1%
_MISSING_RATE_CODES = (-99, -999, -9999, 99.99)
_DATE_KEY_STRIDE = 100_000  # exceeds every tenor in days, so date * stride + tenor sorts by date and tenor


def read_prices(
    sources: DataSources, schema: InputSchema, options: ReadingOptions, underlying: str
) -> tuple[pd.DataFrame, list[InputFileMetadata]]:
    """Return `close` and `adjusted` by day number, and the files' metadata. Both are NaN for an unreadable close."""
    tables = list(read_raw_tables(sources, schema, options))
    underlyings = [symbols.factorize_underlyings(table) for table in tables]
    dated_rows = [datetimes.parse_series_dates(table, options.date_order) for table in tables]
    row_counts: Counter[str] = Counter()
    for (tickers, codes), (rows, _) in zip(underlyings, dated_rows, strict=True):
        row_counts += symbols.count_rows_by_ticker(tickers, codes[rows])
    selected = _select_tickers(row_counts, symbols.normalize_ticker(underlying), schema, tables[0].source_name)

    frames, metadata = [], []
    for table, (tickers, codes), (rows, days) in zip(tables, underlyings, dated_rows, strict=True):
        row_mask = np.isin(tickers, ["", *selected])[codes[rows]]
        if row_mask.any():
            frames.append(_parse_closes(table, rows[row_mask], days[row_mask], options))
            units = next((label for field, label in _ADJUSTMENT_LABELS.items() if field in table), "closes only")
            metadata.append(table.build_metadata(schema.name, units, symbols.SIMULATED_TICKER in row_counts))
    by_day = pd.concat(frames).groupby(level=0)
    minimum, maximum = by_day["close"].min(), by_day["close"].max()
    if (has_conflict := maximum > 1.001 * minimum).any():
        day = int(has_conflict.index[has_conflict][0])
        raise InputError(
            f"{', '.join(file.name for file in metadata)}: {datetimes.format_day_number(day)} has two closes, "
            f"{minimum[day]:g} and {maximum[day]:g}. Keep one row per day, for one underlying."
        )
    if minimum.isna().all():
        raise InputError(f"{metadata[0].name}: the file contains no closing price. Export it again.")
    return by_day.median(), metadata


def _select_tickers(row_counts: Counter[str], underlying: str, schema: InputSchema, source_name: str) -> list[str]:
    """Return the tickers in `row_counts` that denote `underlying`."""
    if not row_counts or underlying in row_counts:
        return [underlying]
    if variants := [name for name in row_counts if underlying and symbols.is_ticker_variant(name, underlying)]:
        return variants  # several, if a continuous futures series names each day's contract
    is_comparable = underlying and not any(name.isdigit() for name in (underlying, *row_counts))  # no numeric IDs
    if len(row_counts) == 1 and not is_comparable:
        return list(row_counts)
    ticker_list = symbols.format_ticker_counts(row_counts)
    if underlying:
        raise InputError(
            f"{source_name}: the options are on {underlying}, but these closes are of {ticker_list}. Provide the "
            f"closes of {underlying} or, if the file uses another ticker for it, remove the ticker column."
        )
    hint = "Select one with the setting data.underlying." if schema.input_kind == "prices" else "Provide only one."
    raise InputError(f"{source_name}: there are closes of several underlyings: {ticker_list}. {hint}")


def _parse_closes(table: RawTable, rows: IntArray, days: IntArray, options: ReadingOptions) -> pd.DataFrame:
    fields = ["close", *_ADJUSTMENT_LABELS]
    numbers = parse_number_columns(table, fields, table.select_cells(fields, rows), rows, options.decimal_mark)
    numbers = {field: values for field, values in numbers.items() if field == "close" or not np.isnan(values).all()}
    if table.layout.name in {"CRSP", "OptionMetrics"}:  # they negate a close that is a bid-ask midpoint
        numbers["close"] = np.abs(numbers["close"])
    for field, values in numbers.items():
        table.reject_rows(field, rows[values <= 0], "a positive number")
    is_readable = table.is_readable(rows)
    close = np.where(is_readable, numbers["close"], np.nan)
    adjusted = numbers.get("adjusted", close * numbers.get("multiplier", 1) / numbers.get("divisor", 1))
    frame = pd.DataFrame({"close": close, "adjusted": np.where(is_readable, adjusted, np.nan)}, index=days)
    return frame[~np.isnan(numbers["close"]) | ~is_readable]  # a blank close denotes a holiday


def load_prices(sources: DataSources, options: ReadingOptions) -> tuple[pd.DataFrame, bool]:
    """Return the underlying's `date`, `close` and split-adjusted close, and whether they are simulated."""
    underlying = (options.underlying or "").upper()
    schema = layouts.PRICE_SCHEMA.override_columns(options.price_columns)
    history, metadata = read_prices(sources, schema, options, underlying)
    splits = get_known_splits(underlying, options.splits)
    prices = adjust_for_known_splits(UnderlyingPrices.from_files(history, metadata), splits)
    simulated = any(file.simulated for file in metadata)
    return datetimes.insert_date_column(datetimes.reindex_to_trading_days(prices)), simulated


def load_market_index(sources: DataSources, options: ReadingOptions) -> pd.DataFrame:
    """Return a stock index's `date`, `close` and adjusted close. `options.splits` are the underlying's, and unused."""
    schema = layouts.MARKET_INDEX_SCHEMA.override_columns(options.market_columns)
    history, metadata = read_prices(sources, schema, options, "")
    adjusted = history["adjusted"].dropna()
    is_consecutive = adjusted.index.to_series().diff() <= _MAX_CONSECUTIVE_DAYS
    ratios = (adjusted / adjusted.shift()).where(is_consecutive)
    remedy = "Correct that row or, if it is a fund's split, provide the adjusted closes as adj_close."
    _check_daily_ratios(adjusted, ratios, MAX_DAILY_MARKET_RATIO, metadata[0].name, remedy)
    return datetimes.insert_date_column(history)


def load_volatility_index(sources: DataSources, options: ReadingOptions) -> pd.DataFrame:
    """Return a volatility index's `date` and `vol`, in percent per year."""
    schema = layouts.VOLATILITY_INDEX_SCHEMA.override_columns(options.index_columns)
    history, metadata = read_prices(sources, schema, options, "")
    vol = history["close"].dropna()
    if not 2 < vol.median() < 300:
        raise InputError(
            f"{metadata[0].name}: a volatility index must be in percent per year, but the median is "
            f"{vol.median():g}. Convert it, or check that it is the correct file."
        )
    _check_daily_ratios(vol, vol / vol.shift(), MAX_DAILY_INDEX_RATIO, metadata[0].name, "Correct or remove that row.")
    return datetimes.insert_date_column(vol.to_frame("vol"))


def _check_daily_ratios(closes: pd.Series, ratios: pd.Series, max_ratio: float, source_name: str, remedy: str) -> None:
    is_jump = ~ratios.fillna(1).between(1 / max_ratio, max_ratio)
    if is_jump.any():
        day = int(closes.index[is_jump][0])
        raise InputError(
            f"{source_name}: on {datetimes.format_day_number(day)} the index changes from {closes.shift()[day]:g} "
            f"to {closes[day]:g}, by more than a factor of {max_ratio:g}. {remedy}"
        )


def read_rates(sources: DataSources, options: ReadingOptions) -> tuple[pd.DataFrame, list[InputFileMetadata]]:
    """Return the zero curve, sorted by `date` and `days`, and the files' metadata.

    `rate` is a fraction, treated as continuously compounded. Duplicates from overlapping files are merged.
    """
    frames, metadata = [], []
    for table in read_raw_tables(sources, layouts.RATE_SCHEMA.override_columns(options.rate_columns), options):
        rows, days = datetimes.parse_series_dates(table, options.date_order)
        rate_fields = [field for field in table.headers if field.startswith("rate")]
        cells = table.select_cells(["days", *rate_fields], rows)
        numbers = parse_number_columns(table, ["days", *rate_fields], cells, rows, options.decimal_mark)
        for field in rate_fields:
            rate = numbers[field] / np.where(has_percent_sign(cells[field]) | (options.rate_unit == "percent"), 100, 1)
            rate[np.isin(numbers[field], _MISSING_RATE_CODES)] = np.nan
            table.reject_rows(field, rows[(rate < _MIN_RATE) | (rate > 1)], f"a rate in {options.rate_unit}")
            tenor = numbers.get("days", float(field.partition("_")[2] or 30))
            frames.append(pd.DataFrame({"date": days, "days": tenor, "rate": rate})[table.is_readable(rows)].dropna())
        metadata.append(table.build_metadata("rates", f"{options.rate_unit} a year"))
    curve = pd.concat(frames).groupby(["date", "days"]).median().reset_index()
    if curve.empty:
        raise InputError(f"{metadata[0].name}: the file contains no rate. Export it again, or omit the rates.")
    return curve, metadata


def interpolate_rates(curve: pd.DataFrame | None, quote_days: IntArray, days_to_expiry: IntArray) -> FloatArray:
    """Interpolate the latest curve as of each of `quote_days`, linearly in maturity with flat extrapolation.

    The result is NaN where there is no curve within the last `MAX_RATE_AGE_DAYS`.
    """
    if curve is None:
        return np.full(len(quote_days), np.nan)
    curve_days, tenors = curve["date"].to_numpy(), curve["days"].to_numpy()
    offsets = find_group_offsets(curve_days)
    curve_index = np.maximum(np.searchsorted(curve_days[offsets[:-1]], quote_days, "right") - 1, 0)
    first_row, last_row = offsets[curve_index], offsets[curve_index + 1] - 1
    keys = curve_days[first_row] * _DATE_KEY_STRIDE + np.clip(days_to_expiry, tenors[first_row], tenors[last_row])
    rates = np.interp(keys, curve_days * _DATE_KEY_STRIDE + tenors, curve["rate"].to_numpy())
    age = quote_days - curve_days[first_row]
    return np.asarray(np.where((age >= 0) & (age <= MAX_RATE_AGE_DAYS), rates, np.nan))


def load_controls(sources: DataSources, options: ReadingOptions) -> pd.DataFrame:
    """Return `date` and every other column of the files, named by its header. Missing values are NaN."""
    parts: dict[str, list[pd.Series]] = {}
    for table in read_raw_tables(sources, layouts.CONTROL_SCHEMA.override_columns(options.control_columns), options):
        for name, values in _parse_controls(table, options).items():
            parts.setdefault(name, []).append(values)
    series = {name: _deduplicate_control(name, pd.concat(values)) for name, values in parts.items()}
    return datetimes.insert_date_column(pd.DataFrame(series).sort_index())


def _parse_controls(table: RawTable, options: ReadingOptions) -> dict[str, pd.Series]:
    rows, days = datetimes.parse_series_dates(table, options.date_order)
    fields = [field for field in table.headers if field.startswith("value_")]
    headers = [table.headers[field] for field in fields]
    if duplicates := [header for header in headers if headers.count(header) > 1 or header.lower() == "date"]:
        raise InputError(f"{table.source_name}: two columns are named '{duplicates[0]}'. Rename or remove one.")
    if redundant := _find_redundant_price_columns(headers):
        log_skipped_inputs(f"{', '.join(redundant)} in {table.source_name}", "redundant with the close")
        fields = [field for field in fields if table.headers[field] not in redundant]
    cells = table.select_cells(fields, rows)
    columns = {field: _encode_booleans(cells[field]) for field in fields}
    text_fields = [field for field in fields if _is_text_column(columns[field])]
    if text_fields and text_fields != fields:
        text_headers = ", ".join(table.headers[field] for field in text_fields)
        log_skipped_inputs(f"{text_headers} in {table.source_name}", "non-numeric column")
        fields = [field for field in fields if field not in text_fields]
    numbers = parse_number_columns(table, fields, pa.table(columns), rows, options.decimal_mark)
    table.log_errors()
    return {table.headers[field]: pd.Series(numbers[field], days).dropna() for field in fields}


def _find_redundant_price_columns(headers: list[str]) -> list[str]:
    """Return the headers of an OHLC price history other than its close, with which they are nearly collinear."""
    normalized = {normalize_header(header) for header in headers}
    if not {"open", "high", "low", "close"} <= normalized:
        return []
    redundant = {"open", "high", "low", "volume"} | ({"close"} if "adjclose" in normalized else set())
    return [header for header in headers if normalize_header(header) in redundant]


def _is_text_column(column: pa.ChunkedArray) -> bool:
    """Return whether `column` has values and none starts like a number, as in a column of comments or tickers."""
    texts = set(factorize_text(column)[0].to_pylist()) - NULL_TOKENS
    return bool(texts) and not any(re.match(r"\W*\d", text) for text in texts)


def _encode_booleans(column: pa.ChunkedArray) -> pa.ChunkedArray:
    texts = column.cast(pa.string())
    for pattern, digit in {"true|yes": "1", "false|no": "0"}.items():
        texts = compute.replace_substring_regex(texts, rf"(?i)^\s*({pattern})\s*$", digit)
    return texts


def _deduplicate_control(name: str, values: pd.Series) -> pd.Series:
    """Return one value per day, or raise `InputError` if a day's values conflict."""
    if values.empty:
        raise InputError(f"the control '{name}' has no numeric value. Remove that column.")
    minimum, maximum = values.groupby(level=0).min(), values.groupby(level=0).max()
    if (has_conflict := ~np.isclose(minimum, maximum, rtol=1e-9, atol=0)).any():
        day = int(minimum.index[has_conflict][0])
        raise InputError(
            f"the control '{name}' has two values on {datetimes.format_day_number(day)}, {minimum[day]:g} and "
            f"{maximum[day]:g}. Keep one row per day, and use a distinct name for each series."
        )
    return minimum


def load_benchmark_forecasts(sources: DataSources, options: ReadingOptions) -> pd.DataFrame:
    """Return `date`, `horizon` (days), `model`, `log_score` and `pit`, sorted by model, horizon and date."""
    schema = layouts.BENCHMARK_FORECAST_SCHEMA.override_columns(options.rival_columns)
    frames = [_parse_benchmark_forecasts(table, options) for table in read_raw_tables(sources, schema, options)]
    forecasts, key = pd.concat(frames).drop_duplicates(), ["model", "horizon", "date"]
    if len(duplicates := forecasts[forecasts.duplicated(key)]):
        model, horizon, date = duplicates[key].iloc[0]
        raise InputError(f"the benchmark model '{model}' has two {horizon}-day forecasts on {date:%Y-%m-%d}. Keep one.")
    return forecasts.sort_values(key, ignore_index=True)


def _parse_benchmark_forecasts(table: RawTable, options: ReadingOptions) -> pd.DataFrame:
    rows, days = datetimes.parse_series_dates(table, options.date_order)
    cells = table.select_cells(table.headers, rows)
    numbers = parse_number_columns(table, ["horizon", "log_score", "pit"], cells, rows, options.decimal_mark)
    horizon, log_score = numbers["horizon"], numbers["log_score"]
    pit = numbers["pit"] / np.where(has_percent_sign(cells["pit"]), 100, 1)
    model_names = cells["model"].cast(pa.string()).to_pandas().fillna("")
    model = model_names.str.normalize("NFC").str.split().str.join(" ").to_numpy()
    has_outcome = ~(np.isnan(log_score) & np.isnan(pit))
    table.reject_rows("horizon", rows[has_outcome & ~((horizon >= 1) & (horizon % 1 == 0))], "a positive integer")
    table.reject_rows("model", rows[has_outcome & (model == "")], "a name")
    table.reject_rows("log_score", rows[has_outcome & np.isnan(log_score)], "a number")
    table.reject_rows("pit", rows[has_outcome & ~(np.abs(pit - 0.5) < 0.5 + 1e-9)], "a probability")
    if errors := table.list_errors():
        raise InputError(f"{errors[0]}. Correct it: dropping a benchmark model's invalid rows could bias its score.")
    if not has_outcome.any():
        raise InputError(f"{table.source_name}: no row has a log score and a PIT.")
    columns = {"horizon": horizon, "model": model, "log_score": log_score, "pit": pit.clip(0, 1)}
    return datetimes.insert_date_column(pd.DataFrame(columns, index=days))[has_outcome].astype({"horizon": int})
