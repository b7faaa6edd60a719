"""Runs one job in a long-lived process: loads its inputs, calls its step, and writes its record and outputs."""

import logging
import multiprocessing
import os
import platform
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Generator
from contextlib import ExitStack, contextmanager, redirect_stderr, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

lazy import psutil
lazy from pandas import DataFrame

from oilkernel.core.errors import OilkernelError, ShortSampleError
from oilkernel.core.memory import OUT_OF_MEMORY_MESSAGE, is_out_of_memory
from oilkernel.core.processes import reduce_garbage_collection
from oilkernel.runs.files import hash_file, write_atomically, write_text
from oilkernel.runs.layout import FAILURES_DIRECTORY, get_log_path
from oilkernel.runs.manifest import Digests, JobRecord, write_pending_record
lazy from oilkernel._ext import INSTRUCTION_SET
lazy from oilkernel.runs.storage import SkippedResult, load_result, release_memory, save_result

PROGRESS_INTERVAL_SECONDS = 3
_MAX_CACHED_FILE_BYTES = 8_000_000


@dataclass(frozen=True)
class Task:
    """All that a worker needs to run one job."""

    name: str
    function: Callable[..., Any]
    arguments: dict[str, Any]
    named_inputs: dict[str, str | list[str]]
    """The inputs that are arguments. The name `shape.30` denotes the key "30" of the dictionary `shape`."""
    inputs: list[str]
    outputs: list[str]
    record: JobRecord
    """The worker adds the digests, the platform, and the time and memory used."""


class ProgressPrinter:
    """A progress callback that prints at most once every PROGRESS_INTERVAL_SECONDS."""

    def __init__(self, job_name: str) -> None:
        self._job_name, self._last_time = job_name, time.monotonic()

    def __call__(self, completed: int, total: int) -> None:
        if time.monotonic() - self._last_time > PROGRESS_INTERVAL_SECONDS:
            self._last_time = time.monotonic()
            print(f"{'':9}{self._job_name}: {completed:,} of {total:,} ({completed / total:.0%})", flush=True)


def exit_after(wait: Callable[[], object]) -> None:
    """Terminate this process, without cleanup, when `wait` returns in a background thread."""

    def wait_and_exit() -> None:
        wait()
        os._exit(1)

    threading.Thread(target=wait_and_exit, daemon=True).start()


def start_worker() -> None:
    """Initialise a worker. It exits with its parent, so nothing writes to a directory whose lock was released."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    reduce_garbage_collection()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # jobs run in parallel, and BLAS threads would reorder sums
    logging.getLogger("oilkernel").addHandler(logging.StreamHandler(sys.stdout))  # stderr is the job's log
    if parent := multiprocessing.parent_process():
        exit_after(parent.join)


def run_task(task: Task, output_directory: Path) -> str | None:
    """Run the job and return its error message, if any. The message is also saved, for a run on a cluster."""
    log_path = output_directory / get_log_path(task.name)
    try:
        os.chdir(output_directory)
        with log_path.open("w") as log, redirect_stderr(log):
            print(f"{task.name}: oilkernel.{task.record.call}", file=log, flush=True)
            try:
                print(f"finished in {_write_outputs(task, output_directory)} s", file=log)
            except Exception:
                traceback.print_exc()
                raise
    except Exception as error:
        cause = str(error) if isinstance(error, OilkernelError | OSError) else f"{type(error).__name__}: {error}"
        message = f"{cause}\n  (rule {task.name}; log: {log_path})"
        if is_out_of_memory(error):
            message = f"rule {task.name}: {OUT_OF_MEMORY_MESSAGE}"
        with suppress(OSError, MemoryError):  # the disk may be full
            write_text(output_directory, f"{FAILURES_DIRECTORY}/{task.name}.txt", message)
        return message
    return None


def _write_outputs(task: Task, output_directory: Path) -> float:
    """Write the job record before renaming the temporary outputs, so every output has a record after SIGKILL."""
    input_digests = {name: hash_file(Path(name)) for name in task.inputs}
    with ExitStack() as stack:
        paths = {name: stack.enter_context(write_atomically(output_directory, name)) for name in task.outputs}
        with _measure_usage() as usage:
            for path, value in zip(paths.values(), _call_step(task, input_digests), strict=True):
                save_result(value, path)
        system = f"{platform.system()} {platform.machine()} ({INSTRUCTION_SET})"
        fields = {
            "inputs": input_digests,
            "outputs": {name: hash_file(path) for name, path in paths.items()},
            "platform": f"{system}, Python {platform.python_version()}",
        }
        write_pending_record(output_directory, task.name, task.record.model_copy(update=fields | usage))
    del value
    release_memory()
    return float(usage["seconds"])


def _call_step(task: Task, input_digests: Digests) -> list[Any]:
    """Return one value for each output. A robustness variant whose sample is too short is skipped, not an error."""
    try:
        result = task.function(**task.arguments, **_load_inputs(task, input_digests))
    except ShortSampleError as error:
        if not task.outputs[0].startswith("data/variants/"):
            raise
        return [SkippedResult(str(error))] * len(task.outputs)
    return list(result) if len(task.outputs) > 1 else [result]


def _load_inputs(task: Task, digests: Digests) -> dict[str, Any]:
    def load_input(name: str) -> Any:
        path = Path(name)
        if path.suffix == ".parquet" and path.stat().st_size <= _MAX_CACHED_FILE_BYTES:
            return _load_cached_frame(path, digests[name]).copy(deep=False)  # pandas copies on write
        return load_result(path)

    values: dict[str, Any] = {}
    for name, paths in task.named_inputs.items():
        parameter, _, key = name.partition(".")
        try:
            value = load_input(paths) if isinstance(paths, str) else [load_input(path) for path in paths]
        except ShortSampleError as error:
            if not key:
                raise
            value = str(error)  # in a dictionary of results, a skipped one is passed as its reason
        values[parameter] = values.get(parameter, {}) | {key: value} if key else value
    return values


@lru_cache(maxsize=24)
def _load_cached_frame(path: Path, digest: str) -> DataFrame:
    """Load a frame that many jobs read. `digest` is only part of the cache key."""
    frame: DataFrame = load_result(path)
    return frame


@contextmanager
def _measure_usage() -> Generator[dict[str, Any]]:
    """Sample the resident memory, because the system's peak for a worker may be that of an earlier job."""
    process, finished = psutil.Process(), threading.Event()
    memory_samples, start_time, start_cpu_time = [process.memory_info().rss], time.monotonic(), sum(os.times()[:4])

    def sample_memory() -> None:
        while not finished.wait(0.02):
            memory_samples.append(process.memory_info().rss)

    threading.Thread(target=sample_memory, daemon=True).start()
    usage: dict[str, Any] = {}
    try:
        yield usage
    finally:
        finished.set()
    usage["seconds"] = round(time.monotonic() - start_time, 2)
    usage["cpu_seconds"] = round(sum(os.times()[:4]) - start_cpu_time, 2)
    usage["peak_memory_mb"] = round(max(memory_samples) / 1e6)
