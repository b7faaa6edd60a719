"""Vendor files of options on WTI futures."""

import pandas as pd
import pytest

import oilkernel


def test_barchart_wti_chain_implies_futures_price(vendor_data_directory):
    market = oilkernel.load_market(
        vendor_data_directory / "layouts/barchart-wti.csv", quote_date="2025-09-08", expiry="2025-12-16"
    )
    assert market.provenance.kind == "futures"
    assert market.quotes["forward"].iloc[0] == pytest.approx(61.69, abs=0.05)


def test_contract_codes_give_wti_expiries_from_2011_to_2021(vendor_data_directory):
    quotes = pd.read_csv(vendor_data_directory / "wti-2011-2021/quotes.csv.gz")
    quotes = quotes[quotes["date"] == quotes.groupby("contract")["date"].transform("min")]
    market = oilkernel.load_market(quotes.drop(columns="expiry"), max_days=65)
    # The file's expiries for Z11 and Z12 count the day after Thanksgiving as a business day, so they are a day late.
    expected = quotes["expiry"].replace({"2011-11-16": "2011-11-15", "2012-11-14": "2012-11-13"})
    assert set(market.quotes["expiry"]) == set(pd.to_datetime(expected))
