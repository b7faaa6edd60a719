"""The `day` command.

Imports take half of its time, so a subprocess imports matplotlib while the main process reads and fits the quotes, and
draws the figure while the main process computes the statistics.
"""

import multiprocessing
from argparse import Namespace
from concurrent.futures import Future, ProcessPoolExecutor
from importlib import import_module
from itertools import count
from pathlib import Path

lazy import pandas as pd
lazy from matplotlib.figure import Figure

from oilkernel.core.processes import is_fork_safe
lazy from oilkernel.cli.day_records import print_day_csv, print_day_json
lazy from oilkernel.cli.day_report import DayReport, build_day_report
lazy from oilkernel.cli.day_summary import print_day_summary
lazy from oilkernel.exhibits.single_day import plot_single_day
lazy from oilkernel.exhibits.style import render_figure
lazy from oilkernel.surface.diagnostics import compute_smiles
lazy from oilkernel.surface.registry import SURFACE_MODELS
lazy from oilkernel.workflow.worker import start_worker


def run_command(arguments: Namespace) -> None:
    """Print one day's fits and distribution. The text format also saves their figure as PNG and PDF."""
    if arguments.format != "text":
        print_records = print_day_json if arguments.format == "json" else print_day_csv
        print_records(build_day_report(arguments))
        return
    with ProcessPoolExecutor(1, multiprocessing.get_context(_select_start_method())) as renderer:
        renderer.submit(_initialize_renderer)
        figures: list[Future[tuple[bytes, bytes]]] = []
        report = build_day_report(arguments, lambda report: figures.append(_submit_figure(renderer, report)))
        print_day_summary(report)
        pdf, png = figures[0].result()
    print("\nFigure:", *_write_without_overwriting(arguments.out, _format_stem(report), {".png": png, ".pdf": pdf}))


def _format_stem(report: DayReport) -> str:
    return f"day_{report.metadata.last_day}"


def _submit_figure(renderer: ProcessPoolExecutor, report: DayReport) -> Future[tuple[bytes, bytes]]:
    labels = {name: SURFACE_MODELS[name].label for name in report.densities}
    smiles = {label: compute_smiles(report.market.quotes, report.fits[name]) for name, label in labels.items()}
    densities = {label: report.densities[name] for name, label in labels.items()}
    return renderer.submit(_render_day_figure, _format_stem(report), report.metadata.simulated, smiles, densities)


def _select_start_method() -> str:
    """Import pandas, and return "fork", which shares that import, if that is safe."""
    import_module("pandas")
    return "fork" if is_fork_safe() else "spawn"


def _initialize_renderer() -> None:
    """Render an empty, labelled figure, which loads the fonts and the PDF and PNG backends."""
    start_worker()
    render_figure(Figure(figsize=(1, 1)), "", simulated=True)


def _render_day_figure(
    stem: str, simulated: bool, smiles: dict[str, pd.DataFrame], densities: dict[str, dict[int, pd.DataFrame]]
) -> tuple[bytes, bytes]:
    return render_figure(plot_single_day(smiles, densities), stem, simulated)


def _write_without_overwriting(output_directory: Path, stem: str, contents: dict[str, bytes]) -> list[Path]:
    """Write `contents`, keyed by suffix, under the first of stem, stem_2, ... whose files are absent or identical."""
    output_directory.mkdir(parents=True, exist_ok=True)
    for attempt in count(1):
        numbered_stem = stem if attempt == 1 else f"{stem}_{attempt}"
        files = {output_directory / f"{numbered_stem}{suffix}": content for suffix, content in contents.items()}
        if all(not path.exists() or path.read_bytes() == content for path, content in files.items()):
            break
    for path, content in files.items():
        path.write_bytes(content)
    return list(files)
