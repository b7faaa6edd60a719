"""Benchmarks of the daily fit: against QuantLib and stochastic-rs, and on liquid against illiquid chains."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import QuantLib as ql
lazy import stochastic_rs

import oilkernel
from benchmarks.simulated_chains import simulate_index_quotes, simulate_oil_fund_market
from benchmarks.timing import Comparison, format_duration, measure_min_time
from oilkernel.core.black import compute_implied_sd
from oilkernel.core.calendar import DAYS_PER_YEAR
from oilkernel.surface.option_chains import OptionChains

TODAY = ql.Date(2, 1, 2026)
ZERO_CURVE = ql.YieldTermStructureHandle(ql.FlatForward(TODAY, 0.0, ql.Actual365Fixed()))

# The fastest settings at which QuantLib matches oilkernel's RMSE. Its default of 144 nodes is 4 times slower.
NODE_COUNT, FUNCTION_TOLERANCE = 32, 1e-3
MAX_RMSE_RATIO = 1.1  # the peer's RMSE / oilkernel's
MAX_DAY_COUNT = 22

# stochastic-rs weights errors by 1 / vega, and takes no other weights, starting point or tolerance. On USO, every
# third quote within 3 standard deviations gives it as low an RMSE as all quotes do, in a fraction of the time.
HKDE_MAX_DISTANCE, HKDE_QUOTE_STRIDE, HKDE_SPOT = 3, 3, 100.0
HKDE_MAX_DAY_COUNT = 8


class PeerFit(NamedTuple):
    """The outcome of one calibration by a peer."""

    seconds: float
    converged: bool
    rmse_spreads: float
    """Over all of the day's quotes, with an accurate pricer."""


def fit_bates(quotes: pd.DataFrame) -> PeerFit:
    """Fit Bates to one day with oilkernel's weights, from one start scaled to its volatility. Time only the search."""
    ql.Settings.instance().evaluationDate = TODAY
    day, maturity = OptionChains.from_quotes(quotes), quotes["maturity"].to_numpy()
    s, spot = day.compute_quoted_volatility()[0], ql.QuoteHandle(ql.SimpleQuote(1.0))
    v0, kappa, theta, sigma, rho, jump_rate, jump_mean, jump_sd = 0.8 * s**2, 15, 0.8 * s**2, 6 * s, 0.3, 1, 0, 0.5 * s
    process = ql.BatesProcess(ZERO_CURVE, ZERO_CURVE, spot, v0, kappa, theta, sigma, rho, jump_rate, jump_mean, jump_sd)
    model = ql.BatesModel(process)
    volatility = compute_implied_sd(day.log_strike, np.maximum(day.time_value, 1e-9)) / np.sqrt(maturity)
    helpers = [_create_calibration_helper(*quote) for quote in zip(maturity, day.log_strike, volatility, strict=True)]

    def set_engine(node_count: int) -> None:
        engine = ql.BatesEngine(model, node_count)
        for helper in helpers:
            helper.setPricingEngine(engine)

    set_engine(NODE_COUNT)
    method = ql.LevenbergMarquardt(1e-8, 1e-6, 1e-6)
    end_criteria = ql.EndCriteria(400, 40, FUNCTION_TOLERANCE, FUNCTION_TOLERANCE, FUNCTION_TOLERANCE)
    start = time.process_time()
    model.calibrate(helpers, method, end_criteria, ql.NoConstraint(), list(day.half_spread**-2.0))
    seconds = time.process_time() - start
    set_engine(192)  # the engine used for fitting is less accurate
    errors = np.array([helper.calibrationError() for helper in helpers]) / day.half_spread
    return PeerFit(seconds, model.endCriteria() != ql.EndCriteria.MaxIterations, float(np.sqrt(np.mean(errors**2))))


def _create_calibration_helper(maturity: float, log_strike: float, volatility: float) -> ql.HestonModelHelper:
    tenor, quote = ql.Period(round(DAYS_PER_YEAR * maturity), ql.Days), ql.QuoteHandle(ql.SimpleQuote(volatility))
    strike, error_type = float(np.exp(log_strike)), ql.BlackCalibrationHelper.PriceError
    return ql.HestonModelHelper(tenor, ql.NullCalendar(), 1.0, strike, quote, ZERO_CURVE, ZERO_CURVE, error_type)


def fit_hkde(quotes: pd.DataFrame) -> PeerFit:
    """Fit stochastic-rs's Heston-Kou model, which imposes Feller's condition, to one day. Time only the search."""
    day = OptionChains.from_quotes(quotes)
    calls = quotes.assign(strike=np.exp(day.log_strike), call=quotes["call"] / day.discounted_forward)
    distance = np.abs(day.log_strike) / (day.compute_quoted_volatility()[0] * np.sqrt(quotes["maturity"]))
    slices = [
        stochastic_rs.MarketSlice(list(HKDE_SPOT * rows.strike), list(HKDE_SPOT * rows.call), [True] * len(rows), years)
        for years, rows in calls[distance < HKDE_MAX_DISTANCE][::HKDE_QUOTE_STRIDE].groupby("maturity")
    ]
    start = time.process_time()
    *parameters, up_rate, down_rate, converged, _ = stochastic_rs.HKDECalibrator(slices, HKDE_SPOT, 0.0).calibrate()
    seconds = time.process_time() - start
    model = oilkernel.HestonKou(*parameters, 1 / up_rate, 1 / down_rate)
    errors = np.concatenate([model.call(rows.strike, years) - rows.call for years, rows in calls.groupby("maturity")])
    return PeerFit(seconds, converged, float(np.sqrt(np.mean((errors / day.half_spread) ** 2))))


def benchmark_calibration(quotes: Path | None, prices: Path | None) -> Iterator[Comparison]:
    """Compare with QuantLib's closest model, Bates."""
    yield compare_fit_times(quotes, prices, "QuantLib Bates", fit_bates, MAX_DAY_COUNT)


def benchmark_hkde_calibration(quotes: Path | None, prices: Path | None) -> Iterator[Comparison]:
    """Compare with stochastic-rs's calibrator of the same model."""
    yield compare_fit_times(quotes, prices, "stochastic-rs HKDECalibrator", fit_hkde, HKDE_MAX_DAY_COUNT)


def compare_fit_times(
    quotes: Path | None, prices: Path | None, peer: str, fit_peer: Callable[[pd.DataFrame], PeerFit], max_day_count: int
) -> Comparison:
    """Compare the time per day with the peer's median over the days on which it converged with a comparable RMSE.

    oilkernel's time is that of all of `calibrate`, including every start and the error table, divided by the day count.
    """
    market = oilkernel.load_market(quotes, prices) if quotes else simulate_oil_fund_market(MAX_DAY_COUNT)
    dates = market.quotes["date"].unique()
    market = market.on(dates[:: -(-len(dates) // max_day_count)])
    peer_results, times = [], []
    for _, day in market.quotes.groupby("date"):  # interleaved, so that load changes affect both
        peer_results.append(fit_peer(day))
        seconds, fits = measure_min_time(lambda: oilkernel.calibrate(market), 0.03)
        times.append(seconds / len(fits))
    peer_fits, median_seconds = pd.DataFrame(peer_results), float(np.median(times))
    is_accurate = peer_fits["converged"] & (peer_fits["rmse_spreads"] <= MAX_RMSE_RATIO * fits["rmse_spreads"])
    is_compared = is_accurate if is_accurate.any() else ~is_accurate
    accuracy = (
        f"comparable on {is_accurate.sum()} of {len(fits)} days; "
        f"median RMSE {fits['rmse_spreads'][is_compared].median():.3f} "
        f"against {peer_fits['rmse_spreads'][is_compared].median():.3f} half-spreads; "
        f"oilkernel takes {format_duration(median_seconds / fits['quotes'].mean())} per quote"
    )
    workload = f"Fit of {fits['quotes'].mean():,.0f} {'given' if quotes else 'simulated'} quotes"
    peer_seconds = float(peer_fits["seconds"][is_compared].median())
    if not is_accurate.any():
        return Comparison(
            workload, peer, median_seconds, None, f"peer took {format_duration(peer_seconds)}; {accuracy}"
        )
    return Comparison(workload, peer, median_seconds, peer_seconds, accuracy)


def benchmark_liquid_chain() -> Iterator[Comparison]:
    """Compare the fit time per quote of a liquid index chain with that of an oil fund's chain."""
    markets = oilkernel.load_market(simulate_index_quotes()), simulate_oil_fund_market()
    (index_seconds, fits), (fund_seconds, fund_fits) = (
        measure_min_time(lambda market=market: oilkernel.calibrate(market)) for market in markets
    )
    sizes = " against ".join(f"{frame['quotes'].mean():,.0f}" for frame in (fits, fund_fits))
    seconds_per_quote = index_seconds / fits["quotes"].sum(), fund_seconds / fund_fits["quotes"].sum()
    yield Comparison(
        "One quote of a simulated liquid chain", "one of an oil fund", *seconds_per_quote, f"{sizes} quotes a day"
    )
