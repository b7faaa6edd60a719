"""Recomputes the test of H2 from the stored scores: exactly with its seed, and approximately with reference code."""

from itertools import combinations

import numpy as np
from scipy.stats import norm

from oilkernel.core.validation import FloatArray
from oilkernel.density.pricing_kernel.monotonicity import SCALE_SAMPLE_COUNT, run_monotonicity_test
from oilkernel.density.pricing_kernel.overlap import OverlappingScores
from oilkernel.density.training_sample import TrainingSample
from oilkernel.verification.context import CheckSkippedError, VerificationContext, check_tolerance

_PROBABILITIES = (0, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.98, 1)
_REFERENCE_SAMPLE_COUNT = 500


def check_monotonicity_test(context: VerificationContext) -> str:
    """Check each horizon's multiscale statistic, p-value and power."""
    exact_errors, simulation_errors = {}, {}
    for horizon in context.horizons:
        path = f"data/shape_{horizon}.parquet"
        stored, settings = context.load_output(path).iloc[0], context.get_job_settings(path)
        if "persistent_share" not in stored:
            raise CheckSkippedError("an earlier release computed the monotonicity test, with another statistic")
        scores = context.load_output(f"data/scores_{horizon}.parquet")
        training_sample = TrainingSample.from_scores(scores, settings.pool).use_full_sample()
        sample = OverlappingScores.from_training_sample(training_sample)
        test = run_monotonicity_test(sample, settings.shape.replications, settings.seed)
        power = {f"power_{name}": rate for name, rate in test.estimate_power(settings.inference.level).items()}
        for name, value in {**test.to_frame().iloc[0], **power}.items():
            exact_errors[f"{name} in {path}"] = stored[name] - value

        statistic, draws = _simulate_reference_test(sample, test.persistent_share)
        statistic_se = max(abs(statistic), 1) * np.sqrt(1 / SCALE_SAMPLE_COUNT + 1 / len(draws))
        simulation_errors[f"the statistic at {horizon} days"] = (test.statistic - statistic) / statistic_se
        # The reference statistic and its draws share their standard deviations, so that error largely cancels.
        p_value_se = 0.5 * np.sqrt(1 / len(test.draws) + 1 / len(draws))
        p_value = np.mean(draws >= statistic)
        simulation_errors[f"the p-value at {horizon} days"] = (test.p_value - p_value) / p_value_se
    check_tolerance(exact_errors, 1e-9, "")
    summary = f"{len(exact_errors)} values are reproduced, and match an independent simulation in its standard errors"
    return check_tolerance(simulation_errors, 5, summary)


def _simulate_reference_test(sample: OverlappingScores, persistent_share: float) -> tuple[float, FloatArray]:
    """Return the multiscale statistic, and its draws under a flat pricing kernel with AR(1) errors."""
    generator = np.random.default_rng(0)
    shocks, errors = generator.standard_normal((2, sample.stop.max(), _REFERENCE_SAMPLE_COUNT))
    for day in range(1, len(errors)):
        errors[day] = 0.99 * errors[day - 1] + np.sqrt(1 - 0.99**2) * errors[day]
    windows = zip(sample.first, sample.stop, strict=True)
    sums = np.array([shocks[first:stop].sum(axis=0) / np.sqrt(stop - first) for first, stop in windows])
    null_scores = np.sqrt(1 - persistent_share) * sums + np.sqrt(persistent_share) * errors[sample.first]
    scores = np.column_stack([sample.values, null_scores])
    cdf = {probability: (scores < norm.ppf(probability)).mean(axis=0) for probability in _PROBABILITIES}
    gaps = np.array(
        [cdf[b] - cdf[a] - (cdf[c] - cdf[a]) * (b - a) / (c - a) for a, b, c in combinations(_PROBABILITIES, 3)]
    )
    statistics = (gaps / gaps[:, 1:].std(axis=1, keepdims=True)).max(axis=0)
    return float(statistics[0]), statistics[1:]
