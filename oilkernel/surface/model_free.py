"""Untruncated risk-neutral moments and the VIX-style index."""

import numpy as np
import pandas as pd

from oilkernel.core.calendar import DAYS_PER_YEAR
from oilkernel.core.errors import ShortSampleError
from oilkernel.core.result import is_simulated, set_simulated_flag
from oilkernel.core.specification import MAIN_HORIZON
from oilkernel.core.validation import check_integer
from oilkernel.market.horizon_support import describe_unsupported_horizon
from oilkernel.surface.fits import build_surface_batch, validate_fits

# A uniform grid in asinh(2 x / sd), which extends to 100 standard deviations.
ASINH_GRID = np.linspace(-6, 6, 301)


def uncut_moments(fits: pd.DataFrame, horizon: int = MAIN_HORIZON) -> pd.DataFrame:
    """Compute each day's untruncated risk-neutral moments of the log return, and a VIX-style index.

    For a spline fit they are model-free within the quoted strike range. Outside it the tails are exponential, an
    assumption that affects the kurtosis most.

    Parameters
    ----------
    fits : pandas.DataFrame
        From `calibrate`.
    horizon : int
        Calendar days.

    Returns
    -------
    pandas.DataFrame
        A row for each day that has a surface: `date`; `variance` (annualised) and `vol`, its square root in percent;
        `skew`; `kurt` (3 for a normal); and `vix`, sqrt(-2 E[log(S_T / F)] / T) in percent. Cboe's SKEW index is
        100 - 10 `skew`.

    Raises
    ------
    InputError
        If the horizon is under half the shortest fitted expiry or over twice the longest, on the median day.

    References
    ----------
    Bakshi, Kapadia and Madan (2003), Review of Financial Studies 16, 101-143. Britten-Jones and Neuberger (2000),
    Journal of Finance 55, 839-866.

    Examples
    --------
    >>> import oilkernel
    >>> market = oilkernel.load_market("quotes.csv", "prices.csv", "rates.csv", end="2019-03-29")
    >>> series = oilkernel.uncut_moments(oilkernel.calibrate(market, model="spline"), horizon=30)
    >>> list(series)
    ['date', 'variance', 'vol', 'skew', 'kurt', 'vix']
    """
    maturity = check_integer(horizon, "horizon", 1) / DAYS_PER_YEAR
    fits = validate_fits(fits, maturity)
    if {"shortest_days", "longest_days"} <= set(fits) and (
        reason := describe_unsupported_horizon(fits["shortest_days"], fits["longest_days"], horizon)
    ):
        raise ShortSampleError(f"the quoted expiries do not support horizon={horizon}: {reason}")
    surfaces = build_surface_batch(fits)
    x = surfaces.compute_atm_sd(maturity)[:, None] / 2 * np.sinh(ASINH_GRID)
    probability = surfaces.pdf(maturity, x) * np.cosh(ASINH_GRID)
    probability /= probability.sum(axis=1, keepdims=True)
    mean = np.vecdot(probability, x)
    deviation = x - mean[:, None]
    square = deviation * deviation
    second, third, fourth = (np.vecdot(probability * square, factor) for factor in (np.ones_like(x), deviation, square))
    moments = pd.DataFrame(
        {
            "date": fits["date"].to_numpy(),
            "variance": second / maturity,
            "vol": 100 * np.sqrt(second / maturity),
            "skew": third / second**1.5,
            "kurt": fourth / second**2,
            "vix": 100 * np.sqrt(-2 * mean / maturity),
        }
    )
    return set_simulated_flag(moments, is_simulated(fits))
