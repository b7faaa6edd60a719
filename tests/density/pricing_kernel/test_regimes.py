"""Tests of the pricing kernel by volatility regime."""

import numpy as np
import pandas as pd
import pytest

from oilkernel.density.options import KernelShapeOptions
from oilkernel.density.pricing_kernel.regimes import estimate_kernel_by_regime, run_regime_test
from oilkernel.density.risk_neutral import DEFAULT_CLIP
from oilkernel.exhibits.topics.densities import plot_regime_kernels
from oilkernel.studies.monte_carlo.pricing_kernel_trials import run_regime_trial
from tests.density.factories import simulate_null_scores

SHAPE_OPTIONS = KernelShapeOptions(replications=99)


@pytest.mark.slow
def test_regime_test_size_and_power():
    trials = [row for seed in range(300) for row in run_regime_trial(np.random.default_rng(seed), 0)]
    rates = pd.DataFrame(trials).groupby(2)[3].mean()
    assert 0.02 < rates["size"] < 0.08
    assert rates["power"] > 0.6


def test_kernel_by_regime_detects_regime_difference(market, fits, scores):
    is_high = fits["atm_vol_30"] > fits["atm_vol_30"].median()
    regime_scores = scores.assign(
        score=(simulate_null_scores(0, len(scores), 1) * np.where(is_high, 0.5, 1) + 0 * scores["score"]), closes=1
    )
    curves, rows = estimate_kernel_by_regime(fits, market.forwards, regime_scores, SHAPE_OPTIONS, DEFAULT_CLIP, 0)
    assert rows["sd"].tolist() == pytest.approx([1, 0.5], abs=0.12)
    assert rows["p_value"].iloc[0] < 0.001
    central_kernel = curves[curves["score"].abs() < 0.3].groupby("regime")["kernel"].mean()
    assert central_kernel.tolist() == pytest.approx([1, 0.55], abs=0.15)


def test_kernel_by_regime_skips_short_sample(market, fits, scores):
    curves, rows = estimate_kernel_by_regime(fits, market.forwards, scores[:300], SHAPE_OPTIONS, DEFAULT_CLIP, 0)
    assert rows["p_value"].isna().all()
    assert plot_regime_kernels({"30": curves}).axes[0].texts[0].get_text() == "Too few outcomes"
    assert run_regime_test(simulate_null_scores(0, 500), np.arange(500) % 100 < 50, 21).freedom == 2
