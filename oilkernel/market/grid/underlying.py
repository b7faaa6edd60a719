"""Validation of the closes that accompany a grid. A grid has no put-call parity to audit them with."""

import numpy as np
import pandas as pd

from oilkernel.core.calendar import DAYS_PER_YEAR, TRADING_DAYS_PER_YEAR
from oilkernel.core.errors import InputError
from oilkernel.market.grid.pricing import attach_strikes, compute_delta_moneyness
from oilkernel.market.io.datetimes import format_day_numbers
from oilkernel.market.options import ReadingOptions
from oilkernel.market.underlying.spot import UnderlyingPrices, validate_closes_without_parity

MAX_LOG_BASIS = 0.05  # between a close and the price that the grid implies, plus MAX_ANNUAL_CARRY
MAX_ANNUAL_CARRY = 0.4
MAX_STRIKE_DISTANCE = 2  # standard deviations from the forward to a day's nearest strike
MAX_MISMATCH_FRACTION = 0.1  # of the days


def validate_grid_closes(
    input_prices: UnderlyingPrices, points: pd.DataFrame, spots: pd.Series, ticker: str, options: ReadingOptions
) -> UnderlyingPrices:
    """Return the closes, adjusted for splits, and checked against any prices in `points` or the grid's `spots`.

    For futures, the closes are a rolled series and are not adjusted.
    """
    if input_prices.prices.empty and input_prices.source == "spot column":
        raise InputError(
            f"{input_prices.source_name}: implied volatilities don't determine the underlying's price. Pass its closes "
            "with --prices, or in a column, spot."
        )
    if points.empty:
        return input_prices
    _check_headers_are_not_strikes(points, input_prices)
    is_futures = options.kind == "futures"
    if is_futures:
        underlying = input_prices
        if not underlying.has_adjustment_factor:
            underlying.findings.append(
                "The closes are assumed to be a rolled series, since a grid has no contracts to validate them. If they "
                "jump at each roll, give the rolled series as adj_close in the price file."
            )
    else:
        implied_spots = spots.combine_first(_compute_implied_spots(points)).reindex(points["date"].unique()).dropna()
        days = _attach_closes(points, input_prices).groupby("date").first()
        sd = days["atm_sd"] / np.sqrt(days["maturity"] * TRADING_DAYS_PER_YEAR)
        underlying = validate_closes_without_parity(input_prices, implied_spots, sd, ticker, options)
    _drop_mismatched_closes(underlying, points, is_futures)
    return underlying


def _attach_closes(points: pd.DataFrame, underlying: UnderlyingPrices) -> pd.DataFrame:
    """Return `points` with approximate strikes, which ignore interest."""
    spot = points["date"].map(underlying.prices["close"]).astype(float)
    return attach_strikes(points.assign(spot=spot, discount=1.0), is_futures=False)


def _compute_implied_spots(points: pd.DataFrame) -> pd.Series:
    """Return by day the shortest expiry's underlying price, from strikes with their moneyness, forwards or deltas."""
    front = points[points["days"] == points.groupby("date")["days"].transform("min")]
    from_delta = front["strike"] / compute_delta_moneyness(front)
    implied = (front["strike"] / front["moneyness"]).fillna(front["forward"]).fillna(from_delta)
    return implied.where(implied > 0).groupby(front["date"]).median().dropna()


def _check_headers_are_not_strikes(points: pd.DataFrame, prices: UnderlyingPrices) -> None:
    """Raise `InputError` if numeric headers that were read as moneyness also bracket most closes."""
    points = points[points["may_be_strike"]]
    closes = points["date"].map(prices.prices["close"]).astype(float).dropna()
    lowest, highest = points["moneyness"].min(), points["moneyness"].max()
    if any(closes.between(scale * lowest, scale * highest).mean() > 0.9 for scale in (1, 100)):
        raise InputError(
            f"The grid's numeric column headers could be moneyness or strikes, since the closes in "
            f"{prices.source_name} lie between them. Set data.grid_axis to moneyness or strike."
        )


def _drop_mismatched_closes(underlying: UnderlyingPrices, points: pd.DataFrame, is_futures: bool) -> None:
    """Drop the closes that contradict the grid's strikes or forwards, or raise `InputError` if many do."""
    priced = _attach_closes(points, underlying).dropna(subset="spot")
    by_date = priced["date"]
    is_mismatched = (priced["log_strike"].abs() / priced["atm_sd"]).groupby(by_date).min() > MAX_STRIKE_DISTANCE
    if not (is_futures and points["forward"].notna().any()):  # else the level of a rolled series is not used
        log_basis = np.log(_compute_implied_spots(points) / underlying.prices["close"])
        tolerance = MAX_LOG_BASIS + MAX_ANNUAL_CARRY * priced["days"].groupby(by_date).min() / DAYS_PER_YEAR
        is_mismatched |= log_basis.reindex(tolerance.index).abs() > tolerance
    days = is_mismatched.index[is_mismatched]
    if is_mismatched.mean() > MAX_MISMATCH_FRACTION:
        raise InputError(
            f"{underlying.source_name}: the closes don't match the grid's strikes or forwards on "
            f"{format_day_numbers(days)}. Use this underlying's closes as they traded, and check the strikes' unit "
            "(data.strike_scale). If these are options on futures, set data.kind to futures."
        )
    if len(days):
        underlying.prices.loc[days] = np.nan
        underlying.findings.append(
            f"Closes are dropped where the grid's strikes or forwards contradict them: {format_day_numbers(days)}."
        )
