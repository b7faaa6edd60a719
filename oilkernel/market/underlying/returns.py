"""Daily and horizon log returns, adjusted for splits and futures rolls.

`prices` is `Market.prices`, which for futures has the columns `days_i` and `future_i`. `days` are its rows' day
numbers.
"""

import numpy as np
import pandas as pd

from oilkernel.core.calendar import to_day_array
from oilkernel.core.validation import FloatArray, IntArray
from oilkernel.market.dataset import TRADING_DAYS_PER_QUARTER

MAX_CLOSURE_DAYS = 14  # between closes; a longer gap is missing data, not a holiday
MAX_LOG_DIVIDEND = np.log(1.2)  # a larger step in the adjustment factor is a split


def compute_daily_returns(prices: pd.DataFrame) -> pd.Series:
    """Return the close-to-close log returns by date, or NaN where the previous close is unknown."""
    days = to_day_array(prices["date"]).astype(np.intp)
    returns = np.diff(np.log(prices["adjusted"].to_numpy()), prepend=np.nan)
    if "future_1" in prices:
        contract_returns = compute_front_contract_returns(prices, days).to_numpy()
        returns = np.where(np.isnan(contract_returns), returns, contract_returns)
    has_previous_close = np.diff(days, prepend=0) <= MAX_CLOSURE_DAYS
    return pd.Series(np.where(has_previous_close, returns, np.nan), pd.DatetimeIndex(prices["date"]), name="return")


def compute_horizon_returns(prices: pd.DataFrame, horizon: int) -> pd.DataFrame:
    """Return by date t the log return to the last close up to t + `horizon` (`outcome`) and its row count (`closes`).

    The outcome is NaN unless the prices extend to t + `horizon` without a gap and include a later trading day. For
    futures it uses the contract whose options expire closest to t + `horizon`, and then its successor.
    """
    days = to_day_array(prices["date"]).astype(np.intp)
    start, end = np.arange(len(days)), np.searchsorted(days, days + horizon, "right") - 1
    horizon_rows = np.searchsorted(days, days + horizon)
    gap_counts = np.cumsum(np.diff(days, prepend=days[:1]) > MAX_CLOSURE_DAYS)
    is_complete = (
        (horizon_rows < len(days)) & (end > start) & (gap_counts[np.minimum(horizon_rows, len(days) - 1)] == gap_counts)
    )
    log_price = np.log(prices["adjusted"].to_numpy())
    returns = (
        _compute_holding_returns(prices, days, end, horizon) if "future_1" in prices else log_price[end] - log_price
    )
    outcomes = {"outcome": np.where(is_complete, returns, np.nan), "closes": end - start}
    return pd.DataFrame(outcomes, pd.DatetimeIndex(prices["date"]))


def compute_deducted_dividends(outcomes: pd.DataFrame, prices: pd.DataFrame, carry: FloatArray) -> FloatArray:
    """Return the part of each outcome's dividends that the forward deducts, and that the outcome must also deduct.

    An outcome spans `closes` rows of `prices` from row `position`; `carry` is log(forward / spot) at its `maturity`. US
    contracts are not adjusted for dividends, so their forwards deduct them. Shanghai's are adjusted, so theirs do not.
    """
    if "future_1" in prices:
        return np.zeros(len(outcomes))
    start, closes, years = (outcomes[name].to_numpy() for name in ("position", "closes", "maturity"))
    steps = np.log(prices["adjusted"] / prices["close"]).ffill().diff()
    cumulative_dividends = steps.where(steps.abs().between(1e-9, MAX_LOG_DIVIDEND), 0).cumsum().to_numpy()
    dividends = cumulative_dividends[start + closes] - cumulative_dividends[start]
    # If the rate is missing, use the trailing quarter's median carry.
    median_carry = (
        pd.Series(carry / years).rolling(TRADING_DAYS_PER_QUARTER, min_periods=1).median().clip(lower=0).to_numpy()
    )
    rate = prices["rate"].to_numpy()[start]
    deducted = np.where(np.isnan(rate), median_carry, rate) * years - carry
    return np.asarray(np.clip(dividends, np.minimum(deducted, 0), np.maximum(deducted, 0)))


def compute_front_contract_returns(prices: pd.DataFrame, days: IntArray) -> pd.Series:
    """Return for each row the log return of the nearest future that is also in the previous row."""
    _, returns = _compute_contract_returns(prices, days)
    return pd.DataFrame(returns, prices.index).bfill(axis=1)[0]


def _compute_contract_returns(prices: pd.DataFrame, days: IntArray) -> tuple[FloatArray, FloatArray]:
    """Return the option expiries and their futures' one-row log returns, each with shape (row, curve index)."""
    expiry = days[:, None] + prices.filter(regex=r"^days_\d+$").to_numpy()
    log_price = np.log(prices.filter(regex=r"^future_\d+$").to_numpy())
    is_same_expiry = expiry[1:, :, None] == expiry[:-1, None, :]
    previous_log_price = np.where(
        is_same_expiry.any(axis=2), np.take_along_axis(log_price[:-1], is_same_expiry.argmax(axis=2), axis=1), np.nan
    )
    return expiry, np.vstack([np.full_like(log_price[:1], np.nan), log_price[1:] - previous_log_price])


def _compute_holding_returns(prices: pd.DataFrame, days: IntArray, end: IntArray, horizon: int) -> FloatArray:
    """Return the log return from each row to row `end`, holding one contract at a time.

    The rolled series is the fallback on days when no contract has a return.
    """
    has_price = prices[["close", "adjusted"]].notna().any(axis=1).to_numpy()
    rows = np.flatnonzero(has_price)
    expiry, returns = _compute_contract_returns(prices[has_price], days[has_price])
    rolled_returns = np.diff(np.log(prices["adjusted"].to_numpy()[has_price]), prepend=np.nan)
    closest = np.nan_to_num(np.abs(expiry - (days[has_price, None] + horizon)), nan=np.inf).argmin(axis=1)

    starts = np.arange(len(rows))
    held_expiry, total, last_rows = expiry[starts, closest], np.zeros(len(rows)), np.searchsorted(rows, end[has_price])
    for step in range(1, horizon + 1):
        active = starts[starts + step <= np.minimum(last_rows, len(rows) - 1)]
        current_rows = active + step
        contract_index = _select_held_contract(held_expiry[active], expiry[current_rows], returns[current_rows])
        contract_returns = returns[current_rows, contract_index]
        total[active] += np.where(np.isnan(contract_returns), rolled_returns[current_rows], contract_returns)
        next_expiry = np.fmax(held_expiry[active], expiry[current_rows, contract_index])
        held_expiry[active] = np.where(np.isnan(contract_returns), held_expiry[active], next_expiry)
    holding_returns = np.full(len(days), np.nan)
    holding_returns[has_price] = np.where(has_price[end[has_price]], total, np.nan)
    return holding_returns


def _select_held_contract(held_expiry: FloatArray, expiry: FloatArray, returns: FloatArray) -> IntArray:
    """Select among contracts with a return: the held one, else the next later one, else the closest earlier one."""
    days_later = expiry - np.nan_to_num(held_expiry)[:, None]
    distance = np.where(days_later >= 0, days_later, 1e6 - days_later)
    return np.asarray(np.where(np.isnan(returns), np.inf, distance).argmin(axis=1))
