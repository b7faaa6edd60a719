"""Renders the replication README that journals' data editors require, from a manifest."""

import json
import re
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from oilkernel.core.paths import PAPER_DIRECTORY
from oilkernel.runs.manifest import Manifest, get_portable_names

SCRIPT_SUFFIXES = frozenset({".py", ".R", ".Rmd", ".jl", ".sh", ".do"})


def render_replication_readme(manifest: Manifest, results_directory: Path) -> str:
    """Return the text of REPLICATION.md."""
    outputs = manifest.outputs
    is_public = "data/quotes.parquet" not in outputs and "data/public/prices.parquet" in outputs
    exhibit_labels = _read_optional_json(results_directory / f"{'public_' if is_public else ''}exhibits.json") or {}
    report_order = {stem: index for index, stem in enumerate(exhibit_labels)}
    stems = {name: Path(record.first_output).stem for name, record in manifest.rules.items() if record.description}
    exhibits = [
        (exhibit_labels.get(stems[name], "Not in the report"), name, manifest.rules[name])
        for name in sorted(stems, key=lambda name: report_order.get(stems[name], len(report_order)))
    ]
    builtin_jobs = [record for record in manifest.rules.values() if record.call]  # users' rules record no usage
    output_paths = [results_directory / name for name in outputs]
    environment = Environment(
        loader=FileSystemLoader(PAPER_DIRECTORY),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["escape_markdown"] = _escape_markdown
    return environment.get_template("replication.md.j2").render(
        manifest=manifest,
        author=manifest.settings.author,
        market_metadata=_read_optional_json(results_directory / "data/about.json"),
        is_public=is_public,
        input_files=_list_input_files(manifest),
        builtin_jobs=builtin_jobs,
        stages=list(dict.fromkeys(record.stage for record in builtin_jobs)),
        exhibits=exhibits,
        megabytes=sum(path.stat().st_size for path in output_paths if path.is_file()) / 1e6,
        libraries=sorted({f"{name} {version}" for job in builtin_jobs for name, version in job.libraries.items()}),
    )


def _escape_markdown(text: str) -> str:
    """Return `text` on one line, with a backslash before each character that starts inline Markdown or HTML."""
    return re.sub(r"[\\`*_\[\]<>&#~$]", r"\\\g<0>", " ".join(text.split()))


def _list_input_files(manifest: Manifest) -> list[tuple[str, str, str]]:
    """Return the kind, name and digest of each raw file, and of each data file that a user's rule read."""
    names = get_portable_names(manifest)
    files = [(kind, names[path], paths[path]) for kind, paths in manifest.raw_files.items() for path in paths]
    for path, digest in manifest.external_files.items():
        if Path(path).suffix not in SCRIPT_SUFFIXES:
            files.append(("own input", Path(path).name, digest))
    return sorted(files)


def _read_optional_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError, ValueError:  # the file has not been built, or is corrupt
        return None
