"""Trials of the forecast evaluation's tests."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import gammaln, ndtr
from scipy.stats import jarque_bera

from oilkernel.core.specification import SIGNIFICANCE_LEVEL
from oilkernel.core.validation import FloatArray
from oilkernel.density.calibrations.registry import fit_calibration
from oilkernel.density.kde import compute_normal_log_pdf, to_normal_scores
from oilkernel.density.options import ScoreOptions, TrainingSampleOptions
from oilkernel.forecasting.inference import (
    get_nonoverlapping_subsamples,
    run_amisano_giacomini_test,
    run_berkowitz_tests,
    run_score_differential_test,
)
from oilkernel.forecasting.model_comparison import (
    VALUE_AT_RISK_LEVELS,
    compute_confidence_set_p_values,
    run_coverage_test,
    simulate_null_normal_scores,
)
from oilkernel.forecasting.ranking import evaluate_h1
from oilkernel.studies.monte_carlo.design import (
    DAY_COUNT,
    FORECAST_COUNT,
    FORECAST_DAY_COUNT,
    OVERLAP,
    TrialOutcomes,
    apply_ar1_filter,
    compute_overlapping_sums,
    is_significant,
)

MODEL_COUNT = 8
MONTHLY_JUMP_RATE = 0.25
JUMP_SD = 5.0  # daily standard deviations
PUBLISHED_SCORE_DIFFERENTIAL, PUBLISHED_P_VALUE = 0.047, 0.0005
SCORE_TRANSFORMS: dict[str, Callable[[FloatArray], FloatArray]] = {
    "flat kernel": lambda z: z,
    "scores 0.1 ± 0.85": lambda z: 0.1 + 0.85 * z,
    "scores with SD 0.7, a deep U": lambda z: 0.7 * z,
    "a W": lambda z: 0.93 * z - 0.12 * np.sin(2.6 * z),
}
"""For each pricing kernel, the map from standard normal draws to risk-neutral normal scores."""
TRAINING_SAMPLES = {
    "in real time": TrainingSampleOptions(),
    "with hindsight": TrainingSampleOptions(members="full_sample"),
}


def run_nonoverlapping_forecast_trial(generator: np.random.Generator, replications: int) -> TrialOutcomes:
    """Run the tests of the paper's forecast table on one non-overlapping sample."""
    z, t_scores = generator.standard_normal(FORECAST_COUNT), generator.standard_t(5, FORECAST_COUNT)
    normal_p, t_p = jarque_bera([z, t_scores], axis=1).pvalue
    lr1, lr3 = run_berkowitz_tests(z)
    for procedure, truth, measure, p_value in [
        ("Jarque-Bera", "normal scores", "size", normal_p),
        ("Jarque-Bera", "t scores, 5 degrees of freedom", "power", t_p),
        ("Berkowitz LR1", "independent scores", "size", lr1.p_value),
        ("Berkowitz LR1", "autocorrelation 0.3", "power", run_berkowitz_tests(apply_ar1_filter(z, 0.3))[0].p_value),
        ("Berkowitz LR3", "standard normal scores", "size", lr3.p_value),
        ("Berkowitz LR3", "scores with SD 0.8", "power", run_berkowitz_tests(0.8 * z)[1].p_value),
    ]:
        yield procedure, truth, measure, is_significant(p_value)
    for differential, truth, measure in _build_mean_bias_cases(z):
        for procedure, corrected in [("Amisano-Giacomini", False), ("Amisano-Giacomini, corrected", True)]:
            test = run_amisano_giacomini_test(differential, corrected=corrected)
            yield procedure, truth, measure, is_significant(test.p_value)


def run_daily_forecast_trial(generator: np.random.Generator, replications: int) -> TrialOutcomes:
    """Run the tests that use every day's forecast, with overlapping outcomes."""
    z = compute_overlapping_sums(generator.standard_normal(FORECAST_DAY_COUNT + OVERLAP - 1))
    seed = int(generator.integers(2**31))
    yield from _run_score_differential_cases(z)
    yield from _run_coverage_cases(z, generator, replications, seed)
    yield from _run_confidence_set_cases(generator, replications, seed)


def run_calibrated_density_trial(generator: np.random.Generator, replications: int) -> TrialOutcomes:
    """Test H1 for the paper's calibration under known pricing kernels.

    The only benchmark is the risk-neutral density. Adding GARCH and the historical KDE could only lower the rates.
    """
    z, days = compute_overlapping_sums(generator.standard_normal(DAY_COUNT + OVERLAP - 1)), np.arange(DAY_COUNT)
    for truth, transform in SCORE_TRANSFORMS.items():
        # Log scores are relative to the risk-neutral one, which cancels in the differential.
        scores = pd.DataFrame({"date": days, "finishes": days + OVERLAP, "score": transform(z), "log_density": 0.0})
        scores["outcome"] = scores["score"]
        measure = "size" if truth == "flat kernel" else "power"
        for label, training_options in TRAINING_SAMPLES.items():
            log_score, pit = fit_calibration("kde", scores, None, training_options).evaluate_outcomes(scores, None)
            calibrated = scores.assign(log_score=log_score, score=to_normal_scores(pit, ScoreOptions().clip)).dropna()
            risk_neutral = calibrated.assign(model="risk_neutral", log_score=0.0)
            h1 = evaluate_h1(pd.concat([calibrated.assign(model="calibrated"), risk_neutral]), SIGNIFICANCE_LEVEL)
            yield f"H1 holds, {label}", truth, measure, h1.holds
            differential = calibrated["log_score"].to_numpy()[get_nonoverlapping_subsamples(calibrated)[0]]
            matches_published = (
                differential.mean() >= PUBLISHED_SCORE_DIFFERENTIAL
                and run_amisano_giacomini_test(differential).p_value <= PUBLISHED_P_VALUE
            )
            yield f"A lead as large and significant as the published one, {label}", truth, measure, matches_published


def _build_mean_bias_cases(z: FloatArray) -> list[tuple[FloatArray, str, str]]:
    """Return (score differential, truth, measure) for normal forecasts with biased means: a null, an alternative."""
    return [
        (compute_normal_log_pdf(z - 0.3) - compute_normal_log_pdf(z + 0.3), "two equally wrong means", "size"),
        (compute_normal_log_pdf(z) - compute_normal_log_pdf(z - 0.5), "the rival's mean is 0.5 SD off", "power"),
    ]


def _run_score_differential_cases(z: FloatArray) -> TrialOutcomes:
    null_case, alternative_case = _build_mean_bias_cases(z)
    # For any SDs, the differential between equally misspecified narrow and wide normals is a multiple of 1 - z^2.
    skewed_case = (1 - z**2, "one too narrow, its rival as much too wide", "size")
    for differential, truth, measure in (null_case, skewed_case, alternative_case):
        test = run_score_differential_test(differential, OVERLAP)
        yield "Daily lead (H1)", truth, measure, is_significant(test.p_value)
    differential, truth, measure = null_case
    p_value = run_amisano_giacomini_test(differential).p_value
    yield "Amisano-Giacomini on daily forecasts (not used)", truth, measure, is_significant(p_value)


def _run_coverage_cases(z: FloatArray, generator: np.random.Generator, replications: int, seed: int) -> TrialOutcomes:
    null_scores = simulate_null_normal_scores(np.arange(len(z)), np.full(len(z), OVERLAP), replications, seed)
    cases = [
        (ndtr(z), "a right forecast", "size"),
        (_simulate_pits_with_jumps(generator), "a right forecast of returns that jump", "size"),
        (ndtr(z / 0.75), "the forecast's SD is a quarter too small", "power"),
    ]
    for level in VALUE_AT_RISK_LEVELS.values():
        for pit, truth, measure in cases:
            _, p_value = run_coverage_test(pit, null_scores, level)
            yield f"Coverage of {level:.0%} value at risk", truth, measure, is_significant(p_value)


def _simulate_pits_with_jumps(generator: np.random.Generator) -> FloatArray:
    """Simulate a correct model's PITs. A jump breaches every forecast that spans it, so breaches cluster strongly."""
    day_count, jump_counts = FORECAST_DAY_COUNT + OVERLAP - 1, np.arange(8)
    jumps = generator.poisson(MONTHLY_JUMP_RATE / OVERLAP, day_count)
    outcomes = compute_overlapping_sums(generator.standard_normal(day_count) * np.sqrt(1 + jumps * JUMP_SD**2))
    probabilities = np.exp(jump_counts * np.log(MONTHLY_JUMP_RATE) - MONTHLY_JUMP_RATE - gammaln(jump_counts + 1))
    return np.asarray(ndtr(outcomes[:, None] / np.sqrt(1 + jump_counts * JUMP_SD**2 / OVERLAP)) @ probabilities)


def _run_confidence_set_cases(generator: np.random.Generator, replications: int, seed: int) -> TrialOutcomes:
    shocks = generator.standard_normal((MODEL_COUNT, FORECAST_DAY_COUNT + OVERLAP - 1))
    scores = pd.DataFrame({model: compute_overlapping_sums(row) for model, row in enumerate(shocks)})
    is_excluded = compute_confidence_set_p_values(scores, OVERLAP, replications, seed) <= SIGNIFICANCE_LEVEL
    yield "Model confidence set", f"{MODEL_COUNT} equal models: a given one is left out", "size", is_excluded.mean()
    yield "Model confidence set", f"{MODEL_COUNT} equal models: any is left out", "size", bool(is_excluded.any())
    scores[0] -= 0.4
    p_value = compute_confidence_set_p_values(scores, OVERLAP, replications, seed)[0]
    yield "Model confidence set", "one scores 0.4 SD lower", "power", is_significant(p_value)
