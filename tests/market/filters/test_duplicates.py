"""Tests that rows of different snapshots, settlements or underlyings are never merged as duplicates."""

import pandas as pd
import pytest

from oilkernel import InputError, load_market
from tests.market.factories import (
    assert_same_quotes,
    format_occ_symbols,
    get_nonzero_drop_counts,
    make_chain_quotes,
    make_close_frame,
    make_two_day_quotes,
    read_unfiltered_quotes,
)

pytestmark = pytest.mark.slow

CLOSING_CHAIN, MORNING_CHAIN = make_chain_quotes(), make_chain_quotes(spot=48.0, volatility=0.3, strikes=range(44, 56))
EXPECTED_QUOTES, _ = read_unfiltered_quotes(CLOSING_CHAIN)


@pytest.mark.parametrize(
    "add_timestamp",
    [
        lambda frame, time: frame.assign(date=frame["date"] + " " + time),
        lambda frame, time: frame.assign(date=pd.Timestamp(f"2023-03-14 {time}", tz="America/New_York")),
        lambda frame, time: frame.assign(time=f"{pd.Timestamp(time):%I:%M %p}"),
        lambda frame, time: frame.assign(
            timestamp=pd.Timestamp(f"2023-03-14 {time}") + pd.to_timedelta(frame.index, "s")
        ),
    ],
)
def test_snapshot_filter_selects_last_snapshot_and_its_spot(add_timestamp):
    snapshots = [
        add_timestamp(CLOSING_CHAIN, "15:45"),
        add_timestamp(MORNING_CHAIN, "09:45"),
        add_timestamp(MORNING_CHAIN, "12:30"),
    ]
    for source in (snapshots, pd.concat(snapshots)):
        assert read_unfiltered_quotes(source) == (EXPECTED_QUOTES, {"other_time": 2 * len(MORNING_CHAIN)})


def test_snapshot_filter_ignores_partial_later_snapshot():
    parts = [
        MORNING_CHAIN.assign(time="10:00"),
        CLOSING_CHAIN.assign(time="16:00"),
        MORNING_CHAIN[:3].assign(time="18:30"),
    ]
    assert_same_quotes(load_market(parts), load_market(CLOSING_CHAIN))


def test_snapshot_filter_keeps_last_update_times():
    updated = CLOSING_CHAIN.assign(time=[f"{10 + row % 6}:{row:02}" for row in CLOSING_CHAIN.index])
    assert read_unfiltered_quotes(updated) == (EXPECTED_QUOTES, {})


@pytest.mark.parametrize(
    "mark_settlement",
    [
        lambda frame, morning: frame.assign(am_settlement=int(morning)),
        lambda frame, morning: frame.assign(symbol=format_occ_symbols(frame, "SPX" if morning else "SPXW")),
    ],
)
def test_settlement_filter_drops_morning_only_if_afternoon_exists(mark_settlement):
    morning_quotes = pd.concat([make_chain_quotes(days=(10,), volatility=0.38), make_chain_quotes(days=(31,))])
    market = load_market([mark_settlement(morning_quotes, True), mark_settlement(make_chain_quotes(days=(10,)), False)])
    assert_same_quotes(market, load_market(CLOSING_CHAIN))
    assert get_nonzero_drop_counts(market)["morning"] == 22


@pytest.mark.parametrize("names", [(510050, 510300), ("BRK.A", "BRK.B"), ("0700.HK", "9988.HK")])
def test_symbol_column_distinguishes_underlyings(names):
    mixed_quotes = pd.concat([CLOSING_CHAIN.assign(symbol=names[0]), MORNING_CHAIN.assign(symbol=names[1])])
    with pytest.raises(InputError, match=f"several underlyings: {names[1]} .*{names[0]}"):
        load_market(mixed_quotes)
    assert read_unfiltered_quotes(mixed_quotes, underlying=names[0]) == (
        EXPECTED_QUOTES,
        {"other_underlying": len(MORNING_CHAIN)},
    )


@pytest.mark.parametrize("symbol", [10000001 + CLOSING_CHAIN.index, "OIL " + CLOSING_CHAIN["expiry"]])
def test_contract_identifiers_are_not_read_as_underlyings(symbol):
    assert read_unfiltered_quotes(CLOSING_CHAIN.assign(symbol=symbol)) == (EXPECTED_QUOTES, {})


@pytest.mark.parametrize("spot", [50.0, 51.5, 55.0])
def test_conflict_check_reports_missing_key_column(spot):
    other = make_chain_quotes(spot=spot, volatility=0.6, strikes=CLOSING_CHAIN["strike"].unique())
    mixed_quotes = pd.concat([CLOSING_CHAIN.assign(fund="A"), other.assign(fund="B")])
    with pytest.raises(InputError, match=r"several prices on one day.*data\.columns"):
        load_market(mixed_quotes)
    assert read_unfiltered_quotes(mixed_quotes, columns={"underlying": "fund"}, underlying="A")[0] == EXPECTED_QUOTES


def test_conflict_check_rejects_unmapped_date_column():
    days = pd.concat(
        [CLOSING_CHAIN, make_chain_quotes("2023-03-15", 53.0, (9, 30), strikes=CLOSING_CHAIN["strike"].unique())]
    )
    with pytest.raises(InputError, match="several prices on one day"):
        load_market(days.rename(columns={"date": "as of"}), quote_date="2023-03-14")


QUOTES, CLOSES = make_two_day_quotes().assign(ticker="OIL"), make_close_frame({"2023-03-14": 50.0, "2023-03-15": 51.0})


def test_load_market_rejects_closes_of_other_ticker():
    with pytest.raises(InputError, match=r"options are on OIL, but these closes are of OILX"):
        load_market(QUOTES, CLOSES.assign(ticker="OILX"))
    for ticker_variant in ("oil.us", "AMEX:OIL", "OIL US Equity", ["OILJ23", "OILK23"]):
        assert load_market(QUOTES, CLOSES.assign(ticker=ticker_variant)).prices["close"].tolist() == [50, 51]
    other_closes = CLOSES.assign(ticker="GAS", close=3.0)
    assert_same_quotes(load_market(QUOTES, [other_closes, CLOSES.assign(ticker="OIL")]), load_market(QUOTES))


@pytest.mark.parametrize("by_ticker", [False, True])
def test_load_market_selects_ticker_from_yfinance_columns(by_ticker, tmp_path):
    columns = pd.MultiIndex.from_product([["Close", "High"], ["GAS", "OIL"]], names=["Price", "Ticker"])
    frame = pd.DataFrame([[3, 50, 4, 52], [3, 51, 4, 53]], pd.DatetimeIndex(CLOSES["date"], name="Date"), columns)
    frame = frame.swaplevel(axis=1) if by_ticker else frame
    frame.to_csv(tmp_path / "closes.csv")
    for source in (frame, tmp_path / "closes.csv"):
        market = load_market(QUOTES, source)
        assert market.prices["close"].tolist() == [50, 51]
        assert not market.provenance.files[1].unreadable
        with pytest.raises(InputError, match=r"GAS \(2 rows\), OIL \(2 rows\).*data\.underlying"):
            load_market(QUOTES.drop(columns="ticker"), source)
