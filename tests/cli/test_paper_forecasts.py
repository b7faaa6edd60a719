"""Tests of the forecast evaluation's rules, through the `paper` command."""

import pandas as pd

import oilkernel
from oilkernel.forecasting.options import ForecastEvaluationOptions
from oilkernel.runs.manifest import read_manifest
from oilkernel.runs.storage import save_result
from oilkernel.settings import Settings
from oilkernel.verification.checks.forecasts import check_evaluation_table, check_h1_verdict
from oilkernel.verification.context import VerificationContext
from oilkernel.workflow.steps.forecasting import forecast_benchmarks
from tests.running import SMALL_SETTINGS, run_paper


def test_python_api_matches_workflow(simulated, tmp_path):
    files = {kind: tmp_path / f"{kind}.csv" for kind in ("quotes", "prices", "rates")}
    for kind, path in files.items():
        save_result(getattr(simulated, kind), path)
    market = oilkernel.load_market(**files)
    densities = oilkernel.daily_densities(market, oilkernel.calibrate(market), 14, "beta")
    days = densities.scores.dropna(subset="outcome")[::2]
    user_forecasts = days[["date"]].assign(horizon=14, model="=50% & $1", log_score=days["log_density"] - 0.5, pit=0.25)
    user_forecasts.to_csv(tmp_path / "rivals.csv", index=False)
    evaluation = oilkernel.forecast_contest(densities, user_forecasts, **SMALL_SETTINGS["contest"])

    file_options = [f"--{kind}={path}" for kind, path in (files | {"rivals": tmp_path / "rivals.csv"}).items()]
    run_paper(
        tmp_path / "out",
        "wider_contest",
        "leads_14",
        *file_options,
        "--set=horizons=[14]",
        "--set=calibration.method=beta",
    )
    run = oilkernel.open_run(tmp_path / "out")
    expected_frames = {
        "daily_forecasts_14": evaluation.daily,
        "standings_14": evaluation.standings,
        "leads_14": evaluation.h1.to_frame(),
        "wider_standings_14": evaluation.wider,
    }
    for name, frame in expected_frames.items():
        pd.testing.assert_frame_equal(run.data(name), frame, check_dtype=False, rtol=1e-9, obj=name)
    assert r"=50\% \& \$1" in (tmp_path / "out/tables/leads_14.tex").read_text()
    context = VerificationContext(tmp_path / "out", read_manifest(tmp_path / "out"))
    assert "4 score differentials" in check_h1_verdict(context)
    assert "22 means" in check_evaluation_table(context)


def test_calibration_variant_reuses_main_benchmarks(results_directory):
    outputs = [path for path in read_manifest(results_directory).outputs if "/hindsight/" in path]
    assert "data/variants/hindsight/daily_forecasts_30.parquet" in outputs
    assert not [path for path in outputs if "benchmarks" in path]


def test_variant_reuses_main_benchmarks_only_for_equal_outcomes(market, fits):
    scores, options = oilkernel.daily_densities(market, fits).scores.tail(60), ForecastEvaluationOptions(paths=100)
    main_results = {
        "scores": scores,
        "benchmarks": forecast_benchmarks(Settings(contest=options), 30, scores, market.prices),
    }
    assert (
        forecast_benchmarks(Settings(contest=options), 30, scores.assign(score=0.0), market.prices, main_results)
        is main_results["benchmarks"]
    )
    for other_scores in (scores[1:], scores.assign(outcome=scores["outcome"] + 0.01)):
        expected = forecast_benchmarks(Settings(contest=options), 30, other_scores, market.prices)
        pd.testing.assert_frame_equal(
            forecast_benchmarks(Settings(contest=options), 30, other_scores, market.prices, main_results), expected
        )
