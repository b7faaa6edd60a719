"""Tests of `estimate_kernel`, its confidence bands and its troughs."""

import numpy as np
import pytest
from scipy.stats import norm, t

from oilkernel import estimate_kernel
from oilkernel.density.options import KernelShapeOptions
from oilkernel.density.pricing_kernel.bands import compute_kernel_bands
from oilkernel.density.pricing_kernel.estimation import fit_power_utility_kernel
from oilkernel.density.pricing_kernel.troughs import compute_trough_depths
from tests.density.factories import simulate_null_scores


@pytest.mark.slow
def test_pointwise_bands_have_nominal_coverage():
    estimates = [estimate_kernel(simulate_null_scores(seed), seed=seed, replications=49) for seed in range(60)]
    covered = [(estimate.pointwise[0] < 1) & (estimate.pointwise[1] > 1) for estimate in estimates]
    assert 0.92 < np.mean(covered, axis=0)[20:-20].mean() < 0.98


def test_band_width_matches_student_t_for_few_blocks():
    """With eight blocks of independent outcomes, the band uses Student's t and a bias-corrected variance."""

    def compute_half_width(seed):
        influence = 1e-6 * np.random.default_rng(seed).normal(size=(400, 1))
        options = KernelShapeOptions(replications=199, block_horizons=50)
        band = compute_kernel_bands(
            np.zeros(1), influence - influence.mean(), lambda change: 1 + change, 1, options, seed
        )
        return (band["upper"] - band["lower"])[0] / 2 / (1e-6 * np.sqrt(400))

    assert np.mean(np.square([compute_half_width(seed) for seed in range(150)])) == pytest.approx(
        t.isf(0.025, 12) ** 2, 0.12
    )


def test_trough_depths_match_known_prominences():
    np.testing.assert_allclose(compute_trough_depths(np.array([5, 1, 3, 2, 4.0])), [3, 1])
    np.testing.assert_allclose(compute_trough_depths(np.array([5, 4, 3.0])), [0, 0])


@pytest.mark.slow
def test_uniform_band_covers_known_u_shape():
    estimate = estimate_kernel(0.7 * simulate_null_scores(0, 20_000, 1), overlap=1, replications=199)
    expected = norm.pdf(estimate.score) / norm.pdf(estimate.score, scale=np.hypot(0.7, 1.06 * 0.7 * 20_000**-0.2))
    assert ((estimate.uniform[0] < expected) & (expected < estimate.uniform[1])).all()
    assert (estimate.uniform[0] < estimate.pointwise[0]).all()
    assert (estimate.shape, estimate.placebo["U"]) == ("U", 0)


def test_placebo_samples_often_have_two_troughs():
    depths = estimate_kernel(simulate_null_scores(0), replications=300).placebo_depths
    assert 0.5 < (depths[:, 1] >= 0.03).mean() < 0.75


def test_power_utility_fit_recovers_risk_aversion():
    x = np.linspace(-0.2, 0.2, 50)
    gamma, curve = fit_power_utility_kernel(x, 7 * np.exp(-3 * x), norm.pdf(x, scale=0.1))
    assert (gamma, np.average(curve, weights=norm.pdf(x, scale=0.1))) == pytest.approx((3, 1))
