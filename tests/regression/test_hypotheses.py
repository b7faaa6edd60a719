"""Tests of the effect sizes and the quantile fan."""

import numpy as np
import pandas as pd
import pytest

from oilkernel.regression.hypotheses import compute_effect_sizes, compute_quantile_fan


def test_effect_size_matches_published_value():
    coefficients = pd.DataFrame([{"moment": "vol", "term": "drop_0", "quantile": 0.9, "coef": -0.1491, "se": 0.01}])
    design = pd.DataFrame({"date": 0, "vol_0": [-17.61, 0, 17.61], "drop_0": [0, -0.0157, -0.0314]})
    row = compute_effect_sizes(coefficients, design).iloc[0]
    assert (round(row["effect"], 2), round(row["one_sd_gross_return"], 4)) == (2.63, 0.9844)
    assert row["se"] == pytest.approx(0.1761)


def test_quantile_fan_is_in_moment_units():
    returns = np.linspace(-0.1, 0.1, 201)
    design = pd.DataFrame({"rise_0": returns.clip(min=0), "drop_0": returns.clip(max=0), "vol_0": 300 * returns})
    sd = design.std()
    slopes = {"const": [-1, 0, 2], "rise_0": [0, 0.1, 0.1], "drop_0": [0, -0.3, -0.3]}
    coefficients = pd.DataFrame(slopes, pd.Index([0.1, 0.5, 0.9], name="quantile")).reset_index()
    lines = compute_quantile_fan(
        coefficients.melt("quantile", var_name="term", value_name="coef").assign(moment="vol"), design
    )
    change = lines.pivot(index="return", columns="quantile", values="change") / sd["vol_0"]
    np.testing.assert_allclose(change.index, [-0.099, 0, 0.099])
    np.testing.assert_allclose(change[0.5], np.array([0.3, 0, 0.1]) * 0.099 / sd["rise_0"])
    np.testing.assert_allclose(change[0.9] - change[0.5], 2)
