"""The changes of the daily series around the user's events, against placebo dates with a similar volatility."""

import logging
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from oilkernel.core.errors import InputError
from oilkernel.core.formatting import format_list
from oilkernel.core.result import Result, set_simulated_flag
from oilkernel.core.specification import SIGNIFICANCE_LEVEL
from oilkernel.core.validation import BoolArray, FloatArray, IntArray, check_integer
from oilkernel.density.indicators.daily import compute_indicators
from oilkernel.density.indicators.options import IndicatorOptions
from oilkernel.density.sources import DensitySource, resolve_densities
from oilkernel.density.training_sample import select_nonoverlapping_indices
from oilkernel.market.io.formats import DataSources
from oilkernel.market.options import ReadingOptions
from oilkernel.market.readers.events import load_events
from oilkernel.market.underlying.returns import compute_daily_returns
from oilkernel.studies.followups.daily_series import build_daily_series, shift_trading_days
from oilkernel.studies.followups.options import EventOptions, is_predictor

PLACEBO_DRAW_COUNT = 999
_LOGGER = logging.getLogger(__name__)


class EventStudyOptions(EventOptions, IndicatorOptions):
    """The keyword arguments of `run_event_study`."""


class EventEstimates(NamedTuple):
    """The frames that the event study stores. `day` counts trading days from the event's, which is 0."""

    averages: pd.DataFrame
    """indicator, day, the number of events, their mean change, its p_value, and the placebo_low and placebo_high that
    bound 95% of the placebo means."""
    changes: pd.DataFrame
    """date, label, trading_day, indicator, day, change and p_value. NaN for an event outside the sample."""


class PlaceboTest(NamedTuple):
    """The tests of one series over one window. They are NaN if there are too few placebo dates."""

    p_values: FloatArray
    """For each event."""
    event_count: int = 0
    mean: float = np.nan
    mean_p_value: float = np.nan
    placebo_low: float = np.nan
    placebo_high: float = np.nan


@dataclass(frozen=True, repr=False, eq=False)
class EventStudy(Result):
    """The result of `run_event_study`."""

    averages: pd.DataFrame
    """As in `EventEstimates`."""
    changes: pd.DataFrame
    """As in `EventEstimates`."""
    horizon: int
    simulated: bool
    title_suffix: str

    @property
    def title(self) -> str:
        return f"Mean changes of the {self.horizon}-day indicators on the day of an event{self.title_suffix}"

    def to_frame(self) -> pd.DataFrame:
        """Return `changes`."""
        return self.changes

    def _build_summary(self) -> pd.DataFrame:
        averages = self.averages[self.averages["day"] == 0].drop(columns="day").set_index("indicator")
        return averages.loc[["return", *filter(is_predictor, averages.index)]]


def run_event_study(densities: DensitySource, events: DataSources, *, seed: int = 0, **settings: Any) -> EventStudy:
    """Measure each indicator's change from the last close before each event, and test it against placebo dates.

    An event on a weekend or a holiday belongs to the next trading day. Its placebo dates are those closest to it in
    the previous day's risk-neutral volatility, among the dates whose windows contain no event.

    Parameters
    ----------
    densities : DailyDensities or SavedRun
        The result of `daily_densities` or of `open_run`.
    events : data frame or path
        The columns `date` and `label`. Date an announcement after the close by the next day.
    seed : int
        The random seed of the placebo draws.
    **settings
        `event_days`, the trading days before and after each event; `placebo_days`, the placebo dates for each event;
        and the keywords of `compute_indicators`.

    Returns
    -------
    EventStudy
        `to_frame()` has date, label, trading_day, indicator (with the suffix _q if risk-neutral), day (0 is the
        event's), change and p_value. `averages` has the mean over the events whose windows do not overlap. The
        indicator `return` is the cumulative log return in percent.

    References
    ----------
    MacKinlay (1997), "Event studies in economics and finance", Journal of Economic Literature 35, 13-39.

    Examples
    --------
    >>> import oilkernel, pandas as pd
    >>> events = pd.DataFrame({"date": ["2019-11-28"], "label": ["A meeting on Thanksgiving"]})
    >>> study = oilkernel.run_event_study(oilkernel.open_run("results"), events)
    >>> str(study.to_frame()["trading_day"][0].date())
    '2019-11-29'
    """
    options, densities = EventStudyOptions.parse(settings), resolve_densities(densities)
    indicators = compute_indicators(densities, **options.model_dump(include=set(IndicatorOptions.model_fields)))
    inputs = densities.moments, indicators, densities.market.prices
    estimates = compute_event_study(*inputs, load_events(events, ReadingOptions()), options, seed)
    averages, changes = (set_simulated_flag(frame, densities.simulated) for frame in estimates)
    return EventStudy(averages, changes, densities.horizon, densities.simulated, densities.title_suffix)


def compute_event_study(
    moments: pd.DataFrame,
    indicators: pd.DataFrame,
    prices: pd.DataFrame,
    events: pd.DataFrame,
    options: EventOptions,
    seed: int,
) -> EventEstimates:
    """Compute and test the changes of the price and of each daily series around `events`, from `load_events`."""
    returns = compute_daily_returns(prices)
    levels = build_daily_series(moments, indicators).reindex(returns.index)
    levels.insert(0, "return", 100 * returns.fillna(0).cumsum())
    previous = shift_trading_days(levels, returns, -1)
    volatility = previous["vol_q"].to_numpy()
    event_rows = _locate_events(events, returns.index, volatility)
    is_used = event_rows >= 0
    rows, row_indices = np.unique(event_rows[is_used], return_inverse=True)
    events = events.assign(trading_day=returns.index[event_rows].where(is_used))
    matcher = PlaceboMatcher(volatility, rows, options.placebo_days)
    generator = np.random.default_rng(check_integer(seed, "seed", 0))

    keys, averages, values = [], [], []
    window = [day for day in range(-options.event_days, options.event_days + 1) if day != -1]
    changes_by_day = {day: shift_trading_days(levels, returns, day) - previous for day in window}
    for name in levels.columns:
        for day in window:
            changes = changes_by_day[day][name].to_numpy()
            p_values, *summary = matcher.run_test(changes, day, generator)
            keys.append((name, day))
            averages.append(summary)
            values.append(np.full((len(events), 2), np.nan))
            values[-1][is_used] = np.column_stack([changes[rows], p_values])[row_indices]
    key_frame = pd.DataFrame(keys, columns=["indicator", "day"])
    average_frame = pd.DataFrame(averages, columns=["events", "change", "p_value", "placebo_low", "placebo_high"])
    value_frame = pd.DataFrame(np.stack(values, axis=1).reshape(-1, 2), columns=["change", "p_value"])
    return EventEstimates(key_frame.join(average_frame), events.merge(key_frame, how="cross").join(value_frame))


class PlaceboMatcher:
    """Randomization tests of the changes at `event_rows` (sorted), against the rows closest in `volatility`."""

    def __init__(self, volatility: FloatArray, event_rows: IntArray, placebo_count: int) -> None:
        self._event_rows, self._placebo_count = event_rows, placebo_count
        self._has_volatility = np.isfinite(volatility)
        self._rows_by_distance = np.argsort(np.abs(np.log(volatility / volatility[event_rows, None])), kind="stable")

    def run_test(self, changes: FloatArray, day: int, generator: np.random.Generator) -> PlaceboTest:
        """Test `changes`, which for each row is the change from the previous row to `day` rows after it."""
        p_values, observed = np.full(len(self._event_rows), np.nan), changes[self._event_rows]
        indices = np.flatnonzero(np.isfinite(observed))
        if not len(indices):
            return PlaceboTest(p_values)
        # Overlapping windows share their shocks, so the mean would vary more than that of independent placebo dates.
        rows = self._event_rows[indices]
        disjoint = select_nonoverlapping_indices(rows, rows + abs(day + 1))
        mean = float(observed[indices][disjoint].mean())
        is_placebo = np.isfinite(changes) & self._has_volatility & self._mask_event_free_windows(day)
        if is_placebo.sum() < self._placebo_count:
            return PlaceboTest(p_values, len(disjoint), mean)
        candidates = self._rows_by_distance[indices]
        placebo_rows = candidates[is_placebo[candidates]].reshape(len(indices), -1)[:, : self._placebo_count]
        # Each event is in its own reference set, so one event cannot have a p-value below 1 / (placebo_count + 1).
        reference = np.column_stack([observed[indices], changes[placebo_rows]])
        p_values[indices] = _compute_two_sided_p_values(reference)
        draws = generator.integers(reference.shape[1], size=(PLACEBO_DRAW_COUNT + 1, len(disjoint)))
        draws[0] = 0
        means = reference[disjoint, draws].mean(axis=1)
        low, high = np.quantile(means, [SIGNIFICANCE_LEVEL / 2, 1 - SIGNIFICANCE_LEVEL / 2])
        return PlaceboTest(p_values, len(disjoint), mean, _compute_two_sided_p_values(means[None])[0], low, high)

    def _mask_event_free_windows(self, day: int) -> BoolArray:
        """Return the mask of the rows t with no event on t or in the window from t - 1 to t + day."""
        rows = np.arange(len(self._has_volatility))
        first = self._event_rows.searchsorted(rows + min(day + 1, 0))
        return np.asarray(first == self._event_rows.searchsorted(rows + max(day, 0), "right"))


def _compute_two_sided_p_values(samples: FloatArray) -> FloatArray:
    """Return twice the smaller tail share of the first value in each row, which allows for a skewed distribution."""
    tail_share = np.minimum((samples >= samples[:, :1]).mean(axis=1), (samples <= samples[:, :1]).mean(axis=1))
    return np.asarray(np.minimum(2 * tail_share, 1))


def _locate_events(events: pd.DataFrame, trading_days: pd.Index, previous_volatility: FloatArray) -> IntArray:
    """Return the row of the first trading day on or after each event, or -1 if the previous close has no density."""
    rows = trading_days.to_numpy().searchsorted(events["date"].to_numpy())
    is_usable = np.isfinite(np.append(previous_volatility, np.nan)[rows])
    if not is_usable.any():
        days = trading_days[np.isfinite(previous_volatility)]
        period = f"from {days[0]:%Y-%m-%d} to {days[-1]:%Y-%m-%d}" if len(days) else "with consecutive trading days"
        raise InputError(f"none of the {len(events):,} events follows a day with quotes. Give events {period}.")
    if not is_usable.all():
        dates = format_list(events["date"][~is_usable].dt.strftime("%Y-%m-%d"), 10)
        _LOGGER.warning("Skipped events outside the sample or after a day without quotes: %s", dates)
    return np.where(is_usable, rows, -1)
