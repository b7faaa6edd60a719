"""Tests of the daily indicators against closed forms, quadrature and planted price paths."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import lognorm

import oilkernel
from oilkernel.density.calibrations.registry import CALIBRATIONS
from oilkernel.density.indicators.labels import describe_indicator
from oilkernel.density.indicators.premia import summarize_realized_premia
from oilkernel.density.options import MomentOptions
from oilkernel.density.term_structure import summarize_term_structure
from oilkernel.density.variance_premium import compute_realized_volatility
from tests.surface.factories import LognormalMixture, make_surface_quotes

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def densities(market, fits):
    return oilkernel.daily_densities(market, fits[:200], min_scores=120)


@pytest.fixture(scope="module")
def indicators(densities):
    return oilkernel.compute_indicators(densities)


def test_custom_lognormal_surface_matches_closed_forms():
    surface = LognormalMixture(0.4)
    market = oilkernel.load_market(make_surface_quotes(surface))
    densities = oilkernel.daily_densities(market, pd.DataFrame({"date": market.quotes["date"][:1], "surface": surface}))
    frame = oilkernel.compute_indicators(densities, levels=[0.95, 0.025], thresholds=[0.2]).set_index("measure")
    sd, carry = 0.4 * np.sqrt(30 / 365), densities.risk_neutral.carry[0]
    gross_return = lognorm(sd, scale=np.exp(carry - sd**2 / 2))
    expected = {
        "mean": gross_return.mean() - 1,
        "p02_5": gross_return.ppf(0.025) - 1,
        "p95": gross_return.ppf(0.95) - 1,
        "prob_fall_20": gross_return.cdf(0.8),
        "prob_rise_20": gross_return.sf(1.2),
        "downside_semivariance": 0.08,
        "upside_semivariance": 0.08,
        "svix": np.sqrt(np.expm1(sd**2) * 365 / 30),
    }
    assert frame.loc["risk_neutral", list(expected)].to_dict() == pytest.approx(expected, abs=1e-5)
    assert frame.loc["physical"].drop("date").isna().all()
    assert describe_indicator("p02_5") == "2.5% quantile of the simple return"


@pytest.mark.parametrize("method", CALIBRATIONS)
def test_physical_row_matches_single_day(market, densities, method):
    row = oilkernel.compute_indicators(densities, method=method).iloc[-1]
    day = oilkernel.daily_densities(market, densities.fits, method=method, min_scores=120).day(row["date"])
    assert row["measure"] == "physical"
    assert day.physical_cdf(np.log1p([row["p05"], row["p75"]])) == pytest.approx([0.05, 0.75], abs=1e-7)
    assert np.expm1(day.quantile(0.05, "physical")) == pytest.approx(row["p05"])
    assert day.physical_cdf(np.log([0.8, 1.1])) == pytest.approx([row["prob_fall_20"], 1 - row["prob_rise_10"]])
    assert row["mean"] == pytest.approx(day.value(lambda gross: gross - 1).expected / day.discount, abs=5e-5)


def test_indicators_use_no_later_data(market, densities, indicators):
    date = densities.fits["date"][180]
    earlier = replace(market.on(densities.fits["date"][:181]), prices=market.prices[market.prices["date"] <= date])
    truncated = oilkernel.compute_indicators(oilkernel.daily_densities(earlier, densities.fits[:181], min_scores=120))
    assert truncated.iloc[-1][["mean", "p05"]].notna().all()
    pd.testing.assert_frame_equal(truncated, indicators[: len(truncated)], atol=1e-7)


def test_premia_subtract_past_returns_by_sign(market, densities):
    fall_date = densities.fits["date"][100]
    prices = market.prices[market.prices["date"] >= densities.fits["date"][0]]
    prices = prices.assign(adjusted=np.where(prices["date"] < fall_date, 1, np.exp(-0.1)))
    frame = oilkernel.compute_indicators(replace(densities, market=replace(market, prices=prices)))
    rows = frame[frame["measure"] == "risk_neutral"].set_index("date")
    realized = (rows["downside_semivariance"] - rows["downside_variance_premium"]).dropna()
    in_window = (realized.index >= fall_date) & (realized.index < fall_date + pd.Timedelta(days=30))
    assert realized.to_numpy() == pytest.approx(in_window * 0.1**2 * 365 / 30, rel=0.08)
    assert (rows["upside_semivariance"] - rows["upside_variance_premium"]).max() == 0
    assert rows["variance_premium"].first_valid_index() >= rows.index[0] + pd.Timedelta(days=30)


def test_realized_premia_use_outcome_windows_after_burn_in(market, densities, indicators):
    summary = summarize_realized_premia(indicators, densities.scores, market.prices).set_index("premium")
    variance = indicators.pivot(index="date", columns="measure", values="variance")["risk_neutral"]
    premium = 1e4 * variance - compute_realized_volatility(densities.scores, market.prices) ** 2
    total, downside, upside, skewness = summary["mean"]
    assert total == pytest.approx(premium[densities.calibration.is_fitted].mean())
    assert [total, skewness] == pytest.approx([upside + downside, upside - downside])


def test_term_structure_covers_only_supported_horizons():
    market = oilkernel.load_market(make_surface_quotes(LognormalMixture(0.4), days=(16, 33)))
    summary = summarize_term_structure(oilkernel.calibrate(market), market.forwards, [5, 20], MomentOptions())
    volatility = summary[summary["moment"] == "vol"].set_index("horizon")
    assert volatility["bracketed"].to_dict() == {14: 0, 20: 1, 30: 1, 60: 0}
    assert volatility["p50"].to_numpy() == pytest.approx(40, abs=0.3)


def test_invalid_arguments_raise(densities):
    with pytest.raises(oilkernel.InputError, match=r"thresholds.0' is 20"):
        oilkernel.compute_indicators(densities, thresholds=[20])
    with pytest.raises(oilkernel.InputError, match="daily_densities or open_run, not DataFrame"):
        oilkernel.compute_indicators(densities.moments)
    with pytest.raises(oilkernel.InputError, match="measure must be"):
        densities.day(densities.fits["date"][0]).quantile(0.5, "real")


def test_saved_run_replaces_densities(results_directory):
    run = oilkernel.open_run(results_directory)
    pd.testing.assert_frame_equal(oilkernel.compute_indicators(run), run.data("indicators_30"))
    assert run.load_densities().moments["vol"].tolist() == pytest.approx(run.data("moments_30")["vol"], nan_ok=True)
    assert oilkernel.monotonicity_test(run, replications=19).statistic == pytest.approx(
        run.data("shape_30")["statistic"][0]
    )
