"""The design matrix of each specification. Stages that several specifications share are computed once."""

from dataclasses import dataclass
from functools import cache

import pandas as pd

from oilkernel.core.errors import ShortSampleError
from oilkernel.density.options import MomentOptions, ScoreOptions
from oilkernel.density.pipeline import DensityPipeline
from oilkernel.density.scores import compute_risk_neutral_scores
from oilkernel.density.sticky_strikes import StickyFits, compute_sticky_changes, fit_sticky_surfaces
from oilkernel.regression.bootstrap import create_circular_blocks
from oilkernel.regression.design import build_design, omit_same_day_moments
from oilkernel.regression.options import BootstrapOptions
from oilkernel.studies.specification_curve.options import Specification, SpecificationCurveOptions
from oilkernel.surface.fitting import fit_daily_surfaces
from oilkernel.surface.options import FitOptions

type LabelledDesign = tuple[dict[str, str], pd.DataFrame]
"""A specification's level on each axis, and its design matrix."""


@dataclass(frozen=True, eq=False)
class CurveInputs:
    """A cleaned market, and the results under `base` that the specifications reuse."""

    base: Specification
    horizon: int
    quotes: pd.DataFrame
    forwards: pd.DataFrame
    prices: pd.DataFrame
    fits: pd.DataFrame
    sticky_fits: StickyFits | None
    """None if the surfaces can't be refitted. The specifications with the sticky-strike control are then omitted."""
    controls: pd.DataFrame | None = None


def build_specification_designs(
    inputs: CurveInputs, options: SpecificationCurveOptions, bootstrap: BootstrapOptions, threads: int = 1
) -> tuple[list[LabelledDesign], str]:
    """Return the designs, and the first reason for omitting one, or "". Raise ShortSampleError if all are omitted."""
    base, horizon, prices = inputs.base, inputs.horizon, inputs.prices

    @cache
    def fit_surfaces(fit: FitOptions) -> pd.DataFrame:
        return inputs.fits if fit == base.fit else fit_daily_surfaces(inputs.quotes, fit, threads)

    @cache
    def refit_surfaces(fit: FitOptions) -> StickyFits:
        if fit != base.fit:
            return fit_sticky_surfaces(inputs.quotes, fit_surfaces(fit), prices, fit)
        if inputs.sticky_fits is None:
            raise ShortSampleError("the surfaces can't be refitted for the sticky-strike control")
        return inputs.sticky_fits

    @cache
    def predict_changes(fit: FitOptions, moments: MomentOptions) -> pd.DataFrame:
        return compute_sticky_changes(refit_surfaces(fit), horizon, moments)

    @cache
    def score_outcomes(fit: FitOptions, scores: ScoreOptions) -> pd.DataFrame:
        return compute_risk_neutral_scores(fit_surfaces(fit), inputs.forwards, prices, horizon, scores)

    @cache
    def compute_moments(spec: Specification) -> pd.DataFrame:
        fits, scores = fit_surfaces(spec.fit), score_outcomes(spec.fit, spec.scores)
        pipeline = DensityPipeline(
            fits, inputs.forwards, scores, horizon, spec.pool, spec.calibration, spec.scores.clip
        )
        return pipeline.compute_moments(spec.moments.support, threads, definition=spec.moments.definition)

    @cache
    def build_full_design(spec: Specification) -> pd.DataFrame:
        moments = compute_moments(spec.model_copy(update={"regression": base.regression}))
        changes = predict_changes(spec.fit, spec.moments) if spec.regression.sticky_strike else None
        design, _ = build_design(moments, prices, spec.regression, inputs.controls, changes)
        create_circular_blocks(len(design), 1 if bootstrap.block == "auto" else bootstrap.block, 0)
        return design

    designs, reasons = [], []
    for levels, spec in options.iterate_specifications(base):
        try:
            design = build_full_design(spec.with_overrides({"regression.same_day_moments": True}))
        except ShortSampleError as error:
            reasons.append(str(error))
        else:
            designs.append((levels, design if spec.regression.same_day_moments else omit_same_day_moments(design)))
    if not designs:
        raise ShortSampleError(reasons[0])
    return designs, next(iter(reasons), "")
