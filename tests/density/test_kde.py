"""Tests of kernel density estimation."""

import numpy as np
import pytest
from scipy.stats import gaussian_kde, norm

from oilkernel.density.kde import compute_kde_cdf, compute_kde_log_pdf, select_bandwidth, to_normal_scores
from oilkernel.density.risk_neutral import DEFAULT_CLIP


def test_bandwidth_and_normal_score_match_reference_values():
    assert select_bandwidth(np.array([1.0, 2, 4, 7, 11])) == pytest.approx(3.120713, abs=1e-6)
    assert to_normal_scores(0.31, DEFAULT_CLIP) == pytest.approx(-0.5, abs=0.005)


@pytest.mark.parametrize("size", [2, 16, 37])
def test_kde_log_pdf_matches_scipy_including_tails(size):
    values, points = np.random.default_rng(0).normal(size=size), [-40, -1, 0.3, 9]
    expected = gaussian_kde(values, 1.06 * size**-0.2).logpdf(points)
    np.testing.assert_allclose(compute_kde_log_pdf(values, select_bandwidth(values), points), expected, rtol=1e-12)


@pytest.mark.parametrize("size", [1, 256, 601])
def test_kde_cdf_matches_scipy_including_tails(size):
    values, points = np.random.default_rng(0).normal(size=size), np.linspace(-12, 8, 101)
    expected = norm.cdf(points[:, None], values, 0.4).mean(axis=1)
    np.testing.assert_allclose(compute_kde_cdf(values, 0.4, points), expected, rtol=1e-12)


def test_kde_log_pdf_is_finite_and_unclipped_for_outlier():
    training_scores = np.array([-0.02, -0.01, 0, 0.01, 0.02])
    assert compute_kde_log_pdf(training_scores, select_bandwidth(training_scores), [-0.9])[0] == pytest.approx(
        -2622, abs=2
    )
