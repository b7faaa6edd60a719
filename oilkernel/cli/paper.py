"""`oilkernel paper`: builds targets, and prints the verdicts and the paths of the results."""

import csv
import json
import sys
import textwrap
from argparse import Namespace
from functools import partial
from itertools import groupby
from pathlib import Path

from oilkernel.cli.arguments import load_settings_from_arguments
from oilkernel.core.errors import InputError
from oilkernel.runs.layout import MANIFEST
from oilkernel.workflow.latex import check_latex_installation
from oilkernel.workflow.request import TOUCH_MESSAGE
from oilkernel.workflow.runner import run_workflow
lazy from oilkernel.exhibits.labels import format_hypothesis_label
lazy from oilkernel.exhibits.topics.findings import DENSITY_VERDICT_PHRASES, describe_effects
lazy from oilkernel.regression.verdicts import NOT_ESTABLISHED
lazy from oilkernel.runs.manifest import find_stale_jobs, read_manifest
lazy from oilkernel.settings import Settings

MAX_LISTED_FILES = 12
LINE_WIDTH = 120


def run_command(arguments: Namespace) -> None:
    """Build the targets, by default the report."""
    output_directory, targets = arguments.out, arguments.targets
    summary = run_workflow(
        partial(_prepare_run, arguments),
        output_directory,
        targets,
        ["--cores", str(arguments.cores), *arguments.extra],
        show_log=arguments.verbose or bool(arguments.extra),
    )
    if not summary.executed:  # the output of a dry run or a drawing may be piped
        return
    if not summary.completed_job_count:
        print("Everything is up to date.")
    if not (output_directory / MANIFEST).is_file():
        return
    manifest = read_manifest(output_directory)
    if any(path.startswith("data/scores_") for path in manifest.outputs):
        _print_unsupported_horizons(output_directory / "data/horizons.json")
    paths = [path for path in sorted(set(summary.requested_paths)) if (output_directory / path).exists()]
    if (verdicts_path := f"tables/verdicts_{summary.main_horizon}.csv") in paths:
        print(_format_verdicts(output_directory / verdicts_path, summary.main_horizon))
    _print_paths(output_directory, paths)
    if stale_jobs := find_stale_jobs(manifest):
        print(
            f"\n{len(stale_jobs)} other results in {output_directory}, such as {next(iter(stale_jobs))}, are from "
            "earlier settings, data or code. Build them again before you verify or archive the directory."
        )


def _prepare_run(arguments: Namespace) -> Settings:
    """Reject --touch, warn if the report needs a LaTeX that is missing, and return the settings."""
    if "--touch" in arguments.extra:  # Snakemake skips `onstart:`, which also rejects it, if no job has to run
        raise InputError(TOUCH_MESSAGE)
    has_report = not arguments.targets or {"paper", "report", "public"} & set(arguments.targets)
    if has_report and (instructions := check_latex_installation()):
        print(instructions, file=sys.stderr, flush=True)
    return load_settings_from_arguments(arguments)


def _print_unsupported_horizons(path: Path) -> None:
    for row in json.loads(path.read_bytes()) if path.is_file() else []:
        if not row["supported"]:
            print(f"\nSkipped: {row['reason']}")


def _print_paths(output_directory: Path, paths: list[str]) -> None:
    if reports := [path for path in paths if path.endswith(".pdf") and "/" not in path]:
        print("\nReport:", *(output_directory / path for path in reports))
        if "explorer.html" in paths:
            print("Explorer:", output_directory / "explorer.html")
    elif listed_paths := [path for path in paths if not path.startswith("data/")] or paths:
        if len(listed_paths) > MAX_LISTED_FILES:
            listed_paths = sorted({path.partition("/")[0] for path in listed_paths})
        print("\nResults:", *(output_directory / path for path in listed_paths), sep="\n  ")


def _format_verdicts(path: Path, horizon: int) -> str:
    with path.open() as stream:
        rows = list(csv.DictReader(stream))
    data_note = " (simulated data, not market results)" if rows[0]["data"] == "simulated" else ""
    lines = [f"\nVerdicts at {horizon} days{data_note}"]
    width = max(len(format_hypothesis_label(row["hypothesis"])) for row in rows) + 2
    for hypothesis, group in groupby(rows, lambda row: row["hypothesis"]):
        label, verdicts = format_hypothesis_label(hypothesis), list(group)
        if verdicts[0]["moment"]:
            text = describe_effects(
                hypothesis, {row["moment"]: row["signs"] for row in verdicts if row["verdict"] != NOT_ESTABLISHED}
            )
        else:
            text = DENSITY_VERDICT_PHRASES[hypothesis, verdicts[0]["verdict"]]
        lines.append(
            textwrap.fill(text, LINE_WIDTH, initial_indent=f"  {label:{width}}", subsequent_indent=" " * (width + 4))
        )
    return "\n".join(lines)
