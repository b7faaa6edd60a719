"""Writes the code and a results directory to a zip file for a journal. Only allowlisted files are included."""

import hashlib
import io
import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

from oilkernel.core.errors import InputError
from oilkernel.core.paths import PACKAGE_DIRECTORY, PROJECT_ROOT
from oilkernel.runs.disclosure import WITHHELD_NOTICE_FILE, find_disclosing_figures, is_shareable
from oilkernel.runs.files import hash_path, list_files
from oilkernel.runs.layout import VERIFICATION_LOG, get_log_path
from oilkernel.runs.manifest import (
    Manifest,
    find_changed_sources,
    find_modified_records,
    find_stale_jobs,
    get_portable_names,
    read_manifest,
)
from oilkernel.runs.records import render_records
from oilkernel.runs.replication import SCRIPT_SUFFIXES

_PACKAGE_PATTERNS = ("*.py", "*.pyi", "*.mplstyle", "*.js", "*.css", "*.html.j2", "*.otf", "*LICENSE.TXT", "py.typed")
_PROJECT_PATTERNS = (
    *["Makefile", "Snakefile", "setup.py", "pyproject.toml", "MANIFEST.in", "requirements*.lock", ".python-version"],
    *["README.md", "LICENSE", "CITATION.cff", "CHANGELOG.md", ".ci/*", "ext/*.pyx", "ext/*.pxd"],
    *["profiles/*/config.yaml", "rules/**/*.smk", "rules/**/*.py", "rules/**/*.R", "rules/**/*.sh"],
    *["paper/**/*.j2", "paper/*.md", "paper/settings.yaml", "paper/*.csv", "paper/expected/*.csv"],
    *["docs/*.md", "docs/*.png", "docs/*.py", "benchmarks/*.py", "benchmarks/*.R", "benchmarks/requirements.txt"],
    *["tests/**/*.py", "tests/*.sh", "tests/**/*.csv", "tests/runs/fixtures/*/*"],
)
# Matches from an absolute path's first slash to the last slash on its line.
_ABSOLUTE_DIRECTORY = re.compile(r"(?<![\w.:/}])/\w[^/\n]*/(?:[^/\n]+/)*")
_ZIP_COMMENT = b"Made by oilkernel archive"
_REPORTS = "report.pdf", "public.pdf"
# Typesets a report with a notice in place of each figure whose file is absent.
_PLACEHOLDER_PREAMBLE = r"""\AtBeginDocument{\let\includefigure\includegraphics
\renewcommand{\includegraphics}[2][]{\IfFileExists{#2}{\includefigure[#1]{#2}}%
{\fbox{\strut This figure draws licensed data, so the archive withholds it.}}}}
"""


def write_archive(
    results_directory: Path, archive_path: Path, compile_pdf: Callable[[Path], bytes] | None = None
) -> tuple[int, list[str]]:
    """Write the archive, and return its file count and the names of the figures and reports that it withholds.

    `compile_pdf` typesets the report again without those figures; if it is None, the report's PDF is withheld too.
    Raise InputError if the results are stale or modified.
    """
    manifest, version = read_manifest(results_directory), metadata.version("oilkernel")
    if archive_path.exists() and not archive_path.read_bytes().endswith(_ZIP_COMMENT):
        raise InputError(
            f"{archive_path} exists and is not an oilkernel archive. Move it, or set another path with --to."
        )
    outputs = {name: digest for name, digest in manifest.outputs.items() if is_shareable(name)}
    scripts = {path: digest for path, digest in manifest.external_files.items() if _is_project_script(path)}
    _check_results_unchanged(results_directory, manifest, outputs)
    changed_sources = find_changed_sources(manifest)
    changed_sources += [path for path, digest in scripts.items() if hash_path(Path(path)) != digest]
    if changed_sources and manifest.oilkernel == version:  # another release's source is expected to differ
        raise InputError(
            f"{changed_sources[0]} has changed since it built {results_directory}. Run 'oilkernel paper' again first."
        )

    withheld, reports = find_disclosing_figures(results_directory, manifest), dict[str, bytes]()
    affected_reports = [name for name in _REPORTS if withheld and name in outputs]
    included = [name for name in outputs if name not in withheld + affected_reports]
    if compile_pdf:
        reports = {name: _typeset_copy(results_directory, name, included, compile_pdf) for name in affected_reports}
    else:
        withheld += affected_reports

    files = _collect_source_files() | {str(Path(path).relative_to(PROJECT_ROOT)): Path(path) for path in scripts}
    result_paths = [*list_files(results_directory / name) for name in included]
    files |= {f"results/{path.relative_to(results_directory)}": path for path in result_paths}
    texts: dict[str, str | bytes] = {**_render_redacted_records(results_directory, manifest, reports), **reports}
    texts[WITHHELD_NOTICE_FILE] = _format_notice(withheld, list(reports))
    buffer, root_name = io.BytesIO(), f"oilkernel-{version}"
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.comment = _ZIP_COMMENT
        for name, path in sorted(files.items()):
            archive.write(path, f"{root_name}/{name}")
        for name, text in texts.items():
            archive.writestr(f"{root_name}/results/{name}", text)
    archive_path.write_bytes(buffer.getvalue())
    return len(files) + len(texts), withheld


def _typeset_copy(
    results_directory: Path, report: str, names: list[str], compile_pdf: Callable[[Path], bytes]
) -> bytes:
    """Typeset `report` in a directory that contains only the outputs `names`, so that it can embed no others."""
    with tempfile.TemporaryDirectory() as directory:
        for path in [*list_files(results_directory / name) for name in names if name.endswith((".tex", ".pdf"))]:
            copy_path = Path(directory, path.relative_to(results_directory))
            copy_path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy_path)
        source = Path(directory, report).with_suffix(".tex")
        source.write_text(_PLACEHOLDER_PREAMBLE + source.read_text())
        return compile_pdf(source)


def _format_notice(withheld: list[str], reports: list[str]) -> str:
    lines = ["This archive omits the raw data, and the files in data/ that copy its rows."]
    if withheld:
        lines += ["It also omits these files, from which licensed data could be read. A rerun builds them.", *withheld]
    lines += [f"{name} was typeset again without them, and the manifest has this copy's digest." for name in reports]
    return "\n".join(lines) + "\n"


def _check_results_unchanged(results_directory: Path, manifest: Manifest, outputs: dict[str, str]) -> None:
    if stale_jobs := find_stale_jobs(manifest):
        reason = next(iter(stale_jobs.values()))
        raise InputError(f"{results_directory} mixes runs with different settings or data: {reason}. Rebuild it first.")
    modified = [name for name, digest in outputs.items() if hash_path(results_directory / name) != digest]
    modified += find_modified_records(results_directory, manifest)
    if modified:
        path = results_directory / modified[0]
        raise InputError(f"{path} is missing or has changed since it was built. Run 'oilkernel paper' again first.")


def _is_project_script(path: str) -> bool:
    return Path(path).is_relative_to(PROJECT_ROOT) and Path(path).suffix in SCRIPT_SUFFIXES


def _collect_source_files() -> dict[str, Path]:
    """Return the path of each source file, by its name in the archive."""
    package_paths = [*PACKAGE_DIRECTORY.rglob(pattern) for pattern in _PACKAGE_PATTERNS]
    package_files = {path.relative_to(PACKAGE_DIRECTORY): path for path in package_paths}
    project_paths = [*PROJECT_ROOT.glob(pattern) for pattern in _PROJECT_PATTERNS]
    files = {f"oilkernel/{name}": path for name, path in package_files.items() if "_bundle" not in name.parts}
    return files | {str(path.relative_to(PROJECT_ROOT)): path for path in project_paths if path.is_file()}


def _render_redacted_records(results_directory: Path, manifest: Manifest, reports: dict[str, bytes]) -> dict[str, str]:
    """Return the manifest, settings, README and logs without absolute paths, which can contain a user's name.

    The paths of raw files are rewritten to a directory `inputs` beside the results directory. `reports` are the
    contents that replace outputs of those names.
    """
    data = manifest.model_dump(mode="json")
    for record in data["rules"].values():
        record["outputs"] |= {
            name: hashlib.sha256(pdf).hexdigest() for name, pdf in reports.items() if name in record["outputs"]
        }
    data["settings"]["files"] |= {kind: list(paths) for kind, paths in manifest.raw_files.items()}
    input_paths = [*paths for paths in [*data["settings"]["files"].values(), manifest.external_files]]
    names = {path: Path(path).name for path in input_paths if Path(path).is_absolute() and not _is_project_script(path)}
    replacements = {path: f"../inputs/{name}" for path, name in (names | get_portable_names(manifest)).items()}

    def redact_paths(value: Any) -> Any:
        if isinstance(value, dict):
            return {redact_paths(key): redact_paths(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(redact_paths, value))
        if not isinstance(value, str):
            return value
        relative = value.replace(f"{results_directory.absolute()}/", "").replace(f"{PROJECT_ROOT}/", "../")
        return replacements.get(value) or _ABSOLUTE_DIRECTORY.sub(".../", relative)

    texts = render_records(Manifest.model_validate(redact_paths(data)), results_directory)
    for name in [*map(get_log_path, manifest.rules), VERIFICATION_LOG]:
        if (path := results_directory / name).is_file():
            texts[name] = _ABSOLUTE_DIRECTORY.sub(".../", path.read_text(errors="replace"))
    return texts
