"""Benchmark models that forecast from past prices alone. To add one, list its function in BENCHMARK_MODELS."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import ndtri

from oilkernel.core.validation import FloatArray, IntArray
from oilkernel.density.kde import (
    compute_binned_kde,
    compute_expanding_bandwidths,
    compute_kde_cdf,
    compute_kde_log_pdf,
    select_bandwidth,
)
from oilkernel.forecasting.garch import MIN_RETURN_COUNT, Garch, backcast_variance, fit_garch
from oilkernel.forecasting.options import ForecastEvaluationOptions
from oilkernel.forecasting.scoring import (
    SCORING_QUANTILES,
    DensityForecasts,
    compute_sample_quantiles,
    generate_low_discrepancy_sequence,
    interpolate_quantiles,
)
from oilkernel.market.underlying.returns import compute_daily_returns, compute_horizon_returns

PERCENT = 100
MIN_KDE_RETURN_COUNT = 50
WARM_START_RETURN_COUNT = 1000  # up to this count, one more month can move the GARCH optimum too far for a warm start
MAX_EXACT_RETURN_COUNT = 7500  # 30 years; exact KDE sums are quadratic in the day count, so longer samples are binned
EXACT_TAIL_PROBABILITY = 1e-3  # PITs this close to 0 or 1 are computed exactly, because binning loses their precision
QUANTILE_GRID = 10 * np.sinh(np.linspace(-3, 3, 121))  # log returns, in bandwidths

type BenchmarkModel = Callable[[pd.DataFrame, pd.DataFrame, int, ForecastEvaluationOptions, int], DensityForecasts]
"""A function of days (from `select_forecast_days`), prices, horizon, options and seed."""


def forecast_garch_t(
    days: pd.DataFrame, prices: pd.DataFrame, horizon: int, options: ForecastEvaluationOptions, seed: int
) -> DensityForecasts:
    """Forecast with GARCH-t, refitted each month to earlier returns, with the variance filtered to each day's close."""
    series = PERCENT * compute_daily_returns(prices).dropna()
    returns, dates = series.to_numpy(), pd.DatetimeIndex(days["date"])
    observed_counts = series.index.searchsorted(dates, "right")
    outcomes, step_counts = PERCENT * days["outcome"].to_numpy(), days["closes"].to_numpy()
    log_density, simulation_error, pit = np.full((3, len(days)), np.nan)
    quantiles = np.full((len(days), len(SCORING_QUANTILES)), np.nan)

    model: Garch | None = None
    for rows in days.groupby(dates.to_period("M")).indices.values():
        month_start = dates[int(rows[0])].replace(day=1)
        window = _get_training_window(int(series.index.searchsorted(month_start)), options)
        training_returns = returns[window]
        if len(training_returns) < MIN_RETURN_COUNT:
            continue
        model = fit_garch(training_returns, model if len(training_returns) > WARM_START_RETURN_COUNT else None)
        observed_count = int(observed_counts[rows[-1]])
        observed_returns = returns[window.start : observed_count]
        variances = model.compute_variances(observed_returns, backcast_variance(training_returns))[0]
        generator = np.random.default_rng([seed, month_start.toordinal()])
        innovations = model.draw_innovations(step_counts[rows].max(), options.paths, generator)
        for row in rows:
            last_step = step_counts[row] - 1
            forecast = model.forecast_return(variances[observed_counts[row] - window.start], innovations[:last_step])
            log_density[row], simulation_error[row] = forecast.estimate_log_density(outcomes[row])
            pit[row] = forecast.cdf(outcomes[row])
            quantiles[row] = compute_sample_quantiles(forecast.compute_path_returns(innovations[last_step]))
    return DensityForecasts(log_density + np.log(PERCENT), pit, quantiles / PERCENT, simulation_error)


def forecast_historical_kde(
    days: pd.DataFrame, prices: pd.DataFrame, horizon: int, options: ForecastEvaluationOptions, seed: int
) -> DensityForecasts:
    """Forecast with a Gaussian KDE of the `horizon`-day returns realized by each day."""
    series = compute_horizon_returns(prices, horizon)["outcome"].dropna()
    observed_counts = series.index.searchsorted(pd.Index(days["date"] - pd.Timedelta(days=horizon)), "right")
    returns, outcomes = series.to_numpy(), days["outcome"].to_numpy()
    noise = ndtri(generate_low_discrepancy_sequence(len(returns)))
    bandwidths = compute_expanding_bandwidths(returns)[observed_counts]
    log_density, pit = np.full((2, len(days)), np.nan)
    quantiles = np.full((len(days), len(SCORING_QUANTILES)), np.nan)
    is_binned = (observed_counts > MAX_EXACT_RETURN_COUNT) & (options.training_days is None)
    if is_binned.any():
        pit[is_binned], quantiles[is_binned] = _compute_binned_forecasts(
            returns, observed_counts[is_binned], bandwidths[is_binned], outcomes[is_binned]
        )
    for row, outcome in enumerate(outcomes):
        sample = returns[_get_training_window(int(observed_counts[row]), options)]
        if len(sample) < MIN_KDE_RETURN_COUNT:
            continue
        is_expanding = options.training_days is None and bandwidths[row] > 0
        bandwidth = bandwidths[row] if is_expanding else select_bandwidth(sample)
        log_density[row] = compute_kde_log_pdf(sample, bandwidth, [outcome])[0]
        if not (is_binned[row] and EXACT_TAIL_PROBABILITY < pit[row] < 1 - EXACT_TAIL_PROBABILITY):
            pit[row] = compute_kde_cdf(sample, bandwidth, outcome)[0]
        if not is_binned[row]:
            quantiles[row] = compute_sample_quantiles(sample + bandwidth * noise[: len(sample)])
    return DensityForecasts(log_density, pit, quantiles)


BENCHMARK_MODELS: frozendict[str, BenchmarkModel] = frozendict(
    garch_t=forecast_garch_t, historical_kde=forecast_historical_kde
)


def compute_benchmark_forecasts(
    outcomes: pd.DataFrame, prices: pd.DataFrame, horizon: int, options: ForecastEvaluationOptions, seed: int
) -> pd.DataFrame:
    """Return the concatenated `DensityForecasts.to_frame` of each benchmark model on `select_forecast_days`."""
    days = select_forecast_days(outcomes, options)
    frames = [
        model(days, prices, horizon, options, seed).to_frame(days, name) for name, model in BENCHMARK_MODELS.items()
    ]
    return pd.concat(frames, ignore_index=True)


def select_forecast_days(outcomes: pd.DataFrame, options: ForecastEvaluationOptions) -> pd.DataFrame:
    """Return date, outcome and closes (trading days spanned) of the evaluation period's days that have an outcome."""
    in_period = outcomes["date"].between(pd.Timestamp(options.start or "1900"), pd.Timestamp(options.end or "2200"))
    return outcomes.loc[in_period & outcomes["outcome"].notna(), ["date", "outcome", "closes"]]


def _compute_binned_forecasts(
    returns: FloatArray, sample_sizes: IntArray, bandwidths: FloatArray, outcomes: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return each day's PIT and quantiles from its first `sample_sizes` returns, at a constant cost per day."""
    scale = returns[:MAX_EXACT_RETURN_COUNT].std()
    grid = np.outer(bandwidths, QUANTILE_GRID)
    points = np.column_stack([outcomes, grid])
    cdf = compute_binned_kde(returns / scale, sample_sizes, bandwidths / scale, points / scale, cumulative=True)
    return cdf[:, 0], interpolate_quantiles(grid, cdf[:, 1:])


def _get_training_window(observed_count: int, options: ForecastEvaluationOptions) -> slice:
    return slice(max(observed_count - (options.training_days or observed_count), 0), observed_count)
