"""CME's product codes of monthly and weekly options, and their expiry rules."""

from calendar import FRIDAY, MONDAY, THURSDAY, TUESDAY, WEDNESDAY
from typing import NamedTuple

import numpy as np

from oilkernel.core.calendar import ONE_DAY, list_trading_days, roll_back_to_trading_day, to_day_array


class WeeklyProduct(NamedTuple):
    """A weekly option, which expires on the month's `week`-th `weekday`."""

    monthly_code: str
    weekday: int
    week: int


_FUTURES_CODE_BY_OPTION_CODE = frozendict(LO="CL", BZO="BZ", ON="NG", LN="NG", LNE="NG", OG="GC", SO="SI")
_WEEKLY_SERIES = frozendict(
    ML=("LO", MONDAY),
    NL=("LO", TUESDAY),
    WL=("LO", WEDNESDAY),
    XL=("LO", THURSDAY),
    LO=("LO", FRIDAY),
    BW=("BZO", FRIDAY),
    ON=("ON", FRIDAY),
    LN=("LN", FRIDAY),
    OG=("OG", FRIDAY),
    SO=("SO", FRIDAY),
)
WEEKLY_PRODUCTS = frozendict(
    {
        f"{prefix}{week}": WeeklyProduct(*series, week)
        for prefix, series in _WEEKLY_SERIES.items()
        for week in range(1, 6)
    }
)
OPTION_CODE_PATTERN = f"^({'|'.join([*_FUTURES_CODE_BY_OPTION_CODE, *WEEKLY_PRODUCTS])})$"

_ONE_MONTH = np.timedelta64(1, "M")
_WTI_NON_BUSINESS_DAYS = np.array(
    [np.busday_offset(f"{year}-11", 3, "forward", weekmask="Thu") + ONE_DAY for year in range(1983, 2013)]
    + [np.datetime64("2007-12-24")]
)
"""NYSE trading days that NYMEX's expiries skipped: the day after Thanksgiving until 2012, and one Christmas Eve."""


def get_monthly_code(option_code: str) -> str:
    """Return the code of the monthly option for a weekly one (LO for LO1 or WL3), and any other code unchanged."""
    return WEEKLY_PRODUCTS[option_code].monthly_code if option_code in WEEKLY_PRODUCTS else option_code


def get_futures_code(option_code: str) -> str:
    """Return the code of the underlying future (CL for LO or LO1), and any other code unchanged."""
    return _FUTURES_CODE_BY_OPTION_CODE.get(get_monthly_code(option_code), option_code)


def resolve_option(code: str, month: np.datetime64) -> tuple[str, np.datetime64, np.datetime64 | None]:
    """Return the underlying's code, its delivery month and the expiry (None if no rule is known) of an option.

    `month` is a monthly option's delivery month, or the month in which a weekly option expires. A weekly option
    whose future is unknown keeps its own code and month.
    """
    futures_code = get_futures_code(code)
    if code not in WEEKLY_PRODUCTS:
        return futures_code, month, _compute_wti_option_expiry(month) if futures_code == "CL" else None
    _, weekday, week = WEEKLY_PRODUCTS[code]
    weekmask = [day == weekday for day in range(7)]
    nominal_expiry = np.busday_offset(to_day_array(month), week - 1, "forward", weekmask=weekmask)
    expiry = roll_back_to_trading_day(to_day_array(nominal_expiry)).reshape(1)[0]
    if futures_code != "CL":
        return code, month, expiry
    front_month = month + _ONE_MONTH
    has_rolled = expiry >= _compute_wti_option_expiry(front_month)
    return futures_code, front_month + _ONE_MONTH if has_rolled else front_month, expiry


def _compute_wti_option_expiry(delivery_month: np.datetime64) -> np.datetime64:
    """Return the day 3 business days before the future's last trading day.

    That is 3 business days before the last business day up to the 25th of the month that precedes `delivery_month`.
    """
    first_day = (delivery_month - _ONE_MONTH).astype("datetime64[D]")
    business_days = np.setdiff1d(list_trading_days(first_day, first_day + 24 * ONE_DAY), _WTI_NON_BUSINESS_DAYS)
    return np.datetime64(business_days[-1 - 3 - 3])
