"""Expansion of file, directory and glob arguments to input files, and the input size limit.

The Snakefile imports this module during planning, so it imports Arrow only for a Parquet file, and never pandas.
"""

import bz2
import glob
import gzip
import io
import logging
import lzma
import os
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from compression import zstd
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, Any

lazy from pyarrow.parquet import read_metadata

from oilkernel.core.errors import InputError

DECOMPRESSORS: Mapping[str, Callable[[IO[bytes]], Any]] = frozendict(
    {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zst": zstd.open}
)
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
SUPPORTED_SUFFIXES = (*_TEXT_SUFFIXES, ".zip", ".parquet", ".dta", ".xlsx", *DECOMPRESSORS)
CORRUPT_FILE_ERRORS = (
    OSError,
    EOFError,
    ValueError,
    KeyError,
    RuntimeError,
    struct.error,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
    zipfile.BadZipFile,
)
"""The exceptions that libraries raise for a truncated file, or one whose content does not match its suffix."""
MAX_INPUT_BYTES, MAX_INPUT_ROWS = 10 * 10**9, 10**8
"""The input limits for 16 GB of memory. A row takes about 80 bytes, or up to 140 for futures and Parquet."""

_RESULTS_DIRECTORY_MARKERS = (".oilkernel", "settings.used.yaml")
_MIN_SAMPLE_BYTES, _MAX_SAMPLE_BYTES = 1 << 14, 1 << 20  # bzip2 yields no text until the end of its first block


def expand_input_paths(patterns: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Return the distinct files that the paths, directories and globs in `patterns` match, within the size limit."""
    files: list[Path] = []
    for pattern in patterns:
        path = Path(pattern).expanduser()
        matches = [path] if path.exists() else _exclude_results(glob.glob(str(path), recursive=True), path)  # noqa: PTH207
        if not matches:
            raise InputError(f"{pattern}: no such file. Check the path.")
        for match in matches:
            files += _list_directory(match) if match.is_dir() else [match]
    files, total_bytes, total_rows = list(dict.fromkeys(files)), 0.0, 0.0
    for path in files:
        with translate_read_errors(str(path)):
            text_bytes, row_count = _estimate_text_size(path)
        total_bytes, total_rows = total_bytes + text_bytes, total_rows + row_count
        check_input_size(str(path), total_bytes, total_rows)
    return files


def select_data_files(container_name: str, members: Iterable[Path]) -> list[Path]:
    """Return the `members` of a directory or archive that have a supported suffix.

    The others are logged, except hidden files and spreadsheet lock files.
    """
    visible = [path for path in members if not any(part.startswith((".", "~$")) for part in path.parts)]
    supported = [path for path in visible if path.suffix.lower() in SUPPORTED_SUFFIXES]
    if not supported:
        raise InputError(f"{container_name}: no file has a supported suffix ({', '.join(SUPPORTED_SUFFIXES)})")
    if unsupported := [str(path) for path in visible if path.suffix.lower() not in SUPPORTED_SUFFIXES]:
        log_skipped_inputs(f"{', '.join(unsupported)} in {container_name}", "unsupported format")
    return supported


@cache  # a run lists its files several times
def log_skipped_inputs(names: str, reason: str) -> None:
    """Warn, once per process, that the files or columns in `names` are skipped."""
    logging.getLogger(__name__).warning("Skipped (%s): %s", reason, names)


def check_input_size(source_name: str, text_bytes: float, row_count: float) -> None:
    """Raise `InputError` if `text_bytes` exceeds `MAX_INPUT_BYTES`, or `row_count` exceeds `MAX_INPUT_ROWS`."""
    if text_bytes > MAX_INPUT_BYTES or row_count > MAX_INPUT_ROWS:
        raise InputError(
            f"{source_name}: the input exceeds the limit of {MAX_INPUT_BYTES / 1e9:.0f} GB of text and "
            f"{MAX_INPUT_ROWS:,} rows. "
            "Export one underlying, or only the required maturities and columns."
        )


@contextmanager
def translate_read_errors(source_name: str) -> Iterator[None]:
    """Convert `CORRUPT_FILE_ERRORS` to an `InputError` that names the file."""
    try:
        yield
    except InputError:
        raise
    except CORRUPT_FILE_ERRORS as error:
        raise InputError(
            f"{source_name}: the file can't be read ({str(error)[:200]}). Check its extension, or download it again."
        ) from None


def _list_directory(directory: Path) -> list[Path]:
    members = []
    for parent, subdirectories, names in directory.walk():
        if parent != directory and _is_results_directory(parent):
            subdirectories.clear()
        else:
            prefix = parent.relative_to(directory)
            members += [prefix / name for name in names if (parent / name).is_file()]
    members.sort(key=lambda member: member.parts)
    return [directory / member for member in select_data_files(str(directory), members)]


def _exclude_results(matches: Iterable[str], requested_path: Path) -> list[Path]:
    """Sort `matches`, excluding results directories below `requested_path`, whose cleaned quotes are not input."""
    paths = sorted(map(Path, matches))
    directories = {*(path, *path.parents) for path in paths} - {requested_path, *requested_path.parents}
    excluded = {path for path in directories if path.is_dir() and _is_results_directory(path)}
    return [path for path in paths if excluded.isdisjoint((path, *path.parents))]


def _is_results_directory(directory: Path) -> bool:
    return any((directory / name).exists() for name in _RESULTS_DIRECTORY_MARKERS)


def _estimate_text_size(path: Path) -> tuple[float, float]:
    """Estimate the uncompressed bytes and the rows, from the archive index or by extrapolating from the first block."""
    suffix = path.suffix.lower()
    if suffix in {".zip", ".xlsx"}:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            text_bytes: float = sum(member.file_size for member in members)
            text_members = [member for member in members if member.filename.lower().endswith(_TEXT_SUFFIXES)]
            rows_per_byte = 0.0
            if text_members:
                largest = max(text_members, key=lambda member: member.file_size)
                with suppress(*CORRUPT_FILE_ERRORS), archive.open(largest) as stream:  # the reader reports an error
                    rows_per_byte = _count_rows_per_byte(stream.read(_MIN_SAMPLE_BYTES))
            return text_bytes, rows_per_byte * sum(member.file_size for member in text_members)
    file_size = path.stat().st_size
    if not file_size:  # a pipe can be read only once
        return 0, 0
    if suffix == ".parquet":
        with path.open("rb") as stream:
            return file_size, read_metadata(stream).num_rows
    with path.open("rb") as stream:
        sample = stream.read(min(max(file_size // 64, _MIN_SAMPLE_BYTES), _MAX_SAMPLE_BYTES))
    if suffix not in DECOMPRESSORS:
        return file_size, file_size * _count_rows_per_byte(sample) * (suffix != ".dta")
    text_bytes, row_count, scale = 0.0, 0.0, file_size / len(sample)
    with suppress(*CORRUPT_FILE_ERRORS), DECOMPRESSORS[suffix](io.BytesIO(sample)) as stream:  # the sample is truncated
        while text_bytes <= MAX_INPUT_BYTES and (block := stream.read(_MIN_SAMPLE_BYTES)):
            text_bytes, row_count = text_bytes + scale * len(block), row_count + scale * block.count(b"\n")
    return max(file_size, text_bytes), row_count


def _count_rows_per_byte(sample: bytes) -> float:
    return sample.count(b"\n") / max(len(sample), 1)
