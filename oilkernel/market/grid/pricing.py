"""Conversion of a grid's points to European prices, by Black's formula."""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import ndtri

from oilkernel.core.black import compute_black_time_value
from oilkernel.core.calendar import DAYS_PER_YEAR
from oilkernel.core.validation import FloatArray
from oilkernel.market.filters.drop_counts import DropCounter
from oilkernel.market.filters.selection import drop_arbitrage_and_thin_days
from oilkernel.market.grid.blending import blend_volatilities
from oilkernel.market.options import SampleOptions

MAX_VEGA_DISTANCE = 3  # standard deviations; vega has a floor at its value there, as more distant prices tend to 0
NOISE_MULTIPLE = 2  # a half-spread bounds an error, so it corresponds to two standard deviations


def price_grid_points(
    points: pd.DataFrame, options: SampleOptions, drop_counter: DropCounter, is_futures: bool
) -> pd.DataFrame:
    """Return the quotes to fit, as `select_quotes` does, from `points` that have `slice`, `spot` and `discount`.

    `half_spread` is the price effect of the point's error, so the fit minimises errors in volatility. That error
    combines `options.volatility_error` with the smile's own noise, which a flexible surface would otherwise fit.
    """
    points = attach_strikes(points, is_futures)
    if points.empty:
        return points
    volatility, is_unused = blend_volatilities(points)
    points = drop_counter.drop_rows(points.assign(volatility=volatility), is_unused, "other_side")
    points = points.sort_values(["slice", "strike"], ignore_index=True)

    log_strike, root_maturity = points["log_strike"].to_numpy(), np.sqrt(points["maturity"].to_numpy())
    sd, discounted_forward = points["volatility"].to_numpy() * root_maturity, points["forward"] * points["discount"]
    price = discounted_forward * compute_black_time_value(log_strike, sd)
    d1 = np.clip(sd / 2 - log_strike / sd, -MAX_VEGA_DISTANCE, MAX_VEGA_DISTANCE)
    vega = discounted_forward * root_maturity * np.exp(-(d1**2) / 2) / np.sqrt(2 * np.pi)
    quotes = points.assign(
        is_call=log_strike >= 0,
        bid=price,
        ask=price,
        call=price + points["discount"] * (points["forward"] - points["strike"]).clip(lower=0),
        half_spread=vega * np.hypot(options.volatility_error / 100, NOISE_MULTIPLE * estimate_smile_noise(points)),
    )
    return drop_arbitrage_and_thin_days(quotes, options, drop_counter)


def estimate_smile_noise(points: pd.DataFrame) -> FloatArray:
    """Return for each of the sorted `points` the standard deviation of its expiry's volatilities about a smooth curve.

    It is the root mean square of third divided differences with weights of unit norm, which are zero for a quadratic
    smile. It is 0 for an expiry with fewer than four points.
    """
    if len(points) < 4:
        return np.zeros(len(points))
    expiry, x, y = (sliding_window_view(points[name].to_numpy(), 4) for name in ("slice", "log_strike", "volatility"))
    products = (x[:, :, None] - x[:, None, :] + np.eye(4)).prod(axis=2)
    is_valid = (expiry[:, 0] == expiry[:, -1]) & (products != 0).all(axis=1)
    weights = 1 / products[is_valid]
    squares = pd.Series(np.vecdot(weights, y[is_valid]) ** 2 / np.vecdot(weights, weights))
    return np.asarray(np.sqrt(points["slice"].map(squares.groupby(expiry[is_valid, 0]).mean()).fillna(0)), float)


def attach_strikes(points: pd.DataFrame, is_futures: bool) -> pd.DataFrame:
    """Fill in `forward` and `strike`, and add `maturity`, `log_strike` and `atm_sd`.

    A strike in the file takes precedence over a moneyness, and a moneyness over a delta.
    """
    expiry = points["slice"]
    forward = points["forward"].where(points["forward"] > 0).groupby(expiry).transform("median")
    forward = forward.fillna(points["spot"] if is_futures else points["spot"] / points["discount"])
    spot = forward if is_futures else points["spot"]
    strike = points["strike"].fillna(points["moneyness"] * spot).fillna(forward * compute_delta_moneyness(points))
    maturity, log_strike = points["days"] / DAYS_PER_YEAR, np.log(strike / forward)
    distance = log_strike.abs()
    atm_volatility = points["volatility"].where(distance == distance.groupby(expiry).transform("min"))
    atm_sd = atm_volatility.groupby(expiry).transform("mean") * np.sqrt(maturity)
    return points.assign(
        spot=spot, forward=forward, strike=strike, maturity=maturity, log_strike=log_strike, atm_sd=atm_sd
    )


def compute_delta_moneyness(points: pd.DataFrame) -> pd.Series:
    """Return strike / forward from Black's forward delta, which is N(d1) for a call and N(d1) - 1 for a put."""
    delta = points["delta"].where(points["delta"].abs().between(0, 1, "neither"))
    sd = points["volatility"] * np.sqrt(points["days"] / DAYS_PER_YEAR)
    return pd.Series(np.exp(sd * (sd / 2 - ndtri(delta.mask(delta < 0, delta + 1)))))
