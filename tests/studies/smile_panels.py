"""Invented option panels whose smile has a known stickiness."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.stats import norm

import oilkernel

MATURITY_DAYS = 30
STANDARDIZED_STRIKES = np.linspace(-3, 3, 13)


def evaluate_smile(z):
    return np.sqrt(0.55 + 0.25 * (-0.25 * (z - 0.3) + np.sqrt((z - 0.3) ** 2 + 2.25)))


def make_smile_market(stickiness, seed, day_count=1000, skew_response=0.0, smile=evaluate_smile, noise=0.1):
    """Return a market that is priced at the implied standard deviation sd * smile(k / sd + c) / smile(c).

    The smile's offset c is an AR(1) process that moves by `stickiness` times the return over sd. `skew_response` tilts
    the smile on days of positive returns, which is a response that sticky strikes do not explain.
    """
    volatility_shocks, return_shocks, offset_shocks = np.random.default_rng(seed).normal(size=(3, day_count))
    volatility = 0.3 * np.exp(lfilter([0.04], [1, -0.98], volatility_shocks))
    sd = volatility * np.sqrt(MATURITY_DAYS / 365)
    returns = np.append(0, volatility[:-1] / np.sqrt(252) * return_shocks[1:])
    standardized_returns = returns / np.roll(sd, 1)
    offset = lfilter([1], [1, -0.95], stickiness * standardized_returns + noise * offset_shocks)[:, None]
    tilt = lfilter([skew_response], [1, -0.95], np.maximum(standardized_returns, 0) - 0.09)[:, None]
    z, close = STANDARDIZED_STRIKES, 100 * np.exp(np.cumsum(returns))
    log_strike = sd[:, None] * z
    implied_sd = sd[:, None] * smile(z + offset) / smile(offset) * np.exp(tilt * np.tanh(z / 2))
    d1 = -log_strike / implied_sd + implied_sd / 2
    strike = close[:, None] * np.exp(log_strike)
    call = close[:, None] * norm.cdf(d1) - strike * norm.cdf(d1 - implied_sd)
    dates = pd.bdate_range("2012-01-02", periods=day_count)
    contracts = pd.DataFrame({"date": dates.repeat(len(z)), "strike": strike.ravel()})
    contracts["expiry"] = contracts["date"] + pd.Timedelta(days=MATURITY_DAYS)
    prices = {"C": call.ravel(), "P": (call - close[:, None] + strike).ravel()}
    quotes = pd.concat(contracts.assign(type=side, bid=0.998 * mid, ask=1.002 * mid) for side, mid in prices.items())
    rates = pd.DataFrame({"date": dates, "rate": 0.0})
    return oilkernel.load_market(quotes, pd.DataFrame({"date": dates, "close": close}), rates)


def make_smile_densities(stickiness, seed, model="spline", **options):
    market = make_smile_market(stickiness, seed, **options)
    return oilkernel.daily_densities(market, oilkernel.calibrate(market, model=model))
