"""Tests of the full-sample pricing kernel and its shape summary."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from oilkernel import estimate_kernel, monotonicity_test
from oilkernel.density.calibrations.registry import CALIBRATIONS, CalibrationOptions
from oilkernel.density.options import KernelShapeOptions, TrainingSampleOptions
from oilkernel.density.pricing_kernel.full_sample import estimate_kernel_curve, summarize_kernel_shape
from oilkernel.density.risk_neutral import DEFAULT_CLIP, RiskNeutralDensities
from oilkernel.density.single_day import DayDensities
from oilkernel.exhibits.topics.densities import plot_kernels_by_horizon
from tests.density.factories import fit_full_sample

SHAPE_OPTIONS = KernelShapeOptions(replications=99)


@pytest.fixture(scope="module")
def curves(market, fits, scores):
    return {
        method: estimate_kernel_curve(
            fits,
            market.forwards,
            scores,
            30,
            TrainingSampleOptions(),
            CalibrationOptions(method=method),
            SHAPE_OPTIONS,
            DEFAULT_CLIP,
            0,
        )
        for method in CALIBRATIONS
    }


@pytest.mark.parametrize("method", CALIBRATIONS)
def test_kernel_curve_matches_full_sample_kernel_on_median_day(method, curves, market, fits, scores):
    curve = curves[method][1:-1]
    fitted = fit_full_sample(
        CALIBRATIONS[method], scores, RiskNeutralDensities.from_scores(scores, fits, market.forwards, DEFAULT_CLIP)
    )
    day = DayDensities.from_fit(
        fits[fits["date"] == curve["date"].iloc[0]].iloc[0], market.forwards, 30, fitted, DEFAULT_CLIP
    )
    assert day.sd / np.sqrt(30 / 365) == pytest.approx(fits["atm_vol_30"].median() / 100, rel=0.01)
    expected = replace(day, flat_tails=False).kernel(curve["log_return"])
    np.testing.assert_allclose(curve["kernel"], expected, rtol=1e-3)
    assert (np.diff(curve[["uniform_lower", "lower", "kernel", "upper"]]) >= 0).all()


def test_kde_kernel_curve_matches_estimate_kernel(curves, scores):
    realized = scores.dropna()
    windows = np.column_stack([realized["position"], realized["position"] + realized["closes"]])
    expected = estimate_kernel(realized["score"], windows, replications=99).to_frame()
    pd.testing.assert_frame_equal(curves["kde"][expected.columns], expected, rtol=1e-8)


@pytest.mark.parametrize("count", [1, 4, 7])
def test_kernel_figure_has_one_panel_per_horizon(count, curves):
    figure = plot_kernels_by_horizon({str(horizon): curves["kde"] for horizon in range(count + 7, 7, -1)})
    titles = [axes.get_title("left").split(") ")[-1] for axes in figure.axes]
    assert titles == [f"{horizon}-day horizon" for horizon in range(8, count + 8)]


def test_kernel_shape_summary_matches_public_api(scores):
    row = summarize_kernel_shape(scores, 30, TrainingSampleOptions(), SHAPE_OPTIONS, seed=3, level=0.05).iloc[0]
    realized = scores.dropna()
    sample = realized["score"], np.column_stack([realized["position"], realized["position"] + realized["closes"]]), 3
    kernel = estimate_kernel(*sample, replications=99)
    assert kernel.placebo["U"] != kernel.placebo["W"]
    assert row[["u_placebo", "w_placebo", "u_depth", "w_depth"]].tolist() == pytest.approx(
        [*kernel.placebo.values(), *kernel.depths]
    )
    assert row["p_value"] == monotonicity_test(*sample, replications=99).p_value
