"""python -m benchmarks [PART ...] [--quotes PATH --prices PATH] [--chain FILE] [--against CHECKOUT]"""

import argparse
import os
import platform
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.timing import HEADER, Comparison
lazy from benchmarks import (
    calibration,
    chart,
    commands,
    exercise,
    implied_volatility,
    pricing,
    quantiles,
    reading,
    scaling,
    smoothing,
    spline,
)
lazy from oilkernel._ext import INSTRUCTION_SET


class Benchmark(NamedTuple):
    """A function of the command-line arguments that yields comparisons, and whether the chart includes them."""

    run: Callable[[argparse.Namespace], Iterator[Comparison]]
    in_chart: bool = False


# The lambdas defer each module's import, so a benchmark needs only its own peer libraries.
BENCHMARKS = frozendict(
    bootstrap=Benchmark(lambda _: quantiles.benchmark_bootstrap(), in_chart=True),
    calibration=Benchmark(lambda args: calibration.benchmark_calibration(args.quotes, args.prices), in_chart=True),
    hkde=Benchmark(lambda args: calibration.benchmark_hkde_calibration(args.quotes, args.prices)),
    liquid=Benchmark(lambda _: calibration.benchmark_liquid_chain()),
    spline=Benchmark(lambda _: spline.benchmark_spline()),
    process=Benchmark(lambda _: quantiles.benchmark_quantile_process(), in_chart=True),
    pricing=Benchmark(lambda _: pricing.benchmark_pricing(), in_chart=True),
    implied=Benchmark(lambda _: implied_volatility.benchmark_implied_volatility(), in_chart=True),
    exercise=Benchmark(lambda _: exercise.benchmark_early_exercise(), in_chart=True),
    moments=Benchmark(lambda _: smoothing.benchmark_moments(), in_chart=True),
    bandwidth=Benchmark(lambda _: smoothing.benchmark_bandwidth(), in_chart=True),
    threads=Benchmark(lambda _: scaling.benchmark_thread_scaling()),
    growth=Benchmark(lambda _: scaling.benchmark_size_scaling()),
    reading=Benchmark(lambda _: reading.benchmark_loading()),
    day=Benchmark(lambda args: reading.benchmark_day_command(args.chain, args.against)),
    rules=Benchmark(lambda _: commands.benchmark_rule_scaling()),
    paper=Benchmark(lambda args: commands.benchmark_paper_command(args.against)),
)
CHART_PATH = Path("build/benchmarks.png")


def run_benchmark(name: str, args: argparse.Namespace) -> Iterator[Comparison]:
    """Yield the comparisons of the benchmark `name`. Skip it with a message if a peer library is not installed."""
    try:
        yield from BENCHMARKS[name].run(args)
    except ModuleNotFoundError as error:
        print(f"Skipped {name}: {error}. Install the peers in benchmarks/requirements.txt.", flush=True)


def main() -> None:
    """Run the selected benchmarks, and save the chart if they include all of its benchmarks."""
    parser = argparse.ArgumentParser("python -m benchmarks")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(BENCHMARKS)} (default: all)")
    parser.add_argument("--quotes", type=Path, help="calibration, hkde: a quotes file (default: simulated quotes)")
    parser.add_argument("--prices", type=Path, help="the underlying's closing prices for --quotes")
    parser.add_argument("--chain", type=Path, help="day: an option chain file (default: a simulated chain)")
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="day, paper: an installed baseline checkout")
    args = parser.parse_args()
    names = args.parts or list(BENCHMARKS)
    if unknown_names := set(names) - set(BENCHMARKS):
        parser.error(f"unknown benchmark {unknown_names.pop()!r}")
    if args.against and not (args.against / ".venv/bin/python").exists():
        parser.error(f"{args.against} has no .venv: run make install there")
    # Set before NumPy and the Rust peers load; R inherits them.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", RAYON_NUM_THREADS="1")

    print(f"{platform.machine()} ({INSTRUCTION_SET}), {os.cpu_count()} cores, Python {platform.python_version()}")
    print(HEADER)
    chart_comparisons = []
    for name in names:
        for comparison in run_benchmark(name, args):
            print(comparison, flush=True)
            if BENCHMARKS[name].in_chart and comparison.peer_seconds:
                chart_comparisons.append(comparison)
    if all(name in names for name, benchmark in BENCHMARKS.items() if benchmark.in_chart):
        chart.save_chart(chart_comparisons, CHART_PATH)
        print(f"Chart: {CHART_PATH}")


main()
