"""Tests of the calibration tests and the score differential tests."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from oilkernel.forecasting.inference import (
    compute_calibration_p_values,
    run_amisano_giacomini_test,
    run_berkowitz_tests,
    run_score_differential_test,
)
from oilkernel.studies.monte_carlo.design import compute_overlapping_sums

Z = np.array(
    [0.35, -1.2, 0.8, 1.5, 0.6, -0.3, -0.9, -1.7, 0.1, 0.45, 2.1, 1, -0.55, -0.05, 0.7, -1.35, -0.8, 0.25, 1.25, -0.15]
)


def test_calibration_tests_match_reference_values():
    lr1, lr3 = run_berkowitz_tests(Z)
    assert (lr1.value, lr3.value) == pytest.approx((1.144086, 1.305896), abs=1e-6)
    assert lr3.p_value == pytest.approx(stats.chi2.sf(1.305896, 3))
    expected = [stats.chi2.sf(0.33414792, 2), lr1.p_value, lr3.p_value]
    np.testing.assert_allclose(compute_calibration_p_values([Z]), [expected], rtol=1e-7)


def test_calibration_p_values_handle_unequal_lengths_and_constant_samples():
    samples = [Z, Z[:15], np.ones(20), -Z[::-1]]
    p_values = compute_calibration_p_values(samples)
    np.testing.assert_allclose(p_values, [compute_calibration_p_values([z])[0] for z in samples])
    assert p_values.all(axis=1).tolist() == [True, True, False, True]
    assert not p_values[2].any()


def test_amisano_giacomini_matches_statsmodels_hac_t_test():
    differential = np.convolve(np.random.default_rng(0).normal(0.1, 1, 137), [1, 0.5], "valid")
    expected = sm.OLS(differential, np.ones(136)).fit(cov_type="HAC", cov_kwds={"maxlags": 4, "use_correction": False})
    assert run_amisano_giacomini_test(differential) == pytest.approx((expected.tvalues[0], expected.pvalues[0]))
    assert run_amisano_giacomini_test(differential, corrected=True).p_value > expected.pvalues[0]


@pytest.mark.parametrize("day_count", [600, 3000])
def test_score_differential_test_matches_fixed_b_critical_value(day_count):
    noise = compute_overlapping_sums(np.random.default_rng(0).standard_normal(day_count // 2 + 20))
    noise = np.concatenate([noise, -noise])  # zero skewness
    standard_error = (
        sm.OLS(noise, np.ones(day_count)).fit(cov_type="HAC", cov_kwds={"maxlags": 125, "use_correction": False}).bse[0]
    )
    critical_value = np.polyval([-0.3427, 0.3142, 2.1859, 1.6449], 126 / day_count)
    assert run_score_differential_test(noise + critical_value * standard_error, 21).p_value == pytest.approx(
        0.05, abs=0.006
    )
    assert run_score_differential_test(noise - critical_value * standard_error, 21).p_value > 0.94


def test_score_differential_test_penalizes_left_skew():
    skewed_noise = compute_overlapping_sums(np.random.default_rng(1).standard_normal(1020)) ** 2
    skewed_noise -= skewed_noise.mean()
    left_skewed, right_skewed = (
        run_score_differential_test(0.3 - skewed_noise, 21),
        run_score_differential_test(0.3 + skewed_noise, 21),
    )
    assert left_skewed.standard_error == pytest.approx(right_skewed.standard_error)
    assert right_skewed.p_value == pytest.approx(stats.t.sf(0.3 / right_skewed.standard_error, 1.5 * 1000 / 126))
    assert left_skewed.p_value > 1.1 * right_skewed.p_value


def test_identical_scores_are_not_significant():
    assert run_score_differential_test(np.zeros(300), 21).p_value == 0.5
    assert run_amisano_giacomini_test(np.zeros(30)).p_value == 1
