"""Selection of a grid's points: complete, unique, not stale, and at the maturities that span the sample's window."""

import numpy as np
import pandas as pd

from oilkernel.core.errors import InputError
from oilkernel.market.filters.drop_counts import DropCounter
from oilkernel.market.io.datetimes import format_day_number
from oilkernel.market.options import SampleOptions

MAX_CONFLICT_FRACTION = 0.1  # of the points
_KEY_COLUMNS = ["date", "days", "side", "strike", "moneyness", "delta"]


def select_grid_points(
    points: pd.DataFrame, options: SampleOptions, drop_counter: DropCounter, source_name: str
) -> pd.DataFrame:
    """Return the usable `points`, sorted by date and days, with `slice` numbering the expiries."""
    has_strike = points[["strike", "moneyness"]].notna().any(axis=1) | points["delta"].abs().between(0, 1, "neither")
    points = drop_counter.drop_by_reason(points, no_volatility=points["volatility"].isna(), no_strike=~has_strike)
    points = drop_counter.drop_rows(points, ~_spans_window(points, options), "maturity")
    points = points.sort_values(_KEY_COLUMNS, ignore_index=True)
    points = drop_counter.drop_rows(points, points.duplicated([*_KEY_COLUMNS, "volatility"]), "repeated")
    is_conflicting = points.duplicated(_KEY_COLUMNS, keep=False)
    if is_conflicting.mean() > MAX_CONFLICT_FRACTION:
        first_date = format_day_number(points["date"][is_conflicting].iloc[0])
        raise InputError(
            f"{source_name}: {is_conflicting.sum():,} of {len(points):,} volatilities conflict with another for the "
            f"same date, maturity and strike, first on {first_date}. Pass one surface a day, or map the column for "
            "the underlying or the option type in data.columns."
        )
    points = drop_counter.drop_rows(points, is_conflicting, "conflicting")
    points = drop_counter.drop_days(points, _find_copied_days(points))
    return points.assign(slice=points.groupby(["date", "days"]).ngroup())


def _spans_window(points: pd.DataFrame, options: SampleOptions) -> pd.Series:
    """Flag the maturities in the window and, where its end falls between two maturities, the one beyond that end."""
    date, days = points["date"], points["days"]
    shortest = days.where((days > 0) & (days <= options.min_days)).groupby(date).transform("max")
    longest = days.where(days >= options.max_days).groupby(date).transform("min")
    return days.between(shortest.fillna(options.min_days), longest.fillna(options.max_days))


def _find_copied_days(points: pd.DataFrame) -> pd.Series:
    """Return the reason by day, for days whose volatilities all equal the previous day's, as when a vendor fills gaps.

    A grid that is constant on most days is a model's output, and has no stale days.
    """
    rank = points.groupby("date").cumcount() + 1
    checksums = (points["volatility"] * np.sqrt(rank)).groupby(points["date"]).sum()
    is_copy = checksums.diff() == 0
    days = checksums.index[is_copy & (2 * is_copy.sum() < len(is_copy) - 1)]
    return pd.Series("stale: the volatilities are a copy of the previous day's", days, dtype="str")
