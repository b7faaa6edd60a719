"""The daily volatility, skewness and kurtosis."""

lazy import pandas as pd
lazy from matplotlib.figure import Figure

from oilkernel.core.specification import MOMENT_LABELS
from oilkernel.exhibits.labels import MOMENT_AXIS_LABELS
from oilkernel.exhibits.registry import register_figure, register_table
from oilkernel.exhibits.scales import compress_outliers
from oilkernel.exhibits.style import (
    PHYSICAL_COLOR,
    RISK_NEUTRAL_COLOR,
    add_legend_below,
    add_panel_titles,
    create_subplots,
    format_date_axis,
)
lazy from oilkernel.density.moments import describe_moment_truncation
lazy from oilkernel.exhibits.table import Panel, Row, Table, describe_significance_mark, make_cells


@register_table(
    "moments_{horizon}",
    "moments",
    "The {horizon}-day moments' distribution and unit-root tests.",
    rule_name="moments_table",
    inputs=("summary", "moments"),
    settings=("inference.level",),
)
def tabulate_moment_summary(summary: pd.DataFrame, moments: pd.DataFrame, horizon: int, level: float) -> Table:
    """Tabulate the summary statistics and ADF test of each physical and risk-neutral moment."""
    is_risk_neutral = summary["moment"].str.endswith("_q")
    sample = moments if summary["days"].max() == len(moments) else moments.dropna()
    truncated_mass = is_risk_neutral.map({False: sample["cut_mass"].mean(), True: sample["cut_mass_q"].mean()})
    frame = summary.assign(cut_mass=truncated_mass, support=moments["support"].iloc[0])
    formats = dict.fromkeys(["mean", "sd", "p10", "median", "p90", "adf"], "2") | {"adf_p": "p", "cut_mass": "2%"}
    rows: list[Row] = []
    for title, group in [("Physical", frame[~is_risk_neutral]), ("Risk-neutral", frame[is_risk_neutral])]:
        if len(group):
            rows.append(Panel(f"{title} moments, {group['days'].iloc[0]:,} days"))
        for i, moment in group["moment"].items():
            rows.append([MOMENT_LABELS[moment.removesuffix("_q")], *make_cells(i, formats)])
    normal_kurtosis = "2.44" if "definition" in moments else "3"
    note = (
        f"Volatility is in percent per year, and the kurtosis of a normal distribution is {normal_kurtosis}. The "
        "augmented Dickey--Fuller (ADF) test, with a constant, has the null hypothesis of a unit root. The excluded "
        "mass is the mean probability outside the range of returns over which the moments are computed. "
        f"{describe_significance_mark(level)}"
    )
    if not moments["pool"].any():
        note += " The sample is too short to estimate physical densities."
    if unconverged_count := ((moments["pool"] > 0) & moments["vol"].isna()).sum():
        note += f" The calibration did not converge on {unconverged_count:,} days, which have no physical moments."
    header = ["", "Mean", "SD", "10th", "50th", "90th", "Statistic", "$p$", "Excluded mass"]
    column_groups = [("", 3), ("Percentile", 3), ("ADF test", 2), ("", 1)]
    caption = f"Moments of the {horizon}-day log return, {describe_moment_truncation(moments)}"
    return Table(frame, caption, note, header, rows, column_groups=column_groups, significance_level=level)


@register_figure(
    "moment_series_{horizon}",
    "moments",
    "The {horizon}-day moments over time.",
    inputs=("moments",),
    marks_events=True,
    caption="Daily << truncation >> moments of the << horizon >>-day log return. The physical moments begin when "
    "enough outcomes have been observed to estimate the calibration.",
)
def plot_moment_series(moments: pd.DataFrame) -> Figure:
    """Plot the risk-neutral and physical moments over time."""
    figure, panels = create_subplots(3, 1, 4.2, sharex=True)
    for axes, moment in zip(panels, MOMENT_LABELS, strict=True):
        axes.plot(
            moments["date"], moments[f"{moment}_q"], color=RISK_NEUTRAL_COLOR, linewidth=0.8, label="Risk-neutral"
        )
        if moments[moment].notna().any():
            axes.plot(moments["date"], moments[moment], color=PHYSICAL_COLOR, linewidth=0.45, label="Physical")
        compress_outliers(axes, moments[[moment, f"{moment}_q"]])
    format_date_axis(panels[0])
    add_panel_titles(panels, MOMENT_AXIS_LABELS.values())
    panels[0].set_title(f"Moments {describe_moment_truncation(moments)}", loc="right", fontsize=8)
    add_legend_below(figure, panels)
    return figure
