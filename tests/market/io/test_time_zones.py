"""Tests of the local dates of quotes and expiries that are stored as UTC timestamps."""

import pandas as pd
import pytest

from oilkernel import InputError
from oilkernel.market.options import ReadingOptions
from tests.market.factories import format_occ_symbols, make_chain_quotes, read_unfiltered_quotes

QUOTES = make_chain_quotes()  # on a Tuesday, with expiries on Fridays
NEW_YORK = "America/New_York"


def to_unix_seconds(dates, hours, time_zone):
    local = (pd.to_datetime(dates) + pd.Timedelta(hours=hours)).dt.tz_localize(time_zone)
    return local.dt.as_unit("s").astype("int64")


def assert_same_dates(frame, expected, **options):
    actual_rows, expected_rows = read_unfiltered_quotes(frame, **options)[0], read_unfiltered_quotes(expected)[0]
    assert (actual_rows["date"], actual_rows["days"]) == (expected_rows["date"], expected_rows["days"])


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(
    ("field", "hours", "time_zone"),
    [
        ("date", 21.5, NEW_YORK),
        ("date", 10, "Asia/Shanghai"),
        ("expiry", 0, "Asia/Tokyo"),
        ("expiry", 0, "Europe/Oslo"),
    ],
)
def test_ambiguous_timestamp_requires_time_zone(field, hours, time_zone, as_text):
    seconds = to_unix_seconds(QUOTES[field], hours, time_zone)
    frame = QUOTES.assign(**{field: pd.to_datetime(seconds, unit="s", utc=True).astype(str) if as_text else seconds})
    with pytest.raises(InputError, match=rf"{QUOTES[field][0]}.*data\.time_zone"):
        read_unfiltered_quotes(frame)
    assert_same_dates(frame, QUOTES, time_zone=time_zone)


def test_occ_symbols_imply_american_evening():
    frame = QUOTES.assign(date=to_unix_seconds(QUOTES["date"], 21.5, NEW_YORK), symbol=format_occ_symbols(QUOTES))
    assert_same_dates(frame, QUOTES)


def test_monday_implies_asian_morning():
    monday = make_chain_quotes("2023-03-13")
    assert_same_dates(monday.assign(date=to_unix_seconds(monday["date"], 10, "Asia/Shanghai")), monday)


@pytest.mark.parametrize("options", [{}, {"time_zone": NEW_YORK}])
@pytest.mark.parametrize(("hours", "time_zone"), [(0, NEW_YORK), (16, NEW_YORK), (23.99, NEW_YORK), (0, "UTC")])
def test_expiry_keeps_local_date(hours, time_zone, options):
    assert_same_dates(QUOTES.assign(expiry=to_unix_seconds(QUOTES["expiry"], hours, time_zone)), QUOTES, **options)


def test_seconds_since_1960_require_origin():
    week = pd.concat([make_chain_quotes(f"2012-03-{day}") for day in range(12, 17)], ignore_index=True)
    frame = week.assign(date=(pd.to_datetime(week["date"]) - pd.Timestamp("1960-01-01")).dt.total_seconds())
    with pytest.raises(InputError, match=r"data\.date_origin to 1960-01-01"):
        read_unfiltered_quotes(frame)
    assert_same_dates(frame, week, date_origin="1960-01-01")


def test_unknown_time_zone_raises():
    with pytest.raises(InputError, match="IANA"):
        ReadingOptions.parse({"time_zone": "New York"})
