"""Compares the job records with the current settings, code and files, and deletes the unused results."""

from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path

from oilkernel.runs.files import hash_existing_paths, hash_path
from oilkernel.runs.layout import get_log_path
from oilkernel.runs.manifest import Digests, JobRecord, JobRecords, collect_outputs
from oilkernel.workflow.graph import HORIZONS_FILE, ON_DEMAND_RESULTS, RuleGraph
from oilkernel.workflow.jobs import USER_STAGE
from oilkernel.workflow.user_rules import describe_user_job

_OPTIONAL_STAGES = {"public", "simulation_study", USER_STAGE, *ON_DEMAND_RESULTS}  # the paper need not build them
_INTERMEDIATE_OUTPUTS = "data/enough_days", HORIZONS_FILE


def is_outdated(record: JobRecord, graph: RuleGraph, output_directory: Path) -> bool:
    """Return whether the current settings and code would run the job differently, or not at all."""
    job = graph.find_producing_job(record.first_output)
    if job is None:
        return True
    if job.call:
        return job.compute_fingerprint() != record.fingerprint or set(job.list_inputs()) != record.inputs.keys()
    if hash_existing_paths(output_directory, record.outside) != record.outside:
        return True
    try:
        fingerprint, paths = describe_user_job(job, graph, output_directory)
    except Exception:  # a user's function may work only while Snakemake builds the DAG; running the job again is safe
        return True
    return fingerprint != record.fingerprint or paths != record.inputs.keys() | record.outside.keys()


def find_current_on_demand_stages(
    records: JobRecords, current_digests: Digests, graph: RuleGraph, output_directory: Path
) -> set[str]:
    """Return the keys of ON_DEMAND_RESULTS for which neither the result nor any of its ancestors needs a rebuild.

    `current_digests` has the digests of the files on disk.
    """
    producers = {path: record for record in records.values() for path in record.outputs}

    @cache
    def is_current(path: str) -> bool:
        record = producers.get(path)
        return (
            record is not None
            and (record.outputs | record.inputs).items() <= current_digests.items()
            and not is_outdated(record, graph, output_directory)
            and all(map(is_current, record.inputs))
        )

    return {stage for stage, path in ON_DEMAND_RESULTS.items() if is_current(path)}


def delete_superseded_jobs(
    records: JobRecords, stale_jobs: Collection[str], expected_paths: set[str], output_directory: Path
) -> JobRecords:
    """Delete the stale results that the paper no longer has, such as a dropped variant's. Return the other records."""
    names = [
        name
        for name in stale_jobs
        if records[name].stage not in _OPTIONAL_STAGES and expected_paths.isdisjoint(records[name].outputs)
    ]
    return _delete_jobs(records, names, output_directory)


def delete_orphaned_job_records(records: JobRecords, stale_jobs: Collection[str], output_directory: Path) -> JobRecords:
    """Drop each stale job whose outputs were deleted, or were only intermediate inputs of deleted jobs."""
    input_paths = {*record.inputs for record in records.values()}

    def is_in_use(record: JobRecord, path: str) -> bool:
        is_intermediate = record.call and (path.startswith(_INTERMEDIATE_OUTPUTS) or "/shards/" in path)
        return (output_directory / path).exists() and (path in input_paths or not is_intermediate)

    names = [
        name
        for name, record in records.items()
        if name in stale_jobs and not any(is_in_use(record, path) for path in record.outputs)
    ]
    return _delete_jobs(records, names, output_directory)


def delete_dropped_outputs(earlier: JobRecords, records: JobRecords, output_directory: Path) -> None:
    """Delete the unmodified files that a built-in job of `earlier` wrote, and that it no longer writes."""
    outputs = collect_outputs(records)
    for record in earlier.values():
        for path, digest in record.outputs.items():
            if record.call and path not in outputs and hash_path(output_directory / path) == digest:
                (output_directory / path).unlink()


def _delete_jobs(records: JobRecords, names: Iterable[str], output_directory: Path) -> JobRecords:
    """Delete the jobs' outputs and logs. Modified outputs were backed up when the run started."""
    remaining = dict(records)
    for name in names:
        for path in [*remaining.pop(name).outputs, get_log_path(name)]:
            (output_directory / path).unlink(missing_ok=True)
    return remaining
