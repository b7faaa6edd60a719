"""Tests of invalid days, stale prices, unit errors and missing option types."""

import numpy as np
import pandas as pd
import pytest

from oilkernel import InputError, load_market
from oilkernel.market.underlying.returns import compute_daily_returns
from tests.market.factories import assert_same_quotes, get_nonzero_drop_counts, make_chain_quotes
from tests.market.panels import make_panel_quotes, make_price_frame, make_trading_dates, simulate_closes

DATES = make_trading_dates("2022-01-03", 16)
SPOT = simulate_closes(DATES)
QUOTES, INVALID_DAY = make_panel_quotes(SPOT), DATES[7]
OTHER_DAY_QUOTES, VALID_DAY_QUOTES = QUOTES[QUOTES["date"] != INVALID_DAY], QUOTES[QUOTES["date"] == INVALID_DAY]
NONCONVEX_ERRORS = (
    1.5 * (np.arange(len(VALID_DAY_QUOTES)) % 13 % 3 > 0) * (1 + np.arange(len(VALID_DAY_QUOTES)) % 13 % 3)
)
INVALID_QUOTES_BY_REASON = {
    "arbitrage": VALID_DAY_QUOTES.assign(
        bid=VALID_DAY_QUOTES["bid"] + NONCONVEX_ERRORS, ask=VALID_DAY_QUOTES["ask"] + NONCONVEX_ERRORS
    ),
    "stale": QUOTES[QUOTES["date"] == DATES[6]].assign(date=INVALID_DAY),
    "earlier day": QUOTES[QUOTES["date"] == DATES[5]].assign(date=INVALID_DAY),
    "calls and puts": VALID_DAY_QUOTES.assign(bid=0.8 * VALID_DAY_QUOTES["bid"], ask=0.8 * VALID_DAY_QUOTES["ask"]),
    "towards zero": VALID_DAY_QUOTES.assign(bid=VALID_DAY_QUOTES["bid"] + 1, ask=VALID_DAY_QUOTES["ask"] + 1),
    "parity": VALID_DAY_QUOTES.assign(bid=2 * VALID_DAY_QUOTES["bid"], ask=2 * VALID_DAY_QUOTES["ask"]),
    "break put-call": VALID_DAY_QUOTES.assign(type=VALID_DAY_QUOTES["type"].map({"C": "P", "P": "C"})),
    "no one forward": VALID_DAY_QUOTES.assign(
        strike=np.random.default_rng(0).permuted(VALID_DAY_QUOTES["strike"].to_numpy().reshape(-1, 13), axis=1).ravel()
    ),
}


@pytest.mark.parametrize("expected_text", INVALID_QUOTES_BY_REASON)
@pytest.mark.slow
def test_invalid_day_is_dropped_and_reported(expected_text):
    market = load_market([OTHER_DAY_QUOTES, INVALID_QUOTES_BY_REASON[expected_text]], make_price_frame(SPOT))
    assert_same_quotes(market, load_market(OTHER_DAY_QUOTES, make_price_frame(SPOT)))
    ((date, reason),) = market.skipped.to_numpy()
    assert date == INVALID_DAY
    assert expected_text in reason
    assert f"{INVALID_DAY:%Y-%m-%d}" in market.provenance.findings[-1]
    assert get_nonzero_drop_counts(market)["bad_day"]


def test_stale_spot_and_holiday_copy_are_excluded_from_prices():
    quotes = QUOTES.assign(spot=QUOTES["date"].map(SPOT))
    stale = quotes[quotes["date"] == DATES[6]].assign(date=INVALID_DAY)
    holiday = quotes[quotes["date"] == "2022-01-14"].assign(date=pd.Timestamp("2022-01-17"))
    returns = compute_daily_returns(load_market([quotes[quotes["date"] != INVALID_DAY], stale, holiday]).prices)
    np.testing.assert_allclose(returns, np.log(SPOT.mask(DATES == INVALID_DAY)).diff())


def test_load_market_rejects_mostly_invalid_days():
    stale = [QUOTES[QUOTES["date"] == DATES[0]].assign(date=day) for day in DATES[:4]]
    with pytest.raises(InputError, match="most days are stale"):
        load_market(stale)


@pytest.mark.slow
def test_day_with_two_snapshots_is_dropped_and_reported():
    market = load_market([QUOTES, make_panel_quotes(SPOT[[INVALID_DAY]] * 0.98)], make_price_frame(SPOT))
    assert_same_quotes(market, load_market(OTHER_DAY_QUOTES, make_price_frame(SPOT)))
    assert f"several prices are excluded on {INVALID_DAY:%Y-%m-%d}" in market.provenance.findings[0]


def test_load_market_rejects_two_unnamed_underlyings():
    with pytest.raises(InputError, match="two prices of the underlying"):
        load_market([make_chain_quotes().drop(columns="spot"), make_chain_quotes(spot=150.0).drop(columns="spot")])


def test_volatility_jump_with_large_return_is_retained():
    spot = SPOT * np.where(DATES < INVALID_DAY, 1, 0.88)
    volatility = pd.Series(np.where(DATES == INVALID_DAY, 1.2, 0.3), DATES)
    assert load_market(make_panel_quotes(spot, volatility=volatility), make_price_frame(spot)).skipped.empty


def make_last_price_quotes(spot):
    quotes = make_chain_quotes(spot=spot, strikes=np.arange(42, 59))
    return quotes.assign(price=(quotes["bid"] + quotes["ask"]) / 2).drop(columns=["bid", "ask"]).assign(spot=50.0)


@pytest.mark.parametrize("sides", [["C", "P"], ["C"]])
@pytest.mark.slow
def test_stale_price_filter_drops_last_trades_and_keeps_settlements(sides):
    current_quotes = make_last_price_quotes(50.0).query("type in @sides")
    untraded = (current_quotes["strike"] % 2 == 1) & ((current_quotes["strike"] - 50).abs() > 1)
    settlement_quotes = current_quotes.assign(volume=np.where(untraded, 0, 10))
    assert_same_quotes(load_market(settlement_quotes), load_market(current_quotes))
    market = load_market(
        settlement_quotes.assign(price=current_quotes["price"].mask(untraded, make_last_price_quotes(48.0)["price"]))
    )
    assert_same_quotes(market, load_market(current_quotes[~untraded]))
    assert get_nonzero_drop_counts(market)["untraded"] == untraded.sum()


@pytest.mark.parametrize("side", ["C", "P"])
@pytest.mark.slow
def test_in_the_money_quotes_are_selected_only_for_single_option_type(side):
    quotes = make_chain_quotes()
    single_type_quotes = load_market(quotes[quotes["type"] == side]).quotes
    np.testing.assert_allclose(single_type_quotes["call"], load_market(quotes).quotes["call"], atol=0.011)
    zeroed_quotes = quotes.assign(**{name: quotes[name].where(quotes["type"] == side, 0) for name in ("bid", "ask")})
    kept = load_market(zeroed_quotes).quotes
    assert ((kept["strike"] >= kept["forward"]) == (side == "C")).all()


def test_unit_check_identifies_wrong_unit():
    quotes = make_chain_quotes()
    with pytest.raises(InputError, match=r"100 times.*strike_scale"):
        load_market(quotes.assign(strike=100 * quotes["strike"]).query("type == 'C'"))
    with pytest.raises(InputError, match="premiums' unit seems to be the underlying"):
        load_market(quotes.assign(bid=quotes["bid"] / 50, ask=quotes["ask"] / 50))
    with pytest.raises(InputError, match=r"premiums' unit.*100 times"):
        load_market(quotes.assign(bid=100 * quotes["bid"], ask=100 * quotes["ask"]))


def test_empty_sample_error_reports_zero_bids_before_window():
    with pytest.raises(InputError, match="The bids are zero") as error_info:
        load_market([make_chain_quotes().assign(bid=0.0, ask=0.0), make_chain_quotes(days=(100, 200, 300))])
    assert "max_days" not in str(error_info.value)
