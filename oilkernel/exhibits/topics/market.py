"""The cleaned sample: dropped quotes, prices, and the expiries' coverage of the horizons."""

import re
from typing import Any

lazy import pandas as pd
lazy from matplotlib.figure import Figure

from oilkernel.exhibits.labels import ADJUSTED_PRICE_NOTE, get_adjusted_price_label
from oilkernel.exhibits.registry import register_figure, register_table
from oilkernel.exhibits.scales import compress_outliers
from oilkernel.exhibits.style import (
    BLACK,
    GREY,
    add_legend_below,
    add_panel_titles,
    create_subplots,
    format_date_axis,
    set_plain_log_ticks,
)
lazy from oilkernel.exhibits.latex import escape_latex
lazy from oilkernel.exhibits.table import Row, Table, add_total_columns, make_cells
lazy from oilkernel.market.filters.drop_counts import DROP_REASONS
lazy from oilkernel.market.metadata import MarketMetadata
lazy from oilkernel.market.underlying.returns import compute_daily_returns

MAX_LISTED_REASONS, MAX_LISTED_DAYS = 8, 5
PRINTED_DROP_REASONS = frozendict(
    untraded="stale price of an untraded option",
    bad_day="day with stale or corrupt quotes",
    no_close="no closing price of the underlying",
    repeated="duplicate quote",
    conflicting="conflicting duplicate quote",
    other_side="second option (call or put) at the same strike",
    maturity="maturity outside the selected range",
    outside_sample="date outside the sample period",
    arbitrage="violation of a static no-arbitrage bound",
)
"""Replacements for those DROP_REASONS that a reader of the report could not follow."""


@register_table(
    "sample", "cleaning", "The number of quotes that each filter removes.", inputs=("ledger", "skipped", "about")
)
def tabulate_sample(ledger: pd.DataFrame, skipped: pd.DataFrame, about: MarketMetadata) -> Table:
    """Tabulate the number of quotes dropped for each reason."""
    frame = add_total_columns(
        ledger.assign(share=ledger["rows"] / ledger["rows"].iloc[0]),
        days=about.days,
        skipped_days=len(skipped),
        undiscounted_days=about.undiscounted_days,
        rescaled_days=about.rescaled_days,
    )
    labels = {key: f"Removed: {text}" for key, text in (DROP_REASONS | PRINTED_DROP_REASONS).items()}
    labels |= {"raw": "Raw quotes", "kept": "Final sample"}
    rows: list[Row] = [
        [labels[reason], *make_cells(i, {"rows": "0", "share": "2%"})]
        for i, reason in frame.loc[frame["rows"] > 0, "reason"].items()
    ]
    is_grid = about.quoted_as == "volatilities"
    note = (
        f"{'Each implied volatility is one quote' if is_grid else 'Calls and puts count as separate quotes'}. A quote "
        "that fails several filters is counted under the first. The "
        f"final sample covers {about.days:,} days from {about.first_day} to {about.last_day}."
    )
    for split in about.splits:
        kind = f"1-for-{split.ratio:.3g} reverse" if split.ratio > 1 else f"{1 / split.ratio:.3g}-for-1"
        note += f" A {kind} split took effect on {split.date}."
    return Table(
        frame,
        "Construction of the sample",
        note + _describe_skipped_days(skipped),
        ["", "Quotes", "Share of raw quotes"],
        rows,
    )


def _describe_skip_reason(reason: str) -> str:
    """Return the stored `reason` for excluding a day, spelled out if it is a count of quotes."""
    match = re.fullmatch(r"(\d+) usable quotes, under (\d+)(?:; (\d+) dropped: (.+))?", reason)
    if not match:
        return reason.removeprefix("stale: ").removeprefix("corrupt: ")
    usable_count, min_count, _, filter_label = match.groups()
    if usable_count == "0" and filter_label:
        printed_labels = {DROP_REASONS[key]: label for key, label in PRINTED_DROP_REASONS.items()}
        return printed_labels.get(filter_label, filter_label)
    return f"only {usable_count} of the required {min_count} quotes pass the filters"


def _describe_skipped_days(skipped: pd.DataFrame) -> str:
    dates_by_reason = list(skipped.groupby(skipped["reason"].map(_describe_skip_reason), sort=False)["date"])
    entries = []
    for reason, dates in dates_by_reason[:MAX_LISTED_REASONS]:
        days = f"{len(dates):,} days" if len(dates) > MAX_LISTED_DAYS else ", ".join(dates.dt.strftime("%Y-%m-%d"))
        entries.append(f"{days} ({escape_latex(reason)})")
    if omitted_count := sum(len(dates) for _, dates in dates_by_reason[MAX_LISTED_REASONS:]):
        entries.append(f"and {omitted_count:,} more for other reasons")
    return f" We exclude {'; '.join(entries)}." if entries else ""


@register_figure(
    "prices",
    "cleaning",
    "The price and its daily returns.",
    inputs=("prices", "about"),
    marks_events=True,
    caption="<% if about.quoted_as == 'volatilities' %>Closing level and daily log return of the underlying series. "
    "The series is supplied separately from the implied volatilities, and its level need not be a traded price."
    "<% else %>Closing price and daily log return of the underlying asset.<% endif %>"
    f"{ADJUSTED_PRICE_NOTE}",
)
def plot_prices(prices: pd.DataFrame, about: MarketMetadata) -> Figure:
    """Plot the underlying's close above its daily log return, over the quoted dates."""
    figure, (price_axes, return_axes) = create_subplots(2, 1, 3.7, sharex=True)
    series = prices.assign(log_return=100 * compute_daily_returns(prices).to_numpy())
    series = series[series["date"].between(about.first_day, about.last_day)]
    adjusted_label = get_adjusted_price_label(about)
    close_label = "Underlying futures price" if about.kind == "futures" else "Unadjusted price"
    # The same scaling as in the fan chart.
    series["adjusted"] *= (series["close"] / series["adjusted"]).ffill().iloc[-1]
    quantity = "Level" if about.quoted_as == "volatilities" else "Price"
    is_adjusted = ((series["adjusted"] / series["close"] - 1).abs() > 1e-6).any()
    price_axes.plot(
        series["date"], series["adjusted"], label=adjusted_label if is_adjusted else "", color=BLACK, linewidth=0.8
    )
    if is_adjusted:
        price_axes.plot(series["date"], series["close"], label=close_label, color=GREY, linewidth=0.6, zorder=1.9)
    price_axes.set_ylabel(quantity)
    if series["adjusted"].max() > 10 * series["close"].min():
        price_axes.set(yscale="log", ylabel=f"{quantity} (log scale)")
        set_plain_log_ticks(price_axes.yaxis)
    return_axes.plot(series["date"], series["log_return"], color=BLACK, linewidth=0.4)
    return_axes.set_ylabel("Percent")
    compress_outliers(return_axes, series["log_return"])
    format_date_axis(price_axes)
    add_panel_titles([price_axes, return_axes], [f"Closing {quantity.lower()}", "Daily log return"])
    add_legend_below(figure, [price_axes, return_axes])
    return figure


@register_table("bracketing", "cleaning", "How often the expiries bracket each horizon.", inputs=("horizons",))
def tabulate_horizon_coverage(horizons: list[dict[str, Any]]) -> Table:
    """Tabulate the share of days on which quoted expiries lie on both sides of each horizon."""
    frame = pd.DataFrame(horizons)
    rows: list[Row] = [
        [f"{horizon} days", *make_cells(i, {"bracketed": "0%", "closest_days": "0"}), "Yes" if supported else "No"]
        for i, horizon, supported in frame[["horizon", "supported"]].itertuples()
    ]
    note = (
        "A horizon is bracketed on a given day if a quoted maturity equals it or if quoted maturities lie on "
        "both sides of it. On other days the fitted surface is extrapolated. The closest maturity is the median "
        "across days. An extrapolated horizon that differs from it by more than a factor of two is not analysed."
    )
    header = ["Horizon", "Share of days bracketed", "Closest maturity (days)", "Analysed"]
    return Table(frame, "Coverage of the horizons by the quoted maturities", note, header, rows)
