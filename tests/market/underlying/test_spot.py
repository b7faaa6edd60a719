"""Tests of the validation of closes against put-call parity: date alignment, level and jumps."""

import numpy as np
import pandas as pd
import pytest

from oilkernel import InputError, load_market
from oilkernel.density.options import ScoreOptions
from oilkernel.density.scores import build_outcomes, interpolate_carry
from oilkernel.market.underlying.returns import compute_daily_returns
from tests.market.factories import assert_same_quotes, make_chain_quotes
from tests.market.panels import (
    list_expiries,
    make_black_quotes,
    make_panel_quotes,
    make_price_frame,
    make_trading_dates,
    simulate_closes,
)

pytestmark = pytest.mark.slow

DATES = make_trading_dates("2022-01-03", 150)
SPOT = simulate_closes(DATES)
QUOTES = make_panel_quotes(SPOT)
DIVIDENDS = pd.Series(0.015, DATES[[20, 83, 140]])
DIVIDEND_FACTOR = (1 - DIVIDENDS).reindex(DATES, fill_value=1).cumprod()
EX_DIVIDEND, ADJUSTED = SPOT * DIVIDEND_FACTOR, SPOT * DIVIDEND_FACTOR.iloc[-1]
DIVIDEND_QUOTES = make_panel_quotes(EX_DIVIDEND, dividends=DIVIDENDS)
MONTHLY = "WOM-3FRI"


def compute_excess_outcomes(market, horizon=28):
    """Return each outcome minus the carry at `horizon`, on the days that have an expiry at exactly that horizon."""
    outcome_frame = build_outcomes(
        market.forwards["date"].drop_duplicates(), market.prices, horizon, ScoreOptions(), market.forwards
    )
    carry = market.forwards[(365 * market.forwards["maturity"]).round() == horizon].set_index("date")["carry"]
    return (outcome_frame.set_index("date")["outcome"] - carry).dropna()


@pytest.mark.parametrize("expiry_frequency", ["W-FRI", MONTHLY])
@pytest.mark.parametrize(
    ("carry", "volatility", "days"), [(-0.3, 0.3, 150), (0.1, 0.15, 150), (0, 1, 30), (-0.3, 0.3, 1)]
)
def test_close_validation_accepts_carry_and_timing_noise(carry, volatility, days, expiry_frequency):
    spot = simulate_closes(DATES[:days], volatility, seed=1)
    timing_noise = volatility * np.sqrt(15 / 390 / 252) * np.random.default_rng(2).standard_normal(days)
    closes = spot * np.exp(timing_noise)
    market = load_market(
        make_panel_quotes(spot, carry, expiry_frequency=expiry_frequency, volatility=volatility),
        make_price_frame(closes),
    )
    assert (market.provenance.kind, market.provenance.findings, market.provenance.splits) == ("spot", [], [])
    np.testing.assert_allclose(market.prices["close"], closes)


@pytest.mark.parametrize("days", [slice(None), slice(17, 20), slice(12, 20)])
def test_close_validation_accepts_upcoming_dividend(days):
    quotes = make_panel_quotes(EX_DIVIDEND[days], dividends=1.5 * DIVIDENDS)
    assert load_market(quotes, make_price_frame(EX_DIVIDEND)).provenance.findings == []


@pytest.mark.parametrize(
    ("shift", "expected_text"), [(-1, "1 trading day earlier"), (1, "1 trading day later"), (2, "2 trading days later")]
)
def test_date_alignment_rejects_shifted_closes(shift, expected_text):
    with pytest.raises(InputError, match=f"shifted.*{expected_text}"):
        load_market(QUOTES, make_price_frame(SPOT.shift(shift).dropna()))


def test_date_alignment_rejects_partial_shift_and_shifted_spot_column():
    with pytest.raises(InputError, match=r"shifted.*2022-(06-[23]|07-0)"):
        load_market(QUOTES, make_price_frame(SPOT.where(DATES[126] > DATES, SPOT.shift())))
    with pytest.raises(InputError, match="shifted"):
        load_market(QUOTES.assign(spot=QUOTES["date"].map(SPOT.shift())))


@pytest.mark.parametrize("expiry_frequency", ["W-FRI", MONTHLY])
@pytest.mark.parametrize(
    ("closes", "expected_text"),
    [(1.02 * SPOT, r"2\.0% above"), (simulate_closes(DATES, seed=5), "returns do not match")],
)
def test_close_validation_rejects_other_asset(closes, expected_text, expiry_frequency):
    with pytest.raises(InputError, match=expected_text):
        load_market(make_panel_quotes(SPOT, expiry_frequency=expiry_frequency), make_price_frame(closes))


def test_close_validation_reports_dates_of_late_discrepancy():
    with pytest.raises(InputError, match=r"from 2022-04-04 to .* 2\.0% below"):
        load_market(QUOTES, make_price_frame(SPOT * np.where(DATES[63] > DATES, 1, 0.98)))


@pytest.mark.parametrize("spot", [45.0, 55.0])
def test_incorrect_spot_is_replaced_by_implied_spot(spot):
    market = load_market(make_chain_quotes().assign(spot=spot))
    assert_same_quotes(market, load_market(make_chain_quotes()))
    assert "10.0%" in market.provenance.findings[0]


@pytest.mark.parametrize(
    "prices",
    [make_price_frame(EX_DIVIDEND), make_price_frame(EX_DIVIDEND, adj_close=ADJUSTED), make_price_frame(ADJUSTED)],
    ids=["as traded", "both", "adjusted only"],
)
def test_outcomes_and_forwards_deduct_same_dividends(prices):
    excess = compute_excess_outcomes(load_market(DIVIDEND_QUOTES, prices))
    expected = np.log(SPOT.asof(excess.index + pd.Timedelta(days=28)).to_numpy() / SPOT[excess.index])
    assert len(excess) > 20
    np.testing.assert_allclose(excess, expected, atol=3e-4)


def test_outcome_includes_dividend_for_adjusted_contracts():
    market = load_market(make_panel_quotes(EX_DIVIDEND), make_price_frame(EX_DIVIDEND, adj_close=ADJUSTED))
    excess = compute_excess_outcomes(market)
    expected = np.log(SPOT.asof(excess.index + pd.Timedelta(days=28)).to_numpy() / SPOT[excess.index])
    np.testing.assert_allclose(excess, expected, atol=3e-4)
    np.testing.assert_allclose(compute_daily_returns(market.prices), np.log(SPOT).diff(), atol=1e-12)


def test_close_validation_has_no_look_ahead():
    prices = make_price_frame(ADJUSTED * np.where(DATES[70] == DATES, 1.2, 1))
    full_market, truncated_market = (
        load_market(DIVIDEND_QUOTES, prices),
        load_market(DIVIDEND_QUOTES, prices, end=DATES[90].date()),
    )
    assert f"contradicts them: {DATES[70]:%Y-%m-%d}" in full_market.provenance.findings[0]
    pd.testing.assert_frame_equal(truncated_market.prices, full_market.prices[:91])
    assert_same_quotes(truncated_market, full_market.on(DATES[:91]))


def compute_outcome_errors(market, total_return, drift=0.0):
    """Return each 28-day outcome net of carry, minus its true value."""
    forwards = market.forwards
    outcome_frame = build_outcomes(
        forwards["date"].drop_duplicates(), market.prices, 28, ScoreOptions(clock="calendar"), forwards
    )
    expected = np.log(
        total_return.asof(pd.Index(outcome_frame["finishes"])).to_numpy()
        / total_return[outcome_frame["date"]].to_numpy()
    )
    return (outcome_frame["outcome"] - interpolate_carry(forwards, 28 / 365) - expected + drift * 28 / 365).dropna()


@pytest.mark.parametrize("expiry_frequency", ["W-FRI", MONTHLY])
@pytest.mark.parametrize("carry", [-0.3, 0.1])
def test_outcomes_without_closes_use_forwards(carry, expiry_frequency):
    spot = SPOT * np.exp(carry * (DATES - DATES[0]).days / 365)
    market = load_market(make_panel_quotes(spot, carry, expiry_frequency=expiry_frequency))
    errors = compute_outcome_errors(market, spot, carry)
    assert (market.provenance.kind, market.provenance.findings) == ("spot", [])
    assert len(errors) > 100
    assert errors.abs().mean() < 0.001  # a month's carry is 0.008 or 0.023


def test_short_expiry_dividend_is_not_extrapolated_to_horizon():
    dividend = pd.Series(0.015, [pd.Timestamp("2022-05-19")])
    traded = SPOT * np.where(dividend.index[0] > DATES, 1, 0.985)
    market = load_market(
        make_panel_quotes(traded, dividends=dividend, expiry_frequency=MONTHLY), make_price_frame(traded)
    )
    in_may = market.forwards["date"].drop_duplicates().between("2022-05-02", "2022-05-12").to_numpy()
    errors = compute_outcome_errors(market, SPOT)[np.flatnonzero(in_may)]
    assert errors.abs().max() < 0.001  # extrapolating the 8-day carry would give 0.04


def test_single_dividend_is_not_detected_as_roll():
    dividend = pd.Series(0.015, [DATES[12]])
    traded = SPOT[:22] * np.where(DATES[:22] < DATES[12], 1, 0.985)
    assert (
        load_market(
            make_panel_quotes(traded, dividends=dividend, expiry_frequency=MONTHLY), make_price_frame(traded)
        ).provenance.findings
        == []
    )


@pytest.mark.parametrize(("days", "shift"), [(slice(40, 52), 1), (slice(100, 120), -1), (slice(55, 75), 5)])
def test_date_alignment_rejects_shift_of_several_weeks(days, shift):
    with pytest.raises(InputError, match=f"shifted.* {abs(shift)} trading day"):
        load_market(QUOTES, make_price_frame(SPOT.mask(DATES.isin(DATES[days]), SPOT.shift(shift))))


def test_date_alignment_rejects_shift_in_four_day_sample():
    with pytest.raises(InputError, match="shifted"):
        load_market(QUOTES[QUOTES["date"].isin(DATES[10:14])], make_price_frame(SPOT.shift().dropna()))


@pytest.mark.parametrize("days", [slice(0, 20), slice(90, 110)])
@pytest.mark.parametrize("factor", [0.975, 1.028])
def test_close_validation_rejects_one_month_discrepancy(factor, days):
    with pytest.raises(InputError, match=f"from {DATES[days][0]:%Y-%m-%d}"):
        load_market(QUOTES, make_price_frame(SPOT.mask(DATES.isin(DATES[days]), factor * SPOT)))


def test_spot_above_parity_is_retained_only_if_calls_imply_dividend():
    quotes = make_chain_quotes().assign(spot=52.0)
    assert load_market(quotes).prices["close"].tolist() == pytest.approx([50], abs=0.01)
    exercise_value = (52 - quotes["strike"]).where(quotes["type"] == "C", 0)
    american_quotes = quotes.assign(ask=np.maximum(quotes["ask"], exercise_value))
    assert load_market(american_quotes, exercise="european").prices["close"].tolist() == [52]


@pytest.mark.parametrize("side", ["C", "P"])
@pytest.mark.parametrize("spot", [45.0, 55.0])
def test_single_option_type_detects_incorrect_spot(spot, side):
    quotes = make_chain_quotes(strikes=np.arange(35, 70)).query("type == @side")
    assert load_market(quotes).provenance.findings == []
    with pytest.raises(InputError, match=r"10\.0%"):
        load_market(quotes.assign(spot=spot))


@pytest.mark.parametrize(("ratio", "residual_return"), [(0.8, 0.11), (5 / 6, 0.1), (1 / 1.1, 0)])
def test_split_is_detected_from_adjusted_strikes_at_high_volatility(ratio, residual_return):
    spot = make_closes_with_jump(ratio, residual_return)[12:18]
    days = [
        make_chain_quotes(f"{day:%Y-%m-%d}", close, volatility=0.6, strikes=(np.arange(70, 121, 2) * scale).round(2))
        for (day, close), scale in zip(spot.items(), np.repeat([1, ratio], 3), strict=True)
    ]
    assert [split.ratio for split in load_market(days).provenance.splits] == [pytest.approx(ratio)]


def test_ambiguous_ratio_with_round_strikes_raises():
    old = make_chain_quotes("2023-03-14", 5.0, volatility=1.5, strikes=np.arange(3, 7.5, 0.5))
    new = make_chain_quotes("2023-03-15", 45.0, (9, 30), volatility=1.5, strikes=np.arange(30, 75, 5))
    with pytest.raises(InputError, match="looks like a split"):  # 1-for-8 with a gain, or 1-for-10 with a loss
        load_market([old, new])


def make_closes_with_jump(ratio, residual_return=0.0):
    """Return 30 closes whose return at index 15 is log(`ratio`) + `residual_return`."""
    spot = SPOT[:30] * np.where(
        DATES[:30] < DATES[15], 1, ratio * np.exp(residual_return) * SPOT.iloc[14] / SPOT.iloc[15]
    )
    return spot.round(2)


def make_filtered_quotes(spot, max_moneyness, volatility=0.3):
    """Return quotes on a fixed grid of strikes, of which only those within `max_moneyness` of the close are kept."""
    grid, volatility = np.arange(10.0, 500), pd.Series(volatility, spot.index)
    return [
        make_chain_quotes(
            f"{day:%Y-%m-%d}", close, volatility=volatility[day], strikes=grid[abs(grid / close - 1) < max_moneyness]
        )
        for day, close in spot.items()
    ]


@pytest.mark.parametrize(("max_moneyness", "new_volatility"), [(0.3, 0.3), (0.08, 0.35), (0.08, 0.2)])
def test_decline_with_filtered_strikes_is_not_split(max_moneyness, new_volatility):
    spot = make_closes_with_jump(0.8)[12:18]
    market = load_market(make_filtered_quotes(spot, max_moneyness, np.repeat([0.3, new_volatility], 3)))
    assert compute_daily_returns(market.prices).iloc[3] == pytest.approx(np.log(0.8), abs=1e-3)


@pytest.mark.parametrize("ratio", [0.8, 1.136])
def test_large_return_on_moneyness_grid_is_not_split(ratio):
    spot = make_closes_with_jump(ratio)[12:18]
    market = load_market([make_chain_quotes(f"{day:%Y-%m-%d}", close, volatility=0.25) for day, close in spot.items()])
    assert compute_daily_returns(market.prices).iloc[3] == pytest.approx(np.log(ratio), abs=1e-3)


def test_disabled_validation_keeps_closes():
    quotes, prices = QUOTES[QUOTES["date"] < DATES[30]], make_price_frame(1.02 * SPOT[:30])
    with pytest.raises(InputError, match=r"data\.validate_closes"):
        load_market(quotes, prices)
    np.testing.assert_allclose(load_market(quotes, prices, validate_closes=False).prices["close"], prices["close"])


def test_dividend_after_sample_end_explains_low_forward():
    dividend = pd.Series(0.08, [DATES[2]])
    traded = SPOT[:5] * np.where(DATES[:5] < DATES[2], 1, 0.92)
    prices = make_price_frame(traded, adj_close=0.92 * SPOT[:5])
    market = load_market(make_panel_quotes(traded, dividends=dividend), prices, end=DATES[0].date())
    assert (market.prices["close"].tolist(), market.provenance.findings) == ([traded.iloc[0]], [])


@pytest.mark.parametrize(("ratio", "residual_return"), [(2 / 3, 0.06), (0.8, 0), (0.8, 0.05), (0.5, -0.02), (2, 0)])
def test_split_is_detected_from_replaced_strikes_unless_declared_real(ratio, residual_return):
    spot = make_closes_with_jump(ratio, residual_return)
    inputs = make_filtered_quotes(spot[13:17], 0.08), make_price_frame(spot)
    returns = compute_daily_returns(load_market(*inputs, splits={"2022-01-25": 1}).prices)
    assert returns.iloc[15] == pytest.approx(np.log(ratio) + residual_return, abs=1e-3)
    market = load_market(*inputs)
    assert [(split.date, split.ratio) for split in market.provenance.splits] == [("2022-01-25", pytest.approx(ratio))]
    assert compute_daily_returns(market.prices).iloc[15] == pytest.approx(residual_return, abs=1e-3)


def test_adjusted_strikes_resolve_ambiguous_ratio():
    spot = make_closes_with_jump(0.75)
    with pytest.raises(InputError, match=r"2022-01-25.*looks like a split"):
        load_market(make_filtered_quotes(spot[13:17], 0.08), make_price_frame(spot))
    days = [
        make_chain_quotes(
            f"{day:%Y-%m-%d}", close, strikes=(np.arange(70, 111) * (0.75 if day >= DATES[15] else 1)).round(2)
        )
        for day, close in spot.items()
    ]
    assert [split.ratio for split in load_market(days).provenance.splits] == [0.75]


@pytest.mark.parametrize("ratio", [0.8, 2 / 3])
def test_crash_with_volatility_increase_is_not_split(ratio):
    spot = make_closes_with_jump(ratio)
    volatility = pd.Series(np.where(spot.index < DATES[15], 0.3, 0.9), spot.index)
    market = load_market(make_panel_quotes(spot, volatility=volatility), make_price_frame(spot))
    assert (market.provenance.splits, market.provenance.findings, market.provenance.days) == ([], [], 30)
    assert compute_daily_returns(market.prices).iloc[15] == pytest.approx(np.log(ratio), abs=1e-3)


def test_constant_adjustment_factor_confirms_return():
    spot = make_closes_with_jump(0.5)
    market = load_market(make_panel_quotes(spot), make_price_frame(spot, adj_close=spot))
    assert compute_daily_returns(market.prices).iloc[15] == pytest.approx(np.log(0.5), abs=1e-3)


def test_closes_adjusted_for_small_split_are_rescaled():
    spot = make_closes_with_jump(0.8)
    market = load_market(make_panel_quotes(spot), make_price_frame(spot * np.where(spot.index < DATES[15], 0.8, 1)))
    np.testing.assert_allclose(market.prices["close"], spot)
    assert [split.ratio for split in market.provenance.splits] == [0.8]


@pytest.mark.parametrize(
    ("quote_days", "expected_days"), [(slice(20, 30), slice(15, 30)), (slice(0, 10), slice(0, 15))]
)
def test_jump_outside_quote_range_truncates_closes(quote_days, expected_days):
    spot = make_closes_with_jump(0.6)
    market = load_market(make_panel_quotes(spot[quote_days]), make_price_frame(spot))
    assert market.prices["close"].tolist() == spot[expected_days].tolist()
    assert "2022-01-25" in market.provenance.findings[0]


@pytest.mark.parametrize("index", [0, 12, 29])
def test_mistyped_close_is_dropped_without_split(index):
    mistyped_closes = SPOT[:30] * np.where(np.arange(30) == index, 10, 1)
    market = load_market(QUOTES[QUOTES["date"] < DATES[30]], make_price_frame(mistyped_closes))
    np.testing.assert_allclose(market.prices["adjusted"], SPOT[:30].where(mistyped_closes == SPOT[:30]))
    assert market.provenance.splits == []


def test_scale_change_in_closes_only_raises():
    with pytest.raises(InputError, match=r"2022-01-25.*no such move"):
        load_market(QUOTES, make_price_frame(SPOT * np.where(DATES[15] > DATES, 1, 1.5)))


def test_frozen_close_is_dropped():
    day = np.log(SPOT).diff().between(0.023, 0.029).argmax()
    market = load_market(QUOTES, make_price_frame(SPOT.mask(DATES[day] == DATES).ffill()))
    assert market.skipped["date"].tolist() == [DATES[day]]


def test_unchanged_close_at_end_of_borrow_squeeze_is_kept():
    spot = make_closes_with_jump(1)
    expiries = list_expiries(spot.index, "WOM-3FRI")
    borrow_cost = 0.9 * expiries["date"].between(DATES[10], DATES[14])
    quotes = make_black_quotes(expiries, expiries["date"].map(spot) * np.exp(-borrow_cost * expiries["years"]))
    assert load_market(quotes, make_price_frame(spot)).prices["close"].tolist() == spot.tolist()
