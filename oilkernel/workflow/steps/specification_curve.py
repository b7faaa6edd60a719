"""The step that estimates the specification curve."""

lazy from pandas import DataFrame

from oilkernel.core.errors import ShortSampleError
from oilkernel.settings import Settings
from oilkernel.studies.specification_curve.options import Specification
from oilkernel.workflow.steps.registry import register_step
lazy from oilkernel.core.parallel import ProgressCallback
lazy from oilkernel.density.sticky_strikes import StickyFits
lazy from oilkernel.studies.specification_curve.designs import CurveInputs, build_specification_designs
lazy from oilkernel.studies.specification_curve.inference import CurveResults, estimate_curve


@register_step(*Specification.model_fields, "specification_curve", "bootstrap", "inference.level", "seed")
def estimate_specifications(
    settings: Settings,
    horizon: int,
    quotes: DataFrame,
    forwards: DataFrame,
    prices: DataFrame,
    fits: DataFrame,
    unshifted_fits: DataFrame,
    shifted_fits: DataFrame,
    progress: ProgressCallback,
    controls: DataFrame | None = None,
) -> CurveResults:
    """Estimate every specification, with at most the main bootstrap's replications."""
    base = Specification(**{group: getattr(settings, group) for group in Specification.model_fields})
    inputs = CurveInputs(
        base, horizon, quotes, forwards, prices, fits, StickyFits(unshifted_fits, shifted_fits), controls
    )
    replications = min(settings.specification_curve.replications, settings.bootstrap.replications)
    bootstrap, level = settings.bootstrap.model_copy(update={"replications": replications}), settings.inference.level
    try:
        designs, reason = build_specification_designs(inputs, settings.specification_curve, bootstrap)
        return estimate_curve(designs, bootstrap, level, settings.seed, omission_reason=reason, progress=progress)
    except ShortSampleError:  # the common days can be too few even if the main regressions have enough
        return CurveResults.create_empty()
