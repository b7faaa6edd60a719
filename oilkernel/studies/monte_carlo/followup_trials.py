"""Trials of the predictive regressions, the impulse responses and the event study."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from oilkernel.core.calendar import TRADING_DAYS_PER_YEAR
from oilkernel.core.specification import DEFAULT_BLOCK_LENGTH
from oilkernel.core.validation import FloatArray
from oilkernel.studies.followups.event_study import PlaceboMatcher
from oilkernel.studies.followups.impulse_responses import fit_local_projection
from oilkernel.studies.followups.options import FollowupOptions
from oilkernel.studies.followups.predictive_regressions import fit_predictive_regression
from oilkernel.studies.monte_carlo.design import (
    DAY_COUNT,
    OVERLAP,
    TrialOutcomes,
    apply_ar1_filter,
    compute_overlapping_sums,
    is_significant,
)

PERSISTENCE = 0.98
EVENT_COUNT = 25
_OPTIONS = FollowupOptions()


class VolatilityPaths(NamedTuple):
    """A stochastic volatility process. Row t's volatility is known at its close, and scales the next return."""

    volatility: FloatArray
    """In percent a year."""
    returns: FloatArray
    """In percent."""


def run_prediction_trial(generator: np.random.Generator, replications: int) -> TrialOutcomes:
    """Run the in-sample and Clark-West tests, with persistent predictors and outcomes that overlap by OVERLAP days."""
    volatility, returns = _simulate_volatility_paths(generator, DAY_COUNT + 2 * OVERLAP, correlation=-0.5)
    days = slice(OVERLAP, OVERLAP + DAY_COUNT)
    realized = np.sqrt(TRADING_DAYS_PER_YEAR * compute_overlapping_sums(returns**2) / np.sqrt(OVERLAP))
    past_volatility, future_volatility = realized[1 : DAY_COUNT + 1], realized[1:][days]
    future_return = np.sqrt(OVERLAP) * compute_overlapping_sums(returns)[1:][days]
    unrelated = apply_ar1_filter(generator.standard_normal(DAY_COUNT), PERSISTENCE)
    finished_counts = np.maximum(np.arange(DAY_COUNT) - OVERLAP + 1, 0)
    for truth, measure, y, columns in [
        ("return on an unrelated persistent series", "size", future_return, [unrelated]),
        ("return on volatility, shocks correlated at -0.5", "size", future_return, [volatility[days]]),
        ("return on variance, which is skewed", "size", future_return, [volatility[days] ** 2]),
        ("volatility on an unrelated persistent series", "size", future_volatility, [past_volatility, unrelated]),
        ("return 3 points higher per SD", "power", future_return + 3 * unrelated, [unrelated]),
        ("volatility on its true value", "power", future_volatility, [past_volatility, volatility[days]]),
    ]:
        X = np.column_stack([np.ones(DAY_COUNT), *columns])
        fit = fit_predictive_regression(X, y, finished_counts, OVERLAP, _OPTIONS.training_days)
        yield "Predictive regression, in sample", truth, measure, is_significant(fit.p_value)
        yield "Predictive regression, Clark and West", truth, measure, is_significant(fit.clark_west_p)


def run_impulse_response_trial(generator: np.random.Generator, replications: int) -> TrialOutcomes:
    """Test the responses of a persistent moment, which rises by 0.05 SD after a 1% fall under the alternative."""
    returns = pd.Series(_simulate_volatility_paths(generator, DAY_COUNT, correlation=0).returns / 100)
    shocks = {"rise": returns.clip(lower=0), "drop": returns.clip(upper=0)}
    unrelated = apply_ar1_filter(generator.standard_normal(DAY_COUNT), PERSISTENCE)
    response = apply_ar1_filter(np.asarray(-5 * shocks["drop"], np.float64), PERSISTENCE) / np.sqrt(1 - PERSISTENCE**2)
    seed = int(generator.integers(2**31))
    for truth, measure, values in [("no response", "size", unrelated), ("0.05 SD", "power", unrelated + response)]:
        moment = pd.Series(values)
        columns = {f"{name}_{lag}": shock.shift(lag) for name, shock in shocks.items() for lag in range(3)}
        X = pd.DataFrame(columns | {"const": 1.0, "own_1": moment.shift(1), "own_2": moment.shift(2)}).dropna()
        for days_ahead in (0, _OPTIONS.response_days):
            y = moment.shift(-days_ahead)[X.index].dropna()
            tests = fit_local_projection(X.loc[y.index], y, replications, DEFAULT_BLOCK_LENGTH, seed)
            p_values = tests["p_value"] if measure == "size" else tests["p_value"][tests["shock"] == "drop"]
            yield "Impulse response", f"{truth}, day {days_ahead}", measure, p_values.map(is_significant).mean()


def run_event_trial(generator: np.random.Generator, replications: int) -> TrialOutcomes:
    """Test the change of a persistent, heteroskedastic volatility around EVENT_COUNT events."""
    volatility = pd.Series(_simulate_volatility_paths(generator, DAY_COUNT, correlation=0).volatility)
    previous, candidates = volatility.shift().to_numpy(), np.arange(1, DAY_COUNT)
    weights = previous[candidates] ** 3
    random_rows = generator.choice(candidates, EVENT_COUNT, replace=False)
    volatile_rows = generator.choice(candidates, EVENT_COUNT, replace=False, p=weights / weights.sum())
    cluster_starts = generator.choice(candidates[:-5], EVENT_COUNT // 5)
    clustered_rows = np.add.outer(cluster_starts, range(5))
    for truth, measure, rows, effect in [
        ("random dates", "size", random_rows, 0),
        ("dates with high volatility", "size", volatile_rows, 0),
        ("clusters of 5 days", "size", clustered_rows, 0),
        ("volatility rises by 10%", "power", random_rows, 0.1),
    ]:
        matcher = PlaceboMatcher(previous, np.unique(rows), _OPTIONS.placebo_days)
        for day in (0, _OPTIONS.event_days):
            changes = (volatility.shift(-day) - previous).to_numpy(copy=True)
            changes[rows] += effect * previous[rows]
            test = matcher.run_test(changes, day, generator)
            p_values = test.p_values[np.isfinite(test.p_values)]
            yield "Event study, mean change", f"{truth}, day {day}", measure, is_significant(test.mean_p_value)
            yield "Event study, one event", f"{truth}, day {day}", measure, np.mean([*map(is_significant, p_values)])


def _simulate_volatility_paths(generator: np.random.Generator, day_count: int, correlation: float) -> VolatilityPaths:
    """Simulate an AR(1) log volatility with SD 0.35, whose shocks have `correlation` with the returns'."""
    volatility_shocks, other_shocks = generator.standard_normal((2, day_count))
    volatility = 35 * np.exp(0.35 * apply_ar1_filter(volatility_shocks, PERSISTENCE))
    return_shocks = correlation * volatility_shocks + np.sqrt(1 - correlation**2) * other_shocks
    daily_sd = np.append(35, volatility[:-1]) / np.sqrt(TRADING_DAYS_PER_YEAR)
    return VolatilityPaths(volatility, daily_sd * return_shocks)
