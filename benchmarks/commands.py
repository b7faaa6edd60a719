"""End-to-end benchmarks of `oilkernel paper`, each in a subprocess."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from benchmarks.timing import Comparison, format_duration

MIN_RULE_SECONDS = 0.05  # shorter rule times are rounded up to this value


class ResourceUsage(NamedTuple):
    """The standard output, wall-clock time, CPU time and memory of a subprocess."""

    output: str
    seconds: float
    cpu_seconds: float
    peak_gigabytes: float
    """Of the largest process."""


def measure_process(*arguments: object, checkout: Path | None = None) -> ResourceUsage:
    """Run Python with `arguments`, using the interpreter of `checkout` if it is given."""
    python = checkout.absolute() / ".venv/bin/python" if checkout else sys.executable
    # A child's peak memory starts from its parent's, so a small intermediate process measures it.
    wrapper_code = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
    )
    environment = {name: value for name, value in os.environ.items() if name not in {"OMP_NUM_THREADS", "PYTHONPATH"}}
    start = time.perf_counter()
    command = [sys.executable, "-c", wrapper_code, python, *map(str, arguments)]
    *output, cpu_seconds, peak_rss = subprocess.run(
        command, cwd=checkout, env=environment, stdout=subprocess.PIPE, text=True, check=True
    ).stdout.split()
    return ResourceUsage(
        " ".join(output),
        time.perf_counter() - start,
        float(cpu_seconds),
        int(peak_rss) / (1e9 if sys.platform == "darwin" else 1e6),
    )


def benchmark_paper_command(baseline_checkout: Path | None) -> Iterator[Comparison]:
    """Time the default paper and the commands that follow it, each beside the baseline's if there is one."""
    checkouts = [None, baseline_checkout] if baseline_checkout else [None]
    with tempfile.TemporaryDirectory() as directory:
        output_directories = [Path(directory, str(index)) for index in range(len(checkouts))]

        def measure_command(*arguments: str) -> list[ResourceUsage]:
            return [
                measure_process("-m", "oilkernel", *arguments, path, checkout=checkout)
                for checkout, path in zip(checkouts, output_directories, strict=True)
            ]

        def measure_fastest(*commands: list[str]) -> list[float]:
            runs = [measure_command(*command) for command in commands]
            return [min(usage.seconds for usage in usages) for usages in zip(*runs, strict=True)]

        first_runs = measure_command("paper", "--out")
        sizes = [sum(file.stat().st_size for file in path.rglob("*")) / 1e6 for path in output_directories]
        memory_note = f"the largest process takes {first_runs[0].peak_gigabytes:.2f} GB"
        size_note = f"the results take {' against '.join(f'{size:.0f} MB' for size in sizes)}"
        figure_commands = [
            ["paper", "coefficient_curves_30", f"--set=bootstrap.block={block}", "--out"] for block in (20, 19, 20)
        ]
        rows = [
            ("The default paper, CPU time", [run.cpu_seconds for run in first_runs], memory_note),
            (f"The default paper, on {os.cpu_count()} cores", [run.seconds for run in first_runs], size_note),
            ("A rerun with no changes", measure_fastest(*[["paper", "--out"]] * 3), ""),
            ("oilkernel verify", measure_fastest(*[["verify"]] * 2), ""),
            ("One figure, after changing bootstrap.block", measure_fastest(*figure_commands), ""),
        ]
    for workload, (seconds, *baseline_seconds), note in rows:
        yield Comparison(
            workload,
            "baseline checkout" if baseline_checkout else "",
            seconds,
            next(iter(baseline_seconds), None),
            note,
        )
    yield Comparison("oilkernel --help", "", measure_process("-m", "oilkernel", "--help").seconds, None, "")


def benchmark_rule_scaling() -> Iterator[Comparison]:
    """Compare each step's CPU time on 59 simulated years and on 5.9, with 100 replications and no variants.

    A speedup of 1 is linear scaling. The total and the five steps with the largest growth are reported.
    """
    short, long = (_measure_step_seconds(end_date) for end_date in ("2005-11-25", "2059-01-01"))
    growth_ratio = (long / short.clip(lower=MIN_RULE_SECONDS)).dropna().sort_values(ascending=False)
    seconds_by_label = {"every rule": (long.sum(), short.sum())}
    seconds_by_label |= {step: (long[step], max(short[step], MIN_RULE_SECONDS)) for step in growth_ratio.index[:5]}
    for step, (large, small) in seconds_by_label.items():
        note = f"{large / small:.1f} times {format_duration(small)}"
        yield Comparison(f"Ten times the days, {step}", "ten short runs", large, 10 * small, note)


def _measure_step_seconds(end_date: str) -> pd.Series:
    settings = {
        "simulation.start": "2000-01-01",
        "simulation.end": end_date,
        "bootstrap.replications": 100,
        "robustness.variants": [],
    }
    with tempfile.TemporaryDirectory() as directory:
        measure_process(
            "-m", "oilkernel", "paper", "--out", directory, *(f"--set={key}={value}" for key, value in settings.items())
        )
        jobs = pd.DataFrame(json.loads(Path(directory, "manifest.json").read_text())["rules"].values())
    return jobs["cpu_seconds"].groupby(jobs["call"].str.partition(":")[2]).sum()
