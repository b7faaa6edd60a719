"""Reads and writes the result files of a results directory, in the format that their suffix names."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet
from pydantic_core import to_json

from oilkernel.core.errors import ShortSampleError
from oilkernel.core.spreadsheet import escape_formulas, unescape_formulas
from oilkernel.market.metadata import MarketMetadata
from oilkernel.runs.migrations import read_legacy_skip_reason

_SKIP_KEY = "skipped_because"


@dataclass(frozen=True)
class SkippedResult:
    """The reason why a robustness variant has no result. It is saved as a valid file of the result's format."""

    reason: str


def load_result(path: Path) -> Any:
    """Read a result file. Raise ShortSampleError if it contains a SkippedResult."""
    if (reason := read_legacy_skip_reason(path)) is not None:
        raise ShortSampleError(reason)
    value = _read_file(path)
    keys = value.dtype.names if isinstance(value, np.ndarray) else value
    if isinstance(keys, tuple | dict | pd.DataFrame) and _SKIP_KEY in keys:
        raise ShortSampleError(str(value[_SKIP_KEY][0]))
    return value


def save_result(value: Any, path: Path) -> None:
    """Write `value` to `path`. Bytes and strings are written as they are."""
    if isinstance(value, SkippedResult):
        value = {_SKIP_KEY: [value.reason]}
        if path.suffix == ".npy":
            value = np.rec.fromarrays(list(value.values()), names=_SKIP_KEY)
        elif path.suffix == ".parquet":
            value = pd.DataFrame(value)
    if isinstance(value, bytes | str):
        path.write_bytes(value if isinstance(value, bytes) else value.encode())
    elif path.suffix == ".parquet":
        table = pa.Table.from_pandas(value, preserve_index=False, nthreads=1)
        repetitive_columns = [field.name for field in table.schema if not pa.types.is_floating(field.type)]
        parquet.write_table(table, path, compression="zstd", use_dictionary=repetitive_columns)
    elif path.suffix == ".npy":
        np.save(path, value)
    elif path.suffix == ".csv":
        table = pa.Table.from_pandas(escape_formulas(value), preserve_index=False)
        options = csv.WriteOptions(quoting_style="none", quoting_header="none", batch_size=8192)
        csv.write_csv(pa.table([*map(_prepare_csv_column, table.columns)], table.column_names), path, options)
    else:
        path.write_bytes(to_json(value, indent=1))


def release_memory() -> None:
    """Return Arrow's freed memory to the system, so that a worker does not hold it through its later jobs."""
    pa.default_memory_pool().release_unused()


def _read_file(path: Path) -> Any:
    match path.suffix:
        case ".parquet":  # on one thread: jobs run in parallel, and most files are small
            with parquet.ParquetFile(path) as file:
                return file.read(use_threads=False).to_pandas(use_threads=False)
        case ".csv":
            return unescape_formulas(pd.read_csv(path, keep_default_na=False, na_values=[""]))
        case ".npy":
            return np.load(path)
        case ".json" if path.stem == "about":
            return MarketMetadata.model_validate_json(path.read_bytes())
        case ".json":
            return json.loads(path.read_bytes())
    return path.read_text()


def _prepare_csv_column(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    """Convert timestamps to dates, and format each distinct float once, since prices repeat and formatting is slow."""
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.date32())
    if pa.types.is_floating(column.type):
        distinct = column.combine_chunks().dictionary_encode()
        return pa.DictionaryArray.from_arrays(distinct.indices, distinct.dictionary.cast(pa.string()))
    return column
