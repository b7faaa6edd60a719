"""Daily volatility, skewness and kurtosis under both measures, and their summary statistics."""

import math

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
lazy from statsmodels.tsa.stattools import adfuller

from oilkernel.core.calendar import DAYS_PER_YEAR
from oilkernel.core.parallel import ProgressCallback
from oilkernel.core.specification import MOMENT_COLUMNS
from oilkernel.core.validation import FloatArray
from oilkernel.density.calibrations.registry import CALIBRATIONS, CalibrationOptions, fit_calibration
from oilkernel.density.grid import MOMENT_ARRAY_COLUMNS, compute_moment_arrays
from oilkernel.density.options import MomentDefinition, MomentOptions, TrainingSampleOptions, describe_truncation
from oilkernel.density.pipeline import DensityPipeline
from oilkernel.density.risk_neutral import RiskNeutralDensities
from oilkernel.surface.base import SurfaceBatch

MIN_ADF_SAMPLE_SIZE = 20


def compute_risk_neutral_moments(
    surfaces: SurfaceBatch, horizon: int, support: float | None, definition: MomentDefinition = "central"
) -> pd.DataFrame:
    """Return vol, skew and kurt of each surface at `horizon` days. Central moments are truncated at `support`."""
    carry = np.zeros(len(surfaces))  # the moments do not depend on it
    risk_neutral = RiskNeutralDensities(surfaces, np.full(len(surfaces), horizon / DAYS_PER_YEAR), carry)
    (moments,) = compute_moment_arrays(risk_neutral, [], support, definition=definition)
    return pd.DataFrame(moments, columns=MOMENT_ARRAY_COLUMNS)[MOMENT_COLUMNS]


def compute_daily_moments(
    fits: pd.DataFrame,
    forwards: pd.DataFrame,
    scores: pd.DataFrame,
    horizon: int,
    training_options: TrainingSampleOptions,
    calibration: CalibrationOptions,
    options: MomentOptions,
    clip: float,
    threads: int = 1,
    progress: ProgressCallback | None = None,
    quotes: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Return each day's `DensityPipeline.compute_moments` and, if `quotes` are given, its strike coverage."""
    pipeline = DensityPipeline(fits, forwards, scores, horizon, training_options, calibration, clip)
    moments = pipeline.compute_moments(options.support, threads, progress, definition=options.definition)
    return moments if quotes is None else moments.join(pipeline.compute_strike_coverage(quotes, options.support))


def compute_moments_by_method(
    fits: pd.DataFrame,
    forwards: pd.DataFrame,
    scores: pd.DataFrame,
    horizon: int,
    training_options: TrainingSampleOptions,
    options: MomentOptions,
    clip: float,
) -> pd.DataFrame:
    """Return one row per day after the burn-in and per method: `risk_neutral`, then every calibration.

    The columns are date, method, vol, skew, kurt, cut_mass and support. Moments are NaN if the fit did not converge.
    They are central moments under either `options.definition`, because the variance premium requires variances.
    """
    pipeline = DensityPipeline(fits, forwards, scores, horizon, training_options, CalibrationOptions(), clip)
    calibrations = [fit_calibration(method, scores, pipeline.risk_neutral, training_options) for method in CALIBRATIONS]
    arrays = compute_moment_arrays(pipeline.build_horizon_densities(scores["date"]), calibrations, options.support)
    after_burn_in = calibrations[0].training_sample.size > 0
    frames = {
        method: pd.DataFrame(array[after_burn_in], scores["date"][after_burn_in], MOMENT_ARRAY_COLUMNS)
        for method, array in zip(["risk_neutral", *CALIBRATIONS], arrays, strict=True)
    }
    return pd.concat(frames, names=["method"]).reset_index().assign(support=options.support or np.inf)


def describe_moment_truncation(moments: pd.DataFrame) -> str:
    """Return the truncation label of `moments`. Without a `support` column, infer it from the truncated mass."""
    if "definition" in moments:
        return describe_truncation(None, moments["definition"].iloc[0])
    if "support" in moments:
        return describe_truncation(moments["support"].iloc[0])
    return "truncated at the edge of their grid" if (moments["cut_mass_q"] > 1e-6).any() else describe_truncation(None)


def run_adf_test(series: FloatArray) -> tuple[float, float]:
    """Return the augmented Dickey-Fuller statistic and p-value, with a constant and lags selected by AIC.

    Both are NaN if `series` has fewer than `MIN_ADF_SAMPLE_SIZE` values, is constant, or has collinear lags.
    """
    if len(series) < MIN_ADF_SAMPLE_SIZE or not series.std() > 1e-9 * np.abs(series).max():
        return np.nan, np.nan
    if (lag_count := _select_adf_lag_count(series)) is None:
        return np.nan, np.nan
    # Not arch's ADF: its p-values come from its own simulations, and not from MacKinnon's published tables.
    result = adfuller(series, lag_count, regression="c", autolag=None, result_object=True)
    return float(result.statistic), float(result.pvalue)


def _select_adf_lag_count(series: FloatArray) -> int | None:
    """Return the number of lagged differences that minimizes the AIC, or None if the regressors are collinear.

    The regressions are nested, so one QR decomposition gives every sum of squared residuals.
    """
    max_lags = min(math.ceil(12 * (len(series) / 100) ** 0.25), (len(series) - 1) // 2 - 2)  # Schwert's rule
    differences = sliding_window_view(np.diff(series), max_lags + 1)[:, ::-1]  # column k is at lag k
    columns = [np.ones(len(differences)), series[max_lags:-1], differences[:, 1:], differences[:, 0]]
    r_factor = np.linalg.qr(np.column_stack(columns), mode="r")
    if np.linalg.matrix_rank(r_factor[:-1, :-1]) < max_lags + 2:
        return None
    squared_residual_sums = np.cumsum(r_factor[:1:-1, -1] ** 2)[::-1]
    return int(np.argmin(len(differences) * np.log(squared_residual_sums) + 2 * np.arange(max_lags + 1)))


def summarize_moments(moments: pd.DataFrame) -> pd.DataFrame:
    """Return each moment's distribution and unit-root test, over the days with a physical density.

    If there are fewer than `MIN_ADF_SAMPLE_SIZE` such days, the risk-neutral rows cover all days. If there are none,
    only the risk-neutral rows are returned.
    """
    series = moments.filter(regex=rf"^({'|'.join(MOMENT_COLUMNS)})(_q)?$").dropna(axis=1, how="all")
    if len(complete_rows := series.dropna()) >= MIN_ADF_SAMPLE_SIZE:
        series = complete_rows
    rows = []
    for name in series:
        values = series[name].dropna()
        statistic, p_value = run_adf_test(values.to_numpy())
        p10, median, p90 = values.quantile([0.1, 0.5, 0.9])
        distribution = {"mean": values.mean(), "sd": values.std(), "p10": p10, "median": median, "p90": p90}
        rows.append({"moment": name, **distribution, "adf": statistic, "adf_p": p_value, "days": len(values)})
    return pd.DataFrame(rows)
