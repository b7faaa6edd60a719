"""The stickiness ratio."""

lazy import pandas as pd

from oilkernel.core.specification import MOMENT_LABELS
from oilkernel.exhibits.registry import register_table
lazy from oilkernel.exhibits.table import Cell, Row, Table, describe_significance_mark, make_cells, make_estimate_cell


@register_table(
    "stickiness",
    "robustness",
    "How far implied volatilities stay at their strikes overnight.",
    inputs=("stickiness",),
    settings=("inference.level",),
)
def tabulate_stickiness(stickiness: pd.DataFrame, horizon: int, level: float) -> Table:
    """Tabulate the stickiness ratios of skewness and kurtosis."""
    rows: list[Row] = []
    for i, row in stickiness.iterrows():
        cells = [make_estimate_cell(row, "ratio", "3", level), Cell(i, "se", "(3)")]
        cells += [make_estimate_cell(row, "partial_ratio", "3", level, "partial_se"), Cell(i, "partial_se", "(3)")]
        rows.append([MOMENT_LABELS[row["moment"]], *cells, *make_cells(i, {"return_correlation": "2", "days": "0"})])
    note = (
        "The stickiness ratio is the median-regression slope of the daily change in the risk-neutral "
        f"{horizon}-day moment on the change that sticky strikes predict. It is 0 if the smile moves with the forward "
        "price, and 1 if each strike's implied volatility stays fixed. The second regression controls for the "
        "standardised return, which is the return divided by the previous day's volatility; the correlation is between "
        "this control and the predicted change. Standard errors (SE) are from a circular block bootstrap. "
        f"{describe_significance_mark(level)}"
    )
    if stickiness["ratio"].isna().any():
        note += " A ratio is blank if the smile is flat, so that sticky strikes predict no change."
    header = ["", "Ratio", "SE", "Ratio", "SE", "Correlation", "Days"]
    column_groups = [("", 1), ("Without control", 2), ("With the standardised return", 3), ("", 1)]
    return Table(
        stickiness, "Stickiness ratios of skewness and kurtosis", note, header, rows, column_groups=column_groups
    )
