"""Submits the built-in rules' jobs to a pool of workers, which import each library once and not once a job."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

from oilkernel.core.introspection import list_parameters
from oilkernel.runs.layout import TIMESTAMP_FILE
from oilkernel.runs.manifest import JobRecord
from oilkernel.workflow.jobs import Job, UserFiles
from oilkernel.workflow.worker import ProgressPrinter, Task, run_task, start_worker


class WorkerPool:
    """The worker processes of one run. They start on demand."""

    def __init__(self, output_directory: Path) -> None:
        self._output_directory = output_directory
        self._pool = ProcessPoolExecutor(os.cpu_count(), multiprocessing.get_context("spawn"), start_worker)

    def run_job(self, job: Job, snakemake_input: Any) -> str | None:
        """Run a built-in job on the rule's `input`, and return its error message, if any."""
        try:
            return self._pool.submit(run_task, _create_task(job, snakemake_input), self._output_directory).result()
        except BrokenProcessPool:
            return f"the process running {job.name} was terminated, possibly for lack of memory. Run the command again."


def _create_task(job: Job, snakemake_input: Any) -> Task:
    assert job.call
    step, settings, arguments = job.call.step, job.select_settings(), job.evaluate_arguments()
    user_files = {name: value for name, value in arguments.items() if isinstance(value, UserFiles)}
    arguments |= {name: list(map(Path, files.digests)) for name, files in user_files.items()}
    optional_arguments = {"settings": settings, "progress": ProgressPrinter(job.name)}
    arguments |= {name: value for name, value in optional_arguments.items() if name in list_parameters(step.function)}
    function = step.callees[0] if step.callees else step.function
    record = JobRecord(
        stage=job.stage,
        description=job.description,
        call=f"{function.__module__.removeprefix('oilkernel.')}:{function.__name__}",
        settings=settings.model_dump(mode="json"),
        fingerprint=job.compute_fingerprint(),
        raw={files.kind: files.digests for files in user_files.values()},
        inputs={},
        outputs={},
        code=job.call.closure.files,
        libraries=job.call.closure.libraries,
    )
    named_inputs: dict[str, str | list[str]] = {
        name: str(paths) if isinstance(paths, str) else list(map(str, paths)) for name, paths in snakemake_input.items()
    }
    inputs = sorted(set(map(str, snakemake_input)) - {TIMESTAMP_FILE})
    return Task(job.name, step.function, arguments, named_inputs, inputs, job.outputs, record)
