"""The `check` command."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterable, Iterator

import pandas as pd

from oilkernel.cli.arguments import load_market_from_settings, load_settings_from_arguments
from oilkernel.cli.strike_coverage import describe_sample_coverage
from oilkernel.core.formatting import format_list, format_share, truncate_list
from oilkernel.core.result import format_simulated_suffix
from oilkernel.market.dataset import Market
from oilkernel.market.filters.drop_counts import DROP_REASONS
from oilkernel.market.horizon_support import assess_horizon_support
from oilkernel.market.metadata import InputFileMetadata
from oilkernel.market.readers.events import load_events
from oilkernel.market.readers.series import (
    load_benchmark_forecasts,
    load_controls,
    load_market_index,
    load_volatility_index,
)
from oilkernel.regression.controls import align_controls
from oilkernel.regression.design import MIN_REGRESSION_ROW_COUNT
from oilkernel.settings import Settings
from oilkernel.studies.sample_size import compute_min_day_count, describe_insufficient_sample

_MAX_LISTED_ITEMS = 10


def run_command(arguments: Namespace) -> None:
    """Print how the input files are parsed, what is dropped, and whether the sample is long enough."""
    settings = load_settings_from_arguments(arguments)
    market = load_market_from_settings(settings, arguments.spot)
    for line in _describe_inputs(market, settings):
        print(line)


def _describe_inputs(market: Market, settings: Settings) -> Iterator[str]:
    files, min_scores = settings.files, settings.pool.min_scores
    quote_dates = pd.DatetimeIndex(market.quotes["date"].unique())
    support = assess_horizon_support(market.forwards, settings.horizons)
    yield from _describe_files(market.provenance.files)
    yield from _describe_market(market)
    yield from _describe_horizons(support)
    yield from describe_sample_coverage(market, support.loc[support["supported"], "horizon"].tolist(), settings)
    yield from _describe_dropped_data(market)
    for title, paths, load_index in [
        ("Stock index", files.market, load_market_index),
        ("Volatility index", files.index, load_volatility_index),
    ]:
        if paths:
            dates = load_index(paths, settings.data)["date"]
            day_count = int(quote_dates.isin(dates).sum())
            yield f"\n{title}: {dates.min():%Y-%m-%d} to {dates.max():%Y-%m-%d}, on {day_count:,} of the quotes' days"

    max_horizon = max(support["horizon"][support["supported"]], default=settings.horizons[0])
    problem = describe_insufficient_sample(market.provenance, min_scores, max_horizon)
    if files.controls:
        controls = align_controls(quote_dates, load_controls(files.controls, settings.data))
        yield "\nControls:"
        for name, day_count in controls.count().items():
            yield f"  {name}: a recent value on {day_count:,} of the quotes' {len(controls):,} days"
        row_count = len(controls.iloc[min_scores:].dropna())
        if not problem and row_count < MIN_REGRESSION_ROW_COUNT:
            problem = (
                f"only {row_count:,} days after the burn-in have every control. Provide controls for the quotes' dates."
            )
    if files.rivals:
        yield from _describe_benchmarks(load_benchmark_forecasts(files.rivals, settings.data), quote_dates)
    if files.events:
        dates = load_events(files.events, settings.data)["date"]
        in_sample_count = dates.between(quote_dates.min(), quote_dates.max(), inclusive="right").sum()
        yield f"\nEvents: {len(dates):,} from {dates.min():%Y-%m-%d} to {dates.max():%Y-%m-%d}"
        yield f"  {in_sample_count:,} of them are within the quotes' dates"
    if problem:
        yield f"\nInsufficient sample: {problem}"
    else:
        min_day_count = compute_min_day_count(min_scores, max_horizon)
        yield f"\nThe sample is long enough for the whole paper ({min_day_count} days or more)."


def _describe_files(files: list[InputFileMetadata]) -> Iterator[str]:
    """Yield one entry for each group of files with the same kind, layout, units and columns."""
    names_by_format = defaultdict[tuple[str, str, str, str], list[str]](list)
    for file in files:
        columns = ", ".join(
            field if field == name.lower() else f"{field} = {name}" for field, name in file.columns.items()
        )
        names_by_format[file.kind, file.layout, file.units, columns].append(file.name)
    for (kind, layout, units, columns), names in names_by_format.items():
        yield f"{kind.capitalize()}: {format_list(names, 1)}"
        yield f"  layout: {layout}\n  units: {units}\n  columns: {columns}"
    if unreadable_rows := [*file.unreadable for file in files]:
        yield f"\nUnreadable rows, dropped: {len(unreadable_rows):,}"
        yield from _format_items(unreadable_rows)


def _describe_market(market: Market) -> Iterator[str]:
    metadata = market.provenance
    first_day, last_day, day_count = metadata.first_day, metadata.last_day, metadata.days
    underlying, quotes_per_day = metadata.underlying or "not named in the files", len(market.quotes) / day_count
    yield f"\nUnderlying: {underlying}{format_simulated_suffix(metadata.simulated)}"
    yield f"Dates: {first_day} to {last_day}, {day_count:,} usable, with {quotes_per_day:.0f} quotes a day"
    yield f"Kind: options on {'futures' if metadata.kind == 'futures' else 'a spot price'}"
    yield f"Closes: from the {metadata.closes_from}".replace("the put", "put")
    if metadata.forward_counts:
        yield metadata.format_forward_summary()
    if missing_count := market.prices.set_index("date").loc[first_day:last_day, "close"].isna().sum():
        yield f"  trading days without one: {missing_count:,}; returns and lags that need them are excluded"
    if metadata.rescaled_days:
        yield f"  on {metadata.rescaled_days:,} days they are split-adjusted, and were rescaled to match the strikes"
    splits = [f"{split.date}, price times {split.ratio:g} ({split.source})" for split in metadata.splits]
    yield f"Splits: {'; '.join(splits) or 'none found'}"
    undiscounted_count = metadata.undiscounted_days
    yield f"Discounting: {day_count - undiscounted_count:,} days have a rate; {undiscounted_count:,} are not discounted"
    if metadata.quoted_as == "volatilities":
        yield f"Maturities: {format_list(map(str, _list_tenors(market)), _MAX_LISTED_ITEMS)} days"
    yield metadata.exercise.format_summary()
    yield "Validation of the closes and days:" + ("" if metadata.findings else " nothing to change")
    yield from (f"  {finding}" for finding in metadata.findings)


def _list_tenors(market: Market) -> list[int]:
    return sorted((market.quotes["expiry"] - market.quotes["date"]).dt.days.unique())


def _describe_horizons(support: pd.DataFrame) -> Iterator[str]:
    yield "\nHorizons:"
    for horizon, bracketed_share, closest, _, reason in support.to_numpy():
        detail = f"not estimated, as {reason}" if reason else f"the closest is {closest} days on the median day"
        share = format_share(bracketed_share)
        yield f"  {horizon} days: bracketed by the expiries on {share} of days; {detail}"


def _describe_dropped_data(market: Market) -> Iterator[str]:
    yield "\nQuote counts by filter:"
    for reason, row_count in market.ledger.to_numpy():
        if row_count:
            yield f"  {row_count:>12,}  {f'dropped: {DROP_REASONS[reason]}' if reason in DROP_REASONS else reason}"
    yield f"\nDays skipped: {len(market.skipped):,}"
    yield from _format_items(f"{date:%Y-%m-%d}: {reason}" for date, reason in market.skipped.to_numpy())


def _describe_benchmarks(forecasts: pd.DataFrame, quote_dates: pd.DatetimeIndex) -> Iterator[str]:
    yield "\nBenchmark models:"
    for (model, horizon), dates in forecasts.groupby(["model", "horizon"])["date"]:
        day_count = dates.isin(quote_dates).sum()
        yield f"  {model}: {len(dates):,} forecasts of {horizon} days, {day_count:,} of them on the quotes' days"


def _format_items(items: Iterable[str]) -> list[str]:
    return [f"  {item}" for item in truncate_list(items, _MAX_LISTED_ITEMS)]
