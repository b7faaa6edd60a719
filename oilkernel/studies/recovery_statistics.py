"""Bias and root mean squared error of estimates against a simulated market's true values."""

from collections.abc import Mapping

import pandas as pd

from oilkernel.core.specification import MOMENT_COLUMNS


def summarize_recovery_errors(
    moments: Mapping[str, pd.DataFrame], kernel_errors: Mapping[str, pd.DataFrame]
) -> pd.DataFrame:
    """Return a row for each risk-neutral moment and each pricing-kernel sample, at each horizon.

    Both arguments are keyed by horizon. `moments` has the daily `fitted` and `true` value of each `moment`.
    """
    records = []
    for horizon, frame in moments.items():
        for moment, group in frame.groupby("moment", sort=False):
            errors = group["fitted"] - group["true"]
            key = {"horizon": int(horizon), "quantity": moment, "sample": "this", "size": len(group)}
            accuracy = {"bias": errors.mean(), "error": _compute_rmse(errors)}
            correlation = group["fitted"].corr(group["true"])
            records.append({**key, **accuracy, "correlation": correlation, "support": group["support"].iloc[0]})
        records += [
            {"horizon": int(horizon), "quantity": "kernel", "sample": sample, "size": size, "error": error}
            for sample, size, error in kernel_errors[horizon].to_numpy()
        ]
    return pd.DataFrame(records)


def summarize_calibration_errors(moments: pd.DataFrame) -> pd.DataFrame:
    """Return the bias and RMSE of each physical moment, with a row for each `horizon` and calibration `method`."""
    keys = [moments["horizon"], moments["method"], moments["moment"]]
    errors = (moments["fitted"] - moments["true"]).groupby(keys, sort=False)
    statistics = {"bias": errors.mean(), "error": errors.agg(_compute_rmse)}
    columns = {
        f"{moment}_{name}": values.xs(moment, level="moment")
        for moment in MOMENT_COLUMNS
        for name, values in statistics.items()
    }
    day_counts = errors.count().xs("vol", level="moment")
    return pd.DataFrame(columns).assign(days=day_counts, support=moments["support"].iloc[0]).reset_index()


def _compute_rmse(errors: pd.Series) -> float:
    return float((errors**2).mean() ** 0.5)
