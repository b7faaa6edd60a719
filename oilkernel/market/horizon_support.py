"""Whether the quoted expiries support a horizon: it must be within `MAX_HORIZON_RATIO` of one."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from oilkernel.core.calendar import DAYS_PER_YEAR

# Between a horizon and its closest expiry, in either direction. On USO, GLD and SPY, extrapolated volatility has a mean
# error of about 5% of its value at this ratio, and of over 25% at a ratio of 3 beyond the longest expiry.
MAX_HORIZON_RATIO = 2


def assess_horizon_support(forwards: pd.DataFrame, horizons: Iterable[int]) -> pd.DataFrame:
    """Return one row per horizon (in days), given `Market.forwards`.

    `bracketed` is the fraction of days with an expiry at the horizon or on both sides of it. `closest_days` is the
    median day's closest expiry, by ratio. `supported` and `reason` are from `describe_unsupported_horizon`.
    """
    days = (forwards["maturity"] * DAYS_PER_YEAR).round().astype(int).set_axis(forwards["date"])
    by_date = days.groupby(level=0)
    shortest, longest = by_date.min(), by_date.max()
    rows = []
    for horizon in horizons:
        closest = _find_median_closest_expiry(days, horizon)
        reason = describe_unsupported_horizon(shortest, longest, horizon)
        bracketed = float(((shortest <= horizon) & (horizon <= longest)).mean())
        rows.append((horizon, bracketed, closest, not reason, reason))
    return pd.DataFrame(rows, columns=["horizon", "bracketed", "closest_days", "supported", "reason"])


def describe_unsupported_horizon(shortest: pd.Series, longest: pd.Series, horizon: int) -> str:
    """Return why `horizon` can't be estimated from each day's `shortest` and `longest` expiry in days, or "".

    On the median day it must lie between them, or within a factor of `MAX_HORIZON_RATIO` of one.
    """
    closest = _find_median_closest_expiry(pd.Series(np.clip(horizon, shortest.to_numpy(), longest.to_numpy())), horizon)
    if max(closest, horizon) <= MAX_HORIZON_RATIO * min(closest, horizon):
        return ""
    return (
        f"{horizon} days is over {MAX_HORIZON_RATIO} times {'longer' if horizon > closest else 'shorter'} than the "
        f"closest usable expiry, of {closest} days{' on the median day' if len(shortest) > 1 else ''}"
    )


def _find_median_closest_expiry(days: pd.Series, horizon: int) -> int:
    """Return the closest expiry, in days, of the median date when dates are ranked by its log distance to `horizon`."""
    sorted_days = days.sort_values(key=lambda expiry_days: np.abs(np.log(expiry_days / horizon)), kind="stable")
    daily_closest = sorted_days[~sorted_days.index.duplicated()]
    return int(daily_closest.iloc[(len(daily_closest) - 1) // 2])
