"""The moments and indicators as one frame by date, and shifts by trading days."""

import pandas as pd

from oilkernel.core.specification import MOMENT_COLUMNS
from oilkernel.studies.followups.options import RISK_NEUTRAL_SUFFIX


def build_daily_series(moments: pd.DataFrame, indicators: pd.DataFrame) -> pd.DataFrame:
    """Return each moment and indicator that has a value, by date: first the risk-neutral ones, with their suffix."""
    frames = []
    for measure, suffix in {"risk_neutral": RISK_NEUTRAL_SUFFIX, "physical": ""}.items():
        frames.append(moments.set_index("date")[[name + suffix for name in MOMENT_COLUMNS]])
        rows = indicators[indicators["measure"] == measure]
        frames.append(rows.drop(columns="measure").set_index("date").add_suffix(suffix))
    return pd.concat(frames, axis=1, sort=True).dropna(axis=1, how="all")


def shift_trading_days(frame: pd.DataFrame, returns: pd.Series, day_count: int) -> pd.DataFrame:
    """Return the rows of `frame` from `day_count` trading days later, given the daily `returns` of every trading day.

    A row is NaN if `frame` lacks that day, or if a missing return in between shows a gap in the prices.
    """
    gap_counts = returns.isna().cumsum()
    is_contiguous = gap_counts.shift(-day_count) == gap_counts
    return frame.reindex(returns.index).shift(-day_count)[is_contiguous].reindex(frame.index)
