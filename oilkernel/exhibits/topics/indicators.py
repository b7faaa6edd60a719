"""The daily indicators: the fan chart, tail probabilities, the premia and the term structure."""

lazy import numpy as np
lazy import pandas as pd
lazy from matplotlib.figure import Figure
lazy from matplotlib.ticker import FixedLocator

from oilkernel.density.indicators.labels import PREMIUM_LABELS, describe_indicator
from oilkernel.density.indicators.options import MEASURE_LABELS, format_quantile_column
from oilkernel.exhibits.labels import (
    ADJUSTED_PRICE_NOTE,
    MOMENT_AXIS_LABELS,
    format_horizon_label,
    get_adjusted_price_label,
)
from oilkernel.exhibits.registry import register_figure, register_table
from oilkernel.exhibits.scales import compress_outliers
from oilkernel.exhibits.style import (
    BAND_ALPHA,
    BLACK,
    NEGATIVE_RETURN_COLOR,
    PHYSICAL_COLOR,
    POSITIVE_RETURN_COLOR,
    RISK_NEUTRAL_COLOR,
    add_legend_below,
    add_panel_titles,
    add_reference_line,
    create_subplots,
    format_date_axis,
    set_plain_log_ticks,
)
lazy from oilkernel.exhibits.table import UNTESTED_NOTE, Panel, Row, Table, concat_horizons, make_cells
lazy from oilkernel.market.metadata import MarketMetadata

MEASURE_COLORS = frozendict(risk_neutral=RISK_NEUTRAL_COLOR, physical=PHYSICAL_COLOR)
FAN_CHART_DAY_COUNT = 504  # two years; over a longer period the bands are too thin to read
MIN_BRACKETED_FRACTION = 0.5
MAX_HORIZON_TICKS = 7


@register_figure(
    "price_fan_chart",
    "moments",
    "The forecast distribution of the price, with the outcomes.",
    inputs=("indicators", "scores", "prices", "about"),
    settings=("indicators.levels",),
    marks_events=True,
    caption="Forecast intervals and realised values of the underlying series at the end of the sample. Each interval "
    "lies between two quantiles of the forecast made << horizon >> days before the date at which it is plotted. A "
    "physical forecast uses the << labels.get_calibration_label(settings.indicators.method) | lower >> calibration."
    f"{ADJUSTED_PRICE_NOTE}",
)
def plot_price_fan_chart(
    indicators: pd.DataFrame,
    scores: pd.DataFrame,
    prices: pd.DataFrame,
    levels: list[float],
    horizon: int,
    about: MarketMetadata,
) -> Figure:
    """Plot the physical quantiles of the price, or the risk-neutral ones in a sample too short for those."""
    available = indicators.dropna(subset="mean")
    measure = "physical" if (available["measure"] == "physical").any() else "risk_neutral"
    rows = available[available["measure"] == measure].tail(FAN_CHART_DAY_COUNT).set_index("date")
    closes = prices.set_index("date").reindex(rows.index)
    price = closes["adjusted"] * (closes["close"] / closes["adjusted"]).ffill().iloc[-1]
    quantiles = [price * (1 + rows[format_quantile_column(level)]) for level in levels]
    end_dates, band_count = pd.DatetimeIndex(rows.index) + pd.Timedelta(days=horizon), len(levels) // 2

    figure, (axes,) = create_subplots(1, 1, 2.8)
    color, alpha = MEASURE_COLORS[measure], 0.5 / max(band_count, 1)
    for index in range(band_count):
        label = f"{100 * levels[index]:g}% to {100 * levels[-1 - index]:g}%"
        axes.fill_between(end_dates, quantiles[index], quantiles[-1 - index], color=(color, alpha), linewidth=0)
        axes.fill_between([], [], color=(color, 1 - (1 - alpha) ** (index + 1)), linewidth=0, label=label)
    if len(levels) % 2:
        label = f"{100 * levels[band_count]:g}% quantile"
        axes.plot(end_dates, quantiles[band_count], color=color, linewidth=0.6, label=label)
    outcomes = price * np.exp(scores.set_index("date")["outcome"].reindex(rows.index))
    axes.plot(end_dates, outcomes, ".", color=BLACK, markersize=2, label="Realised value")
    axes.set_title(f"{MEASURE_LABELS[measure]} distribution, {horizon} days ahead", loc="left")
    is_adjusted = about.kind == "futures" or about.splits  # as in ADJUSTED_PRICE_NOTE
    axes.set_ylabel(get_adjusted_price_label(about) if is_adjusted else "Level of the underlying")
    format_date_axis(axes)
    add_legend_below(figure, axes)
    return figure


@register_figure(
    "tail_probabilities",
    "moments",
    "The probabilities of a large fall and a large rise over time.",
    inputs=("indicators",),
    marks_events=True,
    caption="Risk-neutral and physical probabilities of a large negative and a large positive simple return over the "
    "next << horizon >> days. Here the physical density is that of the "
    "<< labels.get_calibration_label(settings.indicators.method) | lower >> calibration.",
)
def plot_tail_probabilities(indicators: pd.DataFrame) -> Figure:
    """Plot both measures' probabilities of a move beyond the largest threshold."""
    figure, panels = create_subplots(2, 1, 3.2, sharex=True)
    titles = []
    for axes, direction in zip(panels, ["fall", "rise"], strict=True):
        column = indicators.filter(like=f"prob_{direction}_").columns[-1]
        for measure, rows in indicators.dropna(subset=column).groupby("measure", sort=False):
            color, label = MEASURE_COLORS[str(measure)], MEASURE_LABELS[str(measure)]
            linewidth = 0.8 if measure == "risk_neutral" else 0.45
            axes.plot(rows["date"], 100 * rows[column], color=color, linewidth=linewidth, label=label)
        compress_outliers(axes, 100 * indicators[column])
        titles.append(describe_indicator(column).replace("Probability of a", "Price").replace("over", "of more than"))
        axes.set_ylabel("Probability (%)")
    format_date_axis(panels[0])
    add_panel_titles(panels, titles)
    add_legend_below(figure, panels)
    return figure


@register_figure(
    "premium_series",
    "moments",
    "The variance premium and its downside and upside parts over time.",
    inputs=("indicators",),
    marks_events=True,
    caption="The variance risk premium and its downside and upside components. The premium is the risk-neutral "
    "variance over the next << horizon >> days minus the realised variance over the past << horizon >> days, "
    "in annualised squared percentage points.",
)
def plot_premium_series(indicators: pd.DataFrame) -> Figure:
    """Plot the variance premium above its downside and upside parts."""
    rows = indicators[indicators["measure"] == "risk_neutral"]
    figure, panels = create_subplots(2, 1, 3.4, sharex=True)
    component_colors = {
        "upside_variance_premium": POSITIVE_RETURN_COLOR,
        "downside_variance_premium": NEGATIVE_RETURN_COLOR,
    }
    for axes, colors in zip(panels, [{"variance_premium": BLACK}, component_colors], strict=True):
        for column, color in colors.items():
            axes.plot(rows["date"], 1e4 * rows[column], color=color, linewidth=0.6, label=PREMIUM_LABELS[column])
        axes.yaxis.set_major_formatter(lambda value, _: f"{value:z,.0f}".replace("-", "\N{MINUS SIGN}"))
        compress_outliers(axes, 1e4 * rows[list(colors)])
        axes.set_ylabel("Squared % points")
        add_reference_line(axes)
    format_date_axis(panels[0])
    add_panel_titles(panels, ["Variance risk premium", "Components"])
    add_legend_below(figure, panels, column_count=2)
    return figure


@register_table(
    "premium_components",
    "moments",
    "The realised variance premium, its downside and upside parts, and the skewness premium.",
    horizon_inputs=("premium_components",),
)
def tabulate_premium_components(premium_components: dict[str, pd.DataFrame]) -> Table:
    """Tabulate the mean and median of each premium at each horizon."""
    frame, rows = concat_horizons(premium_components), list[Row]()
    formats = {"mean": "0", "se": "(0)", "median": "0", "positive": "0%", "days": "0"}
    for horizon, group in frame.groupby("horizon", sort=False):
        rows.append(Panel(format_horizon_label(str(horizon))))
        rows += [[PREMIUM_LABELS[name], *make_cells(i, formats)] for i, name in group["premium"].items()]
    note = (
        "Each premium is a risk-neutral variance minus the corresponding variance of daily returns subsequently "
        "realised over the horizon, in annualised squared percentage points. The threshold between downside "
        "and upside is the mean of the horizon's return for risk-neutral semivariances, and a daily return of zero "
        "for realised ones, so the "
        "components also reflect the skewness that accumulates over the horizon. The skewness premium is the upside "
        f"premium minus the downside premium. Standard errors (SE) allow for overlapping outcomes. {UNTESTED_NOTE}"
    )
    header = ["", "Mean", "SE", "Median", "Share positive", "Days"]
    return Table(frame, "Components of the variance risk premium", note, header, rows)


@register_figure(
    "term_structure",
    "moments",
    "The risk-neutral moments by horizon.",
    inputs=("term_structure",),
    caption="Term structure of the << truncation >> risk-neutral moments. Lines show the median across days and "
    "shaded areas the interquartile range. The markers show whether a horizon lies, on most days, between "
    "the quoted maturities (interpolated) or outside them (extrapolated).",
)
def plot_term_structure(term_structure: pd.DataFrame) -> Figure:
    """Plot each moment's median and interquartile range against the horizon."""
    figure, panels = create_subplots(1, 3, 2.2)
    for axes, moment in zip(panels, MOMENT_AXIS_LABELS, strict=True):
        rows = term_structure[term_structure["moment"] == moment]
        axes.fill_between(
            rows["horizon"], rows["p25"], rows["p75"], color=(RISK_NEUTRAL_COLOR, BAND_ALPHA), linewidth=0
        )
        axes.plot(rows["horizon"], rows["p50"], color=RISK_NEUTRAL_COLOR)
        is_bracketed = rows["bracketed"] >= MIN_BRACKETED_FRACTION
        for points, marker, label in [
            (rows[is_bracketed], "o", "Interpolated"),
            (rows[~is_bracketed], "x", "Extrapolated"),
        ]:
            if len(points):
                axes.plot(points["horizon"], points["p50"], marker, color=RISK_NEUTRAL_COLOR, markersize=4, label=label)
        axes.set(xscale="log", xlabel="Horizon (days, log scale)")
        set_plain_log_ticks(axes.xaxis)
        axes.xaxis.set_major_locator(FixedLocator(rows["horizon"].tolist(), nbins=MAX_HORIZON_TICKS))
    add_panel_titles(panels, MOMENT_AXIS_LABELS.values())
    add_legend_below(figure, panels)
    return figure
