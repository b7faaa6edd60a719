"""Trials of the pricing kernel's monotonicity test, confidence bands and regime test."""

import numpy as np

from oilkernel.density.pricing_kernel.estimation import estimate_kernel
from oilkernel.density.pricing_kernel.monotonicity import ALTERNATIVES, monotonicity_test, run_distance_test
from oilkernel.density.pricing_kernel.overlap import OverlappingScores
from oilkernel.density.pricing_kernel.regimes import is_high_volatility, run_regime_test
from oilkernel.studies.monte_carlo.design import (
    DAY_COUNT,
    OVERLAP,
    TrialOutcomes,
    apply_ar1_filter,
    compute_overlapping_sums,
    is_significant,
)

BURN_IN_DAYS = 500


def run_monotonicity_trial(generator: np.random.Generator, replications: int) -> TrialOutcomes:
    """Run the monotonicity test, and measure the coverage of the pricing kernel's bands."""
    sample_seed, test_seed = generator.integers(2**31, size=2).tolist()
    z = next(OverlappingScores.from_array(np.zeros(DAY_COUNT), OVERLAP).simulate_null_samples(1, sample_seed))
    # The burn-in is discarded, so that the errors start in their stationary distribution.
    errors = apply_ar1_filter(generator.standard_normal(DAY_COUNT + BURN_IN_DAYS), 0.99)[BURN_IN_DAYS:]
    for scores, truth, measure in [
        (z, "flat kernel", "size"),
        (np.sqrt(0.9) * z + np.sqrt(0.1) * errors, "flat kernel, persistent errors", "size"),
        (z + 0.2, "falling kernel", "size"),
        (0.65 * z, "scores with SD 0.65", "power"),
        (ALTERNATIVES["u"](z), "scores with mean 0.1 and SD 0.85", "power"),
        (ALTERNATIVES["inverted_u"](z), "scores with SD 1.15", "power"),
        (ALTERNATIVES["w"](z), "W-shaped kernel", "power"),
    ]:
        test = monotonicity_test(scores, OVERLAP, test_seed, replications=replications)
        yield "Monotonicity test", truth, measure, is_significant(test.p_value)
        p_value = run_distance_test(OverlappingScores.from_array(scores, OVERLAP), replications, test_seed)
        yield "Convex-minorant test, not used", truth, measure, is_significant(p_value)
    estimate = estimate_kernel(z, OVERLAP, test_seed, replications=replications)
    pointwise, uniform = ((lower <= 1) & (upper >= 1) for lower, upper in (estimate.pointwise, estimate.uniform))
    yield "Kernel band, pointwise", "flat kernel", "coverage", pointwise.mean()
    yield "Kernel band, uniform", "flat kernel", "coverage", uniform.all()
    yield "Seeing a W in the kernel", "flat kernel", "size", estimate.shape == "W"


def run_regime_trial(generator: np.random.Generator, replications: int) -> TrialOutcomes:
    """Run the test of equal pricing kernels in the low- and high-volatility regimes."""
    return_shocks, volatility_shocks = generator.standard_normal((2, DAY_COUNT + OVERLAP))
    # Volatility is persistent and rises after negative returns. It is independent of the shocks of that day's outcome.
    regime_mask = is_high_volatility(apply_ar1_filter(0.8 * volatility_shocks - 0.6 * return_shocks, 0.985)[:DAY_COUNT])
    z = compute_overlapping_sums(return_shocks[1:])
    for scores, truth, measure in [
        (z, "one flat kernel", "size"),
        (0.1 + 0.85 * z, "one U-shaped kernel", "size"),
        (np.where(regime_mask, 0.7 * z, z), "scores with SD 0.7 on wild days", "power"),
        (np.where(regime_mask, z + 0.4, z), "scores 0.4 higher on wild days", "power"),
    ]:
        test = run_regime_test(scores, regime_mask, OVERLAP)
        yield "Calm against wild kernel", truth, measure, is_significant(test.p_value)
