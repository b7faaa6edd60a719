"""Quote dates, expiries and single prices in quote files."""

import numpy as np
import pandas as pd
import pytest

from oilkernel import load_market
from tests.market.factories import (
    assert_same_quotes,
    make_chain_quotes,
    make_two_day_quotes,
)

QUOTES = make_two_day_quotes()
EXPECTED_MARKET = load_market(QUOTES)


@pytest.mark.slow
def test_options_supply_missing_quote_date_and_expiry():
    quotes = make_chain_quotes(days=(31,))
    undated_quotes = quotes.drop(columns=["date", "expiry", "type"]).assign(
        strike=quotes["strike"].astype(str) + quotes["type"]
    )
    assert_same_quotes(load_market(undated_quotes, quote_date="2023-03-14", expiry="2023-04-14"), load_market(quotes))
    assert_same_quotes(load_market(make_chain_quotes(), expiry="2023-04-14"), load_market(quotes))


def test_saturday_expiry_after_2015_is_unchanged():
    assert set(load_market(make_chain_quotes("2024-03-06", days=(10,))).quotes["expiry"]) == {
        pd.Timestamp("2024-03-16")
    }


@pytest.mark.parametrize(("time_zone", "day_count"), [("Europe/Berlin", 2), ("Asia/Shanghai", 7)])
def test_utc_dates_and_expiries_convert_to_local_dates(time_zone, day_count):
    quotes = pd.concat(
        make_chain_quotes(f"{day:%F}", 50 + day.day / 10) for day in pd.bdate_range("2023-03-14", periods=day_count)
    )
    quotes["expiry"] = pd.to_datetime(quotes["expiry"]) + pd.offsets.BDay(0)
    utc_columns = {
        name: pd.to_datetime(quotes[name]).dt.tz_localize(time_zone).dt.tz_convert("UTC") for name in ("date", "expiry")
    }
    assert_same_quotes(load_market(quotes.assign(**utc_columns)), load_market(quotes))


def test_single_prices_get_assumed_spread():
    quotes = load_market(QUOTES.assign(price=QUOTES["ask"] - 0.01).drop(columns=["bid", "ask"])).quotes
    np.testing.assert_allclose(quotes["call"], EXPECTED_MARKET.quotes["call"])
    np.testing.assert_allclose(quotes["half_spread"], np.maximum(0.02 * quotes["bid"], 0.0002 * quotes["spot"]))
