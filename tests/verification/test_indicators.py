"""Tests that the check of the indicators detects an error in each kind of column."""

import pandas as pd
import pytest

from tests.verification.test_checks import assert_check_fails


@pytest.mark.parametrize("column", ["mean", "p25", "prob_rise_10", "skewness_premium"])
def test_check_detects_modified_indicator(results_copy, column):
    path = results_copy / "data/indicators_30.parquet"
    pd.read_parquet(path).eval(f"{column} = {column} + 0.003").to_parquet(path)
    assert_check_fails("indicators", results_copy, f"the risk_neutral {column} on")
