"""The results of the `day` command, which each output format presents."""

import os
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import pandas as pd

from oilkernel.cli.arguments import load_market_from_settings, load_settings_from_arguments
from oilkernel.core.errors import InputError
from oilkernel.density.daily import DailyDensities, daily_densities
from oilkernel.market.dataset import Market
from oilkernel.market.horizon_support import assess_horizon_support
from oilkernel.market.metadata import MarketMetadata
from oilkernel.settings import Settings
from oilkernel.studies.day_statistics import HISTORY_COLUMNS, summarize_last_day
from oilkernel.studies.single_day import rank_surface_fits
from oilkernel.surface.fitting import fit_daily_surfaces
from oilkernel.surface.registry import SURFACE_MODELS


@dataclass
class DayReport:
    """One day's fits and statistics. The dictionaries are keyed by model name, best first, and then by horizon."""

    settings: Settings
    market: Market
    """The day's quotes only."""
    metadata: MarketMetadata
    """Of all days up to it."""
    fits: dict[str, pd.DataFrame]
    fit_failures: dict[str, str]
    horizon_support: pd.DataFrame
    omissions: list[str]
    """One sentence for each result that could not be computed."""
    statistics: dict[str, dict[int, pd.DataFrame]] = field(default_factory=dict)
    """From `summarize_last_day`. Only the best model has a history and a physical density."""
    densities: dict[str, dict[int, pd.DataFrame]] = field(default_factory=dict)
    """From `DayDensities.to_frame`."""


def build_day_report(arguments: Namespace, on_densities: Callable[[DayReport], None] = lambda _: None) -> DayReport:
    """Fit the last day, or that of --date, and compare it with the earlier days in the files.

    `on_densities` is called when the report has its fits and densities, before the statistics are computed.
    """
    settings, omissions = load_settings_from_arguments(arguments), list[str]()
    panel = _load_panel(settings, arguments.spot, omissions)
    market = _select_last_day(panel, settings, arguments.spot)
    fits, failures = rank_surface_fits(market.quotes, settings.fit)
    support = assess_horizon_support(market.forwards, sorted(settings.horizons))
    for horizon, closest, reason in support.loc[
        ~support["supported"], ["horizon", "closest_days", "reason"]
    ].to_numpy():
        omissions.append(f"No figures for {horizon} days: {reason}. Try --set 'horizons=[{closest}]'.")
    report = DayReport(settings, market, panel.provenance, fits, failures, support, omissions)

    horizons, date = support.loc[support["supported"], "horizon"].tolist(), panel.provenance.last_day
    estimates: dict[str, dict[int, DailyDensities]] = {}
    for model_name, fit in fits.items():
        with _skip_model_on_error(report, model_name, "its density can't be computed for these horizons"):
            days = {horizon: _estimate_densities(market, fit, horizon, settings) for horizon in horizons}
            report.densities[model_name] = {horizon: day.day(date).to_frame() for horizon, day in days.items()}
            estimates[model_name] = days
    histories = _estimate_histories(report, panel) if horizons and panel.provenance.days > 1 else {}
    on_densities(report)

    for model_name, days in estimates.items():
        with _skip_model_on_error(report, model_name, "they can't be computed from its density"):
            report.statistics[model_name] = {
                horizon: summarize_last_day(day, settings.indicators) for horizon, day in days.items()
            }
    for horizon, history in histories.items():
        _add_history_statistics(report, horizon, history)
    return report


@contextmanager
def _skip_model_on_error(report: DayReport, model_name: str, reason: str) -> Iterator[None]:
    """Record an `InputError` as an omission, unless it is the best model's, which must have a density."""
    try:
        yield
    except InputError:
        if model_name == next(iter(report.fits)):
            raise
        label = SURFACE_MODELS[model_name].label
        report.omissions.append(f"{label}: no statistics, since {reason}.")


def _load_panel(settings: Settings, spot: float | None, omissions: list[str]) -> Market:
    """Load the days up to --date. If they fail validation, load that day alone and add the reason to `omissions`."""
    if (date := settings.data.quote_date) and spot is None:
        try:
            panel = load_market_from_settings(settings, spot, start=settings.sample.start)
            if panel.provenance.last_day == date.isoformat():
                return panel
            omissions.append(f"No history: among the earlier days, {date} is excluded. 'oilkernel check' says why.")
        except InputError as error:
            omissions.append(f"No history: {error}")
    return load_market_from_settings(settings, spot)


def _select_last_day(panel: Market, settings: Settings, spot: float | None) -> Market:
    """Return the last day's market. Loading a day alone removes the early-exercise premium that a panel keeps."""
    date, exercise = panel.provenance.last_day, panel.provenance.exercise
    is_unmeasured = bool(exercise.premiums) and date not in exercise.premiums  # the file's final day was skipped
    is_retained = not exercise.removed or date in exercise.phase_in_days
    if is_retained and (exercise.has_material_premium_on(date) or is_unmeasured):
        return load_market_from_settings(settings, spot, start=date, end=date)
    return panel.on(date)


def _estimate_densities(market: Market, fits: pd.DataFrame, horizon: int, settings: Settings) -> DailyDensities:
    options = dict(settings.scores) | dict(settings.pool) | dict(settings.moments)
    return daily_densities(market, fits, horizon, settings.indicators.method, **options)


def _estimate_histories(report: DayReport, panel: Market) -> dict[int, DailyDensities]:
    """Fit the best model to every day, add its physical densities to `report`, and return its densities by horizon."""
    settings, model_name, date = report.settings, next(iter(report.fits)), panel.provenance.last_day
    fit_options = settings.fit.model_copy(update={"model": model_name})
    try:
        fits = fit_daily_surfaces(panel.quotes, fit_options, os.process_cpu_count() or 1)
    except InputError as error:
        report.omissions.append(f"No history: {error}")
        return {}
    histories = {}
    for horizon in report.densities[model_name]:
        try:
            densities = _estimate_densities(panel, fits, horizon, settings)
            day = densities.day(date)
        except InputError as error:
            report.omissions.append(f"No history at {horizon} days: {error}")
            continue
        histories[horizon] = densities
        if day.has_physical:
            report.densities[model_name][horizon] = day.to_frame()
        elif densities.calibration.unconverged[-1]:
            report.omissions.append(f"No physical density at {horizon} days: its calibration did not converge.")
    return histories


def _add_history_statistics(report: DayReport, horizon: int, densities: DailyDensities) -> None:
    """Add the changes, percentiles and physical statistics at `horizon` to the best model's statistics."""
    try:
        history = summarize_last_day(densities, report.settings.indicators)
    except InputError as error:
        report.omissions.append(f"No changes, percentiles or physical statistics at {horizon} days: {error}")
        return
    statistics, keys = report.statistics[next(iter(report.fits))], ["measure", "statistic"]
    risk_neutral = (
        statistics[horizon].drop(columns=HISTORY_COLUMNS).merge(history[keys + HISTORY_COLUMNS], "left", keys)
    )
    statistics[horizon] = pd.concat([risk_neutral, history[history["measure"] == "physical"]], ignore_index=True)
