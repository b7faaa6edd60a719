"""Tests of the Monte Carlo study of size and power."""

import subprocess
import sys

import numpy as np
import pytest

from oilkernel.studies.monte_carlo import estimate_trial_rates, regression_trials
from oilkernel.studies.options import MonteCarloOptions

pytestmark = pytest.mark.slow


def test_trial_families_and_options_load_without_numpy():
    code = """
import sys
import oilkernel.forecasting.options, oilkernel.regression.options, oilkernel.studies.options
from oilkernel.studies.monte_carlo import TRIAL_FAMILIES
assert "regressions" in list(TRIAL_FAMILIES)
assert "numpy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("family", "sample_count", "min_power"),
    [("contests", 400, 0.5), ("regressions", 12, 0.5), ("kernels", 20, 0.5), ("feedbacks", 20, 0.15)],
)
def test_trial_family_has_correct_size_and_sufficient_power(family, sample_count, min_power):
    rates = estimate_trial_rates(family, MonteCarloOptions(samples=sample_count, replications=39), 0)
    mean_rates = (
        rates[~rates["procedure"].str.contains("Seeing|likelihood ratio|not used")].groupby("measure")["rate"].mean()
    )
    assert mean_rates["size"] < 0.05 + 0.4 / np.sqrt(sample_count)
    assert mean_rates["power"] > min_power
    assert mean_rates.get("coverage", 0.95) > 0.85


def test_daily_forecast_trials_have_correct_size_and_sufficient_power():
    rates = estimate_trial_rates("daily_contests", MonteCarloOptions(samples=25, replications=99), 0)
    rates_by_measure = rates[~rates["procedure"].str.contains("not used")].groupby("measure")["rate"]
    assert rates_by_measure.mean()["size"] < 0.12
    assert rates_by_measure.min()["power"] > 0.7


def test_h1_fails_under_flat_kernel_and_holds_in_sample_under_u_shaped_kernel():
    rates = estimate_trial_rates("calibrated_leads", MonteCarloOptions(samples=8), 0)
    rate_by_case = rates.set_index(["procedure", "truth"])["rate"]
    assert rate_by_case["H1 holds, in real time", "flat kernel"] == 0
    assert rate_by_case["H1 holds, with hindsight", "scores with SD 0.7, a deep U"] == 1


def test_estimated_moments_trial_rejects_only_with_injected_response(monkeypatch):
    def compute_h3_rejection_rate():
        outcomes = regression_trials.run_estimated_moments_trial(np.random.default_rng(0), 19)
        return next(rate for _, truth, _, rate in outcomes if truth == "H3, skewness")

    def estimate_moments_with_response(risk_neutral, prices):
        moments = estimate_moments(risk_neutral, prices)
        return moments.assign(skew=moments["skew"] + np.log(prices["adjusted"]).diff())

    estimate_moments = regression_trials._estimate_physical_moments
    assert compute_h3_rejection_rate() == 0
    monkeypatch.setattr(regression_trials, "_estimate_physical_moments", estimate_moments_with_response)
    assert compute_h3_rejection_rate() == 1
