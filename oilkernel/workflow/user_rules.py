"""Job records for a user's `shell:`, `script:` and `run:` rules, which Snakemake runs without the workers."""

import inspect
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from oilkernel.runs.files import hash_existing_paths, hash_text
from oilkernel.runs.manifest import JobRecord, JobRecords, collect_outputs
from oilkernel.workflow.graph import RuleGraph
from oilkernel.workflow.jobs import USER_STAGE, Job
from oilkernel.workflow.snakemake_adapter import create_wildcards
from oilkernel.workflow.variants import MAIN


def describe_user_job(job: Job, graph: RuleGraph, output_directory: Path) -> tuple[str, set[str]]:
    """Return the job's fingerprint, and the paths of its inputs and scripts.

    A missing input that another user's rule writes, such as a temp() file, is replaced by that rule's description.
    """
    fingerprints = [job.rule.command, *_serialize_params(job, graph)]
    paths = {str(job.rule.script)} if job.rule.script else set()
    for path in job.list_inputs():
        producer = None if (output_directory / path).exists() else graph.find_producing_job(path)
        if producer and not producer.call:
            producer_fingerprint, producer_paths = describe_user_job(producer, graph, output_directory)
            fingerprints.append(producer_fingerprint)
            paths |= producer_paths
        else:
            paths.add(path)
    return hash_text(json.dumps(fingerprints))[:16], paths


def collect_user_job_records(
    written_paths: Iterable[str], graph: RuleGraph, output_directory: Path, records: JobRecords
) -> JobRecords:
    """Return a record for each user's job that wrote one of `written_paths`."""
    jobs = {job.name: job for path in sorted(written_paths) if (job := graph.find_producing_job(path)) and not job.call}
    built_paths = {*collect_outputs(records), *(path for job in jobs.values() for path in job.outputs)}
    new_records = {}
    for name, job in jobs.items():
        fingerprint, paths = describe_user_job(job, graph, output_directory)
        digests = hash_existing_paths(output_directory, paths)
        new_records[name] = JobRecord(
            stage=USER_STAGE,
            description=job.description,
            fingerprint=fingerprint,
            inputs={path: digest for path, digest in digests.items() if path in built_paths},
            outside={path: digest for path, digest in digests.items() if path not in built_paths},
            script=str(job.rule.script) if job.rule.script else None,
            outputs=hash_existing_paths(output_directory, job.outputs),
        )
    return new_records


def _serialize_params(job: Job, graph: RuleGraph) -> Iterator[str]:
    """Yield each parameter as text that is the same in every run."""
    for param in job.rule.params:
        value: Any = param
        if callable(param) and len(inspect.signature(param).parameters) <= 1:
            value = param(create_wildcards(job.wildcards))
        elif callable(param):
            # Only a scheduled job has resources and threads, so use the function's code and all that it may read.
            code = param.__code__
            constants = [constant for constant in code.co_consts if isinstance(constant, str | int | float)]
            value = code.co_code, code.co_names, constants, graph.settings[MAIN]
        text = repr(sorted(map(repr, value)) if isinstance(value, set | frozenset) else value)
        if " at 0x" not in text:  # the default repr contains a memory address
            yield text
