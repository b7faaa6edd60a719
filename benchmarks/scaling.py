"""Scaling benchmarks: two threads against one, and ten times the input against ten separate runs."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np

import oilkernel
from benchmarks.quantiles import simulate_regression
from benchmarks.simulated_chains import simulate_oil_fund_market
from benchmarks.timing import Comparison, measure_min_time
from oilkernel.regression.design import QUANTILES


def benchmark_thread_scaling() -> Iterator[Comparison]:
    """Compare wall-clock times on two threads and on one, and check that the results are identical."""
    market, (X, y) = simulate_oil_fund_market(day_count=600), simulate_regression(3150, 15)
    workloads = {
        "Bootstrap": lambda threads: oilkernel.bootstrap_quantile_process(X, y, QUANTILES, 2000, threads=threads).draws,
        # As text, so that NaN in a column that does not apply compares equal.
        "Calibration": lambda threads: oilkernel.calibrate(market, threads).to_numpy().astype(str),
    }
    for name, run in workloads.items():
        # Interleaved, so that load changes affect both thread counts equally.
        rounds = [
            [measure_min_time(partial(run, threads), 0, time.perf_counter)[0] for threads in (1, 2)] for _ in range(9)
        ]
        serial_seconds, parallel_seconds = sorted(rounds, key=lambda pair: pair[0] / pair[1])[len(rounds) // 2]
        equality = "identical" if np.array_equal(run(1), run(2)) else "DIFFERENT"
        yield Comparison(f"{name}, two threads", "one thread", parallel_seconds, serial_seconds, equality)


def benchmark_size_scaling() -> Iterator[Comparison]:
    """Compare one large run with ten runs of a tenth of the size. A speedup of 1 is linear scaling."""
    bootstrap = oilkernel.bootstrap_quantile_process
    cases = {
        "days in the fit": lambda factor: partial(
            oilkernel.calibrate, simulate_oil_fund_market(day_count=100 * factor)
        ),
        "quotes a day": lambda factor: partial(oilkernel.calibrate, simulate_oil_fund_market(strike_count=55 * factor)),
        "replications": lambda factor: partial(bootstrap, *simulate_regression(3150, 15), QUANTILES, 500 * factor),
        "days in the bootstrap": lambda factor: partial(
            bootstrap, *simulate_regression(3150 * factor, 15), QUANTILES, 200
        ),
    }
    for name, create_workload in cases.items():
        small_seconds, large_seconds = (measure_min_time(create_workload(factor), 0.3)[0] for factor in (1, 10))
        yield Comparison(f"Ten times the {name}", "ten small runs", large_seconds, 10 * small_seconds, "")
