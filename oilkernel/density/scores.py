"""Realized log returns (outcomes), and their normal scores under the risk-neutral densities."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from oilkernel.core.calendar import DAYS_PER_YEAR, compute_weekday_maturity, to_day_array
from oilkernel.core.errors import ShortSampleError
from oilkernel.core.validation import FloatArray, expand_group_indices, find_group_offsets
from oilkernel.density.kde import to_normal_scores
from oilkernel.density.options import ScoreOptions
from oilkernel.market.horizon_support import assess_horizon_support
from oilkernel.market.underlying.returns import compute_deducted_dividends, compute_horizon_returns
from oilkernel.surface.fits import build_surface_batch, select_successful_fits


def interpolate_term_structure(forwards: pd.DataFrame, values: ArrayLike, maturity: ArrayLike) -> FloatArray:
    """Interpolate each day's `values` linearly in maturity, from zero at maturity zero; extrapolate proportionally."""
    offsets = find_group_offsets(forwards["date"].to_numpy())
    quoted, values = forwards["maturity"].to_numpy(), np.asarray(values)
    target = np.broadcast_to(maturity, len(offsets) - 1)
    shorter_count = np.add.reduceat(quoted < target[expand_group_indices(offsets)], offsets[:-1])
    upper = np.minimum(offsets[:-1] + shorter_count, offsets[1:] - 1)
    is_interior = (shorter_count > 0) & (shorter_count < np.diff(offsets))
    start, start_value = (np.where(is_interior, array[upper - 1], 0) for array in (quoted, values))
    return np.asarray(start_value + (values[upper] - start_value) * (target - start) / (quoted[upper] - start))


def interpolate_carry(forwards: pd.DataFrame, maturity: ArrayLike) -> FloatArray:
    """Return each day's log(forward / spot) at `maturity`.

    Beyond the last expiry it grows at the rate `usual_carry`, so that no discrete dividend is counted twice.
    """
    if "usual_carry" not in forwards:
        return interpolate_term_structure(forwards, forwards["carry"], maturity)
    last_expiries = forwards.drop_duplicates("date", keep="last")
    capped_maturity = np.minimum(maturity, last_expiries["maturity"].to_numpy())
    extrapolated = last_expiries["usual_carry"].to_numpy() * (maturity - capped_maturity)
    return np.asarray(interpolate_term_structure(forwards, forwards["carry"], capped_maturity) + extrapolated)


def interpolate_discount(forwards: pd.DataFrame, maturity: ArrayLike) -> FloatArray:
    """Return each day's discount factor at `maturity`, interpolated in logs."""
    return np.exp(interpolate_term_structure(forwards, np.log(forwards["discount"]), maturity))


def build_outcomes(
    dates: pd.Series, prices: pd.DataFrame, horizon: int, options: ScoreOptions, forwards: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Return each date's `outcome` (NaN if missing), its end date `finishes`, and the `maturity` to score it at.

    `position` is the outcome's first trading-day index and `closes` its length, which determine its overlap with
    others. If `forwards` is given, the dividends that the day's forward deducts are subtracted from the outcome.
    """
    returns = compute_horizon_returns(prices, horizon)
    position = returns.index.get_indexer(pd.Index(dates))
    weekday_maturity = compute_weekday_maturity(to_day_array(dates), horizon)
    use_weekdays = (weekday_maturity > 0) & (options.clock == "weekdays")
    outcomes = pd.DataFrame(
        {
            "date": dates.to_numpy(),
            "finishes": (dates + pd.Timedelta(days=horizon)).to_numpy(),
            "maturity": np.where(use_weekdays, weekday_maturity, horizon / DAYS_PER_YEAR),
            "outcome": returns["outcome"].to_numpy()[position],
            "position": position,
            "closes": returns["closes"].to_numpy()[position],
        }
    )
    if forwards is not None:
        carry = interpolate_carry(forwards[forwards["date"].isin(dates)], outcomes["maturity"].to_numpy())
        outcomes["outcome"] -= compute_deducted_dividends(outcomes, prices, carry)
    return outcomes


def assign_scores(
    outcomes: pd.DataFrame, probability: FloatArray, log_density: FloatArray, clip: float
) -> pd.DataFrame:
    """Add the columns `score`, `log_density` and `clipped`, given each outcome's PIT `probability`."""
    is_missing = outcomes["outcome"].isna().to_numpy()
    return outcomes.assign(
        score=np.where(is_missing, np.nan, to_normal_scores(probability, clip)),
        log_density=np.where(is_missing, np.nan, log_density),
        clipped=~is_missing & (np.minimum(probability, 1 - probability) < clip),
    )


def compute_risk_neutral_scores(
    fits: pd.DataFrame, forwards: pd.DataFrame, prices: pd.DataFrame, horizon: int, options: ScoreOptions
) -> pd.DataFrame:
    """Build and score the outcomes of every day with a fitted surface."""
    dates = select_successful_fits(fits)["date"]
    if dates.empty:
        raise ShortSampleError("no day has a surface; see the column `failure` of the fits")
    if reason := assess_horizon_support(forwards[forwards["date"].isin(dates)], [horizon])["reason"].iloc[0]:
        raise ShortSampleError(f"the quoted expiries do not support horizon={horizon}: {reason}")
    return score_outcomes(build_outcomes(dates, prices, horizon, options, forwards), fits, forwards, options.clip)


def score_outcomes(outcomes: pd.DataFrame, fits: pd.DataFrame, forwards: pd.DataFrame, clip: float) -> pd.DataFrame:
    """Add each outcome's normal score and log density under its day's fitted surface."""
    forwards = forwards[forwards["date"].isin(outcomes["date"])]
    surfaces, maturity = build_surface_batch(select_successful_fits(fits)), outcomes["maturity"].to_numpy()
    x = np.nan_to_num(outcomes["outcome"].to_numpy() - interpolate_carry(forwards, maturity))
    return assign_scores(outcomes, surfaces.cdf(maturity, x), surfaces.log_pdf(maturity, x), clip)
