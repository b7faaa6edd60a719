"""Starts Snakemake for the command line: as a subprocess to build, or through its API to list the rules."""

import io
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import IO

lazy from snakemake.api import SnakemakeApi
lazy from snakemake.settings.types import ConfigSettings, ResourceSettings, SharedFSUsage, StorageSettings

from oilkernel.core.errors import OilkernelError
from oilkernel.core.memory import OUT_OF_MEMORY_MESSAGE, has_out_of_memory_message
from oilkernel.core.paths import PROJECT_ROOT
from oilkernel.runs.layout import SNAKEMAKE_LOG
from oilkernel.workflow.request import REQUEST_RULE, REQUEST_VARIABLE
lazy from oilkernel.settings import Settings
lazy from oilkernel.workflow.messages import RunRequest, RunSummary
lazy from oilkernel.workflow.run import INSPECTED_RUNS, WorkflowRun

SNAKEFILE = PROJECT_ROOT / "Snakefile"
_ERROR_CONTEXT_LINES, _MAX_ERROR_LINES = 4, 20


def run_workflow(
    load_settings: Callable[[], Settings],
    output_directory: Path,
    targets: list[str],
    snakemake_args: Sequence[str],
    *,
    show_log: bool,
) -> RunSummary:
    """Build `targets`, by default the report. Unless `show_log`, Snakemake's log goes only to the directory.

    `load_settings` is called while Snakemake starts, since both are dominated by import time.
    """
    output_directory = output_directory.absolute()
    is_new_directory = not output_directory.exists()
    command = [
        *[sys.executable, "-m", "snakemake", REQUEST_RULE, "--config", "out=.", *snakemake_args],
        *["--snakefile", str(SNAKEFILE), "--directory", str(output_directory)],
        # Snakemake would otherwise prefer a profile in the working directory.
        *["--workflow-profile", str(PROJECT_ROOT / "profiles/default")],
    ]
    with tempfile.TemporaryDirectory() as directory, tempfile.TemporaryFile() as log_file:
        summary_path = Path(directory, "summary.json")

        def create_request() -> RunRequest:
            return RunRequest(settings=load_settings(), targets=targets, summary_path=summary_path)

        try:
            exit_status = _run_snakemake(command, create_request, None if show_log else log_file)
        finally:
            log_file.seek(0)
            log = log_file.read()
            summary = RunSummary.model_validate_json(summary_path.read_bytes() if summary_path.exists() else "{}")
            if summary.opened_directory:
                (output_directory / SNAKEMAKE_LOG).write_bytes(log)
            elif is_new_directory and all(path.name == ".snakemake" for path in output_directory.glob("*")):
                shutil.rmtree(output_directory, ignore_errors=True)
    if exit_status and not summary.errors:
        if has_out_of_memory_message(log.decode(errors="replace")):
            raise OilkernelError(OUT_OF_MEMORY_MESSAGE)
        if exit_status == -signal.SIGKILL:
            raise OilkernelError("Snakemake was terminated, possibly for lack of memory. Run the command again.")
    if exit_status or summary.errors:
        raise OilkernelError(next(iter(summary.errors), None) or _format_log_error(log.decode(errors="replace")))
    if summary.stale_paths:
        raise OilkernelError(
            f"Snakemake did not rebuild the outdated {summary.stale_paths[0]}. Delete it to rebuild it."
        )
    return summary


def inspect_workflow(settings: Settings) -> WorkflowRun:
    """Read the Snakefile's rules under `settings`, without opening any results directory."""
    runs: list[WorkflowRun] = []
    shared_fs_usage = SharedFSUsage.all() - {SharedFSUsage.SOURCE_CACHE}  # the cache needs a writable home directory
    with (
        tempfile.TemporaryDirectory() as directory,
        INSPECTED_RUNS.set((settings, runs)),
        redirect_stdout(io.StringIO()),
        SnakemakeApi() as api,
    ):
        api.workflow(
            ResourceSettings(cores=1),
            ConfigSettings(config={"out": directory}),
            StorageSettings(shared_fs_usage=shared_fs_usage),
            snakefile=SNAKEFILE,
            workdir=Path(directory),
        ).list_rules()
    return runs[0]


def select_slurm_args(snakemake_args: Sequence[str]) -> list[str]:
    """Select squeue where Slurm has no accounting database, since Snakemake would poll sacct indefinitely."""
    if any(arg.startswith("--slurm-status-command") for arg in snakemake_args):
        return []
    if (
        shutil.which("sacct")
        and not subprocess.run(["sacct", "--noheader"], capture_output=True, check=False).returncode
    ):
        return []
    return ["--slurm-status-command", "squeue"]


def _run_snakemake(command: list[str], create_request: Callable[[], RunRequest], log_file: IO[bytes] | None) -> int:
    if find_spec("snakemake_executor_plugin_slurm"):
        command = [*command, *select_slurm_args(command)]
    read_end, write_end = os.pipe()
    environment = os.environ | {REQUEST_VARIABLE: str(read_end)}
    # A background job inherits an ignored SIGINT, but the workers do not, and their exit would look like a failure.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, stderr=log_file, env=environment, pass_fds=[read_end]) as process:
        os.close(read_end)
        try:
            _send_request(process, create_request, write_end)
            return process.wait()
        except KeyboardInterrupt:
            with suppress(subprocess.TimeoutExpired):  # Ctrl-C in a terminal has already reached the subprocess
                process.wait(timeout=2)
            process.send_signal(signal.SIGINT)
            process.wait()
            raise
        finally:
            os.close(write_end)


def _send_request(process: subprocess.Popen[bytes], create_request: Callable[[], RunRequest], write_end: int) -> None:
    try:
        request = create_request()
    except BaseException:
        process.kill()  # it has opened no results, since it waits for the request
        raise
    with suppress(BrokenPipeError), os.fdopen(write_end, "w", closefd=False) as pipe:  # its log says why it exited
        print(request.model_dump_json(), file=pipe)


def _format_log_error(log: str) -> str:
    """Quote the log from a few lines before its first error, where a failed command's own output is."""
    error = re.search(r"^\w*(Error|Exception|Traceback)\b", log, re.MULTILINE)
    start = error.start() if error else 0
    lines = [*log[:start].splitlines()[-_ERROR_CONTEXT_LINES:], *log[start:].splitlines()]
    if lines := [line for line in lines if line.strip()]:
        return "\n  ".join(["Snakemake failed:", *lines[:_MAX_ERROR_LINES]])
    return "Snakemake failed. Its log is above."
