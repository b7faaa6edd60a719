"""The densities and the pricing kernel: its shape, its volatility regimes and the risk premiums that it implies."""

import math

lazy import numpy as np
lazy import pandas as pd
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from oilkernel.exhibits.labels import describe_main_calibration, format_horizon_label, get_calibration_label
from oilkernel.exhibits.registry import register_figure, register_table
from oilkernel.exhibits.style import (
    BENCHMARK_COLOR,
    BLACK,
    KERNEL_COLOR,
    MAX_PLOTTED_SCORE,
    PHYSICAL_COLOR,
    RISK_NEUTRAL_COLOR,
    TRUE_VALUE_COLOR,
    add_legend_below,
    add_panel_titles,
    create_subplots,
    draw_kernel_band,
    format_kernel_axis,
)
lazy from oilkernel.density.calibrations.registry import CALIBRATIONS
lazy from oilkernel.density.options import describe_truncation
lazy from oilkernel.exhibits.table import (
    UNTESTED_NOTE,
    Cell,
    Panel,
    Row,
    Table,
    concat_horizons,
    describe_significance_mark,
    make_cells,
)
lazy from oilkernel.market.metadata import MarketMetadata

MAX_PANEL_COLUMNS = 3
REGIME_LABELS = frozendict(calm="Low volatility", wild="High volatility")
LIMIT_COLUMNS = ["lower", "upper", "uniform_lower", "uniform_upper", "true"]  # the y-axis must contain them
KERNEL_SCALE_NOTE = (
    "The vertical scale is logarithmic near one and compressed further out, as the bands can be unbounded."
)
SCORE_AXIS_LABEL = "Normal score of the return"


@register_figure(
    "densities_{horizon}",
    "densities",
    "The last day's {horizon}-day densities and kernel.",
    rule_name="densities_figure",
    inputs=("densities",),
    caption="Densities and pricing kernel of the << horizon >>-day log return on the last day with a physical "
    "density. The pricing kernel is the ratio of the risk-neutral to the physical density. It is shown on a "
    "logarithmic scale, over the range that past outcomes cover. The dotted line is the closest power-utility "
    "kernel.",
)
def plot_day_densities(densities: pd.DataFrame) -> Figure:
    """Plot the densities and pricing kernel of `tabulate_last_day`."""
    figure, panels = create_subplots(1, 2, 2.7, sharex=True)
    x = 100 * densities["log_return"]
    panels[0].plot(x, densities["risk_neutral"] / 100, label="Risk-neutral density", color=RISK_NEUTRAL_COLOR)
    panels[0].plot(x, densities["physical"] / 100, "--", label="Physical density", color=PHYSICAL_COLOR)
    panels[0].set(xlabel="Log return (%)", ylabel="Density (per % point)", ylim=(0, None))
    panels[1].plot(x, densities["kernel"], label="Pricing kernel", color=KERNEL_COLOR)
    label = "Power-utility kernel" + (" (constant)" if np.ptp(densities["power"].dropna()) < 1e-9 else "")
    panels[1].plot(x, densities["power"], ":", label=label, color=BENCHMARK_COLOR, linewidth=2.4, zorder=3)
    format_kernel_axis(panels[1], pd.concat([densities["kernel"], densities["power"]]))
    panels[1].set_xlabel("Log return (%)")
    add_panel_titles(panels, [f"Densities on {densities['date'].iloc[0]:%Y-%m-%d}", "Ratio of the densities"])
    add_legend_below(figure, panels)
    return figure


@register_figure(
    "kernel_{horizon}",
    "densities",
    "The {horizon}-day pricing kernel, with bands.",
    rule_name="kernel_figure",
    inputs=("kernel", "true_kernel"),
    optional_inputs=("true_kernel",),
    caption="The << horizon >>-day pricing kernel as a function of the normal score of the return, over the range "
    "that the outcomes cover. The shaded areas are pointwise and simultaneous 95\\% block-bootstrap confidence bands. "
    f"{KERNEL_SCALE_NOTE}",
)
def plot_kernel(kernel: pd.DataFrame, true_kernel: pd.DataFrame | None = None) -> Figure:
    """Plot one pricing kernel against the normal score."""
    figure, (axes,) = create_subplots(1, 1, 3.0)
    kernel = _add_true_kernel(kernel, true_kernel)
    _draw_kernel_estimate(axes, kernel["score"], kernel)
    format_kernel_axis(axes, kernel["kernel"], _get_limit_values(kernel))
    axes.set_xlabel("Normal score of the return (risk-neutral standard deviations)")
    add_legend_below(figure, axes)
    return figure


@register_figure(
    "kernels",
    "densities",
    "The pricing kernel against the return at each horizon, with bands.",
    horizon_inputs=("kernel", "true_kernel"),
    optional_inputs=("true_kernel",),
    caption="The pricing kernel, the ratio of the risk-neutral to the physical density, with 95\\% block-bootstrap "
    "confidence bands. It exceeds one where the risk-neutral density is higher. "
    "The kernel is estimated on the full sample<% if settings.calibration.method != 'kde' %>, by the << "
    "labels.get_calibration_label(settings.calibration.method) | lower >> calibration,<% endif %> and shown for the "
    "day of median volatility. The horizontal axis covers the returns whose normal scores are in the observed range "
    "and within $\\pm 3$; the shape is classified without the outermost returns, whose normal scores are beyond "
    "$\\pm 2.3$.<% if 'recovery_errors' in tables %> The true kernel is approximated by a long simulation.<% endif %> "
    f"{KERNEL_SCALE_NOTE}",
)
def plot_kernels_by_horizon(
    kernel: dict[str, pd.DataFrame], true_kernel: dict[str, pd.DataFrame] | None = None
) -> Figure:
    """Plot each horizon's pricing kernel against the log return."""
    curves = {
        horizon: _add_true_kernel(curve, (true_kernel or {}).get(horizon))
        for horizon, curve in _select_central_scores(kernel).items()
    }
    figure, panels = _create_horizon_panels(curves, "Log return (%)")
    for axes, curve in zip(panels, curves.values(), strict=True):
        _draw_kernel_estimate(axes, 100 * curve["log_return"], curve)
    add_legend_below(figure, panels[0])
    return figure


@register_figure(
    "calm_and_wild",
    "densities",
    "The pricing kernel in the low- and high-volatility regimes, with bands.",
    horizon_inputs=("regime_kernels",),
    caption="The pricing kernel in the low- and high-volatility regimes, which are the days with at-the-money "
    "implied volatility below and above its median. Each kernel is estimated by the nonparametric calibration and "
    "shown over the observed normal scores within $\\pm 3$, with a pointwise 95\\% block-bootstrap confidence "
    f"band. {KERNEL_SCALE_NOTE}",
)
def plot_regime_kernels(regime_kernels: dict[str, pd.DataFrame]) -> Figure:
    """Plot each horizon's pricing kernels in the low- and high-volatility regimes."""
    curves = _select_central_scores(regime_kernels)
    figure, panels = _create_horizon_panels(curves, SCORE_AXIS_LABEL)
    for axes, frame in zip(panels, curves.values(), strict=True):
        if frame.empty:
            axes.text(0.5, 0.6, "Too few outcomes", ha="center", transform=axes.transAxes)
            continue
        low, high = (frame[frame["regime"] == regime] for regime in REGIME_LABELS)
        axes.plot(low["score"], low["kernel"], color=KERNEL_COLOR, label="Low volatility")
        draw_kernel_band(axes, low["score"], low["lower"], low["upper"], label="95% band, low volatility")
        axes.plot(high["score"], high["kernel"], "--", color=KERNEL_COLOR, label="High volatility")
        for limit in ("lower", "upper"):
            axes.plot(high["score"], high[limit], ":", color=BLACK, linewidth=0.8, label="95% band, high volatility")
    add_legend_below(figure, panels, column_count=2)
    return figure


def _draw_kernel_estimate(axes: Axes, x: pd.Series, kernel: pd.DataFrame) -> None:
    axes.plot(x, kernel["kernel"], label="Estimate", color=KERNEL_COLOR, zorder=3)
    for prefix, tint, label in [("", "#cfc5e0", "Pointwise"), ("uniform_", "#ece8f3", "Simultaneous")]:  # KERNEL_COLOR
        limits, zorder = (kernel[prefix + "lower"], kernel[prefix + "upper"]), 0 if prefix else 0.5
        draw_kernel_band(axes, x, *limits, color=tint, alpha=1, zorder=zorder, label=f"{label} 95% band")
    if "true" in kernel:
        axes.plot(x, kernel["true"], "--", label="True kernel", color=TRUE_VALUE_COLOR)
    axes.set_xlim(x.min(), x.max())


def _add_true_kernel(kernel: pd.DataFrame, true_kernel: pd.DataFrame | None) -> pd.DataFrame:
    if true_kernel is None:
        return kernel
    return kernel.assign(true=np.interp(kernel["score"], true_kernel["score"], true_kernel["kernel"]))


def _get_limit_values(kernel: pd.DataFrame) -> pd.Series:
    return pd.Series(kernel.filter(LIMIT_COLUMNS).to_numpy(float).ravel())


def _create_horizon_panels(curves: dict[str, pd.DataFrame], x_label: str) -> tuple[Figure, list[Axes]]:
    """Create a panel for each horizon in `curves`, with a shared y-axis."""
    row_count = math.ceil(len(curves) / MAX_PANEL_COLUMNS)
    column_count = math.ceil(len(curves) / row_count)
    figure, panels = create_subplots(row_count, column_count, 0.7 + 2.1 * row_count, sharey=True)
    values = pd.concat(curves.values()).reindex(columns=["kernel", *LIMIT_COLUMNS]).astype(float)
    for index, axes in enumerate(panels[: len(curves)]):
        format_kernel_axis(axes, values["kernel"], _get_limit_values(values))
        axes.set(xlabel=x_label, ylabel="" if index % column_count else "Pricing kernel")
    for axes in panels[len(curves) :]:
        axes.remove()
    add_panel_titles(panels[: len(curves)], map(format_horizon_label, curves))
    return figure, panels[: len(curves)]


def _select_central_scores(curves: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Keep the normal scores within MAX_PLOTTED_SCORE of zero, and sort `curves` by horizon."""
    horizons = sorted(curves, key=int)
    return {horizon: curves[horizon][curves[horizon]["score"].abs() <= MAX_PLOTTED_SCORE] for horizon in horizons}


@register_table(
    "kernel_shape",
    "densities",
    "The kernel's shape, its monotonicity test and its placebo.",
    horizon_inputs=("shape", "densities"),
    settings=("inference.level",),
)
def tabulate_kernel_shape(shape: dict[str, pd.DataFrame], densities: dict[str, pd.DataFrame], level: float) -> Table:
    """Tabulate the pricing kernel's troughs, placebo shares and monotonicity test at each horizon."""
    frame = pd.concat(
        [shape[horizon].assign(risk_aversion=densities[horizon]["risk_aversion"].iloc[0]) for horizon in shape],
        ignore_index=True,
    )
    score_formats = {"scores": "0", "mean": "2", "sd": "2"}
    test_formats = {"statistic": "2", "p_value": "p", "risk_aversion": "2"}
    rows: list[Row] = [
        [
            f"{horizon} days",
            *make_cells(i, score_formats),
            shape_label,
            *make_cells(i, {"u_depth": "2", "w_depth": "2", "u_placebo": "1%", "w_placebo": "1%"}),
            *make_cells(i, test_formats),
        ]
        for i, horizon, shape_label in frame[["horizon", "shape"]].itertuples()
    ]
    note = (
        "The shape is that of the full-sample nonparametric estimate. The depth of a trough is the rise of the log "
        "kernel from a local minimum to the lower adjacent peak, for normal scores within $\\pm 2.3$. One trough of "
        "depth 0.03 or more defines a U, and two define a W. The placebo share is the proportion of "
        f"{frame['replications'].iloc[0]:,} samples, simulated with a constant kernel and the same overlap of "
        "outcomes, whose deepest (U) or second-deepest (W) trough is at least as deep; it is descriptive, not a test. "
        "The monotonicity test has the "
        "null hypothesis that the kernel is non-increasing. $\\gamma$ is the relative risk aversion of the "
        "power-utility kernel closest to the last day's kernel; zero is its lower bound. "
        f"{describe_significance_mark(level)}"
    )
    for horizon, clipped_count in frame.loc[frame["clipped"] > 0, ["horizon", "clipped"]].to_numpy():
        note += f" The number of extreme normal scores that are winsorised at {horizon} days is {clipped_count:,}."
    header = ["Horizon", "Days", "Mean", "SD", "Shape", "Deepest", "Next", "U", "W", "Statistic", "$p$", r"$\gamma$"]
    column_groups = [("", 1), ("Normal scores", 3), ("", 1), ("Trough depth", 2), ("Placebo share", 2)]
    column_groups += [("Monotonicity test", 2), ("", 1)]
    caption = "Shape of the pricing kernel and test of monotonicity"
    return Table(frame, caption, note, header, rows, "lrrrcrrrrrrr", column_groups, level, font_size="footnotesize")


@register_table(
    "bets",
    "densities",
    "Prices and expected payoffs of three digital options.",
    inputs=("about",),
    horizon_inputs=("bets",),
)
def tabulate_digital_options(bets: dict[str, pd.DataFrame], about: MarketMetadata) -> Table:
    """Tabulate the mean price, expected value and payoff of three digital options at each horizon."""
    frame = concat_horizons(bets)
    labels = {"crash": "Large negative return", "stay_put": "Small return", "spike": "Large positive return"}
    formats = {"lower": "1%", "upper": "1%", "price": "4+", "expected": "4+", "paid": "4+", "premium": "4"}
    rows: list[Row] = []
    for horizon, group in frame.groupby("horizon", sort=False):
        rows.append(Panel(format_horizon_label(str(horizon))))
        rows += [[labels[option], *make_cells(i, formats)] for i, option in group["bet"].items()]
    probability = "discounted probability" if about.undiscounted_days < about.days else "probability"
    note = (
        "Each digital option pays 1 if the log return over the horizon lies in the stated range. Its price is the "
        f"{probability} of that event under the risk-neutral density, and its expected payoff is that under each "
        "day's calibrated density, so their ratio can differ from what the full-sample pricing kernel implies. "
        "The premium is the price minus the expected payoff, not the realised one. Entries are means over "
        "the days that have a physical density and an outcome."
    )
    if about.undiscounted_days < about.days:
        note += " Realised payoffs are also discounted."
    header = ["Event", "From", "To", "Price", "Expected", "Realised", "Premium"]
    column_groups = [("", 1), ("Log return", 2), ("", 1), ("Payoff", 2), ("", 1)]
    return Table(frame, "Prices and payoffs of digital options", note, header, rows, column_groups=column_groups)


@register_table(
    "kernel_regimes",
    "densities",
    "A test of equal pricing kernels in the two volatility regimes.",
    horizon_inputs=("regimes",),
    settings=("inference.level",),
)
def tabulate_regimes(regimes: dict[str, pd.DataFrame], level: float) -> Table:
    """Tabulate the normal scores in each volatility regime, and the test of equal pricing kernels."""
    frame = concat_horizons(regimes)
    formats = {"days": "0", "volatility": "1", "mean": "2", "sd": "2"}
    rows: list[Row] = []
    for horizon, group in frame.groupby("horizon", sort=False):
        rows.append(Panel(format_horizon_label(str(horizon))))
        for i, regime in group["regime"].items():
            test_cells = make_cells(i, {"statistic": "2", "p_value": "p"})
            rows.append(
                [REGIME_LABELS[regime], *make_cells(i, formats), *(test_cells if regime == "wild" else [""] * 2)]
            )
    note = (
        "A day is in the high-volatility regime if its at-the-money implied volatility exceeds the sample median. "
        "Volatility is the regime's mean of that variable, in percent per year. The $F$ statistic tests the null "
        "hypothesis that both regimes have the same pricing kernel. It compares the location, dispersion, skewness "
        "and kurtosis of their normal scores, and allows for overlapping outcomes. "
        f"{describe_significance_mark(level)}"
    )
    if frame["p_value"].isna().any():
        note += " The test is omitted where there are too few outcomes."
    header = ["Regime", "Days", "Volatility", "Mean", "SD", "$F$", "$p$"]
    column_groups = [("", 3), ("Normal scores", 2), ("Equal kernels", 2)]
    caption = "Normal scores in the low- and high-volatility regimes"
    return Table(frame, caption, note, header, rows, column_groups=column_groups, significance_level=level)


@register_table(
    "variance_premium",
    "densities",
    "The variance risk premium, realised and under each calibration.",
    horizon_inputs=("premium",),
    settings=("calibration.method",),
)
def tabulate_variance_premium(premium: dict[str, pd.DataFrame], method: str) -> Table:
    """Tabulate the variance risk premium by horizon, measure and volatility regime."""
    frame = concat_horizons(premium)
    labels = {"risk_neutral_whole": "Risk-neutral", "realised": "Realised", "risk_neutral": "Risk-neutral"}
    labels |= {name: get_calibration_label(name) for name in CALIBRATIONS}
    rows: list[Row] = []
    for (horizon, measure), group in frame.groupby(["horizon", "measure"], sort=False):
        if measure == "risk_neutral_whole":
            rows.append(Panel(f"{horizon}-day horizon: realised, with untruncated variances"))
        elif measure == "risk_neutral":
            truncation = describe_truncation(group["support"].max())
            rows.append(Panel(f"{horizon}-day horizon: by calibration, with variances {truncation}"))
        premium_cells = [make_cells(i, {"premium": "1", "se": "(1)"}) for i in group.index]
        premium_cells.insert(1, make_cells(group.index[0], {"median_premium": "1"}))
        rows.append(
            [labels[str(measure)], Cell(group.index[0], "volatility", "1"), *[*cells for cells in premium_cells]]
        )
    realized = frame[(frame["regime"] == "all") & (frame["measure"] == "realised")]
    day_counts = ", ".join(
        f"{day_count:,} at the {horizon}-day horizon" for horizon, day_count in realized[["horizon", "days"]].to_numpy()
    )
    note = (
        "The variance risk premium is the risk-neutral variance minus the realised or physical variance of the row, "
        "in annualised squared percentage points. Realised variance is the sum of squared daily returns over the "
        "horizon. Volatility is the mean in percent per year. The sample consists of the days that have a physical "
        f"density and a complete realised variance ({day_counts}), and the regimes divide it at the median "
        "at-the-money implied volatility. Standard "
        "errors (SE) allow for overlapping outcomes but not for the estimation error of the calibration. The "
        "untruncated risk-neutral variance holds implied volatility constant beyond the outermost quoted strikes. The "
        f"mean premium is a mean of variances, not a difference of squared mean volatilities. "
        f"{describe_main_calibration(method)} {UNTESTED_NOTE}"
    )
    unconverged = frame[(frame["regime"] == "all") & (frame["unconverged"] > 0)]
    for horizon, measure, day_count in unconverged[["horizon", "measure", "unconverged"]].to_numpy():
        note += f" At {horizon} days, the {labels[measure].lower()} calibration did not converge on {day_count:,} days,"
        note += " which are excluded from its row."
    header = ["", "Volatility", "Mean", "SE", "Median", *["Mean", "SE"] * 2]
    column_groups = [("", 2), ("Premium, all days", 3), *((label, 2) for label in REGIME_LABELS.values())]
    return Table(frame, "The variance risk premium", note, header, rows, column_groups=column_groups)
