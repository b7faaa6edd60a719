"""The smiles, densities and pricing kernels of one or more days, on shared axes."""

from collections.abc import Sequence
from itertools import cycle

import pandas as pd
from matplotlib.figure import Figure

from oilkernel.density.single_day import DayDensities
from oilkernel.exhibits.style import (
    DASH_PATTERNS,
    KERNEL_COLOR,
    PHYSICAL_COLOR,
    RISK_NEUTRAL_COLOR,
    add_panel_titles,
    create_subplots,
    format_kernel_axis,
)


def plot_days(days: Sequence[DayDensities]) -> Figure:
    """Plot each day's densities, its pricing kernel if any day has one, and its smile at the horizon."""
    frames, has_kernel = [day.to_frame() for day in days], any(day.has_physical for day in days)
    figure, panels = create_subplots(1, 2 + has_kernel, 2.7, sharex=True)
    density_axes, kernel_axes, smile_axes = panels[0], panels[1], panels[-1]
    for day, frame, pattern in zip(days, frames, cycle(DASH_PATTERNS)):
        x, label = 100 * frame["log_return"], f"{day.date:%Y-%m-%d}, {day.horizon} days"
        density_axes.plot(
            x, frame["risk_neutral"] / 100, pattern, color=RISK_NEUTRAL_COLOR, label=f"Risk-neutral, {label}"
        )
        smile_axes.plot(x, 100 * day.compute_implied_volatility(frame["log_return"]), pattern, color=RISK_NEUTRAL_COLOR)
        if day.has_physical:
            density_axes.plot(x, frame["physical"] / 100, pattern, color=PHYSICAL_COLOR, label=f"Physical, {label}")
            kernel_axes.plot(x, frame["kernel"], pattern, color=KERNEL_COLOR)
    density_axes.set(ylabel="Density (per % point)", ylim=(0, None))
    smile_axes.set_ylabel("Implied volatility (%)")
    if has_kernel:
        format_kernel_axis(kernel_axes, pd.concat(frames)["kernel"])
    for axes in panels:
        axes.set_xlabel("Log return (%)")
    add_panel_titles(panels, ["Densities", *["Pricing kernel"] * has_kernel, "Volatility smile"])
    figure.legend(loc="outside lower center", ncols=2)
    return figure
