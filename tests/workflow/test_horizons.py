"""Non-default horizons, including those that the quotes do not support."""

import pandas as pd

from tests.running import run_cli, run_paper


def test_report_uses_only_supported_horizons(results_copy):
    overrides = ["--set=horizons=[400, 500, 14]", "--set=robustness.variants=[long_blocks]"]
    output = run_paper(results_copy, *overrides, full_build=True).stdout
    assert "Skipped: 400 days is over 2 times longer" in output
    assert "Verdicts at 14 days" in output
    assert {path.name for path in results_copy.glob("tables/contest_*.csv")} == {"contest_14.csv"}
    assert not (results_copy / "figures/across_horizons.pdf").exists()  # only one of three horizons is supported
    assert "400-day horizon is not estimated" in (results_copy / "report.tex").read_text()
    scores = pd.read_parquet(results_copy / "data/scores_14.parquet")
    assert ((scores["finishes"] - scores["date"]).dt.days == 14).all()
    assert "8 blocks" in (results_copy / "tables/robustness.csv").read_text().replace("eight", "8")
    assert "PASS  no look-ahead" in run_cli("verify", results_copy).stdout
    assert "over 2 times longer" in run_paper(results_copy, "moments_400", *overrides, expect_failure=True).stderr


def test_published_table_is_omitted_without_its_horizon(tmp_path):
    """The run also has no robustness variants."""
    overrides = ["horizons=[3, 30]", "sample.min_days=1", "sample.max_days=5", "robustness.variants=[]"]
    overrides = [f"--set={override}" for override in overrides]
    run_paper(tmp_path, "bracketing", *overrides)
    assert list(pd.read_csv(tmp_path / "tables/bracketing.csv")["supported"]) == [True, False]
    dry_run_output = run_paper(tmp_path, *overrides, "--", "--dry-run").stdout
    assert "tables/summary_of_findings.csv" in dry_run_output
    assert "tables/published.csv" not in dry_run_output
