"""Tests of the significance marks and page breaks in tables."""

import pandas as pd
import pytest

from oilkernel.exhibits.table import MAX_ROWS_PER_PAGE, SIGNIFICANCE_MARK, Cell, Panel, Table, make_cells, render_table

FRAME = pd.DataFrame({"slope": [1.5, 2.5, 3.5], "p_value": [0.05, 0.051, None]})
FORMATS = {"slope": "1", "p_value": "p"}


@pytest.mark.parametrize(
    ("row", "level", "expected"),
    [
        (make_cells(1, FORMATS), 0.05, "$2.5$ & $0.051$"),
        (make_cells(2, FORMATS), 0.05, "$3.5$ & "),
        (make_cells(0, FORMATS), 0.05, "$1.5$ & $0.050$*"),
        (make_cells(0, FORMATS), None, "$1.5$ & $0.050$"),
        ([Cell(1, "slope", "(1)", is_significant=True), ""], None, "$(2.5)$* & "),
    ],
)
def test_significant_result_has_one_mark(row, level, expected):
    table = Table(FRAME, "Caption", "Note", ["Slope", "p"], [row], significance_level=level)
    _, _, tabular = render_table(table, "name", simulated=False)
    assert f"\n{expected} \\\\" in tabular.replace(SIGNIFICANCE_MARK, "*")


@pytest.mark.parametrize(("row_count", "break_count"), [(10, 1), (MAX_ROWS_PER_PAGE, 2 * MAX_ROWS_PER_PAGE - 5)])
def test_keep_panels_together_prevents_page_breaks_only_in_short_panels(row_count, break_count):
    rows = [Panel("title"), *[["row"]] * row_count] * 2
    table = Table(pd.DataFrame({"x": [1]}), "", "", ["x"], rows, allow_page_breaks=True, keep_panels_together=True)
    assert render_table(table, "name", simulated=False)[1].splitlines().count(r"row \\") == break_count
