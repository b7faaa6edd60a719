"""Prices for options on futures. Each expiry has its own underlying, and no return compares two contracts."""

import numpy as np
import pandas as pd

from oilkernel.core.errors import InputError
from oilkernel.market.io.datetimes import format_day_number, format_day_numbers
from oilkernel.market.options import ReadingOptions
from oilkernel.market.underlying.date_alignment import VALIDATION_HINT, check_date_alignment, have_matching_returns
from oilkernel.market.underlying.forward_curve import LOG_PRICE_TOLERANCE
from oilkernel.market.underlying.parity import match_put_call_pairs, select_liquid_pairs, summarize_expiries
from oilkernel.market.underlying.returns import MAX_CLOSURE_DAYS, compute_front_contract_returns
from oilkernel.market.underlying.splits import MAX_CRASH_RETURN, apply_known_splits, get_known_splits
from oilkernel.market.underlying.spot import UnderlyingPrices, check_return_sizes


def infer_futures_prices(quotes: pd.DataFrame, closes: pd.Series) -> pd.DataFrame:
    """Return date, days, `contract` (name), `future` and `sd` for each expiry whose futures price is known.

    The `future` column is used unless put-call parity contradicts it, as when it has the front month for every expiry.
    If neither gives a price, a day with one expiry uses its close.
    """
    columns = quotes.reindex(columns=["slice", "date", "days", "future", "contract"])
    expiries = columns.groupby("slice").agg({"date": "first", "days": "first", "future": "median", "contract": "first"})
    reported = expiries["future"]
    pairs = match_put_call_pairs(quotes)
    parity_expiries = summarize_expiries(select_liquid_pairs(pairs)).reindex(expiries.index)
    # If the futures price is negative, the calls may have no bids.
    upper_bound = (pairs["forward"] + pairs["forward_half_spread"]).groupby(pairs["slice"]).median()
    implied = parity_expiries["forward"].fillna(upper_bound[upper_bound < 0])
    is_only_expiry = ~expiries["date"].duplicated(keep=False)
    future = reported.mask((reported / implied - 1).abs().gt(LOG_PRICE_TOLERANCE) & (reported > 0)).fillna(implied)
    future = future.fillna(expiries["date"].map(closes).where(is_only_expiry))
    return expiries.assign(future=future, sd=parity_expiries["sd"]).dropna(subset="future")


def _describe_nonpositive_futures(futures: pd.DataFrame) -> list[str]:
    """Return one finding per contract that has a non-positive price, and therefore no log return, on some day."""
    nonpositive = futures[futures["future"] <= 0]
    expiry_dates = (nonpositive["date"] + nonpositive["days"]).map(format_day_number).astype("str")
    default_names = "the future of the " + expiry_dates + " expiry"
    names = nonpositive["contract"].astype("str").where(nonpositive["contract"].notna(), default_names)
    return [
        f"The options on {name} are excluded on {format_day_numbers(days.unique())}, when its price was not positive."
        for name, days in nonpositive["date"].groupby(names)
    ]


def build_futures_history(
    input_prices: UnderlyingPrices, futures: pd.DataFrame, options: ReadingOptions
) -> UnderlyingPrices:
    """Return each day's futures curve as `days_i` and `future_i`, with `adjusted` chaining front-contract returns."""
    if not (futures["future"] > 0).any():
        return UnderlyingPrices(input_prices.prices, input_prices.source, input_prices.source_name)
    curve = _pivot_futures_curves(futures[futures["future"] > 0])
    rolled_series = _select_rolled_series(input_prices, curve)
    prices = curve.reindex(curve.index.union(rolled_series.index))
    close = prices["future_1"].fillna(input_prices.prices["close"].reindex(rolled_series.index))
    contract_returns = compute_front_contract_returns(prices, prices.index.to_numpy())
    sd = futures.groupby("date")["sd"].median().fillna(contract_returns.std())
    if options.validate_closes:
        _check_rolled_series(rolled_series, contract_returns, sd, input_prices.source_name)

    returns = contract_returns.fillna(np.log(rolled_series.reindex(prices.index)).diff())
    is_missing = returns.isna() & (prices.index.to_series().diff() <= MAX_CLOSURE_DAYS)
    adjusted = close.dropna().iloc[0] * np.exp(returns.fillna(0).cumsum())
    findings = _describe_nonpositive_futures(futures)
    if is_missing.any():
        findings.append(
            f"The daily return is missing on {format_day_numbers(prices.index[is_missing])}, as is each outcome "
            "that spans it: no contract is quoted on both that day and the one before. Provide the next contract's "
            "quotes too, or a rolled series as adj_close in the price file."
        )
    prices = pd.DataFrame({"close": close, "adjusted": adjusted.mask(is_missing)}).join(curve)
    underlying = UnderlyingPrices(prices, "options' own futures", input_prices.source_name, findings=findings)
    _resolve_unit_changes(underlying, futures.groupby("date")["sd"].median(), options)
    return underlying


def _resolve_unit_changes(underlying: UnderlyingPrices, sd: pd.Series, options: ReadingOptions) -> None:
    """Adjust the returns for the unit changes in `data.splits`. Raise `InputError` for an undeclared one."""
    known_splits = get_known_splits("futures", options.splits)
    prices, underlying.splits = apply_known_splits(underlying.prices, known_splits, underlying.source_name)
    for day, split in underlying.splits.items():
        prices.loc[prices.index < day, prices.columns.str.startswith("future_")] *= split.ratio
    underlying.prices = prices
    check_return_sizes(underlying, known_splits, sd, MAX_CRASH_RETURN)


def _pivot_futures_curves(futures: pd.DataFrame) -> pd.DataFrame:
    ranked = futures.assign(rank=futures.groupby("date").cumcount() + 1).set_index(["date", "rank"])
    blocks = [ranked[name].unstack().add_prefix(f"{name}_") for name in ("days", "future")]
    return pd.concat(blocks, axis=1).astype(float)


def _select_rolled_series(input_prices: UnderlyingPrices, curve: pd.DataFrame) -> pd.Series:
    """Return the file's adjusted closes, or an empty series if they are absent or spliced without roll adjustment."""
    adjusted = input_prices.prices["adjusted"].dropna()
    factor = adjusted / input_prices.prices["close"]
    min_deviation = (curve.filter(like="future_").div(adjusted, axis=0) - 1).abs().min(axis=1).dropna()
    is_spliced = factor.max() < 1.0001 * factor.min() and min_deviation.quantile(0.75) < LOG_PRICE_TOLERANCE
    return adjusted if input_prices.has_adjustment_factor and not is_spliced else adjusted.iloc[:0]


def _check_rolled_series(
    rolled_series: pd.Series, contract_returns: pd.Series, sd: pd.Series, source_name: str
) -> None:
    levels = np.exp(contract_returns.dropna().cumsum())
    check_date_alignment(rolled_series, levels, sd, source_name)
    if not have_matching_returns(rolled_series, levels, strict=False):
        raise InputError(
            f"{source_name}: the rolled series' returns do not match those of the options' futures. Use a series of "
            f"these contracts, adjusted by ratios at each roll. {VALIDATION_HINT}"
        )
