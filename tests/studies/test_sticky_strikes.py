from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import oilkernel
from oilkernel.density.sticky_strikes import predict_sticky_changes, refit_sticky_densities
from oilkernel.regression.design import build_design
from oilkernel.regression.options import RegressionOptions
from oilkernel.surface.registry import SURFACE_MODELS
from tests.studies.smile_panels import make_smile_densities, make_smile_market
from tests.surface.factories import LognormalMixture

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def densities():
    return make_smile_densities(0.5, seed=0)


@pytest.mark.parametrize("true_ratio", [0, 0.5, 1])
def test_ratio_recovers_the_planted_stickiness(true_ratio):
    stickiness = oilkernel.estimate_stickiness(make_smile_densities(true_ratio, seed=1), replications=99)
    assert stickiness.ratio == pytest.approx(true_ratio, abs=0.08)
    assert 0.01 < stickiness.se < 0.04


@pytest.mark.parametrize("model", SURFACE_MODELS)
def test_prediction_equals_the_change_of_a_fully_sticky_smile(model):
    densities = make_smile_densities(1, seed=2, model=model, day_count=60, noise=0)
    predicted = predict_sticky_changes(densities).set_index("date")["skew"]
    observed = densities.moments.set_index("date")["skew_q"].diff().dropna()
    assert predicted.index.equals(observed.index)
    assert (observed - predicted).std() < 0.4 * observed.std()


def test_control_removes_the_mechanical_response_and_keeps_a_planted_one(densities):
    def estimate_effect(densities, sticky_strike):
        result = oilkernel.moment_regressions(
            densities, sticky_strike=sticky_strike, measure="risk_neutral", lags=1, replications=49
        )
        return result.effects.query("moment == 'skew' and term == 'rise_0' and quantile == 0.5").iloc[0]

    planted_densities = make_smile_densities(0.5, seed=0, skew_response=0.05)
    mechanical, controlled = estimate_effect(densities, False), estimate_effect(densities, True)
    total, planted = estimate_effect(planted_densities, False), estimate_effect(planted_densities, True)
    assert mechanical.effect > 3 * mechanical.se
    assert abs(controlled.effect) < 2 * controlled.se
    assert planted.effect > 4 * planted.se
    assert planted.effect == pytest.approx(total.effect - mechanical.effect, rel=0.3)


def test_missing_prediction_drops_the_row_and_user_control_keeps_its_own_column(densities):
    changes, options = predict_sticky_changes(densities), RegressionOptions(sticky_strike=True)
    controls = changes[["date"]].assign(sticky_skew=np.random.default_rng(0).normal(size=len(changes)))
    design, counts = build_design(densities.moments, densities.market.prices, options, controls, changes.drop(700))
    assert changes["date"][700] not in set(design["date"])
    assert counts.set_index("reason")["days"]["no sticky-strike prediction"] == 1
    assert list(design.columns[-3:]) == ["sticky_skew", "sticky_kurt", "sticky_skew (control)"]


def test_day_after_a_missing_fit_has_no_prediction():
    market = make_smile_market(0.5, seed=0, day_count=10)
    fits = oilkernel.calibrate(market, model="spline")
    changes = predict_sticky_changes(oilkernel.daily_densities(market, fits.drop(4)))
    assert list(changes["date"]) == list(fits["date"].drop([0, 5]))


def test_refits_use_the_options_of_the_fits():
    market = make_smile_market(0.5, seed=0, day_count=10)
    densities = oilkernel.daily_densities(market, oilkernel.calibrate(market, model="spline", penalty=7))
    assert refit_sticky_densities(densities).shifted.attrs["fit_options"]["penalty"] == 7


def test_return_far_beyond_the_strikes_gives_no_invalid_prediction():
    densities = make_smile_densities(0.5, seed=0, day_count=10)
    prices = densities.market.prices.copy()
    prices.loc[5:, "adjusted"] *= 1e-6
    changes = predict_sticky_changes(replace(densities, market=replace(densities.market, prices=prices)))
    assert prices["date"][5] not in set(changes["date"])
    assert len(changes) == 8
    assert changes.notna().all(axis=None)


def test_short_sample_and_custom_surfaces_are_input_errors():
    market = make_smile_market(0.5, seed=0, day_count=10)
    with pytest.raises(oilkernel.InputError, match="requires 8 blocks"):
        oilkernel.estimate_stickiness(oilkernel.daily_densities(market, oilkernel.calibrate(market, model="spline")))
    fits = pd.DataFrame({"date": market.prices["date"], "surface": LognormalMixture(0.3)})
    with pytest.raises(oilkernel.InputError, match="custom surfaces can't be refitted"):
        oilkernel.estimate_stickiness(oilkernel.daily_densities(market, fits))
