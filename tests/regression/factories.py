"""Simulated daily moments with known effects, and their prices."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def simulate_moments(day_count=1200, rise=0, drop=0, lagged_drop=0, second_lagged_drop=0, own=0, dispersion=0):
    """Return (moments, prices), where volatility responds to the magnitudes of standardized returns.

    With `dispersion`, returns of either sign also scale up the positive errors. The other physical moments and all
    risk-neutral moments are white noise.
    """
    generator, dates = np.random.default_rng(0), pd.bdate_range("2015-01-01", periods=day_count)
    shock, noise = generator.normal(size=(2, day_count))
    positive, negative = shock.clip(min=0), (-shock).clip(min=0)
    response = rise * positive + drop * negative
    response = response + lagged_drop * np.roll(negative, 1) + second_lagged_drop * np.roll(negative, 2)
    vol = lfilter([1], [1, -own], response + noise + dispersion * np.abs(shock) * noise.clip(min=0))
    other_moments = {name: generator.normal(size=day_count) for name in ("skew", "kurt", "vol_q", "skew_q", "kurt_q")}
    prices = pd.DataFrame({"date": dates, "adjusted": np.exp(np.cumsum(0.02 * shock))})
    return pd.DataFrame({"date": dates, "vol": 30 + vol, **other_moments}), prices
