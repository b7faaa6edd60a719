"""Estimation of forwards, borrow cost and cash dividends from one day's American quotes.

A call and a put at the same strike have the same volatility, so the out-of-the-money option predicts the price of the
other. The estimated carry minimizes the prediction errors. A dividend appears as a step in the forwards and in the
calls' premium as a function of moneyness, which also identifies its ex-date.
"""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import compress, pairwise
from typing import Literal

import numpy as np

from oilkernel._ext import exercise
from oilkernel.core.calendar import DAYS_PER_YEAR
from oilkernel.core.validation import FloatArray, IntArray
from oilkernel.market.early_exercise.lattice import (
    MIN_DIVIDEND_STEPS,
    MIN_LATTICE_STEPS,
    SD_TOLERANCE,
    AmericanChain,
    CarrySchedule,
    compute_lattice_steps,
)

PAIRS_PER_EXPIRY = 8
MAX_STRADDLE_DISTANCE = 2.5  # from strike to forward, in at-the-money straddle prices
# Prior standard deviations. All except the yields are fractions of the spot.
SPOT_PRIOR_SD, YIELD_PRIOR_SD, DIVIDEND_PRIOR_SD = 0.002, 10.0, 0.2
IMPLIED_SPOT_PRIOR_SD = 0.05  # a spot from European parity excludes all payouts before the first expiry
EXPIRY_YIELD_PRIOR_SD, FORWARD_PRIOR_SD = 0.02, 2e-4  # of one expiry, relative to the day's common yield
MIN_DIVIDEND, MAX_DIVIDEND_COUNT = 2e-4, 6
MIN_DIVIDEND_F_RATIO = 12
MIN_JOINT_DIVIDEND, JOINT_SEARCH_PASSES = 1e-3, 2
MIN_JOINT_PAIR_LOSS = 0.05  # the joint search is slow, and a smaller loss per pair can be lattice error
MAX_JOINT_LOSS_RATIO = 0.5  # real quotes have correlated errors, so a smaller gain can be significant yet spurious
MIN_PAIR_LOSS = 0.005  # lower bound on the loss per pair that is attributed to noise
FINITE_DIFFERENCE_STEP, TOLERANCE, MAX_STEP, MAX_ITERATIONS = 3e-4, 5e-6, 0.02, 12
LEVELS_PER_INTERVAL = 16  # candidate levels of a monotone fit, between adjacent observations
JACOBIAN_UPDATE_THRESHOLD = 1e-3  # after a smaller step, the previous Jacobian is reused
JACOBIAN_SD_TOLERANCE = 0.01  # one lattice pass usually meets it
MAX_LINEAR_STEP = 5e-5  # after a smaller step, the Jacobian predicts the residuals and the fit has converged
MAX_RELATIVE_STEP = 0.25  # as a fraction of the dividend, for a linearized fit at another ex-date

type SpotSource = Literal["close", "parity", "future"]


@dataclass(frozen=True)
class CarryEstimate:
    """A fit whose `parameters` are the spot error, the common yield, each expiry's deviation and the dividends."""

    parameters: FloatArray
    ex_days: tuple[int, ...] = ()
    residuals: FloatArray = field(default_factory=lambda: np.empty(0))
    loss: float = np.inf
    jacobian: FloatArray | None = None
    """The residuals' Jacobian at nearby parameters, if known."""


class CarryEstimator:
    """An estimator of one day's carry from up to `PAIRS_PER_EXPIRY` put-call pairs of each expiry."""

    def __init__(
        self, chain: AmericanChain, days: FloatArray, discount: FloatArray, spot: FloatArray, source: SpotSource
    ) -> None:
        is_futures = source == "future"
        self.days, self.discount, self.spot, self.is_futures = days, discount, spot, is_futures
        spot_prior_sd = IMPLIED_SPOT_PRIOR_SD if source == "parity" else SPOT_PRIOR_SD
        self.years = days / DAYS_PER_YEAR
        puts, self.european_forwards = _select_pairs(chain, discount, spot if is_futures else spot / discount)
        self.expiry = chain.expiry[puts]
        is_put_otm = chain.strike[puts] < (self.european_forwards if is_futures else spot)[self.expiry]
        self.otm_options, self.itm_options = chain[puts + ~is_put_otm], chain[puts + is_put_otm]
        self.pair_half_spread = self.otm_options.half_spread + self.itm_options.half_spread
        self.has_pairs = np.bincount(self.expiry, minlength=len(days)) > 0
        rate = -np.log(discount) / self.years
        self.yields = rate - np.log(self.european_forwards / spot) / self.years
        self.steps = np.full(len(days), MIN_LATTICE_STEPS)
        deviation_sds = np.ones(len(days)) if is_futures else EXPIRY_YIELD_PRIOR_SD * self.years + FORWARD_PRIOR_SD
        self._prior_sds = np.array(
            [spot_prior_sd, YIELD_PRIOR_SD, *deviation_sds, *[DIVIDEND_PRIOR_SD] * MAX_DIVIDEND_COUNT]
        )
        self._step_scales = np.ones(len(self._prior_sds))  # the effect of each parameter on a log price
        self._step_scales[1] = self.years[-1]
        self._dividend_discounts: dict[tuple[int, ...], FloatArray] = {}
        self.last_solution = np.full((2, len(puts)), np.nan)  # initial values for the next implied-volatility solve

    def build_schedule(self, estimate: CarryEstimate) -> CarrySchedule:
        """Convert `estimate` to the inputs of the lattice."""
        log_spot_error, common_yield, deviations, dividends = self._split_parameters(estimate.parameters)
        ex_days, cash = np.array(estimate.ex_days, dtype=float), dividends * self.spot[0]
        if self.is_futures:
            spot = forward = self.european_forwards * np.exp(deviations)
        else:
            spot = self.spot * math.exp(log_spot_error)
            ex_dividend_spot = spot - cash @ self._get_dividend_discounts(estimate.ex_days)
            forward = ex_dividend_spot / self.discount * np.exp(deviations - common_yield * self.years)
        return CarrySchedule(self.steps, self.days, self.discount, spot, forward, ex_days, cash)

    def estimate_carry(self) -> CarryEstimate:
        """Fit a continuous yield, then add dividends, singly or jointly, if they reduce the loss significantly."""
        common_yield = (
            0.0 if self.is_futures or not self.has_pairs.any() else float(np.median(self.yields[self.has_pairs]))
        )
        deviations = (common_yield - self.yields) * self.years * (self.has_pairs & (not self.is_futures))
        initial = CarryEstimate(np.array([0, common_yield, *deviations]))
        self._refine_lattices(initial, MIN_LATTICE_STEPS)
        best = self._fit_parameters(initial)
        if self._refine_lattices(best, MIN_LATTICE_STEPS):
            best = self._fit_parameters(best)
        if self.is_futures:
            return best
        without_dividends, best = best, self._add_single_dividends(best)
        has_large_loss = best.loss > MIN_JOINT_PAIR_LOSS * len(self.expiry)
        if has_large_loss and self._has_systematic_residuals(best):
            return self._add_joint_dividends(without_dividends, best)
        return best

    def _add_single_dividends(self, best: CarryEstimate) -> CarryEstimate:
        """Add one dividend at a time to `best`, while each reduces the loss significantly."""
        while len(best.ex_days) < MAX_DIVIDEND_COUNT and self._has_systematic_residuals(best):
            intervals = self._find_dividend_intervals(best)
            if intervals and self._refine_lattices(best, MIN_DIVIDEND_STEPS):
                best = self._fit_parameters(best)
            candidates = [self._add_dividend(best, *interval) for interval in intervals]
            candidate = min(candidates, key=lambda candidate: candidate.loss, default=best)
            if not self._is_significantly_better(candidate, best):
                break
            best = self._revise_ex_days(candidate)
        return best

    def _add_joint_dividends(self, without_dividends: CarryEstimate, best: CarryEstimate) -> CarryEstimate:
        """Return a fit with a dividend in each interval that has a payout if it improves on `best`, or else `best`.

        Dividends in consecutive intervals resemble a continuous yield, so none of them need be significant alone.
        """
        payouts = self._compute_payouts(without_dividends)
        has_payout = payouts > MIN_JOINT_DIVIDEND
        intervals = list(compress(self._list_intervals(), has_payout))
        if not 1 < len(intervals) <= MAX_DIVIDEND_COUNT:
            return best
        if self._refine_lattices(best, MIN_DIVIDEND_STEPS):
            best = self._fit_parameters(best)
        parameters = np.concatenate([np.zeros(2 + len(self.days)), payouts[has_payout]])
        fit = self._fit_parameters(CarryEstimate(parameters, tuple(days[len(days) // 2] for days in intervals)))
        for days in intervals * JOINT_SEARCH_PASSES:
            rotated = self._rotate_dividends(fit)
            moved = self._fit_last_ex_day(CarryEstimate(rotated.parameters, rotated.ex_days), days)
            fit = min(rotated, moved, key=lambda estimate: estimate.loss)
        return fit if self._is_significantly_better(fit, best) and fit.loss < MAX_JOINT_LOSS_RATIO * best.loss else best

    def _is_significantly_better(self, candidate: CarryEstimate, best: CarryEstimate) -> bool:
        degrees_of_freedom = len(self.expiry) - len(candidate.parameters) + 1
        return is_significant_improvement(candidate.loss, best.loss, degrees_of_freedom, MIN_DIVIDEND_F_RATIO)

    def compute_european_losses(self) -> list[float]:
        """Return each expiry's loss under European parity. The slope is free, to absorb an error in the rate."""
        call_minus_put, losses = self.itm_options.side * (self.itm_options.mid - self.otm_options.mid), []
        for expiry in np.flatnonzero(np.bincount(self.expiry) > 2).tolist():
            rows = self.itm_options.get_expiry_slice(expiry)
            strike, pair_half_spread = self.itm_options.strike[rows], self.pair_half_spread[rows]
            # The best line through two pairs is robust to a mispriced quote, unlike least squares.
            left, right = np.triu_indices(len(strike), 1)
            slope = (call_minus_put[rows][right] - call_minus_put[rows][left]) / (strike[right] - strike[left])
            lines = call_minus_put[rows][left, None] + slope[:, None] * (strike - strike[left, None])
            losses.append(float(_compute_row_losses((call_minus_put[rows] - lines) / pair_half_spread).min()))
        return losses

    def compute_min_american_loss(self) -> float:
        """Return a lower bound on the loss of any carry, which requires no lattice.

        A call's premium decreases with the strike and a put's increases, so the forward by European parity cannot
        increase with it. The bound is the loss of the best nonincreasing fit, by dynamic programming over its levels.
        """
        options = self.itm_options
        call_minus_put = options.side * (options.mid - self.otm_options.mid)
        discounted_forward, total_loss = call_minus_put + self.discount[self.expiry] * options.strike, 0.0
        for rows in map(options.get_expiry_slice, options.quoted_expiries):
            values = discounted_forward[rows]
            levels = np.linspace(np.sort(values)[:-1], np.sort(values)[1:], LEVELS_PER_INTERVAL).T.ravel()[::-1]
            losses = np.zeros(len(levels))
            for pair_losses in np.log1p(((values[:, None] - levels) / self.pair_half_spread[rows, None]) ** 2):
                losses = np.minimum.accumulate(losses) + pair_losses
            total_loss += losses.min() if len(levels) else 0
        return float(total_loss)

    def _get_dividend_discounts(self, ex_days: tuple[int, ...]) -> FloatArray:
        """Return the discount factor of each dividend, shape (dividend, expiry), or 0 if it follows the expiry."""
        if ex_days not in self._dividend_discounts:
            days = np.array(ex_days, dtype=float)[:, None]
            self._dividend_discounts[ex_days] = (days <= self.days) * self.discount ** (days / self.days)
        return self._dividend_discounts[ex_days]

    def _refine_lattices(self, estimate: CarryEstimate, min_steps: int) -> bool:
        """Increase the step counts if `estimate` requires over 25% more for any expiry, and return whether it did."""
        sd = np.full(len(self.days), np.nan)
        np.fmin.at(sd, self.expiry, self.last_solution[0])
        required_steps = compute_lattice_steps(self.build_schedule(estimate), sd, min_steps)
        is_too_coarse = bool((required_steps > 1.25 * self.steps).any())
        self.steps = np.maximum(required_steps, self.steps) if is_too_coarse else self.steps
        return is_too_coarse

    def _split_parameters(self, parameters: FloatArray) -> tuple[float, float, FloatArray, FloatArray]:
        return parameters[0], parameters[1], parameters[2 : 2 + len(self.days)], parameters[2 + len(self.days) :]

    def _compute_residuals(self, estimate: CarryEstimate, first_day: int = 0, is_perturbed: bool = False) -> FloatArray:
        """Return each in-the-money option's mid minus its predicted price, in half-spreads of the pair.

        The expiries before `first_day` keep `estimate.residuals`: a later dividend does not affect them. If
        `is_perturbed`, the implied volatilities are solved less precisely, and are not kept as initial values.
        """
        carry, first_expiry = self.build_schedule(estimate), int(self.days.searchsorted(first_day))
        solution = self.last_solution.copy() if is_perturbed else self.last_solution
        tolerance = JACOBIAN_SD_TOLERANCE if is_perturbed else SD_TOLERANCE
        sd = self.otm_options.update_implied_sds(carry, solution, first_expiry, tolerance)
        european, premium = self.itm_options.compute_prices(carry, sd, first_expiry)
        residuals = (self.itm_options.mid - european - premium) / self.pair_half_spread
        residuals[np.isnan(residuals)] = 1e3
        first_row = self.itm_options.offsets[first_expiry]
        residuals[:first_row] = estimate.residuals[:first_row]
        return residuals

    def _compute_jacobian(self, estimate: CarryEstimate) -> FloatArray:
        """Return the Jacobian, shape (pair, parameter). The deviations are separable, so they share one evaluation."""

        def compute_derivative(columns: int | slice, first_day: int = 0) -> FloatArray:
            perturbed = CarryEstimate(estimate.parameters.copy(), estimate.ex_days, estimate.residuals)
            perturbed.parameters[columns] += FINITE_DIFFERENCE_STEP
            residuals = self._compute_residuals(perturbed, first_day, is_perturbed=True)
            return (residuals - estimate.residuals) / FINITE_DIFFERENCE_STEP

        jacobian, first_dividend = np.zeros((len(self.expiry), len(estimate.parameters))), 2 + len(self.days)
        deviation_derivative = compute_derivative(slice(2, first_dividend))
        jacobian[np.arange(len(self.expiry)), 2 + self.expiry] = deviation_derivative
        if not self.is_futures:
            jacobian[:, 0] = compute_derivative(0)
            jacobian[:, 1] = -self.years[self.expiry] * deviation_derivative
            for column, ex_day in enumerate(estimate.ex_days, first_dividend):
                jacobian[:, column] = compute_derivative(column, ex_day)
        return jacobian

    def _fit_linearized(self, estimate: CarryEstimate, jacobian: FloatArray) -> CarryEstimate:
        """Return the fit if `estimate.residuals` were linear in the parameters, which requires no lattice."""
        parameters, residuals = estimate.parameters.copy(), estimate.residuals.copy()
        if len(residuals):
            exercise.fit_linearized_carry(
                jacobian, self._prior_sds, self._step_scales, TOLERANCE, parameters, residuals
            )
        if estimate.ex_days:
            dividends = self._split_parameters(parameters)[3]
            corrections = np.minimum(np.maximum(dividends, 0), 0.9 / MAX_DIVIDEND_COUNT) - dividends
            dividends += corrections
            residuals += jacobian[:, -len(dividends) :] @ corrections
        return CarryEstimate(
            parameters, estimate.ex_days, residuals, self._compute_loss(parameters, residuals), jacobian
        )

    def _fit_parameters(self, estimate: CarryEstimate) -> CarryEstimate:
        """Minimize the Cauchy loss by successive linearizations, starting from `estimate`."""
        parameters, jacobian = estimate.parameters, estimate.jacobian
        for _ in range(MAX_ITERATIONS):
            residuals = self._compute_residuals(CarryEstimate(parameters, estimate.ex_days))
            current = CarryEstimate(parameters, estimate.ex_days, residuals)
            jacobian = self._compute_jacobian(current) if jacobian is None else jacobian
            fit = self._fit_linearized(current, jacobian)
            step = fit.parameters - parameters
            step_size = self._measure_step(step)
            if step_size < MAX_LINEAR_STEP:
                return fit
            parameters = parameters + step * min(1, MAX_STEP / step_size)
            if step_size > JACOBIAN_UPDATE_THRESHOLD:
                jacobian = None
        return replace(current, loss=self._compute_loss(current.parameters, residuals), jacobian=fit.jacobian)

    def _compute_loss(self, parameters: FloatArray, residuals: FloatArray) -> float:
        return compute_cauchy_loss(np.concatenate((residuals, parameters / self._prior_sds[: len(parameters)])))

    def _measure_step(self, step: FloatArray) -> float:
        """Return the largest effect of one parameter's `step` on a log price."""
        return float((np.abs(step) * self._step_scales[: len(step)]).max())

    def _move_ex_day(self, fit: CarryEstimate, ex_day: int) -> CarryEstimate:
        """Return the linearized fit with the last ex-date moved to `ex_day`, using the Jacobian of `fit`."""
        assert fit.jacobian is not None
        moved = CarryEstimate(fit.parameters, (*fit.ex_days[:-1], ex_day), fit.residuals)
        residuals = self._compute_residuals(moved, min(ex_day, fit.ex_days[-1]))
        return self._fit_linearized(CarryEstimate(moved.parameters, moved.ex_days, residuals), fit.jacobian)

    def _has_systematic_residuals(self, estimate: CarryEstimate) -> bool:
        """Return whether a residual exceeds its spread, or the loss exceeds what strike-to-strike noise explains."""
        second_differences = np.diff(estimate.residuals, 2)[self.expiry[2:] == self.expiry[:-2]] / np.sqrt(6)
        if len(second_differences) < 3:
            return False
        # The median is robust to a kink in the residuals.
        sd = 1.5 * np.sort(np.abs(second_differences))[(len(second_differences) - 1) // 2]
        max_noise_loss = 1.2 * len(self.expiry) * max(sd**2, MIN_PAIR_LOSS)
        return bool(np.abs(estimate.residuals).max() > 1 or estimate.loss > max_noise_loss)

    def _list_intervals(self) -> list[range]:
        """Return the possible ex-dates, in days from now, of each interval that ends at an expiry with pairs."""
        last_days = [-1, *self.days[self.has_pairs].astype(int).tolist()]
        return [range(previous + 1, last + 1) for previous, last in pairwise(last_days)]

    def _compute_payouts(self, estimate: CarryEstimate) -> FloatArray:
        """Return the continuous yield that accrues in each of the intervals, as a fraction of the spot."""
        _, common_yield, deviations, _ = self._split_parameters(estimate.parameters)
        return np.diff([0, *(common_yield * self.years - deviations)[self.has_pairs]])

    def _find_dividend_intervals(self, estimate: CarryEstimate) -> list[tuple[range, float]]:
        """Return the days and the fraction of the spot for the two inter-expiry intervals with most payout."""
        intervals, shortfalls = self._list_intervals(), self._compute_payouts(estimate)
        if len(shortfalls) > 1:
            lengths = np.diff([0, *self.days[self.has_pairs]])
            max_borrow_cost = max(np.min(shortfalls / lengths), 0)
            shortfalls -= max_borrow_cost * lengths
        largest = [i for i in np.argsort(-shortfalls)[:2] if shortfalls[i] > max(MIN_DIVIDEND, shortfalls.max() / 3)]
        return [(intervals[i], shortfalls[i]) for i in largest]

    def _add_dividend(self, estimate: CarryEstimate, days: range, dividend_fraction: float) -> CarryEstimate:
        """Return the best fit with one more dividend, whose ex-date is one of `days`."""
        last_day = days[-1]
        initial = CarryEstimate(np.append(estimate.parameters, dividend_fraction), (*estimate.ex_days, last_day))
        deviations = self._split_parameters(initial.parameters)[2]
        deviations += dividend_fraction * (last_day <= self.days)  # keeps the initial forwards unchanged
        self._centre_deviations(initial.parameters)
        return self._fit_last_ex_day(initial, days)

    def _revise_ex_days(self, fit: CarryEstimate) -> CarryEstimate:
        """Return `fit` after a new search for each earlier dividend's ex-date, which the missing last one biased."""
        intervals = self._list_intervals()
        for _ in fit.ex_days[1:]:
            rotated = self._rotate_dividends(fit)
            fit = self._fit_last_ex_day(rotated, next(days for days in intervals if rotated.ex_days[-1] in days))
        return fit

    def _rotate_dividends(self, fit: CarryEstimate) -> CarryEstimate:
        """Return `fit` with its first dividend last, where the ex-date search expects it."""
        assert fit.jacobian is not None
        columns, first_dividend = np.arange(len(fit.parameters)), 2 + len(self.days)
        columns[first_dividend:] = np.roll(columns[first_dividend:], -1)
        ex_days, jacobian = (*fit.ex_days[1:], fit.ex_days[0]), fit.jacobian.take(columns, axis=1)
        return CarryEstimate(fit.parameters[columns], ex_days, fit.residuals, fit.loss, jacobian)

    def _fit_last_ex_day(self, initial: CarryEstimate, days: range) -> CarryEstimate:
        """Return the best fit with the last ex-date in `days`. If `initial` is a fit, search only from its ex-date.

        Ex-dates are compared by linearizing the nearest complete fit, unless that moves its parameters too far. The
        best ex-date is then fitted completely, and compared with the adjacent ones.
        """
        fits = {initial.ex_days[-1]: initial} if math.isfinite(initial.loss) else {}

        def approximate_fit(day: int) -> CarryEstimate:
            if day in fits:
                return fits[day]
            if fits:
                nearest = fits[min(fits, key=lambda fitted_day: abs(fitted_day - day))]
                predicted = self._move_ex_day(nearest, day)
                step_size = self._measure_step(predicted.parameters - nearest.parameters)
                if step_size < min(MAX_RELATIVE_STEP * nearest.parameters[-1], JACOBIAN_UPDATE_THRESHOLD):
                    return predicted
            fits[day] = self._fit_parameters(CarryEstimate(initial.parameters, (*initial.ex_days[:-1], day)))
            return fits[day]

        def search_adjacent_days(day: int) -> CarryEstimate:
            return _search_ex_days(approximate_fit, range(max(day - 1, days.start), min(day + 2, days.stop)))

        best = search_adjacent_days(initial.ex_days[-1]) if fits else _search_ex_days(approximate_fit, days)
        while (day := best.ex_days[-1]) not in fits:
            fits[day] = self._fit_parameters(CarryEstimate(best.parameters, best.ex_days))
            best = search_adjacent_days(day)
        return min(fits.values(), key=lambda fit: fit.loss)

    def _centre_deviations(self, parameters: FloatArray) -> None:
        """Move the median yield of the expiries' deviations into the common yield, in place."""
        deviations = self._split_parameters(parameters)[2]
        median_yield = statistics.median((deviations / self.years)[self.has_pairs].tolist())
        parameters[1] -= median_yield
        deviations -= median_yield * self.years


def compute_cauchy_loss(residuals: FloatArray) -> float:
    """Return the Cauchy loss, which is quadratic for small `residuals` and robust to a mispriced quote."""
    return float(_compute_row_losses(residuals))


def _compute_row_losses(residuals: FloatArray) -> FloatArray:
    """Return the Cauchy loss along the last axis of `residuals`."""
    return np.asarray(np.log1p(residuals**2).sum(axis=-1))


def is_significant_improvement(new_loss: float, old_loss: float, degrees_of_freedom: int, min_f_ratio: float) -> bool:
    """Return whether the loss decreased by over `min_f_ratio` times the expected gain of one parameter from noise."""
    if degrees_of_freedom <= 1:
        return False
    return old_loss - new_loss > min_f_ratio * max(new_loss / degrees_of_freedom, MIN_PAIR_LOSS)


def _search_ex_days(fit_with_ex_day: Callable[[int], CarryEstimate], days: range) -> CarryEstimate:
    """Return the fit with the lowest loss among `days`, by ternary search."""
    fit_with_ex_day = cache(fit_with_ex_day)
    while len(days) > 3:
        early, late = (len(days) - 1) // 3, len(days) - 1 - (len(days) - 1) // 3
        is_early = fit_with_ex_day(days[early]).loss < fit_with_ex_day(days[late]).loss
        days = days[:late] if is_early else days[early + 1 :]
    return min(map(fit_with_ex_day, days), key=lambda fit: fit.loss)


def _select_pairs(
    chain: AmericanChain, discount: FloatArray, default_forward: FloatArray
) -> tuple[IntArray, FloatArray]:
    """Return the row indices of the selected puts (each call is the next row), and the forwards by European parity."""
    is_paired_put = (np.diff(chain.expiry) == 0) & (np.diff(chain.strike) == 0) & (np.diff(chain.side) > 0)
    puts = np.flatnonzero(is_paired_put)
    selected, forward = [puts[:0]], default_forward.copy()
    for expiry in np.unique(chain.expiry[puts]):
        rows = puts[chain.expiry[puts] == expiry]
        strike, put, call = chain.strike[rows], chain.mid[rows], chain.mid[rows + 1]
        straddle = call + put
        atm_indices = np.argsort(straddle)[:3]
        forward[expiry] = np.sort((strike + (call - put) / discount[expiry])[atm_indices])[len(atm_indices) // 2]
        if not 0.5 < forward[expiry] / default_forward[expiry] < 2:  # non-standard contracts, dropped later
            forward[expiry] = default_forward[expiry]
            continue
        distance = np.abs(strike - forward[expiry])
        max_distance = max(MAX_STRADDLE_DISTANCE * straddle[atm_indices[0]], np.sort(distance)[:PAIRS_PER_EXPIRY][-1])
        rows = rows[distance <= max_distance]
        if len(rows) > PAIRS_PER_EXPIRY:
            rows = rows[np.arange(PAIRS_PER_EXPIRY) * (len(rows) - 1) // (PAIRS_PER_EXPIRY - 1)]
        selected.append(rows)
    return np.concatenate(selected), forward
