"""Each vendor's layout gives the same market as the generic layout."""

import numpy as np
import pandas as pd
import pytest

from oilkernel import InputError, load_market
from tests.market.factories import (
    assert_same_quotes,
    format_date_column,
    format_occ_symbols,
    make_chain_quotes,
    make_close_frame,
    make_two_day_quotes,
    pivot_side_by_side,
)

pytestmark = pytest.mark.slow

QUOTES = make_two_day_quotes()
EXPECTED_MARKET = load_market(QUOTES)
CLOSES = make_close_frame({"2023-03-14": 50.0, "2023-03-15": 51.0})

PAIRS = pivot_side_by_side(QUOTES)
TYPE_NAMES = QUOTES["type"].map({"C": "call", "P": "put"})
# fmt: off
QUOTE_COLUMNS_BY_VENDOR = {
    "OptionMetrics": {
        "secid": 1234, "date": format_date_column("date", "%d%b%Y", QUOTES).str.upper(),
        "exdate": format_date_column("expiry", "%Y%m%d", QUOTES), "cp_flag": QUOTES["type"],
        "strike_price": (1000 * QUOTES["strike"]).round(), "best_bid": QUOTES["bid"], "best_offer": QUOTES["ask"],
        "volume": 0, "ss_flag": "0", "contract_size": 100,
    },
    "Cboe DataShop, close": {
        "underlying_symbol": "OIL", "quote_date": QUOTES["date"], "root": "OIL", "expiration": QUOTES["expiry"],
        "strike": QUOTES["strike"], "option_type": QUOTES["type"], "bid_1545": QUOTES["bid"] + 1,
        "ask_1545": QUOTES["ask"] + 1, "underlying_bid_1545": 40, "underlying_ask_1545": 41, "bid_eod": QUOTES["bid"],
        "ask_eod": QUOTES["ask"], "underlying_bid_eod": QUOTES["spot"] - 0.01,
        "underlying_ask_eod": QUOTES["spot"] + 0.01,
    },
    "DeltaNeutral": {
        "\ufeffUnderlyingSymbol": "OIL", " UnderlyingPrice": QUOTES["spot"],
        " OptionSymbol": format_occ_symbols(QUOTES), " Type": TYPE_NAMES,
        " Expiration": format_date_column("expiry", "%m/%d/%Y", QUOTES),
        " DataDate": format_date_column("date", "%m/%d/%Y 16:00", QUOTES), " Strike": QUOTES["strike"], " Last": 9.99,
        " Bid": QUOTES["bid"], " Ask": QUOTES["ask"],
    },
    "IVolatility": {
        "symbol": "OIL", "date": format_date_column("date", "%m/%d/%y", QUOTES), "stock_price_close": QUOTES["spot"],
        "option_symbol": format_occ_symbols(QUOTES, root="OIL   "),
        "option_expiration": format_date_column("expiry", "%m/%d/%y", QUOTES), "strike": QUOTES["strike"],
        "call/put": QUOTES["type"], "ask": QUOTES["ask"], "bid": QUOTES["bid"],
    },
    "OptionsDX": {
        "[QUOTE_DATE]": PAIRS["date"], " [UNDERLYING_LAST]": PAIRS["spot"], " [EXPIRE_DATE]": " " + PAIRS["expiry"],
        " [C_BID]": " " + PAIRS["bid"].astype(str), " [C_ASK]": PAIRS["ask"], " [STRIKE]": PAIRS["strike"],
        " [P_VOLUME]": " ", " [P_BID]": PAIRS["bid_put"], " [P_ASK]": PAIRS["ask_put"],
    },
    "ORATS": {
        "ticker": "OIL", "stkPx": PAIRS["spot"], "expirDate": format_date_column("expiry", "%m/%d/%Y", PAIRS),
        "strike": PAIRS["strike"], "cBidPx": PAIRS["bid"], "cValue": 9.99, "cAskPx": PAIRS["ask"],
        "pBidPx": PAIRS["bid_put"], "pAskPx": PAIRS["ask_put"],
        "trade_date": format_date_column("date", "%m/%d/%Y", PAIRS),
    },
    "ThetaData": {
        "symbol": "OIL", "expiration": QUOTES["expiry"], "strike": QUOTES["strike"], "right": TYPE_NAMES.str.upper(),
        "created": QUOTES["date"] + "T17:15:02.123", "bid": QUOTES["bid"], "ask": QUOTES["ask"],
    },
    "ThetaData, version 2": {
        "root": "OIL", "expiration": format_date_column("expiry", "%Y%m%d", QUOTES),
        "strike": (1000 * QUOTES["strike"]).round(), "right": QUOTES["type"], "ms_of_day": 62100000, "close": 0,
        "bid": QUOTES["bid"], "ask": QUOTES["ask"], "date": QUOTES["date"],
    },
    "plain, by other names": {
        "Trade date": QUOTES["date"], "Expiry date": QUOTES["expiry"], "Option type": QUOTES["type"] + "E",
        "Strike price": QUOTES["strike"], "Bid price": QUOTES["bid"], "Ask price": QUOTES["ask"],
    },
    "Alpha Vantage": {
        "contractID": format_occ_symbols(QUOTES), "symbol": "OIL", "expiration": QUOTES["expiry"],
        "strike": QUOTES["strike"], "type": TYPE_NAMES, "bid": QUOTES["bid"], "ask": QUOTES["ask"],
        "date": QUOTES["date"],
    },
    "DoltHub": {
        "date": QUOTES["date"], "act_symbol": "OIL", "expiration": QUOTES["expiry"], "strike": QUOTES["strike"],
        "call_put": TYPE_NAMES.str.title(), "bid": QUOTES["bid"], "ask": QUOTES["ask"], "vol": 0.4,
    },
}
# fmt: on
PRICE_FILES = {
    "Compustat": "tic,date,ajexdi,price\nOIL,20230314,0.5,50\nOIL,20230315,0.5,51\n",
    "CRSP": "PERMNO,date,PRC,CFACPR\n1,14MAR2023,-50,1\n1,15MAR2023,51,1\n",
    "CRSP, new": "dlycaldt,dlyprc,dlycumfacpr\n2023-03-14,50,1\n2023-03-15,51,1\n",
    "OptionMetrics": "secid,date,close,return,cfadj\n1,2023-03-14,50,0,2\n1,2023-03-15,51,0.02,2\n",
    "Yahoo": "Date,Open,Close,Adj Close\n2023-03-14,1,50,25\n2023-03-15,1,51,25.5\n",
    "Yahoo, no adjustment": "Date,Close,Adj Close\n2023-03-14,50,\n2023-03-15,51,\n",
    "yfinance": "Price,Close,High\nTicker,OIL,OIL\nDate,,\n2023-03-14,50,1\n2023-03-15,51,1\n",
    "Nasdaq": "Date,Close/Last,Volume\n03/15/2023,$51.00,7\n03/14/2023,$50.00,7\n",
}
RATE_FILES = {
    "FRED": "observation_date,DGS1MO\n2023-03-13,4.5\n2023-03-14,\n2023-03-15,4.5\n",
    "FRED, older": "DATE,DGS1MO\n2023-03-13,4.5\n2023-03-14,.\n",
    "Treasury": 'Date,"1 Mo","2 Mo"\n03/15/23,4.5,4.5\n03/14/23,4.5,4.5\n',
    "OptionMetrics": "date,days,rate\n20230314,10,4.5\n20230314,60,4.5\n",
}


@pytest.mark.parametrize("vendor", QUOTE_COLUMNS_BY_VENDOR)
def test_quote_layouts_give_same_market(vendor, tmp_path):
    pd.DataFrame(QUOTE_COLUMNS_BY_VENDOR[vendor]).to_csv(tmp_path / "quotes.txt", index=False)
    market = load_market(tmp_path / "quotes.txt", CLOSES)
    assert market.provenance.files[0].layout == vendor
    assert_same_quotes(market, EXPECTED_MARKET)


@pytest.mark.parametrize("vendor", ["Cboe DataShop, close", "DeltaNeutral", "IVolatility", "OptionsDX", "ORATS"])
def test_spot_column_replaces_price_file(vendor):
    assert_same_quotes(
        load_market(pd.DataFrame(QUOTE_COLUMNS_BY_VENDOR[vendor]).iloc[:, ::-1].rename(columns=str.upper)),
        EXPECTED_MARKET,
    )


@pytest.mark.parametrize(
    "timestamp",
    [
        "March 14, 2023 at 4:20 PM EDT",
        "March 15, 2023 at 7:05 AM EDT",
        "March 15 2023, 12:30 AM EDT",
        "15 March 2023 at 07:05 GMT-4",
        "14 March 2023 at 16:20 GMT-4",
        "14. März 2023 um 16:20 GMT-4",
    ],
)
def test_cboe_website_date_and_spot_come_from_preamble(timestamp, tmp_path):
    pairs = pivot_side_by_side(make_chain_quotes())
    columns = [
        format_date_column("expiry", "%a %b %d %Y", pairs),
        format_occ_symbols(pairs),
        pairs["bid"],
        pairs["ask"],
        pairs["strike"],
    ]
    rows = pd.concat([*columns, format_occ_symbols(pairs.assign(type="P")), pairs["bid_put"], pairs["ask_put"]], axis=1)
    (tmp_path / "oil.csv").write_text(
        f'\nOil Fund,Last: 50.0,Change: -0.3\n"Date: {timestamp}",Bid: 49,Ask: 51\n'
        + rows.to_csv(index=False, header=["Expiration Date", "Calls", "Bid", "Ask", "Strike", "Puts", "Bid", "Ask"])
    )
    options = {"quote_date": "2023-03-14"} if "März" in timestamp else {}
    assert_same_quotes(load_market(tmp_path / "oil.csv", **options), load_market(make_chain_quotes()))
    if options:
        with pytest.raises(InputError, match=r"März.*--date"):
            load_market(tmp_path / "oil.csv")


def test_yfinance_layout_requires_quote_date():
    quotes = make_chain_quotes()
    frame = quotes[["strike", "bid", "ask"]].assign(
        contractSymbol=format_occ_symbols(quotes), lastTradeDate="2023-03-01 15:00:00+00:00"
    )
    with pytest.raises(InputError, match=r"data\.quote_date"):
        load_market(frame)
    assert_same_quotes(load_market(frame, CLOSES, quote_date="2023-03-14"), load_market(quotes))


def test_column_mapping_reads_unknown_layout():
    headers = {"date": "Tag", "expiry": "Fällig", "type": "Art", "strike": "Basis (ct)", "bid": "Geld", "ask": "Brief"}
    frame = QUOTES.assign(strike=(100 * QUOTES["strike"]).round()).rename(columns=headers)
    with pytest.raises(InputError, match=r"data\.columns"):
        load_market(frame)
    assert_same_quotes(load_market(frame, columns=headers, strike_scale=100), EXPECTED_MARKET)


def test_column_mapping_extends_vendor_layout():
    frame = pd.DataFrame(QUOTE_COLUMNS_BY_VENDOR["OptionMetrics"]).rename(columns={"date": "as of"})
    assert_same_quotes(load_market(frame, CLOSES, columns={"date": "as of"}), EXPECTED_MARKET)


@pytest.mark.parametrize("vendor", PRICE_FILES)
def test_price_layouts_give_same_market(vendor, tmp_path):
    (tmp_path / "prices.csv").write_text(PRICE_FILES[vendor])
    market = load_market(QUOTES.drop(columns="spot"), tmp_path / "prices.csv")
    assert_same_quotes(market, EXPECTED_MARKET)
    assert market.prices["adjusted"].pct_change().iloc[1] == pytest.approx(0.02)
    assert not market.provenance.files[1].unreadable


@pytest.mark.parametrize("vendor", RATE_FILES)
def test_rate_layouts_give_same_discounts(vendor, tmp_path):
    (tmp_path / "rates.csv").write_text(RATE_FILES[vendor])
    quotes = load_market(QUOTES, rates=tmp_path / "rates.csv").quotes
    np.testing.assert_allclose(quotes["discount"], np.exp(-0.045 * quotes["maturity"]))


def test_overlapping_treasury_files_merge_tenors(tmp_path):
    (tmp_path / "a.csv").write_text("Date,1 Mo,3 Mo\n03/14/2023,4.0,5.0\n")
    (tmp_path / "b.csv").write_text("Date,1 Mo,2 Mo,3 Mo\n03/15/23,3.0,6.1,5.0\n03/14/23,4.0,7.1,5.0\n")
    curve = load_market(QUOTES, rates=tmp_path).forwards
    np.testing.assert_allclose(-np.log(curve["discount"]) / curve["maturity"], [0.04, 0.041, 0.03, 0.03])
