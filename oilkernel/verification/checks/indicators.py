"""Checks the daily indicators of sampled days against the reference surfaces and calibrations."""

import numpy as np
import pandas as pd
from scipy.stats import norm

from oilkernel.core.validation import FloatArray
from oilkernel.density.indicators.options import format_probability_column, format_quantile_column
from oilkernel.density.kde import COVERED_QUANTILES
from oilkernel.density.options import TrainingSampleOptions
from oilkernel.density.risk_neutral import QUADRATURE_HALF_WIDTH
from oilkernel.density.single_day import DayDensities
from oilkernel.market.underlying.returns import compute_daily_returns
from oilkernel.verification.checks.densities import DensityResults
from oilkernel.verification.context import VerificationContext, check_tolerance
from oilkernel.verification.reference.surfaces import compute_reference_pdf_and_cdf, price_reference_calls

_SAMPLED_DAY_COUNT = 3
_STANDARDIZED_GRID = np.sinh(np.linspace(-3.7, 3.7, 801)) / 2  # ten standard deviations each way


def check_indicators(context: VerificationContext) -> str:
    """Check the means, quantiles and probabilities under both measures, and the realized variances in the premia."""
    results, errors = DensityResults(context, context.main_horizon, "indicators"), dict[str, float]()
    options, training_options = results.settings.indicators, results.settings.pool
    has_reference = training_options == TrainingSampleOptions(min_scores=training_options.min_scores)
    returns = compute_daily_returns(context.load_output("data/prices.parquet"))
    stored = results.frame.set_index(["date", "measure"])
    for day in results.sample_days(options.method, _SAMPLED_DAY_COUNT):
        for measure, (x, cdf, mean) in _compute_reference_distributions(results, day, has_reference).items():
            row = stored.xs((day.date, measure))
            day_errors = {"mean": mean - row["mean"]}
            for level in options.levels:  # in units of probability
                name = format_quantile_column(level)
                day_errors[name] = np.interp(np.log1p(row[name]), x, cdf) - level
            for move in options.moves:
                name, probability = format_probability_column(move), np.interp(np.log1p(move), x, cdf)
                day_errors[name] = (probability if move < 0 else 1 - probability) - row[name]
            if measure == "risk_neutral":
                day_errors |= _compute_premium_errors(row.to_dict(), returns, day)
            errors |= {f"the {measure} {name} on {day.date:%Y-%m-%d}": error for name, error in day_errors.items()}
    skip_reasons = [] if has_reference else ["the reference calibration requires the default `pool` settings"]
    return check_tolerance(errors, 1e-3, f"{len(errors)} indicators, from only the data of their day", skip_reasons)


def _compute_reference_distributions(
    results: DensityResults, day: DayDensities, include_physical: bool
) -> dict[str, tuple[FloatArray, FloatArray, float]]:
    """Return by measure a grid of log returns, the CDF on it, and the mean simple return."""
    fit, moneyness = results.fits[results.fits["date"] == day.date].iloc[0], day.sd * _STANDARDIZED_GRID
    x, cdf = day.carry + moneyness, compute_reference_pdf_and_cdf(fit, moneyness, day.maturity)[1]
    distributions = {"risk_neutral": (x, cdf, float(np.expm1(day.carry)))}
    if not (include_physical and day.calibration and day.has_physical):
        return distributions
    method, z = results.settings.indicators.method, norm.ppf(np.clip(cdf, day.clip, 1 - day.clip))
    log_ratio = results.fit_reference_log_ratio(method, day.date, day.calibration.parameters[0, 0])
    past_scores = results.scores.loc[results.scores["finishes"] <= day.date, "score"].dropna()
    # One cell below the grid, one between each pair of points, and one above. The ratio is flat beyond past scores.
    cell_scores = np.clip([z[0], *(z[1:] + z[:-1]) / 2, z[-1]], *np.quantile(past_scores, COVERED_QUANTILES))
    half_width = QUADRATURE_HALF_WIDTH * day.sd
    cell_returns = day.carry + np.clip(np.interp(cell_scores, z, moneyness), -half_width, half_width)
    ratios = np.exp(log_ratio(cell_scores, cell_returns, day.sd / np.sqrt(day.maturity)))
    masses = np.diff(cdf, prepend=0, append=1)
    ratios /= ratios @ masses
    # E_Q[S / F] within each cell. The two outer cells follow from option prices.
    strikes = np.exp(moneyness[[0, -1]])
    upper_means = price_reference_calls(fit, strikes, day.maturity) + strikes * (1 - cdf[[0, -1]])
    cell_means = [1 - upper_means[0], *np.exp((moneyness[1:] + moneyness[:-1]) / 2) * masses[1:-1], upper_means[1]]
    mean = float(np.exp(day.carry) * (ratios @ cell_means) - 1)
    return distributions | {"physical": (x, np.cumsum(ratios * masses)[:-1], mean)}


def _compute_premium_errors(row: dict[str, float], returns: pd.Series, day: DayDensities) -> dict[str, float]:
    if np.isnan(row["variance_premium"]):
        return {}
    window_start = day.date - pd.Timedelta(days=day.horizon - 1)
    window = returns.loc[window_start : day.date]
    years = len(pd.bdate_range(window_start, day.date)) * 7 / 5 / 365
    downside = row["downside_semivariance"] - (window[window < 0] ** 2).sum() / years
    upside = row["upside_semivariance"] - (window[window > 0] ** 2).sum() / years
    expected = {"variance_premium": upside + downside, "skewness_premium": upside - downside}
    expected |= {"downside_variance_premium": downside, "upside_variance_premium": upside}
    return {name: value - row[name] for name, value in expected.items()}
