"""Benchmarks of the spline fit against Heston-Kou and oipd, and of its moments against qmoms."""

import time
import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
lazy import oipd
lazy import qmoms

import oilkernel
from benchmarks.simulated_chains import simulate_oil_fund_market
from benchmarks.timing import Comparison, measure_min_time
from oilkernel.core.black import compute_implied_sd
from oilkernel.core.calendar import DAYS_PER_YEAR
from oilkernel.market.dataset import Market
from oilkernel.surface.option_chains import OptionChains


def benchmark_spline() -> Iterator[Comparison]:
    """Run the three comparisons on a simulated oil fund."""
    market = simulate_oil_fund_market()
    yield compare_with_heston_kou(market, "simulated")
    yield compare_with_oipd(market, "simulated")
    yield compare_with_qmoms(market, "simulated")


def compare_with_heston_kou(market: Market, data_label: str) -> Comparison:
    """Compare the fit time per day, and the fraction of prices inside the spread."""
    seconds, fits = measure_min_time(lambda: oilkernel.calibrate(market, model="spline"))
    peer_seconds, heston_kou_fits = measure_min_time(lambda: oilkernel.calibrate(market))
    inside_spread = (
        f"{np.average(frame['inside_spread'], weights=frame['quotes']):.1%}" for frame in (fits, heston_kou_fits)
    )
    workload = f"Spline of {fits['quotes'].mean():.0f} {data_label} quotes"
    return Comparison(
        workload,
        "oilkernel Heston-Kou",
        seconds / len(fits),
        peer_seconds / len(fits),
        "inside " + " against ".join(inside_spread),
    )


def compare_with_oipd(market: Market, data_label: str) -> Comparison:
    """Compare one fit of one expiry. oipd receives the calls and puts that pass oilkernel's filters."""
    smile = _select_last_smile(market)
    seconds, fits = measure_min_time(lambda: oilkernel.calibrate(smile, model="spline"))
    quotes, first_quote = smile.quotes, smile.quotes.iloc[0]
    puts = quotes["call"] - quotes["discount"] * (quotes["forward"] - quotes["strike"])
    chain = pd.concat(
        quotes[["expiry", "strike"]].assign(
            option_type=option_type, last_price=mid, bid=mid - quotes["half_spread"], ask=mid + quotes["half_spread"]
        )
        for option_type, mid in {"call": quotes["call"], "put": puts}.items()
    )
    rate = -np.log(first_quote["discount"]) / first_quote["maturity"]
    inputs = oipd.MarketInputs(rate, first_quote["date"], "continuous", first_quote["spot"])
    with warnings.catch_warnings(action="ignore"):
        start = time.process_time()
        curve = oipd.VolCurve().fit(chain.reset_index(drop=True), inputs)
        peer_seconds = time.process_time() - start
    inside_spread = np.mean(np.abs(curve.price(quotes["strike"].to_numpy()) - quotes["call"]) <= quotes["half_spread"])
    accuracy = f"inside {fits['inside_spread'].iloc[0]:.1%} against {inside_spread:.1%}"
    return Comparison(f"One expiry of {len(quotes)} {data_label} quotes", "oipd (SVI)", seconds, peer_seconds, accuracy)


def compare_with_qmoms(market: Market, data_label: str) -> Comparison:
    """Compare the moments of one smile.

    qmoms extrapolates volatility as a constant, so Bakshi, Kapadia and Madan's variance contract is also compared
    within the quoted strike range.
    """
    smile = _select_last_smile(market)
    quotes, maturity = OptionChains.from_quotes(smile.quotes), smile.quotes["maturity"].iloc[0]
    days, strikes = round(maturity * DAYS_PER_YEAR), np.exp(quotes.log_strike)
    corridor_half_width = np.floor(100 * min(1 - strikes.min(), strikes.max() - 1)) / 100
    settings = qmoms.default_params | {"cvix": {"compute": True, "abs_dev": [corridor_half_width], "vol_dev": []}}
    volatility = compute_implied_sd(quotes.log_strike, quotes.time_value) / np.sqrt(maturity)
    peer_seconds, peer_moments = measure_min_time(lambda: qmoms.qmoms_compute(strikes, volatility, days, 0.0, settings))
    seconds, moments = measure_min_time(
        lambda: oilkernel.uncut_moments(oilkernel.calibrate(smile, model="spline"), days)
    )

    corridor = np.linspace(1 - corridor_half_width, 1 + corridor_half_width, 2001)
    surface = oilkernel.surface_on(oilkernel.calibrate(smile, model="spline"), smile.quotes["date"].iloc[0])
    time_value = surface.call(corridor, maturity) - np.maximum(1 - corridor, 0)
    corridor_volatility = 100 * np.sqrt(
        2 * np.trapezoid((1 - np.log(corridor)) * time_value / corridor**2, corridor) / maturity
    )
    accuracy = (
        f"volatility within {corridor_half_width:.0%} of the forward {corridor_volatility:.2f} against "
        f"{100 * np.sqrt(peer_moments.filter(like='cvix_mnes').iloc[0]):.2f}; "
        f"whole index {moments['vix'].iloc[0]:.2f} against {100 * np.sqrt(peer_moments['mfiv_bjn']):.2f}, "
        f"skewness {moments['skew'].iloc[0]:.2f} against {peer_moments['mfis']:.2f}, "
        f"kurtosis {moments['kurt'].iloc[0]:.1f} against {peer_moments['mfik']:.1f}"
    )
    return Comparison(f"Moments of one {data_label} smile", "qmoms", seconds, peer_seconds, accuracy)


def _select_last_smile(market: Market) -> Market:
    """Return `market` restricted to the longest expiry of its last day."""
    day = market.on(market.provenance.last_day).quotes
    return replace(market, quotes=day[day["expiry"] == day["expiry"].max()].reset_index(drop=True))
