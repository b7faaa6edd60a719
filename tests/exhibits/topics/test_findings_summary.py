"""Tests of the wording of the summary of findings."""

import pandas as pd
import pytest

from oilkernel import open_run
from oilkernel.exhibits.labels import describe_check
from oilkernel.exhibits.topics.findings import (
    _describe_check_result,
    add_check_outcomes,
    describe_effects,
    tabulate_checked_findings,
)
from oilkernel.studies.options import ROBUSTNESS_VARIANTS, RobustnessOptions
from oilkernel.studies.specification_curve.options import BUILTIN_AXES

NULL_FINDING = {"hypothesis": "H3_drop", "moment": "vol", "here": "not established", "signs": "", "identified": True}
NULL_FINDING |= {"assessment": "not established", "mechanism": "", "choices": ""}
NULL_FINDING |= {"check_count": 16, "failed_checks": "", "robust_regions": "mid", "fails_curve": False}
NULL_FINDING |= {"check_result": ""}


def tabulate_cells(*findings, differentials=(0.1, 0.2)):
    leads = pd.DataFrame({"model": ["risk_neutral", "garch_t"], "lead": differentials})
    checked = pd.DataFrame(NULL_FINDING | finding for finding in findings)
    table = tabulate_checked_findings(checked, leads, 30, 0.05, same_day_moments=True)
    return [row[1:] for row in table.rows]


@pytest.mark.parametrize(
    ("hypothesis", "signs", "expected"),
    [
        ("H3_drop", {}, "No significant effect on any moment"),
        ("H3_drop", {"vol": "low +, mid +, high +"}, "They raise volatility (lower, middle and upper quantiles)"),
        (
            "H3_rise",
            {"vol": "low -, high +", "skew": "high +"},
            "They raise volatility and skewness (upper quantiles); they lower volatility (lower quantiles)",
        ),
        ("H4_asymmetry", {"vol": "mid -"}, "Negative returns dominate for volatility (middle quantiles)"),
        ("H5_drop", {"skew": "low -, high -"}, "Larger decrease in skewness (lower and upper quantiles)"),
        ("H7_own_lag", {"kurt": ""}, "Significant for kurtosis (all quantiles jointly)"),
    ],
)
def test_effects_are_described_with_their_signs_and_regions(hypothesis, signs, expected):
    assert describe_effects(hypothesis, signs) == expected


@pytest.mark.parametrize(
    ("finding", "expected"),
    [
        ({"assessment": "robust"}, "Robust"),
        ({"assessment": "robust", "robust_regions": ""}, "Robust, but the quantiles vary"),
        ({"assessment": "not tested"}, "Not checked"),
        ({"assessment": "mechanical", "mechanism": "sticky strikes"}, "Possibly mechanical (sticky strikes)"),
        (
            {"assessment": "depends", "failed_checks": "Holm's correction; Untruncated moments; mine"},
            "Sensitive to 3 of 16 choices",
        ),
        ({"assessment": "depends", "failed_checks": "mine"}, "Sensitive to ‘mine’"),
        (
            {"assessment": "depends", "failed_checks": "Untruncated moments", "fails_curve": True},
            "Sensitive to untruncated moments and to combined choices",
        ),
        (
            {"assessment": "depends", "choices": "Sticky-strike control", "fails_curve": True},
            "Sensitive to combined choices",
        ),
    ],
)
def test_finding_is_assessed_apart_from_null_results(finding, expected):
    assert tabulate_cells({"signs": "mid +"} | finding, {"moment": "skew", "failed_checks": "a; b"}) == [
        ["They raise volatility (middle quantiles)", expected],
        ["No significant effect on skewness", "Significant in 2 of 16 checks"],
    ]


@pytest.mark.parametrize(("differentials", "reason"), [((0.1, -0.2), "GARCH-t"), ((0.1, 0.2), "specification tests")])
def test_rejection_of_h1_gives_its_reason(differentials, reason):
    finding = {"hypothesis": "H1", "moment": "", "here": "does not hold"}
    assert reason in tabulate_cells(finding, differentials=differentials)[0][0]


def test_mechanical_findings_share_a_row_that_mentions_other_failures():
    finding = {"assessment": "mechanical", "mechanism": "sticky strikes", "signs": "mid +"}
    skewness = finding | {"moment": "skew", "failed_checks": "a"}
    kurtosis = finding | {"moment": "kurt", "failed_checks": "a; b; c", "fails_curve": True}
    ((_, assessment),) = tabulate_cells(skewness, kurtosis)
    assert assessment == "Possibly mechanical (sticky strikes); fails other checks too"


@pytest.mark.parametrize(("moment", "has_caveat"), [("vol", False), ("kurt", True)])
def test_persistence_of_higher_moments_has_a_caveat(moment, has_caveat):
    finding = {"hypothesis": "H7_own_lag", "moment": moment, "assessment": "robust", "signs": "mid +"}
    assert ("artefact" in tabulate_cells(finding)[0][1]) == has_caveat


def test_null_results_count_significant_checks_by_moment():
    findings = {"moment": "skew", "failed_checks": "a; b"}, {"moment": "kurt", "failed_checks": "b"}
    assert tabulate_cells(*findings)[0][1] == "Significant for skewness in 2 and kurtosis in 1 of 16 checks"


@pytest.mark.parametrize(
    ("verdicts", "expected"),
    [
        (["leads, not significantly"], "Inconclusive"),
        (["holds"], "Supported"),
        (["holds", "leads, not significantly"], ""),
    ],
)
def test_check_result_is_the_common_verdict_of_disagreeing_checks(verdicts, expected):
    variants = pd.DataFrame({"hypothesis": "H1", "left_out": "", "verdict": ["does not hold", *verdicts]})
    finding = pd.Series({"hypothesis": "H1", "moment": "", "here": "does not hold"})
    assert _describe_check_result(finding, variants) == expected


def test_check_result_names_the_sign_and_regions_that_become_significant():
    key = {"hypothesis": "H3_rise", "moment": "vol"}
    tests = {"region": ["low", "mid", "all"], "holds": [True, False, True], "sign": -1, "left_out": ""}
    assert _describe_check_result(pd.Series(key), pd.DataFrame(key | tests)) == "decrease (lower quantiles)"


def test_robust_finding_names_the_regions_that_no_check_fails():
    finding = {"assessment": "robust", "signs": "low +, mid +, high +", "robust_regions": "mid high"}
    assert tabulate_cells(finding)[0][1] == "Robust in the middle and upper quantiles"


def test_failed_checks_are_the_variants_that_disagree(results_directory):
    run = open_run(results_directory)
    main = run.data("variants").query("variant == 'main'")
    main = main.assign(holds=main["holds"] | (main["moment"] != ""), sign=1)
    variants = [
        main,
        main.assign(variant="sticky_strike", holds=main["holds"] & (main["region"] != "low")),
        main.assign(variant="holm", holds=main["holds"] & (main["moment"] != "vol")),
    ]
    survival = run.data("survival").assign(choices="Sticky-strike control")  # as if it were the curve's main axis
    outcomes = add_check_outcomes(survival, pd.concat(variants), RobustnessOptions())
    outcomes = outcomes.set_index(["hypothesis", "moment"])[["failed_checks", "robust_regions"]]
    assert outcomes.loc["H3_drop", "vol"].tolist() == ["Holm's correction", ""]
    assert outcomes.loc["H3_drop", "skew"].tolist() == ["", "mid high"]


def test_every_builtin_choice_has_a_phrase():
    for choice in [*ROBUSTNESS_VARIANTS.values(), *BUILTIN_AXES.values()]:
        assert "‘" not in describe_check(choice.label)  # an unknown label is quoted
