"""Tests of split adjustment, mostly on USO's 1-for-8 reverse split (2.13 on 2020-04-28, 18.00 the next day)."""

import numpy as np
import pandas as pd
import pytest

from oilkernel import InputError, load_market
from oilkernel.market.underlying.returns import compute_daily_returns, compute_horizon_returns
from tests.market.factories import assert_same_quotes, get_nonzero_drop_counts, make_chain_quotes, make_close_frame

pytestmark = pytest.mark.slow

DAYS = pd.bdate_range("2020-04-20", "2020-05-08").strftime("%Y-%m-%d")
TRADED_CLOSES = make_close_frame({day: 2.13 if day < "2020-04-29" else 18.0 for day in DAYS})
FACTOR = np.where(TRADED_CLOSES["close"] < 3, 8, 1)


def make_day_quotes(day, spot, **options):
    days = (pd.Timestamp("2020-05-15") - pd.Timestamp(day)).days
    return make_chain_quotes(day, spot, (days,), volatility=1.5, **options).drop(columns="spot")


QUOTES = pd.concat([make_day_quotes(*row) for row in TRADED_CLOSES.to_numpy()], ignore_index=True)
EXPECTED_MARKET = load_market(QUOTES, TRADED_CLOSES)
PRICE_FILES = {
    "as traded": TRADED_CLOSES,
    "Compustat": TRADED_CLOSES.rename(columns={"close": "price"}).assign(ajexdi=1 / FACTOR, tic="USO"),
    "CRSP": TRADED_CLOSES.rename(columns={"close": "PRC"}).assign(CFACPR=1 / FACTOR),
    "OptionMetrics": TRADED_CLOSES.assign(cfadj=FACTOR / 8),
    "with an adjusted close": TRADED_CLOSES.assign(adj_close=TRADED_CLOSES["close"] * FACTOR),
    "Yahoo": TRADED_CLOSES.assign(close=TRADED_CLOSES["close"] * FACTOR, adj_close=TRADED_CLOSES["close"] * FACTOR),
}


@pytest.mark.parametrize("source", PRICE_FILES)
def test_returns_are_adjusted_across_split(source):
    market = load_market(QUOTES, PRICE_FILES[source])
    assert_same_quotes(market, EXPECTED_MARKET)
    assert [(split.date, split.ratio) for split in market.provenance.splits] == [("2020-04-29", 8)]
    assert compute_daily_returns(market.prices)["2020-04-29"] == pytest.approx(0.054808, abs=1e-6)
    assert compute_horizon_returns(market.prices, 5)["outcome"]["2020-04-24":"2020-04-28"].tolist() == pytest.approx(
        [0.054808] * 3, abs=1e-6
    )


def test_adjusted_closes_are_rescaled_for_pre_split_quotes():
    pre_split_quotes = QUOTES[QUOTES["date"] < "2020-04-29"]
    market = load_market(pre_split_quotes, PRICE_FILES["Yahoo"])
    assert_same_quotes(market, load_market(pre_split_quotes, TRADED_CLOSES))
    assert market.provenance.rescaled_days == 7


def test_unknown_split_raises_unless_declared():
    other_ticker_quotes = QUOTES.assign(symbol="GAS")
    with pytest.raises(InputError, match=r"2020-04-29.*data\.splits to \{2020-04-29: 8\}"):
        load_market(other_ticker_quotes, TRADED_CLOSES)
    assert_same_quotes(load_market(other_ticker_quotes, TRADED_CLOSES, splits={"2020-04-29": 8}), EXPECTED_MARKET)


@pytest.mark.parametrize("source", ["as traded", "Yahoo"])
@pytest.mark.parametrize("sides", [["P"], ["C", "P"]])
def test_unmarked_nonstandard_contracts_are_dropped(sides, source):
    strikes = np.arange(12, 23)
    before = QUOTES[QUOTES["date"] < "2020-04-29"]
    new = pd.concat([make_day_quotes(day, 18.0, strikes=strikes) for day in DAYS[8:]])
    old = pd.concat([make_day_quotes(day, 2.24, strikes=[1.5, 2, 2.5, 3, 3.5, 4, 13, 14]) for day in DAYS[7:]])
    old = old[old["type"].isin(sides) & ((old["strike"] > 4) | (len(sides) > 1))]
    assert old["ask"].max() == 11.77
    market = load_market(pd.concat([before, old, new]), PRICE_FILES[source])
    assert_same_quotes(market, load_market(pd.concat([before, new]), TRADED_CLOSES))
    assert get_nonzero_drop_counts(market)["non_standard"] == len(old)
    assert compute_daily_returns(market.prices)["2020-04-29"] == pytest.approx(0.054808, abs=1e-6)
    assert market.skipped["date"].tolist() == [pd.Timestamp("2020-04-29")]


@pytest.mark.parametrize(
    ("column", "standard_value", "nonstandard_value"),
    [("symbol", "USO200515P00014000", "USO1200515P00014000"), ("ss_flag", "0", "E"), ("contract_size", 100, 12)],
)
def test_marked_nonstandard_contracts_are_dropped(column, standard_value, nonstandard_value):
    names = {"expiry": "exdate", "type": "cp_flag", "strike": "strike_price", "bid": "best_bid", "ask": "best_offer"}
    mixed_quotes = pd.concat(
        [QUOTES.assign(**{column: standard_value}), QUOTES[-5:].assign(bid=0.5, ask=0.6, **{column: nonstandard_value})]
    )
    market = load_market(
        mixed_quotes.assign(strike=(1000 * mixed_quotes["strike"]).round()).rename(columns=names), TRADED_CLOSES
    )
    assert_same_quotes(market, EXPECTED_MARKET)
    assert get_nonzero_drop_counts(market)["non_standard"] == 5


def test_closes_of_other_underlying_raise():
    with pytest.raises(InputError, match="not the prices that the options trade on"):
        load_market(QUOTES, TRADED_CLOSES.assign(close=1.2 * TRADED_CLOSES["close"]))


def make_five_for_four_split():
    traded = TRADED_CLOSES.assign(close=np.where(FACTOR == 8, 50.0, 40.0))
    return pd.concat([make_day_quotes(*row) for row in traded.to_numpy()]).assign(symbol="GAS"), traded


@pytest.mark.parametrize("adjusted", [False, True])
def test_declared_small_split_is_applied(adjusted):
    quotes, traded = make_five_for_four_split()
    market = load_market(quotes, traded.assign(close=40.0) if adjusted else traded, splits={"2020-04-29": 0.8})
    assert market.prices["close"].tolist() == traded["close"].tolist()
    assert compute_daily_returns(market.prices).abs().max() == 0


def test_incorrectly_declared_split_is_reported(caplog):
    with pytest.raises(InputError, match=r"new price over the old, 0\.8"):
        load_market(*make_five_for_four_split(), splits={"2020-04-29": 1.25})
    load_market(*make_five_for_four_split(), splits={"2020-04-22": 0.8})
    assert "no split on 2020-04-22" in caplog.text


def test_close_inconsistent_with_parity_is_dropped(caplog):
    market = load_market(QUOTES, TRADED_CLOSES.assign(close=TRADED_CLOSES["close"].mask(DAYS == "2020-05-05", 22)))
    assert_same_quotes(market, load_market(QUOTES[QUOTES["date"] != "2020-05-05"], TRADED_CLOSES))
    assert compute_daily_returns(market.prices)["2020-05-04":"2020-05-07"].isna().tolist() == [False, True, True, False]
    assert "contradicts them: 2020-05-05" in caplog.text
