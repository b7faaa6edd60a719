"""Estimation of every specification on common rows and resamples, and simultaneous inference over them."""

from collections.abc import Sequence
from functools import reduce
from hashlib import sha256
from typing import NamedTuple

import numpy as np
import pandas as pd

from oilkernel.core.errors import ShortSampleError
from oilkernel.core.parallel import ProgressCallback
from oilkernel.core.specification import MOMENT_COLUMNS
from oilkernel.core.validation import FloatArray
from oilkernel.regression.bootstrap import bootstrap_quantile_process
from oilkernel.regression.controls import validate_control_rank
from oilkernel.regression.design import build_equation
from oilkernel.regression.equations import select_bootstrap_blocks
from oilkernel.regression.location_dispersion import EFFECT_QUANTILES, EffectEstimate, iterate_effects
from oilkernel.regression.options import BootstrapOptions
from oilkernel.studies.specification_curve.designs import LabelledDesign
from oilkernel.studies.specification_curve.options import get_axis_label

MIN_ROBUST_SHARE = 0.9
EFFECT_KEYS = ["moment", "term", "effect"]
ESTIMATE_COLUMNS = [*EFFECT_KEYS, "specification", "slope", "se", "t"]
"""The columns of the estimates, before those of the axes."""
SUMMARY_COLUMNS = [*EFFECT_KEYS, "critical_value", "median_t", "min_t", "max_t", "positive_share", "negative_share"]
SUMMARY_COLUMNS += ["robust", "axis", "axis_label", "axis_share", "specifications", "rows", "replications", "omitted"]


class CurveResults(NamedTuple):
    """The frames and draws that the specification curve stores."""

    estimates: pd.DataFrame
    """One row for each effect and specification: ESTIMATE_COLUMNS, and the level on each axis."""
    summary: pd.DataFrame
    """One row for each effect."""
    draws: FloatArray
    """The slopes (row of `estimates`, replication), without the replications that are singular in any equation."""

    @classmethod
    def create_empty(cls) -> CurveResults:
        """Return the result for a sample that is too short."""
        return cls(pd.DataFrame(columns=ESTIMATE_COLUMNS), pd.DataFrame(columns=SUMMARY_COLUMNS), np.empty((0, 0)))


def estimate_curve(
    designs: Sequence[LabelledDesign],
    bootstrap: BootstrapOptions,
    level: float,
    seed: int,
    *,
    omission_reason: str = "",
    moments: Sequence[str] = MOMENT_COLUMNS,
    threads: int = 1,
    progress: ProgressCallback | None = None,
) -> CurveResults:
    """Estimate each effect in each design, on the dates that all share, and test it over all designs at once."""
    dates = reduce(np.intersect1d, (design["date"].to_numpy() for _, design in designs))
    designs = [(levels, design[design["date"].isin(dates)]) for levels, design in designs]
    block_length = select_bootstrap_blocks(designs[0][1], bootstrap, seed).block_length
    validate_control_rank(designs[0][1].drop(columns="date"))
    effects_by_equation: dict[bytes, list[EffectEstimate]] = {}
    rows, draws = [], []
    for index, (levels, design) in enumerate(designs):
        for moment in moments:
            X, y = build_equation(design, moment)
            digest = sha256(np.column_stack([X, design[y.name]]).tobytes()).digest()
            if digest not in effects_by_equation:  # such as a risk-neutral equation under each calibration
                # A resample depends only on the seed and the row count, so all equations have the same ones.
                boot = bootstrap_quantile_process(
                    X, y, EFFECT_QUANTILES, bootstrap.replications, block_length, seed, threads
                )
                effects_by_equation[digest] = list(iterate_effects(boot, design, moment))
            for term, effect, slope, effect_draws in effects_by_equation[digest]:
                key = {"moment": moment, "term": term, "effect": effect, "specification": index}
                rows.append({**key, "slope": slope, "se": np.nan, "t": np.nan, **levels})
                draws.append(effect_draws)
        if progress:
            progress(index + 1, len(designs))
    estimates, all_draws = pd.DataFrame(rows), np.array(draws)
    valid_draws = all_draws[:, ~np.isnan(all_draws).any(axis=0)]
    if valid_draws.shape[1] < 2:
        raise ShortSampleError(f"fewer than two of the {bootstrap.replications} resamples have designs of full rank")
    estimates["se"] = np.maximum(valid_draws.std(axis=1, ddof=1), 1e-150)
    estimates["t"] = estimates["slope"] / estimates["se"]
    summary = pd.DataFrame(
        dict(zip(EFFECT_KEYS, key, strict=True)) | _summarize_effect(group, valid_draws[group.index], level)
        for key, group in estimates.groupby(EFFECT_KEYS, sort=False)
    )
    summary = summary.assign(rows=len(dates), replications=valid_draws.shape[1], omitted=omission_reason)
    return CurveResults(estimates, summary[SUMMARY_COLUMNS], valid_draws)


def list_axes(estimates: pd.DataFrame) -> list[str]:
    """Return the names of the axes in `CurveResults.estimates`."""
    return list(estimates.columns.drop(ESTIMATE_COLUMNS))


def _summarize_effect(estimates: pd.DataFrame, draws: FloatArray, level: float) -> dict[str, object]:
    deviations = np.abs(draws - estimates[["slope"]].to_numpy()) / estimates[["se"]].to_numpy()
    critical_value, t = np.quantile(deviations.max(axis=0), 1 - level, method="higher"), estimates["t"]
    shares = {"positive_share": (t > critical_value).mean(), "negative_share": (t < -critical_value).mean()}
    between_variances = {axis: t.groupby(estimates[axis]).transform("mean").var() for axis in list_axes(estimates)}
    axis = max(between_variances, key=lambda name: between_variances[name])
    return {
        "critical_value": critical_value,
        "median_t": t.median(),
        "min_t": t.min(),
        "max_t": t.max(),
        **shares,
        "robust": max(shares.values()) >= MIN_ROBUST_SHARE,
        "axis": axis,
        "axis_label": get_axis_label(axis),
        "axis_share": between_variances[axis] / t.var() if t.var() > 0 else 0.0,
        "specifications": len(estimates),
    }
