"""Tests of the exhibits of the forecast evaluation."""

import pandas as pd
import pytest

from oilkernel.exhibits.topics import load_exhibits


def test_cumulative_score_figure_ends_at_tabulated_differentials(results_directory):
    exhibit = next(exhibit for exhibit in load_exhibits() if exhibit.name == "log_scores_{horizon}")
    inputs = {name: pd.read_parquet(results_directory / "data" / f"{name}_30.parquet") for name in exhibit.inputs}
    table = pd.read_csv(results_directory / "tables" / "leads_30.csv")
    for axes, row in zip(exhibit.function(**inputs).axes, table.itertuples(), strict=True):
        path = axes.lines[0].get_ydata()
        assert (len(path), path[-1]) == (row.days, pytest.approx(row.lead))
        assert axes.get_title("left").replace("\N{MINUS SIGN}", "-").endswith(f": {row.lead:z.3f}")
