"""Tests of the comparison with the published values."""

import pandas as pd
import pytest

from oilkernel.studies.published import compare_with_published, derive_published_verdicts
from tests.running import ROOT

PUBLISHED = pd.read_csv(ROOT / "paper/published.csv", dtype=str)


def test_published_verdicts_follow_published_p_values():
    published_verdicts = (
        derive_published_verdicts(PUBLISHED).set_index(["hypothesis", "moment"])["verdict"].sort_index()
    )
    assert published_verdicts["H3_drop"].to_dict() == {
        "vol": "holds: low, mid, high",
        "skew": "not established",
        "kurt": "not established",
    }
    assert published_verdicts["H5_drop", "skew"] == "holds: high, low"
    assert set(published_verdicts["H7_own_lag"]) == {"holds throughout"}


@pytest.mark.parametrize(
    ("p_value", "outcomes", "agrees"),
    [(0.05, ["only here", "repeated"], [False, True]), (0.9, ["neither", "not repeated"], [pd.NA, False])],
)
def test_two_failures_to_reject_are_not_agreement(p_value, outcomes, agrees):
    tests = pd.DataFrame({"hypothesis": "H3_rise", "moment": "vol", "region": ["mid", "high"], "p_value": p_value})
    empty_frame = pd.DataFrame({"start": []})
    comparison = compare_with_published(
        PUBLISHED, empty_frame, empty_frame, tests.assign(replications=100, sign=1), empty_frame, empty_frame
    )
    assert comparison["outcome"].tolist() == outcomes
    assert comparison["agrees"].equals(pd.Series(agrees, dtype="boolean"))


def test_rejection_with_opposite_sign_is_not_repeated():
    tests = pd.DataFrame({"hypothesis": "H5_rise", "moment": ["vol", "skew"], "region": "high", "p_value": 0.001})
    empty_frame = pd.DataFrame({"start": []})
    comparison = compare_with_published(
        PUBLISHED, empty_frame, empty_frame, tests.assign(replications=100, sign=-1), empty_frame, empty_frame
    )
    assert comparison["outcome"].tolist() == ["not repeated", "repeated"]  # the sign for skewness is unpublished


def test_textual_published_rejection_counts():
    summary = pd.DataFrame({"moment": ["vol", "skew"], "adf_p": [0.01, 0.2]})
    summary[["mean", "sd", "p10", "median", "p90"]], empty_frame = 1.0, pd.DataFrame({"start": []})
    comparison = compare_with_published(PUBLISHED, empty_frame, summary, empty_frame, empty_frame, empty_frame)
    assert comparison["outcome"].dropna().tolist() == ["repeated", "not repeated"]


def test_bootstrap_p_value_has_binomial_error():
    tests = pd.DataFrame([{"hypothesis": "H5_drop", "moment": "skew", "region": "low", "p_value": 0.1}])
    empty_frame = pd.DataFrame({"start": []})
    row = compare_with_published(
        PUBLISHED, empty_frame, empty_frame, tests.assign(replications=900), empty_frame, empty_frame
    ).iloc[0]
    assert (row["difference"], row["monte_carlo_error"]) == pytest.approx((0.1 - 0.016, 0.01))


@pytest.mark.parametrize(("differential", "outcome"), [(0.1, "repeated"), (-0.1, "not repeated")])
def test_significant_negative_differential_is_not_replication(differential, outcome):
    standings = pd.DataFrame(
        [{"start": 0, "model": "risk_neutral", "lead": differential, "amisano_giacomini_p": 0.001}]
    )
    standings[["forecasts", "mean_score", "sd_score", "simulation_error"]] = 1
    standings[["jarque_bera_p", "berkowitz_lr1_p", "berkowitz_lr3_p"]], empty_frame = 0.5, pd.DataFrame()
    comparison = compare_with_published(
        PUBLISHED, standings, empty_frame, empty_frame, empty_frame, empty_frame
    ).set_index("column")
    assert comparison.loc["amisano_giacomini_p", "outcome"] == outcome
