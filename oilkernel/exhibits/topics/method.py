"""Figures that illustrate the method with the run's own data."""

lazy import numpy as np
lazy import pandas as pd
lazy from matplotlib.figure import Figure
lazy from scipy.special import ndtr

from oilkernel.exhibits.registry import register_figure
from oilkernel.exhibits.style import (
    BLACK,
    GREY,
    KERNEL_COLOR,
    PHYSICAL_COLOR,
    RISK_NEUTRAL_COLOR,
    add_legend_below,
    add_panel_titles,
    create_subplots,
    format_kernel_axis,
)
lazy from oilkernel.density.kde import compute_normal_log_pdf

EXAMPLE_QUANTILE = 0.9


@register_figure(
    "method_butterfly",
    "densities",
    "From butterfly spreads to the risk-neutral density.",
    inputs=("densities",),
    caption="From option prices to the risk-neutral density. A butterfly spread buys one call at each of two outer "
    "strikes and sells two calls at the middle strike; the dots in panel (a) mark such strikes on the last day's "
    "fitted call prices. The spread pays off only near the middle strike (b). Its price divided by the squared "
    "strike spacing (dots) converges to the risk-neutral density (line) as the spacing shrinks (c). Prices are "
    "relative to the underlying's close.",
)
def plot_butterfly(densities: pd.DataFrame) -> Figure:
    """Illustrate how butterfly spreads approximate the risk-neutral density."""
    figure, (call_axes, payoff_axes, density_axes) = create_subplots(1, 3, 2.1)
    strikes, wing_width = np.exp(densities["log_return"]), densities["wing"].iloc[0]
    leg_strikes = strikes.iloc[len(strikes) // 2] + wing_width * np.array([-1, 0, 1])
    call_axes.plot(strikes, densities["call"], color=RISK_NEUTRAL_COLOR)
    call_axes.plot(leg_strikes, np.interp(leg_strikes, strikes, densities["call"]), "o", color=BLACK, markersize=3.5)
    call_axes.set(xlabel="Strike / close", ylabel="Call price / close")
    payoff_axes.plot([strikes.min(), *leg_strikes, strikes.max()], [0, 0, wing_width, 0, 0], color=BLACK)
    payoff_axes.set(xlabel="Terminal price / close", ylabel="Payoff / close")
    density_axes.plot(100 * densities["log_return"], densities["risk_neutral"] / 100, color=RISK_NEUTRAL_COLOR)
    subsample = densities.iloc[::25]
    density_axes.plot(100 * subsample["log_return"], subsample["butterfly"] / 100, "o", color=BLACK, markersize=3)
    density_axes.set(xlabel="Log return (%)", ylabel="Density (per % point)")
    add_panel_titles(figure.axes, ["Call prices", "Butterfly payoff", "Risk-neutral density"])
    return figure


@register_figure(
    "method_kernel",
    "densities",
    "From past PITs to the pricing kernel.",
    inputs=("scores", "kernel"),
    caption="From past outcomes to the pricing kernel. The probability integral transform (PIT) of an outcome is the "
    "risk-neutral probability of a lower return. The PITs would be uniformly distributed if the risk-neutral and "
    "physical densities were equal (a). Their normal scores would then have the standard normal density (b). The "
    "pricing kernel is the standard normal density divided by the estimated density of the scores (c, logarithmic "
    "scale).",
)
def plot_pits_to_kernel(scores: pd.DataFrame, kernel: pd.DataFrame) -> Figure:
    """Illustrate how the distribution of past PITs gives the pricing kernel."""
    figure, (pit_axes, density_axes, kernel_axes) = create_subplots(1, 3, 2.3)
    z, pits = kernel["score"], ndtr(scores["score"].dropna())
    pit_axes.stairs(*np.histogram(pits, 10, (0, 1), density=True), color=PHYSICAL_COLOR, alpha=0.5, fill=True)
    pit_axes.axhline(1, color=RISK_NEUTRAL_COLOR)
    pit_axes.set(xlabel="PIT", ylabel="Density")
    density_axes.plot(z, np.exp(compute_normal_log_pdf(z)), label="Risk-neutral", color=RISK_NEUTRAL_COLOR)
    density_axes.plot(z, kernel["score_density"], "--", label="Physical (estimated)", color=PHYSICAL_COLOR)
    density_axes.set(xlabel="Normal score", ylabel="Density", ylim=(0, None))
    kernel_axes.plot(z, kernel["kernel"], color=KERNEL_COLOR, label="Pricing kernel")
    format_kernel_axis(kernel_axes, kernel["kernel"])
    kernel_axes.set_xlabel("Normal score")
    add_panel_titles(figure.axes, ["PITs of the outcomes", "Normal scores", "Ratio of the densities"])
    add_legend_below(figure, figure.axes)
    return figure


@register_figure(
    "method_check_loss",
    "regressions",
    "From the check loss to a quantile.",
    inputs=("design",),
    caption="From the check loss to a quantile. At the quantile level 0.9, a positive residual is penalised nine "
    "times as heavily as a negative one (a). The value that minimises the mean loss (b, dashed line) therefore has "
    "90\\% of the observations below it (c, which omits the highest 2\\%). A quantile regression lets this value "
    "depend on explanatory variables.",
)
def plot_check_loss(design: pd.DataFrame) -> Figure:
    """Illustrate how minimising the check loss gives a quantile of volatility."""
    figure, (loss_axes, objective_axes, histogram_axes) = create_subplots(1, 3, 2.1)
    values = design["vol_0"].to_numpy()
    low, minimizer, high = np.quantile(values, [0.01, EXAMPLE_QUANTILE, 0.98])
    candidates, errors = np.linspace(low, high, 200), np.array([-10, 0, 10])
    loss_axes.plot(errors, _compute_check_loss(errors), color=BLACK)
    loss_axes.set(xlabel="Residual (% points)", ylabel="Check loss")
    objective_axes.plot(candidates, _compute_check_loss(values - candidates[:, None]).mean(axis=1), color=BLACK)
    objective_axes.set(xlabel="Candidate volatility (%)", ylabel="Mean check loss")
    histogram_axes.stairs(*np.histogram(values, 25, (values.min(), candidates[-1])), color=GREY, fill=True)
    histogram_axes.set(xlabel="Volatility (%)", ylabel="Number of days")
    for axes in (objective_axes, histogram_axes):
        axes.axvline(minimizer, color=BLACK, linestyle="--", linewidth=0.9)
    add_panel_titles(figure.axes, ["Loss function", "Objective function", "Distribution of volatility"])
    return figure


def _compute_check_loss(errors: np.ndarray) -> np.ndarray:
    weights = EXAMPLE_QUANTILE - (errors < 0)
    return np.asarray(errors * weights)
