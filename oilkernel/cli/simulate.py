"""The `simulate` command."""

from argparse import Namespace
from pathlib import Path

from oilkernel.cli.arguments import load_settings_from_arguments
from oilkernel.core.errors import InputError
from oilkernel.market.readers.symbols import SIMULATED_TICKER
from oilkernel.runs.storage import save_result
from oilkernel.simulation.market import SimulatedFiles, simulate_market
from oilkernel.simulation.truth import compute_true_pricing_kernel


def run_command(arguments: Namespace) -> None:
    """Write the simulated market and its true pricing kernels as CSV files. Only simulated data is overwritten."""
    settings = load_settings_from_arguments(arguments)
    options, horizons = settings.simulation, settings.horizons
    names = [*SimulatedFiles._fields, *(f"true_kernel_{horizon}" for horizon in horizons)]
    paths = [arguments.output_directory / f"{name}.csv" for name in names]
    for path in paths:
        if path.exists() and not _is_simulated_file(path):
            raise InputError(f"{path} exists and is not simulated data. Move it, or choose another directory.")
    arguments.output_directory.mkdir(parents=True, exist_ok=True)
    kernels = [compute_true_pricing_kernel(options, horizon).assign(ticker=SIMULATED_TICKER) for horizon in horizons]
    frames = [*simulate_market(options), *kernels]
    print("Simulated data:")
    for frame, path in zip(frames, paths, strict=True):
        temporary_path = path.with_suffix(".partial.csv")
        save_result(frame, temporary_path)
        temporary_path.replace(path)
        print(f"  {path}: {len(frame):,} rows")


def _is_simulated_file(path: Path) -> bool:
    with path.open("rb") as stream:
        return SIMULATED_TICKER.encode() in stream.read(1000)
