"""Benchmark of early-exercise premium removal against QuantLib's American engines."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
import QuantLib as ql

from benchmarks.calibration import TODAY
from benchmarks.timing import Comparison, measure_min_time
from oilkernel.core.black import compute_implied_sd
from oilkernel.core.validation import FloatArray
from oilkernel.market.early_exercise.premium import remove_exercise_premiums
from oilkernel.market.options import SampleOptions
from oilkernel.market.underlying.parity import estimate_forwards

SPOT, VOLATILITY, DAYS, STRIKE_COUNT, MAX_VOLATILITY_ERROR = 100.0, 0.3, (9, 16, 23, 30, 35), 41, 0.1
CASES = {  # rate, borrow cost, and (day, cash) of each dividend
    "5% interest": (0.05, 0.0, ()),
    "35% interest": (0.35, 0.0, ()),
    "35% borrow cost": (0.05, 0.35, ()),
    "a dividend": (0.05, 0.0, ((28, 1.5),)),
    "monthly dividends": (0.05, 0.0, ((3, 0.4), (33, 0.4))),
}
type Dividends = tuple[tuple[int, float], ...]
type EngineFactory = Callable[[ql.BlackScholesMertonProcess], ql.PricingEngine]


def create_fd_engine(dividends: Dividends, step_count: int, node_count: int) -> EngineFactory:
    """Return a factory of finite-difference engines with escrowed cash `dividends`."""
    dividend_schedule = ql.DividendVector([TODAY + day for day, _ in dividends], [cash for _, cash in dividends])
    scheme, escrowed = ql.FdmSchemeDesc.Douglas(), ql.FdBlackScholesVanillaEngine.Escrowed
    return lambda process: ql.FdBlackScholesVanillaEngine(
        process, dividend_schedule, step_count, node_count, 0, scheme, False, 0.0, escrowed
    )


def create_engines(dividends: Dividends) -> dict[str, EngineFactory]:
    """Return engine factories by name; the last is the reference. Only finite differences support cash dividends."""
    if dividends:
        return {
            f"FD {n}x{m}": create_fd_engine(dividends, n, m) for n, m in [(15, 50), (30, 70), (60, 140), (200, 400)]
        }
    fixed_point = ql.QdFpAmericanEngine
    return {
        "Barone-Adesi-Whaley": ql.BaroneAdesiWhaleyApproximationEngine,
        "Bjerksund-Stensland": ql.BjerksundStenslandApproximationEngine,
        "Ju": ql.JuQuadraticApproximationEngine,
        "QD+": ql.QdPlusAmericanEngine,
        "Leisen-Reimer 51": lambda process: ql.BinomialVanillaEngine(process, "lr", 51),
        "QD fixed point": lambda process: fixed_point(process, fixed_point.fastScheme()),
        "QD accurate": lambda process: fixed_point(process, fixed_point.accurateScheme()),
    }


class QuantLibPricer:
    """Prebuilt QuantLib options. They are given the borrow cost and dividends, which oilkernel must estimate."""

    def __init__(self, chain: pd.DataFrame, rate: float, borrow_cost: float, engine: EngineFactory) -> None:
        ql.Settings.instance().evaluationDate = TODAY
        self.volatility, day_counter = ql.SimpleQuote(VOLATILITY), ql.Actual365Fixed()
        curves = (
            ql.YieldTermStructureHandle(ql.FlatForward(TODAY, level, day_counter)) for level in (borrow_cost, rate)
        )
        surface = ql.BlackConstantVol(TODAY, ql.NullCalendar(), ql.QuoteHandle(self.volatility), day_counter)
        spot = ql.QuoteHandle(ql.SimpleQuote(SPOT))
        pricer = engine(ql.BlackScholesMertonProcess(spot, *curves, ql.BlackVolTermStructureHandle(surface)))
        self.options = []
        for is_call, strike, days in zip(chain["is_call"], chain["strike"], chain["days"], strict=True):
            payoff = ql.PlainVanillaPayoff(ql.Option.Call if is_call else ql.Option.Put, strike)
            self.options.append(ql.VanillaOption(payoff, ql.AmericanExercise(TODAY, TODAY + days)))
            self.options[-1].setPricingEngine(pricer)

    def price_option(self, option: ql.VanillaOption, volatility: float) -> float:
        """Return the price of `option` at `volatility`."""
        self.volatility.setValue(volatility)
        return option.NPV()

    def solve_implied_volatilities(self, prices: list[float], initial_volatilities: list[float]) -> FloatArray:
        """Solve for each implied volatility by the secant method, to 0.01 volatility points."""
        volatilities = []
        for option, price, initial in zip(self.options, prices, initial_volatilities, strict=True):
            previous, previous_residual, volatility = (
                initial,
                self.price_option(option, initial) - price,
                0.97 * initial,
            )
            while (
                abs(volatility - previous) > 1e-4
                and (residual := self.price_option(option, volatility) - price) != previous_residual
            ):
                previous, previous_residual, volatility = (
                    volatility,
                    residual,
                    volatility - residual * (volatility - previous) / (residual - previous_residual),
                )
            volatilities.append(volatility)
        return np.array(volatilities)


def build_american_chain(rate: float, borrow_cost: float, dividends: Dividends) -> pd.DataFrame:
    """Return one day's American quotes, priced by the reference engine."""
    rows = [
        (0, index, days, SPOT * np.exp(sds * VOLATILITY * np.sqrt(days / 365)), is_call, np.exp(-rate * days / 365))
        for index, days in enumerate(DAYS)
        for sds in np.linspace(-2.5, 2.5, STRIKE_COUNT)
        for is_call in (False, True)
    ]
    chain = pd.DataFrame(rows, columns=["date", "slice", "days", "strike", "is_call", "discount"])
    reference = QuantLibPricer(chain, rate, borrow_cost, [*create_engines(dividends).values()][-1])
    value = np.array([reference.price_option(option, VOLATILITY) for option in reference.options])
    chain = chain.assign(spot=SPOT, is_single_option_type=False, bid=value - 0.005, ask=value + 0.005)
    return chain[chain["bid"] > 0].reset_index(drop=True)


def select_otm_quotes(chain: pd.DataFrame) -> pd.DataFrame:
    """Return the out-of-the-money quotes, with their European implied volatilities."""
    chain = chain.assign(
        forward=estimate_forwards(chain, SampleOptions(), False)["forward"],
        mid=(chain["bid"] + chain["ask"]) / 2,
    )
    chain = chain[chain["is_call"] == (chain["strike"] >= chain["forward"])]
    time_value = chain["mid"] / chain["discount"] / chain["forward"]
    sd = compute_implied_sd(np.log(chain["strike"] / chain["forward"]).to_numpy(), time_value.to_numpy())
    return chain.assign(volatility=sd / np.sqrt(chain["days"] / 365))


def benchmark_early_exercise() -> Iterator[Comparison]:
    """Time one day's chain against the fastest engine whose error is within 0.1 volatility points.

    oilkernel estimates the carry and adjusts every quote. QuantLib only inverts the out-of-the-money quotes.
    """
    for case, (rate, borrow_cost, dividends) in CASES.items():
        chain = build_american_chain(rate, borrow_cost, dividends)
        seconds, (adjusted, _) = measure_min_time(
            partial(remove_exercise_premiums, chain, SampleOptions(exercise="american"), "close"), 0.2
        )
        own_error = 100 * np.abs(select_otm_quotes(adjusted)["volatility"].to_numpy() - VOLATILITY).max()
        otm_quotes, candidates = select_otm_quotes(chain), []
        for name, engine in [*create_engines(dividends).items()][:-1]:
            solve = QuantLibPricer(otm_quotes, rate, borrow_cost, engine).solve_implied_volatilities
            peer_seconds, volatilities = measure_min_time(
                partial(solve, otm_quotes["mid"].tolist(), otm_quotes["volatility"].tolist()), 0.05
            )
            error = 100 * np.abs(volatilities - VOLATILITY).max()
            candidates.append((max(error, MAX_VOLATILITY_ERROR), peer_seconds, name, error))
        _, peer_seconds, name, error = min(candidates)
        accuracy = f"error {own_error:.3f} against {error:.3f} points"
        yield Comparison(f"American chain, {case}", f"QuantLib {name}", seconds, peer_seconds, accuracy)
