"""Benchmarks of reading input files, each in a subprocess: large exports, daily files, and `oilkernel day`."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.commands import ResourceUsage, measure_process
from benchmarks.simulated_chains import simulate_index_quotes
from benchmarks.timing import Comparison, format_duration
from oilkernel.runs.storage import save_result
from oilkernel.simulation.market import simulate_market
from oilkernel.simulation.options import SimulationOptions

ROW_COUNT, DAILY_FILE_COUNT = 10_000_000, 1000

_TIMING_CODE = "import sys, time; {}; start = time.process_time(); {}; print(time.process_time() - start)"
_LOAD_CODE = _TIMING_CODE.format("from oilkernel.market.loader import load_market", "load_market(*sys.argv[1:])")
_PARSE_CODE = _TIMING_CODE.format("from pyarrow import csv", "csv.read_csv(sys.argv[1])")


def benchmark_loading() -> Iterator[Comparison]:
    """Measure the CPU time and peak memory of `load_market` on simulated exports, and its overhead for each file."""
    files = simulate_market(SimulationOptions())
    with tempfile.TemporaryDirectory() as directory:
        quote_path, price_path, daily_directory = (
            Path(directory, name) for name in ("quotes.csv", "prices.csv", "daily")
        )
        save_result(files.prices, price_path)
        for layout, quotes in [("narrow", files.quotes), ("wide", _pad_export(files.quotes))]:
            save_result(quotes, quote_path)
            own, peer = _measure_fastest(_LOAD_CODE, quote_path, price_path), _measure_fastest(_PARSE_CODE, quote_path)
            peaks = f"{own.peak_gigabytes:.2f} against {peer.peak_gigabytes:.2f} GB"
            memory = f"peak memory {peaks}, for {quote_path.stat().st_size / 1e9:.2f} GB of text"
            workload = f"Read and clean {len(quotes):,} {layout} rows"
            yield Comparison(workload, "pyarrow read_csv alone", float(own.output), float(peer.output), memory)

        quotes = files.quotes[files.quotes["date"] >= files.quotes["date"].unique()[-DAILY_FILE_COUNT]]
        save_result(quotes, quote_path)
        daily_directory.mkdir()
        for index, (_, day) in enumerate(quotes.groupby("date")):
            save_result(day, daily_directory / f"{index:04}.csv")
        daily, single = (
            float(_measure_fastest(_LOAD_CODE, path, price_path).output) for path in (daily_directory, quote_path)
        )
        overhead = f"{format_duration((daily - single) / DAILY_FILE_COUNT)} more for each file"
        yield Comparison(
            f"Read and clean {DAILY_FILE_COUNT:,} daily files", "the same rows in one file", daily, single, overhead
        )


def _measure_fastest(code: str, *paths: Path) -> ResourceUsage:
    return min((measure_process("-c", code, *paths) for _ in range(2)), key=lambda usage: float(usage.output))


def _pad_export(quotes: pd.DataFrame) -> pd.DataFrame:
    """Return `ROW_COUNT` rows: `quotes` and copies with longer maturities, with symbol, id and volume columns."""
    copies = [
        quotes.assign(exdate=quotes["exdate"] + pd.Timedelta(days=42 * n)) for n in range(ROW_COUNT // len(quotes) + 1)
    ]
    quotes = pd.concat(copies, ignore_index=True).head(ROW_COUNT).sort_values("date", kind="stable")
    contract = quotes.groupby(["exdate", "cp_flag", "strike_price"], observed=True).ngroup()
    contracts = quotes.groupby(contract).first()
    symbols = (
        "SIM "
        + contracts["exdate"].dt.strftime("%y%m%d")
        + contracts["cp_flag"].astype(str)
        + contracts["strike_price"].astype(str)
    )
    return quotes.assign(
        symbol=pd.Categorical.from_codes(contract, symbols), optionid=contract + 10**8, volume=contract % 97
    )


def benchmark_day_command(chain: Path | None, baseline_checkout: Path | None) -> Iterator[Comparison]:
    """Measure the minimum wall-clock time of five runs, from interpreter startup to the saved figure."""
    with tempfile.TemporaryDirectory() as directory:
        path = chain.absolute() if chain else Path(directory, "chain.csv")
        if not chain:
            simulate_index_quotes(day_count=1, strike_count=300).to_csv(path, index=False)
        command = "-m", "oilkernel", "day", "--quotes", path, "--out", directory
        checkouts = [None, baseline_checkout] if baseline_checkout else [None]
        rounds = [[measure_process(*command, checkout=checkout).seconds for checkout in checkouts] for _ in range(5)]
    seconds, *baseline_seconds = map(min, zip(*rounds, strict=True))
    workload = f"oilkernel day, {'given' if chain else 'simulated'} chain"
    yield Comparison(
        workload,
        "baseline checkout" if baseline_checkout else "",
        seconds,
        baseline_seconds[0] if baseline_checkout else None,
        "",
    )
