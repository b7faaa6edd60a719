"""Tests of each verdict, on data where its hypothesis is true and on data where it is false."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from statsmodels.stats.multitest import multipletests

from oilkernel import monotonicity_test
from oilkernel.regression.design import build_design
from oilkernel.regression.equations import compute_regression_estimates, run_bootstrap_shard
from oilkernel.regression.options import BootstrapOptions, InferenceOptions, RegressionOptions
from oilkernel.studies.findings import evaluate_conclusions, evaluate_hypotheses, summarize_verdicts
from tests.regression.factories import simulate_moments

SHAPE = pd.DataFrame({"p_value": [0.5], "replications": 99})
TESTS = pd.DataFrame(
    {
        "hypothesis": ["H3_rise", "H3_drop", "H4_asymmetry", "H5_rise", "H5_drop", "H6_lagged_drop", "H6_lagged_rise"],
        "moment": "vol",
        "region": "high",
        "p_value": [0.05, 0, 0, 0, 0, 0, 0.051],
        "corrected_p": np.nan,
        "replications": 100,
        "first_day": "2020-01-02",
        "last_day": "2021-01-04",
        "rows": 250,
        "sign": 1,
        "slope": 0.1,
    }
)


def make_forecasts(benchmark_mean, calibrated_sd=1):
    """Return one-day forecasts of standard normal outcomes."""
    outcome, dates = np.random.default_rng(0).normal(size=300), pd.date_range("2020-01-01", periods=301)
    days = pd.DataFrame({"date": dates[:-1], "finishes": dates[1:]})
    return pd.concat(
        days.assign(model=model, log_score=norm.logpdf(outcome, mean, sd), score=(outcome - mean) / sd)
        for model, (mean, sd) in {"calibrated": (0, calibrated_sd), "garch_t": (benchmark_mean, 1)}.items()
    )


FORECASTS = make_forecasts(1)


def compute_findings(forecasts=FORECASTS, shape=SHAPE, tests=TESTS, **settings):
    return evaluate_hypotheses(forecasts, shape, tests, InferenceOptions(**settings))


def evaluate_simulated_volatility(measure="physical", **effects):
    """Return the verdicts and the paper's four conclusions for a volatility series with the given `effects`."""
    moments, prices = simulate_moments(**effects)
    design, _ = build_design(moments[["date", "vol", "vol_q"]], prices, RegressionOptions(measure=measure))
    options = BootstrapOptions(replications=200)
    estimates = compute_regression_estimates(design, [run_bootstrap_shard(design, options, 0)], options, False, 0)
    findings = compute_findings(tests=estimates.tests)
    return summarize_verdicts(findings).set_index("hypothesis")["verdict"][2:], evaluate_conclusions(
        findings, estimates.coefficients
    )


@pytest.mark.parametrize(
    ("forecasts", "verdict"),
    [
        (FORECASTS, "holds"),
        (make_forecasts(0.05), "leads, not significantly"),
        (make_forecasts(1, calibrated_sd=1.5), "does not hold"),
    ],
)
def test_h1_has_three_verdicts(forecasts, verdict):
    findings = compute_findings(forecasts)
    assert (summarize_verdicts(findings)["verdict"][0], findings["holds"][0]) == (verdict, verdict == "holds")


@pytest.mark.parametrize(
    ("mean", "sd", "verdict"), [(0, 0.6, "holds"), (-0.5, 1, "holds"), (0, 1, "inconclusive"), (0.5, 1, "inconclusive")]
)
def test_h2_holds_only_for_u_shaped_or_increasing_kernel(mean, sd, verdict):
    overlapping_scores = np.convolve(np.random.default_rng(0).normal(size=3000), np.full(5, 5**-0.5), "valid")
    shape = monotonicity_test(mean + sd * overlapping_scores, 5, replications=99).to_frame()
    assert summarize_verdicts(compute_findings(shape=shape))["verdict"][1] == verdict


@pytest.mark.slow
@pytest.mark.parametrize(
    ("effects", "expected_hypotheses"),
    [
        ({}, ""),
        ({"rise": 1}, "H3_rise H4_asymmetry"),
        ({"drop": 1}, "H3_drop H4_asymmetry"),
        ({"rise": 1, "drop": 1}, "H3_rise H3_drop"),
        ({"rise": -1, "drop": 1}, "H3_rise H3_drop"),
        ({"rise": 1, "drop": 2}, "H3_rise H3_drop H4_asymmetry"),
        ({"lagged_drop": 1}, "H6_lagged_drop"),
        ({"second_lagged_drop": 1}, ""),
        ({"own": 0.5}, "H7_own_lag"),
        ({"rise": 1, "own": 0.5, "measure": "risk_neutral"}, ""),
    ],
)
def test_only_true_hypotheses_hold(effects, expected_hypotheses):
    """Effects that are the same at every quantile give H5 no support."""
    verdicts, _ = evaluate_simulated_volatility(**effects)
    assert verdicts[verdicts != "not established"].to_dict() == dict.fromkeys(
        expected_hypotheses.split(), "holds throughout"
    )


def test_h5_holds_in_tail_with_increased_dispersion():
    verdicts, conclusions = evaluate_simulated_volatility(rise=1, drop=2, lagged_drop=1, dispersion=1.5)
    assert verdicts[["H5_rise", "H5_drop"]].tolist() == ["holds: high"] * 2
    assert conclusions["supported"].all()


def test_h5_uses_corrected_p_value():
    tests = TESTS.assign(corrected_p=TESTS["hypothesis"].map({"H5_rise": 0.2, "H5_drop": 0.01}))
    findings = compute_findings(tests=tests).set_index("hypothesis").loc[["H5_rise", "H5_drop"]]
    assert (findings["p_value"].tolist(), findings["holds"].tolist()) == ([0.2, 0.01], [False, True])


def test_p_value_equal_to_level_rejects():
    assert compute_findings(shape=SHAPE.assign(p_value=0.05))["holds"].tolist() == [True] * 8 + [False]
    assert compute_findings(shape=SHAPE.assign(p_value=0.05), level=0.04)["holds"].tolist()[1:4] == [False, False, True]


@pytest.mark.slow
def test_holm_correction_applies_within_each_hypothesis():
    tests = pd.concat([TESTS] * 6, ignore_index=True)
    tests["p_value"] = np.random.default_rng(0).random(len(tests)) ** 3
    findings = compute_findings(tests=tests, correction="holm")[2:].reset_index(drop=True)
    for _, family in tests.groupby("hypothesis"):
        rejected, adjusted, *_ = multipletests(family["p_value"], method="holm")
        np.testing.assert_allclose(findings["p_value"][family.index], adjusted)
        np.testing.assert_array_equal(findings["holds"][family.index], rejected)


@pytest.mark.parametrize(
    ("rise", "drop", "supported"),
    [(0.1, -0.2, [1, 1, 1, 1]), (0.2, -0.1, [1, 0, 1, 1]), (-0.1, -0.2, [0, 1, 0, 1]), (0.1, 0.2, [1, 0, 0, 1])],
)
def test_conclusions_require_expected_signs(rise, drop, supported):
    terms = {"term": np.repeat(["rise_0", "drop_0"], 2), "coef": np.repeat([rise, drop], 2)}
    coefficients = pd.DataFrame({"moment": "vol", "quantile": [0.7, 0.9] * 2, **terms})
    assert evaluate_conclusions(compute_findings(), coefficients)["supported"].tolist() == supported


@pytest.mark.parametrize(("rise", "expected"), [(-0.3, False), (-0.1, True)])
def test_leverage_requires_larger_absolute_response_to_negative_returns(rise, expected):
    """H3 and H4 hold in both cases, and the response to a negative return is 0.2."""
    coefficients = pd.DataFrame({"moment": "vol", "quantile": 0.9, "term": ["rise_0", "drop_0"], "coef": [rise, -0.2]})
    conclusions = evaluate_conclusions(compute_findings(), coefficients).set_index("story")
    assert conclusions.loc["leverage", "supported"] == expected


def test_behavioural_conclusion_requires_insignificant_lagged_positive_return():
    coefficients = pd.DataFrame({"moment": "vol", "quantile": 0.9, "term": ["rise_0", "drop_0"], "coef": [0.1, -0.2]})
    assert evaluate_conclusions(compute_findings(level=0.06), coefficients)["supported"].tolist() == [
        True,
        True,
        True,
        False,
    ]
