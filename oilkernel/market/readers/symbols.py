"""Parsing of option symbols and tickers, and identification of each row's underlying."""

import re
from collections import Counter
from string import digits

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from oilkernel.core.errors import InputError
from oilkernel.core.formatting import format_list
from oilkernel.core.validation import IntArray
from oilkernel.market.io.option_symbols import FUTURES_OPTION_PATTERN, OCC_SUFFIX_PATTERN
from oilkernel.market.io.raw_table import NULL_TOKENS, RawTable, factorize_text
from oilkernel.market.readers.cme_products import get_futures_code

SIMULATED_TICKER = "SIMULATED"
"""The ticker in the simulator's files. It labels their results as simulated, whichever command reads them."""

_ROOT_AFFIX_PATTERN = rf"^O:|\s*{OCC_SUFFIX_PATTERN}"
_ROOT_PATTERN = re.compile(r"[\^$_]?[A-Z]+\d?")
_TICKER_ALIASES = frozendict(
    SPXW="SPX", SPXQ="SPX", SPXPM="SPX", GSPC="SPX", NDXP="NDX", RUTW="RUT", VIXW="VIX", DJXW="DJX"
)


def normalize_ticker(text: str) -> str:
    """Return the canonical ticker: SPX for `^gspc` or `SPXW`."""
    ticker = text.strip().upper().lstrip("^$_").removesuffix(".0")
    return _TICKER_ALIASES.get(ticker, ticker)


def factorize_roots(symbols: pa.ChunkedArray) -> tuple[list[str], IntArray]:
    """Return the distinct roots (empty unless a symbol is an OCC symbol or a root) and each row's index into them."""
    texts, codes = factorize_text(symbols, remove_pattern=_ROOT_AFFIX_PATTERN)
    return [text if _ROOT_PATTERN.fullmatch(text) else "" for text in texts.to_pylist()], codes


def parse_occ_symbols(symbols: pa.Array) -> dict[str, pa.Array]:
    """Return the `expiry`, `type` and `strike` that OCC symbols encode; null for other symbols."""
    year, month, day, option_type, strike = compute.extract_regex(symbols, OCC_SUFFIX_PATTERN).flatten()
    return {
        "expiry": compute.binary_join_element_wise("20", year, month, day, ""),
        "type": option_type,
        "strike": compute.divide(strike.cast(pa.float64()), 1000.0),
    }


def parse_futures_option_symbols(symbols: pa.Array) -> dict[str, pa.Array]:
    """Return the `type` and `strike` that symbols such as `LOK5 C6800` encode; null for other symbols."""
    option_type, strike, strike_2, type_2 = compute.extract_regex(symbols, FUTURES_OPTION_PATTERN).flatten()
    return {  # the unmatched alternative's groups are empty
        "type": compute.binary_join_element_wise(option_type, type_2, ""),
        "strike": compute.binary_join_element_wise(strike, strike_2, "").cast(pa.float64()),
    }


def factorize_underlyings(table: RawTable) -> tuple[list[str], IntArray]:
    """Return the underlyings' tickers (empty where a row has none) and each row's index into them."""
    if "underlying" not in table and "symbol" in table:
        tickers, codes = _extract_tickers_from_symbols(table)
        if "underlying_id" not in table or table.has_any_row((np.array(tickers) != "")[codes]):
            return tickers, codes
    for field in ("underlying", "underlying_id"):
        if field in table:
            texts, codes = factorize_text(table.data[field])
            return ["" if text in NULL_TOKENS else normalize_ticker(text) for text in texts.to_pylist()], codes
    return [""], np.zeros(table.data.num_rows, dtype=np.int8)


def _extract_tickers_from_symbols(table: RawTable) -> tuple[list[str], IntArray]:
    texts, codes = factorize_text(table.data["symbol"], remove_pattern=_ROOT_AFFIX_PATTERN)
    names = ["" if text in NULL_TOKENS else text for text in texts.to_pylist()]
    is_root = _ROOT_PATTERN.fullmatch
    use_other_names = not all(is_root(name) for name in names if name) and _symbols_identify_underlyings(table, codes)
    tickers = [name.rstrip(digits) if is_root(name) else name if use_other_names else "" for name in names]
    return list(map(normalize_ticker, tickers)), codes


def _symbols_identify_underlyings(table: RawTable, symbol_codes: IntArray) -> bool:
    """Return whether symbols such as 510050 or BRK.B identify underlyings, rather than contracts or expiries."""
    table.raise_if_batch()

    def count_pairs(field: str) -> int:
        values, value_codes = factorize_text(table.data[field])
        return len(pd.unique(symbol_codes.astype(np.int64) * len(values) + value_codes))

    symbol_count = np.count_nonzero(np.bincount(symbol_codes))
    if count_pairs("strike") < 3 * symbol_count:  # a dividend adjustment can give one contract a second strike
        return False
    if "expiry" not in table or symbol_count == 1:
        return True
    return not count_pairs("expiry") == symbol_count == len(compute.unique(table.data["expiry"].cast(pa.string())))


def count_rows_by_ticker(tickers: list[str], codes: IntArray) -> Counter[str]:
    """Return the row count of each non-empty ticker that `codes` refers to."""
    row_counts: Counter[str] = Counter()
    for ticker, count in zip(tickers, np.bincount(codes, minlength=len(tickers)).tolist(), strict=True):
        if ticker and count:
            row_counts[ticker] += count
    return row_counts


def select_underlying(row_counts: Counter[str], requested: str | None, source_name: str) -> str:
    """Return the `requested` ticker, or else the only one in `row_counts`. Return "" if there is neither."""
    if not row_counts or (requested is None and len(row_counts) == 1):
        return normalize_ticker(requested or "".join(row_counts))
    if requested is not None and normalize_ticker(requested) in row_counts:
        return normalize_ticker(requested)
    problem = "there are several underlyings" if requested is None else f"there is no {requested}, only"
    raise InputError(
        f"{source_name}: {problem}: {format_ticker_counts(row_counts)}. Select one with the setting data.underlying."
    )


def format_ticker_counts(row_counts: Counter[str]) -> str:
    """Format the 20 most frequent tickers with their row counts."""
    return format_list((f"{ticker} ({count:,} rows)" for ticker, count in row_counts.most_common()), 20)


def is_ticker_variant(name: str, underlying: str) -> bool:
    """Return whether a vendor's `name` can denote `underlying`: USO.US or AMEX:USO for USO, CL=F or CLc1 for CL."""
    stem = re.split(r"[\W_]", underlying)[0]
    stems = "|".join(map(re.escape, {stem, get_futures_code(stem)}))
    return any(re.fullmatch(rf"({stems})([A-Z]?\d+)?", normalize_ticker(token)) for token in re.split(r"[\W_]", name))
