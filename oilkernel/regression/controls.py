"""Control variables: alignment to trading days, and collinearity checks."""

import numpy as np
import pandas as pd

from oilkernel.core.errors import ShortSampleError
from oilkernel.core.specification import STICKY_MOMENTS
from oilkernel.regression.terms import STICKY_PREFIX, Term

MIN_FILL_TOLERANCE = pd.Timedelta(days=5)  # spans a weekend with holidays
MIN_RESIDUAL_VARIANCE = 1e-4  # of a standardized control; a rounded copy of another column has less


def align_controls(days: pd.DatetimeIndex, controls: pd.DataFrame) -> pd.DataFrame:
    """Forward-fill each control to `days`, under its term's name; NaN before its first value and where it is stale.

    A value expires after twice the series' median spacing, so a weekly series tolerates a late release but not a
    missing month.
    """
    columns = {}
    for name, column in controls.set_index("date").sort_index().items():
        observed, tolerance = column.dropna(), MIN_FILL_TOLERANCE
        if len(observed) > 1:
            tolerance = max(tolerance, 2 * observed.index.to_series().diff().median())
        columns[Term.from_control_name(str(name)).name] = observed.reindex(days, method="ffill", tolerance=tolerance)
    return pd.DataFrame(columns, index=days, dtype=float)


def align_sticky_changes(days: pd.DatetimeIndex, sticky_changes: pd.DataFrame | None) -> pd.DataFrame:
    """Return the predicted changes on `days`, under their terms' names. Each is for one day, so none is filled."""
    if sticky_changes is None:
        raise ValueError("regression.sticky_strike requires sticky_changes")
    return sticky_changes.set_index("date")[list(STICKY_MOMENTS)].add_prefix(STICKY_PREFIX).reindex(days)


def find_collinear_controls(design: pd.DataFrame) -> dict[str, list[str]]:
    """Map each control that is collinear with earlier columns to those columns; a constant control maps to []."""
    controls = [name for name in map(str, design) if Term.from_name(name).is_control]
    if not controls:
        return {}
    values = design.to_numpy(dtype=float).T
    standardized = {
        str(name): (column - column.mean()) / column.std(ddof=1)
        for name, column in zip(design.columns, values, strict=True)
        if len(column) and np.ptp(column) > 0
    }
    basis_columns = [name for name in standardized if name not in controls]
    collinear: dict[str, list[str]] = {}
    for name in controls:
        if name not in standardized:
            collinear[name] = []
            continue
        basis = np.reshape([standardized[column] for column in basis_columns], (len(basis_columns), len(design))).T
        weights = np.linalg.lstsq(basis, standardized[name])[0]
        if np.var(standardized[name] - basis @ weights) < MIN_RESIDUAL_VARIANCE:
            collinear[name] = list(np.array(basis_columns)[np.abs(weights) > 0.05 * np.abs(weights).max()])
        else:
            basis_columns.append(name)
    return collinear


def validate_control_rank(design: pd.DataFrame) -> None:
    """Raise ShortSampleError for a collinear control. That type skips only the variant whose sample is affected."""
    for name, columns in find_collinear_controls(design).items():
        if columns:
            raise ShortSampleError(f"the control '{name}' is collinear with {', '.join(columns)}. Remove it.")
        raise ShortSampleError(
            f"the control '{name}' is {design[name].iloc[0]:g} on every day of the regressions, so it is collinear "
            "with the constant. Remove it or, if it is a dummy variable, supply its value on the other days too."
        )
