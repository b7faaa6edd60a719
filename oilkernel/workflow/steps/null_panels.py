"""Steps that run the null panels and compare their slopes with the observed ones."""

lazy from pandas import DataFrame

from oilkernel.settings import Settings
from oilkernel.workflow.steps.registry import register_step
lazy from oilkernel.core.parallel import ProgressCallback
lazy from oilkernel.studies.null_panels import (
    NullPanelPipeline,
    compare_null_slopes,
    estimate_shape_slopes,
    run_null_panel_shard,
)


@register_step(
    "fit", "scores", "pool", "calibration", "moments", "regression", "robustness.null_panels", "shards.null_panels"
)
def run_shard(
    settings: Settings,
    horizon: int,
    shard: int,
    quotes: DataFrame,
    fits: DataFrame,
    forwards: DataFrame,
    prices: DataFrame,
    progress: ProgressCallback,
    controls: DataFrame | None = None,
) -> DataFrame:
    """Estimate the slopes in the panels of one shard, numbered from 1."""
    options = settings.fit, settings.scores, settings.pool, settings.calibration, settings.moments, settings.regression
    pipeline = NullPanelPipeline(quotes, fits, forwards, prices, controls, horizon, *options)
    panel_count, shard_count = settings.robustness.null_panels, settings.shards.null_panels
    return run_null_panel_shard(pipeline, panel_count, shard - 1, shard_count, progress)


@register_step()
def rank_slopes(design: DataFrame, null_slopes: DataFrame) -> DataFrame:
    """Rank each observed slope among the null panels'."""
    return compare_null_slopes(estimate_shape_slopes(design), null_slopes)
