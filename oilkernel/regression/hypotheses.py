"""Tests of the paper's hypotheses H3 to H7, and effect sizes."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from oilkernel.core.specification import HYPOTHESIS_TERMS, QUANTILE_REGIONS
from oilkernel.core.validation import FloatArray
from oilkernel.regression.bootstrap import QuantileBootstrap
from oilkernel.regression.inference import Coefficient, compute_region_mean, tail_test, uniform_test
from oilkernel.regression.slopes import compute_slope_scale
from oilkernel.regression.terms import Term


def _compute_asymmetry(coef: Mapping[str, FloatArray]) -> FloatArray:
    return np.asarray(np.abs(coef["rise_0"]) - np.abs(coef["drop_0"]))


_TESTED_TERMS: frozendict[str, Coefficient] = frozendict(
    {name: term for name, term in HYPOTHESIS_TERMS.items() if term}, H4_asymmetry=_compute_asymmetry
)


def collect_coefficients(equations: Mapping[str, QuantileBootstrap]) -> pd.DataFrame:
    """Return moment, term, quantile, coef and se for the equation of each moment."""
    frames = {moment: boot.to_frame() for moment, boot in equations.items()}
    return pd.concat(frames, names=["moment"]).reset_index("moment").reset_index(drop=True)


def run_hypothesis_tests(equations: Mapping[str, QuantileBootstrap], pointwise: bool) -> pd.DataFrame:
    """Return hypothesis, moment, region, statistic, p_value, corrected_p (H5 only) and the bootstrap's sizes."""
    rows = []
    for moment, boot in equations.items():
        sizes = {"singular": int(boot.singular.sum()), "rows": boot.blocks.row_count, "block": boot.blocks.block_length}
        for hypothesis, term in _TESTED_TERMS.items():
            is_tail_test = hypothesis.startswith("H5")
            for region in ("low", "high") if is_tail_test else QUANTILE_REGIONS:
                if is_tail_test:
                    test = tail_test(boot, term, region)
                    corrected_p = tail_test(boot, term, region, corrected=True).p_value
                else:
                    test, corrected_p = uniform_test(boot, term, region, pointwise=pointwise), np.nan
                key = {"hypothesis": hypothesis, "moment": moment, "region": region}
                rows.append({**key, **test.to_dict(), "corrected_p": corrected_p, **sizes})
    return pd.DataFrame(rows).sort_values("hypothesis", kind="stable", ignore_index=True)


def add_slopes(tests: pd.DataFrame, equations: Mapping[str, QuantileBootstrap], design: pd.DataFrame) -> pd.DataFrame:
    """Return `tests` with `slope`, the tested quantity's mean over the region in the moment's units, and its `sign`."""
    scales = {
        (hypothesis, moment): compute_slope_scale(design, moment, HYPOTHESIS_TERMS[hypothesis])
        for hypothesis in _TESTED_TERMS
        for moment in equations
    }
    slopes = [
        compute_region_mean(equations[moment], _TESTED_TERMS[hypothesis], region) * scales[hypothesis, moment]
        for hypothesis, moment, region in tests[["hypothesis", "moment", "region"]].to_numpy()
    ]
    return tests.assign(slope=slopes, sign=np.sign(slopes).astype(int))


def compute_effect_sizes(coefficients: pd.DataFrame, design: pd.DataFrame) -> pd.DataFrame:
    """Return each moment's response, in its own units, to a one-SD positive or negative return, and that return."""
    sd = design.drop(columns="date").std()
    rows = coefficients[coefficients["term"].isin(["rise_0", "drop_0"])].reset_index(drop=True)
    sign = np.where(rows["term"] == "rise_0", 1, -1)
    moment_sd = sd[[Term(moment, 0).name for moment in rows["moment"]]].to_numpy()
    return rows[["moment", "term", "quantile"]].assign(
        effect=sign * rows["coef"] * moment_sd,
        se=rows["se"] * moment_sd,
        one_sd_gross_return=np.exp(sign * sd[rows["term"]].to_numpy()),
    )


def compute_quantile_fan(coefficients: pd.DataFrame, design: pd.DataFrame) -> pd.DataFrame:
    """Return each moment's fitted quantiles by same-day return, minus the median at zero return.

    The other regressors are held at their means.
    """
    low, high = np.quantile(design["rise_0"] + design["drop_0"], [0.005, 0.995])
    returns = np.array([low, 0, high])
    regressors = {"rise_0": np.maximum(returns, 0), "drop_0": np.minimum(returns, 0)}
    standardized = ((values - design[name].mean()) / design[name].std() for name, values in regressors.items())
    X = np.column_stack([np.ones(3), *standardized])
    frames = []
    for moment, rows in coefficients.groupby("moment", sort=False):
        coef = rows.pivot(index="quantile", columns="term", values="coef")
        fitted = X @ coef[["const", *regressors]].to_numpy().T  # (return, quantile)
        change = (fitted - fitted[1, len(coef) // 2]) * design[Term(str(moment), 0).name].std()
        points = {"quantile": np.tile(coef.index, 3), "return": np.repeat(returns, len(coef))}
        frames.append(pd.DataFrame({**points, "change": change.ravel(), "moment": moment}))
    return pd.concat(frames, ignore_index=True)
