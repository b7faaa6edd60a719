"""A check's access to a results directory, and the ways in which it reports a failure or a skip."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from oilkernel.core.formatting import truncate_list
from oilkernel.runs.files import hash_path
from oilkernel.runs.manifest import Digests, JobRecord, Manifest
from oilkernel.runs.storage import load_result
from oilkernel.settings import Settings

_MAX_LISTED_PROBLEMS = 20


class CheckFailedError(Exception):
    """A stored result is wrong."""


class CheckSkippedError(Exception):
    """A file or reference implementation that the check requires is absent, so it neither passes nor fails."""


@dataclass(frozen=True)
class VerificationContext:
    """A results directory under verification. Paths passed to its methods are relative to that directory."""

    results_directory: Path
    manifest: Manifest
    inputs_directory: Path | None = None
    """The directory that the raw files have moved to, if they have."""

    @cached_property
    def outputs(self) -> Digests:
        """The recorded digest of every output."""
        return self.manifest.outputs

    @property
    def horizons(self) -> list[int]:
        """The horizons that have scores, or all if none has. The main horizon is first."""
        horizons = self.manifest.settings.horizons
        return [horizon for horizon in horizons if f"data/scores_{horizon}.parquet" in self.outputs] or horizons

    @property
    def main_horizon(self) -> int:
        """The first of `horizons`."""
        return self.horizons[0]

    def get_job_record(self, path: str) -> JobRecord:
        """Return the record of the job that wrote `path`, or skip the check if no job did."""
        record = self.manifest.find_record(path)
        if record is None:
            raise CheckSkippedError(f"{path} has not been built")
        return record

    def get_job_settings(self, path: str) -> Settings:
        """Return the settings that the job that wrote `path` read."""
        return self.get_job_record(path).parse_settings()

    def load_output(self, path: str) -> Any:
        """Load a recorded output, or skip the check if it is absent."""
        if path not in self.outputs or not (self.results_directory / path).is_file():
            raise CheckSkippedError(f"{path} is not in the results directory")
        return load_result(self.results_directory / path)

    def find_raw_file(self, recorded_path: str, digest: str) -> Path | None:
        """Find a raw file by name in `inputs_directory`, or at `recorded_path`. Prefer a match for `digest`."""
        search_paths = self.inputs_directory.rglob("*") if self.inputs_directory else []
        moved_paths = [path for path in search_paths if path.name == Path(recorded_path).name]
        candidates = [path for path in [*moved_paths, self.results_directory / recorded_path] if path.exists()]
        if len(candidates) > 1:
            return next((path for path in candidates if hash_path(path) == digest), candidates[0])
        return next(iter(candidates), None)


def raise_on_problems(problems: Sequence[str]) -> None:
    """Raise CheckFailedError with a list of `problems`, unless there are none."""
    if len(problems) == 1:
        raise CheckFailedError(problems[0])
    if problems:
        lines = [f"{len(problems):,} problems", *truncate_list(problems, _MAX_LISTED_PROBLEMS)]
        raise CheckFailedError("\n        ".join(lines))


def check_tolerance(
    errors: Mapping[str, float], tolerance: float, summary: str, skip_reasons: Sequence[str] = ()
) -> str:
    """Fail if an error is NaN or exceeds `tolerance` in magnitude; otherwise return `summary` with the maximum error.

    `errors` is keyed by the description of each quantity. If there are `skip_reasons`, for parts of the check that
    could not run, a check that does not fail is skipped.
    """
    failures = {name: error for name, error in errors.items() if not abs(error) <= tolerance}
    raise_on_problems([f"{name} deviates by {error:.3g} (tolerance {tolerance:g})" for name, error in failures.items()])
    if skip_reasons:
        raise CheckSkippedError("; ".join([*skip_reasons, f"{len(errors)} other values are within the tolerance"]))
    return f"{summary}; largest error {max(map(abs, errors.values())):.1e}, tolerance {tolerance:g}"


def select_evenly_spaced_indices(item_count: int, sample_count: int) -> list[int]:
    """Return at most `sample_count` distinct indices below `item_count`, starting at 0."""
    return sorted(set(np.linspace(0, item_count - 1, sample_count).astype(int).tolist()))
