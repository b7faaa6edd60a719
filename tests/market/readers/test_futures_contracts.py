"""Exchanges' and vendors' files of options on futures."""

import pandas as pd
import pytest

from oilkernel import InputError, load_market
from oilkernel.market.filters.drop_counts import DropCounter
from oilkernel.market.options import ReadingOptions, SampleOptions
from oilkernel.market.readers.quotes import QuoteReader
from tests.market.factories import assert_same_quotes, get_nonzero_drop_counts, make_chain_quotes, pivot_side_by_side

# The options on May 2023 WTI stopped trading on 17 April.
QUOTES = make_chain_quotes("2023-03-20", 70.0, days=(28,), strikes=range(60, 81)).drop(columns="spot")
SETTLEMENTS = QUOTES.assign(settle=(QUOTES["ask"] - 0.01).round(2)).drop(columns=["bid", "ask"])
EXPECTED_MARKET = load_market(SETTLEMENTS, kind="futures")
STRIKES_IN_CENTS = (100 * SETTLEMENTS["strike"]).astype(int)
PAIRS = pivot_side_by_side(SETTLEMENTS.assign(spot=0))

CME_SETTLEMENTS = pd.DataFrame(
    {
        "BizDt": SETTLEMENTS["date"],
        "Sym": "LO",
        "ID": "LO",
        "StrkPx": SETTLEMENTS["strike"],
        "SecTyp": "OOF",
        "MMY": 202305,
        "MatDt": SETTLEMENTS["expiry"],
        "PutCall": (SETTLEMENTS["type"] == "C").astype(int).astype(str),
        "SettlePrice": SETTLEMENTS["settle"],
        "PrevDayVol": 0,
        "UndlyID": "CL",
        "UndlyMMY": 202305,
    }
)
LAYOUTS = {
    "CME settlements": CME_SETTLEMENTS,
    "CME DataMine": {
        "Trade Date": 20230320,
        "Product Code": "LO",
        "Put/Call": SETTLEMENTS["type"],
        "Strike Price": STRIKES_IN_CENTS,
        "Contract Year": 2023,
        "Contract Month": 5,
        "Settlement": SETTLEMENTS["settle"],
        "Last Trade Date": 20230417,
    },
    "CME option file": {
        "PRODUCT SYMBOL": "LO",
        "CONTRACT MONTH": "05",
        "CONTRACT YEAR": 2023,
        "PUT/CALL": SETTLEMENTS["type"],
        "STRIKE": STRIKES_IN_CENTS,
        "CONTRACT": "LOK23",
        "LAST": 9.99,
        "SETTLE": SETTLEMENTS["settle"],
        "TRADEDATE": "03/20/2023",
    },
    "contract code as symbol": SETTLEMENTS.assign(symbol="CLK3"),
    "option symbol with contract code": SETTLEMENTS.assign(
        symbol="LOK23 " + SETTLEMENTS["type"] + STRIKES_IN_CENTS.astype(str)
    ).drop(columns="expiry"),
    "strikes in cents": SETTLEMENTS.assign(strike=STRIKES_IN_CENTS, contract="CLK2023"),
}


def read_quotes(source, **options):
    return QuoteReader(ReadingOptions(**options), SampleOptions(max_days=1000), DropCounter()).read(source)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_futures_layouts_give_same_market(layout, tmp_path):
    pd.DataFrame(LAYOUTS[layout]).to_csv(tmp_path / "settle.csv", index=False)
    market = load_market(tmp_path / "settle.csv")
    assert market.provenance.kind == "futures"
    assert_same_quotes(market, EXPECTED_MARKET)
    assert set(read_quotes(tmp_path / "settle.csv")["contract"]) == {"CLK23"}


def test_exchange_file_drops_futures_and_other_products():
    future = CME_SETTLEMENTS[:1].assign(Sym="CL", ID="CL", SecTyp="FUT", StrkPx=None, PutCall="", SettlePrice=70)
    exchange_file = pd.concat(
        [future, CME_SETTLEMENTS, CME_SETTLEMENTS.assign(Sym="BZO", ID="BZO", StrkPx=CME_SETTLEMENTS["StrkPx"] - 65)]
    )
    with pytest.raises(InputError, match=r"several underlyings: (LO|BZO) \(42 rows\), (LO|BZO) \(42 rows\)\."):
        load_market(exchange_file)
    market = load_market(exchange_file, underlying="LO")
    assert_same_quotes(market, EXPECTED_MARKET)
    assert get_nonzero_drop_counts(market) == get_nonzero_drop_counts(EXPECTED_MARKET) | {
        "not_option": 1,
        "other_underlying": 42,
    }


def test_barchart_layout_requires_quote_date_and_expiry(tmp_path):
    strikes = QUOTES["strike"].map("{:.2f}".format) + QUOTES["type"]
    frame = pd.DataFrame({"Strike": strikes, "Last": 9.99, "Bid": QUOTES["bid"], "Ask": QUOTES["ask"], "Open Int": 5})
    frame.assign(Premium=9990, Time="13:05 CT").to_csv(path := tmp_path / "cl.csv", index=False)
    with pytest.raises(InputError, match="--expiry"):
        load_market(path, quote_date="2023-03-20")
    market = load_market(path, quote_date="2023-03-20", expiry="2023-04-17", max_days=20)
    assert_same_quotes(market, load_market(QUOTES, kind="futures"))
    assert market.provenance.kind == "futures"


def test_barchart_side_by_side_layout_gives_same_market():
    columns = [
        PAIRS["settle"].astype(str) + "s",
        1000 * PAIRS["settle"],
        PAIRS["strike"],
        PAIRS["settle_put"],
        1000 * PAIRS["settle_put"],
    ]
    frame = pd.concat(columns, axis=1).set_axis(["Latest", "Premium", "Strike", "Latest", "Premium"], axis=1)
    assert_same_quotes(load_market(frame, quote_date="2023-03-20", expiry="2023-04-17"), EXPECTED_MARKET)


@pytest.mark.parametrize(
    ("code", "expiry"),
    [("CLH11", "2011-02-16"), ("CLK0", "2020-04-16"), ("LOF26", "2025-12-16"), ("CLZ19", "2019-11-15")],
)
def test_wti_expiries_follow_exchange_rule(code, expiry):
    quote_date = pd.Timestamp(expiry) - pd.Timedelta(days=150)
    assert set(read_quotes(SETTLEMENTS.drop(columns="expiry").assign(date=quote_date, contract=code))["days"]) == {150}


def test_other_products_require_expiry():
    with pytest.raises(InputError, match="--expiry"):
        read_quotes(SETTLEMENTS.drop(columns="expiry").assign(contract="NGK23"))


def test_strike_scale_is_inferred_per_day_or_from_futures_price():
    mixed_units = pd.concat(
        [SETTLEMENTS.assign(strike=STRIKES_IN_CENTS), SETTLEMENTS.assign(date="2023-03-21")]
    ).assign(contract="CLK23")
    assert read_quotes(mixed_units)["strike"].tolist() == 2 * SETTLEMENTS["strike"].tolist()
    is_put = SETTLEMENTS["type"] == "P"
    assert (
        read_quotes(SETTLEMENTS.assign(strike=STRIKES_IN_CENTS, futures=70.0)[is_put])["strike"].tolist()
        == SETTLEMENTS["strike"][is_put].tolist()
    )


def test_volume_is_read_only_with_last_trade_prices():
    assert read_quotes(SETTLEMENTS.assign(volume="1,200").rename(columns={"settle": "price"}))["volume"].min() == 1200
    assert "volume" not in read_quotes(SETTLEMENTS.assign(volume=0))


@pytest.mark.parametrize("column", [{"ticker": "ABEV3"}, {"futures": None}, {"contract": range(len(SETTLEMENTS))}])
def test_lookalike_columns_do_not_imply_futures(column):
    assert load_market(SETTLEMENTS.assign(**column)).provenance.kind == "spot"
