"""Forecast errors that persist beyond the outcomes' overlap: a bound on their variance, and null samples with them."""

from collections.abc import Iterator

import numpy as np

from oilkernel._ext import shape
from oilkernel.core.validation import FloatArray
from oilkernel.density.pricing_kernel.overlap import OverlappingScores

PERSISTENCE = 0.99  # the errors' daily autocorrelation: a half-life of 69 trading days
MAX_PERSISTENT_SHARE = 0.5
MARGIN = 0.5  # standard errors
MIN_LAG_COUNT, LAGS_PER_SPAN = 60, 3


def estimate_persistent_share(sample: OverlappingScores) -> float:
    """Return an upper bound on the share of the scores' variance that is an AR(1) error with `PERSISTENCE`.

    It is the method-of-moments estimate from the mean autocorrelation at lags beyond the overlap, raised by `MARGIN`
    standard errors. Without that margin, a test would over-reject in the samples that understate the persistence.
    """
    day_count, span = int(sample.first.max()) + 1, int(np.ceil(sample.span))
    lags = np.arange(span, min(span + max(MIN_LAG_COUNT, LAGS_PER_SPAN * span), day_count))
    deviations = sample.values - sample.values.mean()
    product_sum, pair_count = (
        sum(by_day[:-lag] @ by_day[lag:] for lag in lags)
        for by_day in (np.bincount(sample.first, weights) for weights in (deviations, np.ones(len(deviations))))
    )
    if pair_count < 0.5 or not deviations.any():
        return 0.0
    days_per_independent_score = max(sample.span, day_count / len(deviations))
    se = days_per_independent_score / np.sqrt(day_count * len(lags))
    autocorrelation = product_sum / pair_count / deviations.var() + MARGIN * se
    # Subtracting the sample mean lowers each autocovariance by that mean's variance, which depends on the share.
    all_lags = np.arange(1, day_count)
    persistent_mean_variance = (1 + 2 * np.sum((1 - all_lags / day_count) * PERSISTENCE**all_lags)) / day_count
    overlap_mean_variance = days_per_independent_score / day_count
    excess = autocorrelation + overlap_mean_variance * (1 - autocorrelation)
    slope = np.mean(PERSISTENCE**lags) - (persistent_mean_variance - overlap_mean_variance) * (1 - autocorrelation)
    return float(np.clip(excess / slope, 0, MAX_PERSISTENT_SHARE)) if slope > 0 else MAX_PERSISTENT_SHARE


def simulate_persistent_null_batches(
    sample: OverlappingScores, persistent_share: float, replications: int, seed: int
) -> Iterator[FloatArray]:
    """Yield batches (sample, score) of standard normal scores with the windows of `sample` and persistent errors."""
    generator, days = np.random.default_rng([seed, 1]), np.ascontiguousarray(sample.first, dtype=np.intp)
    for batch in sample.simulate_null_batches(replications, seed):
        shocks = generator.standard_normal((len(batch), days.max() + 1))
        shape.mix_persistent_errors(shocks, PERSISTENCE, persistent_share, days, batch)
        yield batch
