"""Regressions of the horizon's return and realized volatility on each series known on the day."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr

from oilkernel.core.calendar import TRADING_DAYS_PER_YEAR
from oilkernel.core.errors import ShortSampleError
from oilkernel.core.result import Result, set_simulated_flag
from oilkernel.core.validation import BoolArray, FloatArray, IntArray
from oilkernel.density.indicators.daily import compute_indicators
from oilkernel.density.indicators.options import IndicatorOptions
from oilkernel.density.pricing_kernel.overlap import estimate_sum_covariance, select_cosine_count
from oilkernel.density.sources import DensitySource, resolve_densities
from oilkernel.density.variance_premium import MIN_COSINE_COUNT, compute_realized_volatility
from oilkernel.forecasting.inference import MIN_FORECAST_COUNT, run_score_differential_test
from oilkernel.market.underlying.returns import compute_daily_returns
from oilkernel.regression.verdicts import apply_holm_correction
from oilkernel.studies.followups.daily_series import build_daily_series
from oilkernel.studies.followups.options import PredictionOptions, is_predictor

MIN_RESIDUAL_SD = 1e-9  # relative to the predictor's root mean square; below it, the predictor is constant or collinear
LEVERAGE_OVERLAPS = 2  # on each side of a day
MAX_LEVERAGE = 0.99
RIDGE = 1e-10  # gives a coefficient of zero to a predictor that is constant in a training window


class PredictiveRegressionOptions(PredictionOptions, IndicatorOptions):
    """The keyword arguments of `run_predictive_regressions`."""


class PredictiveRegression(NamedTuple):
    """The statistics of one predictor. They are NaN where the sample is too short."""

    days: int
    slope: float = np.nan
    """Per standard deviation of the predictor."""
    se: float = np.nan
    p_value: float = np.nan
    r2: float = np.nan
    """The share of the benchmark's squared residuals that the predictor removes, in sample."""
    forecasts: int = 0
    out_of_sample_r2: float = np.nan
    clark_west_p: float = np.nan


@dataclass(frozen=True, repr=False, eq=False)
class PredictiveRegressions(Result):
    """The result of `run_predictive_regressions`."""

    estimates: pd.DataFrame
    """The columns of `compute_predictive_regressions`."""
    horizon: int
    simulated: bool
    title_suffix: str

    @property
    def title(self) -> str:
        return f"Predictive regressions of the {self.horizon}-day return and realised volatility{self.title_suffix}"

    def to_frame(self) -> pd.DataFrame:
        """Return `estimates`."""
        return self.estimates

    def _build_summary(self) -> pd.DataFrame:
        summary = self.estimates.set_index(["predictor", "target"])[["slope", "p_value", "out_of_sample_r2"]]
        panels = {target: pd.DataFrame(summary.xs(target, level=1)) for target in self.estimates["target"].unique()}
        return pd.DataFrame(pd.concat(panels, axis=1))


def run_predictive_regressions(densities: DensitySource, **settings: Any) -> PredictiveRegressions:
    """Regress the horizon's return and realised volatility on each moment, premium and tail probability.

    Each predictor is added alone to a benchmark: a constant for the return, and a constant and past realised
    volatility for volatility. Standard errors allow for overlapping outcomes. Out of sample, each day's forecast is
    fitted to the outcomes that have finished by that day.

    Parameters
    ----------
    densities : DailyDensities or SavedRun
        The result of `daily_densities` or of `open_run`.
    **settings
        `training_days`, the number of finished outcomes before the first forecast; and `method` and `thresholds`, as
        in `compute_indicators`.

    Returns
    -------
    PredictiveRegressions
        `to_frame()` has target (return or realised_volatility), predictor (with the suffix _q if risk-neutral), days,
        slope (percentage points per standard deviation), se, p_value, r2, forecasts, out_of_sample_r2, clark_west_p
        and holm_p. Both R-squared are relative to the benchmark. A statistic is NaN if its sample is too short.

    References
    ----------
    Clark and West (2007), Journal of Econometrics 138, 291-311. Lazarus, Lewis, Stock and Watson (2018), Journal of
    Business & Economic Statistics 36, 541-559.

    Examples
    --------
    >>> import oilkernel
    >>> estimates = oilkernel.run_predictive_regressions(oilkernel.open_run("results")).to_frame()
    >>> estimates["target"].unique().tolist()
    ['return', 'realised_volatility']
    """
    options, densities = PredictiveRegressionOptions.parse(settings), resolve_densities(densities)
    indicators = compute_indicators(densities, method=options.method, levels=[0.5], thresholds=options.thresholds)
    inputs = densities.moments, indicators, densities.scores, densities.market.prices
    estimates = set_simulated_flag(compute_predictive_regressions(*inputs, options.training_days), densities.simulated)
    return PredictiveRegressions(estimates, densities.horizon, densities.simulated, densities.title_suffix)


def compute_predictive_regressions(
    moments: pd.DataFrame, indicators: pd.DataFrame, scores: pd.DataFrame, prices: pd.DataFrame, training_days: int
) -> pd.DataFrame:
    """Return target, predictor, the fields of `PredictiveRegression`, and holm_p, which corrects within a target."""
    outcomes = scores.set_index("date")
    overlap = max(float(outcomes["closes"].median()), 1)
    past_variance = (compute_daily_returns(prices) ** 2).rolling(round(overlap)).mean().reindex(outcomes.index)
    constant = pd.DataFrame({"constant": 1.0}, outcomes.index)
    targets = {
        "return": (100 * outcomes["outcome"], constant),
        "realised_volatility": (
            compute_realized_volatility(scores, prices),
            constant.assign(past_volatility=100 * np.sqrt(TRADING_DAYS_PER_YEAR * past_variance)),
        ),
    }
    predictors, rows = build_daily_series(moments, indicators).reindex(outcomes.index), []
    dates, end_dates = scores["date"].to_numpy(), scores["finishes"].to_numpy()
    for target, (outcome, benchmark) in targets.items():
        columns = np.column_stack([outcome.reindex(outcomes.index), benchmark])
        for name in filter(is_predictor, predictors.columns):
            values: FloatArray = np.column_stack([columns, predictors[name]])
            is_complete = ~np.isnan(values).any(axis=1)
            values, finished_counts = (
                values[is_complete],
                end_dates[is_complete].searchsorted(dates[is_complete], "right"),
            )
            fit = fit_predictive_regression(values[:, 1:], values[:, 0], finished_counts, overlap, training_days)
            rows.append({"target": target, "predictor": name, **fit._asdict()})
    estimates = pd.DataFrame(rows)
    p_values = estimates["p_value"].dropna()
    if p_values.empty:
        raise ShortSampleError(
            f"{outcomes['outcome'].count():,} days have an outcome, which is too few for a predictive regression with "
            f"an overlap of {overlap:.0f} days. Use a longer sample or a shorter horizon."
        )
    return estimates.assign(holm_p=p_values.groupby(estimates["target"]).transform(apply_holm_correction))


def fit_predictive_regression(
    X: FloatArray, y: FloatArray, finished_counts: IntArray, overlap: float, training_days: int
) -> PredictiveRegression:
    """Test the last column of `X` against the benchmark of the others, of which the first is the constant.

    Each outcome spans `overlap` rows, and the first `finished_counts[i]` outcomes are known on row i.
    """
    cosine_count = select_cosine_count(len(y), overlap)
    if cosine_count < MIN_COSINE_COUNT:
        return PredictiveRegression(len(y))
    regressands = np.column_stack([X[:, -1], y])
    predictor, benchmark_residuals = (regressands - X[:, :-1] @ np.linalg.lstsq(X[:, :-1], regressands)[0]).T
    if predictor.std() <= MIN_RESIDUAL_SD * np.sqrt(np.mean(X[:, -1] ** 2)):
        return PredictiveRegression(len(y))
    weights = predictor / (predictor @ predictor)
    slope = weights @ benchmark_residuals
    residuals = benchmark_residuals - slope * predictor
    # A fit shrinks the residuals of an episode that dominates the predictor's variance, such as a crash. As in HC3,
    # they are divided by one minus their leverage, here that of the surrounding days.
    leverage = np.convolve(weights * predictor, np.ones(2 * round(LEVERAGE_OVERLAPS * overlap) + 1), "same")
    influence = weights * residuals / (1 - np.minimum(leverage, MAX_LEVERAGE))
    se = np.sqrt(estimate_sum_covariance(influence[:, None], cosine_count)[0, 0])
    predictor_sd = X[:, -1].std(ddof=1)
    fit = PredictiveRegression(
        len(y),
        slope * predictor_sd,
        se * predictor_sd,
        2 * stdtr(cosine_count, -abs(slope) / se),
        1 - (residuals @ residuals) / (benchmark_residuals @ benchmark_residuals),
    )

    is_forecast = finished_counts >= training_days
    if is_forecast.sum() < MIN_FORECAST_COUNT * overlap:
        return fit
    benchmark_errors, errors = (
        y[is_forecast] - forecast_recursively(columns, y, finished_counts, is_forecast) for columns in (X[:, :-1], X)
    )
    # Clark and West add back the squared difference of the forecasts, which is estimation noise under the null.
    differential = benchmark_errors**2 - errors**2 + (benchmark_errors - errors) ** 2
    return fit._replace(
        forecasts=len(errors),
        out_of_sample_r2=1 - (errors @ errors) / (benchmark_errors @ benchmark_errors),
        clark_west_p=run_score_differential_test(differential, overlap).p_value,
    )


def forecast_recursively(X: FloatArray, y: FloatArray, finished_counts: IntArray, row_mask: BoolArray) -> FloatArray:
    """Return the least-squares forecast of each row in `row_mask`, fitted to the first `finished_counts` rows."""
    scaled = np.column_stack([X[:, 0], (X[:, 1:] - X[0, 1:]) / X[:, 1:].std(axis=0)])
    last_rows = finished_counts[row_mask] - 1
    outer_products = scaled[:, :, None] * scaled[:, None, :]
    gram = np.cumsum(outer_products, axis=0)[last_rows] + RIDGE * np.eye(X.shape[1])
    coefficients = np.linalg.solve(gram, np.cumsum(scaled * y[:, None], axis=0)[last_rows, :, None])[:, :, 0]
    return np.asarray((scaled[row_mask] * coefficients).sum(axis=1))
