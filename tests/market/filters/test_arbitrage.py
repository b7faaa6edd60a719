"""Tests of the static-arbitrage filter."""

from itertools import combinations
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

from oilkernel._ext import arbitrage
from oilkernel.core.black import compute_black_time_value
from oilkernel.market.filters.arbitrage import find_arbitrage_violators

STRIKES = np.linspace(0.85, 1.15, 5)


def make_small_day(errors):
    strike, maturity = np.tile(STRIKES, 2), np.repeat([0.05, 0.09], 5)
    call = compute_black_time_value(np.log(strike), 0.5 * np.sqrt(maturity)) + np.maximum(1 - strike, 0)
    columns = {"strike": strike, "maturity": maturity, "call": np.maximum(call + errors, 0.002), "half_spread": 0.001}
    return pd.DataFrame({"date": 0, "forward": 1.0, "discount": 1.0, **columns})


def has_martingale_measure(quotes):
    """Return whether a linear program finds distributions, increasing in convex order, that price the quotes."""
    points = np.array([0, *STRIKES, 1e4])
    payoff = np.maximum(points - points[:, None], 0)
    prices = np.kron(np.eye(2), payoff[1:-1])[quotes.index]
    limits = np.vstack([prices, -prices, np.hstack([payoff, -payoff])])
    bounds = [*quotes["call"] + 0.001, *0.001 - quotes["call"], *np.zeros(len(points))]
    return linprog(np.zeros(14), limits, bounds, np.kron(np.eye(2), [np.ones(7), points]), np.ones(4)).success


def test_arbitrage_filter_removes_only_mispriced_quote():
    assert not find_arbitrage_violators(make_small_day(0)).any()
    for row in range(10):
        assert np.flatnonzero(find_arbitrage_violators(make_small_day(0.2 * (np.arange(10) == row)))).tolist() == [row]


@given(st.integers(0, 10**6))
@pytest.mark.slow
def test_arbitrage_filter_removes_minimum_sufficient_set(seed):
    generator = np.random.default_rng(seed)
    quotes = make_small_day(generator.normal(0, 0.03, 10) * (generator.random(10) < 0.3))
    removed = find_arbitrage_violators(quotes)
    assert has_martingale_measure(quotes[~removed])
    for smaller_set in combinations(range(10), removed.sum() - 1) if removed.any() else []:
        assert not has_martingale_measure(quotes.drop(list(smaller_set)))


def make_large_day(strike_count, volatilities):
    strike = np.tile(np.linspace(0.85, 1.15, strike_count), len(volatilities))
    maturity = np.repeat(np.linspace(0.03, 0.1, len(volatilities)), strike_count)
    sd = np.repeat(volatilities, strike_count) * np.sqrt(maturity)
    call = compute_black_time_value(np.log(strike), sd) + np.maximum(1 - strike, 0)
    columns = {"strike": strike, "maturity": maturity, "call": call, "half_spread": 2e-4}
    return pd.DataFrame({"date": 0, "forward": 1.0, "discount": 1.0, **columns})


def test_arbitrage_heuristic_removes_mispriced_quotes_in_few_passes(monkeypatch):
    generator, quotes = np.random.default_rng(0), make_large_day(250, [0.5] * 12)
    is_mispriced = generator.random(len(quotes)) < 0.2
    quotes["call"] = np.maximum(quotes["call"] + is_mispriced * generator.normal(0, 0.01, len(quotes)), 3e-4)
    find_violations_spy = Mock(wraps=arbitrage.find_violations)
    monkeypatch.setattr(arbitrage, "find_violations", find_violations_spy)
    removed = find_arbitrage_violators(quotes)
    assert find_violations_spy.call_count < is_mispriced.sum() / 2
    assert removed.sum() < 1.05 * is_mispriced.sum()
    assert is_mispriced[removed].mean() > 0.9
    assert not find_arbitrage_violators(quotes[~removed]).any()


@pytest.mark.parametrize(("expiry", "volatility"), [(0, 0.9), (2, 0.9), (2, 0.2), (4, 0.2)])
def test_arbitrage_heuristic_removes_at_most_one_mispriced_expiry(expiry, volatility):
    quotes = make_large_day(30, np.where(np.arange(5) == expiry, volatility, 0.5))
    assert 20 < find_arbitrage_violators(quotes).sum() <= 30
