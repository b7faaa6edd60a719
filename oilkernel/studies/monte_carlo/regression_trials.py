"""Trials of the quantile regressions' tests and confidence bands."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import ndtri

from oilkernel.core.calendar import DAYS_PER_YEAR
from oilkernel.core.specification import MAIN_HORIZON, MOMENT_COLUMNS, MOMENT_LABELS, SAMPLE_START, SIGNIFICANCE_LEVEL
from oilkernel.core.validation import FloatArray
from oilkernel.density.calibrations.registry import fit_calibration
from oilkernel.density.grid import compute_moment_arrays
from oilkernel.density.options import MomentOptions, ScoreOptions, TrainingSampleOptions
from oilkernel.density.risk_neutral import RiskNeutralDensities
from oilkernel.density.scores import assign_scores, build_outcomes
from oilkernel.regression.bootstrap import bootstrap_quantile_process
from oilkernel.regression.design import QUANTILES, build_design, build_equation
from oilkernel.regression.hypotheses import run_hypothesis_tests
from oilkernel.regression.inference import Coefficient, run_difference_test, tail_test, uniform_test
from oilkernel.regression.options import BootstrapOptions, InferenceOptions, RegressionOptions
from oilkernel.regression.verdicts import apply_decision_rule
from oilkernel.studies.monte_carlo.design import DAY_COUNT, TrialOutcomes, apply_ar1_filter, is_significant
from oilkernel.studies.specification_curve.inference import estimate_curve
from oilkernel.studies.specification_curve.options import Specification, SpecificationCurveOptions
from oilkernel.surface.fits import build_surface_batch

COLUMN_COUNT = 15
POST_BREAK_DAY_COUNTS = frozendict({"halves": DAY_COUNT // 2, "last year": 252})
WEEKDAYS_PER_YEAR = 261
MATURITY = MAIN_HORIZON / DAYS_PER_YEAR
HYPOTHESIS_PREFIXES = frozendict(H3="H3", H4="H4", H5="H5", H6="H6_lagged_drop")


def run_quantile_regression_trial(generator: np.random.Generator, replications: int) -> TrialOutcomes:
    """Run the uniform and tail tests, and measure the bands' coverage. The errors' scale is linear in column 5."""
    X, errors = _simulate_regressors_and_errors(generator)
    location_coef, scale_coef = np.zeros((2, COLUMN_COUNT))
    location_coef[[2, 3, 4, 5]], scale_coef[[0, 5]] = [0.1, 0.3, -0.3, 0.3], [1, 0.12]
    y = X @ location_coef + (X @ scale_coef) * errors
    boot = bootstrap_quantile_process(X, y, QUANTILES, replications, seed=int(generator.integers(2**31)))
    uniform_cases: list[tuple[Coefficient, str, str]] = [
        (1, "coefficient 0", "size"),
        (8, "coefficient 0, persistent column", "size"),
        (lambda coef: np.abs(coef["x3"]) - np.abs(coef["x4"]), "equal and opposite coefficients", "size"),
        (2, "coefficient 0.1", "power"),
    ]
    for procedure, pointwise in [("Uniform test", False), ("Uniform test, pointwise critical values", True)]:
        for term, truth, measure in uniform_cases:
            test = uniform_test(boot, term, "high", pointwise=pointwise)
            yield procedure, truth, measure, is_significant(test.p_value)
    for column, truth, measure in [
        (3, "coefficient 0.3 throughout", "size"),
        (1, "coefficient 0 throughout", "size"),
        (5, "coefficient 0.1 higher in the tail", "power"),
    ]:
        yield "Tail test", truth, measure, is_significant(tail_test(boot, column).p_value)
        yield "Tail test, corrected", truth, measure, is_significant(tail_test(boot, column, corrected=True).p_value)
    is_covered = np.abs(boot.coef - location_coef - np.outer(ndtri(QUANTILES), scale_coef)) <= 1.96 * boot.se
    yield "Coefficient band", "independent columns", "coverage", is_covered[:, 1:7].mean()
    yield "Coefficient band", "persistent columns", "coverage", is_covered[:, 7:].mean()


def run_structural_break_trial(generator: np.random.Generator, replications: int) -> TrialOutcomes:
    """Run the difference test. After the break, one coefficient is 0.2 higher and the errors' SD is 50% larger."""
    X, errors = _simulate_regressors_and_errors(generator)
    for split, post_break_day_count in POST_BREAK_DAY_COUNTS.items():
        is_after = np.arange(DAY_COUNT) >= DAY_COUNT - post_break_day_count
        y = 0.3 * X[:, 1] + 0.3 * X[:, 8] + np.where(is_after, 0.2, 0) * X[:, 2] + np.where(is_after, 1.5, 1) * errors
        before, after = (
            bootstrap_quantile_process(X[mask], y[mask], QUANTILES, replications, seed=int(generator.integers(2**31)))
            for mask in (~is_after, is_after)
        )
        for column, truth, measure in [
            (1, "no change", "size"),
            (8, "no change, persistent column", "size"),
            (2, "coefficient 0.2 higher", "power"),
        ]:
            test = run_difference_test(before, after, column)
            yield f"Two periods, {split}", truth, measure, is_significant(test.p_value)


def run_estimated_moments_trial(generator: np.random.Generator, replications: int) -> TrialOutcomes:
    """Test H3 to H6 on estimated moments, when the true skewness and kurtosis are independent of returns.

    Each day's return completes an outcome, which enters the training sample and so changes that day's estimated
    moments; this could cause spurious rejections. Returns are normal, with exogenous stochastic volatility.
    """
    volatility = 0.35 * np.exp(0.3 * apply_ar1_filter(generator.standard_normal(DAY_COUNT), 0.99))
    returns = volatility / np.sqrt(WEEKDAYS_PER_YEAR) * generator.standard_normal(DAY_COUNT)
    prices = pd.DataFrame(
        {"date": pd.bdate_range(SAMPLE_START, periods=DAY_COUNT), "adjusted": np.exp(returns.cumsum())}
    )
    lognormal_densities = RiskNeutralDensities.from_lognormal(volatility * np.sqrt(MATURITY), MATURITY)
    densities_by_truth = {
        "the risk-neutral shape never changes": lognormal_densities,
        "the risk-neutral shape wanders": _simulate_time_varying_densities(volatility, generator),
    }
    seed = int(generator.integers(2**31))
    for truth, risk_neutral in densities_by_truth.items():
        design = build_design(_estimate_physical_moments(risk_neutral, prices), prices, RegressionOptions())[0]
        equations = {
            moment: bootstrap_quantile_process(*build_equation(design, moment), QUANTILES, replications, seed=seed)
            for moment in ("skew", "kurt")
        }
        tests = apply_decision_rule(run_hypothesis_tests(equations, pointwise=False), InferenceOptions())
        for moment in equations:
            for hypothesis, prefix in HYPOTHESIS_PREFIXES.items():
                holds = tests.loc[(tests["moment"] == moment) & tests["hypothesis"].str.startswith(prefix), "holds"]
                label = f"{hypothesis}, {MOMENT_LABELS[moment].lower()}"
                yield f"Verdicts that hold when {truth}", label, "size", holds.mean()


def run_specification_curve_trial(generator: np.random.Generator, replications: int) -> TrialOutcomes:
    """Test each return's effects on skewness over the 72 specifications, when all moments are independent of returns.

    A definition or a measure observes the same persistent moments with its own noise. The returns have stochastic
    volatility, and the sticky-strike predictions are correlated with them. Each outcome is a mean over eight effects.
    """
    volatility = np.exp(0.3 * apply_ar1_filter(generator.standard_normal(DAY_COUNT), 0.99))
    shocks, dates = generator.standard_normal(DAY_COUNT), pd.bdate_range(SAMPLE_START, periods=DAY_COUNT)
    prices = pd.DataFrame({"date": dates, "adjusted": np.exp(np.cumsum(0.02 * volatility * shocks))})
    common = np.tile(apply_ar1_filter(generator.standard_t(5, (DAY_COUNT, 3)), 0.95), 2)

    @cache
    def simulate_definition(_: MomentOptions) -> tuple[pd.DataFrame, pd.DataFrame]:
        factors = common + 0.3 * apply_ar1_filter(generator.standard_normal(common.shape), 0.8)
        moments = pd.DataFrame(np.exp(0.2 * factors), dates, [*MOMENT_COLUMNS, *(f"{m}_q" for m in MOMENT_COLUMNS)])
        changes = pd.DataFrame(shocks[:, None] + generator.standard_normal((DAY_COUNT, 3)), dates, MOMENT_COLUMNS)
        return moments.reset_index(names="date"), changes.reset_index(names="date")

    designs = []
    for levels, specification in SpecificationCurveOptions().iterate_specifications(Specification()):
        moments, changes = simulate_definition(specification.moments)
        designs.append((levels, build_design(moments, prices, specification.regression, None, changes)[0]))
    bootstrap, seed = BootstrapOptions(replications=replications), int(generator.integers(2**31))
    summary = estimate_curve(designs, bootstrap, SIGNIFICANCE_LEVEL, seed, moments=["skew"]).summary
    max_t = np.maximum(summary["max_t"], -summary["min_t"])
    for truth, outcomes in {
        "no effect; any specification significant": max_t > summary["critical_value"],
        "no effect; any beyond 1.96 (not used)": max_t > 1.96,
        "no effect; judged robust": summary["robust"],
    }.items():
        yield "Specification curve", truth, "size", outcomes.mean()


def _simulate_regressors_and_errors(generator: np.random.Generator) -> tuple[FloatArray, FloatArray]:
    """Simulate X, whose columns 7 to 14 are persistent, and serially correlated errors."""
    X = generator.standard_normal((DAY_COUNT, COLUMN_COUNT))
    X[:, 7:] = apply_ar1_filter(X[:, 7:], 0.95)
    X[:, 0], X[:, 5] = 1, generator.uniform(-1, 1, DAY_COUNT)
    return X, apply_ar1_filter(generator.standard_normal(DAY_COUNT), 0.3)


def _simulate_time_varying_densities(volatility: FloatArray, generator: np.random.Generator) -> RiskNeutralDensities:
    """Simulate Heston-Kou densities whose skewness and kurtosis vary daily, independently of returns."""
    skewness_factor, kurtosis_factor = apply_ar1_filter(generator.standard_normal((DAY_COUNT, 2)), 0.8).T
    variance, sigma, mean_jump = 0.9 * volatility**2, 2 * volatility * np.exp(0.2 * kurtosis_factor), 0.1 * volatility
    fits = pd.DataFrame({"v0": variance, "kappa": 4.0, "theta": variance, "rho": 0.3 * np.tanh(skewness_factor)})
    fits = fits.assign(sigma=sigma, jump_rate=5.0, p_up=0.5, mean_up=mean_jump, mean_down=mean_jump)
    return RiskNeutralDensities(build_surface_batch(fits), np.full(DAY_COUNT, MATURITY), np.zeros(DAY_COUNT))


def _estimate_physical_moments(risk_neutral: RiskNeutralDensities, prices: pd.DataFrame) -> pd.DataFrame:
    outcomes = build_outcomes(prices["date"], prices, MAIN_HORIZON, ScoreOptions())
    points = risk_neutral.evaluate_at(np.arange(DAY_COUNT), outcomes[["outcome"]].fillna(0))
    scores = assign_scores(outcomes, points.cdf[:, 0], np.zeros(DAY_COUNT), risk_neutral.clip)
    calibration = fit_calibration("kde", scores, risk_neutral, TrainingSampleOptions())
    physical_moments = compute_moment_arrays(risk_neutral, [calibration], MomentOptions().support)[1]
    return pd.DataFrame(physical_moments[:, :3], columns=MOMENT_COLUMNS).assign(date=prices["date"])
