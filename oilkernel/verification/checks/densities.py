"""Checks the surfaces, densities, pricing kernels and moments of sampled days against the reference code."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.integrate import cumulative_simpson, simpson
from scipy.stats import gaussian_kde, norm

from oilkernel.core.validation import FloatArray
from oilkernel.density.calibrations.registry import CALIBRATIONS, fit_calibration
from oilkernel.density.options import TrainingSampleOptions
from oilkernel.density.risk_neutral import QUADRATURE_HALF_WIDTH, RiskNeutralDensities
from oilkernel.density.single_day import DayDensities, build_day_densities
from oilkernel.density.training_sample import TrainingSample
from oilkernel.surface.fits import select_successful_fits
from oilkernel.surface.registry import SURFACE_MODELS
from oilkernel.verification.context import (
    CheckSkippedError,
    VerificationContext,
    check_tolerance,
    select_evenly_spaced_indices,
)
from oilkernel.verification.reference import get_reference
from oilkernel.verification.reference.calibrations import REFERENCE_CALIBRATIONS
from oilkernel.verification.reference.calibrations.base import LogRatio, ReferenceTrainingSample
from oilkernel.verification.reference.surfaces import compute_reference_pdf_and_cdf, price_reference_calls

_SAMPLED_DAY_COUNT = 5
_STANDARDIZED_GRID = np.sinh(np.linspace(-5.5, 5.5, 6001)) / 2  # in standard deviations
_DEFAULT_SAMPLE_REQUIRED = "the reference implementation requires the default `pool` settings"


class DensityResults:
    """The result data/{name}_{horizon}.parquet, with its job's settings and the inputs of that horizon's densities."""

    def __init__(self, context: VerificationContext, horizon: int, name: str) -> None:
        path, scores_path = f"data/{name}_{horizon}.parquet", f"data/scores_{horizon}.parquet"
        self.horizon, self.frame, self.settings = horizon, context.load_output(path), context.get_job_settings(path)
        self.method = self.settings.calibration.method
        self.fits, self.forwards = (
            context.load_output("data/fits.parquet"),
            context.load_output("data/forwards.parquet"),
        )
        self.scores, self.clip = context.load_output(scores_path), context.get_job_settings(scores_path).scores.clip
        self.risk_neutral = RiskNeutralDensities.from_scores(self.scores, self.fits, self.forwards, self.clip)

    def sample_days(self, method: str, day_count: int = _SAMPLED_DAY_COUNT) -> Iterator[DayDensities]:
        """Yield days on which the calibration was refitted, or any days if the sample is too short to fit it."""
        calibration = fit_calibration(method, self.scores, self.risk_neutral, self.settings.pool)
        is_refit = calibration.is_fitted & (np.diff(calibration.parameters, axis=0, prepend=np.nan) != 0).any(axis=1)
        dates = self.scores["date"][is_refit] if is_refit.any() else self.scores["date"]
        for date in dates.iloc[select_evenly_spaced_indices(len(dates), day_count)]:
            yield build_day_densities(date, self.fits, self.forwards, self.scores, self.horizon, calibration, self.clip)

    def fit_reference_log_ratio(self, method: str, as_of: pd.Timestamp, exponent: float) -> LogRatio:
        """Fit the reference calibration to the outcomes realized by `as_of`."""
        fit_log_ratio = get_reference(REFERENCE_CALIBRATIONS, method, "calibration")
        end_dates = self.scores["date"] + pd.Timedelta(days=self.horizon)
        realized = self.scores[self.scores["score"].notna() & (end_dates <= as_of)]
        starts, ends = realized["date"].to_numpy(), end_dates[realized.index].to_numpy()
        overlap = float(np.mean([np.count_nonzero(ends[: index + 1] > start) for index, start in enumerate(starts)]))
        scores, returns, rows = realized["score"].to_numpy(), realized["outcome"].to_numpy(), realized.index.to_numpy()
        return fit_log_ratio(ReferenceTrainingSample(scores, returns, overlap, self.risk_neutral, rows, exponent))


def check_pricing_errors(context: VerificationContext) -> str:
    """Check that the stored surfaces, including each variant model's, have the stored RMSE on the stored quotes."""
    variant_paths = [f"data/variants/{name}/fits.parquet" for name in SURFACE_MODELS]
    quotes, errors, quote_count, skip_reasons = context.load_output("data/quotes.parquet"), {}, 0, []
    for path in ["data/fits.parquet", *(path for path in variant_paths if path in context.outputs)]:
        try:
            fits = select_successful_fits(context.load_output(path))
            for _, fit in fits.iloc[select_evenly_spaced_indices(len(fits), _SAMPLED_DAY_COUNT)].iterrows():
                day_quotes = quotes[quotes["date"] == fit["date"]]
                error = (_compute_price_rmse(fit, day_quotes) - fit["rmse_price"]) / day_quotes["spot"].iloc[0]
                errors[f"the pricing error on {fit['date']:%Y-%m-%d} in {path}, relative to spot,"] = error
                quote_count += len(day_quotes)
        except CheckSkippedError as reason:
            skip_reasons.append(str(reason))
    return check_tolerance(errors, 1e-8, f"{quote_count} quotes under {len(errors)} fits, by quadrature", skip_reasons)


def check_density_integrals(context: VerificationContext) -> str:
    """Check that the risk-neutral density integrates to one, and each physical density to the CDF of its PITs."""
    results, errors = DensityResults(context, context.main_horizon, "moments"), {}
    for method in CALIBRATIONS:
        for day in results.sample_days(method):
            x, date = day.carry + day.sd * _STANDARDIZED_GRID, f"{day.date:%Y-%m-%d}"
            if method == results.method:
                errors[f"the risk-neutral mass on {date}"] = simpson(day.risk_neutral(x), x=x) - 1
            if day.has_physical:
                # The normal score, and so the density ratio, is constant where the CDF is clipped.
                x = x[np.abs(day.score(x)) < norm.isf(day.clip) - 0.01]
                pdf, midpoint = day.physical(x), len(x) // 2
                lower_cdf, middle_cdf, upper_cdf = day.physical_cdf(x[[0, midpoint, -1]])
                lower_half_mass = simpson(pdf[: midpoint + 1], x=x[: midpoint + 1])
                errors[f"the {method} mass on {date}"] = lower_cdf + simpson(pdf, x=x) - upper_cdf
                errors[f"the {method} CDF on {date}"] = lower_cdf + lower_half_mass - middle_cdf
    summary = f"{len(errors)} integrals of the risk-neutral density and of each calibration's"
    return check_tolerance(errors, 2e-4, summary)


def check_martingale_property(context: VerificationContext) -> str:
    """Check that the expected price under the risk-neutral density is the forward."""
    results, errors = DensityResults(context, context.main_horizon, "moments"), {}
    for day in results.sample_days(results.method):
        x = day.sd * _STANDARDIZED_GRID[_STANDARDIZED_GRID <= 6]
        max_price = np.exp(x[-1])
        tail_mean = day.model.call(max_price, day.maturity) + max_price * (1 - day.model.cdf(x[-1], day.maturity))
        mean = simpson(np.exp(x) * day.risk_neutral(x + day.carry), x=x) + tail_mean
        errors[f"E[S / F] on {day.date:%Y-%m-%d}"] = mean - 1
    return check_tolerance(errors, 1e-6, f"the expected price is the forward on {len(errors)} days")


def check_pricing_kernel(context: VerificationContext) -> str:
    """Check the stored pricing kernel at each horizon against a reference fit to the full sample."""
    errors: dict[str, float] = {}
    for horizon in context.horizons:
        results = DensityResults(context, horizon, "kernel")
        if results.settings.pool.members == "non_overlapping":
            raise CheckSkippedError(_DEFAULT_SAMPLE_REQUIRED)
        if results.method != "kde":
            errors[f"the standard deviation of the log error at {horizon} days"] = _compute_log_kernel_error(results)
            continue
        scores, z = results.scores["score"].dropna(), results.frame["score"].to_numpy()
        bandwidth = context.load_output(f"data/shape_{horizon}.parquet")["bandwidth"].iloc[0]
        mean = simpson(results.frame["kernel"] * gaussian_kde(scores, bandwidth / scores.std())(z), x=z)
        errors[f"E_P[m] at {horizon} days"] = mean + norm.cdf(z[0]) + norm.sf(z[-1]) - 1
    if results.method == "kde":
        return check_tolerance(errors, 1e-5, "E_P[m] = 1 at each horizon")
    return check_tolerance(errors, 2e-3, f"the {results.method} kernel has the reference shape at each horizon")


def check_moments(context: VerificationContext) -> str:
    """Check the run's moments, and those of every calibration if the run stores them."""
    results = DensityResults(context, context.main_horizon, "moments")
    settings = results.settings
    if settings.pool != TrainingSampleOptions(min_scores=settings.pool.min_scores):
        raise CheckSkippedError(_DEFAULT_SAMPLE_REQUIRED)
    support = settings.moments.support
    if settings.moments.definition == "central" and (not support or support > 8):
        raise CheckSkippedError("the reference implementation requires moments.support of at most 8")
    cases = [("", results.method, results.frame, _SAMPLED_DAY_COUNT)]
    path = f"data/methods_{results.horizon}.parquet"
    if path in context.outputs and support and support <= 8:
        other = context.get_job_settings(path)
        if (other.pool, other.moments, other.scores.clip) == (settings.pool, settings.moments, settings.scores.clip):
            frames = context.load_output(path).groupby("method", sort=False)
            cases += [(f"the {method} ", method, frame, 1) for method, frame in frames if method != "risk_neutral"]
    errors, skip_reasons = dict[str, float](), set()
    for prefix, method, stored, day_count in cases:
        try:
            for day in results.sample_days(method, day_count):
                day_errors = _compute_moment_errors(results, method, day, stored, support)
                errors |= {f"{prefix}{name} on {day.date:%Y-%m-%d}": error for name, error in day_errors.items()}
        except CheckSkippedError as reason:
            skip_reasons.add(str(reason))
    summary = f"{len(errors)} moments and extrapolated shares, from only the outcomes realized by their day"
    return check_tolerance(errors, 1e-3, summary, sorted(skip_reasons))


def _compute_price_rmse(fit: pd.Series, quotes: pd.DataFrame) -> float:
    residuals = []
    for _, expiry in quotes.groupby("maturity"):
        strikes = (expiry["strike"] / expiry["forward"]).to_numpy()
        calls = price_reference_calls(fit, strikes, expiry["maturity"].iloc[0])
        residuals += list(expiry["discount"] * expiry["forward"] * calls - expiry["call"])
    return float(np.sqrt(np.mean(np.square(residuals))))


def _compute_log_kernel_error(results: DensityResults) -> float:
    """Return the standard deviation of the stored minus the reference log kernel, which ignores their scale."""
    curve = results.frame[results.frame["score"].abs() < 3]
    full_sample = TrainingSample.from_scores(results.scores, results.settings.pool).use_full_sample()
    exponent = CALIBRATIONS[results.method].fit(full_sample, results.risk_neutral).parameters[0, 0]
    fit = results.fits[results.fits["date"] == curve["date"].iloc[0]]
    day = RiskNeutralDensities.from_fits(fit, results.forwards, results.horizon / 365)
    half_width = QUADRATURE_HALF_WIDTH * day.sd
    r = np.clip(curve["log_return"].to_numpy(), day.carry - half_width, day.carry + half_width)
    log_ratio = results.fit_reference_log_ratio(results.method, pd.Timestamp.max, exponent)
    return float(np.std(np.log(curve["kernel"]) + log_ratio(curve["score"].to_numpy(), r, day.volatility[0])))


def _compute_moment_errors(
    results: DensityResults, method: str, day: DayDensities, stored: pd.DataFrame, support: float | None
) -> dict[str, float]:
    """Return the error of each moment column of `stored` on `day`, relative where the moment exceeds one."""
    fit = results.fits[results.fits["date"] == day.date].iloc[0]
    sd = 2 * norm.ppf((1 + price_reference_calls(fit, np.ones(1), day.maturity)[0]) / 2)
    is_quantile_based = "definition" in stored
    half_width, t_limit, point_count = (30, 5, 1201) if is_quantile_based or not support else (support, 3, 601)
    x = half_width * sd * np.sinh(np.linspace(-t_limit, t_limit, point_count)) / np.sinh(t_limit)
    pdf, cdf = compute_reference_pdf_and_cdf(fit, x, day.maturity)
    densities_by_suffix = {"_q": pdf} if "vol_q" in stored else {}
    if day.calibration and day.has_physical:
        z = norm.ppf(np.clip(cdf, day.clip, 1 - day.clip))
        r = day.carry + np.clip(x, -QUADRATURE_HALF_WIDTH * sd, QUADRATURE_HALF_WIDTH * sd)
        log_ratio = results.fit_reference_log_ratio(method, day.date, day.calibration.parameters[0, 0])
        log_ratios = log_ratio(z, r, sd / np.sqrt(day.maturity))
        densities_by_suffix[""] = pdf * np.exp(log_ratios - log_ratios.max())
    compute_moments = _compute_quantile_moments if is_quantile_based else _integrate_moments
    row = stored[stored["date"] == day.date].iloc[0]
    expected = {
        name + suffix: value
        for suffix, density in densities_by_suffix.items()
        for name, value in compute_moments(x, density, day.maturity).items()
    }
    if "strike_low_sd" in stored and not is_quantile_based:
        expected |= _integrate_extrapolated_shares(x, pdf, sd * row["strike_low_sd"], sd * row["strike_high_sd"])
    return {name: (value - row[name]) / max(1, abs(value)) for name, value in expected.items()}


def _integrate_extrapolated_shares(x: FloatArray, pdf: FloatArray, low: float, high: float) -> dict[str, float]:
    deviation, shares = np.abs(x - simpson(x * pdf, x=x) / simpson(pdf, x=x)), {}
    for name, power in {"probability": 0, "m2": 2, "m3": 3, "m4": 4}.items():
        cumulative = cumulative_simpson(deviation**power * pdf, x=x, initial=0)
        shares[f"extrapolated_{name}"] = 1 - np.diff(np.interp([low, high], x, cumulative))[0] / cumulative[-1]
    return shares


def _compute_quantile_moments(x: FloatArray, density: FloatArray, maturity: float) -> dict[str, float]:
    cdf = cumulative_simpson(density, x=x, initial=0)
    q05, q25, q50, q75, q95 = np.interp([0.05, 0.25, 0.5, 0.75, 0.95], cdf / cdf[-1], x)
    volatility = 100 * (q75 - q25) / 1.349 / np.sqrt(maturity)
    return {"vol": volatility, "skew": (q95 + q05 - 2 * q50) / (q95 - q05), "kurt": (q95 - q05) / (q75 - q25)}


def _integrate_moments(x: FloatArray, density: FloatArray, maturity: float) -> dict[str, float]:
    density = density / simpson(density, x=x)
    second, third, fourth = (simpson((x - simpson(x * density, x=x)) ** power * density, x=x) for power in (2, 3, 4))
    return {"vol": 100 * np.sqrt(second / maturity), "skew": third / second**1.5, "kurt": fourth / second**2}
