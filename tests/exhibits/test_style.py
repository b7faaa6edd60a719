"""Tests of the figures' style and file output."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from oilkernel.exhibits.static_axis import freeze_axes
from oilkernel.exhibits.style import add_panel_titles, create_subplots, render_figure, use_figure_style


def create_example_figure():
    """Return a figure with an inverted axis, a log axis, ticks on top, a grid and a date axis with offset text."""
    figure, panels = create_subplots(1, 3, 2)
    panels[0].set(xlim=(3, -3), ylim=(0, 1500), xlabel="Return", ylabel="Two\nlines")
    panels[0].locator_params(nbins=3)  # by default the count depends on the size, which the layout changes
    panels[1].set(yscale="log", ylim=(1, 50), ylabel="Minor ticks")
    panels[1].set_xticks([0.2, 0.8], ["first", "second"], rotation=45)
    panels[1].tick_params(top=True, labeltop=True, labelbottom=False)
    panels[2].plot(pd.date_range("2020-03-02", periods=4), range(4))
    panels[2].locator_params(axis="y", nbins=3)
    panels[2].grid(axis="y")
    return figure


@pytest.mark.slow
@use_figure_style
def test_frozen_axes_match_matplotlib_in_layout_and_pixels():
    expected, actual = FigureCanvasAgg(create_example_figure()), FigureCanvasAgg(create_example_figure())
    expected.draw()
    freeze_axes(actual.figure, actual.get_renderer())
    actual.draw()
    visibility = [(axes.xaxis.get_visible(), axes.yaxis.get_visible()) for axes in actual.figure.axes]
    assert visibility == [(False, False), (False, True), (True, True)]
    np.testing.assert_allclose(np.asarray(actual.buffer_rgba(), int), np.asarray(expected.buffer_rgba()), atol=16)


@pytest.mark.slow
def test_render_figure_is_reproducible_and_embeds_report_font():
    first, second = (render_figure(use_figure_style(create_example_figure)(), "name", True) for _ in range(2))
    assert first == second
    assert b"LMRoman10-Regular" in first[0]


def test_add_panel_titles_letters_only_several_panels():
    _, panels = create_subplots(1, 2, 2)
    add_panel_titles(panels, ["First"])
    assert [axes.get_title("left") for axes in panels] == ["(a) First", "(b)"]
    add_panel_titles(panels[:1], ["First"])
    assert panels[0].get_title("left") == "First"
