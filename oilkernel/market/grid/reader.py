"""Parsing of a long or wide table of implied volatilities into one row per point."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from oilkernel.core.calendar import DAYS_PER_YEAR
from oilkernel.core.errors import InputError
from oilkernel.core.validation import FloatArray, IntArray
from oilkernel.market.io.layouts import POINT_FIELD_PREFIX
from oilkernel.market.io.numbers import has_percent_sign, parse_number_columns
from oilkernel.market.io.raw_table import RawTable, map_text
from oilkernel.market.options import ReadingOptions
from oilkernel.market.readers.contracts import parse_call_mask

MIN_VOLATILITY, MAX_VOLATILITY = 0.01, 10  # annual decimals; a value outside is in another unit
AMBIGUOUS_MEDIAN_RANGE = (2, 4)  # a median volatility in this range is plausible in both units
MAX_MONEYNESS = 5  # as a ratio; a larger value is a percentage
POINT_COLUMNS = ("date", "days", "side", "strike", "moneyness", "delta", "forward", "volatility", "may_be_strike")
"""`side` is 1 for a call, -1 for a put and 0 if unspecified. `delta` is a decimal, negative for a put. `may_be_strike`
marks a moneyness whose column header could also be a strike. Unknown values are NaN."""

_COORDINATE_FIELDS = ("strike", "moneyness", "out_of_the_money", "delta")
_TENOR_PATTERN = r"(\d+(?:[.,]\d+)?)[\s_-]*(D|DAYS?|W|WKS?|WEEKS?|M|MO|MTHS?|MONTHS?|Y|YRS?|YEARS?)"
_DAYS_PER_UNIT = frozendict(D=1, W=7, M=DAYS_PER_YEAR / 12, Y=DAYS_PER_YEAR)


def parse_grid_points(
    table: RawTable, rows: IntArray, quote_days: IntArray, expiry_days: IntArray, options: ReadingOptions
) -> tuple[pd.DataFrame, str]:
    """Return the points of the readable `rows`, with `POINT_COLUMNS`, and a description of their units.

    `quote_days` and `expiry_days` are day numbers for `rows`. An expiry is negative if the table has none.
    """
    volatility_fields = get_volatility_fields(table)
    numeric_fields = [*volatility_fields, *_COORDINATE_FIELDS, "forward", "future"]
    cells = _blank_bloomberg_nulls(table.select_cells([*numeric_fields, "type", "days"], rows))
    numbers = parse_number_columns(table, numeric_fields, cells, rows, options.decimal_mark)
    unit = _select_volatility_unit(table, cells, {field: numbers[field] for field in volatility_fields}, options)
    forward = numbers.get("forward", numbers.get("future", np.nan))
    shared = {"date": quote_days, "forward": forward, "side": 0, "may_be_strike": False}
    if "type" in table:
        shared["side"] = np.where(parse_call_mask(table, cells, rows), 1, -1)
    if table.layout.point_pattern:
        coordinates = _parse_point_headers(table, volatility_fields, options)
    else:
        coordinates = [_convert_coordinates(table, rows, numbers, shared["side"], options)]
    if "days" not in coordinates[0]:
        days_to_expiry = np.where(expiry_days < 0, np.nan, expiry_days - quote_days)
        shared["days"] = _parse_row_tenors(table, cells, rows, days_to_expiry)

    frames = []
    for field, columns in zip(volatility_fields, coordinates, strict=True):
        volatility = np.where(numbers[field] == 0, np.nan, numbers[field] / (100 if unit == "percent" else 1))
        expected = f"a volatility of {MIN_VOLATILITY:.0%} to {MAX_VOLATILITY:.0%} with data.volatility_unit={unit}"
        table.reject_rows(field, rows[(volatility < MIN_VOLATILITY) | (volatility > MAX_VOLATILITY)], expected)
        frames.append(pd.DataFrame(shared | columns | {"volatility": volatility}))
    points = pd.concat([frame[table.is_readable(rows)] for frame in frames], ignore_index=True)
    axis = next(name for name in ("strike", "moneyness", "delta") if name in points)
    points = points.reindex(columns=POINT_COLUMNS).astype({"days": np.int64})
    points["delta"] = points["delta"].mask(points["side"] < 0, -points["delta"].abs())
    points["side"] = points["side"].mask(points["side"] == 0, np.sign(points["delta"]).fillna(0))
    return points, f"implied volatilities {'in percent' if unit == 'percent' else 'as decimals'}, by {axis}"


def get_volatility_fields(table: RawTable) -> list[str]:
    """Return the fields that hold volatilities: one for a long table, and one per point for a wide table."""
    return [field for field in table.headers if field.startswith(POINT_FIELD_PREFIX)] or ["implied_volatility"]


def parse_tenor(text: str) -> float:
    """Return the calendar days of an upper-case tenor such as 30, 30DAY or 3M, or NaN if `text` is not a tenor."""
    match = re.fullmatch(_TENOR_PATTERN, text) or re.fullmatch(_TENOR_PATTERN, f"{text}D")
    if not match:
        return np.nan
    days = float(match[1].replace(",", ".")) * _DAYS_PER_UNIT[match[2][0]]
    is_fractional_day = match[2][0] == "D" and not days.is_integer()  # such as a maturity in years
    return np.nan if is_fractional_day else round(days)


def _blank_bloomberg_nulls(cells: pa.Table) -> pa.Table:
    """Replace `#N/A N/A` and Bloomberg's other `#N/A` messages with empty text."""
    columns = [
        compute.replace_substring_regex(column, r"^\s*#N/A.*", "")
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
        else column
        for column in cells.columns
    ]
    return pa.table(columns, cells.column_names)


def _select_volatility_unit(
    table: RawTable, cells: pa.Table, volatilities: dict[str, FloatArray], options: ReadingOptions
) -> str:
    """Return the unit that percent signs determine, or else the setting, the layout or the median, in that order."""
    if any(has_percent_sign(cells[field][:100]).any() for field in volatilities):
        return "percent"
    if unit := options.volatility_unit or table.layout.volatility_unit:
        return unit
    values = np.concatenate([*volatilities.values()])
    median = np.median(values[values > 0]) if (values > 0).any() else 0
    if AMBIGUOUS_MEDIAN_RANGE[0] <= median <= AMBIGUOUS_MEDIAN_RANGE[1]:
        raise InputError(
            f"{table.source_name}: the median implied volatility, {median:g}, could be {median:g}% or {median:.0%}. "
            "Set data.volatility_unit to percent or decimal."
        )
    return "percent" if median > AMBIGUOUS_MEDIAN_RANGE[1] else "decimal"


def _convert_coordinates(
    table: RawTable, rows: IntArray, numbers: dict[str, FloatArray], side: object, options: ReadingOptions
) -> dict[str, object]:
    """Return a long table's `strike` in currency, `moneyness` as a ratio and `delta` as a decimal, if present."""
    columns: dict[str, object] = {}
    if "strike" in table:
        strike = numbers["strike"] / (options.strike_scale or table.layout.strike_scale)
        table.reject_rows("strike", rows[strike < 0], "a positive number")
        columns["strike"] = np.where(strike > 0, strike, np.nan)
    if "moneyness" in table:
        expected = "the strike divided by the underlying's price, such as 0.95 or 95"
        table.reject_rows("moneyness", rows[numbers["moneyness"] <= 0], expected)
        columns["moneyness"] = _convert_moneyness(numbers["moneyness"])
    elif "out_of_the_money" in table and "type" in table:
        columns["moneyness"] = 1 + np.asarray(side) * numbers["out_of_the_money"] / 100
    if "delta" in table:
        columns["delta"] = delta = _convert_deltas(numbers["delta"])
        table.reject_rows("delta", rows[np.abs(delta) > 1], "a delta, such as -0.25 or -25")
    return columns


def _convert_moneyness(values: FloatArray) -> FloatArray:
    return np.where(values > MAX_MONEYNESS, values / 100, values)


def _convert_deltas(values: FloatArray) -> FloatArray:
    is_percent = np.count_nonzero(np.abs(values) > 1) > np.count_nonzero(np.abs(values) <= 1)
    return values / 100 if is_percent else values


def _parse_point_headers(table: RawTable, fields: list[str], options: ReadingOptions) -> list[dict[str, object]]:
    """Return the coordinates that the header of each of `fields` encodes, from the groups of `point_pattern`."""
    matches = [table.layout.match_point_header(table.headers[field]) or {} for field in fields]
    axis: str = next(name for name in ("moneyness", "delta", "coordinate") if name in matches[0])
    values = np.array([float(match[axis].replace(",", ".")) for match in matches])
    may_be_strike = False
    if axis == "coordinate":
        axis = options.grid_axis or _infer_axis(table, fields, values)
        has_percent_header = any("%" in table.headers[field] for field in fields)
        may_be_strike = not (options.grid_axis or has_percent_header)
    if axis == "strike":
        values /= options.strike_scale or 1
    else:
        values = _convert_moneyness(values) if axis == "moneyness" else _convert_deltas(values)
    return [
        {axis: value, "may_be_strike": may_be_strike}
        | ({"days": parse_tenor(match["tenor"])} if "tenor" in match else {})
        | ({"side": 1 if match["type"] == "CALL" else -1} if "type" in match else {})
        for value, match in zip(values, matches, strict=True)
    ]


def _infer_axis(table: RawTable, fields: list[str], values: FloatArray) -> str:
    """Return "moneyness" if the numeric headers include the at-the-money point and points on both sides of it."""
    moneyness = _convert_moneyness(values)
    if 1 in moneyness and 0 < moneyness.min() < 1 < moneyness.max():
        return "moneyness"
    raise InputError(
        f"{table.source_name}: the columns {', '.join(table.headers[field] for field in fields)} could be moneyness, "
        "deltas or strikes. Set data.grid_axis to moneyness, delta or strike."
    )


def _parse_row_tenors(table: RawTable, cells: pa.Table, rows: IntArray, days_to_expiry: FloatArray) -> FloatArray:
    """Return each row's days to expiry: from its expiry, its `days` field, or a tenor in the sheet's or file's name."""
    if "expiry" in table:
        return days_to_expiry
    if "days" in table:
        days = map_text(cells["days"], lambda text: float(parse_tenor(text)))
        table.reject_rows("days", rows[np.isnan(days)], "a whole number of calendar days or a tenor, such as 30 or 3M")
        return days
    name = re.split(r", tab |/", table.source_name)[-1].upper()
    tenors = re.findall(rf"(?<![A-Z\d])({_TENOR_PATTERN})(?![A-Z\d])", name)
    if len(tenors) == 1:
        return np.full(len(rows), parse_tenor(tenors[0][0]))
    if np.isnan(days_to_expiry).any():
        raise InputError(
            f"{table.source_name}: the volatilities have no maturity. Add a column days or expiry, map one in "
            "data.columns, or put a tenor such as 1M or 30D in the name of the sheet or file."
        )
    return days_to_expiry
