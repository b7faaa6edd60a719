"""The pipeline from input files to a cleaned `Market`."""

import logging
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from oilkernel.core.calendar import DAYS_PER_YEAR, roll_back_to_trading_day, to_day_array
from oilkernel.core.errors import InputError
from oilkernel.core.validation import IntArray, find_group_offsets
from oilkernel.market.dataset import Market
from oilkernel.market.early_exercise.carry import SpotSource
from oilkernel.market.early_exercise.premium import remove_exercise_premiums
from oilkernel.market.filters.blocks import iterate_day_blocks
from oilkernel.market.filters.data_quality import check_quote_units, detect_invalid_days, summarize_quotes
from oilkernel.market.filters.drop_counts import NO_EXPIRY_REASON, DropCounter
from oilkernel.market.filters.duplicates import (
    MAX_CONFLICT_FRACTION,
    MIXED_CHAINS_HINT,
    drop_conflicting_expiries,
    find_conflict_error,
)
from oilkernel.market.filters.selection import select_quotes, sort_and_deduplicate_quotes
from oilkernel.market.io.datetimes import (
    format_day_number,
    format_day_numbers,
    insert_date_column,
    reindex_to_trading_days,
    to_day_number,
    to_timestamps,
)
from oilkernel.market.io.formats import DataSources
from oilkernel.market.io.layouts import PRICE_SCHEMA
from oilkernel.market.metadata import FORWARD_SOURCES, EarlyExerciseMetadata, InputFileMetadata, MarketMetadata
from oilkernel.market.options import ReadingOptions, SampleOptions
from oilkernel.market.readers.quotes import QuoteReader
from oilkernel.market.readers.series import interpolate_rates, read_prices, read_rates
from oilkernel.market.readers.symbols import SIMULATED_TICKER
from oilkernel.market.underlying.forward_curve import MIN_COMPARISON_DAYS
from oilkernel.market.underlying.futures import build_futures_history, infer_futures_prices
from oilkernel.market.underlying.parity import detect_nonstandard_contracts, find_undiscounted_days
from oilkernel.market.underlying.roll_detection import is_curve_too_steep
from oilkernel.market.underlying.splits import is_after_reverse_split
from oilkernel.market.underlying.spot import UnderlyingPrices, validate_closes
lazy from oilkernel.market.grid.pricing import price_grid_points
lazy from oilkernel.market.grid.selection import select_grid_points
lazy from oilkernel.market.grid.underlying import validate_grid_closes

MAX_OUT_OF_WINDOW_FRACTION = 0.1  # of the days; a sample with only monthly expiries excludes a few percent
_LOGGER = logging.getLogger(__name__)


class MarketOptions(ReadingOptions, SampleOptions):
    """The options of `load_market`."""

    horizons: list[PositiveInt] = []


def load_market(
    quotes: DataSources, prices: DataSources | None = None, rates: DataSources | None = None, **options: Any
) -> Market:
    """Read option quotes, validate the underlying's closes against them, and filter them.

    Parameters
    ----------
    quotes
        End-of-day option quotes, or a grid of implied volatilities: a path, directory, glob pattern or data frame, or a
        list of them.
    prices
        The underlying's closes, in the strikes' currency; for futures, a rolled series as `adj_close`. Without them,
        closes come from the quotes' spot column or, failing that, from put-call parity.
    rates
        Interest rates, in percent a year. If omitted, the discount factor is 1.
    **options
        The `data` and `sample` settings, such as `kind="futures"`, `underlying`, `columns` or `max_days`. For a
        grid, `horizons` lists further days that the maturities are to bracket.

    Returns
    -------
    Market
        The retained quotes, as call prices with their forwards; the closes; the counts of dropped rows (`ledger`);
        the skipped days; and, in `provenance.findings`, each change that validation made.

    Raises
    ------
    InputError
        If the inputs are inconsistent and the data cannot resolve the conflict, or no day has `min_quotes` quotes.

    Notes
    -----
    Each expiry's forward comes from put-call parity (Stoll, 1969), so it reflects dividends and the borrow cost.
    Without a put-call pair, it is estimated from the smile. The manual's page on markets documents each rule.

    Examples
    --------
    >>> import oilkernel
    >>> market = oilkernel.load_market("quotes.csv", "prices.csv", "rates.csv", max_days=30)
    >>> market.provenance.kind
    'spot'
    """
    inputs = _read_inputs(quotes, prices, rates, MarketOptions.parse(options))
    if inputs.reader.is_grid:
        return _load_grid(inputs)
    # Each stage consumes the previous stage's frame, so that memory holds one copy of the quotes.
    conflict_error = find_conflict_error(inputs.quotes, inputs.source_name)
    try:
        retained, expiries = _drop_invalid_days(inputs)
        is_futures = _is_futures_market(inputs, expiries)
        if is_futures:
            retained, underlying = _attach_futures(inputs, retained)
        else:
            retained, underlying = _attach_closes(inputs, retained, expiries)
    except InputError as error:
        raise conflict_error or error from None
    # Must follow `_attach_closes`: non-standard contracts from a split also conflict with the standard ones.
    retained, findings = drop_conflicting_expiries(retained, inputs.drop_counter, inputs.source_name)
    underlying.findings += findings
    spot_source: SpotSource = "future" if is_futures else "parity" if underlying.is_implied else "close"
    retained = _attach_discount_factors(inputs, retained, check_margin=is_futures)
    retained, exercise = remove_exercise_premiums(retained, inputs.options, spot_source)
    retained = select_quotes(retained, inputs.options, inputs.drop_counter, is_futures)
    _check_retained_days(inputs, retained)
    return _build_market(inputs, retained, underlying, exercise, is_futures)


@dataclass
class _MarketInputs:
    """The parsed inputs, before validation."""

    options: MarketOptions
    drop_counter: DropCounter
    reader: QuoteReader
    quotes: pd.DataFrame
    """Consumed by validation."""
    quote_days: IntArray
    input_prices: UnderlyingPrices
    zero_curve: pd.DataFrame | None
    file_metadata: list[InputFileMetadata]
    futures_style_days: list[int] = field(default_factory=list)

    @property
    def source_name(self) -> str:
        return self.file_metadata[0].name

    def get_rates(self, rows: pd.DataFrame) -> pd.Series:
        """Return the interest rate for each row's `date` and `days` to expiry, or NaN if it is unknown."""
        return pd.Series(
            interpolate_rates(self.zero_curve, rows["date"].to_numpy(), rows["days"].to_numpy()), rows.index
        )


def _read_inputs(
    quotes: DataSources, prices: DataSources | None, rates: DataSources | None, options: MarketOptions
) -> _MarketInputs:
    drop_counter = DropCounter()
    zero_curve, rate_metadata = (None, []) if rates is None else read_rates(rates, options)
    reader = QuoteReader(options, options, drop_counter)
    rows = reader.read(quotes)
    if reader.is_grid:
        sorted_quotes = select_grid_points(
            rows, options.widen_window(options.horizons), drop_counter, reader.file_metadata[0].name
        )
    else:
        sorted_quotes = sort_and_deduplicate_quotes(rows, drop_counter)
    quote_days = pd.unique(sorted_quotes["date"].to_numpy())
    if prices is None:
        spot_prices, price_metadata = reader.get_spot_prices(), list[InputFileMetadata]()
        input_prices = UnderlyingPrices(
            pd.DataFrame({"close": spot_prices, "adjusted": spot_prices}), "spot column", reader.file_metadata[0].name
        )
    else:
        schema = PRICE_SCHEMA.override_columns(options.price_columns)
        history, price_metadata = read_prices(prices, schema, options, reader.underlying)
        input_prices = UnderlyingPrices.from_files(history, price_metadata)
    if options.end:
        input_prices.prices = input_prices.prices[input_prices.prices.index <= to_day_number(options.end)]
    file_metadata = [*reader.file_metadata, *price_metadata, *rate_metadata]
    return _MarketInputs(
        options, drop_counter, reader, sorted_quotes, quote_days, input_prices, zero_curve, file_metadata
    )


def _load_grid(inputs: _MarketInputs) -> Market:
    """Convert implied volatilities to quotes. They are European, and have no put-call parity to validate."""
    points, options, reader = inputs.quotes, inputs.options, inputs.reader
    is_futures = options.kind == "futures"
    underlying = validate_grid_closes(inputs.input_prices, points, reader.get_spot_prices(), reader.underlying, options)
    points = points.assign(spot=points["date"].map(underlying.prices["close"]).astype(float))
    quotes = price_grid_points(_attach_discount_factors(inputs, points), options, inputs.drop_counter, is_futures)
    _check_retained_days(inputs, quotes)
    return _build_market(inputs, quotes, underlying, EarlyExerciseMetadata(), is_futures)


def _drop_invalid_days(inputs: _MarketInputs) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the valid days' quotes, and the standard contracts' expiries with `rate`.

    A unit error that affects most days raises `InputError`. An error on some days drops those days.
    """
    quotes, input_prices = inputs.quotes, inputs.input_prices
    summary = summarize_quotes(quotes, input_prices.prices["close"])
    check_quote_units(quotes, summary.slopes, input_prices.prices["close"], inputs.source_name)
    invalid_days = detect_invalid_days(summary)
    if len(invalid_days) and input_prices.source == "spot column":
        input_prices.prices = input_prices.prices.drop(invalid_days.index, errors="ignore")
    expiries = summary.expiries[~summary.expiries["date"].isin(invalid_days.index)]
    quotes = inputs.drop_counter.drop_days(quotes, invalid_days, consume=True)
    return quotes, expiries.assign(rate=inputs.get_rates(expiries))


def _is_futures_market(inputs: _MarketInputs, expiries: pd.DataFrame) -> bool:
    """Return whether the options are on futures.

    The forward curve decides only below `MIN_COMPARISON_DAYS` days, where a wrong inference affects no returns.
    """
    if inputs.options.kind:
        return inputs.options.kind == "futures"
    if inputs.reader.has_futures:
        return True
    return expiries["date"].nunique() < MIN_COMPARISON_DAYS and is_curve_too_steep(expiries)


def _attach_closes(
    inputs: _MarketInputs, quotes: pd.DataFrame, expiries: pd.DataFrame
) -> tuple[pd.DataFrame, UnderlyingPrices]:
    """Return the standard contracts with the day's close as `spot`, and the validated closes."""
    underlying = validate_closes(inputs.input_prices, quotes, expiries, inputs.reader.underlying, inputs.options)
    quotes["spot"] = _map_runs(quotes["date"], underlying.prices["close"])
    after_split = is_after_reverse_split(quotes["date"].to_numpy(), underlying.reverse_splits)
    is_nonstandard, start = np.empty(len(quotes), dtype=bool), 0
    for block in iterate_day_blocks(quotes):
        rows = slice(start, start + len(block))
        is_nonstandard[rows], start = detect_nonstandard_contracts(block, after_split[rows]), start + len(block)
    if underlying.is_implied and (is_nonstandard & ~after_split).sum() > MAX_CONFLICT_FRACTION * len(quotes):
        raise InputError(
            f"{inputs.source_name}: put-call parity gives two prices of the underlying on one day. {MIXED_CHAINS_HINT} "
            "If the file contains non-standard contracts from a split, pass the closes with --prices."
        )
    return inputs.drop_counter.drop_rows(quotes, is_nonstandard, "non_standard", consume=True), underlying


def _attach_futures(inputs: _MarketInputs, quotes: pd.DataFrame) -> tuple[pd.DataFrame, UnderlyingPrices]:
    """Return the quotes with each expiry's futures price as `spot`, and the price history.

    Expiries outside the maturity window supply the returns across rolls.
    """
    all_quotes = sort_and_deduplicate_quotes(
        pd.concat([inputs.reader.out_of_window_quotes, quotes], ignore_index=True), DropCounter()
    )
    is_invalid = all_quotes["date"].isin(list(inputs.drop_counter.invalid_days))
    all_quotes = DropCounter().drop_rows(all_quotes, is_invalid, "bad_day", consume=True)
    closes = inputs.input_prices.prices["close"]
    futures = pd.concat([infer_futures_prices(block, closes) for block in iterate_day_blocks(all_quotes)])
    quotes["spot"] = quotes[["date", "days"]].merge(futures[["date", "days", "future"]], how="left")["future"]
    quotes = inputs.drop_counter.drop_rows(quotes, quotes["spot"] <= 0, "negative_future", consume=True)
    return quotes, build_futures_history(inputs.input_prices, futures, inputs.options)


def _attach_discount_factors(inputs: _MarketInputs, quotes: pd.DataFrame, check_margin: bool = False) -> pd.DataFrame:
    quotes = inputs.drop_counter.drop_rows(quotes, quotes["spot"].isna(), "no_close", consume=True)
    first_rows = find_group_offsets(quotes["slice"].to_numpy())[:-1]
    expiries = quotes[["slice", "date", "days"]].take(first_rows).set_index("slice")
    discount = np.exp(-inputs.get_rates(expiries).fillna(0) * expiries["days"] / DAYS_PER_YEAR)
    quotes["discount"] = _map_runs(quotes["slice"], discount)
    if check_margin and (discount != 1).any():
        inputs.futures_style_days = find_undiscounted_days(quotes).tolist()
        quotes["discount"] = quotes["discount"].mask(quotes["date"].isin(inputs.futures_style_days), 1)
    return quotes


def _map_runs(keys: pd.Series, values: pd.Series) -> pd.Series:
    """Return `keys.map(values)` as floats, with one lookup for each run of equal `keys`."""
    offsets = find_group_offsets(keys.to_numpy())
    run_values = values.reindex(keys.to_numpy()[offsets[:-1]]).to_numpy(float)
    return pd.Series(np.repeat(run_values, np.diff(offsets)), keys.index, copy=False)


def _build_market(
    inputs: _MarketInputs,
    quotes: pd.DataFrame,
    underlying: UnderlyingPrices,
    exercise: EarlyExerciseMetadata,
    is_futures: bool,
) -> Market:
    kept_days = quotes["date"].unique()
    skipped = inputs.drop_counter.tabulate_skipped_days(np.asarray(kept_days), inputs.options.min_quotes)
    prices = _reindex_prices(inputs, underlying.prices, to_day_array(skipped["date"]).astype(np.intp))
    prices.insert(2, "rate", inputs.get_rates(pd.DataFrame({"date": prices.index, "days": 30}, prices.index)))
    forward_counts: list[int] = (
        [] if inputs.reader.is_grid else np.bincount(quotes.groupby("slice")["forward_source"].first()).tolist()
    )
    window_findings = _describe_out_of_window_days(skipped, len(kept_days), inputs.options)
    findings = [*window_findings, *underlying.findings, *inputs.drop_counter.describe_invalid_days()]
    if futures_style_days := np.intersect1d(kept_days, inputs.futures_style_days).tolist():
        findings.append(
            f"The premiums are not discounted on {format_day_numbers(futures_style_days)}: the slope of put-call "
            "parity is 1, as under futures-style margin."
        )
    for finding in findings:
        _LOGGER.warning("%s", finding)
    metadata = MarketMetadata(
        underlying=inputs.reader.underlying,
        simulated=inputs.reader.underlying == SIMULATED_TICKER,
        kind="futures" if is_futures else "spot",
        quoted_as="volatilities" if inputs.reader.is_grid else "prices",
        files=inputs.file_metadata,
        closes_from=underlying.source,
        splits=[underlying.splits[day] for day in sorted(underlying.splits)],
        forward_counts={
            name: int(count) for name, count in zip(FORWARD_SOURCES, forward_counts, strict=False) if count
        },
        futures_style_days=len(futures_style_days),
        findings=findings,
        rescaled_days=int(np.isin(kept_days, underlying.rescaled_days).sum()),
        undiscounted_days=int(prices["rate"].reindex(kept_days).isna().sum()),
        first_day=format_day_number(kept_days[0]),
        last_day=format_day_number(kept_days[-1]),
        days=len(kept_days),
        exercise=exercise,
    )
    drop_counts = inputs.drop_counter.tabulate_totals(len(quotes))
    return Market(_build_output_frame(quotes), insert_date_column(prices), drop_counts, skipped, metadata)


def _describe_out_of_window_days(skipped: pd.DataFrame, kept_count: int, sample: SampleOptions) -> list[str]:
    """Return a finding if the maturity window excludes many days. The default window assumes weekly expiries."""
    excluded_count, day_count = int((skipped["reason"] == NO_EXPIRY_REASON).sum()), kept_count + len(skipped)
    if excluded_count <= MAX_OUT_OF_WINDOW_FRACTION * day_count:
        return []
    return [
        f"{excluded_count:,} of the {day_count:,} days are excluded, having no expiry in {sample.min_days} to "
        f"{sample.max_days} days. To keep them, widen sample.max_days or sample.min_days."
    ]


def _reindex_prices(inputs: _MarketInputs, prices: pd.DataFrame, skipped_days: IntArray) -> pd.DataFrame:
    """Reindex `prices` to all trading days, including quote days with no close, but not invalid holiday copies.

    A day whose quotes were all dropped on reading is still a trading day, so no daily return may span it.
    """
    is_trading_day = (skipped_days > prices.index.min()) & (skipped_days < prices.index.max())
    if inputs.input_prices.source == "price file":  # vendors list unusable quotes on holidays too
        is_trading_day &= roll_back_to_trading_day(to_day_array(skipped_days)) == to_day_array(skipped_days)
    quote_days = np.union1d(inputs.quote_days, skipped_days[is_trading_day])
    is_holiday = roll_back_to_trading_day(to_day_array(quote_days)) != to_day_array(quote_days)
    quote_days = quote_days[~(is_holiday & np.isin(quote_days, list(inputs.drop_counter.invalid_days)))]
    return reindex_to_trading_days(prices.reindex(prices.index.union(quote_days.tolist())))


def _build_output_frame(quotes: pd.DataFrame) -> pd.DataFrame:
    date = quotes["date"].to_numpy()
    key_columns = {
        "date": to_timestamps(date),
        "expiry": to_timestamps(date + quotes["days"].to_numpy()),
        "type": pd.Categorical.from_codes(quotes["is_call"].to_numpy().astype(np.int8), pd.Index(["P", "C"])),
    }
    numeric_names = ["strike", "bid", "ask", "maturity", "spot", "forward", "discount", "call", "half_spread"]
    return pd.DataFrame(key_columns | {name: quotes[name].to_numpy() for name in numeric_names}, copy=False)


def _check_retained_days(inputs: _MarketInputs, quotes: pd.DataFrame) -> None:
    """Raise `InputError` if no day is retained or most days are invalid: the others probably have the same error."""
    invalid_count, kept_count = len(inputs.drop_counter.invalid_days), quotes["date"].nunique()
    if not kept_count:
        raise InputError(
            f"{inputs.source_name}: no day has sample.min_quotes={inputs.options.min_quotes} usable quotes. "
            f"{inputs.drop_counter.format_empty_sample_error()}"
        )
    if invalid_count > max(kept_count, 2):
        details = " ".join(inputs.drop_counter.describe_invalid_days())
        raise InputError(
            f"{inputs.source_name}: most days are stale or corrupt. {details} Check that the file contains one "
            "underlying and one snapshot time."
        )
