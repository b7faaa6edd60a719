"""Penalised least-squares fitting and validation of each expiry's spline density."""

import math
from functools import cache
from itertools import pairwise

import numpy as np

from oilkernel._ext import spline_fit
from oilkernel.core.black import compute_black_time_value
from oilkernel.core.parallel import ProgressCallback, run_in_chunks
from oilkernel.core.validation import FloatArray, IntArray
from oilkernel.surface.base import FitColumns
from oilkernel.surface.option_chains import OptionChains
from oilkernel.surface.options import FitOptions
from oilkernel.surface.spline.calendar_spreads import filter_calendar_arbitrage
from oilkernel.surface.spline.model import BASIS_CENTRES, SPLINE_COLUMNS, SplineDensities

SCALE_IN_SDS = 1.5  # knot spacing is uniform within this distance of the forward, and geometric beyond it
DIFFERENCE_WEIGHTS = frozendict({3: 1.0, 2: 0.05, 1: 0.002})  # the penalty's weight by order of difference
SOLVER_TUNING = frozendict(  # documented in ext/spline_fit.pyx
    weight_update_count=3,
    prior_variance=0.25,
    prior_variance_dof=8,
    prior_precision=30,
    prior_precision_dof=6,
    min_weight=0.01,
    shift_sd=0.1,
    tolerance=3e-4,
)

MIN_EXPIRY_QUOTES = 3
MAX_NEAREST_QUOTE_DISTANCE = 2.0  # standard deviations from the forward
MAX_EXCESS_RMSE = 0.1  # of the errors in excess of the half-spread, divided by the at-the-money price
TAIL_THRESHOLD = 30  # distance from the forward, in units of `scale`
MAX_TAIL_MASS = 1e-3  # the probability beyond TAIL_THRESHOLD


def fit_splines(
    chains: OptionChains, options: FitOptions, threads: int, progress: ProgressCallback | None
) -> FitColumns:
    """Fit a spline density to each expiry, and return the columns that `SurfaceModel.fit` specifies.

    The objective is the sum of squared errors in half-spreads, plus a roughness penalty on the deviation from a
    heavy-tailed prior. The penalty's weight is estimated from the expiry's quotes and multiplied by `options.penalty`.
    An invalid expiry is dropped. A day with no remaining expiry has the reasons in `failure`.
    """
    quoted_sd, distance = chains.measure_nearest_quotes()
    sd = np.nan_to_num(quoted_sd, nan=1.0)  # arbitrary: validation drops an expiry with no implied volatility
    scale = SCALE_IN_SDS * sd
    prior, target_shift = _compute_prior_coefficients(chains, sd), -(sd**2) / 2
    coefficients, penalty, steps = np.empty_like(prior), np.empty(len(sd)), np.empty(len(sd), dtype=np.intp)
    tuning = {**SOLVER_TUNING, "multiplier": options.penalty}

    def fit_chunk(days: slice) -> None:
        expiries = slice(chains.day_offsets[days.start], chains.day_offsets[days.stop])
        spline_fit.fit_expiries(
            offsets=chains.expiry_offsets[expiries.start : expiries.stop + 1],
            log_strike=chains.log_strike,
            time_value=chains.time_value,
            half_spread=chains.half_spread,
            scale=scale[expiries],
            target_shift=target_shift[expiries],
            prior=prior[expiries],
            penalty_matrix=_build_roughness_matrix(),
            tuning=tuning,
            coefficients=coefficients[expiries],
            penalty=penalty[expiries],
            steps=steps[expiries],
        )

    run_in_chunks(fit_chunk, len(chains.day_offsets) - 1, chunk_size=64, threads=threads, progress=progress)
    splines = SplineDensities(coefficients, scale)
    fitted_sd, prices = splines.compute_atm_sd(), splines.compute_time_values(chains.expiry_offsets, chains.log_strike)
    reasons = _find_failure_reasons(chains, splines, prices, fitted_sd, distance / quoted_sd)
    is_kept, calendar_arbitrage = filter_calendar_arbitrage(chains, splines, prices, reasons == "")
    day_starts = chains.day_offsets[:-1]
    kept_counts = np.add.reduceat(is_kept, day_starts)
    failure = [
        "" if count else "each expiry " + " or ".join(dict.fromkeys(reasons[start:end]))
        for count, start, end in zip(kept_counts, day_starts, chains.day_offsets[1:], strict=True)
    ]
    expiry_arrays = zip(SPLINE_COLUMNS, (chains.maturity, fitted_sd, scale, coefficients), strict=True)
    return {
        **{name: _split_by_day(values[is_kept], kept_counts) for name, values in expiry_arrays},
        "expiries_left_out": np.diff(chains.day_offsets) - kept_counts,
        "calendar_arbitrage": np.maximum.reduceat(calendar_arbitrage, day_starts),
        "penalty": np.add.reduceat(np.where(is_kept, penalty, 0), day_starts),
        "converged": (kept_counts > 0) & np.logical_and.reduceat((steps > 0) | ~is_kept, day_starts),
        "bounds_hit": np.zeros_like(kept_counts),
        "evaluations": np.add.reduceat(np.abs(steps), day_starts),
        "failure": np.array(failure),
    }


@cache
def _build_roughness_matrix() -> FloatArray:
    """Build the penalty matrix. Tail weights are larger, so that minimum-tick quotes cause no spurious mode."""
    matrix = np.zeros((len(BASIS_CENTRES), len(BASIS_CENTRES)))
    for order, weight in DIFFERENCE_WEIGHTS.items():
        differences = np.diff(np.eye(len(BASIS_CENTRES)), order, axis=0)
        row_weights = weight * np.cosh((BASIS_CENTRES[order:] + BASIS_CENTRES[:-order]) / 2)
        matrix += np.einsum("ki,k,kj->ij", differences, row_weights, differences)
    return matrix


def _compute_prior_coefficients(chains: OptionChains, sd: FloatArray) -> FloatArray:
    """Compute the (expiry, basis) coefficients of a generalised hyperbolic prior, which governs unquoted regions.

    Each tail is exponential, at half the decay rate of the prices between the forward and that side's outermost quote.
    """
    scale, outermost_quotes = SCALE_IN_SDS * sd, {-1: chains.expiry_offsets[:-1], 1: chains.expiry_offsets[1:] - 1}
    prior = -2.5 * np.log(np.cosh(BASIS_CENTRES))
    for side, rows in outermost_quotes.items():
        distance = np.maximum(side * chains.log_strike[rows] / scale, 0)
        floored_time_value = np.maximum(chains.time_value[rows], chains.half_spread[rows])
        atm_time_value = sd / np.sqrt(2 * np.pi)
        log_decay = np.log(atm_time_value / floored_time_value)
        # A pseudo-observation (distance 0.5, rate 2) determines the rate on a side with few or no quotes.
        rate = (np.where(distance > 0, np.maximum(log_decay, 0), 0) + 1) / (distance + 0.5)
        extra_rate = scale if side > 0 else 0  # keeps the forward finite
        prior = prior - (np.maximum(rate / 2, 0.2) + extra_rate)[:, None] * np.exp(side * BASIS_CENTRES) / 2
    return np.asarray(prior)


def _find_failure_reasons(
    chains: OptionChains, splines: SplineDensities, prices: FloatArray, sd: FloatArray, distance: FloatArray
) -> np.ndarray:
    """Return the first check that each expiry's fit fails, or "". A comparison with NaN is a failure."""
    quote_counts = np.diff(chains.expiry_offsets)
    excess_error = np.maximum(np.abs(prices - chains.time_value) - chains.half_spread, 0)
    rmse = np.sqrt(np.add.reduceat(excess_error**2, chains.expiry_offsets[:-1]) / quote_counts)
    lower_cdf, upper_cdf = splines.cdf(splines.scale[:, None] * [-TAIL_THRESHOLD, TAIL_THRESHOLD]).T
    checks = {
        f"has under {MIN_EXPIRY_QUOTES} quotes": quote_counts >= MIN_EXPIRY_QUOTES,
        "has no quote near the forward": distance <= MAX_NEAREST_QUOTE_DISTANCE,
        "has prices that no smooth density comes near": rmse <= MAX_EXCESS_RMSE * compute_black_time_value(0 * sd, sd),
        "needs mass far beyond its strikes": lower_cdf + 1 - upper_cdf <= MAX_TAIL_MASS,
    }
    return np.select([~passed for passed in checks.values()], list(checks), "")


def _split_by_day(values: FloatArray, expiry_counts: IntArray) -> np.ndarray:
    """Split per-expiry rows into an object array with one flat array per day."""
    flat, offsets = values.ravel(), np.append(0, np.cumsum(expiry_counts)) * math.prod(values.shape[1:])
    return np.fromiter((flat[start:end] for start, end in pairwise(offsets.tolist())), dtype=object)
