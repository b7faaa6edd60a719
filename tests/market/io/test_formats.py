"""Compressed files, binary formats and pandas objects as input."""

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from oilkernel import InputError, load_market
from oilkernel.market.options import ReadingOptions
from oilkernel.market.readers.series import (
    load_controls,
    read_rates,
)
from tests.market.factories import (
    assert_same_quotes,
    make_two_day_quotes,
    read_unfiltered_quotes,
)

QUOTES = make_two_day_quotes()
TEXT = QUOTES.to_csv(index=False)
EXPECTED_MARKET = load_market(QUOTES)
DATETIME_QUOTES = QUOTES.assign(date=pd.to_datetime(QUOTES["date"]), expiry=pd.to_datetime(QUOTES["expiry"]))


WRITERS = {
    "q.csv.gz": lambda path: DATETIME_QUOTES.to_csv(path, index=False),
    "q.csv.bz2": lambda path: DATETIME_QUOTES.to_csv(path, index=False),
    "q.csv.xz": lambda path: DATETIME_QUOTES.to_csv(path, index=False),
    "q.csv.zst": lambda path: path.write_bytes(pa.compress(TEXT.encode(), "zstd")),
    "q.parquet.zst": lambda path: path.write_bytes(pa.compress(DATETIME_QUOTES.to_parquet(), "zstd")),
    "q.csv.zip": lambda path: DATETIME_QUOTES.to_csv(path, index=False),
    "q.parquet": DATETIME_QUOTES.astype({"bid": "float32"}).to_parquet,
    "q.dta": lambda path: DATETIME_QUOTES.to_stata(path, convert_dates={"date": "td", "expiry": "td"}),
    "q.xlsx": lambda path: DATETIME_QUOTES.to_excel(path, index=False, startrow=2),
}


@pytest.mark.parametrize("name", WRITERS)
def test_file_formats_parse_and_raise_when_truncated(name, tmp_path):
    path = tmp_path / name
    WRITERS[name](path)
    assert read_unfiltered_quotes(path) == read_unfiltered_quotes(QUOTES)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=f"{name}: the file can't be read"):
        load_market(path)


def test_sources_accept_series_and_reject_arrays():
    series = pd.Series([50.0, 51], pd.to_datetime(["2023-03-14", "2023-03-15"]))
    assert_same_quotes(load_market(QUOTES.drop(columns="spot"), series), EXPECTED_MARKET)
    with pytest.raises(InputError, match="paths or data frames, not ndarray"):
        load_market(QUOTES.to_numpy())


@pytest.mark.parametrize(
    ("value", "number_format", "unit"),
    [(0.0155, "0.00%", "percent"), (0.0155, "0.00%", "decimal"), (1.55, '0.00"%"', "percent"), (1.55, "0", "percent")],
)
def test_spreadsheet_rate_follows_number_format(value, number_format, unit, tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["date", "rate"])
    workbook.active.append(["2021-03-09", value])
    workbook.active["B2"].number_format = number_format
    workbook.save(tmp_path / "rates.xlsx")
    assert read_rates(tmp_path / "rates.xlsx", ReadingOptions(rate_unit=unit))[0]["rate"][0] == pytest.approx(0.0155)


def test_period_index_maps_to_last_day():
    monthly = pd.DataFrame({"stocks": [1.0, 2.0]}, pd.period_range("2021-01", periods=2, freq="M"))
    assert load_controls(monthly, ReadingOptions())["date"].tolist() == list(
        pd.to_datetime(["2021-01-31", "2021-02-28"])
    )
