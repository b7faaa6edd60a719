"""Parsing of numbers with either decimal mark and any thousands separator."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from oilkernel.core.errors import InputError
from oilkernel.core.validation import BoolArray, FloatArray, IntArray
from oilkernel.market.io.raw_table import NULL_TOKENS, RawTable, factorize_cells, factorize_text, map_text

MISSING_VALUE_CODE = -99.99  # used by OptionMetrics and Kenneth French's data library

_IGNORED_CHARACTERS_PATTERN = r"[\s$€£¥%]|S$"  # Barchart appends an s to settlement prices
_SWISS_THOUSANDS_PATTERN = r"['’](\d{3})"
_EIGHTHS_PATTERN = r"^(?P<whole>\d+)[-'’](?P<eighths>[0-7])$"  # grain prices: 72-3 and 72'3 are 72 3/8
_BOND_FRACTION_PATTERN = r"^\d+[-'’]\d\d$"
_NEGATIVE_PATTERN = r"^(?:[−–](.*)|\((.+)\)|(.*\d)-)$"  # Unicode minus or dash, parentheses, trailing minus
_NUMBER_PATTERN = r"^[-+]?((\d+|[1-9]\d{{0,2}}(\{thousands}\d{{3}})+)(\{decimal}\d*)?|\{decimal}\d+)(E[-+]?\d+)?$"
_SEPARATORS = frozendict(point=(".", ","), comma=(",", "."))  # (decimal, thousands) by decimal mark


def parse_number_columns(
    table: RawTable, fields: Sequence[str], cells: pa.Table, rows: IntArray, decimal_mark: str | None
) -> dict[str, FloatArray]:
    """Parse the `fields` that are present in `cells`, which contains the `rows` of `table`.

    Blank and invalid cells become NaN, and invalid ones are recorded as row errors. If `decimal_mark` is None, it is
    inferred.
    """
    numbers, text_columns = {}, {}
    for field in filter(table.__contains__, fields):
        column = cells[field]
        if pa.types.is_float64(column.type) or pa.types.is_integer(column.type):
            numbers[field] = column.cast(pa.float64()).to_numpy()
        else:
            text_columns[field] = column  # through text, a float32 0.55 becomes the float64 0.55
    if decimal_mark != "comma":
        with suppress(pa.ArrowInvalid):
            numbers |= {field: _parse_plain_numbers(column) for field, column in text_columns.items()}
            text_columns = {}
    if text_columns:
        factorized = {field: _factorize_number_text(column) for field, column in text_columns.items()}
        # A filtered column's dictionary still has the values of the other rows.
        used_texts = [texts.take(pd.unique(codes)) for texts, codes in factorized.values()]
        decimal_mark = decimal_mark or _infer_decimal_mark(table, pa.concat_arrays(used_texts))
        for field in text_columns:
            texts, codes = factorized.pop(field)
            numbers[field] = _parse_numbers(texts, decimal_mark)[codes]
    for field, values in numbers.items():
        is_invalid = np.isinf(values)
        table.reject_rows(field, rows[is_invalid], _describe_expected_number(cells[field], is_invalid))
        numbers[field] = np.require(values, requirements="W")
        numbers[field][is_invalid | (values == MISSING_VALUE_CODE)] = np.nan
    return numbers


def _parse_plain_numbers(column: pa.ChunkedArray) -> FloatArray:
    """Parse unformatted numbers, the fast path, or raise `pa.ArrowInvalid`."""
    texts, expand_to_rows = factorize_cells(column)
    return expand_to_rows(texts.cast(pa.float64()).to_numpy(zero_copy_only=False))


def _describe_expected_number(column: pa.ChunkedArray, is_invalid: BoolArray) -> str:
    if is_invalid.any() and re.match(_BOND_FRACTION_PATTERN, str(column[int(is_invalid.argmax())]).strip()):
        return "a number (convert 32nds and 64ths to decimals; only eighths are read)"
    return "a number"


def has_percent_sign(column: pa.ChunkedArray) -> BoolArray:
    """Return a mask of the cells with a percent sign, which `parse_number_columns` ignores: 1.5% parses as 1.5."""
    return map_text(column, lambda text: "%" in text)


def _factorize_number_text(column: pa.ChunkedArray) -> tuple[pa.Array, IntArray]:
    """Factorize `column`, removing currency and percent signs and normalizing the notation of negative numbers."""
    texts, codes = factorize_text(column, remove_pattern=_IGNORED_CHARACTERS_PATTERN)
    texts = compute.replace_substring_regex(texts, _SWISS_THOUSANDS_PATTERN, r"\1")
    return compute.replace_substring_regex(texts, _NEGATIVE_PATTERN, r"-\1\2\3"), codes


def _is_number(texts: pa.Array, decimal_mark: str) -> pa.Array:
    decimal, thousands = _SEPARATORS[decimal_mark]
    return compute.match_substring_regex(texts, _NUMBER_PATTERN.format(decimal=decimal, thousands=thousands))


def _parse_numbers(texts: pa.Array, decimal_mark: str) -> FloatArray:
    """Parse `texts`, returning NaN for a null token and infinity for any other text that is not a number."""
    decimal, thousands = _SEPARATORS[decimal_mark]
    normalized = compute.replace_substring(compute.replace_substring(texts, thousands, ""), decimal, ".")
    sentinels = compute.if_else(compute.is_in(texts, pa.array(list(NULL_TOKENS))), "nan", "inf")
    decimals = compute.if_else(_is_number(texts, decimal_mark), normalized, sentinels).cast(pa.float64())
    whole, eighths = (part.cast(pa.float64()) for part in compute.extract_regex(texts, _EIGHTHS_PATTERN).flatten())
    return np.asarray(compute.coalesce(compute.add(whole, compute.divide(eighths, 8.0)), decimals))


def _infer_decimal_mark(table: RawTable, texts: pa.Array) -> str:
    """Return the decimal mark with which more of `texts` are valid numbers."""
    valid_with_point, valid_with_comma = (np.asarray(_is_number(texts, mark)) for mark in _SEPARATORS)
    has_point, has_comma = (np.asarray(compute.match_substring(texts, mark)) for mark in ".,")
    ambiguous = texts.filter(valid_with_point & valid_with_comma & has_comma)
    suggests_point = valid_with_point & (has_point | has_comma)
    if len(ambiguous) or (suggests_point.any() and (valid_with_comma & ~valid_with_point).any()):
        table.raise_if_batch()  # a member could infer another mark, or none
    if valid_with_point.sum() != valid_with_comma.sum():
        return "point" if valid_with_point.sum() > valid_with_comma.sum() else "comma"
    if len(ambiguous):
        raise InputError(
            f"{table.source_name}: the comma in '{ambiguous[0]}' could be a decimal mark or a thousands separator. "
            "Set data.decimal_mark to comma or point."
        )
    return "point"
