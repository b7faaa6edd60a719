"""Tests of the carry estimate and its kernels, against planted dividends, SciPy and QuantLib."""

import numpy as np
import pytest
import QuantLib as ql
from scipy.optimize import minimize

from oilkernel._ext import exercise
from oilkernel.market.early_exercise.carry import CarryEstimator
from oilkernel.market.early_exercise.lattice import MAX_LATTICE_STEPS, AmericanChain, CarrySchedule
from tests.market.american_chains import SPOT, TODAY, make_american_chain, make_engine, make_process


@pytest.mark.parametrize(
    "parameters",
    [
        (0.05, 0, 0.3, (9, 23, 35), ((3, 0.4), (33, 0.4))),
        (0.05, 0, 0.3, (30,), ((18, 1.5),)),
        (0.05, 0, 0.3, (7, 31), ((6, 0.8), (27, 1.11))),  # neither dividend is significant without the other
        (0.1, 0.3, 0.25, (8,), ((3, 2.5),)),
    ],
)
@pytest.mark.slow
def test_estimate_recovers_planted_dividends(parameters):
    quotes = make_american_chain(*parameters).sort_values(["expiry", "strike", "type"], ascending=[True, True, False])
    quotes = quotes[quotes["bid"] > 0]
    days, expiry = np.unique((quotes["expiry"] - quotes["date"]).dt.days.to_numpy(float), return_inverse=True)
    side, half_spread = np.where(quotes["type"] == "C", 1.0, -1.0), np.full(len(quotes), 0.01)
    chain = AmericanChain(len(days), expiry, side, quotes["strike"].to_numpy(), quotes["value"].to_numpy(), half_spread)
    estimator = CarryEstimator(chain, days, np.exp(-parameters[0] * days / 365), np.full(len(days), SPOT), "close")
    carry = estimator.build_schedule(estimator.estimate_carry())
    np.testing.assert_allclose(sorted(zip(carry.ex_days, carry.dividends, strict=True)), parameters[4], atol=0.03)


def test_linearized_fit_minimizes_cauchy_loss():
    generator = np.random.default_rng(0)
    jacobian, offsets, prior_sds = generator.normal(size=(40, 4)), generator.normal(0, 0.2, 40), np.full(4, 0.5)
    offsets += jacobian @ [0.3, -0.2, 0.5, 0]
    offsets[:3] += 20
    expected = minimize(
        lambda x: np.log1p((offsets + jacobian @ x) ** 2).sum() + np.log1p((x / prior_sds) ** 2).sum(), np.zeros(4)
    ).x
    parameters, residuals = np.zeros(4), offsets.copy()
    exercise.fit_linearized_carry(jacobian, prior_sds, np.ones(4), 1e-9, parameters, residuals)
    np.testing.assert_allclose(parameters, expected, atol=1e-5)
    np.testing.assert_allclose(residuals, offsets + jacobian @ parameters, atol=1e-12)


@pytest.mark.parametrize("side", [1.0, -1.0])
@pytest.mark.parametrize(("rate", "borrow"), [(0.1, 0), (0.1, 0.07), (0.07, 0.1), (-0.05, 0), (0, 0.1)])
def test_price_matches_quantlib_whether_or_not_exercise_pays(rate, borrow, side):
    """With one option in the block, its type and the carry decide whether the lattice is skipped."""
    ql.Settings.instance().evaluationDate = TODAY
    strike, volatility, one = SPOT - 15 * side, 0.4, np.ones(1)
    payoff = ql.PlainVanillaPayoff(ql.Option.Call if side > 0 else ql.Option.Put, strike)
    option = ql.VanillaOption(payoff, ql.AmericanExercise(TODAY, TODAY + 365))
    option.setPricingEngine(make_engine(make_process(rate, borrow, volatility), ()))
    per_expiry = np.array([365, np.exp(-rate), SPOT, SPOT * np.exp(rate - borrow)])[:, None]
    carry = CarrySchedule(np.array([MAX_LATTICE_STEPS]), *per_expiry, np.empty(0), np.empty(0))
    chain = AmericanChain(1, np.array([0]), side * one, strike * one, one, one)
    assert np.sum(chain.compute_prices(carry, volatility * one)) == pytest.approx(option.NPV(), abs=0.005)
