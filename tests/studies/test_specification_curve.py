"""Tests of the specification curve, on planted effects and against HiGHS and the workflow."""

import numpy as np
import pandas as pd
import pytest

import oilkernel
from oilkernel import InputError
from oilkernel.core.errors import ShortSampleError
from oilkernel.regression.design import build_design
from oilkernel.regression.options import BootstrapOptions, RegressionOptions
from oilkernel.settings import Settings
from oilkernel.studies.specification_curve import inference
from oilkernel.studies.specification_curve.designs import CurveInputs, build_specification_designs
from oilkernel.studies.specification_curve.options import Specification, SpecificationCurveOptions
from oilkernel.verification.reference.quantile_regression import fit_reference_quantile
from tests.regression.factories import simulate_moments
from tests.running import SMALL_SETTINGS

MOMENTS, PRICES = simulate_moments(600, drop=2)
BOOTSTRAP = BootstrapOptions(replications=99)


def estimate_volatility_curve(measures, lags):
    """Cross the measure with `lags`. Only the physical volatility responds to returns."""
    designs = [
        (
            {"measure": measure, "lags": str(count)},
            build_design(MOMENTS, PRICES, RegressionOptions(measure=measure, lags=count))[0],
        )
        for measure in measures
        for count in lags
    ]
    results = inference.estimate_curve(designs, BOOTSTRAP, 0.05, 0, moments=["vol"])
    return designs, results, results.summary.set_index(["term", "effect"])


def test_planted_effect_is_robust_and_matches_highs_on_common_rows():
    designs, results, summary = estimate_volatility_curve(measures=["physical"], lags=[1, 5])
    assert summary.index[summary["robust"]].tolist() == [("drop_0", "location")]
    assert summary.loc["drop_0", "location"][["positive_share", "rows"]].tolist() == [1, 594]
    design = designs[0][1].tail(594)
    X, y = design.drop(columns=["date", "vol_0"]).assign(const=1.0), design["vol_0"].to_numpy()
    fits = [fit_reference_quantile(X.to_numpy(), y, u) for u in (0.4, 0.45, 0.5, 0.55, 0.6)]
    expected = -0.01 * np.mean(fits, axis=0)[X.columns.get_loc("drop_0")]
    row = results.estimates.query("term == 'drop_0' and effect == 'location' and lags == '1'")
    assert row["slope"].item() == pytest.approx(expected, rel=1e-6)


def test_main_axis_is_the_one_that_removes_the_effect():
    row = estimate_volatility_curve(measures=["physical", "risk_neutral"], lags=[1, 2])[2].loc["drop_0", "location"]
    assert row[["robust", "positive_share", "axis"]].tolist() == [False, 0.5, "measure"]
    assert row["axis_share"] > 0.9


def test_critical_value_grows_only_with_distinct_specifications(monkeypatch):
    single = estimate_volatility_curve(measures=["physical"], lags=[1])[2]["critical_value"]
    distinct = estimate_volatility_curve(measures=["physical", "risk_neutral"], lags=[1])[2]["critical_value"]
    calls, bootstrap = [], inference.bootstrap_quantile_process
    monkeypatch.setattr(inference, "bootstrap_quantile_process", lambda *args: calls.append(1) or bootstrap(*args))
    repeated = estimate_volatility_curve(measures=["physical"], lags=[1, 1, 1])[2]["critical_value"]
    assert (repeated.tolist(), len(calls)) == (single.tolist(), 1)
    # The critical value is 1.96 for one normal estimate, and 2.24 for two independent ones.
    assert (distinct >= single).all()
    assert (distinct - single).mean() == pytest.approx(2.24 - 1.96, abs=0.14)


def test_added_axes_multiply_72_distinct_specifications():
    base = Specification().with_overrides({"moments.support": None, "regression.logs": True})
    assert len({spec for _, spec in SpecificationCurveOptions().iterate_specifications(base)}) == 72
    options = Settings().with_overrides({"specification_curve.axes": {"regression.lags": [1, 5]}}).specification_curve
    combinations = list(options.iterate_specifications(base))
    assert len({spec for _, spec in combinations}) == 144
    assert all(levels["regression.lags"] == str(spec.regression.lags) for levels, spec in combinations)


@pytest.mark.parametrize(
    ("axes", "message"),
    [
        ({"regression.start": ["2020-01-01", "2021-01-01"]}, "can't be an axis; choose fit.model"),
        ({"regression.lags": [1, 1]}, "two distinct values"),
        ({"calibration.method": ["kde", "unknown"]}, "'calibration.method' is 'unknown'"),
        ({"pool.min_scores": list(range(60, 160))}, "7,200 specifications"),
    ],
)
def test_invalid_axis_is_rejected(axes, message):
    with pytest.raises(InputError, match=message):
        SpecificationCurveOptions.parse({"axes": axes})


@pytest.mark.slow
def test_specifications_with_too_few_days_are_omitted(market, fits):
    base = Specification().with_overrides({"pool.min_scores": 400, "regression.start": "2019-01-02"})
    inputs = CurveInputs(base, 30, market.quotes, market.forwards, market.prices, fits, None)
    designs, reason = build_specification_designs(inputs, SpecificationCurveOptions(), BOOTSTRAP)
    assert {(levels["measure"], levels["sticky_strike"]) for levels, _ in designs} == {("risk_neutral", "omitted")}
    assert "Use a longer sample" in reason
    with pytest.raises(ShortSampleError, match="8 blocks"):
        inference.estimate_curve(designs, BootstrapOptions(block=100), 0.05, 0)


def test_python_call_matches_workflow(market, fits, results_directory):
    curve = oilkernel.estimate_specification_curve(
        oilkernel.daily_densities(market, fits), **SMALL_SETTINGS["specification_curve"]
    )
    stored = pd.read_parquet(results_directory / "data/specification_curve.parquet")
    pd.testing.assert_frame_equal(curve.estimates, stored, rtol=1e-5)
    assert "(simulated data): 72 specifications" in repr(curve)
    assert len(oilkernel.plot(curve).axes) == 12
