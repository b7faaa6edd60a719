"""American chains priced by QuantLib."""

from functools import cache

import numpy as np
import pandas as pd
import QuantLib as ql

from oilkernel.core.black import compute_implied_sd

TODAY, DATE, SPOT = ql.Date(6, 3, 2024), pd.Timestamp("2024-03-06"), 100.0


def make_process(rate, carry_cost, volatility):
    """Return a Black-Scholes-Merton process with flat curves."""
    day_counter = ql.Actual365Fixed()
    curves = (ql.YieldTermStructureHandle(ql.FlatForward(TODAY, level, day_counter)) for level in (carry_cost, rate))
    surface = ql.BlackVolTermStructureHandle(ql.BlackConstantVol(TODAY, ql.NullCalendar(), volatility, day_counter))
    return ql.BlackScholesMertonProcess(ql.QuoteHandle(ql.SimpleQuote(SPOT)), *curves, surface)


def make_engine(make_process, dividends):
    """Return an American engine: finite differences with cash `dividends`, otherwise the fixed-point method."""
    if not dividends:
        return ql.QdFpAmericanEngine(make_process, ql.QdFpAmericanEngine.accurateScheme())
    dividend_schedule = ql.DividendVector([TODAY + day for day, _ in dividends], [cash for _, cash in dividends])
    escrowed = ql.FdBlackScholesVanillaEngine.Escrowed
    return ql.FdBlackScholesVanillaEngine(
        make_process, dividend_schedule, 90, 150, 0, ql.FdmSchemeDesc.Douglas(), False, 0.0, escrowed
    )


@cache
def make_american_chain(rate, borrow, volatility, days=(9, 16, 30), dividends=(), skew=0.0):
    """Return quotes with their true European volatility and forward. `dividends` are (day, cash) pairs."""
    ql.Settings.instance().evaluationDate = TODAY
    rows = []
    for expiry_days in days:
        years, dividend_schedule = expiry_days / 365, [(day, cash) for day, cash in dividends if day <= expiry_days]
        growth = rate - borrow
        forward = (SPOT - sum(cash * np.exp(-growth * day / 365) for day, cash in dividend_schedule)) * np.exp(
            growth * years
        )
        for z_score in np.linspace(-2.4, 2.4, 13):
            strike, strike_volatility = (
                round(SPOT * np.exp(z_score * volatility * years**0.5), 2),
                volatility * (1 - skew * z_score),
            )
            for side, kind in {"C": ql.Option.Call, "P": ql.Option.Put}.items():
                option = ql.VanillaOption(
                    ql.PlainVanillaPayoff(kind, strike), ql.AmericanExercise(TODAY, TODAY + expiry_days)
                )
                option.setPricingEngine(make_engine(make_process(rate, borrow, strike_volatility), dividend_schedule))
                rows.append(
                    (DATE + pd.Timedelta(days=expiry_days), side, strike, option.NPV(), strike_volatility, forward)
                )
    chain = pd.DataFrame(rows, columns=["expiry", "type", "strike", "value", "true_volatility", "true_forward"])
    return chain.assign(date=DATE, spot=SPOT, bid=(chain["value"] - 0.01).clip(0), ask=chain["value"] + 0.01)


def make_zero_curve(rate):
    """Return a flat, continuously compounded zero curve."""
    return pd.DataFrame({"date": DATE, "days": [1, 400], "rate": 100 * rate})


def compute_volatility_errors(market, chain):
    """Return each retained quote's Black volatility minus the true one, in points."""
    quotes = market.quotes.merge(chain[["expiry", "type", "strike", "true_volatility"]])
    moneyness = (quotes["strike"] / quotes["forward"]).to_numpy()
    time_value = (quotes["call"] / quotes["discount"] / quotes["forward"]).to_numpy() - np.maximum(1 - moneyness, 0)
    volatility = compute_implied_sd(np.log(moneyness), time_value) / np.sqrt(quotes["maturity"])
    return 100 * (volatility - quotes["true_volatility"]).to_numpy()
