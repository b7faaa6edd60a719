"""Tests of the long-run covariance of overlapping scores."""

import numpy as np
import pytest
from scipy.fft import dct

from oilkernel.density.pricing_kernel.overlap import estimate_sum_covariance
from tests.density.factories import simulate_null_scores


def test_sum_covariance_accounts_for_overlap():
    values = np.column_stack([simulate_null_scores(seed) for seed in range(100)])
    values -= values.mean(axis=0)
    covariance = estimate_sum_covariance(values, 30)
    low_frequencies = dct(values, axis=0, norm="ortho")[1:31]
    np.testing.assert_allclose(covariance, len(values) * low_frequencies.T @ low_frequencies / 30, atol=1e-6)
    assert np.diag(covariance).mean() == pytest.approx(21 * len(values), rel=0.1)
