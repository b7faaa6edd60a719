"""Joining of the calls' and the puts' implied volatilities into one smile per expiry."""

import numpy as np
import pandas as pd

from oilkernel.core.validation import BoolArray, FloatArray

MAX_JUNCTION_DISTANCE = 0.1  # standard deviations between the highest put and the lowest call, if they don't overlap


def blend_volatilities(points: pd.DataFrame) -> tuple[FloatArray, BoolArray]:
    """Return the blended volatilities, and a mask of the points on the unused side of their expiry's junction.

    `points` have `slice`, `side`, `log_strike`, `volatility` and `atm_sd`. The junction is the strike nearest the
    forward that both types cover. There each type moves by half of their difference, and further out by a fraction
    of that, which decays as a normal density. A step between the types would be a spike in the risk-neutral density.
    """
    expiry, side = points["slice"], points["side"]
    z = points["log_strike"] / points["atm_sd"]
    lowest_call = z.where(side > 0).groupby(expiry).transform("min")
    highest_put = z.where(side < 0).groupby(expiry).transform("max")
    has_junction = lowest_call <= highest_put + MAX_JUNCTION_DISTANCE
    if not has_junction.any():
        return points["volatility"].to_numpy(), has_junction.to_numpy()
    lower_bound = np.maximum(lowest_call, 0)
    junction = np.minimum(lower_bound, highest_put).where(has_junction)

    def interpolate_at_junction(row_mask: pd.Series, target: pd.Series) -> FloatArray:
        # Map the expiries to disjoint intervals of one axis, so that one interpolation covers all of them.
        coordinate = (4 * expiry + np.arctan(z))[row_mask].sort_values()
        return np.asarray(np.interp(4 * expiry + np.arctan(target), coordinate, points["volatility"][coordinate.index]))

    call_volatility = interpolate_at_junction(side > 0, np.maximum(junction, lowest_call))
    difference = call_volatility - interpolate_at_junction(side < 0, junction)
    shift = (-side * difference / 2 * np.exp(-((z - junction) ** 2) / 2)).fillna(0)
    is_unused = (side > 0) & (z < junction) | (side < 0) & (z >= junction)
    return (points["volatility"] + shift).to_numpy(), is_unused.to_numpy()
