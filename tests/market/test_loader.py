"""Tests of `load_market`: expiries, rates, forwards, quote selection and trading days."""

import numpy as np
import pandas as pd
import pytest

from oilkernel import InputError, calibrate, load_market
from oilkernel.market.underlying.returns import compute_daily_returns, compute_horizon_returns
from oilkernel.surface.diagnostics import compute_smiles
from tests.market.factories import (
    assert_same_quotes,
    get_nonzero_drop_counts,
    make_chain_quotes,
    make_close_frame,
    make_two_day_quotes,
)

pytestmark = pytest.mark.slow


def replace_quote_values(frame, side, strike, **values):
    row = frame.index[(frame["type"] == side) & (frame["strike"] == strike)][-1]
    return frame.assign(**{name: frame[name].mask(frame.index == row, value) for name, value in values.items()})


@pytest.mark.parametrize(("saturday", "last_day"), [("2013-10-19", "2013-10-18"), ("2014-04-19", "2014-04-17")])
def test_saturday_expiry_rolls_back_to_trading_day(saturday, last_day):
    day = f"{pd.Timestamp(saturday) - pd.Timedelta(days=18):%Y-%m-%d}"
    assert set(load_market(make_chain_quotes(day, days=(18,))).quotes["expiry"]) == {pd.Timestamp(last_day)}


@pytest.mark.parametrize("percent", [0.02, 5.25])
def test_rate_unit_is_independent_of_magnitude(percent):
    quotes = load_market(make_chain_quotes(), rates=pd.DataFrame({"DATE": ["2023-03-14"], "DGS1MO": [percent]})).quotes
    np.testing.assert_allclose(np.log(quotes["discount"]), -percent / 100 * quotes["maturity"])


@pytest.mark.parametrize(("last_rate", "undiscounted"), [("2023-03-09", 0), ("2022-03-09", 2), ("2023-03-15", 1)])
def test_days_without_recent_rate_are_counted(last_rate, undiscounted):
    market = load_market(make_two_day_quotes(), rates=pd.DataFrame({"date": [last_rate], "rate": [4.0]}))
    assert market.provenance.undiscounted_days == undiscounted
    assert market.quotes.loc[market.quotes["discount"] == 1, "date"].nunique() == undiscounted


def test_forward_includes_borrow_cost():
    quotes = make_chain_quotes(spot=130, days=(30,), rate=0.037, carry=0.037 - 0.21)
    market = load_market(quotes, rates=pd.DataFrame({"date": ["2023-03-14"], "rate": [3.7]}))
    assert 130 * np.exp(0.037 * 30 / 365) - market.quotes["forward"].iloc[0] == pytest.approx(2.23, abs=0.01)
    smile = compute_smiles(market.quotes, calibrate(market))
    np.testing.assert_allclose((smile["bid"] + smile["ask"]) / 2, 40, atol=0.1)


@pytest.mark.parametrize("borrow_cost", [0, 0.3, 1.2])
@pytest.mark.parametrize("selection", ["type == 'C'", "type == 'P'", "(type == 'C') == (strike > 50)"])
def test_forward_without_pairs_includes_borrow_cost(selection, borrow_cost):
    strikes = np.arange(35, 70)
    skewed_volatility = 0.35 - 0.3 * np.log(strikes / 50)
    quotes = make_chain_quotes(carry=0.05 - borrow_cost, rate=0.05, strikes=strikes, volatility=skewed_volatility)
    rates = pd.DataFrame({"date": ["2023-03-14"], "rate": [5]})
    market = load_market(quotes.query(selection), rates=rates, exercise="european")
    forwards = market.forwards
    np.testing.assert_allclose(forwards["carry"], (0.05 - borrow_cost) * forwards["maturity"], atol=1e-3)
    assert market.provenance.forward_counts == {"smile" if borrow_cost else "close": 2}


def test_market_on_selects_local_date():
    market = load_market(make_two_day_quotes())
    evening = pd.Timestamp("2023-03-14 21:30", tz="America/New_York")
    for dates in (evening, [evening], pd.DatetimeIndex([evening]), evening.to_pydatetime(), evening.isoformat()):
        assert set(market.on(dates).quotes["date"]) == {pd.Timestamp("2023-03-14")}


def test_unusable_holiday_quotes_do_not_interrupt_returns():
    holiday_quotes = make_chain_quotes("2023-01-16").assign(bid=0.0, ask=0.0)
    quotes = [make_chain_quotes("2023-01-13"), holiday_quotes, make_chain_quotes("2023-01-17", 51.0)]
    market = load_market(quotes, make_close_frame({"2023-01-13": 50.0, "2023-01-17": 51.0}))
    assert compute_daily_returns(market.prices)["2023-01-17"] == pytest.approx(np.log(51 / 50))


def test_daily_return_does_not_span_day_without_expiry_in_window():
    days = {"2023-03-13": 6, "2023-03-14": 40, "2023-03-15": 35, "2023-03-16": 34}
    market = load_market([make_chain_quotes(day, days=(count,)).drop(columns="spot") for day, count in days.items()])
    assert compute_daily_returns(market.prices).isna().tolist() == [True, True, True, False]


@pytest.mark.parametrize("puts", ["out_of_the_money", "in_the_money"])
def test_mid_below_intrinsic_value_is_fitted(puts):
    quotes = replace_quote_values(make_chain_quotes(spot=36.85, strikes=np.arange(30, 42)), "C", 30, bid=6.75, ask=6.90)
    market = load_market(quotes, puts=puts)
    assert ((market.quotes["type"] == "C") & (market.quotes["bid"] == 6.75)).any() == (puts == "in_the_money")
    assert calibrate(market)["atm_vol_30"].iloc[0] == pytest.approx(40, abs=0.5)


def test_crossed_quotes_are_dropped_and_locked_quotes_retained():
    baseline = load_market(make_chain_quotes())
    mid = baseline.quotes["call"].iloc[-1].round(2)
    assert get_nonzero_drop_counts(
        load_market(replace_quote_values(make_chain_quotes(), "C", 55, bid=mid + 0.05, ask=mid))
    ) == {"crossed": 1}
    locked = load_market(replace_quote_values(make_chain_quotes(), "C", 55, bid=mid, ask=mid))
    np.testing.assert_allclose(locked.quotes[["call", "half_spread"]], baseline.quotes[["call", "half_spread"]])


def test_day_of_zero_quotes_is_skipped_despite_last_prices():
    quotes = make_two_day_quotes().assign(price=lambda frame: frame["ask"])
    quotes.loc[quotes["date"] == "2023-03-15", ["bid", "ask"]] = 0
    market = load_market(quotes)
    assert_same_quotes(market, load_market(make_chain_quotes()))
    assert market.skipped["reason"].tolist() == ["0 usable quotes, under 6; 44 dropped: zero or missing bid"]


@pytest.mark.parametrize("error", [-0.2, 0.2])
@pytest.mark.parametrize(("side", "strike"), [("C", 51), ("P", 48), ("C", 53)])
def test_conflicting_duplicates_keep_consistent_quote(side, strike, error):
    quotes = make_chain_quotes(days=(31,))
    mispriced = quotes[(quotes["type"] == side) & (quotes["strike"] == strike)]
    mispriced = mispriced.assign(bid=mispriced["bid"] + error, ask=mispriced["ask"] + error)
    market = load_market([mispriced, quotes, quotes[:4]])
    assert_same_quotes(market, load_market(quotes))
    assert get_nonzero_drop_counts(market) == {"repeated": 4, "conflicting": 1}


def test_multiple_underlyings_require_selection():
    mixed = pd.concat([make_chain_quotes().assign(symbol="OIL"), make_chain_quotes(spot=80.0).assign(symbol="GAS")])
    with pytest.raises(InputError, match=r"OIL \(44 rows\), GAS \(44 rows\).*data\.underlying"):
        load_market(mixed)
    with pytest.raises(InputError, match="there is no COAL"):
        load_market(mixed, underlying="COAL")
    prices = pd.DataFrame({"date": "2023-03-14", "ticker": ["GAS", "OIL"], "close": [80, 50]})
    market = load_market(mixed, prices, underlying="oil")
    assert_same_quotes(market, load_market(make_chain_quotes()))
    assert get_nonzero_drop_counts(market) == {"other_underlying": 44}


def test_maturity_window_and_sample_dates_filter_quotes():
    market = load_market(
        [make_chain_quotes(days=(3, 6, 35, 36)), make_chain_quotes("2023-03-15", days=(9,))], end="2023-03-14"
    )
    assert set((365 * market.quotes["maturity"]).round()) == {6, 35}
    assert get_nonzero_drop_counts(market).items() >= {"maturity": 44, "outside_sample": 22}.items()


def test_outcome_ends_at_last_close_within_horizon():
    prices = make_close_frame({"2023-03-13": 10.0, "2023-03-14": 11.0, "2023-03-17": 12.0, "2023-03-20": 13.0})
    outcomes = compute_horizon_returns(prices.assign(date=pd.to_datetime(prices["date"]), adjusted=prices["close"]), 5)
    np.testing.assert_allclose(outcomes["outcome"], [np.log(12 / 10), np.log(12 / 11), np.nan, np.nan])


def test_simulated_data_errors_are_detected_with_or_without_flag(simulated, market):
    assert get_nonzero_drop_counts(market).keys() >= {
        "maturity",
        "non_standard",
        "zero_bid",
        "crossed",
        "repeated",
        "arbitrage",
    }
    assert market.ledger["rows"].iloc[0] == len(simulated.quotes)
    assert_same_quotes(load_market(simulated.quotes.drop(columns="ss_flag"), simulated.prices, simulated.rates), market)


def test_daily_returns_are_nan_across_missing_trading_days(simulated, market):
    def drop_gap_days(frame):
        return frame[~frame["date"].between("2019-03-06", "2019-03-15")]

    market_with_gap = load_market(drop_gap_days(simulated.quotes), drop_gap_days(simulated.prices))
    expected = compute_daily_returns(market.prices)
    expected["2019-03-06":"2019-03-18"] = np.nan
    pd.testing.assert_series_equal(compute_daily_returns(market_with_gap.prices), expected)


def test_other_exchange_holidays_are_not_missing_days():
    days = pd.bdate_range("2022-06-01", "2023-03-14").drop(pd.bdate_range("2022-10-03", "2022-10-07"))
    prices = load_market(make_chain_quotes(), pd.DataFrame({"date": days, "close": 50.0})).prices
    assert compute_daily_returns(prices).iloc[1:].tolist() == [0] * (len(days) - 1)
