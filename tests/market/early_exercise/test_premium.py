"""Tests of early-exercise premium removal, against QuantLib's American prices."""

import numpy as np
import pandas as pd
import pytest

from oilkernel import load_market
from oilkernel.cli.main import main
from oilkernel.market.early_exercise.carry import CarryEstimator
from tests.market.american_chains import compute_volatility_errors, make_american_chain, make_zero_curve
from tests.market.factories import assert_same_quotes, make_chain_quotes

DIVIDEND_PARAMETERS = (0.05, 0, 0.2, (9, 16, 30), ((28, 1.5),))


def select_quote_columns(american_chain):
    return american_chain[["date", "expiry", "type", "strike", "bid", "ask", "spot"]]


def duplicate_to_previous_day(quotes):
    day = pd.Timedelta(days=1)
    return pd.concat([quotes.assign(date=quotes["date"] - day, expiry=quotes["expiry"] - day), quotes])


@pytest.mark.parametrize(
    "parameters",
    [
        (0.35, 0, 0.12),
        (0.35, 0, 0.9),
        (0, 0.35, 0.3),
        (0.05, 0.3, 0.4, (30,), (), 0.1),
        (0.35, 0.35, 0.8),
        DIVIDEND_PARAMETERS,
        (0.05, 0.1, 0.3, (9, 16, 30), ((12, 1.0),)),
        (0.05, 0, 0.3, (30,), ((18, 1.5),)),
        (0.1, 0.3, 0.25, (8,), ((3, 2.5),)),
        (0.05, 0, 0.3, (9, 23, 35), ((3, 0.4), (33, 0.4))),
    ],
)
@pytest.mark.slow
def test_premium_removal_matches_quantlib_volatilities(parameters):
    american_chain = make_american_chain(*parameters)
    adjusted, unadjusted = (
        load_market(select_quote_columns(american_chain), None, make_zero_curve(parameters[0]), exercise=style)
        for style in ("american", "european")
    )
    assert np.abs(compute_volatility_errors(adjusted, american_chain)).max() < 0.1
    assert np.nanmax(np.abs(compute_volatility_errors(unadjusted, american_chain))) > 0.4
    forwards = adjusted.quotes.groupby("expiry")["forward"].first()
    np.testing.assert_allclose(forwards, american_chain.groupby("expiry")["true_forward"].first(), atol=0.02)


@pytest.mark.parametrize(
    "parameters", [(0, 0.35, 0.3, (30,)), (0.05, 0, 0.3, (30,), ((18, 1.5),)), DIVIDEND_PARAMETERS]
)
def test_premium_removal_works_without_spot(parameters):
    american_chain = make_american_chain(*parameters)
    market = load_market(
        select_quote_columns(american_chain).drop(columns="spot"), None, make_zero_curve(parameters[0])
    )
    assert np.abs(compute_volatility_errors(market, american_chain)).max() < 0.15


def test_premium_removal_works_for_futures():
    american_chain = make_american_chain(0.35, 0.35, 0.8)
    market = load_market(
        select_quote_columns(american_chain).drop(columns="spot"),
        None,
        make_zero_curve(0.35),
        kind="futures",
        exercise="american",
    )
    assert np.abs(compute_volatility_errors(market, american_chain)).max() < 0.1
    np.testing.assert_allclose(market.quotes["forward"], 100, atol=0.02)


def test_premium_removal_tolerates_asynchronous_close():
    american_chain = make_american_chain(0, 0.35, 0.3)
    market = load_market(
        select_quote_columns(american_chain).assign(spot=100.4), None, make_zero_curve(0), exercise="american"
    )
    assert np.abs(compute_volatility_errors(market, american_chain)).max() < 0.1


def test_premium_removal_is_robust_to_mispriced_quote():
    american_chain = make_american_chain(*DIVIDEND_PARAMETERS).copy()
    in_the_money = american_chain.query("type == 'C' and strike < 97").index[-2]
    american_chain.loc[in_the_money, ["bid", "ask"]] += 0.8
    market = load_market(select_quote_columns(american_chain), None, make_zero_curve(0.05))
    assert np.abs(compute_volatility_errors(market, american_chain)).max() < 0.1


def test_premium_removal_works_with_puts_only():
    american_chain = make_american_chain(0.35, 0, 0.9).query("type == 'P'")
    market = load_market(select_quote_columns(american_chain), None, make_zero_curve(0.35), exercise="american")
    assert (market.quotes["strike"] > 140).any()
    with_vega = market.quotes["strike"] < 120
    assert np.abs(compute_volatility_errors(market, american_chain)[with_vega]).max() < 0.1


def test_auto_removes_premium_only_above_half_point():
    small, large = (
        load_market(
            select_quote_columns(make_american_chain(0.05, borrow, 0.3)), None, make_zero_curve(0.05)
        ).provenance.exercise
        for borrow in (0, 0.3)
    )
    assert not small.removed
    assert 0.05 < small.premiums["2024-03-06"] < 0.5
    assert large.removed


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.slow
def test_auto_does_not_modify_european_chains(seed):
    """The result must hold for any carry, dividend, noise and rate error."""
    generator = np.random.default_rng(seed)
    rate, borrow = generator.uniform(0, 0.35, 2) * generator.integers(2, size=2)
    parameters = {
        "date": "2024-03-06",
        "carry": rate - borrow,
        "rate": rate,
        "volatility": generator.uniform(0.15, 0.6),
    }
    strikes = np.linspace(45, 55, 11)
    after_dividend = make_chain_quotes(spot=50 - generator.choice([0, 0.7]), days=[30], strikes=strikes, **parameters)
    quotes = pd.concat([make_chain_quotes(days=[9, 16], **parameters), after_dividend]).assign(spot=50)
    noise = generator.normal(0, generator.choice([0, 0.01]), len(quotes))
    quotes = quotes.assign(bid=quotes["bid"] + noise, ask=quotes["ask"] + noise)
    zero_curve = make_zero_curve(generator.choice([rate, 0, 0.05]))
    assert_same_quotes(
        load_market(quotes, None, zero_curve), load_market(quotes, None, zero_curve, exercise="european")
    )


@pytest.mark.slow
def test_auto_phases_in_removal_from_a_panel_without_look_ahead():
    # A borrow cost gives calls a premium from the sixth day. The days before it have none.
    chains = [make_american_chain(0, borrow, 0.3, days=(30,)) for borrow in (0, 0.3)]
    dates = pd.bdate_range(chains[0]["date"].iloc[0], periods=20)
    panel = pd.concat(
        chains[index >= 5].assign(date=date, expiry=date + pd.Timedelta(days=30)) for index, date in enumerate(dates)
    )

    def load_panel(**options):
        return load_market(select_quote_columns(panel), None, make_zero_curve(0), **options)

    market = load_panel()
    assert market.provenance.exercise.phase_in_days[0] == f"{dates[7]:%Y-%m-%d}"
    assert_same_quotes(market.on(dates[:7]), load_panel(exercise="european").on(dates[:7]))
    assert_same_quotes(market.on(dates[:10]), load_panel(end=dates[9].date()))
    assert np.abs(compute_volatility_errors(market.on(dates[-1:]), panel[panel["date"] == dates[-1]])).max() < 0.1
    forwards = market.quotes.groupby("date")["forward"].first().iloc[5:]
    assert forwards.diff().abs().max() < 0.2 * abs(forwards.iloc[-1] - forwards.iloc[0])


@pytest.mark.slow
def test_panel_premium_evident_on_the_first_day_is_removed_throughout(tmp_path, capsys):
    quotes = duplicate_to_previous_day(select_quote_columns(make_american_chain(*DIVIDEND_PARAMETERS)))
    assert_same_quotes(
        load_market(quotes, None, make_zero_curve(0.05)),
        load_market(quotes, None, make_zero_curve(0.05), exercise="american"),
    )
    quotes.to_csv(tmp_path / "quotes.csv", index=False)
    make_zero_curve(0.05).to_csv(tmp_path / "rates.csv", index=False)
    files = [f"--{name}={tmp_path / name}.csv" for name in ("quotes", "rates")]
    main(["check", *files])
    assert "premium is removed" in capsys.readouterr().out
    main(["day", *files, f"--out={tmp_path}"])
    output = capsys.readouterr().out
    assert "premium is removed" in output
    volatilities = next(line for line in output.splitlines() if line.startswith("At-the-money")).split()
    assert float(volatilities[-1]) == pytest.approx(20, abs=0.15)


def test_days_without_pairs_or_bids_are_unchanged():
    quotes = make_chain_quotes().query("(type == 'C') == (strike >= 50)")
    unquoted = make_chain_quotes("2023-03-15", days=(9, 30)).assign(bid=0.0)
    market = load_market(pd.concat([quotes, unquoted]), exercise="american")
    pd.testing.assert_frame_equal(market.quotes, load_market(quotes).quotes, atol=1e-9)


def test_forwards_that_rise_with_strike_need_no_carry_fit(monkeypatch):
    quotes = make_chain_quotes(rate=0.1, carry=0.1, days=(30, 35), strikes=np.arange(44, 57))
    noise = np.random.default_rng(0).normal(0, 0.015, len(quotes))
    monkeypatch.delattr(CarryEstimator, "estimate_carry")
    market = load_market(quotes.assign(bid=quotes["bid"] + noise, ask=quotes["ask"] + noise))
    assert not market.provenance.exercise.removed
