"""Marks of the user's events on time-series figures."""

lazy import pandas as pd
lazy from matplotlib.dates import date2num
lazy from matplotlib.figure import Figure

from oilkernel.exhibits.style import BLACK, GREY, use_figure_style

MAX_LABELLED_EVENTS, MAX_LABEL_LENGTH = 25, 24
MIN_LABEL_SPACING = 0.018  # of the axes' width
LABEL_BOX = {"facecolor": "white", "alpha": 0.6, "linewidth": 0, "pad": 0}


@use_figure_style
def mark_events(figure: Figure, events: pd.DataFrame) -> None:
    """Draw a line at each event on every date axis, with labels on the first unless over `MAX_LABELLED_EVENTS`."""
    date_panels = [axes for axes in figure.axes if "Date" in type(axes.xaxis.get_converter()).__name__]
    positions = pd.Series(date2num(events["date"].to_numpy()), events["label"].to_numpy())  # type: ignore[no-untyped-call]
    for axes in date_panels:
        low, high = axes.get_xlim()
        visible, transform = positions[positions.between(low, high)], axes.get_xaxis_transform()
        axes.vlines(visible, 0, 1, transform=transform, colors=GREY, linewidths=0.6, linestyles=":", zorder=1)
        axes.set_xlim(low, high)
        if axes is not date_panels[0] or len(visible) > MAX_LABELLED_EVENTS:
            continue
        axes.set_zorder(1)  # a long label can extend over the panel below
        next_position = low
        for label, position in zip(visible.index, visible.to_numpy(float).tolist(), strict=True):
            if position >= next_position:  # a closer label would overlap the previous one
                text = shorten_label(str(label), MAX_LABEL_LENGTH)
                options = {"rotation": 90, "ha": "right", "va": "top", "fontsize": 6.5, "bbox": LABEL_BOX}
                axes.text(position, 1, text, options, transform=transform, color=BLACK, in_layout=False)
                next_position = position + MIN_LABEL_SPACING * (high - low)


def shorten_label(label: str, max_length: int) -> str:
    """Return `label`, truncated with an ellipsis if it is longer than `max_length`."""
    return label if len(label) <= max_length else f"{label[: max_length - 3]}..."
