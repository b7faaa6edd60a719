import numpy as np
import pandas as pd
import pytest

import oilkernel
from oilkernel.runs.manifest import read_manifest
from oilkernel.settings import Settings
from oilkernel.studies.null_panels import (
    NullPanelPipeline,
    compare_null_slopes,
    estimate_shape_slopes,
    list_shifts,
    run_null_panel_shard,
)
from oilkernel.verification.checks.mechanical import check_null_panel_ranks
from oilkernel.verification.context import CheckFailedError, VerificationContext
from tests.running import find_rerun_jobs
from tests.studies.smile_panels import make_smile_market


@pytest.fixture(scope="module")
def pipeline():
    market = make_smile_market(0, seed=3, day_count=500, skew_response=0.1)
    settings = Settings().with_overrides({"fit.model": "spline", "pool.min_scores": 60, "regression.lags": 1})
    frames = market.quotes, oilkernel.calibrate(market, model="spline"), market.forwards, market.prices
    options = settings.fit, settings.scores, settings.pool, settings.calibration, settings.moments, settings.regression
    return NullPanelPipeline(*frames, None, 30, *options)


@pytest.mark.slow
def test_planted_response_is_absent_from_the_null_panels(pipeline):
    null_slopes = run_null_panel_shard(pipeline, panel_count=9)
    comparison = compare_null_slopes(estimate_shape_slopes(pipeline.build_design(pipeline.fits)), null_slopes)
    rows = comparison.set_index(["moment", "term", "effect"])
    planted = rows.loc["skew", "rise_0", "location"]
    assert planted["p_value"] == 2 / 10
    assert planted["slope"] > 4 * planted["null_sd"]
    assert max(abs(planted["null_mean"]), abs(planted["constant_slope"])) < 0.2 * planted["slope"]
    assert rows["null_mean"]["skew", "own_1", "location"] > 0.8

    last_shard = run_null_panel_shard(pipeline, panel_count=9, shard_index=9, shard_count=10)
    pd.testing.assert_frame_equal(last_shard, null_slopes.tail(len(last_shard)).reset_index(drop=True))
    assert run_null_panel_shard(pipeline, panel_count=2, shard_index=3, shard_count=4).empty


@pytest.mark.parametrize(("slope", "expected"), [(100, 0.05), (-100, 0.05), (38.5, 0.1), (39, 0.1), (20, 1)])
def test_p_value_is_the_two_sided_rank_among_the_shifted_panels(slope, expected):
    key = {"moment": "skew", "term": "drop_0", "effect": "location"}
    null_slopes = pd.DataFrame({**key, "shift": range(40), "slope": [1000, *range(1, 40)]})
    row = compare_null_slopes(pd.DataFrame([{**key, "slope": slope}]), null_slopes).iloc[0]
    assert (row["p_value"], row["null_mean"], row["constant_slope"]) == (expected, 20, 1000)


@pytest.mark.parametrize(("day_count", "min_shift"), [(2659, 250), (494, 123)])
def test_shifts_are_distinct_and_far_from_zero(day_count, min_shift):
    constant, *shifts = list_shifts(day_count, 39)
    assert (constant, len(shifts), shifts[0], shifts[-1]) == (0, 39, min_shift, day_count - min_shift)
    assert np.diff(shifts).min() > 0
    with pytest.raises(oilkernel.InputError, match=r"robustness\.null_panels is 5000"):
        list_shifts(day_count, 5000)


def test_report_includes_null_panels_only_while_they_are_current(results_copy):
    def run_target(target, panel_count):
        settings = f"--set=robustness.null_panels={panel_count}", "--set=shards.null_panels=1"
        jobs = find_rerun_jobs(results_copy, target, *settings)
        return "run_null_panels_30_1" in jobs, "tables/null_panels" in (results_copy / "report.tex").read_text()

    assert not list(results_copy.glob("data/**/null_*"))
    assert run_target("null_panels", 2) == (True, False)
    assert run_target("report_text", 2) == (False, True)
    assert run_target("report_text", 3) == (False, False)
    assert (results_copy / "tables/null_panels.csv").exists()

    context = VerificationContext(results_copy, read_manifest(results_copy))
    check_null_panel_ranks(context)
    path = results_copy / "data/null_comparison.parquet"
    pd.read_parquet(path).assign(p_value=0.05).to_parquet(path)
    with pytest.raises(CheckFailedError, match="p_value of skew, rise_0, location"):
        check_null_panel_ranks(context)
