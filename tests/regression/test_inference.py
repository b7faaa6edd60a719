"""Tests of the uniform and tail tests."""

import numpy as np
import pandas as pd
import pytest

from oilkernel import InputError, bootstrap_quantile_process, tail_test, uniform_test
from oilkernel.core.block_bootstrap import CircularBlockBootstrap
from oilkernel.regression.bootstrap import QuantileBootstrap
from oilkernel.regression.design import QUANTILES


def make_bootstrap(coef, deviations):
    coef = np.array(coef, dtype=float)[:, None]
    return QuantileBootstrap(
        np.array([0.5, 0.8, 0.9]),
        ["b"],
        coef,
        coef + np.array(deviations)[:, :, None],
        CircularBlockBootstrap(9, 2, 0),
        np.zeros(1),
    )


def test_uniform_and_tail_tests_match_worked_example():
    boot = make_bootstrap([1, 1.5, 4], [[0, 1, 0], [0, -1, 0], [1, 0, 2], [-1, 0, -2], [np.nan] * 3])
    test = uniform_test(boot, "b", "high")
    assert test.statistic == pytest.approx(1.5 / np.sqrt(2 / 3))
    np.testing.assert_allclose(test.draws, 1 / np.sqrt(2 / 3))
    assert test.p_value == 0
    small_effect = make_bootstrap([1, 0.5, 1], boot.draws[:, :, 0] - boot.coef[:, 0])
    assert (
        uniform_test(small_effect, 0, "high").p_value,
        uniform_test(small_effect, 0, "high", pointwise=True).p_value,
    ) == (1, 0.5)
    tail = tail_test(boot, "b")
    assert tail.statistic == 1.75
    np.testing.assert_allclose(tail.draws, [0.5, -0.5, 0, 0])


def test_corrected_tail_test_differs_only_near_zero():
    deviations = [[0, 1, 1], [0, -1, -1]]
    large_effect, small_effect = make_bootstrap([9, 9, 9], deviations), make_bootstrap([0, 0.5, 0.5], deviations)
    assert (
        tail_test(large_effect, 0, corrected=True).draws.tolist()
        == tail_test(large_effect, 0).draws.tolist()
        == [1, -1]
    )
    assert (tail_test(small_effect, 0).p_value, tail_test(small_effect, 0, corrected=True).p_value) == (0.5, 1)


@pytest.mark.parametrize("seed", range(5))
def test_rounding_errors_are_not_significant(seed):
    generator = np.random.default_rng(seed)
    X = np.column_stack([np.ones(1000), generator.integers(0, 2, (1000, 2))])
    y = generator.choice([1.0, 2, 3], 1000, p=[0.02, 0.96, 0.02]) + 0.7 * X[:, 2]
    boot = bootstrap_quantile_process(X, y, QUANTILES[3:-3], 50, block=1)
    assert uniform_test(boot, 1, "mid").p_value == uniform_test(boot, 1, pointwise=True).p_value == 1
    assert uniform_test(boot, lambda coef: coef["x2"] - 0.7).p_value == tail_test(boot, 2).p_value == 1
    assert uniform_test(boot, 2).p_value == 0
    with pytest.raises(InputError, match="must be finite"):
        uniform_test(boot, lambda coef: np.nan * coef["x2"])
    with pytest.raises(InputError, match="pair of quantiles"):
        uniform_test(boot, 1, 0.5)


def test_uniform_and_tail_tests_detect_only_true_effects():
    generator = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "const": 1,
            "level": generator.normal(size=3000),
            "spread": generator.random(3000),
            "none": generator.normal(size=3000),
        }
    )
    boot = bootstrap_quantile_process(
        X, 0.5 * X["level"] + (1 + X["spread"]) * generator.normal(size=3000), QUANTILES, 300
    )
    assert uniform_test(boot, "level").p_value < 0.01 < 0.1 < uniform_test(boot, "none", "high").p_value
    assert uniform_test(boot, "spread", (0.85, 0.95)).p_value < 0.01 < 0.5 < uniform_test(boot, "spread").p_value
    assert uniform_test(boot, lambda coef: coef["level"] - coef["none"], "mid").p_value < 0.01
    assert tail_test(boot, "spread").p_value < 0.01 < tail_test(boot, "level").p_value
    with pytest.raises(InputError, match="no column 'levle'"):
        uniform_test(boot, "levle")
