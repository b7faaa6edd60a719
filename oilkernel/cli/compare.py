"""The `compare` command."""

import io
import json
from argparse import Namespace
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

import pandas as pd

from oilkernel.core.errors import InputError
from oilkernel.core.paths import PAPER_DIRECTORY
from oilkernel.exhibits.comparison import (
    MAX_COMPARED_RUNS,
    plot_run_coefficients,
    plot_run_kernels,
    tabulate_run_coefficients,
    tabulate_run_moments,
    tabulate_run_settings,
    tabulate_run_verdicts,
)
from oilkernel.exhibits.report.rendering import render_report
from oilkernel.exhibits.style import render_figure
from oilkernel.exhibits.table import render_table
from oilkernel.runs.files import hash_existing_paths, hash_path, hash_text
from oilkernel.runs.layout import MANIFEST
from oilkernel.runs.saved_run import SavedRun, open_run
from oilkernel.runs.storage import save_result
from oilkernel.verification.checks.integrity import require_directory_integrity
from oilkernel.workflow.latex import compile_pdf
from oilkernel.workflow.protection import check_overwrite_conflicts

_DIGESTS_FILE, _SOURCE_FILE, _PDF_FILE = "compare.json", "compare.tex", "compare.pdf"
_REQUIRED_OUTPUTS = (
    "tables/verdicts_{}.csv",
    "tables/moments_{}.csv",
    "tables/coefficients_{}.csv",
    "data/kernel_{}.parquet",
)


def run_command(arguments: Namespace) -> None:
    """Write a report that compares the verdicts, moments, coefficients and settings of finished runs."""
    directories, output_directory = arguments.results_directories, arguments.out
    if not 2 <= len({directory.resolve() for directory in directories}) == len(directories) <= MAX_COMPARED_RUNS:
        raise InputError(f"compare takes from 2 to {MAX_COMPARED_RUNS} different results directories")
    if (output_directory / MANIFEST).exists():
        raise InputError(f"{output_directory} is a results directory. Choose another --out for the comparison.")
    for directory in directories:
        require_directory_integrity(directory)
    runs = _label_runs([open_run(directory) for directory in directories])
    _write_report(output_directory, _render_files(runs, _find_common_horizon(runs)))
    print(f"Report: {output_directory / _PDF_FILE}")


def _write_report(output_directory: Path, files: dict[str, str | bytes]) -> None:
    """Write `files` and compile the PDF. Only the unmodified outputs of an earlier comparison are overwritten."""
    digests_path, pdf_path = output_directory / _DIGESTS_FILE, output_directory / _PDF_FILE
    recorded_digests = json.loads(digests_path.read_bytes()) if digests_path.is_file() else {}
    unmodified = [name for name, digest in recorded_digests.items() if hash_path(output_directory / name) == digest]
    check_overwrite_conflicts(output_directory, [*files, _PDF_FILE], unmodified, [])
    try:
        for name, content in files.items():
            (output_directory / name).parent.mkdir(parents=True, exist_ok=True)
            save_result(content, output_directory / name)
        pdf_path.unlink(missing_ok=True)
        with redirect_stderr(io.StringIO()):  # discards LaTeX's log
            save_result(compile_pdf(output_directory / _SOURCE_FILE), pdf_path)
    finally:
        save_result(hash_existing_paths(output_directory, [*files, _PDF_FILE]), digests_path)


def _label_runs(runs: list[SavedRun]) -> dict[str, SavedRun]:
    """Label the runs with the fewest trailing path components that are unique."""
    paths, depth = [run.path.resolve().parts for run in runs], 1
    while len({parts[-depth:] for parts in paths}) < len(paths):
        depth += 1
    labels = [str(Path(*parts[-depth:])) for parts in paths]
    return {f"{label} (simulated)" if run.simulated else label: run for label, run in zip(labels, runs, strict=True)}


def _find_finished_horizons(run: SavedRun) -> list[int]:
    if horizons := [
        horizon
        for horizon in run.manifest.settings.horizons
        if all((run.path / pattern.format(horizon)).is_file() for pattern in _REQUIRED_OUTPUTS)
    ]:
        return horizons
    raise InputError(f"{run.path} is not a finished run. Run 'oilkernel paper' with no target first.")


def _find_common_horizon(runs: dict[str, SavedRun]) -> int:
    horizons_by_run = {label: _find_finished_horizons(run) for label, run in runs.items()}
    for horizon in next(iter(horizons_by_run.values())):
        if all(horizon in horizons for horizons in horizons_by_run.values()):
            return horizon
    summary = "; ".join(f"{label} has {', '.join(map(str, horizons))}" for label, horizons in horizons_by_run.items())
    raise InputError(f"the runs share no horizon: {summary}. Build them with one in common, with --set horizons=30.")


def _render_files(runs: dict[str, SavedRun], horizon: int) -> dict[str, str | bytes]:
    """Return the content of the report's tables, figures and LaTeX source, by path."""
    verdicts, moments, coefficients = (
        {label: run.table(f"{name}_{horizon}") for label, run in runs.items()}
        for name in ("verdicts", "moments", "coefficients")
    )
    # Pricing kernels are plotted at `horizon`, and at the most frequent other horizon if two runs have it.
    horizons = {label: _find_finished_horizons(run) for label, run in runs.items()}
    run_counts = pd.Series(
        [days for finished in horizons.values() for days in finished if days != horizon]
    ).value_counts()
    kernels = {
        days: {label: run.data(f"kernel_{days}") for label, run in runs.items() if days in horizons[label]}
        for days in [horizon, *run_counts.index[run_counts > 1][:1]]
    }
    tables = {
        "verdicts": tabulate_run_verdicts(verdicts, horizon),
        "moments": tabulate_run_moments(moments, horizon),
        "coefficients": tabulate_run_coefficients(coefficients, horizon),
        "settings": tabulate_run_settings({label: _describe_run(run) for label, run in runs.items()}),
    }
    figures = {"kernels": plot_run_kernels(kernels, list(runs)), "curves": plot_run_coefficients(coefficients)}
    simulated_labels = [label for label, run in runs.items() if run.simulated]
    is_simulated, files = len(simulated_labels) == len(runs), dict[str, str | bytes]()
    for name, table in tables.items():
        files[f"tables/{name}.csv"], files[f"tables/{name}.tex"], _ = render_table(table, name, is_simulated)
    for name, figure in figures.items():
        files[f"figures/{name}.pdf"], files[f"figures/{name}.png"] = render_figure(figure, name, is_simulated)
    context = {"names": list(runs), "h": horizon, "simulated": is_simulated, "simulated_names": simulated_labels}
    frames = {name: table.frame for name, table in tables.items()}
    return files | {_SOURCE_FILE: render_report(PAPER_DIRECTORY, "compare.tex.j2", frames, context)[0]}


def _describe_run(run: SavedRun) -> pd.DataFrame:
    """Return a run's sample period and settings as text."""
    settings, raw_files, dates = run.manifest.settings, run.manifest.raw_files, run.data("fits")["date"]
    values = settings.model_dump(mode="json", exclude={"shards", "monte_carlo", "author"})
    values["files"] = {kind: _format_input_files(paths, raw_files.get(kind, {})) for kind, paths in settings.files}
    values["robustness"]["custom"] = [
        f"{name} ({', '.join(f'{key} = {value}' for key, value in _format_settings(overrides).items())})"
        for name, overrides in values["robustness"]["custom"].items()
    ]
    sample = {"First day": f"{dates.min():%Y-%m-%d}", "Last day": f"{dates.max():%Y-%m-%d}", "Days": f"{len(dates):,}"}
    frame = pd.DataFrame(list((sample | _format_settings(values)).items()), columns=["setting", "value"])
    return frame.assign(data="simulated" if run.simulated else "observed")


def _format_input_files(paths: list[str], digests: dict[str, str]) -> str | None:
    """Return the base names, since a path can contain a user's name, and a digest, since base names often collide."""
    suffix = f" ({hash_text(''.join(sorted(digests.values())))[:6]})" if digests else ""
    return ", ".join(Path(path).name for path in paths) + suffix or None


def _format_settings(values: dict[str, Any]) -> dict[str, str]:
    """Return each of the nested `values` as text, by dotted name."""
    texts = {}
    for name, column in pd.json_normalize(values, max_level=1).items():
        value = column.item()
        text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
        texts[str(name)] = "none" if value in (None, [], {}) else text
    return texts
