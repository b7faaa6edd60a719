"""Tests that the settings files and results directories of earlier releases load, verify and rebuild in place."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import trapezoid

from oilkernel import InputError, open_run
from oilkernel.core.errors import ShortSampleError
from oilkernel.runs.layout import PENDING_RECORDS_DIRECTORY
from oilkernel.runs.manifest import read_manifest
from oilkernel.runs.migrations import RESULTS_FORMAT
from oilkernel.runs.storage import load_result
from oilkernel.settings import load_settings
from tests.running import run_cli

RELEASE_0_1_0 = Path(__file__).parent / "fixtures/release_0_1_0"
RELEASE_0_2_0 = Path(__file__).parent / "fixtures/release_0_2_0"


@pytest.fixture
def results_0_1_0(tmp_path):
    """The results in an archive of a simulated run, which withholds the raw data."""
    shutil.unpack_archive(RELEASE_0_1_0 / "results.zip", tmp_path)
    return tmp_path


@pytest.fixture
def results_0_2_0(tmp_path):
    """A run with a user's rule and a skipped variant. Its raw files have moved to the parent directory."""
    shutil.unpack_archive(RELEASE_0_2_0 / "results.zip", tmp_path)
    return tmp_path / "results"


def find_passed_checks(directory, *options):
    return set(re.findall(r"^PASS  ([^:]+):", run_cli("verify", directory, *options).stdout, re.MULTILINE))


def assert_day_matches_stored_moments(run):
    assert run.table("moments_30")["mean"][0] == pytest.approx(run.data("moments_30")["vol"].mean())
    last_row = run.data("moments_30").iloc[-1]
    frame = replace(run.day(last_row["date"]), flat_tails=False).to_frame()
    x, density = frame["log_return"], frame["physical"] / trapezoid(frame["physical"], frame["log_return"])
    variance = trapezoid(x**2 * density, x) - trapezoid(x * density, x) ** 2
    assert 100 * np.sqrt(variance * 365 / 30) == pytest.approx(last_row["vol"], rel=1e-4)


def test_release_0_1_0_settings_load():
    settings = load_settings(RELEASE_0_1_0 / "settings.yaml")
    assert (settings.pool.min_scores, str(settings.simulation.start)) == (60, "2025-04-01")


def test_release_0_2_0_settings_load(results_0_2_0):
    settings = load_settings(RELEASE_0_2_0 / "settings.yaml")
    assert (settings.calibration.method, settings.files.quotes) == ("shrunk", ["/srv/study/quotes.csv"])
    assert settings == read_manifest(results_0_2_0).settings


def test_release_0_1_0_results_open(results_0_1_0):
    assert_day_matches_stored_moments(open_run(results_0_1_0))


def test_release_0_2_0_results_open(results_0_2_0):
    run = open_run(results_0_2_0)
    assert_day_matches_stored_moments(run)
    assert "contest_30" in run.to_frame()["name"].tolist()
    assert run.manifest.rules["table_length"].call is None
    with pytest.raises(ShortSampleError):
        load_result(results_0_2_0 / "data/variants/long_blocks/findings_30.parquet")


@pytest.mark.slow
def test_release_0_1_0_results_verify(results_0_1_0):
    assert {"outputs", "one run", "moments"} <= find_passed_checks(results_0_1_0)


@pytest.mark.slow
def test_release_0_2_0_results_verify(results_0_2_0):
    passed = find_passed_checks(results_0_2_0, "--inputs", results_0_2_0.parent)
    assert {"outputs", "one run", "raw inputs", "p-values", "moments", "H1", "verdicts", "no look-ahead"} <= passed


@pytest.mark.slow
def test_release_0_1_0_results_rebuild_in_place(results_0_1_0):
    expected_means = list(open_run(results_0_1_0).table("moments_30")["mean"])
    # An archive omits the job records that release 0.1.0 kept in the directory, so restore them in its format.
    legacy_manifest = json.loads((results_0_1_0 / "manifest.json").read_bytes())
    (records_directory := results_0_1_0 / PENDING_RECORDS_DIRECTORY).mkdir(parents=True)
    for name, record in legacy_manifest["rules"].items():
        record["code"] = dict(legacy_manifest["code"][index] for index in record["code"])
        (records_directory / f"{name}.{record['fingerprint']}.json").write_text(json.dumps(record))
    run_cli("paper", "moments_30", "--config", results_0_1_0 / "settings.used.yaml", "--out", results_0_1_0)
    assert list(open_run(results_0_1_0).table("moments_30")["mean"]) == pytest.approx(expected_means, rel=0.01)
    assert "fits_1" not in read_manifest(results_0_1_0).rules
    assert not list(results_0_1_0.rglob("*.edited-*"))
    assert "one run" in find_passed_checks(results_0_1_0)


@pytest.mark.slow
def test_release_0_2_0_results_rebuild_in_place(results_0_2_0):
    tables = ["moments_30", "contest_30", "verdicts_30"]
    # The column `claim` is prose, which later releases reword.
    expected = {name: open_run(results_0_2_0).table(name).drop(columns="claim", errors="ignore") for name in tables}
    file_options = [f"--{kind}={results_0_2_0.parent / kind}.csv" for kind in ("quotes", "prices")]
    config_path = results_0_2_0 / "settings.used.yaml"
    arguments = ["paper", *tables, "compare_variants", "--config", config_path, *file_options, "--out", results_0_2_0]
    run_cli(*arguments)
    for name in tables:
        rebuilt = open_run(results_0_2_0).table(name)[expected[name].columns]  # later releases may add columns
        pd.testing.assert_frame_equal(rebuilt, expected[name], rtol=1e-3, atol=2e-4)
    assert not list(results_0_2_0.rglob("*.edited-*"))
    # This workflow does not define the user's rule, so its output is kept, and is outdated until the user deletes it.
    assert read_manifest(results_0_2_0).outdated == ["table_length"]
    (results_0_2_0 / "notes/table_length.txt").unlink()
    run_cli(*arguments)
    assert {"outputs", "one run", "raw inputs", "verdicts", "no look-ahead"} <= find_passed_checks(results_0_2_0)


def test_open_run_reports_missing_items(results_0_1_0):
    run = open_run(results_0_1_0)
    with pytest.raises(InputError, match="The nearest is on 2026-01-02"):
        run.day("2026-01-03")
    with pytest.raises(InputError, match="has no physical density"):
        run.day("2025-04-01").physical(0)
    with pytest.raises(InputError, match=r"has no contest_30\. It has: moments_30"):
        run.table("contest_30")
    with pytest.raises(InputError, match="not a results directory"):
        open_run(results_0_1_0 / "data")


def test_open_run_rejects_newer_format(tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps({"oilkernel_format": RESULTS_FORMAT + 1}))
    with pytest.raises(InputError, match="newer release"):
        open_run(tmp_path)
