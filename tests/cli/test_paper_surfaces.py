"""Tests of the comparison of surface models, through the `paper` command."""

import pytest

from oilkernel import open_run
from tests.running import run_paper


def test_model_comparison_includes_spline_variant(results_copy):
    run_paper(results_copy, "model_comparison", "model_free", "--set=robustness.variants=[spline]")
    run = open_run(results_copy)
    table = run.table("model_comparison").set_index(["panel", "row"])
    inside_spread_share = run.data("fits").eval("inside_spread * quotes").sum() / run.data("fits")["quotes"].sum()
    assert table.loc[("all", "All"), "heston_kou"] == pytest.approx(inside_spread_share)
    assert 0.99 < table.loc[("risk_neutral", "vol"), "changes"] < 1  # the two models agree closely, but not exactly
    untruncated, truncated = run.data("model_free_30"), run.data("moments_30")
    assert (untruncated["kurt"] > truncated["kurt_q"]).mean() > 0.95
