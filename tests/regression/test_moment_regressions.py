"""Tests of the regressions with controls and non-default settings, from the CLI and from Python."""

import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest

import oilkernel
from oilkernel.runs.manifest import read_manifest
from oilkernel.verification.checks import regressions
from oilkernel.verification.context import CheckFailedError, VerificationContext
from tests.running import SMALL_SETTINGS, run_cli, run_paper

pytestmark = pytest.mark.slow

CONTROL_NAMES = ["volume_0", "a&b $1"]
REGRESSION_SETTINGS = {"lags": 1, "start": "2020-03-02"}
INFERENCE_SETTINGS = {"break_date": "2020-08-17", "correction": "holm", "critical_values": "pointwise"}
BOOTSTRAP_SETTINGS = SMALL_SETTINGS["bootstrap"] | {"block": 10}


@pytest.fixture(scope="module")
def controls():
    wednesdays = pd.date_range("2019-01-02", "2020-12-31", freq="7D")
    return pd.DataFrame(np.random.default_rng(0).normal(size=(len(wednesdays), 2)).round(3), wednesdays, CONTROL_NAMES)


@pytest.fixture(scope="module")
def output_directory(controls, tmp_path_factory):
    directory = tmp_path_factory.mktemp("regressions")
    controls.to_csv(directory / "controls.csv", index_label="date")
    groups = {"regression": REGRESSION_SETTINGS, "inference": INFERENCE_SETTINGS, "bootstrap": BOOTSTRAP_SETTINGS}
    settings = [f"--set={group}.{key}={value}" for group, values in groups.items() for key, value in values.items()]
    targets = ["coefficients_30", "period_tests_30", "regression_sample_30", "verdicts_30"]
    run_paper(directory / "results", *targets, "--controls", directory / "controls.csv", "--cores=1", *settings)
    return directory / "results"


@pytest.fixture(scope="module")
def densities(market, fits):
    return oilkernel.daily_densities(market, fits)


@pytest.fixture(scope="module")
def result(densities, controls):
    return oilkernel.moment_regressions(
        densities, controls, threads=2, **REGRESSION_SETTINGS, **INFERENCE_SETTINGS, **BOOTSTRAP_SETTINGS
    )


def test_python_api_matches_workflow(result, output_directory):
    saved_run = oilkernel.open_run(output_directory)
    for name in ("design", "coefficients", "tests", "effects", "periods"):
        pd.testing.assert_frame_equal(getattr(result, name), saved_run.data(f"{name}_30"), atol=1e-7)
    pd.testing.assert_frame_equal(result.sample, saved_run.table("regression_sample_30").drop(columns="data"))
    stored = saved_run.table("verdicts_30").fillna({"signs": "", "effect": ""})
    verdicts = result.verdicts.merge(stored, on=["hypothesis", "moment", "verdict", "signs", "effect"])
    assert len(verdicts) == len(result.verdicts) == 24
    pd.testing.assert_series_equal(verdicts["slope_mid_x"], verdicts["slope_mid_y"], check_names=False)
    assert result.tests[["first_day", "last_day"]].iloc[0].tolist() == ["2020-03-02", "2021-01-13"]


def test_control_names_are_escaped_in_table(output_directory):
    assert set(CONTROL_NAMES) < set(oilkernel.open_run(output_directory).table("coefficients_30")["term"])
    assert (output_directory / "tables/coefficients_30.tex").read_text().count("\na\\&b \\$1 & ") == 3


def test_archive_relocates_controls(output_directory, tmp_path):
    run_cli("archive", output_directory, "--to", tmp_path / "archive.zip")
    (archive_root,) = zipfile.Path(tmp_path / "archive.zip").iterdir()
    assert "controls:\n  - ../inputs/controls.csv" in (archive_root / "results/settings.used.yaml").read_text()


def test_check_reports_control_coverage(output_directory):
    process = run_cli(
        "check",
        "--quotes",
        output_directory / "raw/quotes.parquet",
        "--prices",
        output_directory / "raw/prices.csv",
        "--controls",
        output_directory.parent / "controls.csv",
        "--set=sample.start=2021-01-04",
    )
    assert "a&b $1: a recent value on 8 of the quotes' 19 days" in process.stdout


def test_result_supports_repr_to_frame_and_plot(result):
    assert all(text in repr(result) for text in ("simulated data", "no recent value of volume_0", "H7_own_lag"))
    assert result.to_frame().shape == (3 * 12 * 19, 5)
    assert len(oilkernel.plot(result).axes) == 6


def test_moment_regressions_rejects_invalid_arguments(densities):
    with pytest.raises(oilkernel.InputError, match="did you mean 'lags'"):
        oilkernel.moment_regressions(densities, lag=3)
    with pytest.raises(oilkernel.InputError, match="result of daily_densities"):
        oilkernel.moment_regressions(densities.moments)


@pytest.mark.parametrize(
    ("check", "name", "column"),
    [
        (regressions.check_design_rows, "design", "a&b $1"),
        (regressions.check_design_rows, "design", "skew_1"),
        (regressions.check_quantile_fits, "coefficients", "coef"),
        (regressions.check_p_values, "tests", "p_value"),
        (regressions.check_p_values, "tests", "corrected_p"),
        (regressions.check_period_coefficients, "periods", "after"),
        (regressions.check_period_p_values, "periods", "p_value"),
    ],
)
def test_verification_passes_results_and_fails_modified_copies(check, name, column, output_directory, tmp_path):
    data_directory = shutil.copytree(output_directory / "data", tmp_path / "data")
    context = VerificationContext(tmp_path, read_manifest(output_directory))
    check(context)
    frame = pd.read_parquet(data_directory / f"{name}_30.parquet")
    frame.assign(**{column: frame[column] + 0.05}).to_parquet(data_directory / f"{name}_30.parquet")
    with pytest.raises(CheckFailedError):
        check(context)
