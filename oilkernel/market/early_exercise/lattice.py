"""Lattice prices of one day's American options, given the underlying's carry."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from oilkernel._ext import exercise
from oilkernel.core.calendar import DAYS_PER_YEAR
from oilkernel.core.validation import BoolArray, FloatArray, IntArray

MIN_LATTICE_STEPS, MIN_DIVIDEND_STEPS, MAX_LATTICE_STEPS = 20, 150, 1000
STEPS_PER_UNIT_CARRY = 1000  # multiplies rate * sqrt(maturity), to which the lattice error is proportional
REFERENCE_VOLATILITY = 0.3  # below this volatility the error also increases
SD_TOLERANCE = 2e-4  # relative


class CarrySchedule(NamedTuple):
    """The underlying's carry up to each expiry. The first five fields have one value per expiry."""

    steps: IntArray
    days: FloatArray
    discount: FloatArray
    spot: FloatArray
    forward: FloatArray
    ex_days: FloatArray
    """Days from now to each cash dividend. The remaining carry is a continuous yield or borrow cost."""
    dividends: FloatArray


@dataclass(frozen=True)
class AmericanChain:
    """One day's quotes, sorted by expiry, strike and option type (puts first)."""

    expiry_count: int
    expiry: IntArray
    """The zero-based expiry index of each quote."""
    side: FloatArray
    """1 for a call, -1 for a put."""
    strike: FloatArray
    mid: FloatArray
    half_spread: FloatArray

    def __getitem__(self, rows: IntArray | BoolArray) -> AmericanChain:
        columns = self.side, self.strike, self.mid, self.half_spread
        return AmericanChain(self.expiry_count, self.expiry[rows], *(column[rows] for column in columns))

    @cached_property
    def offsets(self) -> IntArray:
        """The index of each expiry's first row, followed by the row count."""
        return np.searchsorted(self.expiry, np.arange(self.expiry_count + 1))

    @property
    def quoted_expiries(self) -> list[int]:
        """The indices of the expiries that have quotes."""
        return np.flatnonzero(np.diff(self.offsets)).tolist()

    def get_expiry_slice(self, expiry: int) -> slice:
        """Return the rows of expiry index `expiry`."""
        return slice(self.offsets[expiry], self.offsets[expiry + 1])

    def compute_prices(
        self, carry: CarrySchedule, sd: FloatArray, first_expiry: int = 0
    ) -> tuple[FloatArray, FloatArray]:
        """Return each option's European price and early-exercise premium. `sd` is volatility * sqrt(maturity).

        Both are zero for the expiry indices below `first_expiry`.
        """
        european, premium = np.zeros(len(sd)), np.zeros(len(sd))
        exercise.price_american_options(
            self.offsets, *carry, self.side, self.strike, sd, european, premium, first_expiry
        )
        return european, premium

    def update_implied_sds(
        self, carry: CarrySchedule, solution: FloatArray, first_expiry: int = 0, tolerance: float = SD_TOLERANCE
    ) -> FloatArray:
        """Return the `sd` at which each American price equals the mid, or NaN if there is none.

        `solution`, of shape (2, quotes), has the sds and premiums to start from, or zeros. It is updated in place, from
        expiry index `first_expiry` on, and the result is its first row.
        """
        sd: FloatArray = solution[0]
        exercise.solve_american_implied_sds(
            self.offsets, *carry, self.side, self.strike, self.mid, sd, solution[1], tolerance, first_expiry
        )
        return sd

    def compute_premiums(self, carry: CarrySchedule) -> FloatArray:
        """Return each quote's premium, at the implied volatility of the out-of-the-money option at its strike.

        An in-the-money option may trade at its exercise value, which implies no volatility. Its own implied volatility
        is used only if its expiry has no options of the other type.
        """
        is_single_option_type = np.abs(np.bincount(self.expiry, self.side)) == np.bincount(self.expiry)
        exercise_value = self.side * (carry.spot[self.expiry] - self.strike)
        has_time_value = self.mid - self.half_spread > exercise_value
        is_reference = (exercise_value <= 0) | (is_single_option_type[self.expiry] & has_time_value)
        # Grouping by option type lets the lattice skip blocks of options that are never exercised early.
        order = np.lexsort((self.side, self.expiry))
        reference_rows = order[is_reference[order]]
        solution = np.zeros((2, len(reference_rows)))
        sd, premium = np.full(len(self.mid), np.nan), np.zeros(len(self.mid))
        sd[reference_rows] = self[reference_rows].update_implied_sds(carry, solution)
        premium[reference_rows] = solution[1]
        is_solved = np.isfinite(sd)
        premium[~is_solved] = 0
        for rows in map(self.get_expiry_slice, np.unique(self.expiry[is_solved]).tolist()):
            strike, solved = self.strike[rows], is_solved[rows]
            sd[rows] = np.interp(strike, strike[solved], sd[rows][solved])
        other_rows = order[(np.isfinite(sd) & ~is_solved)[order]]
        premium[other_rows] = self[other_rows].compute_prices(carry, sd[other_rows])[1]
        return premium


def compute_lattice_steps(carry: CarrySchedule, sd: FloatArray, min_steps: int) -> IntArray:
    """Return step counts sufficient for the larger of rate and yield, in whole steps per day to align with ex-dates."""
    interest, sqrt_years = -np.log(carry.discount), np.sqrt(carry.days / DAYS_PER_YEAR)
    payout = interest - np.log(carry.forward / carry.spot)
    max_carry = np.maximum(np.abs(interest), np.abs(payout))
    required_steps = np.maximum(
        STEPS_PER_UNIT_CARRY * max_carry / np.fmin(sqrt_years, sd / REFERENCE_VOLATILITY), min_steps
    )
    return np.asarray(np.minimum(carry.days * np.ceil(required_steps / carry.days), MAX_LATTICE_STEPS), np.intp)
