"""Tests of the structural break tests."""

import numpy as np
import pandas as pd
import pytest

from oilkernel.core.errors import ShortSampleError
from oilkernel.regression.design import build_design
from oilkernel.regression.options import BootstrapOptions, RegressionOptions
from oilkernel.regression.structural_break import run_structural_break_tests
from tests.regression.factories import simulate_moments

MOMENTS, PRICES = simulate_moments(rise=0.5, drop=0.5)
IS_AFTER_BREAK = MOMENTS.index >= 700
BREAK_DATE = MOMENTS["date"][700].date()


def run_break_tests(vol, prices=PRICES, controls=None, break_date=BREAK_DATE):
    design, _ = build_design(MOMENTS[["date"]].assign(vol=vol), prices, RegressionOptions(), controls)
    return run_structural_break_tests(design, break_date, BootstrapOptions(replications=200), 0).set_index(
        ["term", "region"]
    ), design


def test_break_test_detects_changed_term_and_its_size():
    tests, design = run_break_tests(MOMENTS["vol"].mask(IS_AFTER_BREAK, simulate_moments(rise=0.5, drop=1.5)[0]["vol"]))
    assert tests.loc["drop_0", "p_value"].max() < 0.01 < tests.drop(index="drop_0", level="term")["p_value"].min()
    unscaled_means = (
        tests.loc[("drop_0", "all"), ["before", "after"]] * design["vol_0"].std() / design["drop_0"].std() / 50
    )
    np.testing.assert_allclose(unscaled_means.astype(float), [-0.5, -1.5], atol=0.2)
    assert tests[["rows_before", "rows_after"]].iloc[0].tolist() == [697, 500]


def test_break_test_ignores_return_variance_and_regime_dummy():
    returns = np.log(PRICES["adjusted"]).diff().fillna(0) * np.where(IS_AFTER_BREAK, 3, 1)
    vol = simulate_moments()[0]["vol"] + 50 * returns.abs()
    dummy = pd.DataFrame({"date": MOMENTS["date"], "regime": 1.0 * IS_AFTER_BREAK})
    tests, _ = run_break_tests(vol, PRICES.assign(adjusted=np.exp(returns.cumsum())), dummy)
    assert tests.xs("all", level="region")["p_value"].min() > 0.05


def test_break_test_rejects_short_period():
    with pytest.raises(ShortSampleError, match=r"break_date .* 147 days before it .* requires 200"):
        run_break_tests(MOMENTS["vol"], break_date=MOMENTS["date"][150].date())


def test_break_test_resamples_periods_independently():
    """With shared resamples, the duplicated periods' errors would cancel and a small difference be significant."""
    first = build_design(MOMENTS[["date", "vol"]][:300], PRICES, RegressionOptions())[0]
    second = first.assign(date=first["date"] + pd.DateOffset(years=2), vol_0=first["vol_0"] + 0.1 * first["drop_0"])
    design = pd.concat([first, second], ignore_index=True)
    tests = run_structural_break_tests(design, second["date"][0].date(), BootstrapOptions(replications=50), 0)
    assert tests["p_value"].min() == 1
