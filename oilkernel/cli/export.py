"""The `export` command."""

from argparse import Namespace

from oilkernel.core.result import format_simulated_suffix
from oilkernel.runs.panel import build_daily_panel
from oilkernel.runs.panel_formats import get_panel_serializer
from oilkernel.runs.saved_run import open_run


def run_command(arguments: Namespace) -> None:
    """Write the daily panel of a results directory, in the format that the suffix of --output names."""
    serialize_panel, saved_run = get_panel_serializer(arguments.output), open_run(arguments.results_directory)
    panel = build_daily_panel(saved_run)
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    arguments.output.write_bytes(serialize_panel(panel))
    row_count, column_count = panel.frame.shape
    suffix = format_simulated_suffix(saved_run.simulated)
    print(f"{arguments.output}: {row_count:,} days, {column_count} columns{suffix}")
