"""Tests of the coverage test and the model confidence set."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from oilkernel.forecasting.model_comparison import (
    compute_confidence_set_p_values,
    run_coverage_test,
    simulate_null_normal_scores,
)
from oilkernel.studies.monte_carlo.design import compute_overlapping_sums


@pytest.mark.parametrize("exceedance_count", [35, 50, 65])
def test_coverage_test_is_binomial_without_overlap(exceedance_count):
    null_scores = simulate_null_normal_scores(np.arange(1000), np.ones(1000, int), 1999, 0)
    tail = min(stats.binom.cdf(exceedance_count, 1000, 0.05), stats.binom.sf(exceedance_count - 1, 1000, 0.05))
    pit = np.where(np.arange(1000) < exceedance_count, 0.04, 0.5)
    assert run_coverage_test(pit, null_scores, 0.05) == pytest.approx(
        (exceedance_count / 1000, min(2 * tail, 1)), rel=0.3
    )


def test_confidence_set_excludes_inferior_models_and_keeps_duplicates():
    best, worse = (compute_overlapping_sums(row) for row in np.random.default_rng(0).standard_normal((2, 1020)))
    scores = pd.DataFrame({"worse": worse - 1, "best": best, "copy": best, "shifted": best - 1})
    assert (compute_confidence_set_p_values(scores, 21, 199, 0) > 0.05).tolist() == [False, True, True, False]


@pytest.mark.slow
def test_confidence_set_size_with_overlapping_scores():
    samples = np.random.default_rng(0).standard_normal((120, 8, 720))
    min_p_values = [
        compute_confidence_set_p_values(
            pd.DataFrame(np.transpose(list(map(compute_overlapping_sums, shocks)))), 21, 99, 0
        ).min()
        for shocks in samples
    ]
    assert np.mean(np.array(min_p_values) <= 0.05) < 0.2  # about 0.3 at 700 days without the correction
