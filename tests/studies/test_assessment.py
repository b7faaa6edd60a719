"""Tests of each finding's assessment, on invented verdicts."""

import pandas as pd
import pytest

from oilkernel.studies.assessment import assess_findings
from oilkernel.studies.options import RobustnessOptions
from oilkernel.studies.robustness import compare_variant_findings, summarize_robustness
from tests.studies.test_robustness import PUBLISHED, make_findings

OPTIONS = RobustnessOptions(variants=["long_blocks", "differences", "sticky_strike"])
FINDING = ("H3_rise", "skew", "mid")
CONFIRMING = make_findings(FINDING)


def assess(finding=FINDING, curve_summary=None, ratio=0.4, null_comparison=None, **alternatives):
    variants = compare_variant_findings({"main": make_findings(finding), **alternatives})
    summary = summarize_robustness(variants, PUBLISHED, OPTIONS)
    stickiness = pd.DataFrame({"moment": ["skew"], "ratio": ratio, "se": 0.05})
    rows = assess_findings(summary, variants, OPTIONS, 0.05, curve_summary, stickiness, null_comparison)
    assert set(rows.query("hypothesis == 'H3_drop'")["assessment"]) == {"not established"}
    return rows.set_index(["hypothesis", "moment"]).loc[finding[:2], ["assessment", "choices"]].tolist()


def test_assessment_names_dissenting_variant():
    assert assess() == ["not tested", ""]
    assert assess(long_blocks=CONFIRMING, sticky_strike=CONFIRMING) == ["robust", ""]
    assert assess(long_blocks=make_findings(FINDING, sign=-1)) == ["depends", "Blocks of 60 days"]


@pytest.mark.parametrize(("ratio", "expected"), [(0.4, "mechanical"), (0.05, "depends"), (float("nan"), "depends")])
def test_mechanical_assessment_requires_sticky_strikes(ratio, expected):
    assert assess(ratio=ratio, sticky_strike=make_findings()) == [expected, "Sticky-strike control"]


@pytest.mark.parametrize(
    ("hypothesis", "values", "expected"),
    [
        ("H3_rise", {"term": "rise_0", "p_value": 0.3, "panels": 39}, "mechanical"),
        ("H3_rise", {"term": "rise_0", "p_value": 0.05, "panels": 39}, "not tested"),
        ("H3_rise", {"term": "rise_0", "p_value": 0.2, "panels": 9}, "not tested"),
        ("H7_own_lag", {"term": "own_1", "p_value": None, "slope": 0.7, "constant_slope": 1}, "mechanical"),
        ("H7_own_lag", {"term": "own_1", "p_value": None, "slope": 0.7, "constant_slope": 0.1}, "not tested"),
    ],
)
def test_slope_that_null_panels_reproduce_is_mechanical(hypothesis, values, expected):
    null_comparison = pd.DataFrame([{"moment": "skew", "effect": "location", **values}])
    assert assess((hypothesis, "skew", "mid"), null_comparison=null_comparison)[0] == expected


def test_sticky_strikes_do_not_account_for_volatility():
    curve = {"moment": "vol", "term": "rise_0", "effect": "location", "axis_label": "Sticky-strike control"}
    curve_summary = pd.DataFrame([curve]).assign(positive_share=0.5, negative_share=0)
    result = assess(("H3_rise", "vol", "mid"), curve_summary, sticky_strike=make_findings())
    assert result == ["depends", "Sticky-strike control"]


def test_differences_do_not_test_persistence():
    finding = ("H7_own_lag", "vol", "mid")
    assert assess(finding, differences=make_findings(), long_blocks=make_findings(finding)) == ["robust", ""]


@pytest.mark.parametrize(
    ("region", "effect", "shares", "expected"),
    [
        ("mid", "location", (0.95, 0), ["robust", ""]),
        ("mid", "location", (0.6, 0), ["depends", "Transform"]),
        ("mid", "location", (0, 0.95), ["depends", "Simultaneous inference"]),
        ("high", "dispersion", (0.95, 0), ["robust", ""]),
        ("low", "dispersion", (0, 0.95), ["robust", ""]),
        ("low", "dispersion", (0.95, 0), ["depends", "Simultaneous inference"]),
    ],
)
def test_robust_finding_requires_curve_with_its_sign(region, effect, shares, expected):
    curve = {
        "moment": "skew",
        "term": "rise_0",
        "effect": effect,
        "robust": max(shares) > 0.9,
        "axis_label": "Transform",
    }
    curve_summary = pd.DataFrame([curve]).assign(positive_share=shares[0], negative_share=shares[1])
    assert assess(("H3_rise", "skew", region), curve_summary) == expected
