"""Atomic writes, deletion and SHA-256 digests of the files in a results directory."""

import hashlib
import shutil
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from oilkernel.runs.layout import TEMPORARY_DIRECTORY


@contextmanager
def write_atomically(output_directory: Path, name: str) -> Generator[Path]:
    """Yield a temporary path, and rename it to `output_directory / name` if the block raises no exception."""
    target = output_directory / name
    temporary_path = output_directory / TEMPORARY_DIRECTORY / f"{uuid4().hex}{target.suffix}"
    for directory in (temporary_path.parent, target.parent):
        directory.mkdir(parents=True, exist_ok=True)
    try:
        yield temporary_path
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_text(output_directory: Path, name: str, text: str) -> None:
    """Write `text` atomically to `output_directory / name`."""
    with write_atomically(output_directory, name) as path:
        path.write_text(text)


def delete_path(path: Path) -> None:
    """Delete a file or a directory tree."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def hash_text(text: str) -> str:
    """Return the SHA-256 digest of `text`."""
    return hashlib.sha256(text.encode()).hexdigest()


def hash_file(path: Path) -> str:
    """Return the SHA-256 digest of a regular file."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def hash_path(path: Path) -> str | None:
    """Return the digest of a file or of a directory's contents, or None if `path` does not exist."""
    if path.is_dir():
        return hash_text("".join(f"{file.relative_to(path)} {hash_file(file)}\n" for file in list_files(path)))
    return hash_file(path) if path.is_file() else None


def hash_existing_paths(output_directory: Path, names: Iterable[str]) -> dict[str, str]:
    """Return the digest of each path in `names` that exists under `output_directory`."""
    return {name: digest for name in sorted(names) if (digest := hash_path(output_directory / name))}


def list_files(path: Path) -> list[Path]:
    """Return `path` if it is a file, or else the files below it except Snakemake's timestamp file."""
    return [file for file in [path, *sorted(path.rglob("*"))] if file.is_file() and file.name != ".snakemake_timestamp"]
