"""Validation of the closes' level against the price implied by put-call parity.

A single day's basis is noisy, so a small one is significant only if it persists for a week or on the median day of a
quarter. Each tolerance scales with the day's volatility. `expiries` is as in `forward_curve`.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from oilkernel.market.io.datetimes import format_day_number
from oilkernel.market.underlying.forward_curve import (
    LOG_PRICE_TOLERANCE,
    MAX_BORROW_COST,
    MIN_COMPARISON_DAYS,
    add_log_basis,
    assign_quarters,
    compute_curve_slopes,
    compute_max_rate,
    compute_same_expiry_changes,
)
from oilkernel.market.underlying.parity import select_front_expiries
from oilkernel.market.underlying.returns import MAX_LOG_DIVIDEND

MAX_DIVIDEND, TYPICAL_DIVIDEND, MONTHLY_DIVIDEND = 0.05, 0.025, 0.0075  # fractions of the price
SQUEEZE_BORROW_COST = 1.0  # annual
# In daily standard deviations. Quotes taken 15 minutes from the close differ by 0.2 on average.
DAILY_NOISE, WEEKLY_NOISE = 0.6, 0.35


class PriceDiscrepancyInterval(NamedTuple):
    """Days on which the closes differ from the implied price. `log_basis` is the median of log(forward / close)."""

    first_day: int
    last_day: int
    day_count: int
    log_basis: float
    is_too_low: bool

    @classmethod
    def from_days(cls, front: pd.DataFrame, is_too_low: bool) -> PriceDiscrepancyInterval:
        """Summarize the days in `front`."""
        return cls(front.index[0], front.index[-1], len(front), front["log_basis"].median(), is_too_low)

    def __str__(self) -> str:
        first, last = format_day_number(self.first_day), format_day_number(self.last_day)
        period = f"on {first}" if first == last else f"from {first} to {last}"
        direction = "below" if self.log_basis > 0 else "above"
        return (
            f"{period} they are {abs(np.expm1(-self.log_basis)):.1%} {direction} the price that put-call parity gives"
        )


def find_first_discrepancy(closes: pd.Series, expiries: pd.DataFrame) -> PriceDiscrepancyInterval | None:
    """Return the earliest interval in which the closes are too low or too high, or None.

    They are too low if the forward stays above the close compounded at the interest rate. They are too high if the
    forward stays below the close when extrapolated to zero maturity, where the borrow cost has no effect.
    """
    basis = add_log_basis(closes, expiries)
    front = _compute_front_basis(basis)
    intervals = [
        *_find_quarterly_discrepancies(front, basis),
        *_find_weekly_discrepancies(front[~_is_basis_outlier(front)]),
    ]
    return min(intervals, key=lambda interval: interval.first_day, default=None)


def find_outlier_closes(closes: pd.Series, expiries: pd.DataFrame, remove_median_basis: bool) -> pd.Index:
    """Return the days whose close is frozen or far from the implied price, optionally net of the rolling basis."""
    basis = add_log_basis(closes, expiries)
    if remove_median_basis:
        front_basis = select_front_expiries(basis)["log_basis"]
        median_basis = front_basis.rolling(MIN_COMPARISON_DAYS).median().bfill().fillna(front_basis.median())
        basis["log_basis"] -= basis["date"].map(median_basis)
    front = _compute_front_basis(basis)
    closes = closes.reindex(front.index)
    is_outlier = _is_basis_outlier(front)
    is_outlier &= ~_is_priced_dividend(closes, front, basis, is_outlier)
    return front.index[is_outlier | _is_frozen_close(closes, front)]


def _is_priced_dividend(
    closes: pd.Series, front: pd.DataFrame, basis: pd.DataFrame, is_outlier: pd.Series
) -> pd.Series:
    """Flag the runs of `is_outlier` that begin because the forward deducts a payout, not because the close jumps."""
    half_deficit = front["deficit"] / 2
    basis_change = compute_same_expiry_changes(basis["log_basis"], basis)
    has_no_jump = (np.log(closes).diff() < half_deficit) | (-basis_change < half_deficit)
    run_index = (is_outlier != is_outlier.shift()).cumsum()
    # A run at the start of the sample has no previous close. It is an error in the closes only if it lasts one day.
    has_no_jump |= (run_index == 1) & ((run_index == 1).sum() > 1)
    return pd.Series(has_no_jump.groupby(run_index).transform("first") & front["deficit"].between(0, MAX_LOG_DIVIDEND))


def find_first_persistent_increase(closes: pd.Series, expiries: pd.DataFrame) -> int | None:
    """Return the first day on which the closes rise persistently relative to the forwards. No dividend causes that."""
    basis = add_log_basis(closes, expiries)
    jumps = -compute_same_expiry_changes(basis["log_basis"], basis).fillna(0)
    level = jumps.cumsum().rolling(3).median()
    threshold = 0.01 + DAILY_NOISE * select_front_expiries(basis)["sd"]
    increase_days = jumps.index[(level.shift(-2) - level.shift() > threshold) & (jumps > threshold)]
    return int(increase_days[0]) if len(increase_days) else None


def find_single_type_discrepancy(closes: pd.Series, expiries: pd.DataFrame) -> PriceDiscrepancyInterval | None:
    """Return an interval if the `expiries` of `estimate_single_type_forwards` contradict the close on most days."""
    expiries = expiries.assign(rate=np.nan, sd=0.0)
    front = _compute_front_basis(add_log_basis(closes, expiries))
    if _is_basis_outlier(front).mean() > 0.5:
        return PriceDiscrepancyInterval.from_days(front, is_too_low=front["log_basis"].median() > 0)
    return None


def _compute_front_basis(basis: pd.DataFrame) -> pd.DataFrame:
    """Return each day's front expiry with its basis beyond maximum interest (`excess`) or borrow cost (`deficit`).

    The borrow cost may exceed `MAX_BORROW_COST` as far as the day's forward curve shows. Without a curve, it may reach
    `SQUEEZE_BORROW_COST`, unless the sample is too short to check the closes on other days.
    """
    front = select_front_expiries(basis)
    default_cost = SQUEEZE_BORROW_COST if len(front) >= MIN_COMPARISON_DAYS else MAX_BORROW_COST
    curve_cost = front["rate"].fillna(0) - compute_curve_slopes(basis)["slope"].reindex(front.index)
    borrow_cost = curve_cost.fillna(default_cost).clip(lower=MAX_BORROW_COST)
    return front.assign(
        excess=front["log_basis"] - compute_max_rate(front) * front["years"],
        deficit=-front["log_basis"] - borrow_cost * front["years"],
    )


def _is_basis_outlier(front: pd.DataFrame) -> pd.Series:
    limit = (2 * front["sd"]).clip(0.03, 0.08)
    return (front["excess"] > limit) | (front["deficit"] > limit.clip(lower=MAX_DIVIDEND))


def _is_frozen_close(closes: pd.Series, front: pd.DataFrame) -> pd.Series:
    """Flag closes equal to the previous close, from the first day on which the forward moves away from them."""
    is_unchanged = closes.diff() == 0
    has_moved = np.log(front["forward"]).diff().abs() > LOG_PRICE_TOLERANCE + front["sd"]
    is_diverging = front["log_basis"].abs().diff() > 0  # the end of a borrow squeeze moves the forward to the close
    return pd.Series(is_unchanged & has_moved & is_diverging).groupby((~is_unchanged).cumsum()).cummax()


def _find_weekly_discrepancies(front: pd.DataFrame) -> list[PriceDiscrepancyInterval]:
    tolerance = LOG_PRICE_TOLERANCE + WEEKLY_NOISE * front["sd"]
    low_runs = _find_consecutive_days(front, front["excess"] > tolerance)
    high_runs = _find_consecutive_days(front, front["deficit"] > tolerance)
    high_runs = [days for days in high_runs if not _ends_before_front_expiry(days)]
    return [
        *(PriceDiscrepancyInterval.from_days(days, is_too_low=True) for days in low_runs),
        *(PriceDiscrepancyInterval.from_days(days, is_too_low=False) for days in high_runs),
    ]


def _find_consecutive_days(front: pd.DataFrame, mask: pd.Series) -> list[pd.DataFrame]:
    return [days for _, days in front[mask].groupby((~mask).cumsum()) if len(days) >= MIN_COMPARISON_DAYS]


def _find_quarterly_discrepancies(front: pd.DataFrame, basis: pd.DataFrame) -> list[PriceDiscrepancyInterval]:
    quarter = assign_quarters(front.index)
    medians = front[["sd", "excess"]].groupby(quarter).median()
    tolerance = LOG_PRICE_TOLERANCE + DAILY_NOISE * medians["sd"] / np.sqrt(quarter.groupby(quarter).size())
    shortfall = _compute_spot_shortfalls(basis, basis["date"].map(quarter))
    # With one expiry a day, a fund that pays monthly has a dividend in nearly every forward.
    has_one_expiry = basis.groupby("date").size().groupby(quarter).median() < 2
    is_too_low = medians["excess"] > tolerance
    is_too_high = shortfall > tolerance + np.where(has_one_expiry, MONTHLY_DIVIDEND, MONTHLY_DIVIDEND / 2)
    quarters = {index: front[quarter == index] for index in medians.index[is_too_low | is_too_high]}
    return [
        PriceDiscrepancyInterval.from_days(days, is_too_low[index])
        for index, days in quarters.items()
        if is_too_low[index] or not _is_explained_by_dividend(days, shortfall[index])
    ]


def _compute_spot_shortfalls(basis: pd.DataFrame, quarter: pd.Series) -> pd.Series:
    """Return by quarter the log close minus the log forward curve extrapolated to zero maturity."""
    min_days, max_days = (basis["days"].groupby(quarter).transform(statistic) for statistic in ("min", "max"))
    is_longer = (basis["days"] > (min_days + max_days) / 2) & (max_days - min_days >= 7)
    shorter, longer = (
        basis.loc[mask, ["log_basis", "years"]].groupby(quarter).median() for mask in (~is_longer, is_longer)
    )
    difference = longer - shorter
    borrow_cost = (-difference["log_basis"] / difference["years"]).clip(lower=0).fillna(MAX_BORROW_COST)
    # A borrow cost that changes within the quarter distorts the pooled curve, but not each day's own.
    front = select_front_expiries(basis.assign(quarter=quarter))
    daily_shortfall = compute_curve_slopes(basis)["slope"].clip(upper=0) * front["years"] - front["log_basis"]
    pooled_shortfall = -shorter["log_basis"] - borrow_cost * shorter["years"]
    return pd.Series(np.fmin(pooled_shortfall, daily_shortfall.groupby(front["quarter"]).median()))


def _is_explained_by_dividend(front: pd.DataFrame, shortfall: float) -> bool:
    """Return whether a dividend explains `shortfall`.

    A short sample cannot show the payment of a large dividend, so the calls must confirm it by retaining their exercise
    value.
    """
    low_basis_days = front[front["log_basis"] < -shortfall / 2]
    close = low_basis_days["forward"] * np.exp(-low_basis_days["log_basis"])
    is_confirmed = (
        len(front) >= MIN_COMPARISON_DAYS or (low_basis_days["spot_upper_bound"] > close * (1 - shortfall / 4)).all()
    )
    max_dividend = MAX_DIVIDEND if is_confirmed else TYPICAL_DIVIDEND
    return shortfall < max_dividend and _ends_before_front_expiry(low_basis_days)


def _ends_before_front_expiry(front: pd.DataFrame) -> bool:
    """Return whether the days end before the first day's front expiry, as the effect of a dividend must."""
    return front.empty or bool(front.index[-1] < front.index[0] + front["days"].iloc[0])
