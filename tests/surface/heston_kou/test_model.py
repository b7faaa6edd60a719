"""Heston-Kou prices, densities and gradients against independent references."""

import pickle
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import QuantLib as ql
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.stats import norm

from oilkernel import HestonKou, InputError
from oilkernel.surface.heston_kou import HESTON_KOU_PARAMETERS
from oilkernel.verification.reference.surfaces import heston_kou as reference

# Computed by dense Gauss-Legendre quadrature. The calls agree with QuantLib 1.29's BatesDoubleExpEngine to 2e-11.
REFERENCE_VALUES = pd.read_csv(Path(__file__).with_name("reference_values.csv"))
TYPICAL_MODEL = HestonKou(0.1, 4, 0.12, 1, -0.35, 6, 0.4, 0.04, 0.06)


def log_uniform_floats(low, high):
    return st.floats(np.log(low), np.log(high)).map(np.exp)


MODEL_STRATEGY = st.builds(
    HestonKou,
    log_uniform_floats(0.01, 5),
    log_uniform_floats(0.1, 50),
    log_uniform_floats(0.01, 3),
    log_uniform_floats(0.05, 5),
    st.floats(-0.95, 0.95),
    log_uniform_floats(0.05, 100),
    st.floats(0, 1),
    log_uniform_floats(0.005, 0.5),
    log_uniform_floats(0.005, 0.6),
)
MATURITY_STRATEGY = log_uniform_floats(1 / 365, 2)


def make_heston_model(*parameters):
    return HestonKou(*parameters, 0, 0.5, 0.1, 0.1)


@pytest.mark.parametrize(("case", "days"), REFERENCE_VALUES[["case", "days"]].drop_duplicates().to_numpy().tolist())
def test_model_matches_reference_values(case, days):
    rows = REFERENCE_VALUES[(REFERENCE_VALUES["case"] == case) & (REFERENCE_VALUES["days"] == days)]
    model, maturity = HestonKou(*rows[HESTON_KOU_PARAMETERS].iloc[0]), days / 365
    forward = np.exp(rows["rate"].iloc[0] * maturity)
    x = np.log(rows["strike"] / forward)
    np.testing.assert_allclose(
        model.call(rows["strike"], maturity, forward, 1 / forward), rows["call"], rtol=0, atol=1e-9
    )
    np.testing.assert_allclose(model.pdf(x, maturity), rows["pdf"], rtol=0, atol=1e-8)
    np.testing.assert_allclose(np.exp(model.logpdf(x, maturity)), rows["pdf"], rtol=0, atol=1e-8)
    np.testing.assert_allclose(model.cdf(x, maturity), rows["cdf"], rtol=0, atol=1e-10)


@pytest.mark.parametrize(
    ("model", "maturity", "rate", "dividend", "calls", "tolerance"),
    [
        # Alan Lewis's values
        (make_heston_model(0.04, 4, 0.25, 1, -0.5), 1, 0.01, 0.02,
         {80: 26.774758743998854, 100: 16.070154917028834, 120: 9.024913483457836}, 1e-7),
        (make_heston_model(0.01, 4, 0.25, 1, -0.5), 0.01, 0.01, 0.02,
         {95: 4.989963479738160, 100: 0.467782671512844, 105: 2.527447823194706e-6}, 1e-7),
        # Fang and Oosterlee (2008). Ten years crosses the textbook formula's branch cut.
        (make_heston_model(0.0175, 1.5768, 0.0398, 0.5751, -0.5711), 1, 0, 0, {100: 5.785155450}, 1e-7),
        (make_heston_model(0.0175, 1.5768, 0.0398, 0.5751, -0.5711), 10, 0, 0, {100: 22.318945791}, 1e-7),
        # Kou (2002)
        (HestonKou(0.0256, 1, 0.0256, 0, 0, 1, 0.4, 0.1, 0.2), 0.5, 0.05, 0, {98: 9.14732}, 1e-5),
        # Black and Scholes, as the limit; and the sign of the skew
        (make_heston_model(0.09, 2, 0.09, 1e-8, -0.5), 30 / 365, 0, 0, {100: 3.430138644}, 1e-7),
        (make_heston_model(0.09, 2, 0.09, 1, -0.7), 30 / 365, 0, 0, {90: 10.68679018, 110: 0.26266093}, 1e-7),
    ],
)  # fmt: skip
def test_call_matches_published_prices(model, maturity, rate, dividend, calls, tolerance):
    actual = model.call(list(calls), maturity, 100 * np.exp((rate - dividend) * maturity), np.exp(-rate * maturity))
    np.testing.assert_allclose(actual, list(calls.values()), rtol=0, atol=tolerance)


def test_put_matches_quantlib():
    today = ql.Settings.instance().evaluationDate = ql.Date(2, 1, 2026)
    zero_curve = ql.YieldTermStructureHandle(ql.FlatForward(today, 0.0, ql.Actual365Fixed()))
    process = ql.HestonProcess(zero_curve, zero_curve, ql.QuoteHandle(ql.SimpleQuote(50)), 0.2, 3, 0.1, 1.5, 0.6)
    for strike in (35, 50, 70):
        option = ql.VanillaOption(ql.PlainVanillaPayoff(ql.Option.Put, strike), ql.EuropeanExercise(today + 35))
        option.setPricingEngine(ql.AnalyticHestonEngine(ql.HestonModel(process), 1e-11, 100_000))
        assert make_heston_model(0.2, 3, 0.1, 1.5, 0.6).put(strike, 35 / 365, 50) == pytest.approx(
            option.NPV(), abs=1e-7
        )


@given(MODEL_STRATEGY, MATURITY_STRATEGY)
def test_model_matches_reference_quadrature(model, maturity):
    x = np.clip(np.sqrt(model.v0 * maturity) * np.array([-5, -2, 0, 0.5, 4]), -3, 3)
    density, distribution = reference.compute_heston_kou_pdf_and_cdf(astuple(model), x, maturity)
    np.testing.assert_allclose(
        model.call(np.exp(x), maturity),
        reference.price_heston_kou_calls(astuple(model), np.exp(x), maturity),
        rtol=0,
        atol=1e-8,
    )
    np.testing.assert_allclose(model.pdf(x, maturity), density, rtol=0, atol=1e-7)
    np.testing.assert_allclose(np.exp(model.logpdf(x, maturity)), density, rtol=0, atol=1e-7)
    np.testing.assert_allclose(model.cdf(x, maturity), distribution, rtol=0, atol=1e-8)


def test_call_matches_riccati_solution_when_rho_sigma_exceeds_kappa():
    """The numerical solution of the Riccati equations has no complex logarithm, and so no branch cut."""
    kappa, theta, sigma, rho, maturity = 0.2, 0.3, 2.0, 0.8, 5.0
    node, weight = np.polynomial.legendre.leggauss(400)
    u = 80 * ((node + 1) / 2) ** 3
    s, size = 0.5 + 1j * u, len(u)

    def compute_derivative(_, state):
        b = state[size:]
        return np.concatenate([kappa * theta * b, (s * s - s + sigma**2 * b * b) / 2 - (kappa - rho * sigma * s) * b])

    solution = solve_ivp(compute_derivative, (0, maturity), np.zeros(2 * size, complex), rtol=1e-10, atol=1e-12).y[
        :, -1
    ]
    terms = np.exp(solution[:size] + 0.3 * solution[size:]).real / (u * u + 0.25) * 120 * ((node + 1) / 2) ** 2
    assert make_heston_model(0.3, kappa, theta, sigma, rho).call(1, maturity) == pytest.approx(
        1 - weight @ terms / np.pi, abs=1e-7
    )


@given(
    MODEL_STRATEGY.filter(lambda model: 0.01 < model.p_up < 0.99 and model.sigma < 25 * model.v0),
    log_uniform_floats(5 / 365, 0.2),
)
@pytest.mark.slow
def test_gradient_matches_finite_differences(model, maturity):
    strikes = np.exp(np.sqrt(model.v0 * maturity) * np.array([-2, 0, 1.5]))
    for name, analytic in zip(HESTON_KOU_PARAMETERS, model.gradient(strikes, maturity).T, strict=True):
        value = getattr(model, name)
        scale = 1 if name in {"rho", "p_up"} else value
        up, down = (
            reference.price_heston_kou_calls(astuple(replace(model, **{name: value + step * scale})), strikes, maturity)
            for step in (1e-4, -1e-4)
        )
        np.testing.assert_allclose(analytic * scale, (up - down) / 2e-4, rtol=1e-4, atol=1e-6, err_msg=name)


def test_short_maturity_pdf_has_no_negative_oscillations():
    model = HestonKou(0.0225, 2, 0.04, 0.6, -0.4, 4, 0.4, 1 / 25, 1 / 18)
    assert model.pdf(0, 5 / 365) == pytest.approx(22.07976, abs=1e-5)
    assert (model.pdf(np.linspace(-0.3, 0.3, 601), 5 / 365) > 0).all()


def test_butterfly_prices_converge_to_pdf():
    def compute_error(wing):
        low, middle, high = TYPICAL_MODEL.call([0.95 - wing, 0.95, 0.95 + wing], 0.08)
        return abs(0.95 * (low - 2 * middle + high) / wing**2 - TYPICAL_MODEL.pdf(np.log(0.95), 0.08))

    assert compute_error(0.002) < compute_error(0.02) / 50 < 1e-3


def test_logpdf_is_accurate_where_pdf_underflows():
    x, sd = np.array([-5, -1, 1, 3]), 0.3 * np.sqrt(5 / 365)
    np.testing.assert_allclose(
        make_heston_model(0.09, 2, 0.09, 0, 0).logpdf(x, 5 / 365), norm.logpdf(x, -(sd**2) / 2, sd), rtol=1e-9
    )
    assert np.diff(TYPICAL_MODEL.logpdf([-5, -4], 5 / 365))[0] == pytest.approx(1 / TYPICAL_MODEL.mean_down, rel=0.05)


def test_model_handles_extreme_strikes_array_shapes_and_pickling():
    np.testing.assert_allclose(TYPICAL_MODEL.call([1e-9, 1e9], 0.1), [1, 0], atol=1e-8)
    np.testing.assert_array_equal(TYPICAL_MODEL.cdf([-1e6, 1e6], 0.1), [0, 1])
    assert TYPICAL_MODEL.call(np.ones((2, 3)), 0.1).shape == TYPICAL_MODEL.pdf(np.ones((2, 3)), 0.1).shape == (2, 3)
    assert TYPICAL_MODEL.call([], 0.1).size == TYPICAL_MODEL.cdf([], 0.1).size == 0
    assert pickle.loads(pickle.dumps(TYPICAL_MODEL)).put(1, 0.1) == TYPICAL_MODEL.put(1, 0.1)


@pytest.mark.parametrize("overrides", [{"mean_up": 1}, {"rho": -1}, {"v0": -0.1}, {"p_up": 1.1}, {"kappa": 0}])
def test_invalid_parameter_is_named_in_error(overrides):
    with pytest.raises(InputError, match=next(iter(overrides))):
        replace(TYPICAL_MODEL, **overrides)


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ((-1, 0.1), "strikes"),
        (([np.nan], 0.1), "strikes"),
        ((1, 0), "maturity"),
        ((1, [1, 2]), "maturity"),
        ((1, 1, 0), "forward"),
    ],
)
def test_invalid_call_argument_is_named_in_error(arguments, name):
    with pytest.raises(InputError, match=name):
        TYPICAL_MODEL.call(*arguments)


@pytest.mark.parametrize(
    "parameters", [(0.09, 4, 0.1, 1, -0.3, 90, 0.9, 0.75, 0.05), (2, 4, 2, 1, -0.3, 5, 0.5, 0.3, 0.3)]
)
def test_call_is_accurate_for_very_large_variance(parameters):
    strikes = np.array([0.5, 1, 2])
    np.testing.assert_allclose(
        HestonKou(*parameters).call(strikes, 10), reference.price_heston_kou_calls(parameters, strikes, 10), atol=1e-9
    )
