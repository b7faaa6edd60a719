"""The figure of `oilkernel day`."""

import math
from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from oilkernel.exhibits.style import (
    BLACK,
    DASH_PATTERNS,
    FIGURE_WIDTH,
    KERNEL_COLOR,
    PHYSICAL_COLOR,
    RISK_NEUTRAL_COLOR,
    add_panel_titles,
    add_reference_line,
    use_figure_style,
)
from oilkernel.exhibits.topics.surfaces import draw_smile, format_smile_title

MAX_PLOTTED_EXPIRIES = 4
ROW_HEIGHT, TOP_MARGIN, BOTTOM_MARGIN = 2.1, 0.45, 0.75  # inches
MODEL_STYLES: list[dict[str, Any]] = [
    {"color": RISK_NEUTRAL_COLOR},
    *({"color": BLACK, "linestyle": pattern, "linewidth": 0.9} for pattern in DASH_PATTERNS[1:]),
]
"""The surface models' lines nearly coincide, so only the main model has the risk-neutral colour."""


@use_figure_style
def plot_single_day(smiles: dict[str, pd.DataFrame], densities: dict[str, dict[int, pd.DataFrame]]) -> Figure:
    """Plot each horizon's density, and its pricing kernel if any, above up to MAX_PLOTTED_EXPIRIES smiles.

    Both arguments are keyed by surface model, with the main model first.
    """
    main_model, *other_models = smiles
    horizons, expiries = list(densities[main_model]), smiles[main_model]["days"].unique()
    smile_count = min(len(expiries), MAX_PLOTTED_EXPIRIES)
    expiries = expiries[[round(i * (len(expiries) - 1) / max(smile_count - 1, 1)) for i in range(smile_count)]]
    # The smiles start on a new row, unless there is only one density and one smile.
    physical = {horizon: frame for horizon, frame in densities[main_model].items() if "physical" in frame}
    panel_count = len(horizons) + len(physical)
    first_smile_index = 1 if panel_count == smile_count == 1 else 2 * math.ceil(panel_count / 2)
    row_count = math.ceil((first_smile_index + smile_count) / 2)
    height = ROW_HEIGHT * row_count + TOP_MARGIN
    # The margins are fixed, because an automatic layout would take as long as the drawing.
    figure = Figure(figsize=(FIGURE_WIDTH, height))
    top, bottom = 1 - TOP_MARGIN / height, BOTTOM_MARGIN / height
    grid = figure.add_gridspec(row_count, 2, left=0.105, right=0.98, top=top, bottom=bottom, wspace=0.28, hspace=0.55)
    titles = []
    for index, horizon in enumerate(horizons):
        axes = figure.add_subplot(grid[index])
        for frames, style in zip(densities.values(), cycle(MODEL_STYLES)):
            curve = frames[horizon]
            axes.plot(100 * curve["log_return"], curve["risk_neutral"] / 100, **style)
        if (frame := physical.get(horizon)) is not None:
            physical_lines = axes.plot(100 * frame["log_return"], frame["physical"] / 100, "-.", color=PHYSICAL_COLOR)
        titles.append(f"{'Densities' if horizon in physical else 'Risk-neutral density'} at {horizon} days")
        axes.set(xlabel="Log return (%)", ylabel="Density (per % point)", ylim=(0, None))
    for index, (horizon, frame) in enumerate(physical.items(), start=len(horizons)):
        axes = figure.add_subplot(grid[index])
        axes.plot(100 * frame["log_return"], frame["kernel"], color=KERNEL_COLOR)
        add_reference_line(axes, 1)
        titles.append(f"Pricing kernel at {horizon} days")
        axes.set(xlabel="Log return (%)", ylabel="Pricing kernel")
    for index, days in enumerate(expiries, start=first_smile_index):
        axes = figure.add_subplot(grid[index])
        quotes = {model: frame[frame["days"] == days] for model, frame in smiles.items()}
        draw_smile(axes, quotes[main_model], main_model)
        titles.append(format_smile_title(quotes[main_model]))
        for model, style in zip(other_models, cycle(MODEL_STYLES[1:])):
            axes.plot(quotes[model]["moneyness"], quotes[model]["fitted"], label=model, **style)
        axes.set(xlabel="Strike / forward", ylabel="Implied volatility (%)")
    for axes in figure.axes:
        axes.locator_params(nbins=4)
    add_panel_titles(figure.axes, titles)
    handles, labels = axes.get_legend_handles_labels()
    if physical:
        handles, labels = [*handles, *physical_lines], [*labels, "Physical"]
    figure.legend(handles, labels, loc="lower center", ncols=5)
    return figure
