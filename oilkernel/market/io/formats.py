"""Conversion of data frames, and of files in every supported format, to raw tables."""

import io
import os
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
lazy import openpyxl
lazy from pyarrow.parquet import ParquetFile

from oilkernel.core.errors import InputError
from oilkernel.market.io import discovery
from oilkernel.market.io.delimited import StreamOpener, read_delimited
from oilkernel.market.io.header import MAX_HEADER_LINES, NoDataError, NoHeaderError, find_header
from oilkernel.market.io.layouts import InputSchema
from oilkernel.market.io.numeric_dates import convert_numeric_dates
from oilkernel.market.io.option_symbols import check_table_kind
from oilkernel.market.io.raw_table import RawTable
from oilkernel.market.io.time_zones import convert_utc_timestamps
from oilkernel.market.options import ReadingOptions

type DataSource = str | os.PathLike[str] | pd.DataFrame | pd.Series
type DataSources = DataSource | Sequence[DataSource]


def read_raw_tables(sources: DataSources, schema: InputSchema, options: ReadingOptions) -> Iterator[RawTable]:
    """Yield each table in `sources` that matches `schema`.

    A file without such a table is skipped with a warning, or raises `NoDataError` if no other source has one.
    """
    items = [sources] if isinstance(sources, str) or not isinstance(sources, Sequence | Iterator) else list(sources)
    items = [item.to_frame(item.name or "close") if isinstance(item, pd.Series) else item for item in items]
    if invalid := [item for item in items if not isinstance(item, str | os.PathLike | pd.DataFrame)]:
        raise InputError(f"the {schema.name} must be paths or data frames, not {type(invalid[0]).__name__}")
    if not items:
        raise InputError(f"no {schema.name} were given")
    frames = [item for item in items if isinstance(item, pd.DataFrame)]
    for frame in frames:
        yield from _prepare_tables(_convert_frame(f"the {schema.name} frame", schema, frame), schema, options)

    has_tables, errors = bool(frames), {}
    for path in discovery.expand_input_paths(item for item in items if not isinstance(item, pd.DataFrame)):
        for source_name, suffix, open_stream in _walk_archive(str(path), path, partial(_open_binary, path)):
            try:
                tables = _read_file(source_name, suffix, schema, open_stream, options.get_encoding(schema.input_kind))
                yield from _prepare_tables(tables, schema, options)
                has_tables = True
            except NoDataError as error:
                errors[source_name] = error
    if not has_tables:
        raise next(iter(errors.values()))
    if errors:
        discovery.log_skipped_inputs(", ".join(errors), f"contains no {schema.name}")


def _prepare_tables(tables: Iterable[RawTable], schema: InputSchema, options: ReadingOptions) -> list[RawTable]:
    """Return the `tables` whose cells match `schema`, with numeric dates converted to text."""
    accepted, errors = [], {}
    for table in tables:
        try:
            check_table_kind(table, schema)
        except NoDataError as error:
            errors[table.source_name] = error
            continue
        convert_numeric_dates(table, options.date_origin)
        if options.time_zone:
            convert_utc_timestamps(table, options.time_zone)
        accepted.append(table)
    if errors and not accepted:
        raise next(iter(errors.values()))
    if errors:
        discovery.log_skipped_inputs(", ".join(errors), f"contains no {schema.name}")
    return accepted


def _open_binary(path: Path) -> IO[bytes]:
    return path.open("rb")


@contextmanager
def _open_decompressed(open_stream: StreamOpener, suffix: str) -> Iterator[IO[bytes]]:
    with open_stream() as compressed, discovery.DECOMPRESSORS[suffix](compressed) as stream:
        yield stream


def _walk_archive(source_name: str, path: Path, open_stream: StreamOpener) -> Iterator[tuple[str, str, StreamOpener]]:
    """Yield the name, suffix and stream opener of a file, or recursively of each member of an archive."""
    suffix = path.suffix.lower()
    if suffix in discovery.DECOMPRESSORS:
        yield from _walk_archive(source_name, path.with_suffix(""), partial(_open_decompressed, open_stream, suffix))
    elif suffix == ".zip":
        with discovery.translate_read_errors(source_name), open_stream() as stream, zipfile.ZipFile(stream) as archive:
            members = {Path(member.filename): member for member in archive.infolist() if not member.is_dir()}
            for member in discovery.select_data_files(source_name, sorted(members)):
                yield from _walk_archive(f"{source_name}/{member}", member, partial(archive.open, members[member]))
    else:
        yield source_name, suffix, open_stream


def _read_file(
    source_name: str, suffix: str, schema: InputSchema, open_stream: StreamOpener, encoding: str
) -> list[RawTable]:
    read_binary = {".xlsx": _read_workbook, ".dta": _read_stata, ".parquet": _read_parquet}.get(suffix)
    with discovery.translate_read_errors(source_name):
        if read_binary:
            with open_stream() as stream:
                # These formats need random access, and a compressed stream restarts at each backward seek.
                is_seekable_file = isinstance(stream, io.BufferedReader) and stream.seekable()
                buffer = stream if is_seekable_file else io.BytesIO(stream.read())
                tables = list(read_binary(source_name, schema, buffer))
        else:
            tables = read_delimited(source_name, schema, open_stream, encoding)
    tables = [table for table in tables if table.data.num_rows or any(table.ragged_lines.values())]
    if not tables:
        raise NoDataError(f"{source_name}: there are no rows below the header. Export the file again.")
    return tables


def _read_stata(source_name: str, schema: InputSchema, stream: IO[bytes]) -> Iterator[RawTable]:
    return _convert_frame(source_name, schema, pd.read_stata(io.BytesIO(stream.read())))


def _read_parquet(source_name: str, schema: InputSchema, stream: IO[bytes]) -> Iterator[RawTable]:
    file = ParquetFile(stream)
    discovery.check_input_size(source_name, 0, file.metadata.num_rows)
    if len((file.schema_arrow.pandas_metadata or {}).get("column_indexes", ())) > 1:  # as in yfinance's frames
        return _convert_frame(source_name, schema, file.read().to_pandas())
    names = file.schema_arrow.names
    header_cells = [re.sub(r"__index_level_(\d+)__", r"Unnamed: \1", name) for name in names]
    header = find_header(source_name, schema, [header_cells])
    data = file.read(columns=[names[index] for index in header.fields])
    return header.build_tables(source_name, {index: data[names[index]] for index in header.fields}, 1)


def _convert_frame(source_name: str, schema: InputSchema, frame: pd.DataFrame) -> Iterator[RawTable]:
    has_date_index = frame.index.name is None and frame.index.inferred_type in {"datetime64", "date", "period"}
    if has_date_index and "date" not in frame:
        frame = frame.rename_axis("date")
    if frame.columns.nlevels == 2 and frame.columns.names[0] == "Ticker":
        frame = frame.swaplevel(axis=1)
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    rows = [[str(text) for text in frame.columns.get_level_values(level)] for level in range(frame.columns.nlevels)]
    if len(rows) == 2:  # the header that yfinance writes to CSV
        rows = [["Price", *rows[0][1:]], ["Ticker", *rows[1][1:]]]
    header = find_header(source_name, schema, rows)
    return header.build_tables(source_name, {index: _to_arrow(frame.iloc[:, index]) for index in header.fields}, 1)


def _to_arrow(column: pd.Series) -> pa.Array:
    """Convert a column to Arrow. A period becomes its last day, since its value is unknown before then."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.end_time.dt.normalize()
    return pa.array(column.astype("str") if column.dtype == object else column)


def _read_workbook(source_name: str, schema: InputSchema, stream: IO[bytes]) -> Iterator[RawTable]:
    """Yield the tables of each worksheet that matches `schema`, and skip the others with a warning."""
    worksheets, errors = openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets, {}
    for worksheet in worksheets:
        worksheet.reset_dimensions()  # some programs write incorrect dimensions
        rows = [[_format_cell(cell) for cell in row] for row in worksheet.rows]
        worksheet_name = f"{source_name}, tab {worksheet.title}"
        try:
            header = find_header(worksheet_name, schema, rows[:MAX_HEADER_LINES])
        except (NoHeaderError, NoDataError) as error:
            errors[worksheet_name] = error
            continue
        columns = list(zip_longest(header.cells, *rows[len(header.leading_rows) :], fillvalue=""))
        arrays = {index: pa.array(columns[index][1:], pa.string()) for index in header.fields}
        yield from header.build_tables(worksheet_name, arrays, len(header.leading_rows) + 1)
    if len(errors) == len(worksheets):
        raise max(errors.values(), key=lambda error: isinstance(error, NoHeaderError))
    if errors:
        discovery.log_skipped_inputs(", ".join(errors), f"contains no {schema.name}")


def _format_cell(cell: Any) -> str:
    """Return a cell's text at full precision: `1.55%` for the value 0.0155 in a percentage format."""
    if isinstance(cell.value, int | float) and "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format):
        return f"{100 * cell.value:.15g}%"
    return "" if cell.value is None else str(cell.value)
