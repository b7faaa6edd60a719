"""Checks for look-ahead bias, by recomputing sampled forecasts from raw data truncated at the forecast date."""

from pathlib import Path

import pandas as pd

from oilkernel.density.calibrations.registry import CALIBRATIONS, fit_calibration
from oilkernel.density.risk_neutral import RiskNeutralDensities
from oilkernel.density.scores import compute_risk_neutral_scores, score_outcomes
from oilkernel.forecasting.benchmarks import compute_benchmark_forecasts
from oilkernel.market.dataset import Market
from oilkernel.market.loader import load_market
from oilkernel.runs.migrations import get_forecasts_path
from oilkernel.settings import Settings
from oilkernel.surface.fitting import calibrate
from oilkernel.verification.context import (
    CheckFailedError,
    CheckSkippedError,
    VerificationContext,
    check_tolerance,
    select_evenly_spaced_indices,
)

_SAMPLED_DAY_COUNT = 3
_QUOTES_PATH = "data/quotes.parquet"


def check_no_look_ahead(context: VerificationContext) -> str:
    """Check that each sampled forecast depends only on the data available on its date."""
    path = get_forecasts_path(context.outputs, context.main_horizon)
    stored, forecast_settings = context.load_output(path), context.get_job_settings(path)
    raw_files, market_settings = _find_raw_files(context), context.get_job_settings(_QUOTES_PATH)
    if forecast_settings.pool.members == "full_sample":
        raise CheckFailedError("the setting pool.members is full_sample, which trains on future outcomes")
    dates = stored.loc[stored["model"] == "calibrated", "date"].drop_duplicates().sort_values()
    if (extended_path := f"data/wider_forecasts_{context.main_horizon}.parquet") in context.outputs:
        extended = context.load_output(extended_path)
        stored = pd.concat([stored, extended[extended["model"].isin(list(CALIBRATIONS))]])
    errors = {}
    for date in dates.iloc[select_evenly_spaced_indices(len(dates) // 2, _SAMPLED_DAY_COUNT)]:
        options = dict(market_settings.data) | dict(market_settings.sample) | {"end": date.date()}
        options["horizons"] = market_settings.horizons
        market = load_market(raw_files["quotes"], raw_files.get("prices"), raw_files.get("rates"), **options)
        expected = _score_option_implied_models(context, market, forecast_settings)
        expected |= _score_benchmark_models(context, market, date)
        for model, log_score in stored.loc[stored["date"] == date, ["model", "log_score"]].to_numpy():
            if model in expected:  # a user's benchmark model cannot be recomputed
                error = (expected[model] - log_score) / max(1, abs(log_score))
                errors[f"the {model} log score on {date:%Y-%m-%d}"] = error
    return check_tolerance(errors, 1e-3, f"{len(errors)} forecasts recomputed from raw data truncated at their date")


def _find_raw_files(context: VerificationContext) -> dict[str, list[Path]]:
    """Return the paths of the simulated or the user's raw files, by kind."""
    record = context.get_job_record(_QUOTES_PATH)
    paths_by_kind = {Path(name).stem: [context.results_directory / name] for name in record.inputs}
    for kind, digests in record.raw.items():
        paths_by_kind[kind] = [context.find_raw_file(name, digest) or Path(name) for name, digest in digests.items()]
    if missing := [path for paths in paths_by_kind.values() for path in paths if not path.is_file()]:
        raise CheckSkippedError(f"the look-ahead check requires the raw files, and {missing[0]} was not found")
    return paths_by_kind


def _score_option_implied_models(context: VerificationContext, market: Market, settings: Settings) -> dict[str, float]:
    """Return each calibration's log score on the last day of `market`. Only that day's outcome is later data."""
    horizon = context.main_horizon
    scores_path = f"data/scores_{horizon}.parquet"
    score_options = context.get_job_settings(scores_path).scores
    fits = calibrate(market, **dict(context.get_job_settings("data/shards/fits_1.parquet").fit))
    days = compute_risk_neutral_scores(fits, market.forwards, market.prices, horizon, score_options)
    realized = context.load_output(scores_path).set_index("date").loc[days["date"].iloc[-1]]
    days.loc[days.index[-1], ["outcome", "closes"]] = realized["outcome"], realized["closes"]

    scores = score_outcomes(days, fits, market.forwards, score_options.clip)
    risk_neutral = RiskNeutralDensities.from_scores(scores, fits, market.forwards, score_options.clip)
    log_scores = {"risk_neutral": scores["log_density"].iloc[-1]}
    for method in CALIBRATIONS:
        calibration = fit_calibration(method, scores, risk_neutral, settings.pool)
        log_scores[method] = calibration.evaluate_outcomes(scores, risk_neutral)[0][-1]
    return log_scores | {"calibrated": log_scores[settings.calibration.method]}


def _score_benchmark_models(context: VerificationContext, market: Market, date: pd.Timestamp) -> dict[str, float]:
    """Return each built-in benchmark model's log score on `date`."""
    horizon = context.main_horizon
    if (path := f"data/benchmarks_{horizon}.parquet") not in context.outputs:
        return {}
    settings, scores = context.get_job_settings(path), context.load_output(f"data/scores_{horizon}.parquet")
    # Each month's GARCH fit is warm-started from the previous one, so every earlier month needs a placeholder row.
    days = scores[scores["date"] <= date].dropna(subset="outcome")
    days = days.groupby(days["date"].dt.to_period("M")).tail(1)
    days = days.assign(outcome=days["outcome"].where(days["date"] == date, 0.0))
    forecasts = compute_benchmark_forecasts(days, market.prices, horizon, settings.contest, settings.seed)
    return dict(forecasts.loc[forecasts["date"] == date, ["model", "log_score"]].to_numpy())
