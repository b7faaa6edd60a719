"""Tests of the studies through the workflow."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import lognorm

from oilkernel import open_run
from tests.running import FULL_BUILD_TARGETS, ROOT, run_cli, run_paper


def test_published_table_covers_every_published_value(results_directory):
    table, published = open_run(results_directory).table("published"), pd.read_csv(ROOT / "paper/published.csv")
    keys = ["exhibit", "row", "column"]
    pd.testing.assert_frame_equal(table[keys], published[keys])
    assert set(table["kind"]) == {"comparison"}
    row = table.set_index("row").loc["vol:drop_0"]
    coefficient = (
        open_run(results_directory)
        .table("coefficients_30")
        .query("moment == 'vol' and term == 'drop_0' and quantile == 0.9")
    )
    assert row["difference"] == pytest.approx(coefficient["coef"].item() + 0.1491)


def test_variant_equals_main_run_with_its_setting(results_copy):
    variant = pd.read_parquet(results_copy / "data/variants/hindsight/moments_30.parquet")
    assert not variant.equals(open_run(results_copy).data("moments_30"))
    run_paper(results_copy, "daily_moments_30", "--set=pool.members=full_sample")
    pd.testing.assert_frame_equal(open_run(results_copy).data("moments_30"), variant)


def test_public_study_runs_on_volatility_index(simulated, tmp_path):
    """The index is the simulated market's true spot volatility."""
    index = pd.DataFrame({"observation_date": simulated.truth["date"], "OVXCLS": 100 * simulated.truth["v0"] ** 0.5})
    index.to_csv(tmp_path / "index.csv", index=False)
    simulated.prices.to_csv(tmp_path / "prices.csv", index=False)
    files = ["--prices", "prices.csv", "--index", "index.csv"]
    fast_settings = ["--set=bootstrap.replications=30", "--set=shape.replications=39", "--set=contest.paths=400"]
    run_cli("paper", "public_text" if FULL_BUILD_TARGETS else "public", *files, *fast_settings, cwd=tmp_path)
    run_cli("verify", "results", cwd=tmp_path)
    saved_run = open_run(tmp_path / "results")
    table = saved_run.table("public_coefficients")
    assert list(table) == ["term", "quantile", "coef", "se", "data"]
    assert set(table["data"]) == {"simulated"}
    assert table.query("term == 'drop_0' and quantile == 0.5")["coef"].item() < 0
    day = saved_run.data("public/scores_30").iloc[100]
    sd = index["OVXCLS"].iloc[100] / 100 * np.sqrt(day["maturity"])
    assert day["log_density"] == pytest.approx(
        lognorm(sd, scale=np.exp(-(sd**2) / 2)).logpdf(np.exp(day["outcome"])) + day["outcome"]
    )
