"""Tests that each check passes on unmodified results and fails on modified ones."""

import re
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest

from oilkernel.regression.options import InferenceOptions
from oilkernel.runs.files import hash_file
from oilkernel.runs.manifest import read_manifest
from oilkernel.runs.storage import SkippedResult, save_result
from oilkernel.studies.findings import evaluate_hypotheses
from oilkernel.surface.heston_kou.model import HestonKouBatch
from oilkernel.verification.checks.comparison import compare_tables
from oilkernel.verification.context import CheckFailedError, VerificationContext
from oilkernel.verification.runner import CHECKS
from tests.running import copy_checkout, run_cli, run_paper


def run_check(name, directory, inputs_directory=None):
    return CHECKS[name](VerificationContext(directory, read_manifest(directory), inputs_directory))


def assert_check_fails(name, directory, message):
    with pytest.raises(CheckFailedError, match=message):
        run_check(name, directory)


def replace_in_file(path, pattern, replacement):
    text, match_count = re.subn(pattern, replacement, path.read_text(), count=1)
    assert match_count == 1
    path.write_text(text)


def test_verify_passes_unmodified_results(results_copy, results_directory):
    output = run_cli("verify", results_copy, "--against", results_directory).stdout
    skipped = re.findall(r"^SKIP  ([^:]+):", output, re.MULTILINE)
    assert skipped == ["raw inputs", "two periods", "two-period p-values", "null panels"]
    check_count = len(CHECKS) + 1  # --against adds one check
    assert (results_copy / "logs/verification.txt").read_text().count("PASS") == check_count - len(skipped)


def test_verify_detects_modified_table(results_copy, results_directory):
    replace_in_file(results_copy / "tables/contest_30.csv", r"(?m)^(calibrated,\d+),[^,]+", r"\1,9.5")
    process = run_cli("verify", results_copy, "--against", results_directory, expect_failure=True)
    assert "FAILED: outputs, LaTeX tables, report text, other folder" in process.stderr
    assert re.search(r"contest_30, row 1 \(calibrated\), mean_score: 9.5 against", process.stdout)


def test_checks_detect_modified_latex(results_copy):
    replace_in_file(results_copy / "tables/moments_30.tex", r"Volatility & \$\d", "Volatility & $99")
    assert_check_fails("LaTeX tables", results_copy, r"moments_30\.tex prints 99")
    replace_in_file(results_copy / "report.tex", r"(\\cell\{[^}]*\}\{\$)", r"\g<1>7")
    assert_check_fails("report text", results_copy, "prints 7")


def test_checks_detect_modified_fits_with_updated_digest(results_copy):
    path = results_copy / "data/fits.parquet"
    pd.read_parquet(path).eval("v0 = 1.001 * v0").to_parquet(path)
    assert_check_fails("outputs", results_copy, "fits.parquet has changed")
    manifest = read_manifest(results_copy)
    manifest.rules["fits"].outputs["data/fits.parquet"] = hash_file(path)
    (results_copy / "manifest.json").write_text(manifest.to_json())
    assert_check_fails("one run", results_copy, "built from an earlier data/fits.parquet")
    assert "mixes runs" in run_cli("archive", results_copy, expect_failure=True).stderr
    assert_check_fails("prices", results_copy, "pricing error")


@pytest.mark.parametrize(
    ("check", "name", "column"),
    [
        ("slopes", "tests_30", "slope"),
        ("specification curve", "specification_summary", "critical_value"),
        ("slopes", "location_dispersion_30", "se"),
        ("quantile fits", "coefficients_30", "coef"),
        ("kernel", "kernel_5", "kernel"),
        ("moments", "moments_30", "kurt"),
    ],
)
def test_checks_detect_scaled_column(check, name, column, results_copy):
    path = results_copy / f"data/{name}.parquet"
    pd.read_parquet(path).eval(f"{column} = 1.001 * {column}").to_parquet(path)
    assert_check_fails(check, results_copy, "deviates by")


@pytest.mark.parametrize(
    ("check", "name", "model", "column", "offset"),
    [
        ("forecasts", "daily_forecasts", "calibrated", "log_score", 0.001),
        ("forecasts", "daily_forecasts", "historical_kde", "pit", 0.001),
        ("GARCH forecasts", "daily_forecasts", "garch_t", "log_score", -1),
        ("contest table", "standings", "garch_t", "amisano_giacomini_p", 0.001),
        ("contest table", "standings", "risk_neutral", "berkowitz_lr3_p", 0.001),
        ("H1", "leads", "risk_neutral", "p_value", 0.001),
        ("H1", "leads", "risk_neutral", "verdict", "?"),
        ("no look-ahead", "wider_forecasts", "power", "log_score", 0.01),
    ],
)
def test_checks_detect_modified_forecast_results(check, name, model, column, offset, results_copy):
    path = results_copy / f"data/{name}_30.parquet"
    frame = pd.read_parquet(path)
    frame.loc[frame["model"] == model, column] += offset
    frame.to_parquet(path)
    assert_check_fails(check, results_copy, "H1" if column == "verdict" else "deviates by")


def test_verdicts_check_detects_inconsistent_verdict(results_copy):
    path = results_copy / "data/findings_30.parquet"
    pd.read_parquet(path).assign(verdict="holds").to_parquet(path)
    assert_check_fails("verdicts", results_copy, r"has p = 0\.\d+; data/findings_30.parquet has 0\.\d+, 'holds'")


@pytest.mark.parametrize(
    ("column", "value"), [("assessment", "robust"), ("signs", "low -"), ("choices", "Data-driven blocks")]
)
def test_assessments_check_detects_modified_summary(column, value, results_copy):
    path = results_copy / "data/survival.parquet"
    pd.read_parquet(path).assign(**{column: value}).to_parquet(path)
    assert_check_fails("assessments", results_copy, f"{column} of H")


def test_verdicts_check_ignores_skipped_variant(results_copy):
    save_result(SkippedResult("too short"), results_copy / "data/variants/hindsight/findings_30.parquet")
    assert "in 3 files" in run_check("verdicts", results_copy)


def test_verdicts_check_recomputes_holm_correction(results_copy):
    manifest = read_manifest(results_copy)
    manifest.rules["findings_30"].settings["inference"]["correction"] = "holm"
    (results_copy / "manifest.json").write_text(manifest.to_json())
    assert_check_fails("verdicts", results_copy, "has p = 1;")
    inputs = (
        pd.read_parquet(results_copy / f"data/{name}_30.parquet") for name in ("daily_forecasts", "shape", "tests")
    )
    evaluate_hypotheses(*inputs, InferenceOptions(correction="holm")).to_parquet(
        results_copy / "data/findings_30.parquet"
    )
    assert "follow from" in run_check("verdicts", results_copy)


def test_quantile_fits_check_detects_shifted_draws(results_copy):
    path = results_copy / "data/shards/draws_30_2.npy"
    np.save(path, np.roll(np.load(path), 1, axis=1))
    assert_check_fails("quantile fits", results_copy, "in resample")


def test_density_checks_detect_incorrect_pdf(results_directory, monkeypatch):
    original_pdf = HestonKouBatch.pdf
    monkeypatch.setattr(HestonKouBatch, "pdf", lambda batch, maturity, x: original_pdf(batch, maturity, x - 0.002))
    assert_check_fails("martingale", results_directory, r"E\[S / F\]")
    monkeypatch.setattr(HestonKouBatch, "pdf", lambda *arguments: 1.001 * original_pdf(*arguments))
    assert_check_fails("densities", results_directory, "mass")


def test_verify_detects_injected_look_ahead(results_copy, tmp_path):
    """The same faulty code builds and verifies the results, so only truncating the raw data exposes the fault."""
    checkout = copy_checkout(tmp_path / "code")
    replace_in_file(checkout / "oilkernel/density/training_sample.py", r'(realized_counts = .*)"finishes"', r'\1"date"')
    run_paper(results_copy, "forecast_30", cwd=checkout)
    output = run_cli("verify", results_copy, cwd=checkout, expect_failure=True).stdout
    assert re.search(r"FAIL  no look-ahead:.*\s+the calibrated log score", output)


@pytest.mark.slow
def test_archive_withholds_raw_file_and_check_detects_its_modification(simulated, tmp_path):
    quotes_path, output_directory = tmp_path / "out/licensed.csv", tmp_path / "out"
    output_directory.mkdir()
    simulated.quotes[:5000].assign(ticker="OIL").to_csv(quotes_path, index=False)
    run_cli("paper", "surfaces", "--quotes", quotes_path, "--out", output_directory)
    run_cli("archive", output_directory)
    with zipfile.ZipFile(output_directory / "replication.zip") as archive:
        archive.extractall(tmp_path / "unpacked")
    (archive_root,) = (tmp_path / "unpacked").iterdir()
    assert [path.name for path in archive_root.glob("results/**/*.parquet")] == ["fits.parquet"]
    assert not list(archive_root.rglob("licensed.csv"))
    for name in [
        "Makefile",
        "ext/pricing.pyx",
        "oilkernel/cli/main.py",
        "results/tables/sample.csv",
        "results/logs/fits.log",
    ]:
        assert (archive_root / name).is_file()
    assert "the archive withholds" in run_cli("verify", archive_root / "results").stdout

    moved_path = shutil.move(quotes_path, tmp_path / "unpacked")
    assert run_check("raw inputs", output_directory, tmp_path / "unpacked") == "1 files match the manifest"
    replace_in_file(shutil.copy(moved_path, quotes_path), "OIL", "GAS")
    assert_check_fails("raw inputs", output_directory, r"licensed\.csv has changed")


def test_compare_tables_applies_tolerance_by_column(tmp_path):
    rows = {"base": "10,0.500,0.04", "near": "10,0.5001,0.044", "count": "11,0.5,0.04", "p": "10,0.5,0.05"}
    for name, row in rows.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "t.csv").write_text(f"days,mean,adf_p\n{row}\n")
    assert compare_tables(tmp_path / "base", tmp_path / "near").startswith("3 cells")
    for name in ("count", "p"):
        with pytest.raises(CheckFailedError, match=f"{name}(-value)? tolerance"):
            compare_tables(tmp_path / "base", tmp_path / name)


@pytest.mark.parametrize(
    ("check", "name", "column"),
    [("H2", "shape", "p_value"), ("H2", "shape", "power_w"), ("moments", "moments", "extrapolated_m4")],
)
def test_checks_detect_altered_monotonicity_test_and_coverage(results_copy, check, name, column):
    path = results_copy / f"data/{name}_30.parquet"
    frame = pd.read_parquet(path)
    frame.assign(**{column: frame[column] + 0.01}).to_parquet(path)
    assert_check_fails(check, results_copy, column)
