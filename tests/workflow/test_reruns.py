"""A change reruns exactly the rules that depend on it."""

import os
import shutil

import pytest

from tests.running import copy_checkout, find_rerun_jobs, read_files, read_job_records, run_cli, run_paper


def test_copied_directory_is_current_regardless_of_dates(results_copy):
    os.utime(results_copy / "tables/sample.csv", (0, 0))
    (results_copy / "raw/quotes.parquet").touch()
    assert find_rerun_jobs(results_copy, full_build=True) == set()
    for state_directory in (".oilkernel", ".snakemake"):
        shutil.rmtree(results_copy / state_directory)
    assert "up to date" in run_paper(results_copy, full_build=True).stdout


def test_replication_count_reruns_only_bootstrap_without_metadata(results_copy):
    shutil.rmtree(results_copy / ".snakemake")
    original = read_files(results_copy, "tables/coefficients_30.csv")
    rerun_jobs = find_rerun_jobs(results_copy, "coefficients_30", "--set=bootstrap.replications=41")
    assert rerun_jobs == {"bootstrap_30_1", "bootstrap_30_2", "inference_30", "coefficients_30"}
    assert read_files(results_copy, "tables/coefficients_30.csv") != original


def test_deleted_output_is_rebuilt(results_copy, results_directory):
    for name in ("tables/sample.tex", "data/smiles.parquet"):
        (results_copy / name).unlink()
    assert find_rerun_jobs(results_copy, "sample", "smiles") == {"sample", "pick_smiles", "smiles"}
    assert read_files(results_copy, "tables/sample.*") == read_files(results_directory, "tables/sample.*")


def test_edited_output_is_backed_up_and_rebuilt(results_copy, results_directory):
    edited = ["tables/sample.csv", "REPLICATION.md", "tables/fit_errors.csv"]
    for name in edited:
        (results_copy / name).write_text("edited")
    assert find_rerun_jobs(results_copy, "sample", "--", "--keep-going") == {"sample"}
    assert read_files(results_copy, "tables/sample.???") == read_files(results_directory, "tables/sample.*")
    backups = read_files(results_copy, "**/*.edited-*")
    assert {name.partition(".edited")[0]: text for name, text in backups.items()} == dict.fromkeys(
        edited[:2], b"edited"
    )
    assert (results_copy / edited[2]).read_text() == "edited"


def test_forcerun_accepts_job_name(results_copy):
    assert find_rerun_jobs(results_copy, "contest_30", "--", "--forcerun", "contest_30") == {"contest_30"}


def test_raw_files_are_compared_by_content(simulated, tmp_path):
    path, output_directory = tmp_path / "data/quotes.csv", tmp_path / "data/out"
    path.parent.mkdir()
    simulated.quotes[:3000].to_csv(path, index=False)
    run_cli("paper", "market", "--quotes", path.parent, "--out", output_directory)
    path.touch()
    moved_path = shutil.copy(path, tmp_path / "moved.csv")
    assert (
        find_rerun_jobs(output_directory, "market", "--quotes", path.parent)
        == find_rerun_jobs(output_directory, "market", "--quotes", moved_path)
        == set()
    )
    original = read_job_records(output_directory)["market"].outputs
    simulated.quotes[:2000].to_csv(path, index=False)
    os.utime(path, (0, 0))
    assert find_rerun_jobs(output_directory, "market", "--quotes", path) == {"market"}
    assert read_job_records(output_directory)["market"].outputs != original


def test_edited_figure_code_reruns_only_its_figure(results_copy, tmp_path):
    source_path = copy_checkout(tmp_path / "code") / "oilkernel/exhibits/topics/market.py"
    source_path.write_text(source_path.read_text().replace("Daily log return", "Return"))
    original = read_files(results_copy, "figures/prices.png")
    assert find_rerun_jobs(results_copy, "figures", cwd=tmp_path / "code") == {"prices"}
    assert read_files(results_copy, "figures/prices.png") != original


@pytest.mark.parametrize(
    "snakemake_args", [[], ["--persistence-backend", "db"], ["--rerun-triggers", "params", "input", "code"]]
)
def test_staleness_is_independent_of_profile_and_backend(snakemake_args, results_copy, tmp_path, monkeypatch):
    (tmp_path / "profile").mkdir()
    (tmp_path / "profile/config.yaml").write_text("rerun-triggers: mtime\n")
    monkeypatch.setenv("SNAKEMAKE_PROFILE", str(tmp_path / "profile"))
    shutil.rmtree(results_copy / ".snakemake")
    (results_copy / "tables/sample.csv").write_text("edited")
    args = ["sample", "contest_30", "--set=inference.level=0.1", "--", *snakemake_args]
    assert find_rerun_jobs(results_copy, *args) == {"sample", "rank_30", "contest_30"}
    assert find_rerun_jobs(results_copy, *args) == set()


def test_truncated_snakemake_metadata_is_ignored(results_copy):
    metadata_files = [path for path in (results_copy / ".snakemake/metadata").rglob("*") if path.is_file()]
    assert metadata_files
    for path in metadata_files:
        path.write_bytes(path.read_bytes()[:20])
    (results_copy / "tables/sample.tex").unlink()
    assert find_rerun_jobs(results_copy, "sample", "contest_30") == {"sample"}


def test_dry_run_leaves_modification_times_unchanged(results_copy):
    run_paper(results_copy, "sample")
    expected = (results_copy / "data/fits.parquet").stat().st_mtime_ns
    assert "fit_days" in run_paper(results_copy, "fits", "--set=fit.penalty=2", "--", "--dry-run").stdout
    assert (results_copy / "data/fits.parquet").stat().st_mtime_ns == expected


def test_exhibit_at_main_horizon_builds_in_new_directory(tmp_path):
    """Its arguments depend on the checkpoint."""
    run_paper(tmp_path, "robustness_table", "--set=robustness.variants=[holm]")
    assert "holm" in (tmp_path / "tables/robustness.csv").read_text()
