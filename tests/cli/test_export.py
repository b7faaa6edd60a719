"""Tests of the `export` command."""

import shutil

import openpyxl
import pandas as pd
import pytest

import oilkernel
from oilkernel.cli.main import main
from oilkernel.runs.panel import LabelledPanel, align_event_labels, build_daily_panel
from oilkernel.runs.panel_formats import get_panel_serializer
from tests.running import ROOT


@pytest.mark.parametrize(
    ("name", "read"), [("p.csv", pd.read_csv), ("p.dta", pd.read_stata), ("p.XLSX", pd.read_excel)]
)
def test_export_round_trips_stored_values(results_directory, tmp_path, name, read):
    assert main(["export", str(results_directory), "--output", str(tmp_path / name)]) == 0
    panel, run = read(tmp_path / name), oilkernel.open_run(results_directory)
    rows = run.data("indicators_30").query("measure == 'physical'").dropna(subset="mean")
    exported = panel.set_index(pd.to_datetime(panel["date"])).loc[rows["date"]]
    assert exported["prob_fall_20_30"].tolist() == pytest.approx(rows["prob_fall_20"].tolist())
    assert panel["vol_q_30"].dropna().tolist() == pytest.approx(run.data("moments_30")["vol_q"].tolist())
    assert set(panel["data"]) == {"simulated"}
    assert not {"bid", "ask", "strike", "close"} & set(panel)


def test_export_computes_indicators_of_earlier_release(tmp_path):
    shutil.unpack_archive(ROOT / "tests/runs/fixtures/release_0_2_0/results.zip", tmp_path)
    panel = build_daily_panel(oilkernel.open_run(tmp_path / "results"))
    assert panel.frame["prob_fall_10_q_30"].dropna().between(0, 1).sum() == panel.frame["vol_q_30"].count() > 0
    assert panel.labels["p05_30"] == "5% quantile of the simple return, physical, 30 days"


def test_export_rejects_unknown_suffix(tmp_path, capsys):
    assert main(["export", str(tmp_path), "--output", str(tmp_path / "p.txt")]) == 1
    assert ".csv, .dta or .xlsx" in capsys.readouterr().err


def test_user_labels_stay_text(tmp_path):
    frame = pd.DataFrame({"date": pd.to_datetime(["2020-01-02"]), "name": "=1+1 油"})
    panel = LabelledPanel(frame, {"date": "Day", "name": "Name"}, "Title")
    for path in [tmp_path / "p.csv", tmp_path / "p.dta", tmp_path / "p.xlsx"]:
        path.write_bytes(get_panel_serializer(path)(panel))
    cell = openpyxl.load_workbook(tmp_path / "p.xlsx")["panel"]["B2"]
    assert (cell.value, cell.data_type) == ("=1+1 油", "s")
    assert pd.read_csv(tmp_path / "p.csv")["name"][0] == "'=1+1 油"
    with pd.read_stata(tmp_path / "p.dta", iterator=True) as reader:
        assert (reader.variable_labels(), reader.read()["name"][0]) == (panel.labels, "=1+1 油")


def test_holiday_event_is_labelled_on_next_trading_day():
    dates = pd.to_datetime(["2010-01-04", "2014-11-27", "2014-11-28", "2020-01-02"])
    trading_days = pd.Series(pd.to_datetime(["2014-11-26", "2014-11-28", "2014-12-01"]))
    assert align_event_labels(pd.DataFrame({"date": dates, "label": list("abcd")}), trading_days) == ["", "b; c", ""]
