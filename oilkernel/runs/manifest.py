"""The typed form of manifest.json: the settings, and a record of what each job read, ran and wrote."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from oilkernel.core.errors import InputError
from oilkernel.core.paths import PACKAGE_DIRECTORY, PROJECT_ROOT
from oilkernel.runs.files import hash_path, write_text
from oilkernel.runs.layout import MANIFEST, PENDING_RECORDS_DIRECTORY, SETTINGS
from oilkernel.runs.migrations import RESULTS_FORMAT, migrate_job_record, migrate_manifest
from oilkernel.settings import Settings

type Digests = dict[str, str]
"""SHA-256 digests by path."""

COMPILED_SUFFIX = " (compiled)"


class JobRecord(BaseModel):
    """What one job read, ran and wrote. Paths are relative to the results directory, except `raw` and `outside`."""

    model_config = ConfigDict(frozen=True)

    stage: str
    description: str = ""
    """Of an exhibit; empty for any other job."""
    call: str | None = None
    """The function, as module:name; None for a user's rule, whose libraries, time and memory are not recorded."""
    settings: dict[str, Any] = {}
    """The settings that the job read, nested as in a settings file."""
    fingerprint: str = ""
    """A digest of all that determines the outputs, apart from the contents of `inputs` and `outside`."""
    raw: dict[str, Digests] = {}
    """The user's input files, by kind."""
    inputs: Digests
    outside: Digests = {}
    """The scripts and other files that a user's rule read and no rule built."""
    script: str | None = None
    """The script of a user's rule: one of `outside`."""
    outputs: Digests
    code: Digests = {}
    libraries: dict[str, str] = {}
    platform: str = ""
    seconds: float = 0
    cpu_seconds: float = 0
    peak_memory_mb: int = 0

    @property
    def first_output(self) -> str:
        """The path of the first output."""
        return next(iter(self.outputs))

    def parse_settings(self) -> Settings:
        """Return the settings that the job read. Those that it did not read have their defaults."""
        return Settings.parse(self.settings)


type JobRecords = dict[str, JobRecord]
"""By job name."""


class Manifest(BaseModel):
    """The record of a results directory."""

    model_config = ConfigDict(frozen=True)

    oilkernel: str
    """The version that wrote the manifest."""
    settings: Settings
    outdated: list[str] = []
    """The jobs that `settings` and the code of the last run would run differently."""
    rules: JobRecords
    records: Digests = {}
    """The digests of settings.used.yaml and REPLICATION.md, where they are known."""

    @property
    def seeds(self) -> dict[str, int]:
        """The random seeds, by setting name."""
        return {"seed": self.settings.seed, "simulation.seed": self.settings.simulation.seed}

    @property
    def outputs(self) -> Digests:
        """The digest of every job's outputs."""
        return collect_outputs(self.rules)

    @property
    def raw_files(self) -> dict[str, Digests]:
        """The digests of the user's input files, by kind."""
        files: dict[str, Digests] = {}
        for record in self.rules.values():
            for kind, digests in record.raw.items():
                files.setdefault(kind, {}).update(digests)
        return files

    @property
    def external_files(self) -> Digests:
        """The digests of the files that the user's rules read and no rule built."""
        return {**record.outside for record in self.rules.values()}

    @property
    def code(self) -> list[tuple[str, str]]:
        """The path and digest of each source file or binary that any job ran."""
        return sorted({*record.code.items() for record in self.rules.values()})

    def find_record(self, path: str) -> JobRecord | None:
        """Return the record of the job that wrote `path`."""
        return next((record for record in self.rules.values() if path in record.outputs), None)

    def to_json(self) -> str:
        """Serialise the manifest. Each code digest is stored once, and the jobs refer to it by index."""
        code = self.code
        code_indexes = {entry: index for index, entry in enumerate(code)}
        data = self.model_dump(mode="json")
        for record in data["rules"].values():
            record["code"] = [code_indexes[entry] for entry in record["code"].items()]
        return json.dumps({"oilkernel_format": RESULTS_FORMAT, "seeds": self.seeds, **data, "code": code}, indent=1)


def read_manifest(output_directory: Path) -> Manifest:
    """Read the manifest of a results directory in any format, migrating it to the current one."""
    unreadable = f"{output_directory} is not a results directory: it has no readable oilkernel {MANIFEST}"
    try:
        data = json.loads((output_directory / MANIFEST).read_bytes())
        version = int(data["oilkernel_format"])
    except OSError, ValueError, KeyError, TypeError:
        raise InputError(unreadable) from None
    if version > RESULTS_FORMAT:
        raise InputError(
            f"{output_directory} has results format {version}, from a newer release. Upgrade oilkernel to open it."
        )
    try:
        for record in data["rules"].values():
            record["code"] = dict(data["code"][index] for index in record["code"])
        return Manifest.model_validate(migrate_manifest(data, output_directory))
    except (ValidationError, LookupError, TypeError) as error:
        raise InputError(f"{unreadable} ({type(error).__name__}: {str(error).splitlines()[0]})") from None


def write_pending_record(output_directory: Path, job_name: str, record: JobRecord) -> None:
    """Store one job's record until the manifest is next written."""
    write_text(output_directory, f"{PENDING_RECORDS_DIRECTORY}/{job_name}.json", record.model_dump_json())


def merge_pending_records(records: JobRecords, output_directory: Path) -> JobRecords:
    """Add the records that jobs have written since the manifest was, oldest first."""
    paths = (output_directory / PENDING_RECORDS_DIRECTORY).glob("*.json")
    for path in sorted(paths, key=lambda path: path.stat().st_mtime_ns):
        record = JobRecord.model_validate(migrate_job_record(json.loads(path.read_bytes())))
        records = merge_records(records, {path.name.partition(".")[0]: record})
    return records


def merge_records(earlier: JobRecords, later: JobRecords) -> JobRecords:
    """Combine two sets of records, dropping each earlier one that shares an output with a later one."""
    rewritten = collect_outputs(later).keys()
    return {name: record for name, record in earlier.items() if rewritten.isdisjoint(record.outputs)} | later


def collect_outputs(records: Mapping[str, JobRecord]) -> Digests:
    """Return the digest of every output of `records`."""
    return {**record.outputs for record in records.values()}


def find_jobs_with_changed_inputs(records: JobRecords) -> dict[str, str]:
    """Map each job whose inputs were rebuilt after it ran, or derive from such a job's outputs, to one such input."""
    digests, changed_inputs = collect_outputs(records), dict[str, str]()
    while found := {
        name: path
        for name, record in records.items()
        for path, digest in record.inputs.items()
        if name not in changed_inputs and digests.get(path) != digest
    }:
        changed_inputs |= found
        digests |= {path: "" for name in found for path in records[name].outputs}
    return changed_inputs


def find_stale_jobs(manifest: Manifest) -> dict[str, str]:
    """Map each job that does not belong to the recorded run to the reason."""
    reason = f"was not built with the settings in {SETTINGS}, or with the same code"
    return {name: f"{name} {reason}" for name in manifest.outdated} | {
        name: f"{name} was built from an earlier {path}"
        for name, path in find_jobs_with_changed_inputs(manifest.rules).items()
    }


def find_changed_sources(manifest: Manifest) -> list[str]:
    """Return the installed source files that differ from those that built the directory."""
    return [
        name
        for name, digest in manifest.code
        if not name.endswith(COMPILED_SUFFIX)
        and hash_path((PACKAGE_DIRECTORY.parent if name.startswith("oilkernel/") else PROJECT_ROOT) / name) != digest
    ]


def find_modified_records(output_directory: Path, manifest: Manifest) -> list[str]:
    """Return those of settings.used.yaml and REPLICATION.md that were modified after they were written."""
    return [name for name, digest in manifest.records.items() if hash_path(output_directory / name) != digest]


def find_unrecorded_exhibits(output_directory: Path, manifest: Manifest) -> list[str]:
    """Return the files among the tables and figures that no job wrote, apart from backups of modified outputs."""
    outputs = manifest.outputs
    paths = [*sorted(output_directory.glob(f"{kind}/[!.]*")) for kind in ("tables", "tabulars", "figures")]
    names = [str(path.relative_to(output_directory)) for path in paths if path.is_file()]
    return [name for name in names if name not in outputs and not Path(name).suffix.startswith(".edited-")]


def get_portable_names(manifest: Manifest) -> dict[str, str]:
    """Map each raw file's path to a name without its owner's directories: the base name, if those are unique."""
    files = manifest.raw_files
    base_names = {path: Path(path).name for paths in files.values() for path in paths}
    if len(set(base_names.values())) == len(base_names):
        return base_names
    roots = {kind: os.path.commonpath([Path(path).parent for path in paths]) for kind, paths in files.items()}
    return {path: f"{kind}/{Path(path).relative_to(roots[kind])}" for kind, paths in files.items() for path in paths}
