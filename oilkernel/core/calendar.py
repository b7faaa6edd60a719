"""Year fractions, weekdays and the trading days of the New York Stock Exchange (NYSE)."""

from functools import cache

import numpy as np
lazy import holidays

from oilkernel.core.validation import BoolArray, DateArray, FloatArray, IntArray

DAYS_PER_YEAR = 365
TRADING_DAYS_PER_YEAR = 252
ONE_DAY = np.timedelta64(1, "D")


@cache
def _load_nyse_calendar() -> np.busdaycalendar:
    return np.busdaycalendar(holidays=list(holidays.financial_holidays("NYSE", years=range(1950, 2070))))


def to_day_array(dates: object) -> DateArray:
    """Convert `dates` to an array of `datetime64[D]`."""
    return np.asarray(dates).astype("datetime64[D]")


def list_trading_days(first: np.datetime64, last: np.datetime64) -> DateArray:
    """Return the NYSE trading days from `first` to `last`, inclusive."""
    days = np.arange(first, last + ONE_DAY, dtype="datetime64[D]")
    return days[np.is_busday(days, busdaycal=_load_nyse_calendar())]


def insert_missing_trading_days(days: DateArray) -> DateArray:
    """Add the missing NYSE trading days to the sorted `days`, unless `days` follows another exchange's holidays."""
    nyse_holidays = _load_nyse_calendar().holidays
    nyse_holidays = nyse_holidays[(nyse_holidays > days[0]) & (nyse_holidays < days[-1])]
    if len(nyse_holidays) < 3 or np.isin(nyse_holidays, days).mean() > 0.2:
        return days
    return np.union1d(days, list_trading_days(days[0], days[-1]))


def roll_back_to_trading_day(dates: DateArray) -> DateArray:
    """Return the last NYSE trading day on or before each date."""
    return subtract_trading_days(dates, 0)


def subtract_trading_days(dates: DateArray, count: int) -> DateArray:
    """Roll each date back to an NYSE trading day, then subtract `count` trading days."""
    return np.busday_offset(dates, -count, roll="backward", busdaycal=_load_nyse_calendar())


def is_weekend(days: IntArray) -> BoolArray:
    """Return whether each of `days`, counted from 1970-01-01, is a Saturday or Sunday."""
    return ~np.is_busday(to_day_array(days))


def compute_weekday_maturity(dates: DateArray, horizon: int) -> FloatArray:
    """Return the number of weekdays in (date, date + horizon], in years at 7/5 calendar days per weekday."""
    return np.asarray(np.busday_count(dates + ONE_DAY, dates + (horizon + 1) * ONE_DAY) * (7 / 5 / DAYS_PER_YEAR))
