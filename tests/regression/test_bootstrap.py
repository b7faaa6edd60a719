"""Tests of the bootstrap's resamples."""

import numpy as np
import pytest

from oilkernel import bootstrap_quantile_process
from oilkernel.core.errors import ShortSampleError
from oilkernel.regression.bootstrap import PILOT_REPLICATIONS, create_circular_blocks, fit_bootstrap_replications
from oilkernel.regression.design import QUANTILES
from oilkernel.regression.process import WhitenedRegression
from oilkernel.regression.warm_start import WarmStart


def test_bootstrap_rejects_fewer_than_eight_blocks():
    y = np.random.default_rng(0).normal(size=200)
    assert bootstrap_quantile_process(np.ones((200, 1)), y, [0.5], 5).blocks.block_length == 25
    with pytest.raises(ShortSampleError, match=r"only 7 with block = 25.*at most 24"):
        bootstrap_quantile_process(np.ones((199, 1)), y[1:], [0.5], 5)


@pytest.mark.slow
def test_resamples_are_singular_exactly_when_rank_deficient():
    generator = np.random.default_rng(0)
    X = np.column_stack([np.ones(20), generator.normal(size=(20, 11))])
    boot = bootstrap_quantile_process(X, generator.normal(size=20), QUANTILES, 2000, block=1)
    assert boot.singular.tolist() == [len(set(boot.rows(b))) < 12 for b in range(2000)]


def test_shards_that_split_the_pilot_give_identical_draws():
    """With tied responses the optimum is not unique, so a different warm start would give different draws."""
    generator = np.random.default_rng(0)
    X = np.column_stack([np.ones(400), generator.integers(0, 2, (400, 3))])
    regression = WhitenedRegression(X, generator.integers(0, 9, 400), [0.25, 0.5])
    blocks, stop = create_circular_blocks(400, 5, 0), 3 * PILOT_REPLICATIONS
    shards = [range(3), range(3, 3), range(3, PILOT_REPLICATIONS + 4), range(PILOT_REPLICATIONS + 4, stop)]
    np.testing.assert_array_equal(
        np.concatenate([fit_bootstrap_replications(regression, blocks, shard, 1, None) for shard in shards]),
        fit_bootstrap_replications(regression, blocks, range(stop), 1, None),
    )


def test_warm_start_recovers_planted_predictor_and_skips_singular_resamples():
    generator = np.random.default_rng(0)
    scores, intercept = generator.normal(size=(12, 2, 3)), generator.normal(size=(2, 3))
    coefficients = intercept + np.array([[0.2], [0.05]]) * scores
    coefficients[:, 1] += 0.7 * coefficients[:, 0]
    coefficients[5] = np.nan
    default = WarmStart.from_coefficients(np.eye(3), np.zeros(3), intercept)
    fitted = default.fit_to_pilot(coefficients, scores)
    np.testing.assert_allclose(fitted.intercept, intercept, atol=1e-4)
    np.testing.assert_allclose([fitted.persistence, fitted.score_gain], [[0, 0.7], [0.2, 0.05]], atol=1e-4)
    assert default.fit_to_pilot(coefficients[:6], scores[:6]) is default
