"""Tests of the monotonicity test."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.spatial import ConvexHull
from scipy.stats import norm

from oilkernel import InputError, monotonicity_test
from oilkernel.density.pricing_kernel.monotonicity import ALTERNATIVES, compute_convexity_distance
from oilkernel.density.pricing_kernel.multiscale import compute_chord_gaps
from oilkernel.density.pricing_kernel.overlap import OverlappingScores
from oilkernel.density.pricing_kernel.persistence import estimate_persistent_share, simulate_persistent_null_batches
from tests.density.factories import simulate_null_scores


def test_convexity_distance_matches_convex_hull():
    z = 0.7 * simulate_null_scores(0)
    u = np.concatenate([[0], np.sort(norm.cdf(z)), [1]])
    share = np.minimum(np.arange(len(u)), len(z)) / len(z)
    vertices = np.sort(ConvexHull([*zip(u, share, strict=True), (0, 2), (1, 2)]).vertices)[:-2]
    assert compute_convexity_distance(z) == pytest.approx(
        (share - np.interp(u, u[vertices], share[vertices])).max(), abs=2e-3
    )


def simulate_persistent_scores(seed, share, size=2640, overlap=21):
    shocks = np.random.default_rng([seed, 1]).normal(size=size + 500)
    errors = lfilter([np.sqrt(1 - 0.99**2)], [1, -0.99], shocks)[500:]
    return np.sqrt(1 - share) * simulate_null_scores(seed, size, overlap) + np.sqrt(share) * errors


def test_persistent_null_samples_have_the_modelled_covariance():
    first = np.array([0, 1, 2, 40, 41, 100])
    sample = OverlappingScores(np.zeros(len(first)), first, first + 4)
    scores = np.concatenate(list(simulate_persistent_null_batches(sample, 0.3, 10_000, 0)))
    lags = np.abs(np.subtract.outer(first, first))
    np.testing.assert_allclose(np.cov(scores.T), 0.7 * np.maximum(1 - lags / 4, 0) + 0.3 * 0.99**lags, atol=0.05)


def test_chord_gaps_have_the_sign_of_the_cdfs_concavity():
    u = (np.arange(100_000) + 0.5) / 100_000
    convex, uniform, concave = compute_chord_gaps(norm.ppf([np.sqrt(u), u, 1 - np.sqrt(1 - u)]))
    # The CDF u^2 lies (b - a)(c - b) below its chord, which is 1/4 at most.
    assert (convex.min(), concave.max(), np.abs(uniform).max()) == pytest.approx((-0.25, 0.25, 0), abs=1e-4)
    assert convex.max() < 0 < concave.min()


@pytest.mark.parametrize("share", [0, 0.1, 0.3])
def test_persistent_share_is_recovered_from_long_sample(share):
    sample = OverlappingScores.from_array(simulate_persistent_scores(0, share, size=200_000), 21)
    assert estimate_persistent_share(sample) == pytest.approx(share, abs=0.04)


@pytest.mark.slow
def test_size_is_controlled_under_strongly_persistent_errors():
    # With a null that has only the overlap, this rejection rate is over 30%.
    samples = (simulate_persistent_scores(seed, 0.3, size=1000, overlap=3) for seed in range(80))
    assert np.mean([monotonicity_test(z, 3, replications=39).p_value <= 0.05 for z in samples]) < 0.15


@pytest.mark.slow
def test_rejects_only_nonmonotone_kernels():
    z = simulate_null_scores(1)
    deep_u, w, decreasing = (
        monotonicity_test(scores, replications=99).p_value for scores in (0.65 * z, ALTERNATIVES["w"](z), z + 0.3)
    )
    assert max(deep_u, w) <= 0.05 < decreasing


@pytest.mark.slow
def test_power_increases_with_sample_size_and_level():
    short, long = (monotonicity_test(simulate_null_scores(0, size), replications=199) for size in (500, 8000))
    for name, power in short.estimate_power().items():
        assert power < min(long.estimate_power()[name], short.estimate_power(0.2)[name])
    assert long.estimate_power()["w"] > 0.95
    assert max(long.estimate_power(0.001).values()) == 0  # below the smallest p-value of 199 replications


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (simulate_null_scores(0, 50), "too few"),
        (norm.cdf(simulate_null_scores(0)), "normal scores"),
        ([np.nan] * 200, "finite"),
    ],
)
def test_monotonicity_test_rejects_invalid_scores(scores, message):
    with pytest.raises(InputError, match=message):
        monotonicity_test(scores)
