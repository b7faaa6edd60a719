"""Killed runs, full disks, concurrent runs and the user's own files."""

import os
import resource
import signal
import subprocess
import time

import psutil
import pytest

from tests.running import (
    build_command,
    build_paper_args,
    read_files,
    read_job_records,
    read_log_times,
    run_cli,
    run_paper,
)

RESULT_PATTERNS = "tables/*", "figures/*", "report.*"


def start_and_wait_for_logs(output_directory, log_count, *args):
    process = subprocess.Popen(
        build_command(*build_paper_args(output_directory, *args, full_build=True)), stdout=subprocess.DEVNULL
    )
    while len(read_log_times(output_directory)) < log_count:
        assert process.poll() is None
        time.sleep(0.02)
    return process


def test_rerun_after_full_disk_and_sigkill_gives_identical_bytes(results_directory, tmp_path):
    """The core count, the shard counts and the directory differ from the reference run too."""
    output_directory, args = tmp_path / "out", ["--set=shards.fits=3", "--set=shards.bootstrap=1"]

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    assert (
        "File too large"
        in run_paper(output_directory, *args, full_build=True, expect_failure=True, preexec_fn=limit_file_size).stderr
    )
    assert not (output_directory / "raw/quotes.parquet").exists()
    for log_count in (3, 40):
        process = start_and_wait_for_logs(output_directory, log_count, *args, "--cores=1")
        assert "in use by another run" in run_paper(output_directory, expect_failure=True).stderr
        workers = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        process.wait()
        for worker in psutil.wait_procs(workers, timeout=5)[1]:
            assert worker.status() == psutil.STATUS_ZOMBIE
    run_paper(output_directory, *args, full_build=True)
    assert read_files(output_directory, *RESULT_PATTERNS) == read_files(results_directory, *RESULT_PATTERNS)
    assert not list(output_directory.glob(".oilkernel/scratch/*"))


def test_sigint_exits_with_status_130(tmp_path):
    args = build_command(*build_paper_args(tmp_path))
    with subprocess.Popen(args, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, process_group=0) as process:
        next(line for line in process.stdout if "Fitting" in line)
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate(timeout=60)[1] == "oilkernel: interrupted\n"
    assert process.returncode == 130


@pytest.mark.parametrize("name", ["tables/sample.csv", "report.tex", "manifest.json", "logs/market.log"])
def test_unrecorded_file_is_not_overwritten(name, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    assert name in run_paper(tmp_path, expect_failure=True).stderr
    assert (tmp_path / name).read_text() == "mine"


def test_dropping_variant_deletes_only_its_files(results_copy):
    user_files = ["notes.txt", "tables/mine.csv", "data/variants/hindsight/mine.parquet"]
    for name in user_files:
        (results_copy / name).write_text("mine")
    (results_copy / "data/variants/hindsight/tests_30.parquet").write_text("edited")
    run_paper(results_copy, "report_text", "--set=robustness.variants=[automatic_blocks]")
    assert read_files(results_copy, *user_files) == dict.fromkeys(user_files, b"mine")
    assert [path.name for path in results_copy.glob("data/variants/hindsight/*.parquet")] == ["mine.parquet"]
    assert list(read_files(results_copy, "data/variants/hindsight/*.edited-*").values()) == [b"edited"]
    assert not any("hindsight" in name for name in read_job_records(results_copy))


def test_simulated_run_does_not_replace_observed_results(simulated, tmp_path):
    simulated.quotes[:3000].to_csv(tmp_path / "quotes.csv", index=False)
    args = ["--quotes", tmp_path / "quotes.csv", "--out", tmp_path / "out"]
    error_message = run_cli("paper", *args, expect_failure=True).stderr
    assert "needs at least 494 usable days" in error_message
    assert "oilkernel paper surfaces" in error_message
    assert "logs/enough_days_" in error_message
    assert "your own quotes" in run_paper(tmp_path / "out", expect_failure=True).stderr
