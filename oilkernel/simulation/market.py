"""The simulated market, as raw input files in vendor layouts."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from oilkernel.core.calendar import list_trading_days
from oilkernel.core.validation import FloatArray
from oilkernel.market.readers.symbols import SIMULATED_TICKER
from oilkernel.simulation.chains import SPLIT_DATE, SPLIT_RATIO, simulate_option_quotes
from oilkernel.simulation.dynamics import TIME_STEP, SimulatedPaths, simulate_paths
from oilkernel.simulation.options import SimulationOptions
from oilkernel.surface.heston_kou import HESTON_KOU_PARAMETERS

PRICE_HISTORY_LENGTH = np.timedelta64(2762, "D")  # before the first quote; the benchmark forecasts' training sample
INITIAL_CLOSE = 35.0  # on the first day with quotes


class SimulatedFiles(NamedTuple):
    """The contents of the simulated input files."""

    quotes: pd.DataFrame
    prices: pd.DataFrame
    rates: pd.DataFrame
    market: pd.DataFrame
    """The closes of a stock index."""
    truth: pd.DataFrame
    """Each day's true risk-neutral parameters."""


def simulate_market(options: SimulationOptions) -> SimulatedFiles:
    """Simulate one path of the market and its option quotes."""
    start, end = np.datetime64(options.start), np.datetime64(options.end)
    seeds = np.random.SeedSequence(options.seed).spawn(3)
    path_generator, quote_generator, index_generator = map(np.random.default_rng, seeds)
    dates = list_trading_days(start - PRICE_HISTORY_LENGTH, end)
    paths, is_quoted = simulate_paths(dates, 1, options.risk_premium, path_generator), dates >= start

    split_factor = np.where(dates >= SPLIT_DATE, SPLIT_RATIO, 1)
    level = np.exp(paths.log_price[:, 0]) * split_factor
    close = np.round(INITIAL_CLOSE * level / level[is_quoted][0], 4)
    parameters = paths.get_risk_neutral_parameters(np.flatnonzero(is_quoted), 0)
    quotes = simulate_option_quotes(
        dates[is_quoted], close[is_quoted], paths.rate[is_quoted], paths.carry[is_quoted], parameters, quote_generator
    )

    weekdays = pd.bdate_range(dates[0], dates[-1])
    rate = pd.Series(np.round(100 * paths.rate, 2), pd.DatetimeIndex(dates)).reindex(weekdays)
    adjustment, index_close = split_factor / split_factor[-1], _simulate_stock_index(paths, index_generator)
    parameter_columns = dict(zip(HESTON_KOU_PARAMETERS, parameters.T, strict=True))
    return SimulatedFiles(
        quotes,
        pd.DataFrame({"tic": SIMULATED_TICKER, "date": dates, "ajexdi": adjustment, "price": close}),
        pd.DataFrame({"observation_date": weekdays, "DGS1MO": rate.to_numpy(), "source": SIMULATED_TICKER}),
        pd.DataFrame({"ticker": f"{SIMULATED_TICKER} INDEX", "date": dates, "close": index_close}),
        pd.DataFrame({"ticker": SIMULATED_TICKER, "date": dates[is_quoted], **parameter_columns}),
    )


def _simulate_stock_index(paths: SimulatedPaths, generator: np.random.Generator) -> FloatArray:
    """Simulate index closes whose volatility and correlation with the underlying increase with its variance."""
    previous = np.maximum(np.arange(len(paths.dates)) - 1, 0)
    variance = paths.get_risk_neutral_parameters(previous, 0)[:, HESTON_KOU_PARAMETERS.index("v0")]
    volatility, correlation = 0.28 * variance**0.25, 0.6 * variance / (variance + 0.1)
    shock = correlation * paths.shock[:, 0] + np.sqrt(1 - correlation**2) * generator.standard_normal(len(variance))
    returns = (paths.rate + 2 * volatility**2) * TIME_STEP + volatility * np.sqrt(TIME_STEP) * shock
    return np.asarray(np.round(1300 * np.exp(np.cumsum(returns)), 2))
