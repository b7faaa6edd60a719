"""Tests of the GARCH-t fit and forecasts, against arch and SciPy."""

from dataclasses import astuple

import numpy as np
import pytest
from arch import arch_model
from arch.data import sp500, wti
from scipy import stats

from oilkernel import InputError
from oilkernel.forecasting.garch import Garch, StandardizedStudentT, backcast_variance, fit_garch

RETURNS = {
    name: 100 * np.diff(np.log(prices.dropna()))
    for name, prices in [("wti", wti.load().iloc[:, 0]), ("sp500", sp500.load()["Close"])]
}


@pytest.mark.parametrize("name", RETURNS)
@pytest.mark.parametrize("size", [250, 5000])
def test_fit_garch_reaches_arch_likelihood(name, size):
    returns = RETURNS[name][:size]
    reference = arch_model(returns, dist="t").fit(disp="off")
    assert Garch(*reference.params).compute_log_likelihood(returns, backcast_variance(returns))[0] == pytest.approx(
        reference.loglikelihood, abs=1e-6
    )
    for fitted in (fit_garch(returns), fit_garch(returns, fit_garch(returns[:-20]))):
        assert fitted.compute_log_likelihood(returns, backcast_variance(returns))[0] >= reference.loglikelihood - 1e-3
    if size > 1000:
        np.testing.assert_allclose(astuple(fitted), reference.params, rtol=0.01, atol=1e-4)


@pytest.mark.slow
def test_garch_forecast_has_unit_mass_and_expected_variance():
    model, x = Garch(0.02, 0.1, 0.08, 0.88, 8), np.linspace(-60, 60, 601)
    forecast = model.forecast_return(6.0, model.draw_innovations(9, 20_000, np.random.default_rng(0)))
    density = np.exp([forecast.estimate_log_density(point)[0] for point in x])
    variance = (2.5 + 3.5 * 0.96 ** np.arange(10)).sum()
    assert (np.trapezoid(density, x), np.trapezoid((x - 0.2) ** 2 * density, x)) == pytest.approx(
        (1, variance), rel=0.04
    )
    assert np.trapezoid(x * density, x) == pytest.approx(10 * 0.02, abs=0.01)
    assert forecast.cdf(0) == pytest.approx(np.trapezoid(density[:301], x[:301]), abs=1e-3)
    one_step_forecast = model.forecast_return(6.0, np.empty((0, 50)))
    assert one_step_forecast.estimate_log_density(-400)[0] == pytest.approx(
        stats.t.logpdf(-400, 8, 0.02, np.sqrt(6 * 6 / 8))
    )


def test_fit_garch_rejects_constant_returns():
    with pytest.raises(InputError, match="returns are the same"):
        fit_garch(np.zeros(500))


@pytest.mark.parametrize("nu", [2.05, 5, 500])
def test_student_t_matches_scipy_in_both_tails(nu):
    reference, probabilities = stats.t(nu, scale=np.sqrt(1 - 2 / nu)), np.geomspace(1e-9, 0.5, 200)
    x = reference.ppf(probabilities)
    np.testing.assert_allclose(StandardizedStudentT(nu).cdf(x), probabilities, rtol=1e-3)
    np.testing.assert_allclose(1 - StandardizedStudentT(nu).cdf(-x), probabilities, rtol=1e-3)
    np.testing.assert_allclose(StandardizedStudentT(nu).logpdf(x), reference.logpdf(x), atol=1e-9)
