"""The daily panel of a results directory: returns, moments and indicators in one row per date."""

from typing import NamedTuple

import pandas as pd

from oilkernel.core.errors import InputError
from oilkernel.core.specification import MOMENT_COLUMNS
from oilkernel.density.indicators.daily import compute_indicators
from oilkernel.density.indicators.labels import describe_indicator
from oilkernel.density.indicators.options import MEASURE_LABELS
from oilkernel.exhibits.labels import MOMENT_AXIS_LABELS
from oilkernel.market.underlying.returns import compute_daily_returns
from oilkernel.runs.saved_run import SavedRun


class LabelledPanel(NamedTuple):
    """A frame, the label of each of its columns, and its title."""

    frame: pd.DataFrame
    labels: dict[str, str]
    title: str


def build_daily_panel(run: SavedRun) -> LabelledPanel:
    """Join every horizon that has moments, over the trading days from the first fit to the last.

    A column's name ends in its horizon, after `_q` if it is risk-neutral: `vol_30`, `prob_fall_20_q_30`.
    """
    settings, outputs = run.manifest.settings, run.manifest.outputs
    horizons = [horizon for horizon in settings.horizons if f"data/moments_{horizon}.parquet" in outputs]
    if not horizons:
        raise InputError(f"{run.path} has no daily moments. Build them with 'oilkernel paper moments'.")
    columns = {"log_return": ("Log return from the previous close", compute_daily_returns(run.data("prices")))}
    for horizon in horizons:
        columns |= _collect_horizon_columns(run, horizon)
    frame = pd.DataFrame({name: values for name, (_, values) in columns.items()}).sort_index()
    fitted_dates = frame.index[frame[f"vol_q_{horizons[0]}"].notna()]
    frame = frame.loc[fitted_dates[0] : fitted_dates[-1]].reset_index(names="date")

    name, kind = settings.name or settings.files.get_dataset_name(), "simulated" if run.simulated else "observed"
    labels = {"date": "Trading day", **{column: label for column, (label, _) in columns.items()}}
    if "data/events.parquet" in outputs:
        frame["event"] = align_event_labels(run.data("events"), frame["date"])
        labels["event"] = "Events on this day, or since the previous trading day"
    labels |= {"name": "Name of the run", "data": "Whether the data is simulated or observed"}
    return LabelledPanel(frame.assign(name=name or kind, data=kind), labels, f"Daily panel of {kind} data")


def align_event_labels(events: pd.DataFrame, trading_days: pd.Series) -> list[str]:
    """Return each trading day's labels, joined by semicolons. A holiday's event belongs to the next trading day."""
    events = events[events["date"] >= trading_days.iloc[0]]
    labels = events.groupby(trading_days.searchsorted(events["date"]))["label"].agg("; ".join)
    return [labels.get(row, "") for row in range(len(trading_days))]


def _collect_horizon_columns(run: SavedRun, horizon: int) -> dict[str, tuple[str, pd.Series]]:
    """Return the label and the values, indexed by date, of each column at `horizon`."""
    outcomes = run.data(f"scores_{horizon}").set_index("date")["outcome"]
    columns = {f"outcome_{horizon}": (f"Log return over the next {horizon} days (unknown on the date)", outcomes)}
    moments = run.data(f"moments_{horizon}").set_index("date")
    if f"data/indicators_{horizon}.parquet" in run.manifest.outputs:
        indicators = run.data(f"indicators_{horizon}")
    else:  # a directory from an earlier release, or one with only some targets built
        indicators = compute_indicators(run.load_densities(horizon), **dict(run.manifest.settings.indicators))
    for measure, suffix in {"physical": "", "risk_neutral": "_q"}.items():
        qualifier = f"{MEASURE_LABELS[measure].lower()}, {horizon} days"
        values = {moment: (MOMENT_AXIS_LABELS[moment], moments[moment + suffix]) for moment in MOMENT_COLUMNS}
        rows = indicators[indicators["measure"] == measure].set_index("date").drop(columns="measure")
        values |= {name: (describe_indicator(name), rows[name]) for name in rows.dropna(axis=1, how="all").columns}
        for name, (label, series) in values.items():
            columns[f"{name}{suffix}_{horizon}"] = f"{label}, {qualifier}", series
    return columns
