"""Nadaraya-Watson regression."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.nonparametric.kernel_regression import KernelReg

from oilkernel import InputError, kernel_regression
from oilkernel._ext import smoother
from oilkernel.mechanisms.stages import estimate_moment_responses

X = np.linspace(0, 2 * np.pi, 500)
Y = np.sin(X) + 0.5 * np.random.default_rng(0).normal(size=500)


def test_fixed_bandwidth_fit_matches_statsmodels():
    order, grid = np.random.default_rng(1).permutation(500), np.linspace(-0.5, 7, 31)
    expected = KernelReg(Y, X, "c", "lc", bw=[0.3], rng=0).fit(grid)[0]
    np.testing.assert_allclose(kernel_regression(X[order], Y[order], 0.3)(grid), expected, atol=1e-12)


@pytest.mark.slow
def test_cross_validation_matches_statsmodels_and_recovers_sine():
    fit = kernel_regression(X, Y)
    assert fit.bandwidth == pytest.approx(KernelReg(Y, X, "c", "lc", bw="cv_ls", rng=0).bw[0], rel=0.02)
    assert np.sqrt(np.mean((fit(X) - np.sin(X)) ** 2)) < 0.1
    band = fit.band(X[50:-50:10], replications=300, block=1)
    assert ((band["lower"] < np.sin(band["x"])) & (np.sin(band["x"]) < band["upper"])).mean() > 0.8


@pytest.mark.parametrize("bandwidth", [1e-3, 0.03, 0.5, 40])
def test_leave_one_out_means_match_direct_computation(bandwidth):
    x = np.sort(np.random.default_rng(0).standard_t(2, 500).round(2))
    exponent = -0.5 * ((x - x[:, None]) / bandwidth) ** 2
    np.fill_diagonal(exponent, -np.inf)
    weights = np.exp(exponent - exponent.max(axis=1, keepdims=True))
    workspace, fit = np.empty((2, 500))
    smoother.compute_leave_one_out_means(x, Y, bandwidth, workspace, fit)
    np.testing.assert_allclose(fit, weights @ Y / weights.sum(axis=1), atol=1e-7)


def test_extrapolation_returns_nearest_value_and_nan_band():
    fit = kernel_regression(X, Y, 0.01)
    np.testing.assert_allclose(fit([-1e3, 1e3, 1e300]), [Y[0], Y[-1], Y[-1]])
    assert fit.band([1e3], 20)[["lower", "upper"]].isna().all().all()


def test_bandwidth_search_is_robust_to_outliers_and_skewed_x():
    expected = kernel_regression(X, Y).bandwidth
    assert kernel_regression([*X, 1e4], [*Y, Y[-1]]).bandwidth == pytest.approx(expected, rel=0.05)
    log_x = 2 * np.random.default_rng(0).normal(size=1000)
    assert kernel_regression(np.exp(log_x), log_x)([0.05, 1]) == pytest.approx(np.log([0.05, 1]), abs=0.05)


def test_extreme_observations_do_not_determine_the_bandwidth():
    generator = np.random.default_rng(0)
    x = generator.normal(0, 0.02, 2000)
    y = 70 * np.abs(x) + generator.normal(size=2000)
    fit = kernel_regression([*x, -0.3, -0.28, 0.2, 0.22], [*y, 90, -70, -80, 60])
    assert fit.bandwidth == pytest.approx(kernel_regression(x, y).bandwidth, rel=0.1)
    assert fit(-0.04) == pytest.approx(2.8, abs=0.3)


def test_constant_x_is_rejected():
    with pytest.raises(InputError, match="x must vary"):
        kernel_regression(np.ones(9), np.arange(9))


def test_band_width_matches_standard_error():
    fit, grid = kernel_regression(X, 0.5 * np.random.default_rng(1).normal(size=500), 0.5), X[100:-100:20]
    weights = np.exp(-0.5 * ((grid[:, None] - X) / 0.5) ** 2)
    se = np.sqrt((weights**2 * (fit.y - fit(grid)[:, None]) ** 2).sum(axis=1)) / weights.sum(axis=1)
    band = fit.band(grid, replications=2000, block=1)
    assert ((band["upper"] - band["lower"]) / se).mean() == pytest.approx(2 * 1.96, rel=0.05)


def test_moment_responses_recover_piecewise_linear_effect():
    generator = np.random.default_rng(0)
    returns = generator.normal(0, 0.02, 2000)
    positive_return, negative_return = np.maximum(returns, 0), np.minimum(returns, 0)
    vol_1, vol_2 = generator.normal(30, 5, (2, 2000))
    vol_0 = vol_1 + 20 * positive_return - 50 * negative_return + generator.normal(0, 0.05, 2000)
    design = pd.DataFrame(
        {"rise_0": positive_return, "drop_0": negative_return, "vol_0": vol_0, "vol_1": vol_1, "vol_2": vol_2}
    )
    responses = estimate_moment_responses(design, seed=0)
    expected = np.where(responses["x"] > 0, 20, -50) * responses["x"]
    np.testing.assert_allclose(responses["two_slopes"], expected, atol=0.02)
    np.testing.assert_allclose(responses["fit"], expected, atol=0.1)
