"""The tables and figures of `oilkernel compare`, which shows several finished runs side by side."""

from collections.abc import Mapping, Sequence

import pandas as pd
from matplotlib.figure import Figure

from oilkernel.core.specification import MOMENT_LABELS
from oilkernel.exhibits.labels import REGION_NOTE, format_horizon_label, format_hypothesis_label, get_term_label
from oilkernel.exhibits.latex import escape_latex, format_paragraph_column
from oilkernel.exhibits.report.macros import MAIN_QUANTILES
from oilkernel.exhibits.style import (
    GREY,
    LINE_STYLES,
    MAX_PLOTTED_SCORE,
    add_legend_below,
    add_panel_titles,
    add_reference_line,
    create_subplots,
    draw_coefficient_band,
    draw_kernel_band,
    format_kernel_axis,
    use_figure_style,
)
from oilkernel.exhibits.table import Panel, Row, Table, make_cells
from oilkernel.regression.terms import MAIN_TERMS
from oilkernel.regression.verdicts import format_signed_verdict

type FramesByRun = Mapping[str, pd.DataFrame]
"""One table of each run, keyed by the run's name."""

_RUN_STYLES = [
    *LINE_STYLES,
    {"color": GREY, "linestyle": (0, (5, 1))},
    {"color": "#999933", "linestyle": (0, (3, 1, 1, 1))},
]
_BAND_ALPHA = 0.12
MAX_COMPARED_RUNS = len(_RUN_STYLES)


@use_figure_style
def plot_run_kernels(kernels_by_horizon: Mapping[int, FramesByRun], run_names: Sequence[str]) -> Figure:
    """Plot the runs' pricing kernels against the normal score, because their markets differ in volatility."""
    figure, panels = create_subplots(1, len(kernels_by_horizon), 3.1, sharey=True)
    curves = {
        (horizon, run_name): kernel[kernel["score"].abs() <= MAX_PLOTTED_SCORE]
        for horizon, kernels in kernels_by_horizon.items()
        for run_name, kernel in kernels.items()
    }
    values = pd.concat(curves.values())
    for axes, (horizon, kernels) in zip(panels, kernels_by_horizon.items(), strict=True):
        for run_name in kernels:
            curve, style = curves[horizon, run_name], _RUN_STYLES[run_names.index(run_name)]
            draw_kernel_band(
                axes, curve["score"], curve["lower"], curve["upper"], color=style["color"], alpha=_BAND_ALPHA
            )
            axes.plot(curve["score"], curve["kernel"], label=_format_legend_label(run_name), **style)
        format_kernel_axis(axes, values["kernel"], pd.concat([values["lower"], values["upper"]]))
        axes.set_xlabel("Normal score of the return")
        axes.label_outer()
    add_panel_titles(panels, map(format_horizon_label, kernels_by_horizon))
    add_legend_below(figure, panels[0], column_count=3)
    return figure


@use_figure_style
def plot_run_coefficients(coefficients: FramesByRun) -> Figure:
    """Plot the return coefficients of each run's volatility equation by quantile."""
    terms = ["rise_0", "drop_0", "drop_1"]
    figure, panels = create_subplots(1, len(terms), 2.6, sharey=True)
    for axes, term in zip(panels, terms, strict=True):
        for (run_name, frame), style in zip(coefficients.items(), _RUN_STYLES, strict=False):
            curve = frame[(frame["moment"] == "vol") & (frame["term"] == term)].sort_values("quantile")
            draw_coefficient_band(axes, curve["quantile"], curve, color=style["color"], alpha=_BAND_ALPHA)
            axes.plot(curve["quantile"], curve["coef"], label=_format_legend_label(run_name), **style)
        add_reference_line(axes)
        axes.set(xlabel="Quantile level", xlim=(0, 1), xticks=MAIN_QUANTILES)
    panels[0].set_ylabel("Standardised coefficient")
    add_panel_titles(panels, map(get_term_label, terms))
    add_legend_below(figure, panels[0], column_count=3)
    return figure


def tabulate_run_verdicts(verdicts: FramesByRun, horizon: int) -> Table:
    """Tabulate each run's verdict on each hypothesis."""
    frame = _concat_runs(verdicts).fillna({"moment": ""})
    frame["signs"] = frame.reindex(columns=["signs"])["signs"].fillna("")  # absent from an earlier release's table
    signed = frame.assign(verdict=list(map(format_signed_verdict, frame["verdict"], frame["signs"], strict=True)))
    verdict_by_key = signed.set_index(["hypothesis", "moment", "run"])["verdict"]
    rows: list[Row] = []
    for moment, group in frame.groupby("moment", sort=False):
        rows.append(Panel(MOMENT_LABELS.get(str(moment), "Densities")))
        for hypothesis in group["hypothesis"].unique():
            run_verdicts = [verdict_by_key.get((hypothesis, moment, run_name), "") for run_name in verdicts]
            rows.append([format_hypothesis_label(hypothesis), *run_verdicts])
    note = (
        "Each column reports the verdicts of one run. Low, mid and high name the quantile ranges in which a "
        f"hypothesis holds, and $+$ and $-$ give the sign of the effect there. {REGION_NOTE}"
    )
    return _tabulate_by_run(frame, f"Verdicts at {horizon} days", note, list(verdicts), rows, label_width=2.3)


def tabulate_run_moments(moments: FramesByRun, horizon: int) -> Table:
    """Tabulate the summary statistics of each run's physical moments."""
    frame = _concat_runs(moments)
    formats = dict.fromkeys(["mean", "sd", "p10", "median", "p90"], "2") | {"days": "0"}
    rows: list[Row] = []
    for moment, label in MOMENT_LABELS.items():
        rows.append(Panel(label))
        rows += [[name, *make_cells(i, formats)] for i, name in frame.loc[frame["moment"] == moment, "run"].items()]
    note = "Volatility is in percent per year. Each run uses its own definition of the moments, which by default are "
    note += "central moments truncated at four standard deviations. The 10\\% and 90\\% columns are percentiles."
    header = ["", "Mean", "SD", r"10\%", "Median", r"90\%", "Days"]
    return Table(frame, f"Physical moments at {horizon} days", note, header, rows, font_size="footnotesize")


def tabulate_run_coefficients(coefficients: FramesByRun, horizon: int) -> Table:
    """Tabulate the main terms of each run's volatility equation at MAIN_QUANTILES."""
    frame = _concat_runs(coefficients)
    frame = frame[frame["term"].isin(MAIN_TERMS) & frame["quantile"].isin(MAIN_QUANTILES)].reset_index(drop=True)
    rows: list[Row] = []
    for term, term_rows in frame[frame["moment"] == "vol"].groupby("term", sort=False):
        rows.append(Panel(get_term_label(str(term))))
        for run_name, group in term_rows.groupby("run", sort=False):
            rows.append([str(run_name), *[*make_cells(i, {"coef": "3", "se": "(3)"}) for i in group.index]])
    note = (
        "Entries are standardised quantile regression coefficients, with block-bootstrap standard errors (SE) in "
        "parentheses. The CSV file also contains the skewness and kurtosis equations."
    )
    column_groups = [("", 1), *((f"Quantile {quantile}", 2) for quantile in MAIN_QUANTILES)]
    header = ["", *["Estimate", "SE"] * len(MAIN_QUANTILES)]
    caption = f"The volatility equation at {horizon} days"
    return Table(frame, caption, note, header, rows, column_groups=column_groups, font_size="footnotesize")


def tabulate_run_settings(settings: FramesByRun) -> Table:
    """Tabulate the settings that differ between runs. Each frame has the text columns `setting` and `value`."""
    frame = _concat_runs(settings)
    frame = frame[frame.groupby("setting")["value"].transform("nunique") > 1].reset_index(drop=True)
    rows: list[Row] = [[str(setting), *group["value"]] for setting, group in frame.groupby("setting", sort=False)]
    note = "All other settings are identical." if rows else "The runs have identical data and settings."
    if frame["setting"].str.startswith("files.").any():
        note += " Each file name is followed by a hash of the file's content."
    return _tabulate_by_run(frame, "Differences in data and settings", note, list(settings), rows, label_width=1.6)


def _format_legend_label(run_name: str) -> str:
    return f" {run_name}"  # matplotlib omits a label that starts with an underscore


def _concat_runs(frames: FramesByRun) -> pd.DataFrame:
    return pd.concat(frames, names=["run"]).reset_index("run").reset_index(drop=True)


def _tabulate_by_run(
    frame: pd.DataFrame, caption: str, note: str, run_names: list[str], rows: list[Row], label_width: float
) -> Table:
    """Lay out one wrapping column for each run, after a first column of `label_width` inches."""
    widths = [label_width, *[(6.15 - label_width) / len(run_names) - 0.13] * len(run_names)]
    column_spec = "".join(format_paragraph_column(f"{width:.2f}in") for width in widths)
    header = ["", *map(escape_latex, run_names)]
    return Table(frame, caption, note, header, rows, column_spec, allow_page_breaks=True, font_size="footnotesize")
