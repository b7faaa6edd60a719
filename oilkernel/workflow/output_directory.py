"""The life cycle of a results directory during one run: lock and check it, mark its stale jobs, record the outcome."""

import shutil
from collections.abc import Collection, Iterable
from importlib import metadata
from pathlib import Path

from oilkernel.core.errors import InputError
from oilkernel.runs import layout
from oilkernel.runs.files import hash_existing_paths
from oilkernel.runs.manifest import (
    JobRecords,
    Manifest,
    collect_outputs,
    find_jobs_with_changed_inputs,
    find_modified_records,
    merge_pending_records,
    merge_records,
    read_manifest,
    write_pending_record,
)
from oilkernel.runs.migrations import find_legacy_modified_readme
from oilkernel.runs.records import write_records
from oilkernel.settings import Settings
from oilkernel.workflow.graph import RuleGraph
from oilkernel.workflow.invalidation import (
    delete_dropped_outputs,
    delete_orphaned_job_records,
    delete_superseded_jobs,
    find_current_on_demand_stages,
    is_outdated,
)
from oilkernel.workflow.jobs import Job
from oilkernel.workflow.protection import (
    acquire_lock,
    back_up_modified_outputs,
    check_overwrite_conflicts,
    delete_redundant_backups,
)
from oilkernel.workflow.targets import STAGES
from oilkernel.workflow.timestamps import encode_staleness, read_times, restore_hidden_outputs, restore_times
from oilkernel.workflow.user_rules import collect_user_job_records
from oilkernel.workflow.variants import MAIN


class OutputDirectory:
    """A results directory that this process has locked. The constructor raises if a run could lose any data."""

    def __init__(self, path: Path, graph: RuleGraph, input_paths: Iterable[str]) -> None:
        self.path, self._graph, self._settings = path, graph, graph.settings[MAIN]
        self._check_ownership()
        self._lock_file = acquire_lock(path)
        self._manifest = read_manifest(path) if (path / layout.MANIFEST).exists() else None
        self._records = merge_pending_records(self._manifest.rules if self._manifest else {}, path)
        self._adopt_interrupted_outputs()
        restore_hidden_outputs(self._records, path)
        self._check_conflicts(input_paths)
        for directory in (layout.TEMPORARY_DIRECTORY, layout.FAILURES_DIRECTORY):
            shutil.rmtree(path / directory, ignore_errors=True)
        (path / "logs").mkdir(exist_ok=True)

        recorded = collect_outputs(self._records)
        current_digests = hash_existing_paths(path, recorded)
        modified = [name for name, digest in current_digests.items() if digest != recorded[name]]
        if self._manifest:
            modified += find_modified_records(path, self._manifest)
            modified += find_legacy_modified_readme(path, self._manifest.records)
        self._backups = back_up_modified_outputs(path, modified)
        # The report's inputs, and so whether it is outdated, depend on these stages.
        graph.reported_on_demand_stages |= find_current_on_demand_stages(self._records, current_digests, graph, path)
        self._outdated = self._find_outdated_jobs(self._records)
        self._stale_jobs = self._outdated | {
            name
            for name, record in self._records.items()
            if not (record.outputs | record.inputs).items() <= current_digests.items()
        }
        self._previous_times = encode_staleness(self._records, self._stale_jobs, path)
        self._user_output_times, self._pending_times = self._read_user_output_times(), self._read_pending_times()
        (path / layout.RUNNING_FILE).touch()

    def record_run(self, requested_paths: Collection[str]) -> set[str]:
        """Write the manifest, and return the names of the jobs that ran.

        The manifest keeps the earlier settings unless a job ran or the new settings leave fewer jobs outdated.
        """
        records, pending_times = merge_pending_records(self._records, self.path), self._read_pending_times()
        written_paths = [
            path for path, time in self._read_user_output_times().items() if self._user_output_times.get(path) != time
        ]
        user_records = collect_user_job_records(written_paths, self._graph, self.path, records)
        completed_jobs = user_records.keys() | {
            name for name, time in pending_times.items() if self._pending_times.get(name) != time
        }
        records = merge_records(records, user_records)
        outdated = self._find_outdated_jobs(records) if completed_jobs else self._outdated
        current_records = {name: record for name, record in records.items() if name not in outdated}
        stale_jobs = outdated | find_jobs_with_changed_inputs(current_records).keys()
        if "report_text" in records.keys() - stale_jobs and (
            "report_text" in completed_jobs or not {"report.tex", "report.pdf"}.isdisjoint(requested_paths)
        ):
            expected_paths = {*job.outputs for job in self._graph.list_jobs(self._graph.get_horizons())}
            records = delete_superseded_jobs(records, stale_jobs, expected_paths, self.path)
        restore_hidden_outputs(self._records, self.path)
        records = delete_orphaned_job_records(records, stale_jobs, self.path)
        delete_dropped_outputs(self._manifest.rules if self._manifest else {}, records, self.path)
        self._write_manifest(records, outdated & records.keys())
        return completed_jobs

    def find_unrebuilt_paths(self, paths: Iterable[str], completed_jobs: Collection[str]) -> list[str]:
        """Return those of `paths` that are stale although their jobs did not run."""
        stale_paths = {*self._records[name].outputs for name in self._stale_jobs if name not in completed_jobs}
        return [path for path in paths if path in stale_paths]

    def read_failures(self) -> list[str]:
        """Return the error messages of the jobs that failed, on any machine."""
        return [path.read_text() for path in sorted((self.path / layout.FAILURES_DIRECTORY).glob("*.txt"))]

    def release(self) -> list[Path]:
        """Undo the marking of stale jobs and unlock. Return the backups of the modified files that were replaced."""
        restore_hidden_outputs(self._records, self.path)
        restore_times(self._previous_times)
        backups = delete_redundant_backups(self._backups)
        (self.path / layout.RUNNING_FILE).unlink(missing_ok=True)
        self._lock_file.close()
        return backups

    def _check_ownership(self) -> None:
        """Before the first run, even the manifest's and the logs' names may be taken by the user's own files."""
        manifest_path = self.path / layout.MANIFEST
        has_manifest = manifest_path.is_file() and b'"oilkernel_format"' in manifest_path.read_bytes()
        if not has_manifest and not (self.path / layout.STATE_DIRECTORY).is_dir():
            logs = [layout.get_log_path(job.name) for job in self._graph.list_jobs(self._settings.horizons)]
            names = [layout.MANIFEST, layout.SETTINGS, layout.README, layout.SNAKEMAKE_LOG, *logs]
            check_overwrite_conflicts(
                self.path, [*names, *self._graph.find_existing_outputs(self._graph.rules)], [], []
            )

    def _check_conflicts(self, input_paths: Iterable[str]) -> None:
        existing_paths = self._graph.find_existing_outputs(self._graph.rules)
        check_overwrite_conflicts(self.path, existing_paths, collect_outputs(self._records), input_paths)
        files, market = self._settings.files, self._records.get("market")
        if not files.quotes and not files.index and market and market.raw:
            raise InputError(
                f"{self.path} contains results from your own quotes, which this run would replace with simulated ones. "
                f"Pass the quotes again (or --config {self.path / layout.SETTINGS}), or choose another --out."
            )

    def _adopt_interrupted_outputs(self) -> None:
        """Record as outdated what users' rules wrote during a run that was killed, since it may be incomplete."""
        marker = self.path / layout.RUNNING_FILE
        if marker.exists():
            start_time = marker.stat().st_mtime_ns
            paths = [path for path, time in self._read_user_output_times().items() if time >= start_time]
            records = collect_user_job_records(paths, self._graph, self.path, self._records)
            for name, record in records.items():
                write_pending_record(self.path, name, record.model_copy(update={"fingerprint": ""}))
            self._records = merge_pending_records(self._records, self.path)
            marker.unlink()

    def _read_pending_times(self) -> dict[str, int]:
        paths = (self.path / layout.PENDING_RECORDS_DIRECTORY).glob("*.json")
        return {path.stem: time for path, time in read_times(paths).items()}

    def _read_user_output_times(self) -> dict[str, int]:
        paths = self._graph.find_existing_outputs(rule for rule in self._graph.rules if not Job(rule).call)
        return {path: time for path in paths for time in read_times([self.path / path]).values()}

    def _find_outdated_jobs(self, records: JobRecords) -> set[str]:
        return {name for name, record in records.items() if is_outdated(record, self._graph, self.path)}

    def _write_manifest(self, records: JobRecords, outdated: set[str]) -> None:
        manifest = self._manifest
        if records != (manifest.rules if manifest else {}) or (manifest and len(outdated) < len(manifest.outdated)):
            stage_indexes = {stage: index for index, stage in enumerate(STAGES)}
            names = sorted(records, key=lambda name: (stage_indexes.get(records[name].stage, len(STAGES)), name))
            manifest = Manifest(
                oilkernel=metadata.version("oilkernel"),
                settings=self._settings,
                outdated=sorted(outdated),
                rules={name: records[name] for name in names},
            )
        if manifest:
            if self._settings.author != Settings().author:  # no job depends on it
                settings = manifest.settings.model_copy(update={"author": self._settings.author})
                manifest = manifest.model_copy(update={"settings": settings})
            write_records(self.path, manifest)
