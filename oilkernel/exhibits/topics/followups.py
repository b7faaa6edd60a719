"""The follow-up studies: predictive regressions, impulse responses and the event study."""

from collections.abc import Callable, Hashable

lazy import pandas as pd
lazy from matplotlib.figure import Figure

from oilkernel.core.specification import MOMENT_LABELS
from oilkernel.exhibits.event_marks import shorten_label
from oilkernel.exhibits.labels import (
    RETURN_LABELS,
    SLOPE_FORMATS,
    describe_units,
    get_calibration_label,
    get_change_axis_label,
)
from oilkernel.exhibits.registry import register_figure, register_table
from oilkernel.exhibits.style import (
    BAND_ALPHA,
    BLACK,
    GREY,
    PHYSICAL_COLOR,
    RISK_NEUTRAL_COLOR,
    add_legend_below,
    add_panel_titles,
    add_reference_line,
    create_subplots,
    draw_coefficient_band,
)
from oilkernel.exhibits.topics.regressions import RETURN_COLORS
from oilkernel.studies.followups.options import RISK_NEUTRAL_SUFFIX, is_predictor, list_reported_days
lazy from oilkernel.density.indicators.options import IndicatorOptions
lazy from oilkernel.exhibits.latex import format_paragraph_column
lazy from oilkernel.exhibits.table import (
    Cell,
    Panel,
    Row,
    Table,
    add_total_columns,
    describe_significance_mark,
    make_cells,
)

TARGET_LABELS = frozendict({"return": "Log return", "realised_volatility": "Realised volatility"})
_SHOCK_LABELS = frozendict(rise="+1% return", drop="\N{MINUS SIGN}1% return")
MIN_PLOTTED_R2 = -0.25  # one crash can make an out-of-sample R-squared far lower, which would compress the axis
MAX_LISTED_EVENTS, MAX_EVENT_LABEL_LENGTH = 60, 80


@register_table(
    "predictive_regressions",
    "followups",
    "What each moment, premium and tail probability predicts.",
    rule_name="predictive_regressions_table",
    inputs=("predictions",),
    settings=("inference.level", "followups.training_days", "calibration.method", "indicators"),
)
def tabulate_predictions(
    predictions: pd.DataFrame, horizon: int, level: float, training_days: int, method: str, indicators: IndicatorOptions
) -> Table:
    """Tabulate each predictor's slope and out-of-sample R-squared for both targets."""
    formats = {"slope": "2", "p_value": "p", "out_of_sample_r2": "2", "clark_west_p": "p"}
    rows = _make_rows_by_measure(predictions, "predictor", lambda label, _: make_cells(label, formats))
    totals = {}
    for target, group in predictions.groupby("target"):
        totals[f"{target}_tests"] = group["p_value"].count()
        totals[f"{target}_rejections"] = (group["holm_p"] <= level).sum()
    note = (
        f"Each row adds one predictor to a benchmark regression for the next {horizon} days. The benchmark has a "
        "constant and, for volatility, past realised volatility. Slopes are in percentage points per standard "
        "deviation of the predictor. Their $p$-values allow for overlapping outcomes but not for the number of "
        "predictors, and are understated for a persistent predictor whose innovations are correlated with the same "
        "period's return. $R^2$, a fraction, is out "
        f"of sample and relative to the benchmark, from an expanding window of at least {training_days} realised "
        "outcomes; CW is the $p$-value of the one-sided Clark--West test that the predictor improves the forecast. "
        "That test adjusts for estimation error, so CW can be small even if $R^2$ is negative. "
        "The variance premia are measured against past realised variance. The physical moments use the "
        f"{get_calibration_label(method).lower()} calibration, and the other physical predictors the "
        f"{get_calibration_label(indicators.method).lower()} calibration. "
        f"{describe_significance_mark(level)}"
    )
    if predictions[list(formats)].isna().any(axis=None):
        note += " A blank cell has too short a sample."
    header = ["", *["Slope", "$p$", "$R^2$", "CW"] * len(TARGET_LABELS)]
    column_groups = [("", 1), *((label, len(formats)) for label in TARGET_LABELS.values())]
    frame = add_total_columns(predictions, **totals)
    return Table(
        frame,
        "Predictive regressions for returns and realised volatility",
        note,
        header,
        rows,
        "",
        column_groups,
        level,
        font_size="footnotesize",
    )


@register_figure(
    "predictive_regressions_r2",
    "followups",
    "Each predictor's R-squared, in and out of sample.",
    inputs=("predictions",),
    caption="The share of the benchmark's squared forecast errors that each predictor removes, at << horizon >> days. "
    "Q denotes a risk-neutral predictor and P a physical one. A triangle denotes a value below the range of the axis.",
)
def plot_predictions(predictions: pd.DataFrame) -> Figure:
    """Plot each predictor's in-sample and out-of-sample R-squared, with a panel for each target."""
    predictors = predictions["predictor"].unique()
    figure, panels = create_subplots(1, len(TARGET_LABELS), 1.1 + 0.14 * len(predictors), sharey=True)
    for axes, target in zip(panels, TARGET_LABELS, strict=True):
        estimates = predictions[predictions["target"] == target].reset_index()
        axes.axvline(0, color=GREY, linewidth=0.6)
        axes.plot(estimates["r2"], estimates.index, "|", color=BLACK, markersize=6, label="In sample")
        for measure, r2 in estimates["out_of_sample_r2"].groupby(estimates["predictor"].map(_get_measure_label)):
            is_below, color = r2 < MIN_PLOTTED_R2, RISK_NEUTRAL_COLOR if measure == "Risk-neutral" else PHYSICAL_COLOR
            label = f"Out of sample, {str(measure).lower()}"
            axes.plot(r2.mask(is_below), r2.index, "x", color=color, markersize=4, label=label)
            axes.plot(r2[is_below].clip(MIN_PLOTTED_R2), r2.index[is_below], "<", color=color, markersize=4)
        axes.set_xlabel("R-squared")
    labels = [f"{_get_series_label(name)}, {'Q' if name.endswith(RISK_NEUTRAL_SUFFIX) else 'P'}" for name in predictors]
    panels[0].set_yticks(range(len(predictors)), labels)
    panels[0].invert_yaxis()
    add_panel_titles(panels, TARGET_LABELS.values())
    add_legend_below(figure, panels[0])
    return figure


@register_table(
    "impulse_responses",
    "followups",
    "The moments' responses to a 1% return, by quantile and days ahead.",
    rule_name="impulse_responses_table",
    inputs=("projections",),
    settings=("regression.logs", "regression.measure", "inference.level"),
)
def tabulate_impulse_responses(
    projections: pd.DataFrame, horizon: int, logs: bool, measure: str, level: float
) -> Table:
    """Tabulate the responses and their standard errors on a few days."""
    days = list_reported_days(int(projections["days_ahead"].max()))
    frame = projections[projections["days_ahead"].isin(days)].reset_index(drop=True)
    rows: list[Row] = []
    for moment, by_moment in frame.groupby("moment", sort=False):
        rows.append(Panel(MOMENT_LABELS[str(moment)]))
        number_format = SLOPE_FORMATS[str(moment)]
        for (shock, quantile), group in by_moment.groupby(["shock", "quantile"], sort=False):
            responses = (
                Cell(i, "response", number_format, is_significant=p <= level) for i, p in group["p_value"].items()
            )
            rows.append([f"{RETURN_LABELS[str(shock)]}, quantile {quantile}", *responses])
            rows.append(["", *(Cell(i, "se", f"({number_format})") for i in group.index)])
    note = (
        f"Each {measure.replace('_', '-')} {horizon}-day moment on day $t+h$ is regressed on the positive and negative "
        "return of day $t$, their lags, and the moments up to day $t-1$. The entries are responses to a return of 1\\% "
        f"in the stated direction, and are positive if it raises the moment. {describe_units(logs)} Block-bootstrap "
        f"standard errors are in parentheses. {describe_significance_mark(level)}"
    )
    header, column_groups = ["", *map(str, days)], [("", 1), ("Trading days ahead, $h$", len(days))]
    caption = "Impulse responses of the moments to returns"
    return Table(frame, caption, note, header, rows, "", column_groups, level, font_size="footnotesize")


@register_figure(
    "impulse_responses_paths",
    "followups",
    "The moments' responses to a 1% return over the following days.",
    inputs=("projections",),
    settings=("regression.logs",),
    caption="Impulse responses of three conditional quantiles of the << horizon >>-day moments to a positive return "
    "(top) and a negative return (bottom) of 1\\%, estimated by local projections. These regressions "
    "do not control for the same day's other moments, so the responses on day 0 can differ from the main slopes. "
    "Shaded areas are pointwise 95\\% block-bootstrap confidence bands for the median.",
)
def plot_impulse_responses(projections: pd.DataFrame, logs: bool) -> Figure:
    """Plot the response paths, with a row for each shock and a column for each moment."""
    moments = projections["moment"].unique()
    figure, panels = create_subplots(len(RETURN_LABELS), len(moments), 4.2, sharex=True, sharey="col")
    cases = [(shock, moment) for shock in RETURN_LABELS for moment in moments]
    for axes, (shock, moment) in zip(panels, cases, strict=True):
        paths = projections[(projections["shock"] == shock) & (projections["moment"] == moment)].groupby("quantile")
        for (quantile, path), linestyle in zip(paths, (":", "-", "--"), strict=True):
            x, color = path["days_ahead"], RETURN_COLORS[shock]
            if linestyle == "-":
                draw_coefficient_band(axes, x, path.assign(coef=path["response"]), color, BAND_ALPHA)
            axes.plot(x, path["response"], linestyle, color=color, label=f"Quantile {quantile}")
        add_reference_line(axes)
        axes.locator_params("x", integer=True, nbins=4)
        axes.set_ylabel(get_change_axis_label(moment, logs))
    for axes in panels[-len(moments) :]:
        axes.set_xlabel("Trading days ahead")
    add_panel_titles(panels, [f"{MOMENT_LABELS[moment]}: {_SHOCK_LABELS[shock]}" for shock, moment in cases])
    add_legend_below(figure, panels[-1], key_color=BLACK)
    return figure


@register_table(
    "event_study",
    "followups",
    "The indicators' mean changes around your events.",
    rule_name="event_study_table",
    inputs=("event_averages",),
    settings=("inference.level", "followups.placebo_days"),
)
def tabulate_event_averages(event_averages: pd.DataFrame, horizon: int, level: float, placebo_days: int) -> Table:
    """Tabulate the mean changes to the event's day and to the last day of the window."""
    days = [0, event_averages["day"].max()]
    frame = event_averages[event_averages["day"].isin(days)].reset_index(drop=True)
    listed = frame[frame["indicator"].map(is_predictor) | (frame["indicator"] == "return")]

    def make_change_cells(label: Hashable, name: str) -> list[Cell]:
        return make_cells(label, {"events": "0", "change": _get_change_format(name), "p_value": "p"})

    rows = _make_rows_by_measure(listed, "indicator", make_change_cells)
    note = (
        f"The entries are mean changes in the {horizon}-day indicators from the last close before each event. Day 0 is "
        "the first trading day on or after the event. An event is excluded if its window overlaps that of an earlier "
        f"one. The two-sided $p$-values compare each event with the {placebo_days} event-free dates that are closest "
        "to it in the previous day's risk-neutral volatility, and are blank if there are too few such dates. "
        f"Volatility and probabilities are in percentage points, and premiums are annualised decimal variances. "
        f"{describe_significance_mark(level)}"
    )
    header, column_groups = ["", *["Events", "Change", "$p$"] * 2], [("", 1), *((f"To day {day}", 3) for day in days)]
    caption = "Mean changes around the events"
    return Table(frame, caption, note, header, rows, "", column_groups, level, font_size="footnotesize")


@register_table(
    "event_study_dates",
    "followups",
    "The changes on the day of each of your events.",
    inputs=("event_changes",),
    settings=("inference.level",),
)
def tabulate_event_changes(event_changes: pd.DataFrame, horizon: int, level: float) -> Table:
    """Tabulate the return and the changes of the risk-neutral volatility and skewness on each event's day."""
    names = ["return", "vol_q", "skew_q"]
    is_listed = (event_changes["day"] == 0) & event_changes["indicator"].isin(names)
    frame = event_changes[is_listed].reset_index(drop=True)
    events = frame.groupby(["date", "label"], sort=False)
    rows: list[Row] = []
    for (date, label), group in list(events)[:MAX_LISTED_EVENTS]:
        cells = [*(Cell(i, "change", "2"), Cell(i, "p_value", "p")) for i in group.index]
        rows.append([f"{date:%Y-%m-%d}", shorten_label(str(label), MAX_EVENT_LABEL_LENGTH), *cells])
    note = (
        f"The entries are the log return, in percent, and the changes in the risk-neutral {horizon}-day moments on the "
        "first trading day on or after each event. Volatility is in percentage points. The $p$-values compare each "
        "change with those on event-free dates of similar volatility. A row is blank if the event is outside the "
        f"sample or follows a day without quotes. {describe_significance_mark(level)}"
    )
    if events.ngroups > MAX_LISTED_EVENTS:
        note += f" These are the first {MAX_LISTED_EVENTS} of {events.ngroups:,} events."
    header, column_spec = ["Date", "Event", *["Change", "$p$"] * 3], f"l{format_paragraph_column('4.6cm')}rrrrrr"
    column_groups = [("", 2), ("Price", 2), *((MOMENT_LABELS[moment], 2) for moment in ("vol", "skew"))]
    return Table(
        frame,
        "Changes on the day of each event",
        note,
        header,
        rows,
        column_spec,
        column_groups,
        level,
        allow_page_breaks=True,
        font_size="footnotesize",
    )


@register_figure(
    "event_study_paths",
    "followups",
    "The mean paths of the price and the indicators around your events.",
    inputs=("event_averages",),
    caption="Mean changes in the price and in the risk-neutral << horizon >>-day indicators from the last close "
    "before an event. The shaded band contains 95\\% of the means over placebo dates of similar volatility.",
)
def plot_event_paths(event_averages: pd.DataFrame) -> Figure:
    """Plot the mean paths of the price, the risk-neutral moments and the two outermost tail probabilities."""
    names = event_averages["indicator"].drop_duplicates()
    tails = [names[names.str.fullmatch(f"prob_{side}_.*_q")].iloc[-1] for side in ("fall", "rise")]
    figure, panels = create_subplots(2, 3, 4.4, sharex=True)
    plotted = ["return", *(f"{moment}_q" for moment in MOMENT_LABELS), *tails]
    for axes, name in zip(panels, plotted, strict=True):
        path = event_averages[event_averages["indicator"] == name].set_index("day")
        path = path[["change", "placebo_low", "placebo_high"]] * (100 if name in tails else 1)
        path.loc[-1] = 0.0
        path = path.sort_index()
        axes.fill_between(
            path.index,
            path["placebo_low"],
            path["placebo_high"],
            color=GREY,
            alpha=BAND_ALPHA,
            linewidth=0,
            label="95% placebo band",
        )
        axes.plot(
            path.index,
            path["change"],
            color=BLACK if name == "return" else RISK_NEUTRAL_COLOR,
            label="Mean over the events",
        )
        add_reference_line(axes)
        axes.locator_params("x", integer=True, nbins=5)
        axes.set_ylabel(get_change_axis_label(name[:4] if name[:4] in MOMENT_LABELS else "vol", logs=False))
    add_panel_titles(panels, [_get_series_label(name).replace("Probability", "Prob.") for name in plotted])
    for axes in panels[3:]:
        axes.set_xlabel("Trading days from event")
    add_legend_below(figure, panels[0])
    return figure


def _make_rows_by_measure(
    frame: pd.DataFrame, series_column: str, make_row_cells: Callable[[Hashable, str], list[Cell]]
) -> list[Row]:
    """Return a panel for each measure, with a row for each series that joins the cells of all its rows in `frame`.

    `make_row_cells` takes a row label and the series' name.
    """
    rows: list[Row] = []
    for measure, by_measure in frame.groupby(frame[series_column].map(_get_measure_label), sort=False):
        rows.append(Panel(str(measure)))
        for name, group in by_measure.groupby(series_column, sort=False):
            rows.append([_get_series_label(str(name)), *(*make_row_cells(label, str(name)) for label in group.index)])
    return rows


def _get_measure_label(name: str) -> str:
    return "Underlying" if name == "return" else "Risk-neutral" if name.endswith(RISK_NEUTRAL_SUFFIX) else "Physical"


def _get_series_label(name: str) -> str:
    name = name.removesuffix(RISK_NEUTRAL_SUFFIX)
    if name.startswith("prob_"):
        _, side, threshold = name.split("_", 2)
        return f"Probability of a {side} over {threshold.replace('_', '.')}%"
    return "Log return (%)" if name == "return" else MOMENT_LABELS.get(name, name.replace("_", " ").capitalize())


def _get_change_format(name: str) -> str:
    return "2%" if name.startswith("prob_") else "4" if "premium" in name else "2"
