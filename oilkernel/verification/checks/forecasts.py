"""Recomputes the forecast evaluation: sampled forecasts from the stored prices and scores, and every test."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from oilkernel.core.validation import FloatArray
from oilkernel.forecasting.garch import fit_garch
from oilkernel.forecasting.options import ForecastEvaluationOptions
from oilkernel.market.underlying.returns import compute_daily_returns, compute_horizon_returns
from oilkernel.verification.context import (
    VerificationContext,
    check_tolerance,
    raise_on_problems,
    select_evenly_spaced_indices,
)

_SAMPLED_DAY_COUNT = 4
_PATH_COUNT = 20_000


def check_kde_forecasts(context: VerificationContext) -> str:
    """Check the log scores and PITs of the risk-neutral, calibrated and historical forecasts with SciPy's KDE."""
    horizon = context.main_horizon
    forecasts, scores = _load_main_result(context, "daily_forecasts"), _load_main_result(context, "scores")
    settings = context.get_job_settings(f"data/daily_forecasts_{horizon}.parquet")
    estimator = settings.calibration.method, settings.pool.members, settings.pool.bandwidth
    returns = compute_horizon_returns(context.load_output("data/prices.parquet"), horizon)["outcome"].dropna()
    window_length = _get_benchmark_options(context).training_days or len(returns)
    scores, dates = scores.dropna(subset="score").set_index("date"), forecasts["date"].unique()
    errors = {}
    for date in dates[select_evenly_spaced_indices(len(dates), _SAMPLED_DAY_COUNT)]:
        outcome, z, log_density = scores.loc[date, ["outcome", "score", "log_density"]]
        last_training_date = date - pd.Timedelta(days=horizon)
        expected = {
            "risk_neutral": (log_density, stats.norm.cdf(z)),
            "historical_kde": _evaluate_kde(returns[:last_training_date].tail(window_length), outcome),
        }
        if estimator == ("kde", "finished", "nominal_size"):
            score_log_pdf, pit = _evaluate_kde(scores.loc[:last_training_date, "score"], z)
            expected["calibrated"] = log_density + score_log_pdf - stats.norm.logpdf(z), pit
        stored = forecasts[forecasts["date"] == date].set_index("model")
        for model, values in expected.items():
            for column, value in zip(["log_score", "pit"], values, strict=True):
                errors[f"the {model} {column} on {date:%Y-%m-%d}"] = value - stored.loc[model, column]
    return check_tolerance(errors, 1e-4, f"{len(errors)} log scores and PITs, by SciPy")


def check_garch_forecasts(context: VerificationContext) -> str:
    """Check GARCH forecasts with an independent simulation. Outcomes in the tails, where it is noisy, are excluded."""
    forecasts, options = _load_main_result(context, "daily_forecasts"), _get_benchmark_options(context)
    returns = compute_daily_returns(context.load_output("data/prices.parquet")).dropna()
    days = forecasts[(forecasts["model"] == "garch_t") & forecasts["pit"].between(0.1, 0.9)]
    errors = {}
    for _, day in days.iloc[select_evenly_spaced_indices(len(days), _SAMPLED_DAY_COUNT)].iterrows():
        date = day["date"]
        training = returns[returns.index < date.replace(day=1)].tail(options.training_days or len(returns))
        densities, pits = _simulate_garch(training, returns[training.index[0] : date], day["closes"], day["outcome"])
        for name, values, stored in [("density", densities, np.exp(day["log_score"])), ("PIT", pits, day["pit"])]:
            standard_error = values.std() * np.sqrt(2 / options.paths + 1 / _PATH_COUNT) + 0.002 * values.mean()
            error = (values.mean() - stored) / standard_error
            errors[f"the GARCH {name} on {date:%Y-%m-%d}, in standard errors,"] = error
    return check_tolerance(errors, 5, f"{len(errors)} densities and PITs, in standard errors of the simulation")


def check_evaluation_table(context: VerificationContext) -> str:
    """Check the paper's forecast evaluation table, which uses the first non-overlapping subsample."""
    forecasts, table = (_load_main_result(context, name).query("start == 0") for name in ("forecasts", "standings"))
    calibrated_scores = forecasts[forecasts["model"] == "calibrated"].set_index("date")["log_score"]
    errors: dict[str, float] = {}
    for row in table.to_dict("records"):
        model_forecasts = forecasts[forecasts["model"] == row["model"]]
        # A benchmark model with missing days is evaluated on a different subsample.
        if model_forecasts["date"].isin(calibrated_scores.index).all():
            errors |= _compute_table_row_errors(row, model_forecasts, calibrated_scores)
    return check_tolerance(errors, 1e-6, f"{len(errors)} means and p-values, by their textbook formulas")


def check_h1_verdict(context: VerificationContext) -> str:
    """Check each daily score differential and its p-value, the share of calibrated subsamples, and the verdict."""
    horizon = context.main_horizon
    forecasts, stored = _load_main_result(context, "daily_forecasts"), _load_main_result(context, "leads")
    level = context.get_job_settings(f"data/leads_{horizon}.parquet").inference.level
    log_scores = forecasts.pivot(index="date", columns="model", values="log_score")
    errors = {}
    for model, mean, p_value in stored[["model", "lead", "p_value"]].itertuples(index=False):
        differentials = (log_scores["calibrated"] - log_scores[model]).dropna()
        errors[f"the score differential against {model}"] = differentials.mean() - mean
        errors[f"the p-value against {model}"] = _compute_differential_p_value(differentials, horizon) - p_value

    z = forecasts[forecasts["model"] == "calibrated"].set_index("date")["score"]
    start_dates = z.index[z.index < z.index[0] + pd.Timedelta(days=horizon)]
    subsamples = [_select_nonoverlapping_scores(z[start:], horizon) for start in start_dates]
    share = np.mean([min(_compute_calibration_p_values(subsample).values()) > level for subsample in subsamples])
    errors["the share of subsamples that pass the calibration tests"] = share - stored["calibrated_share"].iloc[0]
    if share > 0.5 and (stored["lead"] > 0).all():
        verdict = "holds" if (stored["p_value"] <= level).all() else "leads, not significantly"
    else:
        verdict = "does not hold"
    raise_on_problems([f"H1 '{verdict}', but is stored as '{other}'" for other in set(stored["verdict"]) - {verdict}])
    summary = f"H1 {verdict}, from {len(stored)} score differentials and {len(subsamples)} non-overlapping subsamples"
    return check_tolerance(errors, 1e-6, summary)


def _load_main_result(context: VerificationContext, name: str) -> Any:
    return context.load_output(f"data/{name}_{context.main_horizon}.parquet")


def _get_benchmark_options(context: VerificationContext) -> ForecastEvaluationOptions:
    return context.get_job_settings(f"data/benchmarks_{context.main_horizon}.parquet").contest


def _evaluate_kde(sample: pd.Series, point: float) -> tuple[float, float]:
    """Return the log density and the CDF at `point` of a Gaussian KDE with Silverman's bandwidth."""
    density = stats.gaussian_kde(sample, 1.06 * len(sample) ** -0.2)
    return density.logpdf(point)[0], density.integrate_box_1d(-np.inf, point)


def _simulate_garch(
    training_returns: pd.Series, observed_returns: pd.Series, step_count: int, outcome: float
) -> tuple[FloatArray, FloatArray]:
    """Return each path's conditional density and CDF of `outcome`. Returns are fractions, not percentages."""
    fit = fit_garch(100 * training_returns.to_numpy())
    mean, omega, innovation = fit.mean / 100, fit.omega / 100**2, stats.t(fit.nu, scale=np.sqrt(1 - 2 / fit.nu))
    initial_residuals = (training_returns - training_returns.mean()).to_numpy()[:75]
    variance = omega + (fit.alpha + fit.beta) * np.average(initial_residuals**2, weights=0.94 ** np.arange(75))
    for value in observed_returns:
        variance = omega + fit.alpha * (value - mean) ** 2 + fit.beta * variance
    cumulative_returns = np.zeros(_PATH_COUNT)
    for step in range(step_count - 1):
        residuals = np.sqrt(variance) * innovation.rvs(_PATH_COUNT, random_state=step)
        cumulative_returns += mean + residuals
        variance = omega + fit.alpha * residuals**2 + fit.beta * variance
    last_innovations = (outcome - cumulative_returns - mean) / np.sqrt(variance)
    return innovation.pdf(last_innovations) / np.sqrt(variance), innovation.cdf(last_innovations)


def _compute_table_row_errors(
    row: dict[str, Any], forecasts: pd.DataFrame, calibrated_scores: pd.Series
) -> dict[str, float]:
    expected = _compute_calibration_p_values(forecasts["score"].to_numpy())
    expected["mean_score"] = forecasts["log_score"].mean()
    if row["model"] != "calibrated":
        differentials = calibrated_scores[forecasts["date"]].to_numpy() - forecasts["log_score"].to_numpy()
        standard_error = _compute_newey_west_se(differentials, int(4 * (len(differentials) / 100) ** (2 / 9)) + 1)
        expected["lead"] = differentials.mean()
        expected["amisano_giacomini_p"] = 2 * stats.norm.sf(abs(differentials.mean()) / standard_error)
    return {f"{row['model']}'s {column}": value - row[column] for column, value in expected.items()}


def _compute_calibration_p_values(z: FloatArray) -> dict[str, float]:
    """Return the p-values of the Jarque-Bera and Berkowitz tests of the normal scores `z`."""
    lagged, current = z[:-1], z[1:]
    residuals = current - np.polyval(np.polyfit(lagged, current, 1), lagged)
    ar1_log_likelihood, iid_log_likelihood, standard_log_likelihood = (
        stats.norm.logpdf(errors, scale=sd).sum()
        for errors, sd in [(residuals, residuals.std()), (current - current.mean(), current.std()), (current, 1)]
    )
    return {
        "jarque_bera_p": stats.jarque_bera(z).pvalue,
        "berkowitz_lr1_p": stats.chi2.sf(2 * (ar1_log_likelihood - iid_log_likelihood), 1),
        "berkowitz_lr3_p": stats.chi2.sf(2 * (ar1_log_likelihood - standard_log_likelihood), 3),
    }


def _compute_newey_west_se(values: FloatArray, bandwidth: int) -> float:
    centred = values - values.mean()
    terms = [(1 - lag / bandwidth) * centred[lag:] @ centred[:-lag] for lag in range(1, bandwidth)]
    return max(float(np.sqrt(centred @ centred + 2 * sum(terms))) / len(values), 1e-12)


def _compute_differential_p_value(differentials: pd.Series, horizon: int) -> float:
    """Return the one-sided p-value of a fixed-b t-test of overlapping `differentials`, corrected for negative skew."""
    dates, day_count = pd.DatetimeIndex(differentials.index), len(differentials)
    mean_overlap = np.mean(dates.searchsorted(dates + pd.Timedelta(days=horizon)) - np.arange(day_count))
    bandwidth, block_length = min(round(6 * mean_overlap), day_count // 2), round(2 * mean_overlap)
    b = bandwidth / day_count
    t = differentials.mean() / _compute_newey_west_se(differentials.to_numpy(), bandwidth) * np.sqrt(1 - b)
    block_sums = np.convolve(differentials - differentials.mean(), np.ones(block_length))
    third_moment = (block_sums**3).sum() / block_length
    skew = third_moment / ((block_sums**2).sum() / block_length) ** 1.5 if third_moment < 0 else 0
    return float(stats.t.sf(min(t, t + skew * t**2 / 3 + skew**2 * t**3 / 27 + skew / 6), 1.5 / b))


def _select_nonoverlapping_scores(z: pd.Series, horizon: int) -> FloatArray:
    selected_dates = [z.index[0]]
    for date in z.index:
        if (date - selected_dates[-1]).days >= horizon:
            selected_dates.append(date)
    return z[selected_dates].to_numpy()
