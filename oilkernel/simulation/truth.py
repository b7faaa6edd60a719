"""The simulated market's true pricing kernel and physical moments, estimated by long simulations."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from oilkernel.core.calendar import DAYS_PER_YEAR, ONE_DAY, list_trading_days
from oilkernel.core.specification import MOMENT_COLUMNS
from oilkernel.core.validation import FloatArray
from oilkernel.density.grid import MomentGrid
from oilkernel.density.kde import to_normal_scores
from oilkernel.density.options import ScoreOptions
from oilkernel.density.pricing_kernel.estimation import estimate_log_kernel
from oilkernel.density.risk_neutral import RiskNeutralDensities
from oilkernel.density.scores import build_outcomes
from oilkernel.simulation.dynamics import EXPECTED_EXCESS_RETURN, PREMIUM_MULTIPLIERS, TIME_STEP, simulate_paths
from oilkernel.simulation.options import SimulationOptions
from oilkernel.surface.heston_kou import HESTON_KOU_PARAMETERS
from oilkernel.surface.heston_kou.model import HestonKouBatch

# The simulation of the pricing kernel.
TARGET_SCORE_COUNT = 50_000
MAX_DAYS_PER_BATCH = 400_000
CDF_TOLERANCE = 1e-6  # the sampling error is 1,000 times larger
TRUE_KERNEL_GRID = np.linspace(-3, 3, 121)  # normal scores

# The simulation of the moments.
MOMENT_SIMULATION_START = np.datetime64("1990-01-01")  # the paths end before the crash
WARM_UP_DAYS, OUTCOMES_PER_PATH = 60, 40
MAX_OUTCOME_COUNT, MAX_SIMULATED_DAYS, DENSITY_SAMPLE_SIZE = 40_000, 500_000, 1500


class _PooledMoments(NamedTuple):
    sd: float
    skew: float
    kurt: float


def simulate_true_scores(
    options: SimulationOptions, horizon: int, path_count: int, stride: int, stream: int
) -> FloatArray:
    """Simulate normal scores under the true risk-neutral parameters, on every `stride`-th day of each path.

    The result has shape (path, score). The paths are independent of each other and of the simulated market's path.
    `stream` selects the random number stream.
    """
    dates = list_trading_days(np.datetime64(options.start), np.datetime64(options.end))
    generator = np.random.default_rng([options.seed, horizon, stream])
    paths = simulate_paths(dates, path_count, options.risk_premium, generator)
    prices = pd.DataFrame({"date": dates, "adjusted": 1.0})
    outcomes = build_outcomes(prices["date"], prices, horizon, ScoreOptions()).dropna()
    path = np.arange(path_count)[:, None]
    # The start offset varies by path, so that all weekdays have equal weight.
    rows = np.arange(0, len(outcomes) - stride + 1, stride) + path % stride
    day, steps, maturity = (outcomes[name].to_numpy()[rows] for name in ("position", "closes", "maturity"))
    x = paths.log_price[day + steps, path] - paths.log_price[day, path] - paths.carry[day] * maturity
    surfaces = HestonKouBatch(paths.get_risk_neutral_parameters(day, path).reshape(x.size, -1))
    probability = surfaces.cdf(maturity.ravel(), x.ravel(), CDF_TOLERANCE)
    return to_normal_scores(probability, ScoreOptions().clip).reshape(x.shape)


def compute_true_pricing_kernel(options: SimulationOptions, horizon: int) -> pd.DataFrame:
    """Estimate the columns `score` and `kernel` from about TARGET_SCORE_COUNT outcomes with little overlap."""
    day_count = len(list_trading_days(np.datetime64(options.start), np.datetime64(options.end)))
    stride = max(round(horizon / 2), 1)
    path_count = min(TARGET_SCORE_COUNT * stride, MAX_DAYS_PER_BATCH) // day_count + 1
    scores, stream = np.empty(0), 1
    while len(scores) < 0.9 * TARGET_SCORE_COUNT:
        scores = np.append(scores, simulate_true_scores(options, horizon, path_count, stride, stream))
        stream += 1
    return pd.DataFrame({"score": TRUE_KERNEL_GRID, "kernel": np.exp(estimate_log_kernel(scores, TRUE_KERNEL_GRID))})


def compute_true_physical_moments(
    truth: pd.DataFrame, options: SimulationOptions, horizon: int, support: float | None
) -> pd.DataFrame:
    """Compute the physical moments for each row of risk-neutral parameters in `truth`, on its risk-neutral grid.

    They are the Heston-Kou moments without the risk premium, plus a mean correction from a long simulation: the
    simulated variance also responds to the absolute return, which makes the tails heavier. The crash is unanticipated,
    so it is excluded.
    """
    parameters = truth[HESTON_KOU_PARAMETERS].to_numpy()
    grid, density = _evaluate_physical_density(parameters, horizon / DAYS_PER_YEAR, options, support)
    vol, skew, kurt, _ = grid.compute_moments(density).T
    simulated, modelled = _compute_long_run_moments(options, horizon, support)
    moments = (
        vol * simulated.sd / modelled.sd,
        skew + (simulated.skew - modelled.skew),
        kurt + (simulated.kurt - modelled.kurt),
    )
    return pd.DataFrame(np.column_stack(moments), truth.index, MOMENT_COLUMNS)


def _evaluate_physical_density(
    parameters: FloatArray, maturity: float, options: SimulationOptions, support: float | None
) -> tuple[MomentGrid, FloatArray]:
    """Return the risk-neutral grid, and the Heston-Kou density without the risk premium at its points."""
    grid = MomentGrid.from_risk_neutral(_build_densities(parameters, maturity), np.arange(len(parameters)), support)
    if options.risk_premium:
        physical = _build_densities(parameters / PREMIUM_MULTIPLIERS, maturity, EXPECTED_EXCESS_RETURN * maturity)
        return grid, physical.evaluate_at(grid.points.days, grid.points.log_return, grid.points.tolerance).pdf
    return grid, grid.points.pdf


def _build_densities(parameters: FloatArray, maturity: float, drift: float = 0) -> RiskNeutralDensities:
    ones = np.ones(len(parameters))
    return RiskNeutralDensities(HestonKouBatch(parameters), maturity * ones, drift * ones)


def _compute_long_run_moments(
    options: SimulationOptions, horizon: int, support: float | None
) -> tuple[_PooledMoments, _PooledMoments]:
    """Return the simulated and the Heston-Kou moments of the return, in at-the-money standard deviations."""
    steps = max(round(horizon / DAYS_PER_YEAR / TIME_STEP), 1)
    starts = WARM_UP_DAYS + max(steps // 2, 1) * np.arange(OUTCOMES_PER_PATH)
    day_count, maturity = int(starts[-1]) + steps + 1, steps * TIME_STEP
    path_count = min(MAX_OUTCOME_COUNT // OUTCOMES_PER_PATH, MAX_SIMULATED_DAYS // day_count)
    generator = np.random.default_rng([options.seed, horizon, day_count])
    dates = MOMENT_SIMULATION_START + np.arange(day_count) * ONE_DAY
    paths = simulate_paths(dates, path_count, options.risk_premium, generator)
    net_of_carry = paths.log_price[1:] - np.cumsum(paths.carry[:-1] * TIME_STEP)[:, None]
    returns = (net_of_carry[starts + steps - 1] - net_of_carry[starts - 1]).ravel()
    parameters = paths.get_risk_neutral_parameters(starts[:, None], np.arange(path_count)).reshape(len(returns), -1)
    z = returns / _build_densities(parameters, maturity).sd
    simulated = _compute_weighted_moments(z, (np.abs(z) <= (support or np.inf)).astype(np.float64))

    sampled_parameters = generator.choice(parameters, DENSITY_SAMPLE_SIZE)
    grid, density = _evaluate_physical_density(sampled_parameters, maturity, options, support)
    grid_z = grid.points.log_return / grid.points.source.sd[:, None]
    return simulated, _compute_weighted_moments(grid_z, grid.weights * density)


def _compute_weighted_moments(values: FloatArray, weights: FloatArray) -> _PooledMoments:
    deviation = values - np.average(values, weights=weights)
    second, third, fourth = (np.average(deviation**power, weights=weights) for power in (2, 3, 4))
    return _PooledMoments(np.sqrt(second), third / second**1.5, fourth / second**2)
