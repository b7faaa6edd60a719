"""The unparsed table of one file or frame, with its row errors, and text operations on its columns.

Dates, option types and symbols repeat, so columns are factorized and each distinct value is parsed once.
"""

import logging
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from pyarrow import compute

from oilkernel.core.errors import InputError
from oilkernel.core.validation import BoolArray, IntArray
from oilkernel.market.io.layouts import Layout
from oilkernel.market.metadata import InputFileMetadata

NULL_TOKENS = frozenset({"", ".", "-", "--", "NA", "N/A", "N.A.", "#N/A", "<NA>", "NAN", "NAT", "NULL", "NONE"})
TOLERATED_ERROR_COUNT, TOLERATED_ERROR_FRACTION = 10, 0.01

_SAMPLE_ROW_COUNT = 100
_LOGGER = logging.getLogger(__name__)


class BatchMismatchError(InputError):
    """A batch whose result could differ from that of its members, which the reader then parses separately."""


@dataclass
class RawTable:
    """The columns of one file, worksheet or frame that match a layout, named by field."""

    source_name: str
    layout: Layout
    headers: dict[str, str]
    """The file's column header for each field."""
    data: pa.Table
    first_line_number: int
    preamble: str = ""
    """The text above the header."""
    ragged_lines: dict[int, str] = field(default_factory=dict)
    """The error (empty for a blank line) by line number, for lines with a wrong field count. They are not in `data`."""
    row_errors: dict[int, str] = field(default_factory=dict)
    """The error by row index, for the unreadable rows of `data`."""
    footer: str = ""
    """The vendor's note below the data."""
    members: Sequence[RawTable] = ()
    """For a batch, the tables that it concatenates."""

    def __contains__(self, name: str) -> bool:
        return name in self.headers

    def raise_if_batch(self) -> None:
        """Raise `BatchMismatchError` if this table is a batch."""
        if self.members:
            raise BatchMismatchError(f"{self.source_name}: the tables of this batch must be parsed separately")

    def get_member_starts(self) -> IntArray:
        """Return the index of the first row of each member of a batch, or [0] for another table."""
        return np.cumsum([0, *(member.data.num_rows for member in self.members[:-1])])

    def get_common_result(self, member_results: BoolArray) -> bool:
        """Return the value that all `member_results` have, or raise `BatchMismatchError` if they differ."""
        if member_results.any() != member_results.all():
            self.raise_if_batch()
        return bool(member_results[0])

    def has_any_row(self, row_mask: BoolArray) -> bool:
        """Return whether `row_mask` selects any row. The members of a batch must agree."""
        if not self.members:
            return bool(row_mask.any())
        return self.get_common_result(np.logical_or.reduceat(row_mask, self.get_member_starts()))

    def raise_if_members_differ(self, row_mask: BoolArray) -> None:
        """Raise `BatchMismatchError` if `row_mask` selects rows of some members of a batch, but not of all."""
        self.has_any_row(row_mask)

    def count_sample_matches(self, name: str, predicate: Callable[[str], object]) -> IntArray:
        """Count the cells of the field `name` that satisfy `predicate`, in the first rows of each member or the table.

        `predicate` receives normalized text, as in `map_text`.
        """
        row_counts = np.array([table.data.num_rows for table in self.members or [self]])
        sample_counts = np.minimum(row_counts, _SAMPLE_ROW_COUNT)
        if self.members:
            run_lengths = np.column_stack([sample_counts, row_counts - sample_counts]).ravel()
            cells = self.data[name].filter(np.repeat(np.tile([True, False], len(row_counts)), run_lengths))
        else:
            cells = self.data[name][:_SAMPLE_ROW_COUNT]
        is_match = map_text(cells.cast(pa.string()), lambda text: bool(predicate(text)))
        member_indices = np.repeat(np.arange(len(row_counts)), sample_counts)
        return np.bincount(member_indices[is_match], minlength=len(row_counts))

    def has_sample_match(self, name: str, predicate: Callable[[str], object]) -> bool:
        """Return whether any of the first cells of `name` satisfies `predicate`. The members of a batch must agree."""
        return self.get_common_result(self.count_sample_matches(name, predicate) > 0)

    def set_column(self, name: str, column: pa.Array | pa.ChunkedArray, header: str) -> None:
        """Add or replace the field `name`, with values derived from the file's column `header`."""
        self.drop_column(name)
        self.data = self.data.append_column(name, column)
        self.headers[name] = header

    def drop_column(self, name: str) -> None:
        """Remove the field `name`, if present."""
        if self.headers.pop(name, None) is not None:
            self.data = self.data.drop_columns(name)

    def select_cells(self, names: Iterable[str], rows: IntArray) -> pa.Table:
        """Return the fields in `names` that are present, at the sorted row indices `rows`."""
        cells = self.data.select([name for name in names if name in self])
        if len(rows) == self.data.num_rows:
            return cells
        row_mask = np.zeros(self.data.num_rows, dtype=bool)
        row_mask[rows] = True
        return cells.filter(row_mask)

    def search_preamble(self, name: str) -> str | None:
        """Return the value of the field `name` in the text above the header, or None."""
        pattern = self.layout.preamble_patterns.get(name)
        match = re.search(pattern, self.preamble, re.IGNORECASE) if pattern else None
        return match[1] if match else None

    def reject_rows(self, name: str, rows: IntArray, expected: str) -> None:
        """Record that the field `name` is not `expected` in `rows`; raise `InputError` above the error tolerance."""
        if len(rows):
            self.raise_if_batch()
        row_count = self.data.num_rows + len(self.ragged_lines)
        max_errors = min(max(TOLERATED_ERROR_COUNT, int(TOLERATED_ERROR_FRACTION * row_count)), row_count // 2)
        error_count = sum(map(bool, self.ragged_lines.values())) + len(self.row_errors) + len(rows)
        for row in rows[: 1 if error_count > max_errors else None].tolist():
            value = self.data[name][row].as_py() or ""
            self.row_errors.setdefault(row, f"column '{self.headers[name]}' has {value!r}, which is not {expected}")
        if error_count > max_errors:
            raise InputError(
                f"{self.source_name}: {error_count:,} of {row_count:,} rows are unreadable; at most {max_errors:,} are "
                f"tolerated. For example, {self._format_errors()[0]}. Correct the file, or export it again."
            )

    def is_readable(self, rows: IntArray) -> BoolArray:
        """Return a mask of the `rows` that have no recorded error."""
        return ~np.isin(rows, list(self.row_errors)) if self.row_errors else np.ones(len(rows), dtype=bool)

    def list_errors(self) -> list[str]:
        """Return one message for each unreadable row, with the source name and line number."""
        return [f"{self.source_name}, {error}" for error in self._format_errors()]

    def log_errors(self) -> None:
        """Warn of the unreadable rows, if there are any."""
        if errors := self._format_errors():
            examples = "; ".join(errors[:TOLERATED_ERROR_COUNT])
            _LOGGER.warning("%s: unreadable rows dropped: %d (%s)", self.source_name, len(errors), examples)

    def build_metadata(self, kind: str, units: str, simulated: bool = False) -> InputFileMetadata:
        """Return the record of how this table was read, and log its unreadable rows."""
        self.log_errors()
        return InputFileMetadata(
            kind=kind,
            name=self.source_name,
            layout=self.layout.name,
            units=units,
            columns=self.headers,
            unreadable=self.list_errors(),
            simulated=simulated,
        )

    def _format_errors(self) -> list[str]:
        if not self.row_errors and not self.ragged_lines:
            return []
        # The number of rows of `data` that precede each ragged line.
        offsets = np.array(sorted(self.ragged_lines)) - self.first_line_number - np.arange(len(self.ragged_lines))
        errors_by_line = {
            self.first_line_number + row + int(np.searchsorted(offsets, row, "right")): error
            for row, error in self.row_errors.items()
        }
        return [f"row {line}: {error}" for line, error in sorted((errors_by_line | self.ragged_lines).items()) if error]


def factorize_cells(column: pa.ChunkedArray) -> tuple[pa.Array, Callable[[np.ndarray], np.ndarray]]:
    """Return the values of `column` as text, with few repeats, and a function that expands results for them to rows.

    A null is the last value. The function needs no array of codes, which would be larger than the encoded column.
    """
    chunks = [] if pa.types.is_null(column.type) else compute.dictionary_encode(column).chunks
    if not pa.types.is_dictionary(column.type):  # its chunks now share one dictionary
        chunks = [pa.chunked_array(chunks).combine_chunks()] if chunks else []
    values = pa.concat_arrays([*(chunk.dictionary.cast(pa.string()) for chunk in chunks), pa.nulls(1, pa.string())])

    def expand_to_rows(results: np.ndarray) -> np.ndarray:
        if not chunks:
            return np.repeat(results, len(column), axis=0)
        expanded, row, offset = np.empty(len(column), results.dtype), 0, 0
        for chunk in chunks:
            indices = chunk.indices.cast(pa.int32()).fill_null(-1) if chunk.indices.null_count else chunk.indices
            results[offset:].take(indices.to_numpy(), out=expanded[row : row + len(chunk)], mode="wrap")
            row, offset = row + len(chunk), offset + len(chunk.dictionary)
        return expanded

    return values, expand_to_rows


def factorize_text(column: pa.ChunkedArray, *, remove_pattern: str | None = None) -> tuple[pa.Array, IntArray]:
    """Return the distinct values (trimmed, upper case, without `remove_pattern`) and each row's index into them."""
    values, expand_to_rows = factorize_cells(column)
    texts, codes = _normalize_text(values, remove_pattern)
    return texts, expand_to_rows(codes)


def _normalize_text(values: pa.Array, remove_pattern: str | None) -> tuple[pa.Array, IntArray]:
    encoded = values.fill_null("").dictionary_encode()
    values, codes = encoded.dictionary, encoded.indices.to_numpy()
    if not compute.all(compute.string_is_ascii(values)).as_py():  # such as full-width digits and no-break spaces
        values = pa.array([unicodedata.normalize("NFKC", text) for text in values.to_pylist()])
    texts = compute.utf8_upper(compute.utf8_trim(values, " \t\"'"))
    texts = compute.if_else(compute.starts_with(texts, "#N/A"), "#N/A", texts)  # Bloomberg appends the reason
    if remove_pattern:
        texts = compute.replace_substring_regex(texts, remove_pattern, "")
    merged = texts.dictionary_encode()
    return merged.dictionary, merged.indices.to_numpy()[codes]


def map_text(
    column: pa.ChunkedArray, convert: Callable[[str], object], remove_pattern: str | None = None
) -> np.ndarray:
    """Apply `convert` to the normalized text of each row, calling it once per distinct value."""
    values, expand_to_rows = factorize_cells(column)
    texts, codes = _normalize_text(values, remove_pattern)
    return expand_to_rows(np.array([convert(text) for text in texts.to_pylist()])[codes])


def sample_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return the first rows as text, to detect the column's format in constant time."""
    return column[:_SAMPLE_ROW_COUNT].cast(pa.string())
