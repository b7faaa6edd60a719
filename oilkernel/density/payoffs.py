"""Option payoffs valued with the densities: digital options on every day, and butterfly spreads on the last day."""

from dataclasses import replace

import numpy as np
import pandas as pd

from oilkernel.core.errors import InputError, ShortSampleError
from oilkernel.core.specification import MAIN_HORIZON
from oilkernel.density.calibrations.registry import CalibrationOptions
from oilkernel.density.options import TrainingSampleOptions
from oilkernel.density.pipeline import DensityPipeline
from oilkernel.density.pricing_kernel.estimation import fit_power_utility_kernel
from oilkernel.density.scores import interpolate_discount
from oilkernel.density.single_day import build_day_densities

LARGE_RETURN, SMALL_RETURN = 0.10, 0.025  # log returns at MAIN_HORIZON, scaled by the square root of the horizon


def price_digital_options(
    fits: pd.DataFrame,
    forwards: pd.DataFrame,
    scores: pd.DataFrame,
    horizon: int,
    training_options: TrainingSampleOptions,
    calibration: CalibrationOptions,
    clip: float,
) -> pd.DataFrame:
    """Value three digital options that pay 1 if the log return is in (lower, upper].

    The price, expected payoff and realized payoff are discounted means over days with a physical density and outcome.
    """
    pipeline = DensityPipeline(fits, forwards, scores, horizon, training_options, calibration, clip)
    days = np.flatnonzero(pipeline.calibration.is_fitted & scores["outcome"].notna())
    if not len(days):
        raise ShortSampleError(f"no day has both a physical density and a {horizon}-day outcome")
    large, small = np.array([LARGE_RETURN, SMALL_RETURN]) * np.sqrt(horizon / MAIN_HORIZON)
    edges = np.array([-np.inf, -large, -small, small, large, np.inf])
    points = pipeline.risk_neutral.evaluate_at(days, edges[1:-1])
    discount = interpolate_discount(forwards[forwards["date"].isin(scores["date"])], pipeline.risk_neutral.maturity)
    realized_cdf = (scores["outcome"].to_numpy()[days, None] <= edges[1:-1]).astype(float)
    price, expected, realized = (
        (discount[days, None] * np.diff(cdf, prepend=0, append=1)).mean(axis=0)[::2]
        for cdf in (points.cdf, pipeline.calibration.cdf(points), realized_cdf)
    )
    intervals = {"bet": ["crash", "stay_put", "spike"], "lower": edges[:-1:2], "upper": edges[1::2]}
    return pd.DataFrame(
        intervals | {"price": price, "expected": expected, "premium": price - expected, "paid": realized}
    )


def tabulate_last_day(
    fits: pd.DataFrame,
    forwards: pd.DataFrame,
    scores: pd.DataFrame,
    horizon: int,
    training_options: TrainingSampleOptions,
    calibration: CalibrationOptions,
    clip: float,
) -> pd.DataFrame:
    """Tabulate the last day with a physical density, with a fitted power-utility kernel, calls and butterflies."""
    fitted = DensityPipeline(fits, forwards, scores, horizon, training_options, calibration, clip).calibration
    if not fitted.is_fitted.any():
        if fitted.unconverged.any():
            raise InputError(f"the {calibration.method} calibration did not converge on any day at horizon={horizon}")
        raise ShortSampleError(
            f"a physical density requires {training_options.min_scores} realized {horizon}-day outcomes"
        )
    day = build_day_densities(scores["date"][fitted.is_fitted].iloc[-1], fits, forwards, scores, horizon, fitted, clip)
    frame = replace(day, flat_tails=False).to_frame()
    complete_rows = frame.dropna()
    risk_aversion, power_kernel = fit_power_utility_kernel(
        *(complete_rows[name].to_numpy() for name in ("log_return", "kernel", "physical"))
    )
    strike, forward = np.exp(frame["log_return"].to_numpy()), np.exp(day.carry)
    wing = min(day.sd / 2, 0.5 * np.exp(frame["log_return"].min()))
    lower_call, call, upper_call = (
        forward * day.model.call((strike + shift) / forward, day.maturity) for shift in (-wing, 0, wing)
    )
    return frame.assign(
        power=pd.Series(power_kernel, complete_rows.index),
        risk_aversion=risk_aversion,
        call=call,
        wing=wing,
        butterfly=strike * (lower_call - 2 * call + upper_call) / wing**2,
        date=day.date,
    )
