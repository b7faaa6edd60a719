"""Checks that the outputs, inputs and source code match the digests in the manifest."""

from contextlib import suppress
from pathlib import Path

from oilkernel.core.errors import InputError
from oilkernel.market.io.discovery import expand_input_paths
from oilkernel.runs.disclosure import is_shareable, read_withheld_names
from oilkernel.runs.files import hash_file, hash_path
from oilkernel.runs.manifest import (
    COMPILED_SUFFIX,
    find_changed_sources,
    find_modified_records,
    find_stale_jobs,
    find_unrecorded_exhibits,
    read_manifest,
)
from oilkernel.verification.context import CheckFailedError, CheckSkippedError, VerificationContext, raise_on_problems


def check_output_digests(context: VerificationContext) -> str:
    """Check that every output has its recorded digest, and that a job wrote every exhibit."""
    directory, manifest = context.results_directory, context.manifest
    withheld_names, problems, withheld_count = read_withheld_names(directory), [], 0
    for name, digest in context.outputs.items():
        if (directory / name).exists():
            if hash_path(directory / name) != digest:
                problems.append(f"{name} has changed")
        elif withheld_names is not None and (name in withheld_names or not is_shareable(name)):
            withheld_count += 1
        else:
            problems.append(f"{name} is missing")
    problems += [f"{name} has changed or is missing" for name in find_modified_records(directory, manifest)]
    problems += [f"no rule built {name}" for name in find_unrecorded_exhibits(directory, manifest)]
    raise_on_problems(problems)
    summary = f"{len(context.outputs) - withheld_count} files match the manifest"
    return f"{summary}; the archive withholds {withheld_count}" if withheld_count else summary


def check_no_stale_jobs(context: VerificationContext) -> str:
    """Check that every job ran with the manifest's settings and on the current version of its inputs."""
    reasons = find_stale_jobs(context.manifest).values()
    raise_on_problems([f"{reason}; rebuild it, or delete its outputs" for reason in reasons])
    return f"each of {len(context.manifest.rules)} jobs ran with the settings and the inputs that the manifest lists"


def require_directory_integrity(results_directory: Path) -> None:
    """Raise InputError if `results_directory` has modified outputs or stale jobs."""
    context = VerificationContext(results_directory, read_manifest(results_directory))
    try:
        check_output_digests(context)
        check_no_stale_jobs(context)
    except CheckFailedError as failure:
        raise InputError(f"{results_directory} fails its integrity check: {failure}") from None


def check_input_digests(context: VerificationContext) -> str:
    """Check that the user's raw files, and the files that the user's rules read, are those that the run read."""
    digests = {**files for files in context.manifest.raw_files.values()} | context.manifest.external_files
    if not digests:
        raise CheckSkippedError(
            "there are no raw inputs: the market is simulated, and its raw files are checked as outputs"
        )
    paths = {name: context.find_raw_file(name, digest) for name, digest in digests.items()}
    problems = [f"{path} has changed" for name, path in paths.items() if path and hash_path(path) != digests[name]]
    problems += [f"{path} was added after the run" for path in _find_added_files(context, paths)]
    raise_on_problems(problems)
    if missing := [name for name, path in paths.items() if not path]:
        raise CheckSkippedError(
            f"{len(missing)} of {len(digests)} were not found, such as {missing[0]}. If they have moved, use --inputs."
        )
    return f"{len(digests)} files match the manifest"


def _find_added_files(context: VerificationContext, found_paths: dict[str, Path | None]) -> list[Path]:
    """Return the files that a rerun would read from the settings' directories and globs, but that the run did not."""
    raw_files, added = context.manifest.raw_files, set[Path]()
    known_paths = {path.resolve() for path in found_paths.values() if path}
    known_paths |= {(context.results_directory / name).resolve() for name in found_paths}
    for kind, patterns in context.manifest.settings.files:
        candidates: set[Path] = set()
        for pattern in map(Path, patterns if kind in raw_files else []):
            # A directory that has moved is as far above each of its files as it was before.
            locations = {
                path.parents[len(Path(name).relative_to(pattern).parts) - 1]
                for name in raw_files[kind]
                if pattern in Path(name).parents
                and (path := found_paths[name])
                and path.as_posix().endswith(name.removeprefix(str(pattern)))
            }
            for location in locations or {context.results_directory / pattern}:
                with suppress(InputError):  # absent files are reported by the caller
                    candidates |= set(expand_input_paths([location]))
        unknown_paths = {path for path in candidates if path.resolve() not in known_paths}
        # The same contents under other paths rerun no job, so the records still have the earlier paths.
        if unknown_paths and sorted(map(hash_file, candidates)) != sorted(raw_files[kind].values()):
            added |= unknown_paths
    return sorted(added)


def check_source_digests(context: VerificationContext) -> str:
    """Check that the installed source built the results. Other source skips the check: the results may be right."""
    source_count = sum(not name.endswith(COMPILED_SUFFIX) for name, _ in context.manifest.code)
    if changed := find_changed_sources(context.manifest):
        raise CheckSkippedError(
            f"{len(changed)} of {source_count} installed source files differ from the manifest, such as {changed[0]}"
        )
    return f"the {source_count} installed source files match the manifest"
