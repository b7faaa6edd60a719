"""Tests of the table of published values."""

from oilkernel import open_run
from oilkernel.exhibits.table import Cell
from oilkernel.exhibits.topics.published import tabulate_published_comparison


def test_standard_deviation_of_log_scores_is_labelled_as_such(results_directory):
    run = open_run(results_directory)
    table = tabulate_published_comparison(run.data("comparison"))
    cells = [row[3] for row in table.rows if row[1:2] == ["SD of log scores"] and isinstance(row[3], Cell)]
    printed = table.frame.loc[[cell.row_label for cell in cells]].set_index("row")["ours"]
    expected = run.data("forecasts_30").groupby("model")["log_score"].std()
    assert len(printed) == 4
    assert (printed - expected[printed.index]).abs().max() < 1e-9
