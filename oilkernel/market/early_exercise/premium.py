"""Detection and removal of the early-exercise premium."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from itertools import pairwise, starmap

import numpy as np
import pandas as pd

from oilkernel.core.validation import FloatArray, find_group_offsets
from oilkernel.market.early_exercise.carry import (
    CarryEstimate,
    CarryEstimator,
    SpotSource,
    compute_cauchy_loss,
    is_significant_improvement,
)
from oilkernel.market.early_exercise.lattice import AmericanChain, CarrySchedule
from oilkernel.market.metadata import MATERIAL_PREMIUM_POINTS, EarlyExerciseMetadata
from oilkernel.market.options import SampleOptions

SAMPLED_DAY_COUNT = 12
# In trading days. A test can cost a carry fit, so the interval is a tenth of the days so far, within these limits.
MIN_TEST_INTERVAL, MAX_TEST_INTERVAL = 5, 21
PHASE_IN_DAY_COUNT = 10
CONFIRMATION_DAY_COUNT = 3  # consecutive days of evidence, so that one day's bad quotes do not change a panel
MIN_PANEL_PREMIUM_POINTS = 0.1  # volatility points
MAX_EUROPEAN_LOSS = 0.5  # an expiry's loss when its residuals are a quarter of the half-spread


def remove_exercise_premiums(
    quotes: pd.DataFrame, options: SampleOptions, source: SpotSource
) -> tuple[pd.DataFrame, EarlyExerciseMetadata]:
    """Return the quotes, with the premium subtracted from bid and ask if required, and the metadata.

    `quotes` must be sorted and have `spot` and `discount`. With `options.exercise == "auto"`, the fraction removed on
    each day is from `_select_removal_weights`.
    """
    if options.exercise == "european" or quotes.empty:
        return quotes, EarlyExerciseMetadata()
    columns = {
        name: quotes[name].to_numpy()
        for name in ("date", "days", "strike", "is_call", "bid", "ask", "spot", "discount")
    }
    bid, ask = columns["bid"], columns["ask"]
    is_usable = (bid > 0) & (bid <= ask)
    day_slices = starmap(slice, pairwise(find_group_offsets(columns["date"]).tolist()))
    day_rows = [rows for rows in day_slices if is_usable[rows].any()]
    if not day_rows:
        return quotes, EarlyExerciseMetadata()

    @lru_cache(CONFIRMATION_DAY_COUNT)
    def build_day(index: int) -> _DailyExerciseModel:
        rows = day_rows[index]
        usable_mask = is_usable[rows]
        day_columns = {name: column[rows][usable_mask] for name, column in columns.items()}
        return _DailyExerciseModel(day_columns, options.spread_of_spot, source)

    is_auto = options.exercise == "auto"
    weights = _select_removal_weights(build_day, len(day_rows)) if is_auto else np.ones(len(day_rows))
    sampled_indices = set(np.linspace(len(day_rows) - 1, 0, SAMPLED_DAY_COUNT).round().astype(int).tolist())
    metadata = EarlyExerciseMetadata(removed=bool(weights.any()))
    if metadata.removed:
        bid, ask = bid.copy(), ask.copy()
    for index in sorted(sampled_indices.union(np.flatnonzero(weights).tolist())):
        day, weight = build_day(index), weights[index]
        if index in sampled_indices:
            points = day.compute_premium_points() if weight else day.measure_evident_premium()
            metadata.premiums[day.date] = round(points, 2)
        if weight:
            rows = day_rows[index].start + np.flatnonzero(is_usable[day_rows[index]])
            premium = weight * day.chain.compute_premiums(day.carry)
            bid[rows], ask[rows] = np.maximum(bid[rows] - premium, 0), ask[rows] - premium
        if 0 < weight < 1:
            metadata.phase_in_days.append(day.date)
    if metadata.removed:
        quotes = quotes.assign(
            bid=pd.Series(bid, quotes.index, copy=False), ask=pd.Series(ask, quotes.index, copy=False)
        )
    return quotes, metadata


def _select_removal_weights(build_day: Callable[[int], _DailyExerciseModel], day_count: int) -> FloatArray:
    """Return the fraction of each day's premium to remove, using only that day's and earlier quotes.

    The exercise style is a property of the contracts, so evidence for it applies to all later days. Unless the first
    day has a material premium, the fraction increases gradually, so that the moments have no jump.
    """
    if build_day(0).measure_evident_premium() > MATERIAL_PREMIUM_POINTS:
        return np.ones(day_count)
    index = CONFIRMATION_DAY_COUNT - 1
    while index < day_count:
        premiums = (build_day(index - lag).measure_evident_premium() for lag in range(CONFIRMATION_DAY_COUNT))
        if all(points > MIN_PANEL_PREMIUM_POINTS for points in premiums):
            return np.clip((np.arange(day_count) - index + 1) / PHASE_IN_DAY_COUNT, 0, 1)
        index += min(max(index // 10, MIN_TEST_INTERVAL), MAX_TEST_INTERVAL)
    return np.zeros(day_count)


class _DailyExerciseModel:
    """One day's American chain and its lazily estimated carry."""

    def __init__(self, columns: dict[str, FloatArray], assumed_spread: float, source: SpotSource) -> None:
        self.date = str(np.datetime64(int(columns["date"][0]), "D"))
        days, first_rows, expiry = np.unique(columns["days"], return_index=True, return_inverse=True)
        bid, ask, spot = columns["bid"], columns["ask"], columns["spot"]
        half_spread = np.where(ask - bid > 1e-9 * spot, (ask - bid) / 2, assumed_spread * spot)
        side = np.where(columns["is_call"], 1.0, -1.0)
        self.chain = AmericanChain(len(days), expiry, side, columns["strike"], (bid + ask) / 2, half_spread)
        spot_candidates = [spot[first_rows]]
        if source == "parity" and (strike_plus_call := (self.chain.strike + self.chain.mid)[side > 0]).size:
            # If early exercise of calls is optimal, they imply the spot better than European parity does.
            spot_candidates.append(np.full(len(days), strike_plus_call.min()))
        self.estimators = [
            CarryEstimator(self.chain, days.astype(float), columns["discount"][first_rows], candidate, source)
            for candidate in spot_candidates
        ]

    @cached_property
    def best_fit(self) -> tuple[CarryEstimator, CarryEstimate]:
        return min(
            ((estimator, estimator.estimate_carry()) for estimator in self.estimators), key=lambda fit: fit[1].loss
        )

    @cached_property
    def carry(self) -> CarrySchedule:
        estimator, estimate = self.best_fit
        return estimator.build_schedule(estimate)

    def measure_evident_premium(self) -> float:
        """Return the premium in volatility points, or zero if European parity fits the quotes as well."""
        return self.compute_premium_points() if self.has_american_prices() else 0.0

    def has_american_prices(self) -> bool:
        """Return whether American prices fit the pairs significantly better than European parity."""
        european_losses = self.estimators[0].compute_european_losses()
        if max(european_losses, default=0) < MAX_EUROPEAN_LOSS:
            return False
        european_loss = sum(european_losses)
        if min(estimator.compute_min_american_loss() for estimator in self.estimators) >= european_loss / 2:
            return False
        _, estimate = self.best_fit
        american_loss = compute_cauchy_loss(estimate.residuals)
        degrees_of_freedom = len(estimate.residuals) - len(estimate.parameters)
        return american_loss < european_loss / 2 and is_significant_improvement(
            american_loss, european_loss, degrees_of_freedom, min_f_ratio=25
        )

    def compute_premium_points(self) -> float:
        """Return the maximum over expiries of the mean at-the-forward call and put premium, in volatility points."""
        estimator, _ = self.best_fit
        otm_options, carry = estimator.otm_options, self.carry
        sd = otm_options.update_implied_sds(carry, estimator.last_solution)
        _, otm_premium = otm_options.compute_prices(carry, sd)
        _, itm_premium = estimator.itm_options.compute_prices(carry, sd)
        premium = np.nan_to_num(otm_premium + itm_premium) / 2
        vega = carry.discount * carry.forward * np.sqrt(estimator.years / (2 * np.pi))
        volatility_premiums = []
        for expiry in otm_options.quoted_expiries:
            rows = otm_options.get_expiry_slice(expiry)
            atm_premium = np.interp(carry.forward[expiry], otm_options.strike[rows], premium[rows])
            volatility_premiums.append(atm_premium / vega[expiry])
        return 100 * float(max(volatility_premiums, default=0))
