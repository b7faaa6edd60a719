"""Tests of the phrases that the report derives from verdicts."""

import pandas as pd
import pytest

from oilkernel.exhibits.report import wording
from oilkernel.exhibits.report.cells import TableView
from oilkernel.market.metadata import MarketMetadata


def make_tables(hypothesis, verdict, **slopes):
    """Return a verdict and a volatility equation with each term's `slopes` at the quantiles 0.1, 0.5 and 0.9."""
    rows = [
        ("vol", term, quantile, slope)
        for term, values in slopes.items()
        for quantile, slope in zip([0.1, 0.5, 0.9], values, strict=True)
    ]
    frames = {
        "verdicts": pd.DataFrame([{"hypothesis": hypothesis, "moment": "vol", "verdict": verdict}]),
        "coefficients": pd.DataFrame(rows, columns=["moment", "term", "quantile", "coef"]),
    }
    return {name: TableView(name, frame) for name, frame in frames.items()}


@pytest.mark.parametrize(
    ("hypothesis", "verdict", "slopes", "expected"),
    [
        ("H3_drop", "holds throughout", [-1, -1, -1], "raises volatility in its lower, middle and upper quantiles"),
        ("H3_rise", "holds throughout", [-1, -1, -1], "lowers volatility in its lower, middle and upper quantiles"),
        ("H3_rise", "holds: high", [-9, -9, 1], "raises volatility in its upper quantiles"),
        (
            "H3_rise",
            "holds: low, high",
            [-1, 0, 1],
            "raises volatility in its upper quantiles but lowers it in its lower quantiles",
        ),
        ("H3_drop", "not established", [-1, -1, -1], ""),
    ],
)
def test_describe_response_uses_sign_in_significant_regions(hypothesis, verdict, slopes, expected):
    assert (
        wording.describe_response(make_tables(hypothesis, verdict, rise_0=slopes, drop_0=slopes), hypothesis, "vol")
        == expected
    )


@pytest.mark.parametrize(
    ("verdict", "expected"),
    [("holds: low", "rise"), ("holds: mid, high", "drop"), ("holds throughout", "either"), ("not established", "")],
)
def test_find_dominant_return_compares_magnitudes_in_significant_regions(verdict, expected):
    tables = make_tables("H4_asymmetry", verdict, rise_0=[-3, 1, 1], drop_0=[-2, -2, -2])
    assert wording.find_dominant_return(tables, "vol") == expected


def test_describe_findings_groups_moments_by_hypothesis():
    rows = [("H2", float("nan")), ("H3_rise", "vol"), ("H3_rise", "kurt")]
    text = wording.describe_findings({"hypothesis": hypothesis, "moment": moment} for hypothesis, moment in rows)
    assert text == (
        "the non-monotonicity of the pricing kernel (H2) and "
        "the response of volatility and kurtosis to positive returns (H3)"
    )


@pytest.mark.parametrize(
    ("second_moment", "expected"),
    [
        ("skew", "the response of skewness to positive and negative returns (H3)"),
        (
            "kurt",
            "the response of skewness to positive returns (H3) and the response of kurtosis to negative returns (H3)",
        ),
    ],
)
def test_describe_findings_merges_signs_only_for_equal_moments(second_moment, expected):
    rows = [{"hypothesis": "H3_rise", "moment": "skew"}, {"hypothesis": "H3_drop", "moment": second_moment}]
    assert wording.describe_findings(rows) == expected


@pytest.mark.parametrize(
    ("assessments", "expected"),
    [
        (["robust"], "which are robust"),
        (["robust", "depends"], "but only some of these"),
        (["depends", "not tested"], "but none of these"),
        (["mechanical"], "but these may be mechanical"),
        (["mechanical", "robust"], "but some may be mechanical"),
    ],
)
def test_describe_shape_assessments(assessments, expected):
    assert wording.describe_shape_assessments({"assessment": name} for name in assessments).startswith(expected)


@pytest.mark.parametrize(
    ("explicit_name", "underlying", "kind", "expected"),
    [
        (None, "CL", "futures", "WTI crude-oil futures (CL)"),
        (None, "CL", "spot", "CL"),
        (None, "NG", "futures", "NG futures"),
        ("natural gas", "NG", "futures", "natural gas"),
        (None, "", "futures", ""),
        (None, "126681", "spot", ""),
    ],
)
def test_describe_asset(explicit_name, underlying, kind, expected):
    about = MarketMetadata.model_construct(underlying=underlying, kind=kind)
    assert wording.describe_asset(explicit_name, about, simulated=False) == expected


def test_describe_simulated_crash_requires_overlap_with_sample():
    samples = [
        MarketMetadata.model_construct(first_day="2015-01-02", last_day=f"{year}-12-30") for year in (2019, 2020)
    ]
    assert list(map(wording.describe_simulated_crash, samples)) == ["", "from 24 February 2020 to 21 April 2020"]


def test_describe_failed_checks_separates_checks_from_specification_curve():
    rows = [
        {"hypothesis": "H5_drop", "moment": "vol", "failed_count": 0, "failed_checks": float("nan")},
        {"hypothesis": "H4_asymmetry", "moment": "skew", "failed_count": 2, "failed_checks": "A_1; B"},
    ]
    curve_sentence, check_sentence = wording.describe_failed_checks([row | {"signs": "high +"} for row in rows], [])
    assert curve_sentence.endswith("(H5) passes every check, but not the specification curve.")
    assert r"(H4) fails each of these checks: ‘A\_" in check_sentence
    assert check_sentence.endswith("and ‘B’.")


@pytest.mark.parametrize(
    ("hypothesis", "signs", "fails_curve"),
    [
        ("H5_drop", "high +", True),
        ("H3_drop", "high +", False),
        ("H3_drop", "mid +", False),
        ("H3_drop", "mid -", True),
    ],
)
def test_describe_failed_checks_names_curve_whose_axis_is_also_a_failed_check(hypothesis, signs, fails_curve):
    effect = {"moment": "vol", "term": "drop_0", "negative_share": 0, "axis_label": "A"}
    curve_rows = [effect | {"effect": "location", "positive_share": 0.9}]
    curve_rows += [effect | {"effect": "dispersion", "positive_share": 0.5}]
    row = {"hypothesis": hypothesis, "moment": "vol", "signs": signs, "failed_count": 1, "failed_checks": "A"}
    (sentence,) = wording.describe_failed_checks([row | {"choices": "A"}], curve_rows)
    assert ("specification curve" in sentence) == fails_curve


def test_describe_median_responses_gives_each_return_and_direction():
    rows = [{"shock": "drop", "moment": "skew", "response": 1}, {"shock": "rise", "moment": "kurt", "response": -1}]
    assert wording.describe_median_responses(rows) == (
        "a negative return significantly raises median skewness, "
        "and a positive return significantly lowers median kurtosis"
    )


def test_describe_changed_null_results_names_finding_and_checks():
    rows = [{"hypothesis": "H3_drop", "moment": "kurt", "failed_checks": "A; B"}]
    expected = "The response of kurtosis to negative returns (H3) is significant with ‘A’ and ‘B’."
    assert wording.describe_changed_null_results(rows) == [expected]


def test_format_date_accepts_days_and_months():
    assert [wording.format_date(date) for date in ("2020-01-05", "2019-12")] == ["5 January 2020", "December 2019"]
