"""Black's formula and its inverse against QuantLib and against arbitrary-precision arithmetic."""

import itertools
from decimal import Decimal, localcontext

import numpy as np
import pytest
import QuantLib as ql
from hypothesis import given
from hypothesis import strategies as st

from oilkernel.core.black import compute_black_time_value, compute_implied_sd


def compute_pi() -> Decimal:
    """Compute pi to over 1,000 digits, or to the context's precision, by the Gauss-Legendre iteration."""
    a, b, t = Decimal(1), Decimal("0.5").sqrt(), Decimal("0.25")
    for n in range(10):
        a, b, t = (a + b) / 2, (a * b).sqrt(), t - 2**n * ((a - b) / 2) ** 2
    return (a + b) ** 2 / (4 * t)


def compute_reference(log_strike: float, sd: float) -> tuple[Decimal, Decimal]:
    """Compute the time value and its derivative in log(sd), from the Taylor series of the normal distribution."""
    largest_argument = abs(log_strike) / sd + sd / 2
    with localcontext(prec=50 + int(largest_argument**2 / 4)):  # the sum cancels down to exp(-z^2 / 2)
        root_2pi = (2 * compute_pi()).sqrt()

        def compute_cdf(z: Decimal) -> Decimal:
            total, term, n = Decimal(0), z, 1
            while total + term != total:
                total, term, n = total + term, term * z * z / (n + 2), n + 2
            return Decimal("0.5") + total * (-z * z / 2).exp() / root_2pi

        k, s, side = Decimal(log_strike), Decimal(sd), 1 if log_strike >= 0 else -1
        d1 = s / 2 - k / s
        time_value = side * (compute_cdf(side * d1) - k.exp() * compute_cdf(side * (d1 - s)))
        return time_value, s * (-d1 * d1 / 2).exp() / root_2pi


@given(st.floats(-3, 3), st.floats(np.log(0.01), np.log(3)).map(np.exp))
def test_implied_sd_inverts_black_formula(distance, sd):
    log_strike = np.array([distance * sd])
    expected = ql.blackFormula(ql.Option.Call if distance >= 0 else ql.Option.Put, np.exp(log_strike[0]), 1.0, sd)
    assert compute_black_time_value(log_strike, sd)[0] == pytest.approx(expected, abs=1e-12)
    assert compute_implied_sd(log_strike, np.array([expected]))[0] == pytest.approx(sd, rel=1e-10)


@pytest.mark.parametrize("sd", [1e-12, 1e-5, 0.003, 0.2, 1.0, 1.35, 4.0, 12.0])
def test_formula_and_inverse_match_arbitrary_precision(sd):
    for distance, side in itertools.product([0, 1e-9, 0.01, 0.4, 1, 2.5, 7, 25], [-1, 1]):
        log_strike = side * distance * sd
        expected, sensitivity = compute_reference(log_strike, sd)
        time_value = float(expected)
        # Rounding the time value moves the exact solution, by a large amount near the upper bound.
        expected_sd = sd * (1 + float((Decimal(time_value) - expected) / sensitivity))
        condition_number = float(expected / sensitivity)
        assert compute_black_time_value(log_strike, sd) == pytest.approx(
            time_value, rel=3e-15 * (1 + distance**2), abs=0
        )
        assert compute_implied_sd(log_strike, time_value) == pytest.approx(
            expected_sd, rel=1e-14 + 3e-16 * condition_number, abs=0
        )


@pytest.mark.parametrize(
    ("log_strike", "time_value"), [(0.5, 5e-324), (3.0, 1e-310), (1e-6, 1e-300), (0.0, 1 - 2**-53), (20.0, 1 - 2**-53)]
)
def test_implied_sd_is_accurate_next_to_the_bounds(log_strike, time_value):
    actual, sensitivity = compute_reference(log_strike, float(compute_implied_sd(log_strike, time_value)))
    assert abs((actual - Decimal(time_value)) / sensitivity) < 1e-14


def test_implied_sd_converges_over_the_whole_domain():
    rng, size = np.random.default_rng(0), 20_000
    log_strike = 10 ** np.concatenate([rng.uniform(-300, -12, size), rng.uniform(-12, 2.8, 2 * size)])
    for time_value in (
        10 ** rng.uniform(-300, 0, 3 * size),
        rng.random(3 * size),
        1 - 10 ** rng.uniform(-15, 0, 3 * size),
    ):
        sd = compute_implied_sd(log_strike, time_value)
        sensitivity = sd * np.exp(-0.5 * (log_strike / sd - sd / 2) ** 2) / np.sqrt(2 * np.pi)
        assert (
            np.abs(compute_black_time_value(log_strike, sd) - time_value) < 2e-14 * sensitivity + 2e-16 * time_value
        ).all()


def test_implied_sd_is_nan_outside_the_bounds():
    log_strike = [0.1, 0.1, 0.1, -0.1, -0.1, 0.1, 0.1, np.nan, np.inf, -np.inf]
    time_value = [0.0, -0.01, 1.0, np.exp(-0.1), 0.95, np.nan, np.inf, 0.1, 0.1, 0.1]
    assert np.isnan(compute_implied_sd(log_strike, time_value)).all()


def test_time_value_has_its_limits_at_zero_and_infinite_variance():
    log_strike, sd = np.array([[-0.1], [0.0], [0.1], [np.nan]]), [0, 1e3, np.inf, -1, np.nan]
    expected = [[0, bound, bound, np.nan, np.nan] for bound in (np.exp(-0.1), 1, 1)] + [[np.nan] * 5]
    np.testing.assert_allclose(compute_black_time_value(log_strike, sd), expected, rtol=1e-15)


def test_each_result_is_independent_of_the_other_elements():
    rng = np.random.default_rng(0)
    log_strike, time_value = rng.normal(0, 0.3, 37), rng.uniform(-0.1, 0.7, 37)
    expected = [compute_implied_sd(*option) for option in zip(log_strike, time_value, strict=True)]
    np.testing.assert_array_equal(compute_implied_sd(log_strike, time_value), expected)
    assert compute_implied_sd([], []).shape == (0,)
