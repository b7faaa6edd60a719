"""Tests of options on futures, using monthly martingale contracts on a steep curve."""

import numpy as np
import pandas as pd
import pytest

import oilkernel
from oilkernel import InputError, load_market
from oilkernel.market.underlying.returns import compute_daily_returns, compute_horizon_returns
from tests.market.factories import assert_same_quotes, get_nonzero_drop_counts, make_chain_quotes
from tests.market.panels import (
    list_expiries,
    make_black_quotes,
    make_panel_quotes,
    make_price_frame,
    make_trading_dates,
    simulate_closes,
)

pytestmark = pytest.mark.slow

DATES = make_trading_dates("2021-01-04", 260)
LEVEL = simulate_closes(DATES)


def make_futures_curve(slope, level=LEVEL, idiosyncratic_sd=0.0):
    """Return monthly contracts whose log prices increase by `slope` from one to the next."""
    expiries = list_expiries(pd.DatetimeIndex(level.index), "WOM-3THU", max_days=70)
    contract_index = expiries.groupby("expiry").ngroup()
    noise = (
        pd.Series(np.random.default_rng(1).normal(0, idiosyncratic_sd, len(expiries))).groupby(contract_index).cumsum()
    )
    return expiries.assign(futures=expiries["date"].map(level) * np.exp(slope * contract_index + noise))


def make_futures_quotes(expiries):
    return make_black_quotes(expiries, expiries["futures"])


def get_front_month_prices(expiries):
    return expiries.groupby("date")["futures"].first()


def select_second_month(expiries):
    """Select one contract per day, so that no two are ever quoted together."""
    return expiries.groupby("date").nth(1).reset_index(drop=True)


@pytest.mark.parametrize("slope", [0.03, -0.03])
def test_flat_pricing_kernel_is_recovered_on_steep_curve(slope):
    market = load_market(make_futures_quotes(make_futures_curve(slope)).drop(columns="futures"), kind="futures")
    assert (market.provenance.splits, market.provenance.findings) == ([], [])
    np.testing.assert_allclose(compute_daily_returns(market.prices), np.log(LEVEL).diff(), atol=3e-4)

    scores = oilkernel.daily_densities(market, oilkernel.calibrate(market)).scores.dropna(subset="score")
    sd = 0.3 * np.sqrt(scores["maturity"])
    true_return = np.log(LEVEL.asof(scores["date"] + pd.Timedelta(days=30)).to_numpy() / scores["date"].map(LEVEL))
    # The true scores are standard normal, as under a flat pricing kernel. An unadjusted roll would add 0.35.
    errors = scores["score"] - (true_return / sd + sd / 2)
    assert len(errors) > 200
    assert abs(errors.mean()) < 0.02
    assert errors.abs().max() < 0.15


def test_outcome_uses_closest_contract_then_successor():
    expiries = make_futures_curve(0.02, LEVEL[:70], idiosyncratic_sd=0.01)
    market = load_market(make_futures_quotes(expiries))
    assert market.provenance.kind == "futures"
    returns = np.log(expiries.pivot(index="date", columns="expiry", values="futures")).diff()
    for horizon in (5, 30):
        outcomes = compute_horizon_returns(market.prices, horizon)["outcome"].dropna()
        assert len(outcomes) > 40
        for date, outcome in outcomes.items():
            end = date + pd.Timedelta(days=horizon)
            held_expiry = min(expiries.loc[expiries["date"] == date, "expiry"], key=lambda expiry: abs(expiry - end))
            days = returns.loc[date:end, held_expiry:].iloc[1:]
            assert outcome == pytest.approx(sum(row.dropna().iloc[0] for _, row in days.iterrows()), abs=1e-9)


@pytest.mark.parametrize("slope", [0.02, -0.02])
@pytest.mark.parametrize("max_days", [35, 70])
def test_roll_detection_rejects_futures_loaded_as_spot(slope, max_days):
    expiries = make_futures_curve(slope)
    with pytest.raises(InputError, match=r"data\.kind to futures"):
        load_market(
            make_futures_quotes(expiries).drop(columns="futures"),
            make_price_frame(get_front_month_prices(expiries)),
            max_days=max_days,
        )


@pytest.mark.parametrize(("slope", "days"), [(0.03, 45), (0.008, 45), (-0.03, 45), (-0.006, 130)])
def test_roll_detection_handles_short_sample_and_small_slope(slope, days):
    expiries = make_futures_curve(slope, LEVEL[:days])
    with pytest.raises(InputError, match=r"data\.kind to futures"):
        load_market(
            make_futures_quotes(expiries).drop(columns="futures"), make_price_frame(get_front_month_prices(expiries))
        )


def test_roll_detection_is_unaffected_by_rolled_series():
    expiries = make_futures_curve(-0.02)
    quotes, prices = (
        make_futures_quotes(expiries).drop(columns="futures"),
        make_price_frame(get_front_month_prices(expiries), adj_close=LEVEL),
    )
    with pytest.raises(InputError, match=r"data\.kind to futures"):
        load_market(quotes, prices)
    assert load_market(quotes, prices, kind="spot").provenance.kind == "spot"


def test_roll_detection_handles_one_contract_per_day():
    expiries = select_second_month(make_futures_curve(0.04))
    with pytest.raises(InputError, match=r"data\.kind to futures"):
        load_market(
            make_futures_quotes(expiries).drop(columns="futures"),
            make_price_frame(get_front_month_prices(expiries)),
            max_days=70,
        )


def test_spliced_futures_are_detected_by_zero_carry():
    expiries = select_second_month(make_futures_curve(0.002, LEVEL[:130]))
    quotes, closes = make_futures_quotes(expiries), make_price_frame(get_front_month_prices(expiries))
    rates = pd.DataFrame({"date": DATES, "rate": 3.0})
    with pytest.raises(InputError, match="one monthly expiry after another"):
        load_market(quotes.drop(columns="futures"), closes, rates, max_days=70)
    assert load_market(quotes, closes, rates, max_days=70, kind="spot").provenance.kind == "spot"


def test_fund_whose_yield_equals_rate_is_not_futures():
    quotes = make_panel_quotes(LEVEL[:110], expiry_frequency="WOM-3FRI")
    front_quotes = quotes[
        quotes["expiry"]
        == quotes["expiry"]
        .where((quotes["expiry"] - quotes["date"]).dt.days >= 5)
        .groupby(quotes["date"])
        .transform("min")
    ]
    market = load_market(front_quotes, make_price_frame(LEVEL), pd.DataFrame({"date": DATES, "rate": 4.0}))
    assert (market.provenance.kind, market.provenance.findings) == ("spot", [])


def test_unit_change_raises_unless_declared():
    quotes = make_futures_quotes(make_futures_curve(0.02, LEVEL[:20]))
    quotes.loc[quotes["date"] >= "2021-01-12", ["strike", "bid", "ask", "futures"]] *= 1000
    with pytest.raises(InputError, match=r"data\.splits to \{2021-01-12: 1000\}"):
        load_market(quotes, max_days=70)
    prices = load_market(quotes, max_days=70, splits={"2021-01-12": 1000}).prices
    np.testing.assert_allclose(compute_daily_returns(prices), np.log(LEVEL[:20]).diff(), atol=1e-9)
    assert compute_horizon_returns(prices, 5)["outcome"].abs().max() < 0.2


@pytest.mark.parametrize("premium_rate", [0, 0.05])
def test_discount_is_one_only_under_futures_style_margin(premium_rate):
    quotes = make_chain_quotes(days=(300,), rate=premium_rate).assign(futures=50.0)
    market = load_market(quotes, rates=pd.DataFrame({"date": ["2023-03-14"], "rate": [5]}), max_days=300)
    np.testing.assert_allclose(market.quotes["discount"], np.exp(-premium_rate * 300 / 365))
    assert len(market.provenance.findings) == market.provenance.futures_style_days == (premium_rate == 0)


def test_single_day_steep_curve_is_loaded_as_futures():
    market = load_market(make_chain_quotes(carry=0.6))
    assert market.provenance.kind == "futures"
    assert (market.forwards["carry"] == 0).all()


def test_returns_across_rolls_require_rolled_series():
    expiries = select_second_month(make_futures_curve(0.3, LEVEL[:70]))
    quotes, close = make_futures_quotes(expiries), get_front_month_prices(expiries)
    rolled = load_market(quotes, make_price_frame(close, adj_close=LEVEL[:70]), max_days=70)
    np.testing.assert_allclose(compute_daily_returns(rolled.prices), np.log(LEVEL[:70]).diff(), atol=1e-9)
    assert rolled.provenance.splits == []

    rolls = (expiries["expiry"] != expiries["expiry"].shift()).to_numpy()
    for prices in (None, make_price_frame(close), make_price_frame(close, adj_close=close)):
        market = load_market(quotes, prices, max_days=70)
        np.testing.assert_allclose(
            compute_daily_returns(market.prices), np.log(LEVEL[:70]).diff().mask(rolls), atol=1e-9
        )
        gapped_outcomes, complete_outcomes = (
            compute_horizon_returns(loaded.prices, 5)["outcome"].dropna() for loaded in (market, rolled)
        )
        assert 40 < len(gapped_outcomes) < len(complete_outcomes)
        np.testing.assert_allclose(gapped_outcomes, complete_outcomes[gapped_outcomes.index], atol=1e-9)
        assert "2021-01-21" in market.provenance.findings[0]


def test_shifted_rolled_series_raises():
    expiries = select_second_month(make_futures_curve(0.02, LEVEL[:70]))
    with pytest.raises(InputError, match="shifted"):
        load_market(
            make_futures_quotes(expiries), make_price_frame(LEVEL, adj_close=LEVEL.shift()).dropna(), max_days=70
        )


def test_front_month_column_is_overridden_by_parity():
    expiries = make_futures_curve(0.02, LEVEL[:40])
    quotes = make_futures_quotes(expiries)
    market = load_market(quotes.assign(futures=quotes["date"].map(get_front_month_prices(expiries))))
    np.testing.assert_allclose(compute_daily_returns(market.prices), np.log(LEVEL[:40]).diff(), atol=3e-4)


def test_negative_price_drops_only_that_contract_day():
    quotes = make_futures_quotes(make_futures_curve(0.02, LEVEL[:40]))
    quotes["contract"] = "CL" + quotes["expiry"].dt.month.map({1: "G", 2: "H", 3: "J", 4: "K", 5: "M"}) + "21"
    is_negative = (quotes["date"] == "2021-01-12") & (quotes["contract"] == "CLG21")
    market = load_market(quotes.assign(futures=quotes["futures"].mask(is_negative, -37.63)), max_days=70)
    assert_same_quotes(market, load_market(quotes[~is_negative], max_days=70))
    assert get_nonzero_drop_counts(market)["negative_future"] == is_negative.sum()
    assert market.provenance.findings == [
        "The options on CLG21 are excluded on 2021-01-12, when its price was not positive."
    ]
    np.testing.assert_allclose(compute_daily_returns(market.prices), np.log(LEVEL[:40]).diff(), atol=1e-9)


def test_negative_price_is_detected_from_parity():
    quotes = make_futures_quotes(make_futures_curve(0.02, LEVEL[:10])).drop(columns="futures")
    is_negative = (quotes["date"] == "2021-01-12") & (quotes["expiry"] == "2021-01-21")
    value = (quotes["strike"] + 37.63).where(quotes["type"] == "P", 0)
    quotes = quotes.assign(
        bid=quotes["bid"].mask(is_negative, value), ask=quotes["ask"].mask(is_negative, value + 0.05)
    )
    market = load_market(quotes, kind="futures", max_days=70)
    assert get_nonzero_drop_counts(market)["negative_future"] == is_negative.sum()
    assert "2021-01-21 expiry are excluded on 2021-01-12" in market.provenance.findings[0]


@pytest.mark.parametrize(
    ("quotes", "expected_text"),
    [
        (make_chain_quotes().assign(futures=-3.0), "positive price"),
        (make_chain_quotes().query("type == 'C'"), "a column"),
    ],
)
def test_quotes_without_usable_future_raise(quotes, expected_text):
    with pytest.raises(InputError, match=expected_text):
        load_market(quotes, kind="futures")


def test_narrow_maturity_window_finding_names_setting():
    quotes = make_futures_quotes(make_futures_curve(0.01))
    narrow_window_market = load_market(quotes, max_days=20)
    assert narrow_window_market.provenance.findings[0].startswith(
        f"{len(DATES) - narrow_window_market.provenance.days} of the 260 days"
    )
    assert "sample.max_days" in narrow_window_market.provenance.findings[0]
    assert not load_market(quotes, max_days=45).provenance.findings
