"""The minimum set of quotes whose removal eliminates static arbitrage at bid and ask."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
lazy from scipy.optimize import Bounds, LinearConstraint, milp  # slow to import and rarely needed

from oilkernel._ext import arbitrage
from oilkernel.core.validation import BoolArray, FloatArray, IntArray, find_group_offsets

MAX_EXACT_REMOVALS = 12  # per day; above this the exact search can take minutes
HEURISTIC_PASS_COUNT = 30  # per heuristic, after which the outlier heuristic removes the remaining violations
REINSERTION_BATCH_COUNT = 12  # batches in which the heuristic tries to restore removed quotes
NEIGHBOUR_COUNT = 6

type Violations = list[tuple[int, ...]]


def find_arbitrage_violators(quotes: pd.DataFrame) -> BoolArray:
    """Return a mask of the quotes to remove from each day.

    Checks the price bounds and the vertical, butterfly and calendar spreads, with any combination of strikes.
    """
    forward, discount, call, half_spread, maturity = (
        quotes[name].to_numpy() for name in ("forward", "discount", "call", "half_spread", "maturity")
    )
    strike = quotes["strike"].to_numpy() / forward
    bid, ask = (call - half_spread) / (forward * discount), (call + half_spread) / (forward * discount)
    dropped = ask < 1 - strike - 1e-12
    table = np.stack([strike, maturity, bid, ask])
    underlying = np.array([[0], [np.inf], [1], [1]])
    for start, stop in pairwise(find_group_offsets(quotes["date"].to_numpy()).tolist()):
        rows = start + np.flatnonzero(~dropped[start:stop])
        rows = rows[np.argsort(strike[rows], kind="stable")]
        removed = _find_minimum_removals(_DailyCalls(np.hstack([underlying, table.take(rows, axis=1)])))
        dropped[rows[[index - 1 for index in removed]]] = True
    return np.asarray(dropped)


class _DailyCalls:
    """One day's normalized calls, sorted by strike. Index 0 is the underlying."""

    def __init__(self, table: FloatArray) -> None:
        self.strike, self.maturity, self.bid, self.ask = table
        self.size, self.maturities = len(self.strike), np.unique(self.maturity[1:])
        self._hull_buffer, self._violation_buffer = np.empty(self.size, np.intp), np.empty((self.size, 3), np.intp)

    def find_spreads(self, kept: BoolArray) -> IntArray:
        """Return the arbitrages among `kept`, shape (count, 3): the short leg, then two long legs (0 if absent)."""
        columns = self.strike, self.maturity, self.bid, self.ask
        count = arbitrage.find_violations(
            *columns, kept.view(np.uint8), self.maturities, self._hull_buffer, self._violation_buffer
        )
        return self._violation_buffer[:count].copy()

    def find_spreads_excluding(self, removed: Iterable[int]) -> IntArray:
        kept = np.ones(self.size, dtype=bool)
        kept[list(removed)] = False
        return self.find_spreads(kept)

    def list_violations(self, removed: set[int]) -> Violations:
        return [tuple(leg for leg in legs if leg) for legs in self.find_spreads_excluding(removed).tolist()]


def _find_minimum_removals(day: _DailyCalls) -> set[int]:
    """Solve the hitting-set problem of removing a leg of each violation. The greedy set is usually provably minimal."""
    removed: set[int] = set()
    known_violations: Violations = []
    while violations := day.list_violations(removed):
        known_violations += violations
        if len(removed) + _count_disjoint_violations(violations) > MAX_EXACT_REMOVALS:
            removed = _find_heuristic_removals(day)
            break
        leg_counts = Counter(leg for legs in violations for leg in legs).most_common()
        tied_legs = [leg for leg, count in leg_counts if count == leg_counts[0][1]][:3]
        removed.add(min(tied_legs, key=lambda leg: len(day.find_spreads_excluding(removed | {leg}))))
    if len(removed) > MAX_EXACT_REMOVALS or len(removed) <= max(_count_disjoint_violations(known_violations), 1):
        return removed
    while len(hitting_set := _solve_hitting_set(known_violations)) < len(removed):
        if not (violations := day.list_violations(hitting_set)):
            return hitting_set
        known_violations += violations
    return removed


def _find_heuristic_removals(day: _DailyCalls) -> set[int]:
    """Return the smallest removal set of three greedy heuristics, for days above `MAX_EXACT_REMOVALS`.

    Removing the leg with the highest outlier score suits isolated errors; the most frequent leg, an underpriced expiry;
    the short leg, an overpriced expiry. Removed quotes that cause no violation are then restored.
    """
    outlier_scores = _compute_outlier_scores(day)

    def select_outlier_legs(spreads: IntArray, scores: FloatArray = outlier_scores) -> IntArray:
        return np.asarray(spreads[np.arange(len(spreads)), scores[spreads].argmax(axis=1)])

    def select_frequent_legs(spreads: IntArray) -> IntArray:
        count = np.bincount(spreads.ravel(), minlength=day.size)
        legs = select_outlier_legs(spreads, count + outlier_scores)  # scores are below 1, so they only break ties
        return np.asarray(legs[2 * count[legs] > count[legs].max()])

    def select_short_legs(spreads: IntArray) -> IntArray:
        return spreads[:, 0]

    def remove_violations(
        select_legs: Callable[[IntArray], IntArray], kept: BoolArray, max_passes: int = day.size
    ) -> BoolArray:
        for _ in range(max_passes):
            if not len(spreads := day.find_spreads(kept)):
                break
            kept[select_legs(spreads)] = False
        return kept

    partial_solutions = (
        remove_violations(select_legs, np.ones(day.size, dtype=bool), HEURISTIC_PASS_COUNT)
        for select_legs in (select_outlier_legs, select_frequent_legs, select_short_legs)
    )
    kept = max((remove_violations(select_outlier_legs, kept) for kept in partial_solutions), key=np.sum)
    removed = np.flatnonzero(~kept)
    for batch in np.array_split(removed[np.argsort(outlier_scores[removed], kind="stable")], REINSERTION_BATCH_COUNT):
        batch_scores = np.full(day.size, -np.inf)
        kept[batch], batch_scores[batch] = True, outlier_scores[batch]
        kept = remove_violations(partial(select_outlier_legs, scores=batch_scores), kept)
    return set(np.flatnonzero(~kept).tolist())


def _compute_outlier_scores(day: _DailyCalls) -> FloatArray:
    """Return each mid's distance from the median of the lines through two of its neighbours in the same expiry."""
    outlier_scores, mid = np.full(day.size, -np.inf), (day.bid + day.ask) / 2
    first, second = np.triu_indices(NEIGHBOUR_COUNT, 1)
    for maturity in day.maturities:
        rows = np.flatnonzero(day.maturity == maturity)
        outlier_scores[rows] = 0
        if len(rows) > NEIGHBOUR_COUNT:
            indices = np.arange(len(rows))[:, None]
            neighbours = np.clip(indices - NEIGHBOUR_COUNT // 2, 0, len(rows) - NEIGHBOUR_COUNT - 1) + np.arange(
                NEIGHBOUR_COUNT
            )
            neighbours = rows[neighbours + (neighbours >= indices)]
            left, right = neighbours[:, first], neighbours[:, second]
            slope = (mid[right] - mid[left]) / np.maximum(day.strike[right] - day.strike[left], 1e-12)
            lines = mid[left] + slope * (day.strike[rows, None] - day.strike[left])
            outlier_scores[rows] = np.abs(mid[rows] - np.median(lines, axis=1))
    return outlier_scores


def _count_disjoint_violations(violations: Violations) -> int:
    """Count violations that share no leg, which is a lower bound on the number of removals."""
    used_legs: set[int] = set()
    count = 0
    for legs in sorted(violations, key=len):
        if used_legs.isdisjoint(legs):
            used_legs.update(legs)
            count += 1
    return count


def _solve_hitting_set(violations: Violations) -> set[int]:
    quotes = sorted({leg for legs in violations for leg in legs})
    incidence = np.array([[quote in legs for quote in quotes] for legs in set(violations)], dtype=float)
    ones = np.ones(len(quotes))
    solution = milp(ones, constraints=LinearConstraint(incidence, lb=1), integrality=ones, bounds=Bounds(0, 1)).x
    return {quote for quote, weight in zip(quotes, solution, strict=True) if weight > 0.5}
