"""The simulated price and variance processes, and the risk-neutral parameters that price their options.

The price follows Heston-Kou dynamics on trading days, with slowly varying parameters. The variance shock depends on
the absolute return as well as the signed return. This changes neither the volatility of variance nor its correlation
with the price, so without a risk premium the physical parameters price the options fairly. The crash is unanticipated,
so it is simulated only with the risk premium.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from oilkernel._ext import recursions
from oilkernel.core.calendar import TRADING_DAYS_PER_YEAR, to_day_array
from oilkernel.core.validation import DateArray, FloatArray, IntArray
from oilkernel.surface.heston_kou import HESTON_KOU_PARAMETERS

TIME_STEP = 1 / TRADING_DAYS_PER_YEAR
LONG_RUN_VARIANCE, REVERSION_RATE, VARIANCE_VOLATILITY, PRICE_VARIANCE_CORRELATION = 0.115, 7.0, 2.0, -0.56
ABSOLUTE_RETURN_LOADING = 0.66
VARIANCE_FLOOR = 0.1  # as a fraction of the long-run variance
JUMP_RATE, UP_JUMP_PROBABILITY = 3.0, 0.2
JUMP_SIZE = 0.08  # in annual standard deviations
EXPECTED_EXCESS_RETURN = 0.02

# The risk premium: the ratio of each risk-neutral parameter to its physical value, where it is not 1.
RISK_PREMIUM = frozendict(v0=1.25, theta=0.9, sigma=2.8, rho=0.45, mean_up=1.6, mean_down=1.6)
PREMIUM_MULTIPLIERS = [RISK_PREMIUM.get(name, 1.0) for name in HESTON_KOU_PARAMETERS]

CRASH_START, CRASH_PEAK = np.datetime64("2020-02-24"), np.datetime64("2020-04-21")
CRASH_VARIANCE, CRASH_LOG_LOSS = 4.6, 1.0

# Interest rates in percent, interpolated linearly.
RATE_KNOTS = frozendict(
    {
        "2000": 5.0,
        "2007-08": 5.0,
        "2009": 0.05,
        "2015-11": 0.05,
        "2019-03": 2.4,
        "2020-02": 1.5,
        "2020-04": 0.1,
        "2022-02": 0.05,
        "2023-06": 5.3,
        "2024-08": 5.3,
        "2026": 3.7,
    }
)


@dataclass(frozen=True)
class SimulatedPaths:
    """Simulated paths. Arrays have shape (day, path), or (day,) if they are common to all paths."""

    dates: DateArray
    rate: FloatArray
    carry: FloatArray
    """The interest rate minus the cost of borrowing the underlying."""
    log_price: FloatArray
    shock: FloatArray
    """The standard normal innovation of the diffusion."""
    physical_parameters: Sequence[FloatArray | float]
    """In the order of HESTON_KOU_PARAMETERS."""
    premium_multipliers: Sequence[float]

    def get_risk_neutral_parameters(self, day: IntArray, path: IntArray | int) -> FloatArray:
        """Return the true risk-neutral parameters at the indices `day` and `path`, with shape (..., 9)."""
        columns = [np.broadcast_to(values, self.shock.shape)[day, path] for values in self.physical_parameters]
        return np.asarray(np.stack(columns, axis=-1) * self.premium_multipliers)


def simulate_paths(dates: DateArray, path_count: int, risk_premium: bool, generator: Generator) -> SimulatedPaths:
    """Simulate `path_count` independent paths, with one time step per date."""
    shape = (len(dates), path_count)
    theta = LONG_RUN_VARIANCE * np.exp(_simulate_ar1(generator, shape, 0.45, half_life=250))
    rho = PRICE_VARIANCE_CORRELATION + 0.18 * np.tanh(_simulate_ar1(generator, shape, 0.8, half_life=40))
    p_up = UP_JUMP_PROBABILITY + 0.18 * np.tanh(_simulate_ar1(generator, shape, 0.8, half_life=25))
    jump_size = JUMP_SIZE * np.exp(_simulate_ar1(generator, shape, 0.2, half_life=25))
    shock = generator.standard_normal(shape)
    sigma = VARIANCE_VOLATILITY * np.sqrt(theta)
    variance, variance_shock = np.empty(shape), sigma * _draw_variance_shock(generator, shock, rho)
    recursions.apply_square_root_recursion(theta, variance_shock, REVERSION_RATE, TIME_STEP, VARIANCE_FLOOR, variance)

    crash_intensity, crash_loss = _compute_crash_profile(dates) if risk_premium else np.zeros((2, len(dates)))
    variance_factor = 1 + CRASH_VARIANCE * crash_intensity[:, None] / variance
    variance, sigma = variance * variance_factor, sigma * np.sqrt(variance_factor)
    theta = theta + 0.5 * CRASH_VARIANCE * crash_intensity[:, None]
    mean_jump = jump_size * np.sqrt(variance)
    parameters = variance, REVERSION_RATE, theta, sigma, rho, JUMP_RATE, p_up, mean_jump, mean_jump

    rate = np.interp(dates.astype(float), to_day_array(list(RATE_KNOTS)).astype(float), list(RATE_KNOTS.values())) / 100
    carry = rate - 0.01 - 0.2 * crash_intensity
    drift = (carry + (EXPECTED_EXCESS_RETURN if risk_premium else 0)) * TIME_STEP - crash_loss
    previous = np.maximum(np.arange(len(dates)) - 1, 0)  # each return uses the previous close's parameters
    returns = drift[previous, None] + _compute_diffusion_returns(shock, variance[previous], (sigma * rho)[previous])
    returns += _draw_compensated_jumps(generator, p_up[previous], mean_jump[previous])

    multipliers = PREMIUM_MULTIPLIERS if risk_premium else [1] * len(parameters)
    return SimulatedPaths(dates, rate, carry, np.cumsum(returns, axis=0), shock, parameters, multipliers)


def _simulate_ar1(generator: Generator, shape: tuple[int, int], sd: float, half_life: float) -> FloatArray:
    """Simulate stationary zero-mean AR(1) processes along axis 0; `half_life` is in steps."""
    persistence = 0.5 ** (1 / half_life)
    values = sd * generator.standard_normal(shape)
    values[1:] *= np.sqrt(1 - persistence**2)
    recursions.apply_ar1_recursion(values, persistence)
    return values


def _draw_variance_shock(generator: Generator, shock: FloatArray, rho: FloatArray) -> FloatArray:
    """Draw unit-variance shocks. The loading on |shock| is random, so it is larger in the upper quantiles."""
    magnitude = np.abs(shock) * generator.gamma(4, 1 / 4, shock.shape)
    magnitude = (magnitude - np.sqrt(2 / np.pi)) / np.sqrt(1.25 - 2 / np.pi)
    residual = np.sqrt(1 - rho**2 - ABSOLUTE_RETURN_LOADING**2) * generator.standard_normal(shock.shape)
    return np.asarray(rho * shock + ABSOLUTE_RETURN_LOADING * magnitude + residual)


def _compute_diffusion_returns(shock: FloatArray, variance: FloatArray, leverage: FloatArray) -> FloatArray:
    """Compute one Milstein step. The last term is the skewness caused by intraday changes in variance."""
    return np.sqrt(variance * TIME_STEP) * shock - variance * TIME_STEP / 2 + leverage * TIME_STEP / 4 * (shock**2 - 1)


def _draw_compensated_jumps(generator: Generator, p_up: FloatArray, mean_jump: FloatArray) -> FloatArray:
    scaled_uniform = generator.random(mean_jump.shape) / (JUMP_RATE * TIME_STEP)
    direction = np.where(scaled_uniform < p_up, 1, np.where(scaled_uniform < 1, -1, 0))
    compensator = JUMP_RATE * TIME_STEP * (p_up / (1 - mean_jump) + (1 - p_up) / (1 + mean_jump) - 1)
    return np.asarray(direction * mean_jump * generator.standard_exponential(mean_jump.shape) - compensator)


def _compute_crash_profile(dates: DateArray) -> FloatArray:
    """Return each day's fraction of CRASH_VARIANCE and its loss in the log price, with shape (2, day)."""
    days_from_peak, duration = (dates - CRASH_PEAK).astype(float), (CRASH_PEAK - CRASH_START).astype(float)
    ramp = np.clip(1 + days_from_peak / duration, 0, 1) ** 2
    intensity = np.where(days_from_peak > 0, np.exp(-np.abs(days_from_peak) / 16), ramp)
    is_falling = (days_from_peak > -duration) & (days_from_peak <= 0)
    return np.array([intensity, np.where(is_falling, CRASH_LOG_LOSS / (duration * 5 / 7), 0)])
