"""Assembly of every model's out-of-sample forecast for every day."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from oilkernel.core.errors import InputError
from oilkernel.core.validation import FloatArray
from oilkernel.density.calibrations.registry import CALIBRATIONS, CalibrationOptions, fit_calibration
from oilkernel.density.kde import to_normal_scores
from oilkernel.density.options import TrainingSampleOptions
from oilkernel.density.risk_neutral import RiskNeutralDensities
from oilkernel.forecasting.inference import validate_forecast_count
from oilkernel.forecasting.scoring import QUANTILE_TOLERANCE, DensityForecasts, interpolate_quantiles
from oilkernel.forecasting.user_models import select_user_forecasts

DAY_COLUMNS = ["date", "finishes", "position", "closes", "outcome"]
CDF_GRID = np.sinh(np.linspace(-3.2, 3.2, 65))  # standard deviations from the forward, for interpolating quantiles


def compute_daily_forecasts(
    scores: pd.DataFrame,
    benchmarks: pd.DataFrame,
    horizon: int,
    training_options: TrainingSampleOptions,
    calibration: CalibrationOptions,
    clip: float,
    fits: pd.DataFrame | None = None,
    forwards: pd.DataFrame | None = None,
    user_forecasts: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Return `combine_forecasts` for the calibration. Without `fits`, `scores` are from a volatility index.

    If `scores` has the physical columns of `DailyDensities.scores`, they are used and the calibration is not refitted.
    """
    if "pit_physical" in scores:
        log_score, pit = scores["log_density_physical"].to_numpy(), scores["pit_physical"].to_numpy()
    else:
        if fits is None or forwards is None:
            risk_neutral = RiskNeutralDensities.from_lognormal(scores["sd"], scores["maturity"], clip)
        else:
            risk_neutral = RiskNeutralDensities.from_scores(scores, fits, forwards, clip)
        fitted_calibration = fit_calibration(calibration.method, scores, risk_neutral, training_options)
        log_score, pit = fitted_calibration.evaluate_outcomes(scores, risk_neutral)
    return combine_forecasts(scores, DensityForecasts(log_score, pit), benchmarks, horizon, clip, user_forecasts)


def combine_forecasts(
    scores: pd.DataFrame,
    calibrated: DensityForecasts,
    benchmarks: pd.DataFrame,
    horizon: int,
    clip: float,
    user_forecasts: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Return one row for each model and day: DAY_COLUMNS, `DensityForecasts.to_frame`, and the PIT's normal `score`.

    The evaluation days are those that the calibrated density and every built-in benchmark forecast. A user's model
    may cover a subset.
    """
    risk_neutral = _get_risk_neutral_forecasts(scores)
    option_implied = pd.concat(
        [calibrated.to_frame(scores, "calibrated"), risk_neutral.to_frame(scores, "risk_neutral")]
    )
    benchmark_dates = benchmarks.pivot(index="date", columns="model", values="log_score").dropna().index
    days = scores[~np.isnan(calibrated.log_score) & scores["date"].isin(benchmark_dates)]
    _validate_positive_density(days)
    validate_forecast_count(
        days, f"the {horizon}-day forecast evaluation", "Use a longer sample, and check contest.start and contest.end."
    )
    user_frames = [] if user_forecasts is None else select_user_forecasts(user_forecasts, horizon, days)
    forecasts = pd.concat([option_implied, benchmarks, *user_frames]).merge(days[DAY_COLUMNS], on="date")
    return forecasts.assign(score=to_normal_scores(forecasts["pit"].to_numpy(), clip))


def compute_all_calibration_forecasts(
    daily_forecasts: pd.DataFrame,
    scores: pd.DataFrame,
    fits: pd.DataFrame,
    forwards: pd.DataFrame,
    training_options: TrainingSampleOptions,
    clip: float,
) -> pd.DataFrame:
    """Return `build_comparison_forecasts` for the risk-neutral densities of `fits`."""
    risk_neutral = RiskNeutralDensities.from_scores(scores, fits, forwards, clip)
    return build_comparison_forecasts(daily_forecasts, scores, risk_neutral, training_options)


def build_comparison_forecasts(
    daily_forecasts: pd.DataFrame,
    scores: pd.DataFrame,
    risk_neutral: RiskNeutralDensities,
    training_options: TrainingSampleOptions,
) -> pd.DataFrame:
    """Return `daily_forecasts` with every calibration instead of the selected one, and with quantile scores."""
    rows = np.flatnonzero(scores["date"].isin(daily_forecasts["date"]))
    days = scores.iloc[rows]
    grid = risk_neutral.carry[rows, None] + risk_neutral.sd[rows, None] * CDF_GRID
    points = risk_neutral.evaluate_at(rows, grid, QUANTILE_TOLERANCE)
    frames = [_get_risk_neutral_forecasts(days, interpolate_quantiles(grid, points.cdf)).to_frame(days, "risk_neutral")]
    for method in CALIBRATIONS:
        calibration = fit_calibration(method, scores, risk_neutral, training_options)
        log_score, pit = calibration.evaluate_outcomes(scores, risk_neutral)
        quantiles = interpolate_quantiles(grid, calibration.cdf(points))
        frames.append(DensityForecasts(log_score[rows], pit[rows], quantiles).to_frame(days, method))
    benchmarks = daily_forecasts[~daily_forecasts["model"].isin(["calibrated", "risk_neutral"])].drop(columns="score")
    return pd.concat([pd.concat(frames).merge(days[DAY_COLUMNS], on="date"), benchmarks], ignore_index=True)


def _validate_positive_density(days: pd.DataFrame) -> None:
    """Reject log densities of -inf: keeping them makes the mean score -inf, and dropping them biases it upwards."""
    zero_density_dates = days["date"][np.isneginf(days["log_density"])]
    if len(zero_density_dates):
        raise InputError(
            f"the surface gives a density of zero to the outcomes of {len(zero_density_dates):,} days (first: "
            f"{zero_density_dates.iloc[0]:%Y-%m-%d}), so its mean log score is undefined. Extend its support or, if "
            "the density underflows, implement the method logpdf."
        )


def _get_risk_neutral_forecasts(scores: pd.DataFrame, quantiles: FloatArray | None = None) -> DensityForecasts:
    return DensityForecasts(scores["log_density"].to_numpy(), ndtr(scores["score"].to_numpy()), quantiles)
