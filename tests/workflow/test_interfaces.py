"""The workflow through make, plain Snakemake and a cluster executor."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from oilkernel.workflow.runner import select_slurm_args
from tests.market.factories import make_two_day_quotes
from tests.running import ROOT, read_files, read_job_records, run_cli, run_paper, run_snakemake


@pytest.mark.parametrize("target", ["contest_30", "contest_table"])
def test_plain_snakemake_builds_named_target(target, results_copy, results_directory, tmp_path):
    (results_copy / "tables/contest_30.csv").unlink()
    run_snakemake(results_copy, tmp_path, target)
    assert read_files(results_copy, "tables/*") == read_files(results_directory, "tables/*")


def test_cluster_results_equal_local_results(results_copy, results_directory, tmp_path, monkeypatch):
    (tmp_path / "env").symlink_to(sys.prefix)  # Snakemake's job scripts don't quote Python's path
    monkeypatch.setattr(sys, "executable", str(tmp_path / "env" / Path(sys.executable).relative_to(sys.prefix)))
    results_copy = results_copy.rename(results_copy.with_name("it's 100% a_b & #1"))
    submit_script = tmp_path / "submit"
    submit_script.write_text(f'#!/bin/sh\necho job >> "{tmp_path}/submitted"\nsh "$1" > /dev/null 2>&1 &\necho $!\n')
    submit_script.chmod(0o755)
    cluster_args = ["--executor", "cluster-generic", "--cluster-generic-submit-cmd", submit_script, "--jobs", "4"]
    assert "can't have $" in run_paper(tmp_path / "$HOME", "--", *cluster_args, expect_failure=True).stderr
    shard_options = ["--set=shards.fits=1", "--set=shards.bootstrap=3"]
    run_paper(
        results_copy, "coefficients_30", *shard_options, "--", *cluster_args, "--seconds-between-status-checks", "1"
    )
    assert len((tmp_path / "submitted").read_text().split()) == 5  # one fit, three bootstrap shards and the inference
    assert "bootstrap_30_3" in read_job_records(results_copy)
    assert read_files(results_copy, "tables/coefficients_30.*") == read_files(
        results_directory, "tables/coefficients_30.*"
    )


def test_make_passes_paths_without_shell_expansion(tmp_path):
    special_path = "a b/'c' \"d\" $HOME `e` 100%_&#"
    (tmp_path / "python").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    (tmp_path / "python").chmod(0o755)
    args = ["make", "-s", "-o", "ready", "-o", "latex", "paper", f"BIN={tmp_path}/python", f"QUOTES={special_path}"]
    environment = {"PATH": os.environ["PATH"]}
    process = subprocess.run(
        [*args, f"OUT={special_path}"], cwd=ROOT, env=environment, capture_output=True, text=True, check=True
    )
    assert process.stdout.splitlines() == ["-m", "oilkernel", "paper", "--quotes", special_path, "--out", special_path]


def test_missing_latex_builds_everything_but_pdf(results_copy):
    (results_copy / "report.pdf").unlink(missing_ok=True)
    (results_copy / "figures/prices.pdf").unlink()
    (results_copy / "report.tex").unlink()
    process = run_paper(results_copy, expect_failure=True, env={"PATH": str(Path(sys.executable).parent)})
    assert process.stderr.count("LaTeX is missing") == 2
    assert len(read_files(results_copy, "figures/prices.pdf", "report.*")) == 2


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("contest30", "Did you mean 'contest_30'"),
        ("public", "requires --prices and --index"),
        ("contest_7", "requires 7 in the setting horizons"),
    ],
)
def test_unknown_target_is_explained(target, message, tmp_path):
    assert message in run_paper(tmp_path / "out", target, expect_failure=True).stderr
    assert not (tmp_path / "out").exists()


def test_misspelled_public_target_gets_suggestion(tmp_path):
    for name in ("USO.csv", "OVX.csv"):
        (tmp_path / name).write_text("date,close")
    args = ["paper", "public_contst", "--prices", "USO.csv", "--index", "OVX.csv"]
    assert "Did you mean 'public_contest'" in run_cli(*args, cwd=tmp_path, expect_failure=True).stderr


def test_run_ignores_local_profile_and_needs_no_home_directory(tmp_path):
    make_two_day_quotes().to_csv(tmp_path / "q.csv")
    (tmp_path / "profiles/default").mkdir(parents=True)
    (tmp_path / "profiles/default/config.yaml").write_text("dry-run: true")
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path / "q.csv/home")}  # not even root can write there
    args = ["paper", "--quotes", "q.csv", "--out", "default", "--", "--until", "market"]
    assert "up to date" not in run_cli(*args, cwd=tmp_path, env=environment).stdout
    assert "up to date" in run_cli(*args, cwd=tmp_path, env=environment).stdout
    assert list(read_job_records(tmp_path / "default")) == ["market"]


def test_dag_output_is_valid_dot(results_copy):
    dot_source = run_paper(results_copy, "--", "--dag").stdout.strip()
    assert dot_source.startswith("digraph") and dot_source.endswith("}")
    assert "bootstrap" in dot_source


@pytest.mark.parametrize(("status", "expected"), [(1, ["--slurm-status-command", "squeue"]), (0, [])])
def test_slurm_without_accounting_uses_squeue(status, expected, tmp_path, monkeypatch):
    (tmp_path / "sacct").write_text(f"#!/bin/sh\nexit {status}\n")
    (tmp_path / "sacct").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert select_slurm_args([]) == expected
    assert select_slurm_args(["--slurm-status-command=sacct"]) == []


def test_run_reports_unreadable_rows(tmp_path):
    make_two_day_quotes().to_csv(tmp_path / "q.csv")
    (tmp_path / "r.csv").write_text("date,rate\n2023-03-10,4\n2023-03-13,#REF!\n2023-03-14,4\n")
    output = run_cli("paper", "market", "--quotes", "q.csv", "--rates", "r.csv", cwd=tmp_path).stdout
    assert "r.csv: unreadable rows dropped: 1 (row 3: column 'rate' has '#REF!'" in output
