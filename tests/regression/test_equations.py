"""Tests of the sharded bootstrap of all equations."""

import numpy as np
import pytest
from arch.bootstrap import optimal_block_length
from scipy.signal import lfilter

from oilkernel import bootstrap_quantile_process, tail_test, uniform_test
from oilkernel.regression.design import QUANTILES, build_design, build_equation
from oilkernel.regression.equations import compute_regression_estimates, run_bootstrap_shard, select_bootstrap_blocks
from oilkernel.regression.options import BootstrapOptions, RegressionOptions
from tests.regression.factories import simulate_moments

DESIGN, _ = build_design(*simulate_moments(400, rise=0.3, own=0.2), RegressionOptions())
REGIONS = {"all": (0.05, 0.95), "low": (0.05, 0.35), "mid": (0.4, 0.6), "high": (0.65, 0.95)}


@pytest.mark.slow
@pytest.mark.parametrize("pointwise", [False, True])
def test_sharded_tests_match_public_test_functions(pointwise):
    options = BootstrapOptions(replications=50, block=10)
    shards = [run_bootstrap_shard(DESIGN, options, 3, shard, 3) for shard in range(3)]
    tests = (
        compute_regression_estimates(DESIGN, shards, options, pointwise, 3)
        .tests.query("moment == 'skew'")
        .set_index("hypothesis")
    )
    boot = bootstrap_quantile_process(*build_equation(DESIGN, "skew"), QUANTILES, 50, 10, 3)
    for hypothesis, term in {"H3_rise": "rise_0", "H6_lagged_rise": "rise_1", "H7_own_lag": "own_1"}.items():
        for row in tests.loc[hypothesis].itertuples():
            expected = uniform_test(boot, term, REGIONS[row.region], pointwise=pointwise)
            assert (row.statistic, row.p_value) == pytest.approx((expected.statistic, expected.p_value))
    for hypothesis, term in {"H5_rise": "rise_0", "H5_drop": "drop_0"}.items():
        for row in tests.loc[hypothesis].itertuples():
            expected_tests = [
                tail_test(boot, term, REGIONS[row.region], REGIONS["mid"], corrected=corrected)
                for corrected in (False, True)
            ]
            assert [row.p_value, row.corrected_p] == [test.p_value for test in expected_tests]


def test_automatic_block_length_uses_most_dependent_equation():
    options = BootstrapOptions(block="auto")
    log_variance = lfilter([1], [1, -0.8], np.random.default_rng(1).normal(size=len(DESIGN)))
    clustered = DESIGN.assign(kurt_0=DESIGN["kurt_0"] * np.exp(log_variance / 2))
    assert (
        select_bootstrap_blocks(DESIGN, options, 0).block_length
        < 5
        <= select_bootstrap_blocks(clustered, options, 0).block_length
    )


@pytest.mark.parametrize("persistence", [0, 0.3, 0.7, 0.95, 0.999])
def test_automatic_block_length_is_circular_length_of_absolute_residuals(persistence):
    design, _ = build_design(*simulate_moments(3000), RegressionOptions())
    errors = lfilter([1], [1, -persistence], np.random.default_rng(0).normal(size=len(design)))
    design = design[["date", "rise_0"]].assign(vol_0=errors)
    residuals = errors - np.polyval(np.polyfit(design["rise_0"], errors, 1), design["rise_0"])
    expected = np.ceil(optimal_block_length(np.abs(residuals))["circular"].item())
    assert select_bootstrap_blocks(design, BootstrapOptions(block="auto"), 0).block_length == expected
