"""Tests of payoff valuation, digital options and butterflies."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import simpson
from scipy.stats import norm

from oilkernel import InputError, daily_densities
from oilkernel.density.calibrations.registry import CalibrationOptions, fit_calibration
from oilkernel.density.options import ScoreOptions, TrainingSampleOptions
from oilkernel.density.payoffs import price_digital_options, tabulate_last_day
from oilkernel.density.risk_neutral import DEFAULT_CLIP
from oilkernel.density.scores import compute_risk_neutral_scores
from oilkernel.density.single_day import DayDensities
from tests.density.factories import get_kde_inputs


def test_digital_payoffs_match_realized_frequencies(market, fits):
    densities = daily_densities(market, fits, 5)
    settings = 5, TrainingSampleOptions(), CalibrationOptions(), DEFAULT_CLIP
    table = price_digital_options(fits, market.forwards.assign(discount=1.0), densities.scores, *settings).set_index(
        "bet"
    )
    outcome, scale = densities.scores.dropna()["outcome"], np.sqrt(5 / 30)
    is_in_the_money = [outcome <= -0.1 * scale, outcome.abs() < 0.025 * scale, outcome > 0.1 * scale]
    assert table["paid"].tolist() == pytest.approx([days.mean() for days in is_in_the_money])


def test_butterflies_approximate_risk_neutral_density(market, fits, scores):
    day = tabulate_last_day(
        fits, market.forwards, scores, 30, TrainingSampleOptions(), CalibrationOptions(method="power"), DEFAULT_CLIP
    )
    assert np.trapezoid(day["butterfly"] * day["log_return"], day["log_return"]) == pytest.approx(
        np.trapezoid(day["risk_neutral"] * day["log_return"], day["log_return"]), abs=1e-3
    )
    np.testing.assert_allclose(day["butterfly"], day["risk_neutral"], atol=0.06 * day["risk_neutral"].max())


def test_payoff_value_matches_reference_under_both_measures(market, fits, scores):
    kde = fit_calibration("kde", scores, None, TrainingSampleOptions())
    day = DayDensities.from_fit(fits.iloc[450], market.forwards, 30, kde.select_day(450), DEFAULT_CLIP)
    call = day.value(lambda gross: np.maximum(gross - 1.05, 0))
    assert call.price == pytest.approx(day.model.call(1.05, day.maturity, np.exp(day.carry), day.discount), rel=1e-5)
    x = np.linspace(np.log(1.05), 3, 20001)
    assert call.expected == pytest.approx(day.discount * simpson((np.exp(x) - 1.05) * day.physical(x), x=x), rel=1e-3)
    assert replace(day, flat_tails=False).value(lambda gross: gross < 0.9).expected == pytest.approx(
        day.discount * norm.cdf(day.score(np.log(0.9)), *get_kde_inputs(450, scores)).mean(), abs=2e-4
    )
    assert day.value(lambda gross: 1).premium == pytest.approx(0, abs=1e-12)
    assert np.isnan(day.kernel([-3, 0])).tolist() == [True, False]
    with pytest.raises(InputError, match="no physical density"):
        DayDensities.from_fit(fits.iloc[5], market.forwards, 30, kde.select_day(5), DEFAULT_CLIP).physical(0)


def test_digital_option_price_matches_single_day_payoff_value(market, fits):
    scores = compute_risk_neutral_scores(fits, market.forwards, market.prices, 30, ScoreOptions(clock="calendar"))
    scores["outcome"] = scores["outcome"].where(scores.index == 450)
    crash = price_digital_options(
        fits, market.forwards, scores, 30, TrainingSampleOptions(), CalibrationOptions(), DEFAULT_CLIP
    ).iloc[0]
    day = DayDensities.from_fit(
        fits.iloc[450],
        market.forwards,
        30,
        fit_calibration("kde", scores, None, TrainingSampleOptions()).select_day(450),
        DEFAULT_CLIP,
    )
    value = replace(day, flat_tails=False).value(lambda gross: np.log(gross) <= -0.1)
    assert (crash["price"], crash["expected"]) == pytest.approx((value.price, value.expected), abs=2e-4)
