"""Tests of H1 on simulated data, in pairs that differ in one parameter."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from oilkernel.density.calibrations.registry import CalibrationOptions
from oilkernel.density.options import ScoreOptions, TrainingSampleOptions
from oilkernel.forecasting.benchmarks import compute_benchmark_forecasts
from oilkernel.forecasting.forecasts import compute_daily_forecasts
from oilkernel.forecasting.inference import compute_mean_overlap, get_nonoverlapping_subsamples
from oilkernel.forecasting.options import ForecastEvaluationOptions
from oilkernel.forecasting.ranking import evaluate_h1
from oilkernel.studies.monte_carlo.design import apply_ar1_filter, compute_overlapping_sums
from oilkernel.studies.public import compute_lognormal_scores


@pytest.mark.slow
def test_h1_holds_only_if_informative_options_are_mispriced():
    generator, dates = np.random.default_rng(0), pd.bdate_range("2010-01-04", periods=1500)
    volatility = 0.3 * np.exp(0.6 * apply_ar1_filter(generator.standard_normal(len(dates)), 0.9))
    returns = volatility / np.sqrt(261) * generator.standard_normal(len(dates))
    prices = pd.DataFrame({"date": dates, "adjusted": np.exp(returns.cumsum())})
    future_volatility = 100 * np.sqrt(pd.Series(volatility**2).rolling(5).mean().shift(-5).ffill())

    def compute_scores(markup):
        return compute_lognormal_scores(
            pd.DataFrame({"date": dates, "vol": markup * future_volatility}), prices, 7, ScoreOptions()
        )

    benchmarks = compute_benchmark_forecasts(compute_scores(1), prices, 7, ForecastEvaluationOptions(paths=200), 0)
    overpriced, fairly_priced = (
        evaluate_h1(
            compute_daily_forecasts(
                compute_scores(markup), benchmarks, 7, TrainingSampleOptions(), CalibrationOptions(), 1e-10
            ),
            0.05,
        )
        for markup in (1.6, 1)
    )
    assert (overpriced.verdict, fairly_priced.verdict) == ("holds", "does not hold")
    assert (fairly_priced.leads["lead"] > 0).tolist() == [False, True, True]


Z = compute_overlapping_sums(np.random.default_rng(3).standard_normal(3020))
DAYS = pd.DataFrame({"date": np.arange(3000), "finishes": np.arange(3000) + 21})


def make_forecasts(*benchmark_scores, scores=Z):
    """Return forecasts of the correct calibrated density, and of one benchmark for each array of log scores."""
    models = {"calibrated": norm.logpdf(Z)} | dict(enumerate(benchmark_scores))
    return pd.concat(DAYS.assign(model=name, log_score=log_score, score=scores) for name, log_score in models.items())


@pytest.mark.parametrize(
    ("second_benchmark", "verdict"),
    [
        (norm.logpdf(Z, 0, 1.8), "holds"),
        (norm.logpdf(Z) - 0.01 + (Z - Z.mean()), "leads, not significantly"),
        (norm.logpdf(Z) + 0.01 + (Z - Z.mean()), "does not hold"),
    ],
)
def test_h1_verdict_depends_on_best_benchmark(second_benchmark, verdict):
    h1 = evaluate_h1(make_forecasts(norm.logpdf(Z, 1), second_benchmark), 0.05)
    assert (h1.verdict, h1.holds) == (verdict, verdict == "holds")


@pytest.mark.parametrize("scores", [Z + 0.6, 0.6 * Z, (Z**2 - 1) / np.sqrt(2)], ids=["biased", "wide", "skewed"])
def test_h1_fails_if_any_calibration_test_rejects(scores):
    assert evaluate_h1(make_forecasts(norm.logpdf(Z, 1), scores=scores), 0.05).verdict == "does not hold"


@pytest.mark.parametrize(("biased_count", "verdict"), [(5, "holds"), (12, "does not hold")])
def test_h1_uses_majority_of_subsamples(biased_count, verdict):
    is_biased = DAYS["date"] % 21 < biased_count
    forecasts = make_forecasts(norm.logpdf(Z, 1) + 0.7 * (DAYS["date"] % 21 == 0), scores=Z + is_biased)
    assert evaluate_h1(forecasts, 0.05).verdict == verdict


def test_h1_accounts_for_overlap():
    differential = 0.1 + Z - Z.mean()
    assert differential.mean() / differential.std() * np.sqrt(len(differential)) > 5
    assert evaluate_h1(make_forecasts(norm.logpdf(Z) - differential), 0.05).verdict == "leads, not significantly"


def test_subsamples_cover_every_offset_without_overlap():
    subsamples = get_nonoverlapping_subsamples(DAYS)
    assert [indices[0] for indices in subsamples] == list(range(21))
    assert {step for indices in subsamples for step in np.diff(indices)} == {21}
    assert (compute_mean_overlap(DAYS), compute_mean_overlap(DAYS.iloc[subsamples[3]])) == pytest.approx(
        (21, 1), abs=0.1
    )
