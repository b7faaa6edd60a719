"""Recognition of option symbols, which distinguish a table of quotes from closes with the same headers."""

import re

import pyarrow as pa
from pyarrow import compute

from oilkernel.market.io.header import NoDataError
from oilkernel.market.io.layouts import InputSchema
from oilkernel.market.io.raw_table import RawTable

MONTH_CODES = "FGHJKMNQUVXZ"
OCC_SUFFIX_PATTERN = r"(?P<year>\d\d)(?P<month>\d\d)(?P<day>\d\d)(?P<type>[CP])(?P<strike>\d{3,8})$"
FUTURES_OPTION_PATTERN = (
    rf"^(?:\./|/)?[A-Z0-9]{{1,3}}\s?[{MONTH_CODES}]\d{{1,4}}"
    r"(?:[ _]?(?P<type>[CP]) *(?P<strike>\d+(?:\.\d+)?)(?: [A-Z]+)?|\|(?P<strike_2>\d+(?:\.\d+)?)(?P<type_2>[CP]))$"
)
"""CME's `LOK5 C6800`, Bloomberg's `CLK5C 68.00 Comdty` or Barchart's `CLK5|6800C`."""

_OPTION_PATTERN = re.sub(r"\?P<\w+>", "", f"{OCC_SUFFIX_PATTERN}|{FUTURES_OPTION_PATTERN}")


def matches_any(table: RawTable, field: str, pattern: str) -> bool:
    """Return whether any of the first cells of `field` matches `pattern`, ignoring case and surrounding spaces."""
    search = re.compile(pattern, re.IGNORECASE | re.ASCII).search  # cached, unlike Arrow's regular expressions
    return table.has_sample_match(field, search)


def has_option_symbols(table: RawTable, field: str) -> bool:
    """Return whether `table` has the `field`, with OCC symbols or symbols of options on futures."""
    return field in table and matches_any(table, field, _OPTION_PATTERN)


def check_table_kind(table: RawTable, schema: InputSchema) -> None:
    """Raise `NoDataError` for closes that are read as quotes, or the reverse. Both can be `date, symbol, price`."""
    if schema.input_kind == "prices" and has_option_symbols(table, "underlying"):
        raise NoDataError(f"{table.source_name}: the rows are options, not closes of the underlying. Check the path.")
    has_only_symbols = "symbol" in table and table.headers.keys().isdisjoint({"strike", "expiry", "type"})
    is_priced = not table.headers.keys().isdisjoint({"bid", "price", "settlement"})
    if has_only_symbols and is_priced and not _has_option_symbols_in_any_row(table):
        raise NoDataError(
            f"{table.source_name}: there is no column for type, strike, and no OCC symbols or CME option symbols in "
            f"'{table.headers['symbol']}'. Export the missing columns, or map your column names in the setting "
            "data.columns."
        )


def _has_option_symbols_in_any_row(table: RawTable) -> bool:
    """Search all distinct symbols if the first rows have none, since an exchange's file can begin with futures."""
    if has_option_symbols(table, "symbol"):
        return True
    texts = compute.utf8_trim_whitespace(compute.unique(table.data["symbol"].cast(pa.string())))
    return bool(compute.any(compute.match_substring_regex(texts, _OPTION_PATTERN, ignore_case=True)).as_py())
