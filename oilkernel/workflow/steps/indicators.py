"""Steps that compute the daily indicators and summarize them."""

lazy from pandas import DataFrame

from oilkernel.settings import Settings
from oilkernel.workflow.steps.registry import register_step
lazy from oilkernel.density.indicators.daily import tabulate_indicators
lazy from oilkernel.density.indicators.premia import summarize_realized_premia
lazy from oilkernel.density.pipeline import DensityPipeline
lazy from oilkernel.density.term_structure import summarize_term_structure


@register_step("indicators", "pool", "scores.clip")
def compute_daily_indicators(
    settings: Settings,
    horizon: int,
    fits: DataFrame,
    forwards: DataFrame,
    scores: DataFrame,
    quotes: DataFrame,
    prices: DataFrame,
) -> DataFrame:
    """Compute each day's quantiles, tail probabilities and premia."""
    options = settings.indicators
    pipeline = DensityPipeline(fits, forwards, scores, horizon, settings.pool, options, settings.scores.clip)
    return tabulate_indicators(pipeline, quotes, prices, options)


@register_step()
def decompose_variance_premium(indicators: DataFrame, scores: DataFrame, prices: DataFrame) -> DataFrame:
    """Summarize the realized variance premium and its downside and upside parts."""
    return summarize_realized_premia(indicators, scores, prices)


@register_step("horizons", "moments")
def compute_term_structure(settings: Settings, fits: DataFrame, forwards: DataFrame) -> DataFrame:
    """Summarize the risk-neutral moments at each horizon that the expiries support."""
    return summarize_term_structure(fits, forwards, settings.horizons, settings.moments)
