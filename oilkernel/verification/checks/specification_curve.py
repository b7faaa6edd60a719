"""Recomputes the specification curve's inference from its stored slopes and bootstrap draws."""

import math

import numpy as np

from oilkernel.verification.context import CheckSkippedError, VerificationContext, check_tolerance

_ESTIMATES_PATH = "data/specification_curve.parquet"


def check_specification_curve(context: VerificationContext) -> str:
    """Check each effect's t-ratios, critical value, significant shares, robustness and main axis."""
    estimates, summary = context.load_output(_ESTIMATES_PATH), context.load_output("data/specification_summary.parquet")
    if summary.empty:
        raise CheckSkippedError("the sample is too short for the specification curve")
    draws = context.load_output("data/specification_draws.npy")
    level = context.get_job_settings(_ESTIMATES_PATH).inference.level
    axes, effects = estimates.loc[:, "t":].columns[1:], estimates.groupby(["moment", "term", "effect"])
    errors: dict[str, float] = {}
    for stored in summary.to_dict("records"):
        rows = effects.get_group((stored["moment"], stored["term"], stored["effect"]))
        slopes, effect_draws = rows["slope"].to_numpy(), draws[rows.index].T
        se = np.maximum(effect_draws.std(axis=0, ddof=1), 1e-150)
        t, maxima = slopes / se, sorted(np.abs((effect_draws - slopes) / se).max(axis=1))
        critical_value = maxima[math.ceil((1 - level) * (len(maxima) - 1))]
        explained = {}
        for axis in axes:
            dummies = np.equal.outer(rows[axis].to_numpy(), rows[axis].unique().to_numpy()).astype(float)
            explained[axis] = np.var(dummies @ np.linalg.lstsq(dummies, t)[0]) / (np.var(t) or math.inf)
        shares = {"positive_share": np.mean(t > critical_value), "negative_share": np.mean(-t > critical_value)}
        expected = shares | {
            "critical_value": critical_value,
            "median_t": np.median(t),
            "min_t": t.min(),
            "max_t": t.max(),
            "robust": float(max(shares.values()) >= 0.9),
            "axis_share": max(explained.values()),
        }
        name = f"the {stored['effect']} effect of {stored['term']} on {stored['moment']}"
        errors |= {f"{column} of {name}": value - stored[column] for column, value in expected.items()}
        errors[f"the main axis of {name}"] = explained[stored["axis"]] - expected["axis_share"]
        errors[f"a t-ratio of {name}"] = np.abs(t - rows["t"].to_numpy()).max()
    return check_tolerance(
        errors, 1e-8, f"{len(summary)} effects in {summary['specifications'].iloc[0]} specifications"
    )
