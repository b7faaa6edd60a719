"""Steps that simulate, read and clean the market, and fit its surfaces."""

from pathlib import Path
from typing import Any

lazy import numpy as np
lazy from pandas import DataFrame, concat

from oilkernel.core.errors import InputError
from oilkernel.settings import Settings
from oilkernel.workflow.steps.registry import register_step
lazy from oilkernel.core.parallel import ProgressCallback
lazy from oilkernel.market.horizon_support import assess_horizon_support
lazy from oilkernel.market.loader import load_market
lazy from oilkernel.market.metadata import MarketMetadata
lazy from oilkernel.simulation.market import SimulatedFiles, simulate_market
lazy from oilkernel.studies.sample_size import validate_sample_size
lazy from oilkernel.surface.diagnostics import compute_example_smiles
lazy from oilkernel.surface.fitting import fit_daily_surfaces
lazy from oilkernel.surface.model_free import uncut_moments


@register_step("simulation")
def simulate_files(settings: Settings) -> SimulatedFiles:
    """Simulate the raw vendor files."""
    return simulate_market(settings.simulation)


@register_step("data", "sample", "horizons")
def clean_quotes(
    settings: Settings, quotes: list[Path], prices: list[Path] | None, rates: list[Path] | None
) -> tuple[DataFrame, DataFrame, DataFrame, DataFrame, DataFrame, MarketMetadata, bool]:
    """Read the raw files and clean the quotes."""
    market = load_market(
        quotes, prices, rates, horizons=settings.horizons, **dict(settings.data), **dict(settings.sample)
    )
    metadata = market.provenance
    for file in metadata.files:  # results must not depend on the directory of the inputs
        file.unreadable = [line.replace(file.name, Path(file.name).name) for line in file.unreadable]
        file.name = Path(file.name).name
    return market.quotes, market.prices, market.forwards, market.ledger, market.skipped, metadata, metadata.simulated


@register_step("horizons")
def assess_horizons(settings: Settings, forwards: DataFrame) -> list[dict[Any, Any]]:
    """Determine which horizons the quoted expiries support."""
    support = assess_horizon_support(forwards, settings.horizons)
    if not support["supported"].any():
        raise InputError(f"the quotes support none of the horizons: {support['reason'].iloc[0]}")
    return support.to_dict("records")


@register_step("pool.min_scores")
def check_sample_size(settings: Settings, horizon: int, about: MarketMetadata) -> dict[str, int]:
    """Reject a sample that is too short for the time-series stages."""
    return validate_sample_size(about, settings.pool.min_scores, horizon)


@register_step("fit", "shards.fits")
def fit_surface_shard(settings: Settings, shard: int, quotes: DataFrame, progress: ProgressCallback) -> DataFrame:
    """Fit the days of one shard, numbered from 1."""
    dates = np.array_split(np.asarray(quotes["date"].unique()), settings.shards.fits)[shard - 1]
    if not len(dates):
        return DataFrame()
    return fit_daily_surfaces(quotes[quotes["date"].isin(dates)], settings.fit, progress=progress)


@register_step()
def concatenate_shards(shards: list[DataFrame]) -> DataFrame:
    """Concatenate the frames of several jobs."""
    return concat([shard for shard in shards if len(shard)], ignore_index=True)


@register_step()
def select_smiles(quotes: DataFrame, fits: DataFrame) -> DataFrame:
    """Tabulate the quoted and fitted smiles of the example days."""
    return compute_example_smiles(quotes, fits)


@register_step()
def compute_model_free_moments(horizon: int, fits: DataFrame) -> DataFrame:
    """Compute each day's untruncated risk-neutral moments."""
    return uncut_moments(fits, horizon)
