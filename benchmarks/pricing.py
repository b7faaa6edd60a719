"""Benchmark of Heston call prices against QuantLib and PyFENG."""

import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyfeng
import QuantLib as ql

import oilkernel
from benchmarks.calibration import TODAY, ZERO_CURVE
from benchmarks.timing import Comparison, measure_min_time
from oilkernel.core.validation import FloatArray

HESTON_PARAMETERS, DAYS, MAX_PRICE_ERROR = (0.1, 4.0, 0.12, 1.0, -0.35), 30, 1e-8

type Pricer = Callable[[], FloatArray]


def create_quantlib_pricer(create_engine: Callable[[ql.HestonModel], ql.PricingEngine], strikes: FloatArray) -> Pricer:
    """Return a pricer whose options are prebuilt, so that only pricing is timed."""
    ql.Settings.instance().evaluationDate = TODAY
    engine = create_engine(
        ql.HestonModel(
            ql.HestonProcess(ZERO_CURVE, ZERO_CURVE, ql.QuoteHandle(ql.SimpleQuote(1.0)), *HESTON_PARAMETERS)
        )
    )
    options = [
        ql.VanillaOption(ql.PlainVanillaPayoff(ql.Option.Call, strike), ql.EuropeanExercise(TODAY + DAYS))
        for strike in strikes
    ]
    for option in options:
        option.setPricingEngine(engine)

    def price_calls() -> list[float]:
        for option in options:
            option.recalculate()  # otherwise NPV returns the cached price
        return [option.NPV() for option in options]

    return price_calls


def create_pyfeng_pricer(model_class: type, strikes: FloatArray, **settings: int) -> Pricer:
    """Return a pricer that creates a new model on each call, since a model caches its transform."""
    v0, kappa, theta, sigma, rho = HESTON_PARAMETERS

    def price_calls() -> FloatArray:
        model = model_class(v0, vov=sigma, rho=rho, mr=kappa, theta=theta)
        vars(model).update(settings)
        return model.price(strikes, 1.0, DAYS / 365)

    return price_calls


def create_peer_pricers(strikes: FloatArray) -> dict[str, dict[str, Pricer]]:
    """Return the candidate pricers by library and configuration."""
    engines = {
        f"Laguerre {n}": lambda model, n=n: ql.AnalyticHestonEngine(model, n) for n in (16, 24, 32, 48, 64, 96, 144)
    }
    engines |= {f"COS {n}": lambda model, n=n: ql.COSHestonEngine(model, 16, n) for n in (48, 64, 96, 128, 200)}
    engines["exponential fit"] = ql.ExponentialFittingHestonEngine
    cosine = {f"COS {n}": create_pyfeng_pricer(pyfeng.HestonCos, strikes, n_cos=n) for n in (48, 64, 96, 128, 256)}
    fourier = {f"FFT {n}": create_pyfeng_pricer(pyfeng.HestonFft, strikes, n_x=n) for n in (2**10, 2**12, 2**14)}
    return {
        "QuantLib": {name: create_quantlib_pricer(make, strikes) for name, make in engines.items()},
        "PyFENG": cosine | fourier,
    }


def benchmark_pricing() -> Iterator[Comparison]:
    """Compare with each library's fastest configuration within 1e-8 of spot, or else with its most accurate one.

    Wall-clock time is used, because these times are below the resolution of the CPU clock.
    """
    model = oilkernel.HestonKou(*HESTON_PARAMETERS, 0, 0.5, 0, 0)
    for strike_count in (1, 100, 10_000):
        strikes = np.linspace(0.75, 1.3, strike_count) if strike_count > 1 else np.array([1.05])
        reference_prices = np.array(
            create_quantlib_pricer(lambda model: ql.AnalyticHestonEngine(model, 1e-11, 1_000_000), strikes)()
        )
        seconds, own_prices = measure_min_time(partial(model.call, strikes, DAYS / 365), 0.1, time.perf_counter)
        for library, pricers in create_peer_pricers(strikes).items():
            results = {name: measure_min_time(pricer, 0.05, time.perf_counter) for name, pricer in pricers.items()}
            errors = {name: np.abs(prices - reference_prices).max() for name, (_, prices) in results.items()}
            name = min(results, key=lambda name: (max(errors[name], MAX_PRICE_ERROR), results[name][0]))
            accuracy = f"error {np.abs(own_prices - reference_prices).max():.0e} against {errors[name]:.0e}"
            yield Comparison(
                f"Prices of {strike_count:,} strike{'s' if strike_count > 1 else ''}",
                f"{library} {name}",
                seconds,
                results[name][0],
                accuracy,
            )
