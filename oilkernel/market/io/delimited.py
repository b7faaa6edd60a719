"""Reading of delimited text, with detection of the separator and of the header row."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import batched, chain, islice
from typing import IO, Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from oilkernel.core.errors import InputError
from oilkernel.market.io.header import MAX_HEADER_LINES, Header, TextRows, find_header
from oilkernel.market.io.layouts import InputSchema
from oilkernel.market.io.raw_table import RawTable
from oilkernel.market.options import UTF_8

SEPARATORS = ",;\t|"
MAX_HEADER_BYTES = 1 << 16
MAX_RAGGED_LINES = 1_000_000
BLOCK_SIZE = 1 << 22  # in bytes, or in characters of decoded text

_FOOTER_PREFIX = "Downloaded from"
_NEWLINE_PATTERN = re.compile(r"\r\n?|\n")
_LINES_PER_BLOCK = 1 << 15
_THREAD_BLOCK_BYTES = 1 << 20
_TEXT_TYPE = pa.dictionary(pa.int32(), pa.string())

type StreamOpener = Callable[[], AbstractContextManager[IO[bytes]]]


def read_delimited(source_name: str, schema: InputSchema, open_stream: StreamOpener, encoding: str) -> list[RawTable]:
    """Read the columns of a delimited file that match `schema`, as text. `open_stream` is called once per pass."""
    with open_stream() as stream:
        head = stream.read(MAX_HEADER_BYTES).decode(encoding, "replace").removeprefix("\ufeff")
    lines = _NEWLINE_PATTERN.split(head, MAX_HEADER_LINES)
    lines = lines[: MAX_HEADER_LINES if lines[-1] else -1]
    encoding_message = (
        f"{source_name}: the file is not {encoding.upper()} text. Specify its encoding, such as utf-16 or cp1252, in "
        f"the setting data.encoding, or in data.encoding.{schema.input_kind} if your other files differ. "
        "A spreadsheet must be saved as .xlsx."
    )
    if "\0" in head or (len(lines) == 1 and encoding != UTF_8):
        raise InputError(encoding_message)
    tokenizations = [_LazyRows(lines, separator) for separator in SEPARATORS]
    try:
        header = find_header(source_name, schema, *tokenizations)
    except InputError as error:
        raise type(error)(f"{error} {encoding_message}") if "\ufffd" in head else error from None
    # An undecodable header is harmless unless it could name an extra column or a missing date column.
    missing_date_fields = {"date", "expiry"} & {*schema.key_fields.split()} - {*header.fields.values()}
    if (schema.reads_extra_columns or missing_date_fields) and "\ufffd" in "".join(header.cells):
        raise InputError(encoding_message)

    separator, data_lines = SEPARATORS[header.tokenization_index], lines[len(header.leading_rows) :]
    if not data_lines and len(lines) < MAX_HEADER_LINES:
        return []
    parser = _DelimitedParser(header, separator, _count_columns(header.cells, _LazyRows(data_lines, separator)))
    try:
        columns = parser.read(open_stream, encoding)
    except (UnicodeError, pa.ArrowInvalid) as error:
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise InputError(encoding_message) from None
        raise
    tables = header.build_tables(source_name, columns, len(header.leading_rows) + 1)
    return [replace(table, ragged_lines=parser.ragged_lines, footer=parser.footer) for table in tables]


@dataclass
class _LazyRows(Sequence[list[str]]):
    """The cells of `lines`, split on access, since the first line with the first separator is usually the header."""

    lines: list[str]
    separator: str

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return list(_LazyRows(self.lines[index], self.separator))
        return next(csv.reader([self.lines[index]], delimiter=self.separator, skipinitialspace=True), [])


def _count_columns(header_cells: Sequence[str], rows: TextRows) -> int:
    """Return the header's cell count, or the rows' if only one of the two has trailing separators."""
    named_count = max(index for index, cell in enumerate(header_cells) if cell.strip()) + 1
    length = None
    for row in rows:
        if len(row) > 1:
            length = length or len(row)
            is_padded = len(row) >= named_count and not "".join(row[named_count:]).strip()
            if len(row) != length or length == len(header_cells) or not is_padded:
                return len(header_cells)
    return length or len(header_cells)


def _read_blocks(stream: IO[bytes], encoding: str) -> Iterator[bytes]:
    """Yield the text of `stream` as UTF-8, in blocks of whole lines."""
    blocks: Iterable[bytes] = iter(partial(stream.read, BLOCK_SIZE), b"")
    if encoding != UTF_8:
        blocks = map(str.encode, codecs.iterdecode(blocks, encoding))
    pending = b""
    for block in blocks:
        end = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1  # a final CR could be half of a CRLF
        if end:
            yield pending + block if end == len(block) else b"".join([pending, memoryview(block)[:end]])
            pending = b""
        pending += block[end:]
    if pending:
        yield pending


def _count_lines(block: bytes) -> int:
    newline_count = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))) or block.count(b"\r")
    return newline_count + (not block.endswith((b"\n", b"\r")))


def _narrow_indices(column: pa.ChunkedArray) -> pa.DictionaryArray:
    """Return the dictionary-encoded `column` as one array, with the narrowest index type."""
    array = column.combine_chunks()
    indices = array.indices.to_numpy().astype(np.min_scalar_type(-len(array.dictionary) - 1))
    return pa.DictionaryArray.from_arrays(indices, array.dictionary, safe=False)


def _join_chunks(arrays: list[pa.Array]) -> pa.ChunkedArray:
    """Join dictionary arrays, whose index types must be equal."""
    widest = max((array.type for array in arrays), key=lambda type_: type_.bit_width, default=_TEXT_TYPE)
    return pa.chunked_array([array if array.type == widest else array.cast(widest) for array in arrays], widest)


def _ends_in_quoted_cell(block: bytes) -> bool:
    """Return whether the last line of `block` has an unclosed quotation mark, which the line count can't reveal."""
    return _has_unclosed_quote(block[block.rfind(b"\n", 0, -1) + 1 :].decode(errors="replace"))


def _has_unclosed_quote(line: str) -> bool:
    return line.count('"') % 2 == 1


class _MultilineCellError(Exception):
    """A quoted cell that spans several lines."""


@dataclass
class _DelimitedParser:
    """A parser that converts each line below the header to a table row or an entry of `ragged_lines`.

    It holds one block of text at a time. Every column is dictionary-encoded, which takes one or two bytes a cell.
    """

    header: Header
    separator: str
    column_count: int
    ragged_lines: dict[int, str] = field(default_factory=dict)
    footer: str = ""
    _line_count: int = 0
    """The number of lines before the current block."""

    def read(self, open_stream: StreamOpener, encoding: str) -> dict[int, pa.ChunkedArray]:
        """Return the columns by index. If a quoted cell spans several lines, repair the quoting and parse again."""
        with suppress(_MultilineCellError), open_stream() as stream:
            return self._parse_blocks(_read_blocks(stream, encoding), check_quoting=True)
        with open_stream() as stream:
            lines = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
            repaired = chain(list(islice(lines, len(self.header.leading_rows))), self._repair_quoting(lines))
            texts = map("".join, batched(filter(None, repaired), _LINES_PER_BLOCK, strict=False))
            return self._parse_blocks((text.encode(errors="surrogateescape") for text in texts), check_quoting=False)

    def _parse_blocks(self, blocks: Iterable[bytes], check_quoting: bool) -> dict[int, pa.ChunkedArray]:
        self.ragged_lines, self._line_count = {}, 0
        chunks: dict[int, list[pa.Array]] = {index: [] for index in self.header.fields}
        for block in blocks:
            if block == codecs.BOM_UTF8:  # an appended empty file, which Arrow rejects
                continue
            skip_count, ragged_count = 0 if self._line_count else len(self.header.leading_rows), len(self.ragged_lines)
            may_span_lines = check_quoting and b'"' in block
            try:
                data = self._parse_block(block, skip_count)
            except pa.ArrowInvalid:
                if may_span_lines:
                    raise _MultilineCellError from None
                raise
            parsed_count = skip_count + data.num_rows + len(self.ragged_lines) - ragged_count
            if may_span_lines and (parsed_count != _count_lines(block) or _ends_in_quoted_cell(block)):
                raise _MultilineCellError
            self._line_count += parsed_count
            is_small_file = bool(skip_count) and len(block) <= _THREAD_BLOCK_BYTES
            for arrays, column in zip(chunks.values(), data.columns, strict=True):
                arrays += column.chunks if is_small_file else [_narrow_indices(column)]
        return {index: _join_chunks(arrays) for index, arrays in chunks.items()}

    def _parse_block(self, block: bytes, skip_count: int) -> pa.Table:
        column_types = dict.fromkeys(map(str, self.header.fields), _TEXT_TYPE)
        read_options = arrow_csv.ReadOptions(
            block_size=_THREAD_BLOCK_BYTES, skip_rows=skip_count, column_names=map(str, range(self.column_count))
        )
        parse_options = arrow_csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False)
        convert_options = arrow_csv.ConvertOptions(
            include_columns=list(column_types), column_types=column_types, check_utf8=not block.isascii()
        )
        if len(block) > _THREAD_BLOCK_BYTES:
            with suppress(pa.ArrowInvalid):  # threads are faster, but report no line number for a ragged line
                return arrow_csv.read_csv(pa.BufferReader(block), read_options, parse_options, convert_options)
        read_options.block_size = len(block) + 1  # a row can't span Arrow's blocks
        read_options.use_threads, parse_options.invalid_row_handler = False, self._skip_ragged_line
        return arrow_csv.read_csv(pa.BufferReader(block), read_options, parse_options, convert_options)

    def _skip_ragged_line(self, row: arrow_csv.InvalidRow) -> str:
        text = row.text.strip(SEPARATORS + ' "\x1a')
        if is_footer := text.startswith(_FOOTER_PREFIX):
            self.footer = text
        is_blank = is_footer or not text
        message = f"it has {row.actual_columns} fields, not {row.expected_columns}"
        self.ragged_lines[self._line_count + row.number] = "" if is_blank else message
        return "skip" if len(self.ragged_lines) < MAX_RAGGED_LINES else "error"

    def _repair_quoting(self, lines: Iterable[str]) -> Iterator[str]:
        """Yield one line per row. An unclosed quotation mark continues its cell unless a complete row follows."""

        def is_complete_row(line: str) -> bool:
            return line.count(self.separator) >= self.column_count - 1

        pending = ""
        for line in lines:
            if pending and is_complete_row(line) and (is_complete_row(pending) or not _has_unclosed_quote(line)):
                yield pending.replace('"', "")
                pending = ""
            pending = f"{pending.rstrip()} {line}" if pending else line
            if not _has_unclosed_quote(pending):
                yield pending
                pending = ""
        yield pending.replace('"', "")
