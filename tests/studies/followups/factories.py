"""Synthetic prices, moments and indicators, into which the tests plant effects."""

import numpy as np
import pandas as pd

from oilkernel.core.calendar import list_trading_days
from oilkernel.studies.monte_carlo.design import apply_ar1_filter

DATES = pd.DatetimeIndex(list_trading_days(np.datetime64("2012-01-01"), np.datetime64("2017-12-31"))).as_unit("ms")


def make_returns(seed=0):
    return 0.02 * np.random.default_rng(seed).standard_normal(len(DATES))


def make_prices(returns):
    return pd.DataFrame({"date": DATES, "adjusted": 50 * np.exp(np.cumsum(returns))})


def make_moments():
    """Return persistent moments that are independent of the returns, and equal under both measures."""
    values = [30, 0, 4] + [3, 0.2, 0.3] * apply_ar1_filter(np.random.default_rng(99).normal(size=(len(DATES), 3)), 0.95)
    moments = pd.DataFrame(values, columns=["vol", "skew", "kurt"])
    return moments.join(moments.add_suffix("_q")).assign(date=DATES)


def make_indicators(probability=0.05):
    return pd.DataFrame({"date": DATES, "measure": "risk_neutral", "prob_fall_20": probability})
