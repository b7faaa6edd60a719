"""Tests that public calls sort a dated series or reject it."""

import numpy as np
import pandas as pd
import pytest

import oilkernel
from oilkernel.core.validation import sort_by_date

DATES = pd.bdate_range("2020-01-01", periods=400)
X, Y = (pd.Series(values, DATES) for values in 0.01 * np.random.default_rng(0).standard_t(5, (2, 400)))
CALLS = {
    "leverage_models": lambda x, y: oilkernel.leverage_models(x).tests,
    "feedback_models": lambda x, y: oilkernel.feedback_models(x).tests,
    "conditional_capm": lambda x, y: oilkernel.conditional_capm(x, y.to_numpy()).to_frame(),
    "kernel_regression": lambda x, y: oilkernel.kernel_regression(x, y).band([0.0], 20),
    "bootstrap": lambda x, y: pd.DataFrame(oilkernel.bootstrap_quantile_process(x.to_frame(), y, [0.5], 20).se),
    "estimate_kernel": lambda x, y: oilkernel.estimate_kernel(x / x.std(), 5, replications=40).to_frame(),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CALLS)
def test_result_is_independent_of_row_order(name):
    pd.testing.assert_frame_equal(CALLS[name](X[::-1], Y[::-1]), CALLS[name](X, Y))


@pytest.mark.parametrize(
    "index",
    [
        DATES.tz_localize("America/New_York"),
        DATES.to_period("D"),
        pd.Index(DATES.date),
        DATES.strftime("%Y-%m-%d"),
        pd.MultiIndex.from_product([["USO"], DATES]),
    ],
)
def test_every_kind_of_date_index_is_sorted(index):
    series, array = sort_by_date(X.set_axis(index)[::-1], Y.to_numpy()[::-1], name="x")
    np.testing.assert_array_equal([series, array], [X, Y])


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["02/01/2020", "01/02/2020"], "order is ambiguous"),
        (DATES[[0, 0]], "repeats the date 2020-01-01"),
        (pd.DatetimeIndex(["2020-01-01", None]), "missing date"),
    ],
)
def test_index_without_a_unique_order_is_rejected(labels, message):
    with pytest.raises(oilkernel.InputError, match=message):
        sort_by_date(pd.Series([1.0, 2.0], labels), name="x")


@pytest.mark.parametrize("labels", [[2, 1], ["b", "a"]])
def test_undated_series_keeps_its_order(labels):
    assert sort_by_date(pd.Series([1, 2], labels), name="x")[0].tolist() == [1, 2]
