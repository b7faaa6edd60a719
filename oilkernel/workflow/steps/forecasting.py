"""Steps that evaluate the density forecasts."""

from pathlib import Path

lazy from pandas import DataFrame

from oilkernel.settings import Settings
from oilkernel.workflow.steps.registry import register_step
lazy from oilkernel.forecasting.benchmarks import compute_benchmark_forecasts, select_forecast_days
lazy from oilkernel.forecasting.forecasts import compute_all_calibration_forecasts, compute_daily_forecasts
lazy from oilkernel.forecasting.model_comparison import compare_forecast_models
lazy from oilkernel.forecasting.ranking import rank_forecasts
lazy from oilkernel.forecasting.user_models import validate_user_model_horizons
lazy from oilkernel.market.readers.series import load_benchmark_forecasts


@register_step("data", "horizons")
def read_user_forecasts(settings: Settings, rivals: list[Path]) -> DataFrame:
    """Read the forecasts of the user's own models."""
    forecasts = load_benchmark_forecasts(rivals, settings.data)
    validate_user_model_horizons(forecasts, settings.horizons)
    return forecasts


@register_step("contest", "seed")
def forecast_benchmarks(
    settings: Settings, horizon: int, scores: DataFrame, prices: DataFrame, main: dict[str, DataFrame] | None = None
) -> DataFrame:
    """Forecast with the benchmark models, or reuse the `main` run's forecasts if they are for the same outcomes."""
    options = settings.contest
    if main and select_forecast_days(scores, options).equals(select_forecast_days(main["scores"], options)):
        return main["benchmarks"]
    return compute_benchmark_forecasts(scores, prices, horizon, options, settings.seed)


@register_step("pool", "calibration", "scores.clip")
def forecast_outcomes(
    settings: Settings,
    horizon: int,
    scores: DataFrame,
    benchmarks: DataFrame,
    fits: DataFrame | None = None,
    forwards: DataFrame | None = None,
    rivals: DataFrame | None = None,
) -> DataFrame:
    """Score every model's forecast of every day's outcome."""
    return compute_daily_forecasts(
        scores, benchmarks, horizon, settings.pool, settings.calibration, settings.scores.clip, fits, forwards, rivals
    )


@register_step("inference.level")
def rank_models(settings: Settings, daily_forecasts: DataFrame) -> tuple[DataFrame, DataFrame, DataFrame]:
    """Return the non-overlapping forecasts, each model's summary, and the score differentials."""
    return rank_forecasts(daily_forecasts, settings.inference.level)


@register_step("pool", "scores.clip")
def forecast_with_all_calibrations(
    settings: Settings, daily_forecasts: DataFrame, scores: DataFrame, fits: DataFrame, forwards: DataFrame
) -> DataFrame:
    """Score the forecasts of every calibration."""
    return compute_all_calibration_forecasts(
        daily_forecasts, scores, fits, forwards, settings.pool, settings.scores.clip
    )


@register_step("contest.replications", "seed")
def compare_models(settings: Settings, forecasts: DataFrame) -> DataFrame:
    """Compare all models by several scoring rules."""
    return compare_forecast_models(forecasts, settings.contest.replications, settings.seed)
