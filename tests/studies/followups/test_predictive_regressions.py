"""Tests of the predictive regressions."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.regression.linear_model import OLS

from oilkernel.core.errors import ShortSampleError
from oilkernel.density.options import ScoreOptions
from oilkernel.density.scores import build_outcomes
from oilkernel.studies.followups import predictive_regressions
from oilkernel.studies.followups.predictive_regressions import compute_predictive_regressions, forecast_recursively
from tests.studies.followups.factories import DATES, make_indicators, make_moments, make_prices, make_returns

MOMENTS = make_moments()


def build_scores(returns):
    return build_outcomes(MOMENTS["date"], make_prices(returns), 30, ScoreOptions())


def run_regressions(returns, day_count=None):
    scores, prices = build_scores(returns)[:day_count], make_prices(returns)
    estimates = compute_predictive_regressions(MOMENTS, make_indicators(), scores, prices, 252)
    return estimates.set_index(["target", "predictor"])


def test_planted_predictors_are_found_and_others_are_not():
    known = MOMENTS.shift().bfill()
    estimates = run_regressions(make_returns() * np.exp(known["kurt"] - 4) + 0.03 * known["skew"])
    planted = estimates.loc[[("return", "skew_q"), ("realised_volatility", "kurt_q")]]
    assert (planted[["p_value", "clark_west_p"]] < 0.02).all(axis=None)
    assert (planted[["slope", "out_of_sample_r2"]] > 0.1).all(axis=None)
    assert (estimates.xs("vol_q", level=1)["holm_p"] > 0.05).all()


def test_slope_and_r2_match_statsmodels():
    returns = make_returns()
    sample = MOMENTS.assign(y=100 * build_scores(returns)["outcome"], constant=1.0).dropna()
    expected = OLS(sample["y"], sample[["constant", "vol_q"]]).fit()
    estimate = run_regressions(returns).loc["return", "vol_q"]
    assert estimate["slope"] == pytest.approx(expected.params["vol_q"] * sample["vol_q"].std())
    assert estimate["r2"] == pytest.approx(expected.rsquared)
    assert estimate["se"] > 2.5 * expected.bse["vol_q"] * sample["vol_q"].std()  # the outcomes overlap by 21 days


def test_recursive_forecasts_match_refits():
    generator = np.random.default_rng(0)
    X, y = np.column_stack([np.ones(60), generator.normal(50, 3, (60, 2))]), generator.normal(size=60)
    counts = np.maximum(np.arange(60) - 4, 0)
    expected = [X[row] @ OLS(y[: row - 4], X[: row - 4]).fit().params for row in range(24, 60)]
    np.testing.assert_allclose(forecast_recursively(X, y, counts, counts >= 20), expected, atol=1e-8)


@pytest.mark.slow
def test_forecasts_do_not_depend_on_later_returns(monkeypatch):
    def collect_forecasts(returns):
        forecasts = []

        def record_forecasts(X, y, finished_counts, row_mask):
            forecasts.append(pd.Series(forecast_recursively(X, y, finished_counts, row_mask)))
            # Every sample ends on the same day, the last with an outcome.
            forecasts[-1].index = DATES[: build_scores(returns)["outcome"].count()][-row_mask.sum() :]
            return forecasts[-1].to_numpy()

        monkeypatch.setattr(predictive_regressions, "forecast_recursively", record_forecasts)
        run_regressions(returns)
        return pd.concat(forecasts, axis=1, sort=True)

    returns = make_returns()
    altered = np.where(np.arange(len(returns)) > 900, 3 * returns + 0.01, returns)
    difference = (collect_forecasts(returns) - collect_forecasts(altered)).abs().max(axis=1)
    assert difference[: DATES[900]].max() < 1e-8
    assert difference[DATES[901]] > 1e-3


def test_constant_predictor_and_short_sample_have_no_statistics():
    estimates = run_regressions(make_returns(), 300)
    assert estimates.xs("prob_fall_20_q", level=1)["p_value"].isna().all()
    assert estimates.xs("vol_q", level=1)["p_value"].notna().all()
    assert estimates["out_of_sample_r2"].isna().all()
    with pytest.raises(ShortSampleError, match="100 days have an outcome"):
        run_regressions(make_returns(), 100)
