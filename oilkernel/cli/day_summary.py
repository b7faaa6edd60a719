"""The text output of the `day` command."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import pandas as pd

from oilkernel.cli.day_report import DayReport
from oilkernel.cli.strike_coverage import describe_strike_coverage
from oilkernel.core.formatting import format_nonzero, format_share
from oilkernel.core.result import format_simulated_suffix
from oilkernel.density.indicators.labels import PREMIUM_LABELS, describe_indicator
from oilkernel.density.indicators.options import MEASURE_LABELS, format_probability_column, format_quantile_column
from oilkernel.density.options import describe_truncation
from oilkernel.exhibits.labels import MOMENT_AXIS_LABELS
from oilkernel.market.dataset import Market
from oilkernel.settings import Settings
from oilkernel.studies.day_statistics import format_kernel_statistic
from oilkernel.studies.single_day import MIN_INSIDE_SPREAD_FRACTION
from oilkernel.surface.diagnostics import has_spreads
from oilkernel.surface.registry import SURFACE_MODELS

_ATM_LABEL, _VIX_LABEL = "At-the-money volatility (%)", "VIX-style index (%)"
_format_number = partial(format_nonzero, decimals=2)
_COLUMN_FORMATTERS: Mapping[str, Callable[[Any], str]] = frozendict(
    value=_format_number, price=_format_number, change="{:+z,.2f}".format, percentile="{:.0f}".format
)


def print_day_summary(report: DayReport) -> None:
    """Print the fits, the best model's distribution and its history, and the comparison of the models."""
    print(*describe_day(report), sep="\n")
    model_name, statistics = next(iter(report.statistics.items()))
    if not statistics:
        return
    print(f"\nRisk-neutral distribution: from the {SURFACE_MODELS[model_name].label} fit")
    print(*_format_distribution(statistics, report.settings), sep="\n")
    for horizon, frame in statistics.items():
        print(*_format_levels_and_history(horizon, frame, report.settings), sep="\n")
    print("\nStrike coverage:", *describe_day_coverage(report), sep="\n")
    if len(report.statistics) > 1:
        print(*_format_model_comparison(report), sep="\n")


def describe_day(report: DayReport) -> list[str]:
    """Return the lines on the option chain, the fits, the expiries near each horizon, and the omissions."""
    return [*_describe_chain(report), "", *_describe_fits(report), "", *_describe_horizons(report), *report.omissions]


def describe_day_coverage(report: DayReport) -> Iterator[str]:
    """Yield the lines on the best model's strike coverage."""
    model_name, statistics = next(iter(report.statistics.items()))
    return describe_strike_coverage(report.market, report.fits[model_name], statistics, report.settings.moments)


def _compute_days_to_expiry(market: Market) -> pd.Series:
    return pd.Series((market.quotes["expiry"] - market.quotes["date"]).dt.days)


def _describe_chain(report: DayReport) -> Iterator[str]:
    market, metadata, days = report.market, report.metadata, _compute_days_to_expiry(report.market)
    title = f"{metadata.underlying or 'Options'} on {metadata.last_day}{format_simulated_suffix(metadata.simulated)}"
    is_default_day = metadata.days > 1 and not report.settings.data.quote_date
    yield f"{title}, the last of {metadata.days:,} days (choose another with --date)" if is_default_day else title
    underlying = "Nearest future" if metadata.kind == "futures" else "Spot"
    expiries = f"{days.nunique()} expiries, {days.min()} to" if days.nunique() > 1 else "one expiry,"
    spot = market.quotes["spot"].iloc[0]
    yield f"{underlying} {spot:g}. {len(days)} quotes on {expiries} {days.max()} days to maturity."
    if market.provenance.exercise.removed:
        yield market.provenance.exercise.format_summary()


def _describe_fits(report: DayReport) -> Iterator[str]:
    for model_name, frame in report.fits.items():
        fit, model = frame.iloc[0], SURFACE_MODELS[model_name]
        warnings = {
            "most fitted prices are outside the spread": fit["inside_spread"] < MIN_INSIDE_SPREAD_FRACTION,
            "the search did not converge": not fit["converged"],
        }
        if has_spreads(frame):
            share = format_share(fit["inside_spread"], 1)
            errors = f"{share} inside the spread, RMSE {fit['rmse_spreads']:.2f} half-spreads"
        else:
            errors = f"RMSE {fit['rmse_volatility']:.2f} volatility points"
        yield f"{model.label} fit: {errors}" + "".join(f" ({text})" for text, applies in warnings.items() if applies)
        yield "  " + ", ".join(f"{column} {fit[column]:.4g}" for column in model.parameter_names)
    for model_name, reason in report.fit_failures.items():
        yield f"{SURFACE_MODELS[model_name].label}: no fit, since {reason}."


def _describe_horizons(report: DayReport) -> Iterator[str]:
    support, expiries = report.horizon_support, _compute_days_to_expiry(report.market)
    for horizon, is_bracketed, closest, *_ in support[support["supported"]].itertuples(index=False):
        before, after = expiries[expiries <= horizon].max(), expiries[expiries >= horizon].min()
        if not is_bracketed:
            yield f"The expiries don't bracket {horizon} days: it is extrapolated from the one at {closest} days."
        elif before == after:
            yield f"An expiry falls at {horizon} days."
        else:
            yield f"The expiries at {before} and {after} days bracket {horizon} days."


def _build_probability_labels(settings: Settings) -> dict[str, str]:
    columns = map(format_probability_column, sorted(settings.indicators.moves))
    return {column: f"{describe_indicator(column)} (%)" for column in columns}


def _select_display_rows(statistics: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Return the rows of `measure` by statistic, with fractions in percent and premia in squared percent."""
    rows = statistics[statistics["measure"] == measure].set_index("statistic")
    is_fraction, is_premium = rows.index.str.match(r"mean|p\d|prob_|svix"), rows.index.isin(list(PREMIUM_LABELS))
    scale = 100.0 ** (is_fraction + 2 * is_premium)
    return rows.assign(value=scale * rows["value"], change=scale * rows["change"])


def _format_distribution(statistics: dict[int, pd.DataFrame], settings: Settings) -> list[str]:
    options, labels = (
        settings.moments,
        {"atm_vol": _ATM_LABEL, **_build_probability_labels(settings), "vix": _VIX_LABEL},
    )
    if options.support or options.definition == "quantile":
        labels |= {f"{name}_uncut": f"Untruncated {label.lower()}" for name, label in MOMENT_AXIS_LABELS.items()}
    labels |= MOMENT_AXIS_LABELS
    columns = {
        f"{days} days": _select_display_rows(frame, "risk_neutral")["value"] for days, frame in statistics.items()
    }
    table = pd.DataFrame(columns).reindex(list(labels)).rename(index=labels).rename_axis(None)
    lines = table.to_string(float_format=_format_number, col_space=9).splitlines()
    lines.insert(-len(MOMENT_AXIS_LABELS), f"{describe_truncation(options.support, options.definition).capitalize()}:")
    return lines


def _format_levels_and_history(horizon: int, statistics: pd.DataFrame, settings: Settings) -> Iterator[str]:
    options, history = settings.indicators, statistics.dropna(subset="change")
    labels = {"mean": "Mean return (%)"}
    labels |= {format_quantile_column(level): f"Return, {100 * level:g}% quantile (%)" for level in options.levels}
    labels |= _build_probability_labels(settings)
    labels |= {format_kernel_statistic(move): f"Pricing kernel at {100 * move:+g}%" for move in sorted(options.moves)}
    if len(history):
        labels |= {"atm_vol": _ATM_LABEL, "vix": _VIX_LABEL, "svix": "SVIX (%)", **MOMENT_AXIS_LABELS}
        labels |= {name: f"{label} (%²)" for name, label in PREMIUM_LABELS.items()}
    for measure in statistics["measure"].unique():
        rows = _select_display_rows(statistics, measure)
        rows = rows.loc[[name for name in labels if name in rows.index]]
        title = f"\n{MEASURE_LABELS[measure]}, {horizon} days"
        if measure == "physical":
            title += f", by {options.method}"
        if len(compared := rows.dropna(subset="change")):
            previous_date, day_count = compared["previous_date"].iloc[0], compared["history_days"].iloc[0]
            title += f" (change from {previous_date:%Y-%m-%d}, percentile among {day_count:,.0f} earlier days)"
        yield f"{title}:"
        columns = {
            name.capitalize(): rows[name].map(formatter, na_action="ignore").fillna("")
            for name, formatter in _COLUMN_FORMATTERS.items()
            if rows[name].notna().any()
        }
        table = pd.DataFrame(columns).rename(index=labels).rename_axis(None)
        yield from (f"  {line}".rstrip() for line in table.to_string(col_space=9).splitlines())


def _format_model_comparison(report: DayReport) -> list[str]:
    labels, options = {"atm_vol": "ATM", "vol": "Vol", "skew": "Skew", "kurt": "Kurt"}, report.settings.moments
    labels |= {
        format_probability_column(move): f"{100 * move:+g}%" for move in sorted(report.settings.indicators.moves)
    }
    rows = {
        f"{SURFACE_MODELS[name].label}, {horizon} days": _select_display_rows(frames[horizon], "risk_neutral")["value"]
        for horizon in next(iter(report.statistics.values()))
        for name, frames in report.statistics.items()
    }
    table = pd.DataFrame(rows).reindex(list(labels)).rename(index=labels).rename_axis(None).T
    adjective = (
        "quantile-based" if options.definition == "quantile" else "truncated" if options.support else "untruncated"
    )
    title = f"\nSide by side ({adjective} moments, and the probability of each move):"
    return [title, table.to_string(float_format=_format_number, col_space=6)]
