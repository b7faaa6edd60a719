"""The observed slopes against those of the null panels."""

lazy import pandas as pd

from oilkernel.core.specification import MOMENT_LABELS
from oilkernel.exhibits.labels import get_term_label
from oilkernel.exhibits.registry import register_table
lazy from oilkernel.exhibits.table import Panel, Row, Table, add_total_columns, describe_significance_mark, make_cells


@register_table(
    "null_panels",
    "null_panels",
    "The slopes of skewness and kurtosis against those of the null panels.",
    rule_name="null_panels_table",
    inputs=("null_comparison",),
    settings=("inference.level", "regression.logs"),
)
def tabulate_null_comparison(null_comparison: pd.DataFrame, level: float, logs: bool, horizon: int) -> Table:
    """Tabulate each observed slope, its distribution in the shifted panels, and its value with a constant shape."""
    p_values, panel_count = null_comparison["p_value"], null_comparison["panels"].iloc[0]
    frame = add_total_columns(
        null_comparison, tests=p_values.count(), outside=(p_values <= level).sum(), min_p=2 / (panel_count + 1)
    )
    formats = dict.fromkeys(["slope", "null_mean", "null_sd"], "4") | {"p_value": "p", "constant_slope": "4"}
    rows: list[Row] = []
    for moment, group in frame.groupby("moment", sort=False):
        rows.append(Panel(MOMENT_LABELS[str(moment)]))
        for i, row in group.iterrows():
            cells = make_cells(i, formats)
            rows.append([get_term_label(row["term"]), row["effect"].capitalize(), *cells])
    note = (
        f"A return's slope is the change in the {horizon}-day moment on a day with a return of 1\\% in the stated "
        f"direction{', for kurtosis in log points' if logs else ''}. Null panels are simulated placebo data that keep "
        "the observed dates, strikes, returns and at-the-money prices, but take the shape of each day's density from "
        f"another day. The mean and standard deviation (SD) are over {panel_count} such panels, and the two-sided "
        "$p$-value is from the rank of the observed slope among them. The own lag has no $p$-value, because shifting "
        "the shapes in time preserves their persistence. In the last column, every day has the same shape. "
        f"{describe_significance_mark(level)}"
    )
    header = ["", "Effect", "Slope", "Mean", "SD", "$p$", "Slope"]
    column_groups = [("", 2), ("Observed", 1), ("Shifted shapes", 3), ("Constant shape", 1)]
    caption = "Observed slopes and slopes in placebo data"
    return Table(frame, caption, note, header, rows, "llrrrrr", column_groups, significance_level=level)
