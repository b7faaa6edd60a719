"""Tests of the daily moments and their summary statistics."""

import numpy as np
import pandas as pd
import pytest
from arch.unitroot import ADF
from scipy.integrate import simpson
from scipy.signal import lfilter
from scipy.stats import norm

from oilkernel import HestonKou
from oilkernel.density.calibrations.registry import CalibrationOptions
from oilkernel.density.moments import (
    compute_daily_moments,
    compute_risk_neutral_moments,
    run_adf_test,
    summarize_moments,
)
from oilkernel.density.options import MomentOptions, TrainingSampleOptions
from oilkernel.density.risk_neutral import DEFAULT_CLIP
from oilkernel.density.training_sample import TrainingSample
from oilkernel.surface.heston_kou import HESTON_KOU_PARAMETERS
from oilkernel.surface.heston_kou.model import HestonKouBatch
from tests.density.factories import get_kde_inputs, simulate_null_scores


@pytest.mark.parametrize("size", [37, 2000])
@pytest.mark.parametrize("dynamics", [[1], [1, -0.5, -0.45], [1, -1.6, 0.6], [1, -1.01]])
@pytest.mark.slow
def test_adf_test_matches_arch(size, dynamics):
    series = 30 + lfilter(
        [1], dynamics, np.random.default_rng(0).normal(size=size)[: 300 if -1.01 in dynamics else None]
    )
    expected = ADF(series, trend="c", method="aic")
    statistic, p_value = run_adf_test(series)
    assert statistic == pytest.approx(expected.stat, rel=1e-6)
    assert p_value == pytest.approx(expected.pvalue, abs=5e-3)  # arch has its own tables of MacKinnon's coefficients


@pytest.mark.slow
def test_adf_test_returns_nan_for_degenerate_series():
    assert np.isnan([run_adf_test(np.full(100, 3.0)), run_adf_test(simulate_null_scores(0, 10))]).all()
    assert np.isnan(run_adf_test(np.arange(100.0))).all()


def test_moment_summary_uses_days_with_physical_density():
    values = np.random.default_rng(0).permutation(101).astype(float)
    moments = pd.DataFrame({"vol": [np.nan, *values], "vol_q": [1e6, *values]})
    rows = summarize_moments(moments)[["mean", "p10", "median", "p90", "days"]]
    np.testing.assert_allclose(rows, [[50, 10, 50, 90, 101]] * 2)


@pytest.mark.parametrize("support", [4, 2.5, None])
@pytest.mark.slow
def test_daily_moments_match_reference_quadrature(market, fits, scores, support):
    moments = compute_daily_moments(
        fits,
        market.forwards,
        scores,
        30,
        TrainingSampleOptions(),
        CalibrationOptions(),
        MomentOptions(support=support),
        DEFAULT_CLIP,
    )
    sample, maturity = TrainingSample.from_scores(scores, TrainingSampleOptions()), 30 / 365
    assert moments["vol"].isna().to_numpy().tolist() == (sample.size == 0).tolist()
    for row in (280, 326, 500):  # row 326 is in the simulated crash
        model, (training_scores, bandwidth) = (
            HestonKou(*fits[HESTON_KOU_PARAMETERS].iloc[row]),
            get_kde_inputs(row, scores),
        )
        x = (support or 25) * fits["atm_vol_30"][row] / 100 * np.sqrt(maturity) * np.linspace(-1, 1, 8001)
        q, z = model.pdf(x, maturity), norm.ppf(np.clip(model.cdf(x, maturity), DEFAULT_CLIP, 1 - DEFAULT_CLIP))
        for suffix, density in {
            "_q": q,
            "": q * norm.pdf(z[:, None], training_scores, bandwidth).mean(axis=1) / norm.pdf(z),
        }.items():
            mass = simpson(density, x=x)
            second, third, fourth = (
                simpson((x - simpson(x * density, x=x) / mass) ** n * density, x=x) / mass for n in (2, 3, 4)
            )
            expected = [100 * np.sqrt(second / maturity), third / second**1.5, fourth / second**2, 1 - mass]
            actual = moments.loc[row, [name + suffix for name in ("vol", "skew", "kurt", "cut_mass")]].astype(float)
            np.testing.assert_allclose(actual, expected, atol=1e-4, rtol=1e-5)


def test_daily_moments_are_independent_of_threads_and_later_days(market, fits, scores):
    full = compute_daily_moments(
        fits,
        market.forwards,
        scores,
        30,
        TrainingSampleOptions(),
        CalibrationOptions(),
        MomentOptions(),
        DEFAULT_CLIP,
        threads=2,
    )
    prefix = compute_daily_moments(
        fits[:400],
        market.forwards,
        scores[:400],
        30,
        TrainingSampleOptions(),
        CalibrationOptions(),
        MomentOptions(),
        DEFAULT_CLIP,
    )
    pd.testing.assert_frame_equal(full[:400], prefix, check_exact=True)


def test_normal_density_moments_match_closed_form():
    moments = compute_risk_neutral_moments(HestonKouBatch(np.array([[0.09, 1, 0.09, 0, 0, 0, 0.5, 0, 0]])), 30, None)
    np.testing.assert_allclose(moments.iloc[0], [30, 0, 3], atol=1e-6)
