"""Null panels: the market's dates, strikes, returns and at-the-money prices, with shapes unrelated to the returns.

A shifted panel gives day t the shape of the density of day (t + shift) mod n. The constant panel gives every day the
same shape. Each goes through the fit, the calibration, the moments and the regressions. Only slopes are compared: the
tests are scale-free, so they also reject for the negligible slopes of a constant shape.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from oilkernel.core.errors import ShortSampleError
from oilkernel.core.parallel import ProgressCallback
from oilkernel.core.specification import STICKY_MOMENTS
from oilkernel.core.validation import IntArray, expand_group_indices
from oilkernel.density.calibrations.registry import CalibrationOptions
from oilkernel.density.moments import compute_daily_moments, compute_risk_neutral_moments
from oilkernel.density.options import MomentOptions, ScoreOptions, TrainingSampleOptions
from oilkernel.density.scores import compute_risk_neutral_scores
from oilkernel.density.sticky_strikes import compute_sticky_changes, fit_sticky_surfaces
from oilkernel.regression.design import build_design, build_equation
from oilkernel.regression.location_dispersion import EFFECT_QUANTILES, EFFECT_WEIGHTS
from oilkernel.regression.options import RegressionOptions
from oilkernel.regression.process import quantile_process
from oilkernel.regression.slopes import RETURN_TERMS, compute_slope_scale
from oilkernel.surface.base import SurfaceBatch
from oilkernel.surface.fits import build_surface_batch, select_successful_fits
from oilkernel.surface.fitting import refit_daily_surfaces
from oilkernel.surface.option_chains import OptionChains
from oilkernel.surface.options import FitOptions
from oilkernel.surface.shape_transfer import price_transferred_shapes

MIN_SHIFT = 250  # fitted days; at most a quarter of the sample
CONSTANT_PANEL = 0
"""The `shift` that denotes the panel with a constant shape."""
PERSISTENCE_TERM = "own_1"
_KEY_COLUMNS = ["moment", "term", "effect"]


@dataclass(frozen=True, eq=False)
class NullPanelPipeline:
    """The observed market, and the options of each stage from its quotes to the regressions' design."""

    quotes: pd.DataFrame
    fits: pd.DataFrame
    forwards: pd.DataFrame
    prices: pd.DataFrame
    controls: pd.DataFrame | None
    horizon: int
    fit: FitOptions
    scores: ScoreOptions
    training: TrainingSampleOptions
    calibration: CalibrationOptions
    moments: MomentOptions
    regression: RegressionOptions

    def build_design(self, fits: pd.DataFrame) -> pd.DataFrame:
        """Return the design for a panel's `fits`, by the same stages as for the observed market."""
        scores = compute_risk_neutral_scores(fits, self.forwards, self.prices, self.horizon, self.scores)
        moments = compute_daily_moments(
            fits, self.forwards, scores, self.horizon, self.training, self.calibration, self.moments, self.scores.clip
        )
        sticky_changes = None
        if self.regression.sticky_strike:
            sticky_fits = fit_sticky_surfaces(self.quotes, fits, self.prices, self.fit)
            sticky_changes = compute_sticky_changes(sticky_fits, self.horizon, self.moments)
        return build_design(moments, self.prices, self.regression, self.controls, sticky_changes)[0]


def list_shifts(day_count: int, panel_count: int) -> list[int]:
    """Return CONSTANT_PANEL, and then `panel_count` distinct, evenly spaced shifts."""
    min_shift = min(MIN_SHIFT, day_count // 4)
    if panel_count > (max_count := day_count - 2 * min_shift + 1):
        raise ShortSampleError(
            f"robustness.null_panels is {panel_count}, but {day_count:,} fitted days allow only {max_count:,} distinct "
            "shifts. Lower the setting."
        )
    return [CONSTANT_PANEL, *np.rint(np.linspace(min_shift, day_count - min_shift, panel_count)).astype(int).tolist()]


def run_null_panel_shard(
    pipeline: NullPanelPipeline,
    panel_count: int,
    shard_index: int = 0,
    shard_count: int = 1,
    progress: ProgressCallback | None = None,
) -> pd.DataFrame:
    """Return the rows of `estimate_shape_slopes`, with the column `shift`, for one shard of the panels."""
    fits = select_successful_fits(pipeline.fits)
    quotes = pipeline.quotes[pipeline.quotes["date"].isin(fits["date"])]
    chains, surfaces = OptionChains.from_quotes(quotes), build_surface_batch(fits)
    atm_sd = surfaces[expand_group_indices(chains.day_offsets)].compute_atm_sd(chains.maturity)
    shifts = np.array_split(list_shifts(len(fits), panel_count), shard_count)[shard_index]
    frames = []
    for shift in shifts.tolist():
        sources = surfaces[_select_source_days(surfaces, shift, pipeline.horizon)]
        panel_fits = refit_daily_surfaces(quotes, price_transferred_shapes(chains, sources, atm_sd), pipeline.fit)
        frames.append(estimate_shape_slopes(pipeline.build_design(panel_fits)).assign(shift=shift))
        if progress:
            progress(len(frames), len(shifts))
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()


def estimate_shape_slopes(design: pd.DataFrame) -> pd.DataFrame:
    """Return moment, term, effect, slope and days: each return's effects on skewness and kurtosis, and persistence.

    Volatility has no rows, because every panel keeps the observed at-the-money volatility.
    """
    keys = [*((term, effect) for term in RETURN_TERMS for effect in EFFECT_WEIGHTS), (PERSISTENCE_TERM, "location")]
    rows = []
    for moment in STICKY_MOMENTS:
        process = quantile_process(*build_equation(design, moment), EFFECT_QUANTILES)
        coefficients = pd.DataFrame(process.coef, EFFECT_QUANTILES, process.names)
        for term, effect in keys:
            contrast = sum(weight * coefficients[term][level] for level, weight in EFFECT_WEIGHTS[effect].items())
            rows.append((moment, term, effect, contrast * compute_slope_scale(design, moment, term), len(design)))
    return pd.DataFrame(rows, columns=[*_KEY_COLUMNS, "slope", "days"])


def compare_null_slopes(observed: pd.DataFrame, null_slopes: pd.DataFrame) -> pd.DataFrame:
    """Return `observed` with null_mean, null_sd, panels and p_value from the shifted panels, and constant_slope.

    The p-value is twice the smaller rank share of the slope among itself and the panels'. Persistence has none,
    because a shift preserves it.
    """
    slopes = null_slopes.pivot(index=_KEY_COLUMNS, columns="shift", values="slope")
    slopes = slopes.reindex(pd.MultiIndex.from_frame(observed[_KEY_COLUMNS]))
    shifted, slope = slopes.drop(columns=CONSTANT_PANEL).to_numpy(), observed[["slope"]].to_numpy()
    panel_count = shifted.shape[1]
    rank = 1 + np.minimum((shifted >= slope).sum(axis=1), (shifted <= slope).sum(axis=1))
    return observed.assign(
        null_mean=shifted.mean(axis=1),
        null_sd=shifted.std(axis=1, ddof=1),
        constant_slope=slopes[CONSTANT_PANEL].to_numpy(),
        p_value=np.where(observed["term"] == PERSISTENCE_TERM, np.nan, np.minimum(2 * rank / (panel_count + 1), 1)),
        panels=panel_count,
    )


def _select_source_days(surfaces: SurfaceBatch, shift: int, horizon: int) -> IntArray:
    """Return the index of each day's source. The constant panel's is the day nearest the median of all moments."""
    day_count = len(surfaces)
    if shift != CONSTANT_PANEL:
        return (np.arange(day_count) + shift) % day_count
    ranks = compute_risk_neutral_moments(surfaces, horizon, MomentOptions().support).rank(pct=True)
    return np.full(day_count, ((ranks - 0.5) ** 2).sum(axis=1).argmin())
