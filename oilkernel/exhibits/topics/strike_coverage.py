"""The share of each moment that lies beyond the quoted strikes."""

lazy import pandas as pd

from oilkernel.core.specification import MOMENT_LABELS
from oilkernel.exhibits.labels import format_horizon_label
from oilkernel.exhibits.registry import register_table
lazy from oilkernel.exhibits.table import Cell, Panel, Row, Table, concat_horizons, make_cells


@register_table(
    "strike_coverage",
    "moments",
    "The quoted strike range, and the share of each moment that is extrapolated.",
    horizon_inputs=("coverage",),
    settings=("moments.definition",),
)
def tabulate_strike_coverage(coverage: dict[str, pd.DataFrame], definition: str) -> Table:
    """Tabulate the median strike range and extrapolated shares at each horizon."""
    frame = concat_horizons(coverage)
    range_formats = {"strike_low_sd": "2", "strike_high_sd": "2"}
    share_formats = {"share": "1%", "threshold": "0%", "days_above": "0%"}
    rows: list[Row] = []
    for horizon, group in frame.groupby("horizon", sort=False):
        rows.append(Panel(format_horizon_label(str(horizon))))
        rows.append(["Quoted strikes", *make_cells(group.index[0], range_formats), "", "", "", ""])
        rows.append(["Probability", "", "", Cell(group.index[0], "extrapolated_probability", "1%"), "", "", ""])
        for i, moment, identified in group[["moment", "identified"]].itertuples():
            rows.append([MOMENT_LABELS[moment], "", "", *make_cells(i, share_formats), "Yes" if identified else "No"])
    quantity = "second, third or fourth absolute central moment"
    if definition == "quantile":
        quantity = "probability, since the moments are based on quantiles"
    note = (
        "Strikes and extrapolated shares are medians across days. The lowest and highest quoted strikes are in "
        "at-the-money standard deviations (SD) from the forward price. An extrapolated share is the part of the "
        "risk-neutral probability, or of a moment, that lies outside those strikes; for a moment it is the share of "
        f"the {quantity}. The prices of the outermost options still constrain the tails, so a large share does not by "
        "itself imply a large error. A moment is classified as identified if its median share does not exceed the "
        "admissible maximum; the exceedance rate is the percentage of days on which the share exceeds it. "
        "These maxima are not estimated from this sample. They were set once, by removing strikes "
        "from wider option chains and finding up to which share the daily changes in a moment remain close to those "
        "from the complete chains."
    )
    header = ["", "Lowest", "Highest", "Median", "Admissible maximum", "Exceedance rate", "Identified"]
    column_groups = [("", 1), ("Strike (SD)", 2), ("Extrapolated share", 3), ("", 1)]
    caption = "Range of the quoted strikes and identification of the moments"
    return Table(frame, caption, note, header, rows, "lrrrrrc", column_groups, font_size="footnotesize")
