"""Tests of the exhibits of the robustness variants."""

import pandas as pd
import pytest

from oilkernel import open_run
from oilkernel.exhibits.table import Cell
from oilkernel.exhibits.topics.robustness import summarize_rejections, tabulate_variants
from oilkernel.studies.options import RobustnessOptions


@pytest.fixture(scope="module")
def main_findings(results_directory):
    return open_run(results_directory).data("variants").query("variant == 'main'")


def test_rejection_share_needs_the_main_sign_and_a_comparable_variant(main_findings):
    main = main_findings.assign(holds=True, sign=1)
    variants = [main, main.assign(variant="holm", sign=-1), main.assign(variant="differences", holds=False)]
    shares = summarize_rejections(pd.concat(variants), RobustnessOptions())
    assert set(shares.loc[shares["hypothesis"] == "H7_own_lag", "share"]) == {1 / 2}
    assert set(shares.loc[shares["hypothesis"] != "H7_own_lag", "share"]) == {1 / 3}


def test_table_marks_the_middle_slopes_by_their_uniform_tests(main_findings):
    is_marked = main_findings.eval("hypothesis == 'H3_drop' and moment == 'skew' and region == 'mid'")
    table = tabulate_variants(main_findings.assign(holds=is_marked), RobustnessOptions(), 30, 0.05, logs=False)
    marked = [cell.column for cell in table.rows[0] if isinstance(cell, Cell) and cell.is_significant]
    assert marked == ["skew_drop_slope"]
    assert table.frame.at[0, "skew_drop_slope"] == main_findings.loc[is_marked, "slope"].item()
