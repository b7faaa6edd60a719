"""Protects another run's work, the user's own files and their edits from being overwritten."""

import fcntl
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import IO

from oilkernel.core.errors import InputError, OilkernelError
from oilkernel.core.formatting import format_list
from oilkernel.runs.files import delete_path, hash_existing_paths, hash_path
from oilkernel.runs.layout import LOCK_FILE, STATE_DIRECTORY


def acquire_lock(output_directory: Path) -> IO[str]:
    """Lock the directory. The system releases the lock when the returned file is closed or the process exits."""
    (output_directory / STATE_DIRECTORY).mkdir(parents=True, exist_ok=True)
    lock_file = (output_directory / LOCK_FILE).open("w")
    try:
        fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock_file.close()
        raise OilkernelError(
            f"{output_directory} is in use by another run. Wait for it, or choose another --out."
        ) from None
    return lock_file


def check_overwrite_conflicts(
    output_directory: Path, names: Iterable[str], owned_names: Collection[str], input_paths: Iterable[str]
) -> None:
    """Raise InputError if any of `names` exists and is either not in `owned_names` or one of `input_paths`."""
    resolved_inputs = {Path(path).resolve() for path in input_paths}
    conflicts = [
        name
        for name in sorted(names)
        if (output_directory / name).exists(follow_symlinks=False)
        if name not in owned_names or (output_directory / name).resolve() in resolved_inputs
    ]
    if conflicts:
        raise InputError(
            f"{output_directory} contains files that this run would overwrite and that are your own or its inputs: "
            f"{format_list(conflicts, 5)}. Move them, or choose another --out."
        )


def back_up_modified_outputs(output_directory: Path, names: Iterable[str]) -> list[Path]:
    """Copy each of `names` to NAME.edited-DIGEST, and return the paths of the copies."""
    backups = []
    for name, digest in hash_existing_paths(output_directory, names).items():
        backups.append(output_directory / f"{name}.edited-{digest[:8]}")
        if not backups[-1].exists():
            (output_directory / name).copy(backups[-1], preserve_metadata=True)
    return backups


def delete_redundant_backups(backups: Iterable[Path]) -> list[Path]:
    """Delete each backup whose original the run left unchanged, and return the others."""
    remaining = []
    for backup in backups:
        if hash_path(backup.with_suffix("")) == hash_path(backup):
            delete_path(backup)
        else:
            remaining.append(backup)
    return remaining
