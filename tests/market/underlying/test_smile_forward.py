"""Tests of forwards from puts alone, where the prices bound the forward only from below."""

import numpy as np
import pytest

from oilkernel import load_market
from tests.market.factories import make_chain_quotes, make_close_frame

RATES = make_close_frame({"2023-03-14": 5.0}).rename(columns={"close": "rate"})


def load_put_forward(quotes, **options):
    return load_market(quotes[quotes["type"] == "P"], rates=RATES, **options).quotes["forward"].iloc[0]


def test_european_puts_show_small_borrow_cost():
    quotes = make_chain_quotes(days=(31,), carry=-0.01, rate=0.05, volatility=0.2, strikes=np.arange(40, 65))
    assert load_put_forward(quotes, exercise="european") == pytest.approx(50 * np.exp(-0.01 * 31 / 365), abs=0.01)


def test_time_value_of_upward_smile_is_not_intrinsic_value():
    strikes = np.arange(44.0, 56)
    volatility = 0.4 + 14 * np.log(strikes / 50).clip(min=0) ** 2
    quotes = make_chain_quotes(days=(10,), carry=0.05, rate=0.05, volatility=volatility, strikes=strikes)
    assert load_put_forward(quotes) == pytest.approx(50 * np.exp(0.05 * 10 / 365), abs=0.01)
