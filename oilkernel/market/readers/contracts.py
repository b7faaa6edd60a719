"""Contract terms of option quotes: price fields, type, strike, settlement time and non-standard contracts."""

import numpy as np
import pyarrow as pa
from pyarrow import compute

from oilkernel.core.errors import InputError
from oilkernel.core.validation import BoolArray, IntArray
from oilkernel.market.io.option_symbols import OCC_SUFFIX_PATTERN, has_option_symbols, matches_any
from oilkernel.market.io.raw_table import NULL_TOKENS, RawTable, factorize_text, map_text
from oilkernel.market.readers.symbols import factorize_roots, parse_futures_option_symbols, parse_occ_symbols

CONTRACT_FIELDS = ("strike", "type", "symbol", "flag", "size", "underlying", "morning")

_PRICE_FIELD_SETS = (  # in order of preference
    ("call_bid", "call_ask", "put_bid", "put_ask"),
    ("call_settlement", "put_settlement"),
    ("bid", "ask"),
    ("settlement",),
    ("price",),
)
_TYPE_CODES = frozendict(C="C", CALL="C", CALLS="C", CE="C", P="P", PUT="P", PUTS="P", PE="P")
_STANDARD_FLAGS = NULL_TOKENS | {"0", "0.0", "FALSE"}
_STANDARD_SIZES = NULL_TOKENS | {"100", "REGULAR", "-99"}
_AM_SETTLED_FLAGS = frozenset({"1", "1.0", "TRUE", "Y", "YES", "AM"})
_AM_SETTLED_ROOTS = frozenset({"SPX", "NDX", "RUT", "DJX"})  # the PM-settled roots are SPXW, NDXP, RUTW and DJXW
_BLOOMBERG_OPTION_SUFFIX_PATTERN = r"( [A-Z]{2})? \d+/\d+(/\d+)? [CP][\d.]+( [A-Z]+)?$"  # USO US 03/21/25 C58 Equity
_STRIKE_WITH_TYPE_PATTERN = r"(?i)^(?P<strike>.*\d)\s*(?P<type>[CP]E?)\s*$"


def get_price_fields(table: RawTable) -> tuple[str, ...]:
    """Return the most preferred set of price fields that `table` has."""
    return next(fields for fields in _PRICE_FIELD_SETS if all(field in table for field in fields))


def is_side_by_side(table: RawTable) -> bool:
    """Return whether each row contains both a call and a put."""
    return get_price_fields(table)[0].startswith("call")


def derive_contract_fields(table: RawTable) -> None:
    """Add the missing expiry, type and strike fields, from strikes such as 97.50C or from option symbols."""
    if "underlying" in table and matches_any(table, "underlying", OCC_SUFFIX_PATTERN):  # such as `ticker`
        if not has_option_symbols(table, "symbol"):
            table.set_column("symbol", table.data["underlying"], table.headers["underlying"])
        table.drop_column("underlying")
    elif "underlying" in table and matches_any(table, "underlying", _BLOOMBERG_OPTION_SUFFIX_PATTERN):
        texts, codes = factorize_text(table.data["underlying"], remove_pattern=_BLOOMBERG_OPTION_SUFFIX_PATTERN)
        table.set_column("underlying", pa.DictionaryArray.from_arrays(codes, texts), table.headers["underlying"])
    if is_side_by_side(table):
        return
    if "strike" in table:
        _split_strike_suffix(table)
    missing_fields = {field for field in ("expiry", "type", "strike") if field not in table}
    if "type" in table and "type" not in table.layout.mapped_fields and not _has_option_types(table):
        missing_fields.add("type")  # `side` can be a trade's aggressor, and `type` the kind of security
    for source, parse_symbols in [
        ("symbol", parse_occ_symbols),
        ("contract", parse_occ_symbols),
        ("symbol", parse_futures_option_symbols),
        ("contract", parse_futures_option_symbols),
        ("underlying", parse_futures_option_symbols),
    ]:
        if missing_fields and source in table:
            texts, codes = factorize_text(table.data[source])
            columns = parse_symbols(texts)
            if table.has_any_row(np.asarray(columns["type"].is_valid())[codes]):
                for field in sorted(missing_fields & columns.keys()):
                    table.set_column(field, columns[field].dictionary_encode().take(codes), table.headers[source])
                break
    if absent_fields := [field for field in ("type", "strike") if field not in table]:
        raise InputError(
            f"{table.source_name}: there is no column for {', '.join(absent_fields)}, and no OCC symbols or CME "
            "option symbols. Export the missing columns, or map your column names in the setting data.columns."
        )


def _has_option_types(table: RawTable) -> bool:
    type_codes = {*_TYPE_CODES, *table.layout.type_codes}
    return table.has_sample_match("type", type_codes.__contains__)


def _split_strike_suffix(table: RawTable) -> None:
    if not matches_any(table, "strike", _STRIKE_WITH_TYPE_PATTERN):
        return
    texts, header = table.data["strike"].cast(pa.string()), table.headers["strike"]
    strike, option_type = compute.extract_regex(texts, _STRIKE_WITH_TYPE_PATTERN).flatten()
    table.set_column("strike", compute.coalesce(strike, texts), header)
    if "type" not in table:
        table.set_column("type", option_type, header)


def parse_call_mask(table: RawTable, cells: pa.Table, rows: IntArray) -> BoolArray:
    """Return a mask of the calls in `cells`, which contains the `rows` of `table`. Unknown types are row errors."""
    type_codes = {**_TYPE_CODES, **table.layout.type_codes}
    types = map_text(cells["type"], lambda text: np.int8({"C": 1, "P": 0}.get(type_codes.get(text, ""), -1)))
    table.reject_rows("type", rows[types < 0], "C, P, call or put")
    return np.asarray(types == 1)


def classify_contracts(cells: pa.Table) -> tuple[BoolArray, BoolArray]:
    """Return masks of the non-standard contracts (by flag, size or root ending in a digit) and the AM-settled ones."""
    is_nonstandard, is_am_settled = np.zeros(cells.num_rows, dtype=bool), np.zeros(cells.num_rows, dtype=bool)
    fields = cells.column_names
    if "flag" in fields:
        is_nonstandard |= ~map_text(cells["flag"], _STANDARD_FLAGS.__contains__)
    if "size" in fields:
        is_nonstandard |= ~map_text(cells["size"], _STANDARD_SIZES.__contains__, remove_pattern=r"[.,]0*$")
    if "symbol" in fields or "underlying" in fields:
        roots, codes = factorize_roots(cells["symbol" if "symbol" in fields else "underlying"])
        is_nonstandard |= np.array(["symbol" in fields and root[-1:].isdigit() for root in roots])[codes]
        is_am_settled = np.array([root.lstrip("^$_") in _AM_SETTLED_ROOTS for root in roots])[codes]
    if "morning" in fields:
        is_am_settled = map_text(cells["morning"], _AM_SETTLED_FLAGS.__contains__)
    return is_nonstandard, is_am_settled
