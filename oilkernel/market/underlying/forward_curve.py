"""The underlying's price and carry, as implied by the forwards of several expiries and days.

`expiries` is the result of `summarize_expiries` with a `rate` column. Daily series are indexed by day number.
"""

import numpy as np
import pandas as pd

from oilkernel.core.calendar import DAYS_PER_YEAR
from oilkernel.market.dataset import TRADING_DAYS_PER_QUARTER
from oilkernel.market.underlying.parity import select_front_expiries

MIN_COMPARISON_DAYS = 5  # trading days required to compare returns
MAX_INTEREST_RATE = 0.15  # annual; used if no rate is known
RATE_MARGIN = 0.03  # annual; added to a known rate
MAX_BORROW_COST = 0.4  # annual
LOG_PRICE_TOLERANCE = 0.002  # smaller log differences between prices are rounding error


def compute_implied_spots(expiries: pd.DataFrame) -> pd.Series:
    """Return each day's parity-implied spot: the discounted forward of the shortest expiry."""
    return _discount_forwards(select_front_expiries(expiries))


def build_implied_history(expiries: pd.DataFrame) -> pd.DataFrame:
    """Return `close` and `adjusted` for a sample that has no closes.

    A forward excludes the dividends and borrow cost up to its expiry, so the implied spot jumps when the front expiry
    changes. `adjusted` does not, because it chains the daily changes of each expiry's own forward.
    """
    front, slope = select_front_expiries(expiries), compute_curve_slopes(expiries)["slope"]
    slope = slope.rolling(TRADING_DAYS_PER_QUARTER, min_periods=1).median().reindex(front.index).ffill().fillna(0)
    fallback_rate = expiries["date"].map(slope.clip(0, MAX_INTEREST_RATE)).astype(float)
    expiries = expiries.assign(rate=expiries["rate"].fillna(fallback_rate))
    close = compute_implied_spots(expiries)

    # If two days share no expiry, estimate the difference of their forwards from the median curve slope.
    expiry_step_years = (front.index + front["days"]).diff() / DAYS_PER_YEAR
    estimated_step = (select_front_expiries(expiries)["rate"] - slope) * expiry_step_years
    step = compute_same_expiry_changes(np.log(_discount_forwards(expiries)), expiries) - np.log(close).diff()
    return pd.DataFrame({"close": close, "adjusted": close * np.exp(step.fillna(estimated_step).fillna(0).cumsum())})


def compute_curve_slopes(expiries: pd.DataFrame) -> pd.DataFrame:
    """Return by day the `years` from shortest to longest expiry, if at least 7 days, and the log forwards' `slope`."""
    days = expiries.assign(level=np.log(expiries["forward"])).groupby("date")[["days", "level"]]
    span = days.last() - days.first()
    span = span[span["days"] >= 7]
    years = span["days"] / DAYS_PER_YEAR
    return pd.DataFrame({"years": years, "slope": span["level"] / years})


def compute_same_expiry_changes(values: pd.Series, expiries: pd.DataFrame) -> pd.Series:
    """Return by day the change in `values` for the shortest expiry also quoted on the previous day, or NaN."""
    date = expiries["date"]
    changes = pd.DataFrame({"value": values, "days": date.rank(method="dense")}).groupby(date + expiries["days"]).diff()
    return changes["value"].where(changes["days"] == 1).groupby(date).first()


def add_log_basis(closes: pd.Series, expiries: pd.DataFrame) -> pd.DataFrame:
    """Return the expiries of the days that have a close, with `years` and `log_basis` = log(forward / close)."""
    log_basis = np.log(expiries["forward"] / expiries["date"].map(closes).astype(float))
    return expiries.assign(log_basis=log_basis, years=expiries["days"] / DAYS_PER_YEAR).dropna(subset="log_basis")


def compute_max_rate(expiries: pd.DataFrame) -> pd.Series:
    """Return the highest plausible annual interest rate for each expiry."""
    return (expiries["rate"] + RATE_MARGIN).fillna(MAX_INTEREST_RATE)


def assign_quarters(days: pd.Index) -> pd.Series:
    """Return each day's zero-based quarter. A final quarter shorter than a month is merged into the previous one."""
    last_quarter = max((len(days) - TRADING_DAYS_PER_QUARTER // 3) // TRADING_DAYS_PER_QUARTER, 0)
    return pd.Series(np.minimum(np.arange(len(days)) // TRADING_DAYS_PER_QUARTER, last_quarter), days)


def _discount_forwards(expiries: pd.DataFrame) -> pd.Series:
    return pd.Series(expiries["forward"] * np.exp(-expiries["rate"].fillna(0) * expiries["days"] / DAYS_PER_YEAR))
