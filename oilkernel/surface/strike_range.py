"""The range of quoted strikes at any maturity."""

import numpy as np
import pandas as pd

from oilkernel.core.errors import InputError
from oilkernel.core.validation import FloatArray, find_group_offsets


def compute_quoted_strike_range(quotes: pd.DataFrame, dates: pd.Series, maturity: FloatArray) -> FloatArray:
    """Return the lowest and highest quoted log(K / F) at each date's `maturity`, with shape (date, 2).

    Each limit over sqrt(maturity) is linear in maturity between expiries and constant beyond them. The range is
    widened if necessary to include the forward.
    """
    starts = find_group_offsets(quotes["date"].to_numpy(), quotes["maturity"].to_numpy())[:-1]
    expiry_dates, expiry_years = (quotes[name].to_numpy()[starts] for name in ("date", "maturity"))
    log_strike = np.log(quotes["strike"].to_numpy() / quotes["forward"].to_numpy())
    limits = np.column_stack([np.minimum.reduceat(log_strike, starts), np.maximum.reduceat(log_strike, starts)])
    limits /= np.sqrt(expiry_years)[:, None]

    first, stop = (np.searchsorted(expiry_dates, dates.to_numpy(), side) for side in ("left", "right"))
    if (first == stop).any():
        raise InputError(f"{dates[first == stop].iloc[0]:%Y-%m-%d} has a fit but no quotes")
    # Offsetting each date's maturities makes one increasing axis, so a single interpolation covers all dates.
    spacing = expiry_years.max() + 1
    axis = spacing * np.searchsorted(expiry_dates, expiry_dates) + expiry_years
    targets = spacing * first + np.clip(maturity, expiry_years[first], expiry_years[stop - 1])
    lower, upper = (np.interp(targets, axis, limit) * np.sqrt(maturity) for limit in limits.T)
    return np.column_stack([np.minimum(lower, 0), np.maximum(upper, 0)])
