"""Date formats, the order of day and month, and time zones."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oilkernel import InputError, load_market
from oilkernel.market.io.datetimes import parse_user_date
from oilkernel.market.options import ReadingOptions
from oilkernel.market.readers.series import (
    load_volatility_index,
)
from tests.market.factories import (
    assert_same_quotes,
    make_chain_quotes,
    reformat_dates,
)

OPTIONS = ReadingOptions()
DAYS = pd.bdate_range("2023-03-06", "2023-04-06")  # includes the start of daylight saving time in the US and in Europe


def read_index_dates(timestamps):
    return load_volatility_index(pd.DataFrame({"date": timestamps, "close": 30.0}), OPTIONS)["date"].tolist()


@pytest.mark.parametrize(
    "time_zone", ["Europe/Berlin", "Europe/London", "Asia/Shanghai", "Asia/Kolkata", "America/Chicago"]
)
def test_local_midnights_keep_dates_in_any_time_zone(time_zone):
    local = DAYS.tz_localize(time_zone)
    for timestamps in (local, local.tz_convert("UTC"), local.tz_convert("UTC").astype(str), local.tz_convert(None)):
        assert read_index_dates(timestamps) == DAYS.tolist()


@pytest.mark.parametrize("hour", [16, 17, 18, 22])
def test_new_york_times_keep_dates_in_utc(hour):
    assert read_index_dates(
        (DAYS + pd.Timedelta(hours=hour)).tz_localize("America/New_York").tz_convert("UTC")
    ) == list(DAYS)


def test_partial_and_seven_day_weeks_keep_dates():
    assert read_index_dates(DAYS[1:4].tz_localize("Europe/Paris").tz_convert("UTC")) == DAYS[1:4].tolist()
    calendar_days = pd.date_range("2023-03-05 16:00", periods=15, tz="UTC")
    assert read_index_dates(calendar_days) == calendar_days.tz_localize(None).normalize().tolist()


def test_parse_user_date_accepts_only_unambiguous_dates():
    values = ["02.11.2020", "2 Nov 2020", "November 2nd, 2020", 20201102, np.datetime64("2020-11-02T16:00")]
    values.append(pd.Timestamp("2020-11-02 23:00", tz="America/New_York"))
    assert set(map(parse_user_date, values)) == {pd.Timestamp("2020-11-02")}
    assert parse_user_date("13/04/2021") == parse_user_date("04/13/2021") == pd.Timestamp("2021-04-13")
    with pytest.raises(InputError, match="day first or month first"):
        parse_user_date("03/04/2021")
    for value in (None, pd.NaT, "", "2021-02-30", "March 2021"):
        with pytest.raises(InputError, match="not a date"):
            parse_user_date(value)


@given(st.dates(pd.Timestamp("1990").date(), pd.Timestamp("2060").date()))
@pytest.mark.slow
def test_parse_user_date_round_trips_formats(day):
    for pattern in ["%Y-%m-%d", "%Y%m%d", "%d%b%Y", "%d.%m.%y", "%Y/%m/%d 16:00", "%a %b %d %Y", "%d %B %Y"]:
        assert parse_user_date(day.strftime(pattern)).date() == day


@pytest.mark.slow
def test_date_order_is_inferred_or_required():
    quotes = make_chain_quotes("2021-03-04", days=(5, 8))
    expected = load_market(quotes)
    with pytest.raises(InputError, match=r"03/04/2021.*data\.date_order"):
        load_market(reformat_dates("%m/%d/%Y", quotes))
    assert_same_quotes(load_market(reformat_dates("%m/%d/%Y", quotes), date_order="month_first"), expected)
    assert_same_quotes(load_market(reformat_dates("%d.%m.%Y", quotes)), expected)
    vendor_quotes = reformat_dates("%m/%d/%Y", quotes).rename(columns={"date": "DataDate", "expiry": "Expiration"})
    assert_same_quotes(load_market(vendor_quotes), expected)
    unambiguous_quotes = make_chain_quotes(
        "2021-03-04", days=(5, 15)
    )  # the 19th deterquotess the order of both columns
    assert_same_quotes(load_market(reformat_dates("%d/%m/%Y", unambiguous_quotes)), load_market(unambiguous_quotes))
