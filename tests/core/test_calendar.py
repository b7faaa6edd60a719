"""Tests of the trading calendar."""

import numpy as np
import QuantLib as ql

from oilkernel.core.calendar import compute_weekday_maturity, list_trading_days, to_day_array


def test_trading_days_match_quantlib():
    exchange = ql.UnitedStates(ql.UnitedStates.NYSE)
    expected = [day.ISO() for day in exchange.businessDayList(ql.Date(1, 1, 2006), ql.Date(31, 12, 2026))]
    assert list_trading_days(np.datetime64("2006-01-01"), np.datetime64("2026-12-31")).astype(str).tolist() == expected


def test_weekday_maturity_counts_weekdays_after_monday_and_friday():
    years = compute_weekday_maturity(to_day_array(["2024-01-08", "2024-01-12"]), 5)
    np.testing.assert_allclose(years * 365, [4 * 7 / 5, 3 * 7 / 5])
