"""Risk-neutral variances, and their premia over realized variances (Feunou, Jahan-Parvar and Okou 2018)."""

import numpy as np
import pandas as pd

from oilkernel.core.calendar import DAYS_PER_YEAR, ONE_DAY, compute_weekday_maturity, to_day_array
from oilkernel.density.pricing_kernel.overlap import select_cosine_count
from oilkernel.density.variance_premium import (
    compute_outcome_variances,
    compute_realized_variances,
    estimate_mean_and_se,
)
from oilkernel.surface.priced_moments import compute_priced_moments

PREMIUM_NAMES = frozendict(
    variance="variance_premium",
    downside_semivariance="downside_variance_premium",
    upside_semivariance="upside_variance_premium",
)
"""The premium on each variance."""


def compute_variance_indicators(
    fits: pd.DataFrame, quotes: pd.DataFrame, prices: pd.DataFrame, horizon: int
) -> pd.DataFrame:
    """Return each fit's risk-neutral variances, SVIX, and premia over the past `horizon` days' realized variances."""
    priced = compute_priced_moments(fits, quotes, horizon / DAYS_PER_YEAR)
    trading_days, dates = to_day_array(prices["date"]), to_day_array(fits["date"])
    start_dates = dates - horizon * ONE_DAY
    start, end = (np.searchsorted(trading_days, days, "right") - 1 for days in (start_dates, dates))
    realized = compute_realized_variances(prices, start, end, compute_weekday_maturity(start_dates, horizon))
    variances = priced[list(PREMIUM_NAMES)].assign(svix=np.sqrt(priced["svix_squared"]))
    return variances.join(subtract_realized_variances(priced, realized))


def subtract_realized_variances(risk_neutral: pd.DataFrame, realized: pd.DataFrame) -> pd.DataFrame:
    """Return the premia, given frames with the keys of `PREMIUM_NAMES`."""
    premia = pd.DataFrame({premium: risk_neutral[name] - realized[name] for name, premium in PREMIUM_NAMES.items()})
    return premia.assign(skewness_premium=premia["upside_variance_premium"] - premia["downside_variance_premium"])


def summarize_realized_premia(indicators: pd.DataFrame, scores: pd.DataFrame, prices: pd.DataFrame) -> pd.DataFrame:
    """Summarize each premium over the variance realized in the outcome's window, in squared percent a year.

    The days are those after the burn-in, as in `estimate_variance_premium`, or all if none of those has an outcome.
    The columns are premium, days, mean, se, median, and positive, a fraction of the days.
    """
    risk_neutral, physical = (
        indicators[indicators["measure"] == measure].reset_index(drop=True) for measure in ("risk_neutral", "physical")
    )
    premia = 1e4 * subtract_realized_variances(risk_neutral, compute_outcome_variances(scores, prices)).dropna()
    if len(after_burn_in := premia[physical["mean"].notna()[premia.index]]):
        premia = after_burn_in
    summary = pd.DataFrame({"days": len(premia), "mean": np.nan, "se": np.nan}, index=premia.columns)
    if len(premia):
        cosine_count = select_cosine_count(len(premia), scores["closes"][premia.index].mean())
        mask = np.ones(len(premia), dtype=bool)
        summary[["mean", "se"]] = [estimate_mean_and_se(values, mask, cosine_count) for values in premia.T.to_numpy()]
    return summary.assign(median=premia.median(), positive=(premia > 0).mean()).reset_index(names="premium")
