"""Steps that evaluate the hypotheses, their robustness, the check on public data and the simulation studies."""

from pathlib import Path

lazy from pandas import DataFrame, Timestamp, read_csv

from oilkernel.core.errors import InputError
from oilkernel.core.paths import PAPER_DIRECTORY
from oilkernel.settings import Settings
from oilkernel.workflow.steps.registry import register_step
lazy from oilkernel.core.parallel import ProgressCallback
lazy from oilkernel.market.readers.series import load_prices, load_volatility_index
lazy from oilkernel.regression.design import MIN_REGRESSION_ROW_COUNT
lazy from oilkernel.regression.verdicts import classify_effects
lazy from oilkernel.simulation.truth import compute_true_pricing_kernel
lazy from oilkernel.studies.assessment import assess_findings, mark_identified_moments
lazy from oilkernel.studies.findings import evaluate_conclusions, evaluate_hypotheses
lazy from oilkernel.studies.half_samples import evaluate_half_samples
lazy from oilkernel.studies.monte_carlo import estimate_trial_rates
lazy from oilkernel.studies.public import compare_training_windows, compute_lognormal_scores
lazy from oilkernel.studies.published import compare_with_published
lazy from oilkernel.studies.recovery import (
    compare_physical_moments,
    compare_risk_neutral_moments,
    compute_pricing_kernel_errors,
)
lazy from oilkernel.studies.robustness import compare_variant_findings, summarize_robustness
lazy from oilkernel.studies.surfaces import compare_surface_models

PUBLISHED_FILE = PAPER_DIRECTORY / "published.csv"


@register_step("inference")
def decide_hypotheses(settings: Settings, forecasts: DataFrame, shape: DataFrame, tests: DataFrame) -> DataFrame:
    """Derive the verdict on each hypothesis."""
    return evaluate_hypotheses(forecasts, shape, tests, settings.inference)


@register_step()
def decide_conclusions(findings: DataFrame, coefficients: DataFrame) -> DataFrame:
    """Evaluate the paper's four conclusions."""
    return evaluate_conclusions(findings, coefficients)


@register_step("pool", "shape", "inference.level", "seed")
def decide_half_samples(settings: Settings, forecasts: DataFrame, scores: DataFrame) -> DataFrame:
    """Evaluate H1 and H2 on each half of the sample."""
    level = settings.inference.level
    return evaluate_half_samples(forecasts, scores, settings.pool, settings.shape, level, settings.seed)


@register_step()
def compare_variants(variants: dict[str, DataFrame | str]) -> DataFrame:
    """Combine the findings of the robustness variants."""
    return compare_variant_findings(variants)


@register_step()
def compare_surfaces(quotes: DataFrame, fits: dict[str, DataFrame], moments: dict[str, DataFrame | str]) -> DataFrame:
    """Compare the fit and the moments of the surface models."""
    return compare_surface_models(quotes, fits, moments)


@register_step("robustness", "inference.level", assets=(PUBLISHED_FILE,))
def assess_robustness(
    settings: Settings,
    variants: DataFrame,
    halves: DataFrame,
    location_dispersion: DataFrame,
    coverage: DataFrame,
    stickiness: DataFrame | None = None,
    specification_summary: DataFrame | None = None,
    null_comparison: DataFrame | None = None,
) -> DataFrame:
    """Determine whether each finding is robust, depends on a choice, or can be accounted for mechanically."""
    level = settings.inference.level
    summary = summarize_robustness(variants, _read_published_values(), settings.robustness, halves)
    summary = classify_effects(summary, location_dispersion, level)
    summary = mark_identified_moments(summary, coverage)
    return assess_findings(
        summary, variants, settings.robustness, level, specification_summary, stickiness, null_comparison
    )


@register_step(assets=(PUBLISHED_FILE,))
def compare_published(
    standings: DataFrame,
    summary: DataFrame,
    tests: DataFrame,
    coefficients: DataFrame,
    effects: DataFrame,
    shapes: list[DataFrame] | None = None,
) -> DataFrame:
    """Match each published value with this run's."""
    return compare_with_published(_read_published_values(), standings, summary, tests, coefficients, effects, shapes)


@register_step("data", "scores", "horizons", "sample.start", "sample.end")
def read_volatility_index(
    settings: Settings, prices: list[Path], index: list[Path]
) -> tuple[DataFrame, DataFrame, DataFrame, bool, dict[str, int]]:
    """Return the closes, the index within the sample, its scores, whether the closes are simulated, and a day count."""
    start, end = settings.sample.start, settings.sample.end
    assert start and end
    closes, simulated = load_prices(prices, settings.data)
    closes, volatility = closes[closes["date"] <= Timestamp(end)], load_volatility_index(index, settings.data)
    volatility = volatility[volatility["date"].isin(closes["date"])].reset_index(drop=True)
    sample = volatility[volatility["date"] >= Timestamp(start)]
    if len(sample) < MIN_REGRESSION_ROW_COUNT:
        raise InputError(
            f"{index[0]} and {prices[0]} share {len(sample)} days from {start} to {end}, and the regressions require "
            f"{MIN_REGRESSION_ROW_COUNT}. Use longer files, or set sample.start and sample.end."
        )
    scores = compute_lognormal_scores(volatility, closes, settings.horizons[0], settings.scores)
    return closes, sample, scores, simulated, {"days": len(sample)}


@register_step("sample.start", "horizons", "contest", "seed")
def vary_training_window(settings: Settings, forecasts: DataFrame, scores: DataFrame, prices: DataFrame) -> DataFrame:
    """Score the benchmark models under several training windows."""
    start, horizon = settings.sample.start, settings.horizons[0]
    assert start
    return compare_training_windows(forecasts, scores, prices, start, horizon, settings.contest, settings.seed)


@register_step("simulation")
def compute_true_kernel(settings: Settings, horizon: int) -> DataFrame:
    """Compute the simulated market's true pricing kernel."""
    return compute_true_pricing_kernel(settings.simulation, horizon)


@register_step("moments")
def recover_moments(settings: Settings, horizon: int, moments: DataFrame, truth: DataFrame) -> DataFrame:
    """Compare the estimated risk-neutral moments with the true ones."""
    return compare_risk_neutral_moments(moments, truth, horizon, settings.moments)


@register_step("simulation", "moments.support")
def recover_physical_moments(settings: Settings, horizon: int, methods: DataFrame, truth: DataFrame) -> DataFrame:
    """Compare each calibration's physical moments with the true ones."""
    return compare_physical_moments(methods, truth, settings.simulation, horizon, settings.moments.support)


@register_step("simulation")
def recover_kernel(settings: Settings, horizon: int, scores: DataFrame, true_kernel: DataFrame) -> DataFrame:
    """Compare the estimated pricing kernel with the true one."""
    return compute_pricing_kernel_errors(scores, true_kernel, settings.simulation, horizon)


@register_step("monte_carlo", "seed")
def run_trials(settings: Settings, family: str, progress: ProgressCallback) -> DataFrame:
    """Estimate the size, power or coverage of one family of procedures."""
    return estimate_trial_rates(family, settings.monte_carlo, settings.seed, progress)


def _read_published_values() -> DataFrame:
    return read_csv(PUBLISHED_FILE, dtype=str)
