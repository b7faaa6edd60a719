"""Tests of the constant pricing kernel beyond past outcomes, and of the risk-neutral quantiles."""

import numpy as np
import pytest

from oilkernel import daily_densities
from oilkernel.density.calibrations.registry import CALIBRATIONS
from oilkernel.density.flat_tails import FlatTailCalibration, _ScorePoints
from oilkernel.density.quantiles import invert_cdf
from oilkernel.density.risk_neutral import RiskNeutralDensities


def test_invert_cdf_accepts_probabilities_for_each_day(market, fits):
    source, days = RiskNeutralDensities.from_fits(fits, market.forwards, 5 / 365), np.arange(0, len(fits), 20)
    probability = np.random.default_rng(0).uniform(1e-6, 1 - 1e-6, (len(days), 3))
    quantiles = invert_cdf(source, None, days, probability)
    np.testing.assert_allclose(source.evaluate_at(days, quantiles).cdf, probability, atol=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("method", CALIBRATIONS)
def test_pricing_kernel_is_constant_beyond_past_outcomes(method, market, fits):
    densities, row = daily_densities(market, fits, method=method, clock="calendar"), 300
    day = densities.day(fits["date"][row])
    x = day.carry + day.sd * np.linspace(-7, 7, 4001)
    first_kernel, last_kernel = (kernel := day.kernel(x))[np.isfinite(kernel)][[0, -1]]
    assert np.isnan(kernel[[0, -1]]).all()
    assert day.risk_neutral_cdf(x[0]) / day.physical_cdf(x[0]) == pytest.approx(first_kernel, rel=0.03)
    assert (1 - day.risk_neutral_cdf(x[-1])) / (1 - day.physical_cdf(x[-1])) == pytest.approx(last_kernel, rel=0.03)
    put = day.value(lambda gross_return: np.maximum(np.exp(x[500]) - gross_return, 0))
    assert put.price / put.expected == pytest.approx(first_kernel, rel=0.03)

    batch = FlatTailCalibration.from_calibration(densities.calibration, densities.risk_neutral)
    cdf = batch.cdf(densities.risk_neutral.evaluate_at([0, row], x[::100]))
    assert np.isnan(cdf[0]).all()
    np.testing.assert_allclose(cdf[1], day.physical_cdf(x[::100]), atol=1e-6)


def test_boundary_beyond_the_quantile_search_range_is_clamped():
    """A crash can put the lowest past score over 50 standard deviations from a heavy-tailed day's forward."""
    source = RiskNeutralDensities.from_lognormal([0.1], 0.1)
    vars(source)["sd"] = np.array([0.001])  # the cached property, so that the tails are 100 times as wide
    points = _ScorePoints(source, np.array([0]), np.array([[-4.0, 4.0]]))
    assert points.log_return[0] == pytest.approx([-0.05, 0.05], rel=0.01)
