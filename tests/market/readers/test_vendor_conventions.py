"""Vendors' encodings of dates, symbols, prices and missing values. Each file must equal its plain counterpart."""

import numpy as np
import pandas as pd
import pytest

from oilkernel import InputError
from oilkernel.market.options import ReadingOptions
from oilkernel.market.readers.series import load_market_index, load_prices
from tests.market.factories import format_occ_symbols, make_chain_quotes, read_unfiltered_quotes

QUOTES = make_chain_quotes().drop(columns="spot")
SYMBOLS = format_occ_symbols(QUOTES)
TIMESTAMP = pd.Timestamp("2023-03-14 19:59", tz="UTC")
WTI = make_chain_quotes("2023-03-20", 70.0, days=(28,), strikes=range(60, 81)).drop(columns="spot")
GRAIN = make_chain_quotes("2023-03-20", 650.0, days=(32,), strikes=range(550, 750, 5)).drop(columns="spot")
GRAIN = GRAIN.assign(settle=(8 * GRAIN["ask"]).round() / 8).drop(columns=["bid", "ask"])
CLOSES = pd.DataFrame({"date": pd.bdate_range("2023-03-06", periods=10), "close": 50.0 + np.arange(10)})


def assert_same_rows(source, expected, **options):
    actual_rows, expected_rows = read_unfiltered_quotes(source, **options)[0], read_unfiltered_quotes(expected)[0]
    for name in ("date", "days", "strike", "is_call", "bid", "ask"):
        np.testing.assert_allclose(actual_rows[name], expected_rows[name], rtol=1e-12, err_msg=name)


def count_days(dates, origin):
    return (pd.to_datetime(dates) - pd.Timestamp(origin)).dt.days


def format_eighths(prices, separator):
    return prices.astype(int).astype(str) + separator + (prices % 1 * 8).astype(int).astype(str)


@pytest.mark.parametrize("ticks_per_second", [1, 10**3, 1e3, 10**6, 10**9])
def test_unix_timestamps_are_dates(ticks_per_second):
    assert_same_rows(QUOTES.assign(date=int(TIMESTAMP.timestamp()) * ticks_per_second), QUOTES)


@pytest.mark.parametrize("origin", ["1899-12-30", "1960-01-01", "1970-01-01"])
def test_day_count_origin_follows_from_weekdays(origin):
    closes = CLOSES.assign(date=CLOSES["date"] - pd.Timedelta(weeks=520))  # neither origin gives future dates
    prices, _ = load_prices(closes.assign(date=count_days(closes["date"], origin)), ReadingOptions())
    assert prices.dropna()["date"].tolist() == closes["date"].tolist()


def test_ambiguous_day_counts_require_origin():
    quotes = make_chain_quotes("2012-03-13")
    counts = quotes.assign(**{name: count_days(quotes[name], "1960-01-01") for name in ("date", "expiry")})
    with pytest.raises(InputError, match=r"2012-03-13 from 1960.*2022-03-14 from 1970.*data\.date_origin"):
        read_unfiltered_quotes(counts)
    assert_same_rows(counts, quotes, date_origin="1960-01-01")
    names = {"expiry": "exdate", "type": "cp_flag", "strike": "strike_price", "bid": "best_bid", "ask": "best_offer"}
    assert_same_rows(counts.assign(strike=1000 * counts["strike"]).rename(columns=names), quotes)


@pytest.mark.parametrize("columns", [{}, {"date": "ts_recv", "bid": "bid_px_00", "ask": "ask_px_00"}])
@pytest.mark.parametrize("scale", [1, 1e9])
def test_databento_side_is_not_option_type(columns, scale):
    prices = {f"{name}_px_00": (scale * QUOTES[name]).round(2) for name in ("bid", "ask")}
    frame = pd.DataFrame({"ts_recv": TIMESTAMP.value, "rtype": 1, "publisher_id": 3, "side": "N", **prices})
    assert_same_rows(frame.assign(symbol=SYMBOLS), QUOTES, columns=columns)


@pytest.mark.parametrize("columns", [{}, {"symbol": "ticker", "price": "close"}])
def test_option_tickers_with_one_price(columns):
    frame = pd.DataFrame({"date": QUOTES["date"], "ticker": "O:" + SYMBOLS, "close": QUOTES["ask"]})
    assert_same_rows(frame, QUOTES.assign(bid=QUOTES["ask"]), columns=columns)


def test_quotes_and_closes_with_same_headers_share_directory(tmp_path):
    quotes = pd.DataFrame({"date": QUOTES["date"], "symbol": SYMBOLS, "price": QUOTES["ask"]})
    quotes.to_csv(tmp_path / "a.csv", index=False)
    CLOSES.assign(symbol="OIL").rename(columns={"close": "price"}).to_csv(tmp_path / "b.csv", index=False)
    assert_same_rows(tmp_path, QUOTES.assign(bid=QUOTES["ask"]))
    assert load_prices(tmp_path, ReadingOptions())[0]["close"].tolist() == CLOSES["close"].tolist()


def test_symbol_corrects_near_expiry_and_rejects_distant_one():
    expiries, quotes = pd.to_datetime(QUOTES["expiry"]), QUOTES.assign(symbol=SYMBOLS)
    assert_same_rows(quotes.assign(expiry=expiries - pd.Timedelta(days=1)), QUOTES)
    with pytest.raises(InputError, match="not the expiry in the row's option symbol, such as OIL230324"):
        read_unfiltered_quotes(quotes.assign(expiry=expiries - pd.Timedelta(days=7)))


@pytest.mark.parametrize("template", ["LOK3 {type}{cents}", "CLK3{type} {strike:.2f} Comdty", "CLK3|{cents}{type}"])
@pytest.mark.parametrize("types", [["C", "P"], ["C"]])
def test_futures_option_symbols_give_type_strike_and_expiry(template, types):
    quotes = WTI[WTI["type"].isin(types)]
    symbols = [template.format(**row, cents=int(100 * row["strike"])) for row in quotes.to_dict("records")]
    assert_same_rows(quotes[["date", "bid", "ask"]].assign(symbol=symbols), quotes)


@pytest.mark.parametrize(
    ("code", "expiry", "contract"),
    [
        ("LOZ05", "2005-11-15", "CLZ05"),  # 3 business days before the future's last trading day, 2005-11-18
        ("LOZ06", "2006-11-14", "CLZ06"),
        ("LOZ07", "2007-11-13", "CLZ07"),
        ("LOF08", "2007-12-13", "CLF08"),
        ("LOZ11", "2011-11-15", "CLZ11"),
        ("LOZ12", "2012-11-13", "CLZ12"),
        ("LOZ17", "2017-11-15", "CLZ17"),
        ("LO1J3", "2023-04-06", "CLK23"),  # the first Friday is Good Friday
        ("WL4J4", "2024-04-24", "CLM24"),  # after the monthly option's expiry
    ],
)
def test_wti_codes_give_expiry_and_future(code, expiry, contract):
    quote_date = pd.Timestamp(expiry) - pd.Timedelta(days=14)
    rows, _ = read_unfiltered_quotes(WTI.drop(columns="expiry").assign(date=quote_date, contract=code))
    assert (set(rows["days"]), set(rows["contract"])) == ({14}, {contract})


@pytest.mark.slow
@pytest.mark.parametrize("field", ["symbol", "underlying"])
@pytest.mark.parametrize(("monthly", "weekly"), [("LO", "LO1"), ("OG", "OG1"), ("ON", "ON1"), ("LN", "LN1")])
def test_monthly_and_weekly_codes_are_one_underlying(field, monthly, weekly):
    is_weekly = QUOTES["expiry"] == QUOTES["expiry"].min()
    quotes = QUOTES.assign(**{field: np.where(is_weekly, weekly, monthly)})
    assert_same_rows(quotes, QUOTES, kind="futures")
    assert_same_rows(quotes, QUOTES[is_weekly], kind="futures", underlying=weekly)
    assert "contract" not in read_unfiltered_quotes(quotes[is_weekly])[0]


@pytest.mark.parametrize("separator", ["-", "'"])
def test_prices_written_in_eighths(separator):
    texts = {name: format_eighths(GRAIN[name], separator) for name in ("strike", "settle")}
    assert_same_rows(GRAIN.assign(**texts), GRAIN)


def test_prices_in_64ths_are_rejected():
    with pytest.raises(InputError, match="64ths"):
        read_unfiltered_quotes(GRAIN.assign(settle="1'45"))


@pytest.mark.parametrize(("contract", "step"), [("PYK23", 8), ("XYK23", 1)])
def test_last_digit_in_eighths_is_detected_by_product_or_digits(contract, step):
    quotes = GRAIN[::step].assign(contract=contract)
    digits = format_eighths(quotes["settle"], "").astype(int)
    assert_same_rows(quotes.assign(settle=digits, strike=10 * quotes["strike"]), quotes)


@pytest.mark.parametrize("tick_size", [1, 5])
def test_integer_prices_are_not_eighths(tick_size):
    quotes = GRAIN.assign(settle=tick_size * (10 * GRAIN["settle"] // tick_size), strike=10 * GRAIN["strike"])
    assert_same_rows(quotes.assign(contract="XYK23"), quotes)


@pytest.mark.slow
def test_barchart_dates_come_from_footer_or_file_name(tmp_path):
    frame = WTI.drop(columns=["date", "expiry"]).assign(Premium=1, **{"Open Int": 1})
    footer = '"Downloaded from Barchart.com as of 03-20-2023 07:05am CDT"\n'
    (tmp_path / "clk23-options-exp-04_17_23.csv").write_text(frame.to_csv(index=False) + footer)
    frame.to_csv(path := tmp_path / "clk23-options-exp-04_17_23-intraday-04-03-2023.csv", index=False)
    assert_same_rows(tmp_path, pd.concat([WTI, WTI.assign(date="2023-04-03")]))
    assert not read_unfiltered_quotes(tmp_path)[1]
    assert_same_rows(path, WTI, quote_date="2023-03-20")


def test_date_in_file_name_is_quote_date_unless_it_is_expiry(tmp_path):
    for name in ("oil_20230320.csv", "oil_2023-04-17.csv"):
        WTI.drop(columns="date").to_csv(tmp_path / name, index=False)
    assert_same_rows(tmp_path / "oil_20230320.csv", WTI)
    with pytest.raises(InputError, match="--date"):
        read_unfiltered_quotes(tmp_path / "oil_2023-04-17.csv")


def test_bloomberg_missing_values_are_blank():
    closes = ["#N/A N/A"] * 3 + ["#N/A Field Not Applicable"] * 3 + ["50", "51", "52", "53"]
    prices, _ = load_prices(pd.DataFrame({"Dates": CLOSES["date"], "PX_LAST": closes}), ReadingOptions())
    assert prices["close"].tolist() == [50, 51, 52, 53]


def test_bloomberg_option_tickers_are_one_underlying():
    tickers = "OIL US 03/24/23 " + QUOTES["type"] + QUOTES["strike"].astype(str) + " Equity"
    assert_same_rows(QUOTES.assign(Ticker=tickers), QUOTES, underlying="OIL")


def test_wrds_labels():
    labels = {"The Date for this Price Record": CLOSES["date"], "Close (or Bid-Ask Average if Negative)": -CLOSES.close}
    assert load_prices(pd.DataFrame(labels), ReadingOptions())[0]["close"].tolist() == CLOSES["close"].tolist()
    quotes = QUOTES.set_axis(["date", "exdate", "cp_flag", "strike_price", "best_bid", "best_offer"], axis=1)
    quotes["Settlement Flag: 0=Standard, 1=Non-std, E=Non-std Exp. Date"] = (quotes.index < 3).astype(int)
    assert read_unfiltered_quotes(quotes)[1] == {"non_standard": 3}


def test_yfinance_frame_saved_as_parquet(tmp_path):
    columns = pd.MultiIndex.from_product([["Close"], ["SPY", "OIL"]], names=["Price", "Ticker"])
    frame = pd.DataFrame(np.outer(CLOSES["close"], [8, 1]), pd.Index(CLOSES["date"], name="Date"), columns)
    frame.to_parquet(tmp_path / "closes.parquet")
    assert load_prices(tmp_path, ReadingOptions(underlying="OIL"))[0]["close"].tolist() == CLOSES["close"].tolist()


def test_declared_splits_do_not_adjust_market_index():
    options = ReadingOptions(splits={"2023-03-10": 1.05})
    assert load_market_index(CLOSES, options)["adjusted"].tolist() == CLOSES["close"].tolist()
    with pytest.raises(InputError, match=r"2023-03-10 .* adj_close"):
        load_market_index(CLOSES.assign(close=CLOSES["close"] * np.where(CLOSES.index < 4, 2, 1)), options)


@pytest.mark.parametrize(("header", "shift_days"), [("symbol", 1), ("option_symbol", -1)])
def test_symbol_overrides_saturday_or_thursday_expiry(header, shift_days):
    expiry = pd.to_datetime(QUOTES["expiry"]) + pd.Timedelta(days=shift_days)
    rows, _ = read_unfiltered_quotes(QUOTES.assign(expiry=expiry, **{header: format_occ_symbols(QUOTES)}))
    assert set(rows["days"]) == {10, 31}
