"""Recomputes the quantile regressions' design rows, fits and p-values."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from oilkernel.core.block_bootstrap import CircularBlockBootstrap
from oilkernel.core.specification import QUANTILE_LEVELS
from oilkernel.core.validation import FloatArray
from oilkernel.regression.bootstrap import bootstrap_quantile_process
from oilkernel.regression.controls import find_collinear_controls
from oilkernel.regression.design import build_equation
from oilkernel.regression.terms import STICKY_LABELS, Term
from oilkernel.runs.migrations import is_unsigned_result
from oilkernel.settings import Settings
from oilkernel.verification.context import (
    CheckSkippedError,
    VerificationContext,
    check_tolerance,
    select_evenly_spaced_indices,
)
from oilkernel.verification.reference.quantile_regression import (
    compute_minimum_pinball_loss,
    compute_pinball_loss,
    fit_reference_quantile,
)
from oilkernel.workflow.variants import INDEX_HORIZON

# These two tables duplicate core.specification on purpose, so that an error there fails the checks.
_REGION_SLICES = frozendict(all=slice(0, 19), low=slice(0, 7), mid=slice(7, 12), high=slice(12, 19))
_TERM_BY_HYPOTHESIS = frozendict(
    H3_rise="rise_0",
    H3_drop="drop_0",
    H5_rise="rise_0",
    H5_drop="drop_0",
    H6_lagged_drop="drop_1",
    H6_lagged_rise="rise_1",
    H7_own_lag="own_1",
)


class _RegressionResults:
    """The main horizon's regressions, or the volatility index's if the run has no others."""

    def __init__(self, context: VerificationContext) -> None:
        self.context, self.directory, self.horizon = context, "data", context.main_horizon
        has_index_regressions = f"data/public/design_{INDEX_HORIZON}.parquet" in context.outputs
        if has_index_regressions and self.get_path("design") not in context.outputs:
            self.directory, self.horizon = "data/public", INDEX_HORIZON

    def get_path(self, name: str) -> str:
        return f"{self.directory}/{name}_{self.horizon}.parquet"

    def load_frame(self, name: str) -> pd.DataFrame:
        return pd.DataFrame(self.context.load_output(self.get_path(name)))

    def get_job_settings(self, name: str) -> Settings:
        return self.context.get_job_settings(self.get_path(name))

    def iterate_equations(self) -> Iterator[tuple[str, pd.DataFrame, FloatArray]]:
        """Yield each moment, its coefficients (quantile, term) and their draws (replication, quantile, term)."""
        frame = self.load_frame("coefficients")
        input_paths = self.context.get_job_record(self.get_path("coefficients")).inputs
        shards = [self.context.load_output(path) for path in input_paths if path.endswith(".npy")]
        for index, (moment, rows) in enumerate(frame.groupby("moment", sort=False)):
            coefficients = rows.pivot(index="quantile", columns="term", values="coef")[rows["term"].unique()]
            yield str(moment), coefficients, np.concatenate([shard[index] for shard in shards])


def check_design_rows(context: VerificationContext) -> str:
    """Check that sampled design rows contain their day's moments, their lags and each control's latest value."""
    results = _RegressionResults(context)
    design, options = results.load_frame("design"), results.get_job_settings("design").regression
    dates = context.load_output(f"{results.directory}/prices.parquet")["date"]
    moments = results.load_frame("moments").set_index("date").reindex(dates)
    moments = moments.filter(regex="^(vol|skew|kurt)_q$" if options.measure == "risk_neutral" else "^(vol|skew|kurt)$")
    if options.logs:
        moments = moments.apply(lambda column: column if "skew" in column.name else 100 * np.log(column))
    if options.differences:
        moments = moments.diff()
    controls = pd.DataFrame()
    if any(Term.from_name(name).is_control for name in design.columns[1:].difference(list(STICKY_LABELS))):
        controls = context.load_output("data/controls.parquet").set_index("date").sort_index()
    sticky_changes = results.load_frame("sticky_changes").set_index("date") if options.sticky_strike else None

    start, end = pd.Timestamp(options.start or dates.min()), pd.Timestamp(options.end or dates.max())
    errors = {"the number of rows outside the sample period": float((~design["date"].between(start, end)).sum())}
    coefficients = results.load_frame("coefficients")
    has_same_day_moments = coefficients["term"].isin(["vol_0", "skew_0", "kurt_0"]).any()
    expects_same_day_moments = options.same_day_moments and coefficients["moment"].nunique() > 1
    errors["the use of same-day moments"] = float(has_same_day_moments != expects_same_day_moments)
    for _, row in design.iloc[select_evenly_spaced_indices(len(design), 10)].iterrows():
        date = row["date"]
        expected = {
            Term.from_control_name(name).name: controls[name][:date].dropna().iloc[-1] for name in controls.columns
        }
        if sticky_changes is not None:
            expected |= {f"sticky_{name}": sticky_changes[name][date] for name in ("skew", "kurt")}
        for lag in range(options.lags + 1):
            lagged = moments[:date].iloc[-1 - lag]
            expected |= {f"{str(name).removesuffix('_q')}_{lag}": value for name, value in lagged.items()}
        errors |= {f"{name} on {date:%Y-%m-%d}": value - row[name] for name, value in expected.items()}
    return check_tolerance(errors, 1e-12, f"{len(errors) - 2} moments, lags and controls in the regressions' rows")


def check_quantile_fits(context: VerificationContext) -> str:
    """Check that fits to the sample and to bootstrap resamples attain the minimum loss that HiGHS finds."""
    results = _RegressionResults(context)
    design, block_length = results.load_frame("design"), int(results.load_frame("tests")["block"].iloc[0])
    bootstrap = CircularBlockBootstrap(len(design), block_length, results.get_job_settings("tests").seed)
    errors = {}
    for moment, coefficients, draws in results.iterate_equations():
        regressors, response = build_equation(design, moment)
        X, y = regressors[coefficients.columns].to_numpy(), response.to_numpy()
        replications = np.flatnonzero(~np.isnan(draws[:, 0, 0]))
        replications = replications[select_evenly_spaced_indices(len(replications), 3)]
        for quantile_index, replication in zip((1, 9, 17), replications.tolist(), strict=False):
            quantile = QUANTILE_LEVELS[quantile_index]
            cases = {
                "the sample": (np.arange(len(y)), coefficients.to_numpy()[quantile_index]),
                f"resample {replication}": (
                    bootstrap.draw_row_indices(replication),
                    draws[replication, quantile_index],
                ),
            }
            for name, (rows, beta) in cases.items():
                loss = compute_pinball_loss(X[rows], y[rows], beta, quantile)
                minimum_loss = compute_minimum_pinball_loss(X[rows], y[rows], quantile)
                errors[f"the relative loss of {moment} at {quantile} in {name}"] = loss / minimum_loss - 1
    return check_tolerance(errors, 1e-9, f"{len(errors)} fits against HiGHS")


def check_p_values(context: VerificationContext) -> str:
    """Check the p-value of every test of H3 to H7, given the stored coefficients and bootstrap draws."""
    results = _RegressionResults(context)
    tests = results.load_frame("tests")
    is_pointwise = results.get_job_settings("tests").inference.critical_values == "pointwise"
    errors: dict[str, float] = {}
    for moment, coefficients, draws in results.iterate_equations():
        fits = np.concatenate([[coefficients], draws[~np.isnan(draws[:, 0, 0])]])  # row 0 is the sample's fit
        curves_by_term = {term: fits[:, :, index] for index, term in enumerate(coefficients.columns)}
        curves_by_hypothesis = {hypothesis: curves_by_term[term] for hypothesis, term in _TERM_BY_HYPOTHESIS.items()}
        curves_by_hypothesis["H4_asymmetry"] = np.abs(curves_by_term["rise_0"]) - np.abs(curves_by_term["drop_0"])
        for test in tests[tests["moment"] == moment].to_dict("records"):
            curves, region = curves_by_hypothesis[test["hypothesis"]], _REGION_SLICES[test["region"]]
            if test["hypothesis"].startswith("H5"):
                expected = _compute_tail_p_values(curves, region, test["rows"])
            else:
                expected = {"p_value": _compute_uniform_p_value(curves[:, region], is_pointwise)}
            name = f"{test['hypothesis']} for {moment} in the region {test['region']}"
            errors |= {f"{column} of {name}": p_value - test[column] for column, p_value in expected.items()}
    tolerance = 1.5 / tests["replications"].min()  # one resample, because rounding can break a tie either way
    return check_tolerance(errors, tolerance, f"{len(errors)} p-values, from the stored draws")


def check_slopes(context: VerificationContext) -> str:
    """Check each test's slope and sign, and the location and dispersion effects, given the coefficients and draws."""
    results = _RegressionResults(context)
    tests, sd = results.load_frame("tests"), results.load_frame("design").drop(columns="date").std()
    if is_unsigned_result(tests.columns):
        raise CheckSkippedError("an earlier release computed the tests, without slopes")
    effects, errors = results.load_frame("location_dispersion"), dict[str, float]()
    for moment, coefficients, draws in results.iterate_equations():
        fits = sd[f"{moment}_0"] * np.concatenate([[coefficients], draws[~np.isnan(draws[:, 0, 0])]])
        per_sd = {term: fits[:, :, index] for index, term in enumerate(coefficients.columns)}
        units = {f"{name}_{lag}": unit for name, unit in [("rise", 0.01), ("drop", -0.01)] for lag in (0, 1)}
        slopes = {term: unit * per_sd[term] / sd[term] for term, unit in units.items()}
        slopes["own_1"] = per_sd["own_1"] / sd[f"{moment}_1"]
        by_hypothesis = {hypothesis: slopes[term][0] for hypothesis, term in _TERM_BY_HYPOTHESIS.items()}
        by_hypothesis["H4_asymmetry"] = np.abs(per_sd["rise_0"][0]) - np.abs(per_sd["drop_0"][0])
        for test in tests[tests["moment"] == moment].to_dict("records"):
            name = f"{test['hypothesis']} for {moment} in the region {test['region']}"
            slope = by_hypothesis[test["hypothesis"]][_REGION_SLICES[test["region"]]].mean()
            errors[f"the slope of {name}"] = slope - test["slope"]
            errors[f"the sign of {name}"] = np.sign(test["slope"]) - test["sign"]
        for row in effects[effects["moment"] == moment].to_dict("records"):
            curves, name = slopes[row["term"]], f"the {row['effect']} effect of {row['term']} on {moment}"
            values = curves[:, 7:12].mean(axis=1) if row["effect"] == "location" else (curves[:, 17] - curves[:, 1]) / 2
            exceedance_count = (np.abs(values[1:] - values[0]) >= abs(values[0])).sum()
            errors[name], errors[f"the SE of {name}"] = values[0] - row["slope"], values[1:].std(ddof=1) - row["se"]
            # Rounding can break one tie either way.
            errors[f"the p-value of {name}"] = max(abs(exceedance_count - row["p_value"] * len(values[1:])) - 1.5, 0)
    return check_tolerance(errors, 1e-7, f"{len(errors)} slopes, signs, and location and dispersion effects")


def check_period_coefficients(context: VerificationContext) -> str:
    """Check volatility's mean coefficients over the middle quantiles, before and after inference.break_date."""
    results = _RegressionResults(context)
    stored = results.load_frame("periods").query("moment == 'vol' and region == 'mid'").set_index("term")
    design = results.load_frame("design")
    X, y = build_equation(design, "vol")
    is_after_break = design["date"].dt.date >= results.get_job_settings("periods").inference.break_date
    quantiles, errors = QUANTILE_LEVELS[_REGION_SLICES["mid"]], dict[str, float]()
    for period, row_mask in {"before": ~is_after_break, "after": is_after_break}.items():
        fits = [fit_reference_quantile(X[row_mask].to_numpy(), y[row_mask].to_numpy(), tau) for tau in quantiles]
        expected = dict(zip(X.columns, np.mean(fits, axis=0), strict=True))
        errors |= {f"{term} {period} the break": expected[str(term)] - value for term, value in stored[period].items()}
    return check_tolerance(errors, 1e-6, f"{len(errors)} coefficients of the two periods against HiGHS")


def check_period_p_values(context: VerificationContext) -> str:
    """Check every test of equal coefficients in the two periods.

    The draws are not stored, so they are repeated with the solver that `check_quantile_fits` compares with HiGHS.
    """
    results = _RegressionResults(context)
    stored, design = results.load_frame("periods"), results.load_frame("design")
    settings, block_length = results.get_job_settings("periods"), int(stored["block"].iloc[0])
    is_after_break = design["date"].dt.date >= settings.inference.break_date
    seeds = np.random.SeedSequence(settings.seed).generate_state(2).tolist()
    errors, replications = dict[str, float](), settings.bootstrap.replications
    for moment, tests in stored.groupby("moment"):
        X, y = build_equation(design, str(moment))
        before, after = (
            bootstrap_quantile_process(
                X[rows].drop(columns=list(find_collinear_controls(X[rows]))),
                y[rows],
                np.array(QUANTILE_LEVELS),
                replications,
                block_length,
                seed,
                1,
            )
            for rows, seed in zip([~is_after_break, is_after_break], seeds, strict=True)
        )
        draw_count = min(len(before.nonsingular_draws), len(after.nonsingular_draws))
        for test in tests.to_dict("records"):
            first, second = (
                np.concatenate([[fit.coef], fit.nonsingular_draws[:draw_count]])[:, :, fit.names.index(test["term"])]
                for fit in (before, after)
            )
            difference = (second - first)[:, _REGION_SLICES[test["region"]]]  # row 0 is the sample's
            se = difference[1:].std(axis=0, ddof=1)
            null_statistics = (np.abs(difference[1:] - difference[0]) / se).max(axis=1)
            expected = np.mean(null_statistics >= (np.abs(difference[0]) / se).max())
            errors[f"p_value of {test['term']} for {moment} in the region {test['region']}"] = (
                expected - test["p_value"]
            )
    return check_tolerance(errors, 1.5 / replications, f"{len(errors)} p-values, from repeated draws")


def _compute_uniform_p_value(curves: FloatArray, is_pointwise: bool) -> float:
    """Test that a coefficient is nonzero at every quantile. Row 0 of `curves` is the estimate; the rest are draws."""
    estimate, draws = curves[0], curves[1:]
    se = draws.std(axis=0, ddof=1)
    t, null_t = np.abs(estimate / se), np.abs((draws - estimate) / se)
    return float((null_t >= t).mean(axis=0).max() if is_pointwise else (null_t.max(axis=1) >= t.min()).mean())


def _compute_tail_p_values(curves: FloatArray, tail: slice, row_count: int) -> dict[str, float]:
    """Test that a coefficient's magnitude is larger in `tail` than in the middle region."""

    def compute_tail_excess(magnitudes: FloatArray) -> FloatArray:
        return np.asarray(magnitudes[..., tail].mean(axis=-1) - magnitudes[..., _REGION_SLICES["mid"]].mean(axis=-1))

    estimate, draws = curves[0], curves[1:]
    statistic, deviations = compute_tail_excess(np.abs(estimate)), np.abs(draws) - np.abs(estimate)
    is_near_zero = np.abs(estimate) < np.sqrt(np.log(row_count)) * draws.std(axis=0)
    null_draws = {"p_value": deviations, "corrected_p": np.where(is_near_zero, np.abs(draws - estimate), deviations)}
    return {column: float(np.mean(compute_tail_excess(values) >= statistic)) for column, values in null_draws.items()}
