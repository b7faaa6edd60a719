"""Benchmark of Black implied volatilities against two compiled implementations of Jäckel's "Let's Be Rational"."""

import time
from collections.abc import Iterator

import lbriv
import numpy as np
from pyvolr import black76

from benchmarks.timing import Comparison, measure_min_time
from oilkernel.core.black import compute_black_time_value, compute_implied_sd

OPTION_COUNT = 20_000


def benchmark_implied_volatility() -> Iterator[Comparison]:
    """Invert calls up to 6 standard deviations out of the money, at total standard deviations from 0.01 to 2."""
    rng = np.random.default_rng(0)
    sd = np.exp(rng.uniform(np.log(0.01), np.log(2), OPTION_COUNT))
    strike = np.exp(sd * rng.uniform(0, 6, OPTION_COUNT))
    price = compute_black_time_value(np.log(strike), sd)
    peers = {
        "lbriv": lambda: lbriv.vectorized_implied_vol_strikes(price, 1.0, strike, 1),
        "pyvolr": lambda: black76.implied_vol(price, "c", 1.0, strike, 1.0, 0.0),
    }
    for name, solve in peers.items():
        seconds, own_sd = measure_min_time(lambda: compute_implied_sd(np.log(strike), price), 0.1, time.perf_counter)
        peer_seconds, peer_sd = measure_min_time(solve, 0.1, time.perf_counter)
        accuracy = (
            f"{1e9 * seconds / OPTION_COUNT:.0f} ns each; "
            f"maximum relative error {np.abs(own_sd / sd - 1).max():.0e} against {np.abs(peer_sd / sd - 1).max():.0e}"
        )
        yield Comparison(f"{OPTION_COUNT:,} implied volatilities", name, seconds, peer_seconds, accuracy)
