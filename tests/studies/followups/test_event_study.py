"""Tests of the event study."""

import numpy as np
import pandas as pd
import pytest

from oilkernel.core.errors import InputError
from oilkernel.studies.followups.event_study import PlaceboMatcher, compute_event_study
from oilkernel.studies.followups.options import EventOptions
from tests.studies.followups.factories import DATES, make_indicators, make_moments, make_prices, make_returns

MOMENTS, RETURNS = make_moments(), make_returns()


def run_study(dates, moments=MOMENTS):
    events = pd.DataFrame({"date": pd.to_datetime(dates), "label": list(map(str, range(len(dates))))})
    indicators = make_indicators().merge(moments[["date"]])
    averages, changes = compute_event_study(
        moments, indicators, make_prices(RETURNS), events, EventOptions(event_days=2), 0
    )
    return averages.set_index(["indicator", "day"]), changes.set_index(["indicator", "day", "label"]).sort_index()


@pytest.mark.parametrize(
    ("date", "previous_day", "trading_day"),
    [
        ("2014-11-27", "2014-11-26", "2014-11-28"),  # Thanksgiving
        ("2016-04-17", "2016-04-15", "2016-04-18"),  # a Sunday
        ("2016-11-30", "2016-11-29", "2016-11-30"),
    ],
)
def test_change_runs_from_last_close_before_event(date, previous_day, trading_day):
    changes, volatility, row = run_study([date])[1], MOMENTS.set_index("date")["vol_q"], DATES.get_loc(trading_day)
    assert (changes["trading_day"] == trading_day).all()
    for day in (-2, 0, 2):
        assert changes["change"]["vol_q", day, "0"] == pytest.approx(
            volatility.iloc[row + day] - volatility[previous_day]
        )
    assert changes["change"]["return", 1, "0"] == pytest.approx(100 * RETURNS[row : row + 2].sum())


def test_planted_jump_is_significant_on_its_day_only():
    moments, rows = MOMENTS.copy(), np.arange(50, 1450, 70)
    moments.loc[rows, "skew_q"] += 0.3
    averages, changes = run_study(DATES[rows], moments)
    assert averages["change"]["skew_q", 0] == pytest.approx(0.3, abs=0.04)
    assert averages["p_value"]["skew_q", 0] < 0.01 < averages["p_value"]["skew_q", 1]
    assert averages["p_value"]["prob_fall_20_q", 0] == 1
    assert (changes["p_value"]["skew_q", 0] <= 0.05).mean() > 0.8


def test_placebo_dates_have_similar_volatility():
    volatility = np.repeat([10.0, 100.0], 500)
    changes = volatility * np.random.default_rng(0).normal(size=1000)
    changes[[250, 750]] = 50
    test = PlaceboMatcher(volatility, np.array([250, 750]), 99).run_test(changes, 0, np.random.default_rng(0))
    assert test.p_values[0] == 0.02
    assert test.p_values[1] > 0.3


def test_overlapping_events_count_once_in_mean():
    averages, changes = run_study(["2016-04-16", "2016-04-17", "2016-04-19"])
    assert averages["events"]["vol_q"].to_dict() == {-2: 2, 0: 2, 1: 1, 2: 1}
    assert changes["change"].notna().all()


@pytest.mark.slow
def test_frequent_events_leave_no_placebo_for_long_windows():
    p_values = run_study(DATES[1::3])[0]["p_value"]["vol_q"]
    assert p_values.isna().to_dict() == {-2: False, 0: False, 1: False, 2: True}


def test_events_without_quotes_are_reported_and_never_moved(caplog):
    dates = ["2001-09-11", DATES[100], DATES[101], DATES[300], "2030-01-01"]
    averages, changes = run_study(dates, MOMENTS.drop(100))
    assert changes["change"]["vol_q", 0].notna().tolist() == [False, False, False, True, False]
    assert averages["events"]["vol_q", 0] == 1
    assert f"2001-09-11, {DATES[101]:%F}, 2030-01-01" in caplog.text
    with pytest.raises(InputError, match="Give events from 2012-01-04 to 2017-12-29"):
        run_study(["2001-09-11"])
