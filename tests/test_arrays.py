"""Tests that the public API handles any array's memory layout, shape and values without a crash or a wrong result."""

import contextlib

import numpy as np
import pandas as pd
import pytest

import oilkernel

MODEL = oilkernel.HestonKou(0.1, 4, 0.12, 1, -0.35, 6, 0.4, 0.04, 0.06)
STUDENT_T_VALUES = 0.01 * np.random.default_rng(0).standard_t(5, 400)
NORMAL_VALUES = 0.01 * np.random.default_rng(1).normal(size=400)
API_CALLS = {
    "call": lambda x: MODEL.call(np.add(x, 1), 0.1),
    "gradient": lambda x: MODEL.gradient(np.add(x, 1), 0.1),
    "pdf": lambda x: MODEL.pdf(x, 0.1),
    "logpdf": lambda x: MODEL.logpdf(x, 0.1),
    "cdf": lambda x: MODEL.cdf(x, 0.1),
    "quantiles": lambda x: oilkernel.quantile_process(np.vander(NORMAL_VALUES, 3), x, [0.3]).coef,
    "columns": lambda x: oilkernel.quantile_process(np.asarray(x)[..., None], NORMAL_VALUES, [0.3]).coef,
    "bootstrap": lambda x: oilkernel.bootstrap_quantile_process(np.vander(NORMAL_VALUES, 3), x, [0.3], 3).draws,
    "smoother": lambda x: oilkernel.kernel_regression(x, NORMAL_VALUES)(x),
    "grid": lambda x: oilkernel.kernel_regression(NORMAL_VALUES, STUDENT_T_VALUES, 0.01)(x),
    "monotonicity": lambda x: oilkernel.monotonicity_test(x, 2, replications=5).statistic,
    "kernel": lambda x: oilkernel.estimate_kernel(x, 2, replications=19).kernel,
    "feedback": lambda x: oilkernel.feedback_models(x).to_frame()["estimate"],
    "capm": lambda x: oilkernel.conditional_capm(x, NORMAL_VALUES).j_statistic,
}


@pytest.mark.parametrize("name", API_CALLS)
@pytest.mark.slow
def test_result_is_independent_of_memory_layout(name):
    read_only = STUDENT_T_VALUES.copy()
    read_only.flags.writeable = False
    expected = API_CALLS[name](STUDENT_T_VALUES)
    for equivalent in (
        read_only,
        np.repeat(STUDENT_T_VALUES, 3)[::3],
        STUDENT_T_VALUES[::-1].copy()[::-1],
        STUDENT_T_VALUES.astype(">f8"),
        list(STUDENT_T_VALUES),
        pd.Series(STUDENT_T_VALUES),
    ):
        np.testing.assert_array_equal(API_CALLS[name](equivalent), expected)


@pytest.mark.parametrize("name", API_CALLS)
def test_non_finite_values_are_rejected(name):
    for non_finite in (np.nan, np.inf):
        with pytest.raises(oilkernel.InputError):
            API_CALLS[name](np.append(STUDENT_T_VALUES[1:], non_finite))


@pytest.mark.parametrize("name", API_CALLS)
def test_degenerate_arrays_return_finite_values_or_raise_input_error(name):
    for array in (
        np.empty(0),
        np.empty((0, 3)),
        np.array(0.5),
        STUDENT_T_VALUES[:1],
        STUDENT_T_VALUES.reshape(20, 20),
        np.zeros(400),
    ):
        with contextlib.suppress(oilkernel.InputError):
            assert np.isfinite(API_CALLS[name](array)).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: oilkernel.quantile_process(np.ones((3, 1)), np.ma.masked_less([1, 2, -9], 0), [0.5]), "masked"),
        (lambda: oilkernel.kernel_regression(pd.Series([1, 2, 3]), pd.Series([1, 2, 3])[::-1]), "different indexes"),
        (lambda: oilkernel.kernel_regression([1, 2, 3], [1, 2, 3], [1, 2]), "one positive number"),
        (lambda: oilkernel.estimate_kernel(np.arange(200), replications=1), "replications"),
        (lambda: oilkernel.uniform_test(oilkernel.quantile_process([[1], [1]], [1, 2], [0.5]), 0), "bootstrap"),
    ],
)
def test_ambiguous_arguments_are_rejected(call, message):
    with pytest.raises(oilkernel.InputError, match=message):
        call()
