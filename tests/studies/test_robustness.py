"""Tests of the robustness summary and its tables."""

import itertools

import pandas as pd
import pytest

from oilkernel.exhibits.table import render_table
from oilkernel.exhibits.topics import robustness
from oilkernel.studies.options import RobustnessOptions
from oilkernel.studies.robustness import compare_variant_findings, summarize_robustness
from tests.running import ROOT

PUBLISHED = pd.read_csv(ROOT / "paper/published.csv", dtype=str)
OPTIONS = RobustnessOptions(
    variants=["long_blocks", "differences"],
    custom={
        "other_surface": {"fit": {"model": "spline"}},
        "other_map": {"calibration.method": "shrunk"},
        "late": {"regression.start": "2020-01-01"},
    },
)


def make_findings(*rejections, h1="holds", row_count=3000, sign=1):
    """Return findings in which only the `rejections`, each (hypothesis, moment, region), hold."""
    keys = list(
        itertools.product(robustness.COUNTED_HYPOTHESES, ["vol", "skew", "kurt"], ["all", "low", "mid", "high"])
    )
    frame = pd.DataFrame([("H1", "", ""), ("H2", "", ""), *keys], columns=["hypothesis", "moment", "region"])
    frame["verdict"] = [h1, "inconclusive", *("holds" if key in rejections else "not established" for key in keys)]
    sample = {"first_day": "2015-01-02", "last_day": "2026-06-30", "rows": row_count, "replications": 500}
    return frame.assign(
        holds=frame["verdict"] == "holds", p_value=0.2, share=1.0, sign=sign, slope=0.1 * sign, **sample
    )


VOLATILITY_TEST, SKEWNESS_TEST = ("H3_drop", "vol", "high"), ("H3_drop", "skew", "low")
VARIANTS = {
    "main": make_findings(VOLATILITY_TEST, SKEWNESS_TEST, h1="does not hold"),
    "long_blocks": "only 4 with block = 60 & 100%",
    "differences": make_findings(),
    "other_surface": make_findings(("H3_drop", "vol", "mid"), VOLATILITY_TEST, h1="does not hold"),
    "other_map": make_findings(VOLATILITY_TEST, SKEWNESS_TEST, h1="leads, not significantly"),
    "late": make_findings(SKEWNESS_TEST, h1="does not hold", row_count=1500),
}


def test_robustness_table_shows_samples_and_skip_reasons():
    table = robustness.tabulate_variants(compare_variant_findings(VARIANTS), OPTIONS, 30, 0.05, logs=False)
    frame = table.frame.set_index("variant")
    assert frame["changed"].dropna().tolist() == [0, 3, 2, 1, 1]
    assert frame.loc["late", ["first_day", "rows", "H3_drop", "H3_rise"]].tolist() == ["2015-01-02", 1500, 1, 0]
    assert r"Not estimated: only 4 with block = 60 \& 100\%" in render_table(table, "robustness", False)[1]


def test_summary_uses_only_variants_that_affect_each_hypothesis():
    summary = summarize_robustness(compare_variant_findings(VARIANTS), PUBLISHED, OPTIONS)
    columns = ["surface", "calibration", "sample", "depends_on_model", "depends_on_sample"]
    rows = summary.set_index(["hypothesis", "moment"])[columns]
    assert rows.loc["H1", ""].tolist() == ["same", "changes", "not tested", True, False]
    assert rows.loc["H2", ""].tolist() == ["same", "not tested", "not tested", False, False]
    assert rows.loc["H3_drop", "vol"].tolist() == ["same", "same", "changes", False, True]
    assert rows.loc["H3_drop", "skew"].tolist() == ["changes", "same", "same", True, False]


@pytest.mark.parametrize(("region", "sign", "agrees"), [("high", 1, True), ("high", -1, False), ("low", 1, False)])
def test_agreement_requires_same_sign_and_region(region, sign, agrees):
    """The paper finds that a positive return raises volatility most in the high tail."""
    as_published, other = (
        make_findings(("H5_rise", "vol", "high")),
        make_findings(("H5_rise", "vol", region), sign=sign),
    )
    variants = compare_variant_findings({"main": other, "other_surface": as_published})
    row = summarize_robustness(variants, PUBLISHED, OPTIONS).set_index(["hypothesis", "moment"]).loc["H5_rise", "vol"]
    assert (row["agrees_with_paper"], row["surface"] == "same", not variants["changed"].any()) == (agrees,) * 3


def test_summary_without_variants_is_not_tested():
    summary = summarize_robustness(
        compare_variant_findings({"main": VARIANTS["main"], "late": "too short"}), PUBLISHED, OPTIONS
    )
    assert set(summary[["surface", "calibration", "sample"]].to_numpy().ravel()) == {"not tested"}
