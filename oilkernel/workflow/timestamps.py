"""Encodes in modification times which jobs are stale, so that Snakemake reruns exactly those.

Snakemake reruns a job if an input is newer than an output. That is the one trigger which no profile, option or
persistence backend disables, and it needs no metadata. Before Snakemake builds the DAG, a current job's outputs are
therefore made at least as new as its inputs, and a stale job's outputs older than any input.
"""

import os
import time
from collections.abc import Collection, Iterable
from graphlib import TopologicalSorter
from pathlib import Path

from oilkernel.runs.files import delete_path
from oilkernel.runs.layout import TIMESTAMP_FILE
from oilkernel.runs.manifest import JobRecords

# In nanoseconds. Snakemake ignores a time of zero, and some file systems round to two seconds.
STALE_TIME = 2 * 10**9
MIN_CURRENT_TIME = 4 * 10**9
_HIDDEN_SUFFIX = ".outdated"


def encode_staleness(records: JobRecords, stale_jobs: Collection[str], output_directory: Path) -> dict[Path, int]:
    """Set the outputs' modification times, and return the previous times of the stale ones.

    A built-in rule with no other input has TIMESTAMP_FILE. If a user's stale job has no input that can trigger it,
    its outputs are renamed instead, so that Snakemake finds them missing.
    """
    (output_directory / TIMESTAMP_FILE).write_text("\n")  # not empty: see _can_trigger_job
    _set_time(output_directory / TIMESTAMP_FILE, MIN_CURRENT_TIME)
    previous_times, now = dict[Path, int](), time.time_ns()
    triggering_paths: set[str] = set()  # outputs of the jobs that Snakemake will find out of date
    for name in _sort_topologically(records):
        record = records[name]
        inputs = [*record.inputs, *(path for path in record.outside if path != record.script)]
        input_times = read_times(output_directory / path for path in inputs)
        output_times = read_times(output_directory / path for path in record.outputs)
        if name not in stale_jobs and all((output_directory / path).exists() for path in inputs):
            for path, output_time in output_times.items():
                if (new_time := max([min(output_time, now), MIN_CURRENT_TIME, *input_times.values()])) != output_time:
                    _set_time(path, new_time)
        elif record.call or triggering_paths.intersection(inputs) or any(map(_can_trigger_job, input_times)):
            previous_times |= output_times
            triggering_paths |= record.outputs.keys()
            for path in output_times:
                _set_time(path, STALE_TIME)
        else:
            for path in (output_directory / path for path in record.outputs):
                if path.exists():
                    path.rename(f"{path}{_HIDDEN_SUFFIX}")
    return previous_times


def restore_times(previous_times: dict[Path, int]) -> None:
    """Restore the modification times of the stale outputs that the run did not rebuild."""
    for path, current_time in read_times(previous_times).items():
        if current_time == STALE_TIME:
            _set_time(path, previous_times[path])


def restore_hidden_outputs(records: JobRecords, output_directory: Path) -> None:
    """Restore the original names of the renamed outputs, or delete them if the run rebuilt them."""
    for path in (output_directory / path for record in records.values() if not record.call for path in record.outputs):
        hidden_path = Path(f"{path}{_HIDDEN_SUFFIX}")
        if hidden_path.exists() and not path.exists():
            hidden_path.rename(path)
        elif hidden_path.exists():
            delete_path(hidden_path)


def read_times(paths: Iterable[Path]) -> dict[Path, int]:
    """Return the modification time of each existing path, keyed by the file that Snakemake takes it from."""
    files = (marker if (marker := path / ".snakemake_timestamp").exists() else path for path in paths)
    return {file: file.lstat().st_mtime_ns for file in files if file.exists()}


def _can_trigger_job(input_path: Path) -> bool:
    """Snakemake ignores the time of an empty input whose checksum is unchanged, even with a checksum limit of 0."""
    status = input_path.stat()
    return status.st_size > 0 and status.st_mtime_ns > STALE_TIME


def _set_time(path: Path, time_ns: int) -> None:
    os.utime(path, ns=(time_ns, time_ns), follow_symlinks=False)


def _sort_topologically(records: JobRecords) -> Iterable[str]:
    producers = {path: name for name, record in records.items() for path in record.outputs}
    dependencies = {
        name: {producers[path] for path in record.inputs if path in producers} for name, record in records.items()
    }
    return TopologicalSorter(dependencies).static_order()
