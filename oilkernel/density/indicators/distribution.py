"""The mean, quantiles and tail probabilities of the simple return, for a batch of distributions."""

from typing import cast

import numpy as np
import pandas as pd

from oilkernel.core.validation import FloatArray, IntArray
from oilkernel.density.flat_tails import FlatTailCalibration
from oilkernel.density.indicators.options import IndicatorOptions, format_probability_column, format_quantile_column
from oilkernel.density.quantiles import PROBABILITY_TOLERANCE, compute_quantiles
from oilkernel.density.risk_neutral import RiskNeutralDensities
from oilkernel.surface.base import SurfaceBatch

MEAN_HALF_WIDTH = 8.0  # at-the-money standard deviations from the forward
MAX_LOG_MONEYNESS = 6.0  # beyond it, exp(x) would amplify the CDF's error
MEAN_NODE_COUNT = 32
TAIL_SIGNS = np.array([-1, 1])


def summarize_distributions(
    risk_neutral: RiskNeutralDensities, calibration: FlatTailCalibration | None, options: IndicatorOptions
) -> pd.DataFrame:
    """Return one row per day: risk-neutral, or physical under `calibration` and NaN without a physical density."""
    moves = np.array(options.moves)
    days = np.arange(len(risk_neutral)) if calibration is None else np.flatnonzero(calibration.is_fitted)
    mean, cdf = np.full(len(risk_neutral), np.nan), np.full((len(risk_neutral), len(moves)), np.nan)
    if len(days):
        points = risk_neutral.evaluate_at(days, np.log1p(moves))
        cdf[days] = np.clip(points.cdf if calibration is None else calibration.cdf(points), 0, 1)
        mean[days] = np.expm1(risk_neutral.carry[days])
        if calibration is not None:
            mean[days] += _compute_return_premium(risk_neutral, calibration, days)
    quantiles = np.expm1(compute_quantiles(risk_neutral, options.levels, calibration))
    columns = ["mean", *map(format_quantile_column, options.levels), *map(format_probability_column, moves)]
    return pd.DataFrame(np.column_stack([mean, quantiles, np.where(moves < 0, cdf, 1 - cdf)]), columns=columns)


def _compute_return_premium(
    risk_neutral: RiskNeutralDensities, calibration: FlatTailCalibration, days: IntArray
) -> FloatArray:
    """Return the physical minus the risk-neutral mean of the gross return: the integral of (F_Q - F_P) exp(x) dx.

    Beyond the grid f_P / f_Q is constant, so each tail is a multiple of the option struck at that end.
    """
    sd, carry = risk_neutral.sd[days, None], risk_neutral.carry[days, None]
    t_limit = np.arcsinh(2 * np.minimum(MEAN_HALF_WIDTH, MAX_LOG_MONEYNESS / sd))
    nodes, weights = np.polynomial.legendre.leggauss(MEAN_NODE_COUNT)
    points = risk_neutral.evaluate_at(days, carry + sd / 2 * np.sinh(t_limit * nodes), PROBABILITY_TOLERANCE)
    jacobian = np.exp(points.log_return) * sd / 2 * np.cosh(t_limit * nodes) * t_limit
    interior = ((points.cdf - calibration.cdf(points)) * jacobian) @ weights

    log_strikes = sd / 2 * np.sinh(t_limit) * TAIL_SIGNS
    surfaces, offsets = cast(SurfaceBatch, risk_neutral.surfaces[days]), 2 * np.arange(len(days) + 1)
    option_prices = surfaces.compute_time_values(risk_neutral.maturity[days], offsets, log_strikes.ravel())
    excess_ratios = np.expm1(calibration.log_ratio(risk_neutral.evaluate_at(days, carry + log_strikes)))
    return np.asarray(interior + (np.exp(carry) * option_prices.reshape(-1, 2) * excess_ratios) @ TAIL_SIGNS)
