"""The simulated market's true pricing kernel and moments."""

import numpy as np
import pandas as pd
import pytest

from oilkernel.core.calendar import list_trading_days
from oilkernel.density.options import ScoreOptions
from oilkernel.density.pricing_kernel.troughs import compute_trough_depths
from oilkernel.density.scores import compute_risk_neutral_scores
from oilkernel.simulation.dynamics import simulate_paths
from oilkernel.simulation.options import SimulationOptions
from oilkernel.simulation.truth import compute_true_physical_moments, compute_true_pricing_kernel
from oilkernel.studies.recovery import compute_pricing_kernel_errors
from oilkernel.surface.fits import build_surface_batch
from oilkernel.surface.heston_kou import HESTON_KOU_PARAMETERS


@pytest.mark.slow
def test_true_physical_moments_match_simulated_returns():
    dates = list_trading_days(np.datetime64("2014-01-01"), np.datetime64("2014-12-31"))
    paths = simulate_paths(dates, 1500, True, np.random.default_rng(0))
    starts = np.arange(60, len(dates) - 21, 21)
    truth = pd.DataFrame(
        paths.get_risk_neutral_parameters(starts[:, None], np.arange(1500)).reshape(-1, 9),
        columns=HESTON_KOU_PARAMETERS,
    )
    moments = compute_true_physical_moments(truth, SimulationOptions(), 30, 4)
    returns = paths.log_price[starts + 21] - paths.log_price[starts]
    z = pd.Series(returns.ravel() / (moments["vol"] / 100 * np.sqrt(21 / 252)))
    z = z[np.abs(returns.ravel()) < 4 * build_surface_batch(truth).compute_atm_sd(21 / 252)]
    assert z.std() == pytest.approx(1, abs=0.025)
    assert z.skew() == pytest.approx(moments["skew"].mean(), abs=0.08)
    assert 3 + z.kurt() == pytest.approx(moments["kurt"].mean(), abs=0.12)


@pytest.mark.parametrize(("horizon", "trough_count"), [(5, 1), (30, 2)])
@pytest.mark.slow
def test_true_kernel_has_expected_troughs_and_estimates_converge(market, fits, horizon, trough_count):
    truth = compute_true_pricing_kernel(SimulationOptions(), horizon)
    assert (
        compute_trough_depths(np.log(truth.query("abs(score) < 2.3")["kernel"].to_numpy())) > 0.05
    ).sum() == trough_count
    scores = compute_risk_neutral_scores(fits, market.forwards, market.prices, horizon, ScoreOptions())
    errors = compute_pricing_kernel_errors(scores, truth, SimulationOptions(), horizon).query(
        "sample == 'independent'"
    )["error"]
    assert errors.is_monotonic_decreasing
    assert errors.iloc[-1] < errors.iloc[0] / 3


@pytest.mark.parametrize("horizon", [5, 30])
@pytest.mark.slow
def test_true_kernel_is_flat_without_risk_premium(horizon):
    kernel = compute_true_pricing_kernel(SimulationOptions(risk_premium=False), horizon).query("abs(score) <= 2")[
        "kernel"
    ]
    assert np.abs(np.log(kernel)).max() < 0.1
