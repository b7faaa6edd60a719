import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import norm

from oilkernel.core.black import compute_black_time_value
from oilkernel.surface.custom import CustomSurfaceBatch
from oilkernel.surface.option_chains import OptionChains
from oilkernel.surface.shape_transfer import price_transferred_shapes
from tests.surface.factories import LognormalMixture

MATURITY = 0.1


def make_chains(log_strike):
    offsets, unused = np.array([0, len(log_strike)]), np.ones(len(log_strike))
    date = np.array(["2020-01-02"], "datetime64[ms]")
    return OptionChains(date, np.array([0, 1]), offsets, np.array([MATURITY]), log_strike, unused, unused, unused)


@pytest.mark.parametrize("atm_sd", [0.03, 0.1, 0.6])
def test_transferred_mixture_has_its_closed_form_prices(atm_sd):
    source, log_strike = LognormalMixture(0.2, jump=0.08), atm_sd * np.linspace(-3, 3, 13)

    def price_scaled_mixture(log_strike, scale):
        forwards, sd = np.array([0.92, 1.08]) ** scale, scale * 0.2 * np.sqrt(MATURITY)
        forwards = (forwards / forwards.mean())[:, None]
        d1 = (np.log(forwards) - log_strike) / sd + sd / 2
        calls = (forwards * norm.cdf(d1) - np.exp(log_strike) * norm.cdf(d1 - sd)).mean(axis=0)
        return calls - np.maximum(-np.expm1(log_strike), 0)

    atm_price = compute_black_time_value(np.zeros(1), np.array([atm_sd]))[0]
    scale = brentq(lambda scale: price_scaled_mixture(0.0, scale)[0] - atm_price, 0.01, 20)
    prices = price_transferred_shapes(make_chains(log_strike), CustomSurfaceBatch([source]), np.array([atm_sd]))
    assert prices[6] == pytest.approx(atm_price, rel=1e-5)
    assert prices == pytest.approx(price_scaled_mixture(log_strike, scale), abs=1e-3 * atm_price)


def test_strikes_beyond_the_support_have_no_time_value():
    sources = CustomSurfaceBatch([LognormalMixture(0.2)])
    prices = price_transferred_shapes(make_chains(np.array([-5.0, 5.0])), sources, np.array([0.05]))
    assert prices == pytest.approx([0, 0], abs=1e-14)
