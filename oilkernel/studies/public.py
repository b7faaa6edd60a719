"""The study on public data, where a volatility index replaces the option quotes."""

from datetime import date

import numpy as np
import pandas as pd
from scipy.special import ndtr

from oilkernel.density.kde import compute_normal_log_pdf
from oilkernel.density.options import ScoreOptions
from oilkernel.density.scores import assign_scores, build_outcomes
from oilkernel.forecasting.benchmarks import compute_benchmark_forecasts
from oilkernel.forecasting.options import ForecastEvaluationOptions

TRAINING_WINDOW_LENGTHS = (1000, 500, 250, 125)  # trading days


def compute_lognormal_scores(
    index: pd.DataFrame, prices: pd.DataFrame, horizon: int, options: ScoreOptions
) -> pd.DataFrame:
    """Score the outcomes against a driftless lognormal with the volatility of `index`; its SD is the column `sd`."""
    outcomes = build_outcomes(index["date"], prices, horizon, options)
    sd = index["vol"].to_numpy() / 100 * np.sqrt(outcomes["maturity"].to_numpy())
    z = np.nan_to_num(outcomes["outcome"].to_numpy()) / sd + sd / 2
    return assign_scores(outcomes, ndtr(z), compute_normal_log_pdf(z) - np.log(sd), options.clip).assign(sd=sd)


def compare_training_windows(
    forecasts: pd.DataFrame,
    scores: pd.DataFrame,
    prices: pd.DataFrame,
    start: date,
    horizon: int,
    options: ForecastEvaluationOptions,
    seed: int,
) -> pd.DataFrame:
    """Summarize the benchmark models' log scores for each training window, with and without their lowest score.

    A model trained only on prices from `start` cannot forecast the first days, so it has fewer forecasts.
    """
    days = scores[scores["date"].isin(forecasts.loc[forecasts["model"] == "calibrated", "date"])]
    windows: dict[str, tuple[pd.DataFrame, int | None]] = {
        "all_prices": (prices, None),
        "since_start": (prices[prices["date"] >= pd.Timestamp(start)], None),
        **{f"{length}_days": (prices, length) for length in TRAINING_WINDOW_LENGTHS},
    }
    rows = []
    for window, (training_prices, length) in windows.items():
        window_options = options.model_copy(update={"training_days": length})
        benchmarks = compute_benchmark_forecasts(days, training_prices, horizon, window_options, seed)
        log_scores = benchmarks.pivot(index="date", columns="model", values="log_score").dropna()
        if len(log_scores) > 2:
            rows += [
                {"model": model, "window": window} | _summarize_log_scores(column)
                for model, column in log_scores.items()
            ]
    return pd.DataFrame(rows).sort_values("model", kind="stable", ignore_index=True)


def _summarize_log_scores(log_scores: pd.Series) -> dict[str, object]:
    trimmed = log_scores.drop(log_scores.idxmin())
    return {
        "forecasts": len(log_scores),
        "mean_score": log_scores.mean(),
        "sd_score": log_scores.std(),
        "worst_score": log_scores.min(),
        "worst_month": f"{log_scores.idxmin():%Y-%m}",
        "mean_without_worst": trimmed.mean(),
        "sd_without_worst": trimmed.std(),
    }
