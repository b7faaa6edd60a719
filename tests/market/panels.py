"""Factories for multi-day synthetic markets with known closes, dividends and futures prices."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from oilkernel.core.calendar import list_trading_days


def make_trading_dates(start: str, count: int) -> pd.DatetimeIndex:
    """Return the first `count` trading days from `start`."""
    first = np.datetime64(start)
    return pd.DatetimeIndex(list_trading_days(first, first + np.timedelta64(2 * count + 10, "D"))[:count])


def simulate_closes(dates: pd.DatetimeIndex, volatility: float = 0.3, seed: int = 0) -> pd.Series:
    """Simulate a martingale that starts at 100."""
    sd = volatility / np.sqrt(252)
    shocks = np.random.default_rng(seed).normal(-(sd**2) / 2, sd, len(dates))
    return pd.Series(100 * np.exp(np.cumsum(shocks) - shocks[0]), dates)


def list_expiries(dates: pd.DatetimeIndex, frequency: str = "W-FRI", max_days: int = 35) -> pd.DataFrame:
    """Return date, expiry and years for the expiries listed on each of `dates`."""
    expiries = pd.date_range(dates[0], dates[-1] + pd.Timedelta(days=max_days), freq=frequency)
    rows = pd.merge(pd.DataFrame({"date": dates}), pd.DataFrame({"expiry": expiries}), how="cross")
    days = (rows["expiry"] - rows["date"]).dt.days
    return rows.assign(years=days / 365)[days.between(1, max_days)].reset_index(drop=True)


def make_black_quotes(
    expiries: pd.DataFrame, forward: pd.Series, volatility: float | pd.Series = 0.3, rate: float = 0
) -> pd.DataFrame:
    """Return Black quotes with a two-cent spread at 13 strikes, which span about three standard deviations each way."""
    rows = expiries.assign(forward=forward, sd=volatility * np.sqrt(expiries["years"]))
    rows = rows.merge(pd.DataFrame({"strike_offset": np.arange(-6, 7)}), how="cross")
    step = np.maximum((rows["forward"] * np.minimum(rows["sd"], 0.25)).round() / 2, 0.5)
    rows["strike"] = step * ((rows["forward"] / step).round() + rows["strike_offset"])
    d = np.log(rows["forward"] / rows["strike"]) / rows["sd"] + rows["sd"] / 2
    call = rows["forward"] * ndtr(d) - rows["strike"] * ndtr(d - rows["sd"])
    sides = []
    for side, value in {"C": call, "P": call - rows["forward"] + rows["strike"]}.items():
        mid = (value * np.exp(-rate * rows["years"])).round(2)
        sides.append(rows.assign(type=side, bid=(mid - 0.01).clip(lower=0).round(2), ask=(mid + 0.01).round(2)))
    return pd.concat(sides, ignore_index=True).drop(columns=["years", "forward", "sd", "strike_offset"])


def make_panel_quotes(
    spot: pd.Series,
    carry: float = 0,
    dividends: pd.Series | None = None,
    expiry_frequency: str = "W-FRI",
    volatility: float | pd.Series = 0.3,
) -> pd.DataFrame:
    """Return quotes for each day of `spot`. The forwards deduct `dividends`, fractions of the price by ex-date."""
    expiries = list_expiries(pd.DatetimeIndex(spot.index), expiry_frequency)
    forward = expiries["date"].map(spot) * np.exp(carry * expiries["years"])
    for day, fraction in ({} if dividends is None else dividends).items():
        forward *= 1 - fraction * ((expiries["date"] < day) & (day <= expiries["expiry"]))
    return make_black_quotes(
        expiries, forward, expiries["date"].map(volatility) if isinstance(volatility, pd.Series) else volatility
    )


def make_price_frame(close: pd.Series, **other_columns: pd.Series) -> pd.DataFrame:
    """Return a frame in the layout of a price file."""
    return pd.DataFrame({"close": close, **other_columns}).rename_axis("date").reset_index()
