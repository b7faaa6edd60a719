"""Simulated option chains of realistic sizes."""

import numpy as np
import pandas as pd

import oilkernel
from oilkernel.market.dataset import Market


def simulate_oil_fund_market(day_count: int = 20, strike_count: int = 55) -> Market:
    """Simulate a market with six expiries, positive skewness, heavy tails and wide spreads."""
    rng, frames = np.random.default_rng(0), []
    for date, variance in _simulate_variances(day_count, 0.2, rng):
        model = oilkernel.HestonKou(variance, 9, 0.11, 5 * np.sqrt(variance), 0.5, 2.5, 0.5, 0.16, 0.14)
        for days_to_expiry in (5, 9, 14, 21, 28, 35):
            log_strikes = np.sqrt(variance * days_to_expiry / 365) * np.sinh(np.linspace(-1.9, 2.1, strike_count))
            frames += _simulate_quotes(model, date, days_to_expiry, 100, log_strikes, 0.05, rng)
    return oilkernel.load_market(pd.concat(frames))


def simulate_index_quotes(day_count: int = 20, strike_count: int = 120) -> pd.DataFrame:
    """Simulate quotes with ten expiries, penny spreads and deep out-of-the-money puts.

    Each expiry has its own parameters, since no single model fits a real index chain to a penny.
    """
    rng, frames = np.random.default_rng(0), []
    for date, variance in _simulate_variances(day_count, 0.015, rng):
        for days_to_expiry in (5, 6, 7, 8, 9, 12, 14, 21, 28, 35):
            expiry_variance = variance * np.exp(0.05 * rng.standard_normal())
            model = oilkernel.HestonKou(
                expiry_variance, 8, 0.025, 0.9, -0.7, 0.4 * (35 / days_to_expiry) ** 0.3, 0.4, 0.02, 0.2
            )
            log_strikes = np.sqrt(variance * days_to_expiry / 365) * np.sinh(np.linspace(-3.3, 1.9, strike_count))
            frames += _simulate_quotes(model, date, days_to_expiry, 500, log_strikes, 0, rng)
    return pd.concat(frames)


def _simulate_variances(
    day_count: int, median_variance: float, rng: np.random.Generator
) -> list[tuple[pd.Timestamp, float]]:
    path, log_ratio = [], 0.0
    for date in pd.bdate_range("2026-01-05", periods=day_count):
        log_ratio = 0.95 * log_ratio + 0.12 * rng.standard_normal()
        path.append((date, median_variance * np.exp(log_ratio)))
    return path


def _simulate_quotes(
    model: oilkernel.HestonKou,
    date: pd.Timestamp,
    days_to_expiry: int,
    spot: float,
    log_strikes: np.ndarray,
    relative_spread: float,
    rng: np.random.Generator,
) -> list[pd.DataFrame]:
    strike, frames = np.round(spot * np.exp(log_strikes), 2), []
    for option_type, price in (("C", model.call), ("P", model.put)):
        value = price(strike, days_to_expiry / 365, spot)
        half_spread = (0.008 + relative_spread * np.minimum(value, 4)) * rng.uniform(0.6, 2, len(strike))
        mid = value + 0.4 * half_spread * rng.standard_normal(len(strike))
        contract = {
            "date": date,
            "expiry": date + pd.Timedelta(days=days_to_expiry),
            "type": option_type,
            "strike": strike,
        }
        bid, ask = np.maximum(mid - half_spread, 0), np.maximum(mid + half_spread, 0.01)
        frames.append(pd.DataFrame({**contract, "bid": bid, "ask": ask, "spot": float(spot)}))
    return frames
