"""Axes' ticks and labels that are computed once, for a figure that is finished and about to be saved.

Matplotlib keeps five artists for each tick, and locates, formats and measures them again in each pass of the layout
and for each file format. That is over a third of the time of a typical figure.
"""

from collections import defaultdict

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axis import Axis, XAxis
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import Bbox, ScaledTranslation


def freeze_axes(figure: Figure, renderer: RendererBase) -> None:
    """Replace each supported axis of `figure` by a `StaticAxis`, and align the labels in each row and column."""
    groups = defaultdict[object, list[StaticAxis]](list)
    for axes in figure.axes:
        for spine in axes.spines.values():
            spine.set_in_layout(False)  # measuring a spine recomputes its ticks
        if (cell := axes.get_subplotspec()) is None or not axes.axison:
            continue
        for axis, edge in [(axes.xaxis, cell.rowspan.stop), (axes.yaxis, cell.colspan.start)]:
            locations = axis.get_majorticklocs()
            texts = axis.get_major_formatter().format_ticks(list(locations))  # also updates the offset text
            if _is_supported(axis):
                static_axis = StaticAxis(axis, locations, texts, renderer)
                axes.add_artist(static_axis)
                axis.set_visible(False)
                if axis.get_label_text():
                    groups[cell.get_gridspec(), type(axis), edge].append(static_axis)
    for group in groups.values():
        distance = max(static_axis.depth for static_axis in group)
        for static_axis in group:
            static_axis.position_label(distance, renderer)


def _is_supported(axis: Axis) -> bool:
    """Return whether `axis` has only major ticks and a label at the bottom or left: no grid and no offset text."""
    return (
        axis.get_visible()
        and axis.get_label_position() in {"bottom", "left"}
        and not axis.get_major_formatter().get_offset()
        and not axis.majorTicks[0].gridline.get_visible()
        and not len(axis.get_minorticklocs())
    )


class StaticAxis(Artist):
    """The tick marks, tick labels and label of an axis, drawn with the axis's own artists as templates."""

    def __init__(self, axis: Axis, locations: np.ndarray, texts: list[str], renderer: RendererBase) -> None:
        super().__init__()
        self.set(clip_on=False, zorder=axis.get_zorder())
        self._axis, self._along = axis, 0 if isinstance(axis, XAxis) else 1
        low, high = sorted(axis.get_view_interval())
        tolerance = 1e-10 * (high - low)
        indices = np.flatnonzero((locations >= low - tolerance) & (locations <= high + tolerance))
        ticks = axis.majorTicks  # several only if they were styled individually
        self._marks = [line for line in (ticks[0].tick1line, ticks[0].tick2line) if line.get_visible()]
        for line in self._marks:
            points = np.repeat(np.asarray(line.get_xydata()), len(indices), axis=0)
            points[:, self._along] = locations[indices]
            line.set_data(*points.T)
        self._tick_labels = [
            (template, locations[index], texts[index])
            for index in indices
            for tick in [ticks[min(int(index), len(ticks) - 1)]]
            for template in (tick.label1, tick.label2)
            if template.get_visible() and texts[index]
        ]
        # In pixels, from each tick label's anchor to its lower left and upper right corners.
        boxes = [self._prepare_text(*label).get_window_extent(renderer).get_points() for label in self._tick_labels]
        self._corners = np.reshape(boxes, (-1, 2, 2)) - self._compute_anchors()
        across, edge = 1 - self._along, axis.axes.bbox.min[1 - self._along]
        self.depth: float = max([0, *(edge - box[0, across] for box in boxes)])
        """How far the tick labels extend from the bottom or left edge of the axes, in pixels."""

    def position_label(self, distance: float, renderer: RendererBase) -> None:
        """Put the axis label its usual padding beyond `distance` pixels from the edge of the axes."""
        axes, label = self._axis.axes, self._axis.label
        inches = -(distance / axes.figure.dpi + self._axis.labelpad / 72)
        offset, position = ((inches, 0), (0, 0.5)) if self._along else ((0, inches), (0.5, 0))
        label.set_transform(axes.transAxes + ScaledTranslation(offset[0], offset[1], axes.figure.dpi_scale_trans))
        label.set_position(position)
        across = 1 - self._along
        self.depth = axes.bbox.min[across] - label.get_window_extent(renderer).min[across]

    def get_tightbbox(self, renderer: RendererBase | None = None) -> Bbox:
        corners = self._axis.axes.bbox.get_points().copy()
        corners[0, 1 - self._along] -= self.depth
        points = np.vstack([corners, *(self._compute_anchors() + self._corners)])
        return Bbox([points.min(axis=0), points.max(axis=0)])

    def draw(self, renderer: RendererBase) -> None:
        for line in self._marks:
            line.draw(renderer)
        for label in self._tick_labels:
            self._prepare_text(*label).draw(renderer)
        self._axis.label.draw(renderer)

    def _prepare_text(self, template: Text, location: float, text: str) -> Text:
        (template.set_y if self._along else template.set_x)(location)
        template.set_text(text)
        return template

    def _compute_anchors(self) -> np.ndarray:
        """Return the tick labels' positions in pixels, with the shape (label count, 1, 2)."""
        templates = (self._prepare_text(*label) for label in self._tick_labels)
        return np.reshape([text.get_transform().transform(text.get_position()) for text in templates], (-1, 1, 2))
