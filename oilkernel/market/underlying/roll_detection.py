"""Detection of options on futures that are being loaded as options on a spot price."""

import numpy as np
import pandas as pd

from oilkernel.core.calendar import to_day_array
from oilkernel.market.underlying.forward_curve import (
    LOG_PRICE_TOLERANCE,
    MIN_COMPARISON_DAYS,
    add_log_basis,
    compute_curve_slopes,
    compute_max_rate,
    compute_same_expiry_changes,
)
from oilkernel.market.underlying.parity import select_front_expiries

MIN_ROLL_RETURN = 0.004
MAX_MONTHLY_DIVIDEND = 0.0125
MAX_ROLL_LAG_DAYS = 7  # from the options' expiry to that of their future


def is_curve_too_steep(expiries: pd.DataFrame) -> bool:
    """Return whether, on most days, the forwards increase with maturity faster than the interest rate explains."""
    slopes = compute_curve_slopes(expiries)
    excess_carry = (slopes["slope"] - compute_max_rate(select_front_expiries(expiries))) * slopes["years"]
    return bool(excess_carry.dropna().gt(2 * LOG_PRICE_TOLERANCE).mean() > 0.5)


def has_monthly_rolls(closes: pd.Series, expiries: pd.DataFrame, allow_dividends: bool) -> bool:
    """Return whether the closes jump about monthly, in one direction, relative to the forward of a fixed expiry.

    A fund with monthly dividends does too. With `allow_dividends`, only decreases above `MAX_MONTHLY_DIVIDEND` count.
    Otherwise decreases just after an expiry also count.
    """
    basis = add_log_basis(closes, expiries)
    front = select_front_expiries(basis)
    if len(front) < MIN_COMPARISON_DAYS:
        return False
    jumps = -compute_same_expiry_changes(basis["log_basis"], basis)
    large_jumps = jumps.where(jumps.abs() > max(MIN_ROLL_RETURN, 8 * jumps.abs().median()))
    # A borrow squeeze moves the basis at its start, its end and each weekend between. Rolls are weeks apart.
    jump_days = large_jumps.dropna().index.to_series()
    is_clustered = (jump_days.diff() <= MAX_ROLL_LAG_DAYS) | (-jump_days.diff(-1) <= MAX_ROLL_LAG_DAYS)
    large_jumps[jump_days[is_clustered].index] = np.nan
    is_roll_candidate = (jumps.abs() > MAX_MONTHLY_DIVIDEND) | (
        _is_unpriced_by_previous_expiry(front, jumps) & (not allow_dividends)
    )
    net_increases, net_decreases = np.sign(large_jumps).sum(), -np.sign(large_jumps[is_roll_candidate]).sum()
    month_count = (front.index[-1] - front.index[0]) / 30

    # If consecutive expiries share no quote day, only the size of the returns can indicate a roll.
    transitions = (np.log(closes).diff() / front["sd"]).reindex(jumps.index[jumps.isna()][1:]).dropna().clip(-4, 4)
    is_biased = 6 <= len(transitions) <= 1.5 * month_count and abs(transitions.sum()) > 4 * np.sqrt(len(transitions))
    return bool(max(net_increases, net_decreases) >= max(2, 0.6 * month_count) or is_biased)


def is_spliced_futures_series(closes: pd.Series, expiries: pd.DataFrame) -> bool:
    """Return whether the closes equal the forwards of successive monthly expiries that are never quoted together.

    So does a spot price at a zero interest rate, or a fund whose yield equals the rate. A fund's monthly options expire
    on third Fridays.
    """
    expiry = pd.DatetimeIndex(to_day_array(expiries["date"] + expiries["days"]))
    if ((expiry.day_of_week == 4) & (expiry.day >= 15) & (expiry.day <= 21)).sum() > 0.7 * len(expiry):
        return False
    basis = add_log_basis(closes, expiries)
    transition_count = compute_same_expiry_changes(basis["log_basis"], basis).iloc[1:].isna().sum()
    month_count = (basis["date"].max() - basis["date"].min()) / 30
    if transition_count < 3 or not 0.8 * month_count <= transition_count <= 1.5 * month_count:
        return False
    interest = (basis["rate"] * basis["years"]).median()
    return bool(interest > LOG_PRICE_TOLERANCE / 4 and basis["log_basis"].abs().median() < interest / 10)


def _is_unpriced_by_previous_expiry(front: pd.DataFrame, decreases: pd.Series) -> pd.Series:
    """Flag decreases that occur just after a monthly expiry whose forward had not deducted them."""
    previous_basis = front["log_basis"].shift().where(front["days"].diff() > 0).ffill()
    return (front["days"] >= 28 - MAX_ROLL_LAG_DAYS) & (previous_basis > decreases / 2)
