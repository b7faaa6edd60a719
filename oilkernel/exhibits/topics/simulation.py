"""Results against a known truth: recovery of the simulated market's values, and the Monte Carlo study."""

lazy import pandas as pd
lazy from matplotlib.figure import Figure

from oilkernel.core.specification import MOMENT_LABELS
from oilkernel.exhibits.labels import MOMENT_AXIS_LABELS, format_horizon_label, get_calibration_label
from oilkernel.exhibits.registry import register_figure, register_table
from oilkernel.exhibits.scales import compress_outliers
from oilkernel.exhibits.style import (
    KERNEL_COLOR,
    PHYSICAL_COLOR,
    RISK_NEUTRAL_COLOR,
    TRUE_VALUE_COLOR,
    add_legend_below,
    add_panel_titles,
    create_subplots,
    format_date_axis,
    set_plain_log_ticks,
)
lazy from oilkernel.density.calibrations.registry import CALIBRATIONS
lazy from oilkernel.density.moments import describe_moment_truncation
lazy from oilkernel.exhibits.table import Panel, Row, Table, concat_horizons, make_cells
lazy from oilkernel.studies.recovery_statistics import summarize_calibration_errors, summarize_recovery_errors

SAMPLE_LABELS = frozendict(this="This sample", independent="Independent samples")
PROCEDURE_LABELS = frozendict(
    {
        "Daily lead (H1)": "Log-score differential on all days (H1)",
        "Seeing a W in the kernel": "Classification of the pricing kernel as a W",
        "Calm against wild kernel": "Equal pricing kernels in the volatility regimes",
    }
)


@register_table(
    "recovery_errors", "moments", "Errors against the simulated truth.", horizon_inputs=("recovered", "kernel_errors")
)
def tabulate_recovery(recovered: dict[str, pd.DataFrame], kernel_errors: dict[str, pd.DataFrame]) -> Table:
    """Tabulate the errors of the risk-neutral moments and the pricing kernel at each horizon."""
    frame = summarize_recovery_errors(recovered, kernel_errors)
    labels = {(moment, "this"): f"Risk-neutral {label.lower()}" for moment, label in MOMENT_LABELS.items()}
    labels |= {("kernel", sample): f"Log pricing kernel, {label.lower()}" for sample, label in SAMPLE_LABELS.items()}
    formats = {"size": "0", "error": "3", "bias": "3", "correlation": "3"}
    rows: list[Row] = []
    for horizon, group in frame.groupby("horizon", sort=False):
        rows.append(Panel(format_horizon_label(str(horizon))))
        for i, quantity, sample in group[["quantity", "sample"]].itertuples():
            rows.append([labels[quantity, sample], *make_cells(i, formats)])
    note = (
        "Bias is the mean and RMSE the root mean square of the estimate minus the true value. The moments are "
        f"{describe_moment_truncation(next(iter(recovered.values())))}, and volatility is in percent per year. The "
        "RMSE of the log pricing kernel is taken over normal scores between $-2$ and 2. For the independent "
        "samples, we simulate the same market again, compute the PITs from its true risk-neutral densities, and pool "
        "simulations to reach the number of days shown; their RMSE is a mean across samples."
    )
    header = ["", "Days", "RMSE", "Bias", "Correlation"]
    return Table(
        frame, "Estimation errors of the moments and the pricing kernel", note, header, rows, allow_page_breaks=True
    )


@register_figure(
    "recovery_{horizon}",
    "moments",
    "Estimates against the simulated truth at {horizon} days.",
    rule_name="recovery_figure",
    inputs=("recovered", "kernel_errors"),
    caption="Estimated and true values at the << horizon >>-day horizon. Panels (a) to (c) compare the risk-neutral "
    "moments, with one point per day and the 45-degree line. Panel (d) shows the root mean squared error (RMSE) of "
    "the log pricing kernel as a function of the sample size, in this sample and on average in independent "
    "simulations of the same market.",
)
def plot_recovery(recovered: pd.DataFrame, kernel_errors: pd.DataFrame) -> Figure:
    """Plot fitted against true risk-neutral moments, and the pricing kernel's error by sample size."""
    figure, (*moment_panels, kernel_axes) = create_subplots(2, 2, 4.1)
    x_label = f"True value, {describe_moment_truncation(recovered)}"
    for axes, moment in zip(moment_panels, MOMENT_AXIS_LABELS, strict=True):
        values = recovered[recovered["moment"] == moment]
        axes.axline(
            (values["true"].mean(),) * 2, slope=1, color=TRUE_VALUE_COLOR, linestyle="--", linewidth=0.8, zorder=3
        )
        axes.plot(values["true"], values["fitted"], ".", color=RISK_NEUTRAL_COLOR, markersize=1.5, rasterized=True)
        axes.set(xlabel=x_label, ylabel="Estimate")
    samples = kernel_errors.groupby("sample", sort=False)
    for (sample, errors), pattern in zip(samples, ["o-", "s:"], strict=False):
        label = SAMPLE_LABELS[str(sample)]
        kernel_axes.plot(errors["scores"], errors["error"], pattern, color=KERNEL_COLOR, markersize=3.5, label=label)
    kernel_axes.set(xlabel="Sample size (days, log scale)", ylabel="RMSE", xscale="log", ylim=(0, None))
    set_plain_log_ticks(kernel_axes.xaxis)
    kernel_axes.legend()
    add_panel_titles(figure.axes, [*MOMENT_AXIS_LABELS.values(), "Log pricing kernel"])
    return figure


@register_table(
    "recovery_methods",
    "densities",
    "Each calibration's physical moments against the true ones.",
    horizon_inputs=("recovered_physical",),
)
def tabulate_calibration_recovery(recovered_physical: dict[str, pd.DataFrame]) -> Table:
    """Tabulate the bias and RMSE of the physical moments under each calibration."""
    moments = concat_horizons(recovered_physical)
    frame = summarize_calibration_errors(moments)
    formats = {"days": "0"} | {f"{moment}_{name}": "2" for moment in MOMENT_LABELS for name in ("bias", "error")}
    labels = {name: get_calibration_label(name) for name in CALIBRATIONS}
    labels["risk_neutral"] = "None (risk-neutral)"
    rows: list[Row] = []
    for horizon, group in frame.groupby("horizon", sort=False):
        rows.append(Panel(format_horizon_label(str(horizon))))
        rows += [[labels[method], *make_cells(i, formats)] for i, method in group["method"].items()]
    note = (
        "Bias is the mean and RMSE the root mean square of the estimate minus the true value, over the days on which "
        f"the calibration is available and converged. The moments are {describe_moment_truncation(moments)}, and "
        "volatility is in percent per year. The true physical moments are approximate: we take those of the "
        "simulated market's Heston--Kou model without its risk premium, and shift them by a constant to match a long "
        "simulation. Like the "
        "option prices, they do not anticipate the simulated crash."
    )
    column_groups = [("", 2), *((label, 2) for label in MOMENT_LABELS.values())]
    header = ["Calibration", "Days", *["Bias", "RMSE"] * len(MOMENT_LABELS)]
    caption = "Estimation errors of the physical moments by calibration"
    return Table(frame, caption, note, header, rows, column_groups=column_groups, allow_page_breaks=True)


@register_figure(
    "recovery_series",
    "densities",
    "Each calibration's errors over time, at the main horizon.",
    inputs=("recovered_physical",),
    marks_events=True,
    caption="Estimated and true << truncation >> physical skewness (left) and kurtosis (right) of the << horizon "
    ">>-day log return. Each row shows one calibration.",
)
def plot_recovery_series(recovered_physical: pd.DataFrame) -> Figure:
    """Plot the estimated and true physical skewness and kurtosis, with a row for each calibration."""
    estimates = recovered_physical[recovered_physical["method"] != "risk_neutral"]
    methods = estimates.groupby("method", sort=False)
    figure, panels = create_subplots(len(methods), 2, 0.6 + 1.05 * len(methods), sharex=True, sharey="col")
    titles = []
    for row, (method, group) in enumerate(methods):
        for axes, moment in zip(panels[2 * row :], ["skew", "kurt"], strict=False):
            values = group[group["moment"] == moment]
            axes.plot(values["date"], values["true"], color=TRUE_VALUE_COLOR, linewidth=0.8, label="True value")
            axes.plot(values["date"], values["fitted"], color=PHYSICAL_COLOR, linewidth=0.45, label="Estimate")
            compress_outliers(axes, estimates.loc[estimates["moment"] == moment, ["true", "fitted"]])
            titles.append(f"{get_calibration_label(str(method))}: {MOMENT_LABELS[moment].lower()}")
    format_date_axis(panels[0], max_tick_count=5)
    add_panel_titles(panels, titles)
    add_legend_below(figure, panels[:2])
    return figure


@register_table(
    "simulation_study",
    "simulation_study",
    "Size and power of the tests, and coverage of the bands.",
    rule_name="simulation_study_table",
    inputs=("rates",),
    always_simulated=True,
)
def tabulate_rejection_rates(rates: pd.DataFrame) -> Table:
    """Tabulate the Monte Carlo size, power and coverage of each procedure."""
    formats = {"samples": "0", "rate": "1%", "se": "(1%)"}
    rows: list[Row] = []
    for procedure, group in rates.groupby("procedure", sort=False):
        rows.append(Panel(PROCEDURE_LABELS.get(str(procedure), str(procedure))))
        rows += [[case["truth"], case["measure"], *make_cells(i, formats)] for i, case in group.iterrows()]
    note = (
        "Each simulated sample has 3,150 days or 136 non-overlapping forecasts. Tests are at the 5\\% level, and "
        "confidence bands at 95\\%. Size is the rejection rate when the null hypothesis is true, and power the "
        "rejection rate when it is false. Coverage is the rate at which a band contains the true value. SE is the "
        "Monte Carlo standard error."
    )
    header = ["Data-generating process", "Measure", "Samples", "Rate", "SE"]
    return Table(rates, "Size, power and coverage", note, header, rows, "llrrr", allow_page_breaks=True)
