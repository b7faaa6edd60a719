"""Tests of the training sample."""

import numpy as np
import pandas as pd
import pytest

from oilkernel.density.options import TrainingSampleOptions
from oilkernel.density.training_sample import TrainingSample
from tests.density.factories import get_kde_inputs


def test_training_sample_contains_only_realized_outcomes(scores):
    sample = TrainingSample.from_scores(scores, TrainingSampleOptions())
    realized_counts = [
        (scores["date"][scores["score"].notna()] + pd.Timedelta(days=30) <= date).sum() for date in scores["date"]
    ]
    np.testing.assert_array_equal(sample.size, np.where(np.array(realized_counts) >= 252, realized_counts, 0))
    training_scores, bandwidth = get_kde_inputs(400, scores)
    assert bandwidth == pytest.approx(1.06 * training_scores.std(ddof=1) * len(training_scores) ** -0.2)


def test_training_sample_options_change_size_and_bandwidth(scores):
    baseline = TrainingSample.from_scores(scores, TrainingSampleOptions())
    assert set(TrainingSample.from_scores(scores, TrainingSampleOptions(members="full_sample")).size) == {
        0,
        scores["score"].count(),
    }
    assert TrainingSample.from_scores(scores, TrainingSampleOptions(members="non_overlapping")).size[
        -1
    ] == pytest.approx(baseline.size[-1] / 21, abs=2)
    assert get_kde_inputs(-1, scores, bandwidth="effective_size")[1] == pytest.approx(
        get_kde_inputs(-1, scores)[1] * 20.7**0.2, rel=0.01
    )
