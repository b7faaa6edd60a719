"""The risk-neutral moments as a function of the horizon."""

from collections.abc import Iterable

import pandas as pd

from oilkernel.density.moments import compute_risk_neutral_moments
from oilkernel.density.options import MomentOptions
from oilkernel.market.horizon_support import assess_horizon_support
from oilkernel.surface.fits import build_surface_batch, select_successful_fits

STANDARD_HORIZONS = (7, 14, 30, 60, 90, 180, 365, 730)


def summarize_term_structure(
    fits: pd.DataFrame, forwards: pd.DataFrame, horizons: Iterable[int], options: MomentOptions
) -> pd.DataFrame:
    """Return each moment's quartiles over the days, at those of `horizons` and `STANDARD_HORIZONS` that are supported.

    The columns are horizon; moment; p25, p50 and p75; and bracketed, the fraction of days with expiries on both sides.
    """
    fits = select_successful_fits(fits)
    surfaces, summaries = build_surface_batch(fits), []
    candidates = sorted({*horizons, *STANDARD_HORIZONS})
    support = assess_horizon_support(forwards[forwards["date"].isin(fits["date"])], candidates)
    for horizon, bracketed in support.loc[support["supported"], ["horizon", "bracketed"]].itertuples(index=False):
        moments = compute_risk_neutral_moments(surfaces, horizon, options.support, options.definition)
        quartiles = moments.quantile([0.25, 0.5, 0.75]).set_axis(["p25", "p50", "p75"]).T
        summaries.append(quartiles.reset_index(names="moment").assign(horizon=horizon, bracketed=bracketed))
    return pd.concat(summaries, ignore_index=True)[["horizon", "moment", "p25", "p50", "p75", "bracketed"]]
