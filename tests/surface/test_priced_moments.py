"""Tests of the risk-neutral moments with flat implied volatility beyond the quoted strikes."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad
from scipy.optimize import brentq
from scipy.stats import norm

from oilkernel import InputError, surface_on, uncut_moments
from oilkernel.surface.priced_moments import compute_priced_moments
from oilkernel.surface.strike_range import compute_quoted_strike_range

MATURITY, DATE = 30 / 365, pd.Timestamp("2020-01-02")


def make_quotes(log_strikes, maturity=MATURITY, date=DATE):
    return pd.DataFrame({"date": date, "maturity": maturity, "strike": np.exp(log_strikes), "forward": 1.0})


def price_black_call(strike, sd):
    d = -np.log(strike) / sd + sd / 2
    return norm.cdf(d) - strike * norm.cdf(d - sd)


class LognormalSurface:
    def __init__(self, volatility):
        self.volatility = volatility

    def call(self, strikes, maturity):
        return price_black_call(strikes, self.volatility * np.sqrt(maturity))

    def pdf(self, x, maturity):
        raise NotImplementedError

    cdf = pdf


@pytest.mark.parametrize("volatility", [0.1, 1.7])
@pytest.mark.parametrize("log_strikes", [[-0.3, 0.2], [0.01, 0.05]])
def test_lognormal_moments_match_closed_form(volatility, log_strikes):
    fits = pd.DataFrame({"date": [DATE], "surface": [LognormalSurface(volatility)]})
    moments, variance = compute_priced_moments(fits, make_quotes(log_strikes), MATURITY).iloc[0], volatility**2
    expected = [variance, variance / 2, variance / 2, np.expm1(variance * MATURITY) / MATURITY, 0]
    assert list(moments.drop("date")) == pytest.approx(expected, rel=1e-5, abs=1e-5)


def test_wide_strike_range_gives_moments_of_the_density(fits):
    fit = fits[:1].assign(date=DATE)
    moments = compute_priced_moments(fit, make_quotes([-3.0, 3.0]), MATURITY).iloc[0]
    assert list(moments[["variance", "skew"]]) == pytest.approx(
        list(uncut_moments(fit).loc[0, ["variance", "skew"]]), rel=1e-3
    )
    x, step = np.linspace(-3, 3, 6001, retstep=True)
    mass = surface_on(fit, DATE).pdf(x, MATURITY) * step
    assert moments["downside_semivariance"] == pytest.approx(
        mass @ np.minimum(x - mass @ x, 0) ** 2 / MATURITY, rel=1e-3
    )


@pytest.mark.slow
def test_variance_ignores_the_surface_beyond_the_quoted_strikes(fits):
    fit, limits = fits[:1].assign(date=DATE, jump_rate=0.5, p_up=0.1, mean_down=0.9), (-0.15, 0.1)
    surface = surface_on(fit, DATE)

    def integrand(k, power):
        edge = np.exp(np.clip(k, *limits))
        call = surface.call([edge], MATURITY)[0]
        sd = brentq(lambda sd: price_black_call(edge, sd) - call, 0.01, 2)
        return (price_black_call(np.exp(k), sd) - max(1 - np.exp(k), 0)) * np.exp(-k) * k**power

    zeroth, first = (quad(integrand, -2, 2, (power,), points=[*limits, 0], epsabs=1e-7)[0] for power in (0, 1))
    variance = compute_priced_moments(fit, make_quotes(limits), MATURITY)["variance"].item()
    assert variance == pytest.approx((2 * zeroth - 2 * first - zeroth**2) / MATURITY, rel=1e-4)
    assert variance < uncut_moments(fit)["variance"].item() / 2


def test_strike_range_is_interpolated_within_each_date():
    dates = pd.Series(pd.date_range(DATE, periods=3))
    quotes = pd.concat(
        [make_quotes([-0.1, 0.1], 0.04), make_quotes([-0.4, 0.2], 0.16), make_quotes([-0.3, 0.6], 0.09, dates[1])]
    )
    limits = compute_quoted_strike_range(quotes, dates[:2], np.array([0.1, 0.01]))
    np.testing.assert_allclose(limits, [[-0.75 * 0.1**0.5, 0.5 * 0.1**0.5], [-0.1, 0.2]])
    with pytest.raises(InputError, match="2020-01-04 has a fit but no quotes"):
        compute_quoted_strike_range(quotes, dates, np.full(3, 0.1))
