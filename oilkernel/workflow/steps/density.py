"""Steps that estimate the densities, the pricing kernel and the moments."""

lazy from pandas import DataFrame

from oilkernel.settings import Settings
from oilkernel.workflow.steps.registry import register_step
lazy from oilkernel.core.parallel import ProgressCallback
lazy from oilkernel.density.moments import compute_daily_moments, compute_moments_by_method, summarize_moments
lazy from oilkernel.density.payoffs import price_digital_options, tabulate_last_day
lazy from oilkernel.density.pricing_kernel.full_sample import estimate_kernel_curve, summarize_kernel_shape
lazy from oilkernel.density.pricing_kernel.regimes import estimate_kernel_by_regime
lazy from oilkernel.density.scores import compute_risk_neutral_scores
lazy from oilkernel.density.strike_coverage import summarize_strike_coverage
lazy from oilkernel.density.variance_premium import estimate_variance_premium

CALIBRATION_SETTINGS = "pool", "calibration", "scores.clip"


@register_step("scores")
def score_outcomes(
    settings: Settings, horizon: int, fits: DataFrame, forwards: DataFrame, prices: DataFrame
) -> DataFrame:
    """Compute each outcome's normal score under the risk-neutral density."""
    return compute_risk_neutral_scores(fits, forwards, prices, horizon, settings.scores)


@register_step("pool", "shape", "inference.level", "seed")
def assess_kernel_shape(settings: Settings, horizon: int, scores: DataFrame) -> DataFrame:
    """Test the pricing kernel's monotonicity."""
    return summarize_kernel_shape(
        scores, horizon, settings.pool, settings.shape, settings.seed, settings.inference.level
    )


@register_step(*CALIBRATION_SETTINGS, "shape", "seed")
def estimate_pricing_kernel(
    settings: Settings, horizon: int, fits: DataFrame, forwards: DataFrame, scores: DataFrame
) -> DataFrame:
    """Estimate the full-sample pricing kernel and its bands."""
    return estimate_kernel_curve(
        fits,
        forwards,
        scores,
        horizon,
        settings.pool,
        settings.calibration,
        settings.shape,
        settings.scores.clip,
        settings.seed,
    )


@register_step("shape", "scores.clip", "seed")
def compare_regimes(
    settings: Settings, fits: DataFrame, forwards: DataFrame, scores: DataFrame
) -> tuple[DataFrame, DataFrame]:
    """Estimate the pricing kernel in the low- and high-volatility regimes."""
    return estimate_kernel_by_regime(fits, forwards, scores, settings.shape, settings.scores.clip, settings.seed)


@register_step(*CALIBRATION_SETTINGS)
def tabulate_densities(
    settings: Settings, horizon: int, fits: DataFrame, forwards: DataFrame, scores: DataFrame
) -> DataFrame:
    """Tabulate the last day's densities."""
    return tabulate_last_day(fits, forwards, scores, horizon, settings.pool, settings.calibration, settings.scores.clip)


@register_step(*CALIBRATION_SETTINGS)
def price_digitals(
    settings: Settings, horizon: int, fits: DataFrame, forwards: DataFrame, scores: DataFrame
) -> DataFrame:
    """Value the digital options under both measures."""
    return price_digital_options(
        fits, forwards, scores, horizon, settings.pool, settings.calibration, settings.scores.clip
    )


@register_step(*CALIBRATION_SETTINGS, "moments")
def compute_moments(
    settings: Settings,
    horizon: int,
    fits: DataFrame,
    forwards: DataFrame,
    scores: DataFrame,
    quotes: DataFrame,
    progress: ProgressCallback,
) -> DataFrame:
    """Compute each day's moments under both measures, and its strike coverage."""
    return compute_daily_moments(
        fits,
        forwards,
        scores,
        horizon,
        settings.pool,
        settings.calibration,
        settings.moments,
        settings.scores.clip,
        progress=progress,
        quotes=quotes,
    )


@register_step("moments")
def assess_strike_coverage(settings: Settings, moments: DataFrame) -> DataFrame:
    """Determine which moments the quoted strikes identify."""
    return summarize_strike_coverage(moments, settings.moments)


@register_step("pool", "scores.clip", "moments")
def compare_calibrations(
    settings: Settings, horizon: int, fits: DataFrame, forwards: DataFrame, scores: DataFrame
) -> DataFrame:
    """Compute each day's moments under every calibration."""
    return compute_moments_by_method(
        fits, forwards, scores, horizon, settings.pool, settings.moments, settings.scores.clip
    )


@register_step("scores.clip")
def measure_variance_premium(
    settings: Settings,
    horizon: int,
    fits: DataFrame,
    quotes: DataFrame,
    forwards: DataFrame,
    prices: DataFrame,
    scores: DataFrame,
    methods: DataFrame,
) -> DataFrame:
    """Estimate the variance risk premium."""
    return estimate_variance_premium(fits, quotes, forwards, prices, scores, methods, horizon, settings.scores.clip)


@register_step()
def describe_moments(moments: DataFrame) -> DataFrame:
    """Compute the moments' summary statistics and unit-root tests."""
    return summarize_moments(moments)
