"""Tests of formula escaping in the CSV files."""

import csv

import pandas as pd
import pytest

from oilkernel.exhibits.table import Table, render_table
from oilkernel.runs.storage import load_result


@pytest.mark.parametrize("name", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", " =1", "'=1", "''-x", "'tis", "Δ"])
def test_table_csv_has_no_formula_and_loads_original_text(name, tmp_path):
    frame = pd.DataFrame({"term": [name, "-0.15", None], name: [-1.5, 2.0, 3.0]})
    path = tmp_path / "table.csv"
    path.write_bytes(render_table(Table(frame, "", "", [""], []), "table", simulated=False)[0].encode())
    with path.open(newline="") as stream:
        cells = [cell for row in csv.reader(stream) for cell in row]
    assert [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))] == ["-1.5", "-0.15"]
    pd.testing.assert_frame_equal(load_result(path).drop(columns="data"), frame)
