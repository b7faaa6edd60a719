"""Validation and correction of the closes of a stock, fund or index, using its option quotes."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from oilkernel.core.calendar import to_day_array
from oilkernel.core.errors import InputError
from oilkernel.core.validation import FloatArray
from oilkernel.market.dataset import TRADING_DAYS_PER_QUARTER
from oilkernel.market.io.datetimes import format_day_number, format_day_numbers
from oilkernel.market.metadata import CloseSource, InputFileMetadata
from oilkernel.market.options import ReadingOptions
from oilkernel.market.underlying.close_validation import (
    PriceDiscrepancyInterval,
    find_first_discrepancy,
    find_first_persistent_increase,
    find_outlier_closes,
    find_single_type_discrepancy,
)
from oilkernel.market.underlying.date_alignment import VALIDATION_HINT, check_date_alignment, have_matching_returns
from oilkernel.market.underlying.forward_curve import (
    LOG_PRICE_TOLERANCE,
    MIN_COMPARISON_DAYS,
    add_log_basis,
    build_implied_history,
    compute_implied_spots,
)
from oilkernel.market.underlying.parity import MAX_FORWARD_RATIO, estimate_single_type_forwards, select_front_expiries
from oilkernel.market.underlying.returns import MAX_CLOSURE_DAYS, MAX_LOG_DIVIDEND
from oilkernel.market.underlying.roll_detection import has_monthly_rolls, is_curve_too_steep, is_spliced_futures_series
from oilkernel.market.underlying.splits import (
    DECLARED_SOURCE,
    KNOWN_SPLITS,
    MAX_UNCONFIRMED_RETURN,
    MAX_Z_SCORE,
    MIN_SPLIT_RETURN,
    SplitsByDay,
    apply_known_splits,
    apply_split,
    estimate_close_scale,
    find_nearest_split_ratio,
    find_splits_in_factor,
    get_known_splits,
    infer_split_ratio,
    is_after_reverse_split,
    make_split,
)

_PRICE_MISMATCH_MESSAGE = "the closes are not the prices that the options trade on"


@dataclass
class UnderlyingPrices:
    """The underlying's prices and their validation results."""

    prices: pd.DataFrame
    """`close` and `adjusted`, by day number."""
    source: CloseSource
    source_name: str
    """The file name to use in error messages."""
    has_adjustment_factor: bool = False
    """Whether the file has an adjusted close or an adjustment factor."""
    log_dividends: pd.Series = field(default_factory=lambda: pd.Series(dtype=float))
    """The dividends in the adjustment factor, by ex-date. Those after `sample.end` are included, as forwards do."""
    splits: SplitsByDay = field(default_factory=dict)
    reverse_splits: SplitsByDay = field(default_factory=dict)
    """The splits in or before the sample whose non-standard contracts may still be listed."""
    rescaled_days: list[int] = field(default_factory=list)
    """The days whose split-adjusted close was converted to the scale of the strikes."""
    findings: list[str] = field(default_factory=list)
    """One message for each change or exclusion."""

    @property
    def is_implied(self) -> bool:
        """Whether the closes come from put-call parity."""
        return self.source == "put-call parity"

    @classmethod
    def from_files(cls, prices: pd.DataFrame, file_metadata: list[InputFileMetadata]) -> UnderlyingPrices:
        """Build an instance from the contents and metadata of price files."""
        has_adjustment_factor = all(
            metadata.columns.keys() & {"adjusted", "divisor", "multiplier"} for metadata in file_metadata
        )
        steps = np.log(prices["adjusted"] / prices["close"]).dropna().diff()
        log_dividends = steps[steps.between(LOG_PRICE_TOLERANCE, MAX_LOG_DIVIDEND)]
        return cls(prices, "price file", file_metadata[0].name, has_adjustment_factor, log_dividends)


def validate_closes(
    input_prices: UnderlyingPrices, quotes: pd.DataFrame, expiries: pd.DataFrame, ticker: str, options: ReadingOptions
) -> UnderlyingPrices:
    """Return the closes after validation against put-call parity and adjustment for splits.

    `expiries` is the result of `summarize_expiries` for the standard contracts, with `rate`. Raises `InputError` for a
    discrepancy that the quotes cannot resolve.
    """
    if input_prices.prices.empty and input_prices.source == "spot column":
        input_prices = UnderlyingPrices(build_implied_history(expiries), "put-call parity", input_prices.source_name)
    known_splits = get_known_splits(ticker, options.splits)
    underlying = _apply_detected_splits(input_prices, compute_implied_spots(expiries), known_splits, ticker)
    expiries = _drop_nonstandard_expiries(expiries, underlying)
    sd = select_front_expiries(expiries)["sd"]
    is_validated = options.validate_closes and not underlying.is_implied
    cum_dividend_expiries = _add_back_dividends(expiries, underlying)
    if is_validated:
        implied_spots = compute_implied_spots(cum_dividend_expiries)
        check_date_alignment(underlying.prices["close"].dropna(), implied_spots, sd, underlying.source_name)
    if options.kind != "spot":
        _check_not_futures(underlying, expiries)
    if is_validated and expiries.empty:
        _check_single_type_level(underlying, quotes)
    elif is_validated:
        _correct_close_level(underlying, cum_dividend_expiries)
    _resolve_large_returns(underlying, quotes, sd, known_splits)
    return underlying


def validate_closes_without_parity(
    input_prices: UnderlyingPrices,
    implied_spots: pd.Series,
    sd: pd.Series,
    ticker: str,
    options: ReadingOptions,
) -> UnderlyingPrices:
    """Return a grid's closes, adjusted for splits. `sd` is the implied standard deviation of each day's return.

    A grid lists no strikes that a split would change, so a return is real unless it is implausible given `sd`.
    `implied_spots` may be empty.
    """
    known_splits = get_known_splits(ticker, options.splits)
    underlying = _apply_detected_splits(input_prices, implied_spots, known_splits, ticker)
    if options.validate_closes:
        check_date_alignment(underlying.prices["close"].dropna(), implied_spots, sd, underlying.source_name)
    check_return_sizes(underlying, known_splits, sd, MAX_UNCONFIRMED_RETURN)
    return underlying


def check_return_sizes(underlying: UnderlyingPrices, known_splits: SplitsByDay, sd: pd.Series, limit: float) -> None:
    """Treat each log return beyond both `limit` and `MAX_Z_SCORE` times the day's `sd` as an unexplained jump."""
    for previous_day, day, log_return in _iterate_large_returns(underlying, known_splits):
        plausible_return = np.fmax(limit, MAX_Z_SCORE * sd.reindex([previous_day, day]).max())
        if day in underlying.prices.index and abs(log_return) > plausible_return:
            _handle_unexplained_jump(underlying, previous_day, day, quote_range=(sd.index[0], sd.index[-1]))


def adjust_for_known_splits(input_prices: UnderlyingPrices, known_splits: SplitsByDay) -> pd.DataFrame:
    """Return the prices adjusted for `known_splits`. Raise `InputError` for any other return of split size."""
    input_prices.prices, input_prices.splits = apply_known_splits(
        input_prices.prices, known_splits, input_prices.source_name
    )
    for previous_day, day, log_return in _iterate_large_returns(input_prices, known_splits):
        if abs(log_return) > MAX_UNCONFIRMED_RETURN:
            raise InputError(
                f"{input_prices.source_name}: {_describe_suspected_split(input_prices, previous_day, day)}"
            )
    return input_prices.prices


def _apply_detected_splits(
    underlying: UnderlyingPrices, implied_spots: pd.Series, known_splits: SplitsByDay, ticker: str
) -> UnderlyingPrices:
    """Set `close` to traded prices and adjust for the splits in the factor, the strikes' scale and `known_splits`."""
    scale, parity_splits = estimate_close_scale(
        underlying.prices["close"], implied_spots, known_splits, underlying.source_name
    )
    factor_splits = find_splits_in_factor(underlying.prices) if underlying.has_adjustment_factor else {}
    prices, confirmed = apply_known_splits(underlying.prices, known_splits, underlying.source_name)
    underlying.prices = prices.assign(close=prices["close"] / scale)
    underlying.splits = parity_splits | factor_splits | confirmed
    underlying.reverse_splits = (known_splits if ticker in KNOWN_SPLITS else {}) | underlying.splits
    underlying.rescaled_days = scale.index[~np.isclose(scale, 1)].tolist()
    declared = [day for day, split in known_splits.items() if split.source == DECLARED_SOURCE and split.ratio != 1]
    if unconfirmed_days := [day for day in declared if day not in underlying.splits]:
        underlying.findings.append(
            f"The closes show no split on {format_day_numbers(unconfirmed_days)}, so they are not adjusted."
        )
    return underlying


def _drop_nonstandard_expiries(expiries: pd.DataFrame, underlying: UnderlyingPrices) -> pd.DataFrame:
    """Drop expiries with only non-standard contracts after a reverse split, since they do not imply the close."""
    is_below_close = expiries["forward"] < expiries["date"].map(underlying.prices["close"]) / MAX_FORWARD_RATIO
    return expiries[~(is_below_close & is_after_reverse_split(expiries["date"].to_numpy(), underlying.reverse_splits))]


def _add_back_dividends(expiries: pd.DataFrame, underlying: UnderlyingPrices) -> pd.DataFrame:
    """Raise each forward towards its close by up to the dividends that the price file shows before its expiry."""
    ex_dates, totals = underlying.log_dividends.index, np.append(0, underlying.log_dividends.cumsum())
    first, last = (
        ex_dates.searchsorted(day, "right") for day in (expiries["date"], expiries["date"] + expiries["days"])
    )
    shortfall = np.log(expiries["date"].map(underlying.prices["close"]).astype(float) / expiries["forward"])
    deducted = shortfall.fillna(0).clip(0, totals[last] - totals[first])
    return expiries.assign(forward=expiries["forward"] * np.exp(deducted))


def _check_not_futures(underlying: UnderlyingPrices, expiries: pd.DataFrame) -> None:
    """Raise `InputError` if the options appear to be on futures."""
    prices = underlying.prices
    if is_curve_too_steep(expiries):
        evidence = "the forwards rise with maturity faster than interest explains"
    elif underlying.is_implied:
        return
    elif has_monthly_rolls(prices["adjusted"], expiries, allow_dividends=False) or has_monthly_rolls(
        prices["close"], expiries, allow_dividends=True
    ):
        evidence = "the closes jump about once a month while the options' own forwards don't, as at a roll"
    elif not underlying.has_adjustment_factor and is_spliced_futures_series(prices["close"], expiries):
        evidence = "the closes are the forwards of one monthly expiry after another, with no interest between the two"
    else:
        return
    raise InputError(
        f"{underlying.source_name}: these seem to be options on futures: {evidence}. Set data.kind to futures or, if "
        "they aren't, to spot."
    )


def _check_single_type_level(underlying: UnderlyingPrices, quotes: pd.DataFrame) -> None:
    """Raise `InputError` if options deep in the money contradict the closes."""
    expiries = _add_back_dividends(estimate_single_type_forwards(quotes), underlying)
    if discrepancy := find_single_type_discrepancy(underlying.prices["close"], expiries):
        raise InputError(
            f"{underlying.source_name}: {_PRICE_MISMATCH_MESSAGE}: {discrepancy}. Use this underlying's closes as "
            f"they traded, or pass both calls and puts. {VALIDATION_HINT}"
        )


def _correct_close_level(underlying: UnderlyingPrices, expiries: pd.DataFrame) -> None:
    """Drop outlier closes. If the returns match but the level does not, take the level from put-call parity."""
    prices, implied_spots = underlying.prices, compute_implied_spots(expiries)
    discrepancy = find_first_discrepancy(prices["close"], expiries)
    if not have_matching_returns(prices["close"], implied_spots, strict=bool(discrepancy)):
        detail = discrepancy or "put-call parity gives other prices"
        raise InputError(
            f"{underlying.source_name}: {_PRICE_MISMATCH_MESSAGE}: {detail}, and their returns do not match. "
            f"Use this underlying's closes. {VALIDATION_HINT}"
        )
    if discrepancy:
        _check_correctable(underlying, expiries, discrepancy)
    if len(outlier_days := find_outlier_closes(prices["close"], expiries, remove_median_basis=bool(discrepancy))):
        prices.loc[outlier_days] = np.nan
        underlying.findings.append(
            f"Closes are dropped where put-call parity contradicts them: {format_day_numbers(outlier_days)}."
        )
    if discrepancy:
        prices["close"] *= (implied_spots / prices["close"]).reindex(prices.index).ffill().bfill()
        underlying.findings.append(
            f"The closes supply the returns, but their level comes from the options: {discrepancy}. If these are "
            "options on a future, set data.kind to futures."
        )


def _check_correctable(
    underlying: UnderlyingPrices, expiries: pd.DataFrame, discrepancy: PriceDiscrepancyInterval
) -> None:
    """Raise `InputError` unless `discrepancy` is consistent with dividend-adjusted closes.

    That adjustment lowers the closes, the earliest most, and preserves returns. The discrepancy must start in the first
    quarter, to avoid look-ahead. A price file that is persistently too high is probably of another asset.
    """
    days = add_log_basis(underlying.prices["close"], expiries)["date"].unique()
    starts_early = discrepancy.first_day in days[:TRADING_DAYS_PER_QUARTER]
    is_plausible = (
        discrepancy.is_too_low or discrepancy.day_count < MIN_COMPARISON_DAYS or underlying.source != "price file"
    )
    increase_day = find_first_persistent_increase(underlying.prices["adjusted"], expiries)
    if increase_day or not (starts_early and is_plausible):
        detail = (
            f", and on {format_day_number(increase_day)} they rise while the forwards don't" if increase_day else ""
        )
        raise InputError(
            f"{underlying.source_name}: {_PRICE_MISMATCH_MESSAGE}: {discrepancy}{detail}. Use this underlying's "
            "closes as they traded, and declare any small split in data.splits. If these are options on futures, set "
            f"data.kind to futures. {VALIDATION_HINT}"
        )


def _resolve_large_returns(
    underlying: UnderlyingPrices, quotes: pd.DataFrame, sd: pd.Series, known_splits: SplitsByDay
) -> None:
    """Classify each remaining large return as a real move, a split or an unexplained jump."""
    date, strike = quotes["date"].to_numpy(), quotes["strike"].to_numpy()

    def get_strikes(day: int) -> FloatArray:
        return np.unique(strike[date.searchsorted(day) : date.searchsorted(day, "right")])

    for previous_day, day, log_return in _iterate_large_returns(underlying, known_splits):
        if day not in underlying.prices.index:
            break
        sds = sd.reindex([previous_day, day]) * np.sqrt(np.busday_count(*to_day_array([previous_day, day])) or 1)
        earlier_day = date[max(int(date.searchsorted(previous_day)) - 1, 0)]
        ratio = infer_split_ratio(log_return, sds, list(map(get_strikes, (earlier_day, previous_day, day))))
        if ratio is None:
            _handle_unexplained_jump(underlying, previous_day, day, quote_range=(date[0], date[-1]))
        elif ratio != 1:
            underlying.prices = apply_split(underlying.prices, day, ratio)
            split = make_split(day, ratio, "the options' strikes and volatility")
            underlying.splits |= split
            underlying.reverse_splits |= split
            underlying.findings.append(
                f"The move on {format_day_number(day)} is treated as a split that multiplied the price by {ratio:.4g}, "
                "since the strikes changed and volatility didn't. If that is incorrect, declare the day in data.splits."
            )


def _iterate_large_returns(underlying: UnderlyingPrices, known_splits: SplitsByDay) -> Iterator[tuple[int, int, float]]:
    """Yield (previous day, day, log return) for each possible split; nothing if the file has an adjustment factor."""
    if underlying.has_adjustment_factor:
        return
    adjusted = underlying.prices["adjusted"].dropna()
    days, log_returns = adjusted.index, np.diff(np.log(adjusted))
    is_large = (np.abs(log_returns) > MIN_SPLIT_RETURN) & (np.diff(days) <= MAX_CLOSURE_DAYS)
    resolved_days = [*underlying.splits, *(day for day, split in known_splits.items() if split.ratio == 1)]
    for previous_day, day, log_return in zip(
        days[:-1][is_large], days[1:][is_large], log_returns[is_large], strict=True
    ):
        if not any(previous_day < resolved_day <= day for resolved_day in resolved_days):
            yield previous_day, day, log_return


def _handle_unexplained_jump(
    underlying: UnderlyingPrices, previous_day: int, day: int, quote_range: tuple[int, int]
) -> None:
    """Raise `InputError` for a jump within `quote_range`. For one outside it, truncate the closes at the jump."""
    prices, description = underlying.prices, _describe_suspected_split(underlying, previous_day, day)
    if day <= quote_range[0]:
        underlying.prices = prices[prices.index >= day]
        underlying.findings.append(f"Earlier closes are excluded, as {description}")
    elif previous_day >= quote_range[1]:
        underlying.prices = prices[prices.index < day]
        underlying.findings.append(f"Later closes are excluded, as {description}")
    else:
        raise InputError(f"{underlying.source_name}: {description}")


def _describe_suspected_split(underlying: UnderlyingPrices, previous_day: int, day: int) -> str:
    old_close, new_close = underlying.prices["adjusted"].loc[[previous_day, day]]
    date, ratio = format_day_number(day), find_nearest_split_ratio(np.log(new_close / old_close))
    return (
        f"on {date} the close goes from {old_close:g} to {new_close:g}, which looks like a split or a change of unit. "
        f"Set data.splits to {{{date}: {ratio:g}}} (the new price over the old; 1 if the move was real). That ratio "
        "is only the nearest usual one, so check it against the announcement."
    )
