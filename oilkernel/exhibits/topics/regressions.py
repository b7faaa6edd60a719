"""The figures of the quantile regressions of the moments on returns."""

lazy import numpy as np
lazy import pandas as pd
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from oilkernel.core.specification import MOMENT_LABELS
from oilkernel.exhibits.labels import RETURN_LABELS, get_change_axis_label
from oilkernel.exhibits.registry import register_figure
from oilkernel.exhibits.style import (
    BAND_ALPHA,
    BLACK,
    FIGURE_WIDTH,
    GREY,
    KERNEL_COLOR,
    NEGATIVE_RETURN_COLOR,
    POSITIVE_RETURN_COLOR,
    add_legend_below,
    add_panel_titles,
    add_reference_line,
    create_subplots,
    draw_coefficient_band,
    format_kernel_axis,
)
lazy from oilkernel.exhibits.table import concat_horizons

RETURN_COLORS = frozendict(rise=POSITIVE_RETURN_COLOR, drop=NEGATIVE_RETURN_COLOR)
_RETURN_SIGNS = frozendict(rise=1, drop=-1)  # the regressor `drop` is min(return, 0)
_EFFECT_AXIS_LABEL = "Effect (standard deviations)"
_EFFECT_DEFINITION = (
    "An effect is the change in the moment, in standard deviations, for a return of one standard deviation of the "
    "positive or the negative part of the daily return; it is positive if that return raises the moment."
)
_BAND_NOTE = "Shaded areas are pointwise 95\\% block-bootstrap bands, omitted for the lagged return."
_KERNEL_DASHES = ("-", "--", "-.", ":")


@register_figure(
    "coefficient_curves_{horizon}",
    "regressions",
    "The effects of returns and the own lag by quantile at {horizon} days, with bands.",
    inputs=("coefficients",),
    caption="Quantile regressions of the << truncation >> << horizon >>-day moments. The upper panels show the effects "
    f"of returns, and the lower panels the coefficient on the moment's own first lag. {_EFFECT_DEFINITION} "
    f"{_BAND_NOTE}",
)
@register_figure(
    "public_curves",
    "public",
    "The effects of returns and the own lag on the index, by quantile.",
    inputs=("coefficients",),
    caption="Quantile regressions of the volatility index: the effects of returns, and the coefficient on the index's "
    f"own first lag. {_EFFECT_DEFINITION} {_BAND_NOTE}",
)
def plot_coefficient_curves(coefficients: pd.DataFrame) -> Figure:
    """Plot the returns' effects and the own lag's coefficient by quantile, with two panels for each equation."""
    equations = {MOMENT_LABELS[str(moment)]: group for moment, group in coefficients.groupby("moment", sort=False)}
    count = len(equations)
    if count > 1:
        figure, panels = create_subplots(2, count, 3.8, sharex=True, height_ratios=[5, 3], gridspec_kw={"hspace": 0.08})
    else:
        figure, panels = create_subplots(1, 2, 2.7)
    for effect_axes, lag_axes, equation in zip(panels[:count], panels[count:], equations.values(), strict=True):
        _draw_return_effects(effect_axes, equation, "quantile")
        lagged = equation[equation["term"] == "drop_1"]
        label = "Lagged negative return"
        effect_axes.plot(lagged["quantile"], -lagged["coef"], ":", color=NEGATIVE_RETURN_COLOR, label=label)
        own_lag = equation[equation["term"] == "own_1"]
        draw_coefficient_band(lag_axes, own_lag["quantile"], own_lag, BLACK, BAND_ALPHA)
        lag_axes.plot(own_lag["quantile"], own_lag["coef"], color=BLACK)
    for axes in panels[count if count > 1 else 0 :]:
        axes.set(xlim=(0, 1), xticks=[0, 0.25, 0.5, 0.75, 1], xlabel="Quantile level")
    add_panel_titles(panels, [f"{label}: {subject}" for subject in ("returns", "own lag") for label in equations])
    panels[0].set_ylabel(_EFFECT_AXIS_LABEL)
    panels[count].set_ylabel("Coefficient")
    add_legend_below(figure, panels[0])
    return figure


def draw_coefficient_curve(axes: Axes, coefficients: pd.DataFrame) -> None:
    """Draw one term's coefficient by quantile, with a pointwise 95% band if the frame has standard errors."""
    curve = coefficients.sort_values("quantile")
    if "se" in curve:
        draw_coefficient_band(axes, curve["quantile"], curve, BLACK, BAND_ALPHA)
    axes.plot(curve["quantile"], curve["coef"], color=BLACK, marker="." if len(curve) < 6 else "")
    low, high = axes.get_ylim()
    if abs(low + high) < 3 * (high - low):  # include zero unless that would compress the curve
        add_reference_line(axes)
    axes.set(xlim=(0, 1), xticks=[0, 0.5, 1])


def _draw_return_effects(axes: Axes, equation: pd.DataFrame, x_column: str) -> None:
    """Draw the same-day returns' coefficients with their bands, signed as the effects of a move in each direction."""
    for (series, label), linestyle in zip(RETURN_LABELS.items(), ("--", "-"), strict=True):
        curve, color = equation[equation["term"] == f"{series}_0"].sort_values(x_column), RETURN_COLORS[series]
        curve = curve.assign(coef=_RETURN_SIGNS[series] * curve["coef"])
        draw_coefficient_band(axes, curve[x_column], curve, color, BAND_ALPHA)
        axes.plot(curve[x_column], curve["coef"], linestyle, color=color, label=label)
    add_reference_line(axes)


def create_response_panels(responses: pd.DataFrame, logs: bool) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    """Create a labelled panel for each moment's change against the return, paired with its rows of `responses`."""
    groups = {str(moment): group for moment, group in responses.groupby("moment", sort=False)}
    figure, panels = create_subplots(1, len(groups), 2.6)
    for axes, moment in zip(panels, groups, strict=True):
        add_reference_line(axes)
        axes.set(xlabel="Daily log return (%)", ylabel=get_change_axis_label(moment, logs))
    add_panel_titles(panels, [MOMENT_LABELS[moment] for moment in groups])
    return figure, list(zip(panels, groups.values(), strict=True))


@register_figure(
    "quantile_fan_{horizon}",
    "regressions",
    "The {horizon}-day moments' quantiles against the same day's return.",
    inputs=("fan",),
    settings=("regression.logs",),
    caption="Fitted conditional quantiles of the << truncation >> << horizon >>-day moments against the same day's "
    "return. Each is measured from the moment's conditional median at a return of zero, with the other regressors at "
    "their means.",
)
def plot_quantile_fan(fan: pd.DataFrame, logs: bool) -> Figure:
    """Plot each moment's fitted quantiles against the same day's return."""
    figure, panels = create_response_panels(fan, logs)
    for axes, group in panels:
        quantiles = group.pivot(index="return", columns="quantile", values="change")
        x = 100 * quantiles.index
        for low, high, shade in [(0.05, 0.95, "0.89"), (0.25, 0.75, "0.72")]:
            label = f"Quantiles {low} to {high}"
            axes.fill_between(x, quantiles[low], quantiles[high], color=shade, linewidth=0, label=label, zorder=0)
        axes.plot(x, quantiles[0.5], color=BLACK, label="Median")
    add_legend_below(figure, figure.axes[0])
    return figure


@register_figure(
    "uniform_test_{horizon}",
    "regressions",
    "A uniform test against its bootstrap distribution, at {horizon} days.",
    inputs=("example_test",),
    settings=("inference.level",),
    caption="The uniform test of the negative return's effect on the upper quantiles of << horizon >>-day volatility. "
    "The null of no effect is rejected if the sample statistic exceeds the critical value.",
)
def plot_example_test(example_test: pd.DataFrame, level: float) -> Figure:
    """Plot one uniform test's statistic against its bootstrap distribution."""
    x_label = "Test statistic (standard errors)"
    return plot_null_distribution(example_test["draw"].to_numpy(), example_test["statistic"].iloc[0], level, x_label)


def plot_null_distribution(draws: np.ndarray, statistic: float, level: float, x_label: str) -> Figure:
    """Plot a histogram of `draws`, with lines at `statistic` and at the critical value for `level`."""
    figure, (axes,) = create_subplots(1, 1, 2.4)
    histogram = np.histogram(draws, 40, density=True)
    axes.stairs(*histogram, color=GREY, alpha=0.5, fill=True, label="Distribution under the null")
    axes.axvline(np.quantile(draws, 1 - level), color=BLACK, linestyle=":", label=f"{100 * level:g}% critical value")
    axes.axvline(statistic, color=BLACK, label="Sample statistic")
    axes.set(xlabel=x_label, ylabel="Density")
    add_legend_below(figure, axes)
    return figure


def _has_three_horizons(horizons: list[int]) -> bool:
    return len(horizons) >= 3


@register_figure(
    "across_horizons",
    "regressions",
    "The pricing kernel and the effects of returns at every horizon.",
    horizon_inputs=("kernel", "coefficients"),
    horizon_condition=_has_three_horizons,
    caption="The pricing kernel at each horizon, and the effects of returns on each moment's conditional median, with "
    f"pointwise 95\\% confidence bands. {_EFFECT_DEFINITION}",
)
def plot_across_horizons(kernel: dict[str, pd.DataFrame], coefficients: dict[str, pd.DataFrame]) -> Figure:
    """Plot all horizons' pricing kernels above the returns' effects on each moment's median against the horizon."""
    figure = Figure(figsize=(FIGURE_WIDTH, 4.8), layout="constrained")
    grid = figure.add_gridspec(2, len(MOMENT_LABELS))
    panels = [figure.add_subplot(grid[0, :]), *(figure.add_subplot(grid[1, i]) for i in range(len(MOMENT_LABELS)))]
    _draw_kernels(panels[0], kernel)
    horizons, estimates = sorted(map(int, coefficients)), concat_horizons(coefficients)
    # The horizons are evenly spaced, so that the short ones do not overlap.
    medians = estimates[np.isclose(estimates["quantile"], 0.5)].assign(rank=estimates["horizon"].map(horizons.index))
    for axes, moment in zip(panels[1:], MOMENT_LABELS, strict=True):
        _draw_return_effects(axes, medians[medians["moment"] == moment], "rank")
        axes.set_xticks(range(len(horizons)), map(str, horizons))
        axes.set_xlabel("Horizon (days)")
    panels[1].set_ylabel(_EFFECT_AXIS_LABEL)
    add_panel_titles(panels, ["Pricing kernel", *MOMENT_LABELS.values()])
    add_legend_below(figure, panels[1])
    return figure


def _draw_kernels(axes: Axes, kernels: dict[str, pd.DataFrame]) -> None:
    for index, horizon in enumerate(sorted(kernels, key=int)):
        cycle, dash_index = divmod(index, len(_KERNEL_DASHES))
        x, y = kernels[horizon]["score"], kernels[horizon]["kernel"]
        axes.plot(x, y, _KERNEL_DASHES[dash_index], color=KERNEL_COLOR, alpha=0.5**cycle, label=f"{horizon} days")
    format_kernel_axis(axes, pd.concat(kernel["kernel"] for kernel in kernels.values()))
    axes.set_xlabel("Normal score of the return (risk-neutral standard deviations)")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
