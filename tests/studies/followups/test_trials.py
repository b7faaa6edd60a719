"""The size and power of the follow-up studies' tests."""

import numpy as np
import pytest

from oilkernel.studies.monte_carlo import estimate_trial_rates
from oilkernel.studies.options import MonteCarloOptions


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "sample_count"), [("predictions", 60), ("event_studies", 30), ("impulse_responses", 25)]
)
def test_trial_family_has_correct_size_and_sufficient_power(family, sample_count):
    rates = estimate_trial_rates(family, MonteCarloOptions(samples=sample_count, replications=39), 0)
    mean_rates = rates.groupby("measure")["rate"].mean()
    assert mean_rates["size"] < 0.05 + 0.3 / np.sqrt(sample_count)
    assert mean_rates["power"] > 0.5
