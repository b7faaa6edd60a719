"""Validation of user-supplied benchmark models, each given as a log score and a PIT for some forecast days."""

import numpy as np
import pandas as pd

from oilkernel.core.errors import InputError
from oilkernel.density.calibrations.registry import CALIBRATIONS
from oilkernel.forecasting.benchmarks import BENCHMARK_MODELS
from oilkernel.forecasting.inference import validate_forecast_count

RESERVED_MODEL_NAMES = frozenset({"calibrated", "risk_neutral", *BENCHMARK_MODELS, *CALIBRATIONS})
MAX_LOG_SCORE_DIFFERENCE = np.log(20)  # median, between two densities of the same log return
STRONG_CORRELATION, WEAK_CORRELATION = 0.8, 0.5  # Spearman; two models' PITs of one outcome correlate strongly


def select_user_forecasts(user_forecasts: pd.DataFrame, horizon: int, days: pd.DataFrame) -> list[pd.DataFrame]:
    """Return each user model's date, model, log_score, error and pit, at `horizon` and on `days`.

    `user_forecasts` is from `load_benchmark_forecasts`. `days` has date, finishes, and the risk-neutral score and
    log_density.
    """
    frames = []
    for name, forecasts in user_forecasts[user_forecasts["horizon"] == horizon].groupby("model", sort=False):
        model = str(name)
        if model in RESERVED_MODEL_NAMES:
            raise InputError(f"the model name '{model}' is reserved for a built-in model. Rename it in rivals.")
        matched = days[["date", "finishes", "log_density"]].merge(forecasts, on="date")
        validate_forecast_count(
            matched,
            f"the benchmark model '{model}'",
            f"Of its {len(forecasts):,} {horizon}-day forecasts, {len(matched):,} are dated on the evaluation days, "
            f"{days['date'].min():%Y-%m-%d} to {days['date'].max():%Y-%m-%d}.",
        )
        _validate_pit_alignment(forecasts, days, model)
        _validate_log_scores(matched, model)
        frames.append(matched[["date", "model", "log_score", "pit"]].assign(error=0.0))
    return frames


def validate_user_model_horizons(user_forecasts: pd.DataFrame, horizons: list[int]) -> None:
    """Raise InputError if a model has no forecast at any of `horizons`, instead of silently omitting it."""
    for model, model_horizons in user_forecasts.groupby("model", sort=False)["horizon"]:
        if not model_horizons.isin(horizons).any():
            raise InputError(
                f"the benchmark model '{model!s}' has horizon {model_horizons.iloc[0]}; expected "
                f"{' or '.join(map(str, horizons))}. Horizons are in calendar days."
            )


def _validate_pit_alignment(forecasts: pd.DataFrame, days: pd.DataFrame, model: str) -> None:
    """Reject PITs that are dated by the outcome's end date, or that are upper-tail probabilities."""

    def compute_rank_correlation(date_column: str) -> float:
        reference = days[[date_column, "score"]].set_axis(["date", "score"], axis=1)
        pairs = reference.merge(forecasts, on="date")[["score", "pit"]]
        return float(pairs.corr("spearman", min_periods=20).to_numpy()[0, 1])

    correlation = compute_rank_correlation("date")
    if correlation < WEAK_CORRELATION and compute_rank_correlation("finishes") > STRONG_CORRELATION:
        raise InputError(
            f"the pit values of the benchmark model '{model}' match the outcomes that end on its dates. Set date to "
            "the forecast origin, the day on which the forecast was made."
        )
    if correlation < -STRONG_CORRELATION:
        raise InputError(
            f"the pit values of the benchmark model '{model}' decrease with the outcome. pit must be the CDF at the "
            "outcome."
        )


def _validate_log_scores(matched: pd.DataFrame, model: str) -> None:
    """Reject log scores in other units or with the opposite sign; both would inflate the score differential."""
    definition = "log_score is the natural log of the density of the log return"
    median_difference = (matched["log_density"] - matched["log_score"]).median()
    pit_iqr = matched["pit"].quantile(0.75) - matched["pit"].quantile(0.25)
    if median_difference > MAX_LOG_SCORE_DIFFERENCE and 0.25 < pit_iqr < 0.75:
        raise InputError(
            f"log_score of the benchmark model '{model}' is a median of {median_difference:.1f} below the risk-neutral "
            f"density's, although its pit values are plausible. {definition}: for a density of percent returns, add "
            "log(100)."
        )
    if matched[["log_score", "log_density"]].corr("spearman").to_numpy()[0, 1] < -0.5:
        raise InputError(
            f"log_score of the benchmark model '{model}' is highest for the least probable outcomes. {definition}, so "
            "higher is better: if the column is a loss, change its sign."
        )
