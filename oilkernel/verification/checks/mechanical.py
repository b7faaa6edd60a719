"""Recomputes the stickiness ratios, and the comparison with the null panels."""

import numpy as np
import pandas as pd

from oilkernel.verification.context import CheckSkippedError, VerificationContext, check_tolerance
from oilkernel.verification.reference.quantile_regression import compute_minimum_pinball_loss, compute_pinball_loss


def check_stickiness_ratios(context: VerificationContext) -> str:
    """Check that each ratio attains the minimum absolute loss that HiGHS finds, given the predicted changes."""
    estimates = context.load_output("data/stickiness.parquet").dropna(subset="ratio")
    if estimates.empty:
        raise CheckSkippedError("the smile is flat, so no ratio is estimated")
    dates = context.load_output("data/prices.parquet")["date"]
    moments, predicted = (
        context.load_output(f"data/{name}_{context.main_horizon}.parquet").set_index("date").reindex(dates)
        for name in ("moments", "sticky_changes")
    )
    errors = {}
    for moment, ratio in estimates[["moment", "ratio"]].to_numpy():
        y, x = pd.concat([moments[f"{moment}_q"].diff(), predicted[moment]], axis=1).dropna().to_numpy().T
        X, beta = np.column_stack([np.ones(len(x)), x]), np.array([np.median(y - ratio * x), ratio])
        relative_loss = compute_pinball_loss(X, y, beta, 0.5) / compute_minimum_pinball_loss(X, y, 0.5) - 1
        errors[f"the relative loss of the stickiness ratio of {moment}"] = relative_loss
    return check_tolerance(errors, 1e-7, f"{len(errors)} stickiness ratios against HiGHS")


def check_null_panel_ranks(context: VerificationContext) -> str:
    """Check each null mean and rank p-value, given the panels' slopes, and each slope against the paper's effects."""
    comparison = context.load_output("data/null_comparison.parquet")
    panels = context.load_output("data/null_slopes.parquet").groupby(["moment", "term", "effect"])
    effects_path, effects = f"data/location_dispersion_{context.main_horizon}.parquet", {}
    if effects_path in context.outputs:
        effects = context.load_output(effects_path).set_index(["moment", "term", "effect"])["slope"].to_dict()
    errors: dict[str, float] = {}
    for row in comparison.to_dict("records"):
        key = row["moment"], row["term"], row["effect"]
        slopes = panels.get_group(key).set_index("shift")["slope"]
        shifted = slopes.drop(0)
        expected = {"constant_slope": slopes[0], "null_mean": shifted.mean(), "null_sd": shifted.std()}
        if row["term"] != "own_1":
            pooled = np.append(shifted, row["slope"])
            expected["p_value"] = min(1, 2 * np.mean(pooled <= row["slope"]), 2 * np.mean(pooled >= row["slope"]))
        if key in effects:
            expected["slope"] = effects[key]
        errors |= {f"{column} of {', '.join(key)}": value - row[column] for column, value in expected.items()}
    return check_tolerance(errors, 1e-7, f"{len(errors)} slopes, null moments and rank p-values")
