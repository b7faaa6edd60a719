"""Steps that predict the moments' changes under sticky strikes, and estimate the stickiness ratio."""

lazy from pandas import DataFrame

from oilkernel.core.specification import DEFAULT_BLOCK_LENGTH
from oilkernel.settings import Settings
from oilkernel.workflow.steps.registry import register_step
lazy from oilkernel.density.sticky_strikes import StickyFits, compute_sticky_changes, fit_sticky_surfaces
lazy from oilkernel.studies.sticky_strikes import estimate_stickiness_ratios


@register_step("fit")
def refit_surfaces(settings: Settings, quotes: DataFrame, fits: DataFrame, prices: DataFrame) -> StickyFits:
    """Refit each day's smile, with and without the shift by the next day's return."""
    return fit_sticky_surfaces(quotes, fits, prices, settings.fit)


@register_step("moments")
def predict_changes(settings: Settings, horizon: int, unshifted_fits: DataFrame, shifted_fits: DataFrame) -> DataFrame:
    """Compute the changes of the moments that sticky strikes predict."""
    return compute_sticky_changes(StickyFits(unshifted_fits, shifted_fits), horizon, settings.moments)


@register_step("robustness.replications", "bootstrap.block", "seed")
def estimate_ratios(settings: Settings, sticky_changes: DataFrame, moments: DataFrame, prices: DataFrame) -> DataFrame:
    """Regress the observed changes of the moments on the predicted ones."""
    block = settings.bootstrap.block
    block_length = min(DEFAULT_BLOCK_LENGTH, len(sticky_changes) // 10) if block == "auto" else block
    return estimate_stickiness_ratios(
        sticky_changes, moments, prices, settings.robustness.replications, block_length, settings.seed
    )
