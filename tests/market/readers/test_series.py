"""Dated series: volatility indices, rates, controls and benchmark forecasts."""

import numpy as np
import pandas as pd
import pytest

from oilkernel import InputError
from oilkernel.market.options import ReadingOptions
from oilkernel.market.readers.series import (
    interpolate_rates,
    load_benchmark_forecasts,
    load_controls,
    load_volatility_index,
    read_rates,
)

OPTIONS = ReadingOptions()
DAYS = pd.bdate_range("2023-03-06", "2023-04-06")  # includes the start of daylight saving time in the US and in Europe


def write_file(directory, text, name="file.csv"):
    (directory / name).write_text(text)
    return directory / name


@pytest.mark.parametrize("code", [-99.99, -99, -999])
def test_read_rates_ignores_missing_value_codes(code):
    curve, _ = read_rates(pd.DataFrame({"date": "2023-03-14", "days": [10, 30, 50], "rate": [4, code, 5]}), OPTIONS)
    assert interpolate_rates(curve, curve["date"].to_numpy()[:1], np.array([30])) == pytest.approx([0.045])


@pytest.mark.parametrize("text", ["-0.25", "\u22120.25", "(0.25)", "0.25-", "-0,25 %", "-\uff10.\uff12\uff15"])
def test_read_rates_parses_negative_number_notations(text, tmp_path):
    assert read_rates(write_file(tmp_path, f"date;rate\n2021-03-09;{text}\n"), OPTIONS)[0]["rate"].tolist() == [-0.0025]


def test_load_controls_merges_files_and_keeps_headers(tmp_path):
    files = [
        write_file(tmp_path, "observation_date,VIXCLS\n1962-01-02,9\n2023-03-14,23.7\n2023-03-15,.\n", "a.csv"),
        write_file(tmp_path, "DATE,VIXCLS\n2023-03-14,23.7\n2023-03-16,22.9\n", "b.csv"),
        write_file(tmp_path, "Week of;Stocks (kb) & more;OPEC;Remark\n15.03.2023;-1.550,5;TRUE;cut\n", "c.csv"),
        pd.Series([7.0], pd.to_datetime(["2023-03-14"]), name="volume_0"),
    ]
    controls = load_controls(files, OPTIONS).set_index("date")
    assert controls.index.strftime("%F").tolist() == ["1962-01-02", "2023-03-14", "2023-03-15", "2023-03-16"]
    assert {name: values.dropna().tolist() for name, values in controls.items()} == {
        "VIXCLS": [9, 23.7, 22.9],
        "Stocks (kb) & more": [-1550.5],
        "OPEC": [1],
        "volume_0": [7],
    }


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("OPEN,HIGH,LOW,CLOSE,OPEC,Stocks", {"CLOSE": 4, "OPEC": 5, "Stocks": 6}),
        ("Open,High,Low,Close,Adj Close,Volume", {"Adj Close": 5}),
        ("a,high,low,b,c,volume", {"a": 1, "high": 2, "low": 3, "b": 4, "c": 5, "volume": 6}),
    ],
)
def test_load_controls_keeps_only_close_of_price_history(header, expected, tmp_path):
    controls = load_controls(write_file(tmp_path, f"Date,{header}\n2023-03-14,1,2,3,4,5,6\n"), OPTIONS)
    assert controls.drop(columns="date").iloc[0].to_dict() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,vix\n2023-03-14,20\n2023-03-14,21\n", "'vix' has two values on 2023-03-14"),
        ("date,vix,vix\n2023-03-14,20,21\n", "two columns are named 'vix'"),
        ("date,vix,opec\n2023-03-14,20,\n", "'opec' has no numeric value"),
        ("date,regime\n2023-03-14,calm\n", "'regime' has 'calm', which is not a number"),
        ("date\n2023-03-14\n", "no column for any series"),
        ("when,vix\n2023-03-14,20\n", r"data\.control_columns"),
    ],
)
def test_load_controls_rejects_invalid_files(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load_controls(write_file(tmp_path, text), OPTIONS)


FORECASTS = pd.DataFrame(
    {"date": DAYS[:4], "horizon": 30, "model": "My HAR", "log_score": [1, -2, 0.5, 0], "pit": 0.25}
)


def test_load_benchmark_forecasts_sorts_and_deduplicates(tmp_path):
    without_outcome = FORECASTS[-1:].assign(date=DAYS[9], log_score=np.nan, pit=np.nan)
    unsorted = pd.concat([FORECASTS[::-1], FORECASTS[:1], without_outcome]).rename(columns={"log_score": "Log score"})
    forecasts = load_benchmark_forecasts(
        write_file(tmp_path, unsorted.to_csv(sep=";", decimal=",", date_format="%d.%m.%Y")), OPTIONS
    )
    pd.testing.assert_frame_equal(forecasts, FORECASTS, check_dtype=False)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("pit", 25, "row 4: column 'pit'.*not a probability"),
        ("log_score", -np.inf, "row 4: column 'log_score'"),
        ("horizon", 0, "row 4: column 'horizon'"),
        ("model", " ", "row 4: column 'model'"),
        ("date", DAYS[0], "'My HAR' has two 30-day forecasts on 2023-03-06"),
    ],
)
def test_load_benchmark_forecasts_rejects_any_invalid_row(column, value, message):
    invalid = FORECASTS.copy()
    invalid.loc[3, column] = value
    with pytest.raises(InputError, match=message):
        load_benchmark_forecasts(invalid, OPTIONS)


def test_load_volatility_index_reports_implausible_jump():
    index = pd.DataFrame({"date": pd.bdate_range("2025-01-02", periods=4), "OVXCLS": [30, 3008, 31, 70]})
    with pytest.raises(InputError, match="on 2025-01-03 the index changes from 30 to 3008"):
        load_volatility_index(index, ReadingOptions())
    assert load_volatility_index(index.drop(1), ReadingOptions())["vol"].tolist() == [30, 31, 70]
