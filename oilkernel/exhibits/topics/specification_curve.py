"""The specification curve: its summary, and the sorted estimates over their choices."""

lazy import numpy as np
lazy import pandas as pd
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from oilkernel.core.specification import MOMENT_LABELS
from oilkernel.exhibits.labels import get_choice_label, get_level_label, get_term_label
from oilkernel.exhibits.registry import register_figure, register_table
from oilkernel.exhibits.style import (
    BAND_ALPHA,
    BLACK,
    FIGURE_WIDTH,
    GREY,
    add_legend_below,
    add_panel_titles,
    add_reference_line,
)
from oilkernel.exhibits.topics.regressions import RETURN_COLORS
lazy from oilkernel.exhibits.latex import escape_latex, format_paragraph_column
lazy from oilkernel.exhibits.table import Panel, Row, Table, make_cells
lazy from oilkernel.studies.specification_curve.inference import EFFECT_KEYS, MIN_ROBUST_SHARE, list_axes
lazy from oilkernel.studies.specification_curve.options import get_axis_label

_SHORT_SAMPLE_NOTE = "The specifications have too few days in common to be estimated."
_CAPTION = (
    "Specification curves of the {0} effects of positive returns (top) and negative returns (bottom) on the "
    "<< horizon >>-day moments. Each point is one specification's $t$-ratio, which is positive if the return raises "
    "the moment's {0}. Filled points lie outside the shaded band and are significant after allowing for all "
    "specifications. The marks below each point show that specification's choices."
)


@register_table(
    "specification_summary",
    "robustness",
    "Each effect over all specifications, and the axis that matters most.",
    inputs=("specification_summary",),
    settings=("inference.level",),
)
def tabulate_specification_summary(specification_summary: pd.DataFrame, horizon: int, level: float) -> Table:
    """Tabulate each effect's t-ratios, its significant shares and its main axis."""
    formats = dict.fromkeys(["median_t", "min_t", "max_t", "critical_value"], "1")
    formats |= dict.fromkeys(["positive_share", "negative_share"], "0%")
    rows: list[Row] = []
    for (moment, effect), group in specification_summary.groupby(["moment", "effect"], sort=False):
        rows.append(Panel(f"{MOMENT_LABELS[str(moment)]}, {effect} effect"))
        for i, row in group.iterrows():
            text = ["Yes" if row["robust"] else "No", get_choice_label(row["axis_label"])]
            label = get_term_label(row["term"])
            rows.append([label, *make_cells(i, formats), *text, *make_cells(i, {"axis_share": "0%"})])
    note = _SHORT_SAMPLE_NOTE
    if rows:
        first_row = specification_summary.iloc[0]
        note = (
            f"The table summarises {first_row['specifications']:,} specifications at {horizon} days, estimated on the "
            f"same {first_row['rows']:,} days and {first_row['replications']:,} block-bootstrap resamples. A positive "
            "$t$-ratio means that the return raises the moment's location or dispersion. The critical value (Crit.) "
            f"limits each effect's familywise error rate over the specifications to {100 * level:g}\\%, and the next "
            "two columns give the shares of specifications that exceed it with each sign. An effect holds if one "
            f"share is at least {100 * MIN_ROBUST_SHARE:g}\\%. The last two columns name the choice that explains the "
            "largest share of the variance of the $t$-ratios, and give that share."
        )
        if first_row["omitted"]:
            note += f" Other specifications are omitted: {escape_latex(first_row['omitted'].rstrip('.'))}."
    header = ["", "Median", "Min.", "Max.", "Crit.", "$t>0$", "$t<0$", "Holds", "Choice", "Share"]
    column_groups = [("", 1), ("$t$-ratio", 4), ("Significant", 2), ("", 1), ("Most influential choice", 2)]
    caption, column_spec = (
        "Effects of returns across specifications",
        f"@{{}}lrrrrrrc{format_paragraph_column('3.1cm')}r@{{}}",
    )
    return Table(
        specification_summary,
        caption,
        note,
        header,
        rows,
        column_spec,
        column_groups,
        font_size="footnotesize",
        column_padding=3.8,
    )


@register_figure(
    "specification_curve",
    "robustness",
    "The sorted location effects, over their specifications.",
    rule_name="specification_curve_location",
    inputs=("specification_curve", "specification_summary"),
    caption=_CAPTION.format("location"),
)
@register_figure(
    "specification_curve_dispersion",
    "robustness",
    "The sorted dispersion effects, over their specifications.",
    inputs=("specification_curve", "specification_summary"),
    caption=_CAPTION.format("dispersion"),
)
def plot_specification_curve(
    specification_curve: pd.DataFrame, specification_summary: pd.DataFrame, name: str = ""
) -> Figure:
    """Plot the sorted t-ratios above their choices, for each moment and each same-day return."""
    if specification_curve.empty:
        figure = Figure(figsize=(FIGURE_WIDTH, 0.6))
        figure.text(0.5, 0.3, _SHORT_SAMPLE_NOTE, ha="center")
        return figure
    figure = Figure(figsize=(FIGURE_WIDTH, 6.8), layout="constrained")
    effect = "dispersion" if name.endswith("dispersion") else "location"
    choices = [(axis, level) for axis in list_axes(specification_curve) for level in specification_curve[axis].unique()]
    panels = figure.subplots(2 * len(RETURN_COLORS), len(MOMENT_LABELS), height_ratios=[9, len(choices)] * 2)
    effects = specification_curve.groupby(EFFECT_KEYS)
    critical_values = specification_summary.set_index(EFFECT_KEYS)["critical_value"].to_dict()
    labels = [f"{get_choice_label(get_axis_label(axis))}: {get_level_label(level)}" for axis, level in choices]
    for row, (series, color) in enumerate(RETURN_COLORS.items()):
        for column, moment in enumerate(MOMENT_LABELS):
            key, (curve_axes, choice_axes) = (moment, f"{series}_0", effect), panels[2 * row : 2 * row + 2, column]
            estimates = effects.get_group(key).sort_values("t", ignore_index=True)
            _draw_t_ratios(curve_axes, estimates["t"], critical_values[key], color)
            _draw_choices(choice_axes, estimates, choices)
        panels[2 * row, 0].set_ylabel(f"{get_term_label(f'{series}_0')}\nt-ratio")
        panels[2 * row + 1, 0].set_yticks(range(len(choices)), labels, fontsize=7.5)
    add_panel_titles(list(panels[::2].flat), [*MOMENT_LABELS.values()] * len(RETURN_COLORS))
    add_legend_below(figure, panels[2, 0], key_color=BLACK)
    return figure


def _draw_t_ratios(axes: Axes, t_ratios: pd.Series, critical_value: float, color: str) -> None:
    is_significant = t_ratios.abs() > critical_value
    axes.axhspan(-critical_value, critical_value, color=GREY, alpha=BAND_ALPHA, linewidth=0, label="Simultaneous band")
    add_reference_line(axes)
    for mask, fill, label in [(is_significant, "full", "Significant"), (~is_significant, "none", "Not significant")]:
        axes.plot(t_ratios[mask], "o", color=color, fillstyle=fill, markersize=2.6, markeredgewidth=0.4, label=label)
    axes.set(xlim=(-2, len(t_ratios) + 1), xticks=[])


def _draw_choices(axes: Axes, estimates: pd.DataFrame, choices: list[tuple[str, str]]) -> None:
    choice_indices, ranks = np.nonzero([estimates[axis] == level for axis, level in choices])
    axes.plot(ranks, choice_indices, "|", color=BLACK, markersize=4, markeredgewidth=0.45)
    separators = [index - 0.5 for index in range(1, len(choices)) if choices[index][0] != choices[index - 1][0]]
    axes.hlines(separators, -2, len(estimates) + 1, color=GREY, linewidth=0.4)
    axes.set(xlim=(-2, len(estimates) + 1), xticks=[], ylim=(len(choices) - 0.5, -0.5), yticks=[])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
