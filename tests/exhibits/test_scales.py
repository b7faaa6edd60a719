"""Tests of the scales that keep extreme values visible."""

import numpy as np
import pandas as pd
import pytest

from oilkernel.exhibits.scales import COMPRESSED_SCALE_LABEL, compress_outliers
from oilkernel.exhibits.style import create_subplots
from oilkernel.exhibits.topics.densities import plot_kernel

USUAL_VALUES = np.linspace(20, 60, 500)


def compute_relative_heights(axes, values):
    """Return the positions of `values` on the y-axis: 0 at the bottom and 1 at the top."""
    return (axes.transData - axes.transAxes).transform(np.column_stack([np.zeros(len(values)), values]))[:, 1]


@pytest.mark.parametrize("outliers", [[300], [-1e6], [-400, 5e4]])
def test_compress_outliers_shows_every_value_and_marks_the_scale(outliers):
    _, (axes,) = create_subplots(1, 1, 2)
    values = np.sort([*USUAL_VALUES, *outliers])
    compress_outliers(axes, pd.Series([*values, np.nan]))
    heights = compute_relative_heights(axes, values)
    assert 0 < heights[0] < heights[-1] < 1
    assert (np.diff(heights) > 0).all()
    low, middle, high = compute_relative_heights(axes, [20, 40, 60])
    assert high - low > 0.35
    assert middle == pytest.approx((low + high) / 2)
    assert axes.get_legend_handles_labels()[1] == [COMPRESSED_SCALE_LABEL] * len(outliers)
    for outlier in outliers:
        assert np.abs(axes.get_yticks() / outlier - 1).min() < 0.2


@pytest.mark.parametrize("values", [USUAL_VALUES, [1.0] * 100, [1.0] * 100 + [9], [1, 2, 900], [np.nan] * 100])
def test_compress_outliers_keeps_linear_scale_without_usual_range_or_outlier(values):
    _, (axes,) = create_subplots(1, 1, 2)
    compress_outliers(axes, pd.Series(values))
    assert axes.get_yscale() == "linear"


@pytest.mark.parametrize(("lowest", "highest"), [(0.5, 2), (0.25, 1e4), (0, np.inf)])
def test_kernel_axis_contains_both_bands(lowest, highest):
    estimate = {"score": [-2, 0, 2], "kernel": [1.3, 0.7, 1.2], "lower": 0.6, "upper": 1.5}
    kernel = pd.DataFrame(estimate | {"uniform_lower": [lowest, 0.6, 0.6], "uniform_upper": [1.5, 1.5, highest]})
    (axes,) = plot_kernel(kernel).axes
    bottom, trough, peak, top = compute_relative_heights(axes, [lowest, 0.7, 1.3, highest])
    assert -1e-9 <= bottom < top <= 1 + 1e-9
    assert peak - trough > 0.25
    assert [len(band.get_paths()[0]) for band in axes.collections] == [9, 9]  # no point is dropped as non-finite
