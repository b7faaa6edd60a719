"""Steps that run the quantile regressions and the models of leverage and feedback."""

from pathlib import Path

lazy from pandas import DataFrame

from oilkernel.core.errors import InputError
from oilkernel.settings import Settings
from oilkernel.workflow.steps.registry import register_step
lazy from oilkernel.core.parallel import ProgressCallback
lazy from oilkernel.core.validation import FloatArray
lazy from oilkernel.market.metadata import MarketMetadata
lazy from oilkernel.market.readers.series import load_controls, load_market_index
lazy from oilkernel.mechanisms.stages import estimate_moment_responses, fit_market_capm, fit_market_volatility_models
lazy from oilkernel.regression.design import build_design
lazy from oilkernel.regression.equations import RegressionEstimates, compute_regression_estimates, run_bootstrap_shard
lazy from oilkernel.regression.structural_break import run_structural_break_tests


@register_step("data")
def read_controls(settings: Settings, controls: list[Path]) -> DataFrame:
    """Read the user's control variables."""
    return load_controls(controls, settings.data)


@register_step("regression")
def build_design_matrix(
    settings: Settings,
    moments: DataFrame,
    prices: DataFrame,
    controls: DataFrame | None = None,
    sticky_changes: DataFrame | None = None,
) -> tuple[DataFrame, DataFrame]:
    """Build the regressions' rows, and count the dropped days."""
    return build_design(moments, prices, settings.regression, controls, sticky_changes)


@register_step("bootstrap", "seed", "shards.bootstrap")
def draw_bootstrap_shard(settings: Settings, shard: int, design: DataFrame, progress: ProgressCallback) -> FloatArray:
    """Fit the resamples of one shard, numbered from 1."""
    return run_bootstrap_shard(
        design, settings.bootstrap, settings.seed, shard - 1, settings.shards.bootstrap, progress=progress
    )


@register_step("bootstrap", "seed", "inference.critical_values")
def run_inference(settings: Settings, design: DataFrame, draws: list[FloatArray] | None = None) -> RegressionEstimates:
    """Compute the coefficients, tests and effect sizes from the shards in `draws`, or else from a new bootstrap."""
    draws = draws or [run_bootstrap_shard(design, settings.bootstrap, settings.seed)]
    pointwise = settings.inference.critical_values == "pointwise"
    return compute_regression_estimates(design, draws, settings.bootstrap, pointwise, settings.seed)


@register_step("bootstrap", "seed", "inference.break_date")
def compare_periods(settings: Settings, design: DataFrame) -> DataFrame:
    """Test whether the coefficients differ before and after `inference.break_date`."""
    assert settings.inference.break_date
    return run_structural_break_tests(design, settings.inference.break_date, settings.bootstrap, settings.seed)


@register_step()
def fit_volatility_models(prices: DataFrame, about: MarketMetadata) -> tuple[DataFrame, DataFrame, DataFrame]:
    """Fit the leverage and feedback models."""
    return fit_market_volatility_models(prices, about)


@register_step("seed")
def smooth_responses(settings: Settings, design: DataFrame) -> DataFrame:
    """Run the kernel regressions of the moments' changes on the return."""
    return estimate_moment_responses(design, settings.seed)


@register_step("data")
def fit_capm(
    settings: Settings, market: list[Path], prices: DataFrame, about: MarketMetadata
) -> tuple[DataFrame, DataFrame]:
    """Fit the conditional CAPM against the market index."""
    index = load_market_index(market, settings.data)
    try:
        return fit_market_capm(index, prices, about)
    except InputError as error:
        remedy = "Provide a stock index's daily closes over the quotes' dates, or omit --market."
        raise InputError(f"{market[0]} gives no conditional CAPM: {str(error).rstrip('.')}. {remedy}") from None
