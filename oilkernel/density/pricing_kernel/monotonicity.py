"""A test that the pricing kernel is non-increasing in the return, which holds exactly if the PITs' CDF is convex."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri

from oilkernel._ext import shape
from oilkernel.core.result import Result, format_simulated_suffix, is_simulated
from oilkernel.core.specification import SIGNIFICANCE_LEVEL
from oilkernel.core.validation import FloatArray, check_integer
from oilkernel.density.options import KernelShapeOptions
from oilkernel.density.pricing_kernel.estimation import to_overlapping_scores
from oilkernel.density.pricing_kernel.multiscale import compute_chord_gaps, compute_multiscale_statistics
from oilkernel.density.pricing_kernel.overlap import OverlappingScores
from oilkernel.density.pricing_kernel.persistence import estimate_persistent_share, simulate_persistent_null_batches
from oilkernel.density.sources import DensitySource

CELL_COUNT = 1000
CELL_EDGES = ndtri(np.arange(1, CELL_COUNT + 1) / CELL_COUNT)
SCALE_SAMPLE_COUNT, POWER_SAMPLE_COUNT = 400, 400
ALTERNATIVES: frozendict[str, Callable[[FloatArray], FloatArray]] = frozendict(
    u=lambda z: 0.1 + 0.85 * z,
    inverted_u=lambda z: 1.15 * z,
    w=lambda z: 0.93 * z - 0.12 * np.sin(2.6 * z),
)
"""By the pricing kernel's shape, increasing functions from flat-kernel scores to that kernel's scores."""


@dataclass(frozen=True)
class _NullModel:
    """Flat-kernel scores with the windows of `sample`, and persistent errors."""

    sample: OverlappingScores
    persistent_share: float
    seed: int

    def simulate(self, replications: int, stream: int) -> Iterator[FloatArray]:
        """Yield batches (sample, score). Each `stream` is independent of the others."""
        seed = int(np.random.SeedSequence([self.seed, stream]).generate_state(1)[0])
        return simulate_persistent_null_batches(self.sample, self.persistent_share, replications, seed)


@dataclass(frozen=True, repr=False, eq=False)
class MonotonicityTest(Result):
    """The monotonicity statistic and its simulated null distribution."""

    statistic: float
    draws: FloatArray
    """The statistic in samples with a flat pricing kernel, the least favourable case of the null."""
    _null: _NullModel
    _gap_sd: FloatArray
    simulated: bool = False

    @property
    def persistent_share(self) -> float:
        """The share of the null samples' variance that is a persistent forecast error."""
        return self._null.persistent_share

    @property
    def distance(self) -> float:
        """The maximum distance between the PITs' CDF and its greatest convex minorant, a probability."""
        return compute_convexity_distance(self._null.sample.values)

    def estimate_power(self, level: float = SIGNIFICANCE_LEVEL) -> dict[str, float]:
        """Return the rejection rate at `level` under each of `ALTERNATIVES`, for this sample's windows and errors."""
        rejection_counts = dict.fromkeys(ALTERNATIVES, 0)
        for batch in self._null.simulate(POWER_SAMPLE_COUNT, 2):
            for name, transform in ALTERNATIVES.items():
                statistics = compute_multiscale_statistics(transform(batch), self._gap_sd)
                rejection_counts[name] += int((_compute_p_values(statistics, self.draws) <= level).sum())
        return {name: count / POWER_SAMPLE_COUNT for name, count in rejection_counts.items()}

    @property
    def p_value(self) -> float:
        """The Monte Carlo p-value."""
        return float(_compute_p_values(np.array([self.statistic]), self.draws)[0])

    @property
    def title(self) -> str:
        suffix = format_simulated_suffix(self.simulated)
        return f"Monotonicity test{suffix}. Null: the pricing kernel is non-increasing in the return"

    def to_frame(self) -> pd.DataFrame:
        """Return one row with statistic, p_value, replications, persistent_share and distance."""
        row = {"statistic": self.statistic, "p_value": self.p_value, "replications": len(self.draws)}
        return pd.DataFrame([row | {"persistent_share": self.persistent_share, "distance": self.distance}])


def compute_convexity_distance(scores: FloatArray) -> float:
    """Return the maximum distance between the PITs' empirical CDF and its greatest convex minorant."""
    return float(compute_convexity_distances(np.sort(scores)[None])[0])


def compute_convexity_distances(sorted_scores: FloatArray) -> FloatArray:
    """Return `compute_convexity_distance` for each row, which must be sorted in ascending order."""
    out = np.empty(len(sorted_scores))
    shape.compute_convex_minorant_distances(
        sorted_scores, CELL_EDGES, np.empty(CELL_COUNT + 1), np.empty(CELL_COUNT + 1, np.intp), out
    )
    return out


def monotonicity_test(
    scores: ArrayLike | DensitySource,
    overlap: int | ArrayLike | None = None,
    seed: int = 0,
    *,
    replications: int = KernelShapeOptions().replications,
) -> MonotonicityTest:
    """Test the null that the pricing kernel is non-increasing in the return.

    That holds exactly if the PITs' CDF is convex (Beare and Schmidt 2016). The statistic is the largest standardized
    excess of the CDF over a chord, among 286 triples of points. Its null distribution is simulated from standard
    normal scores that overlap as these do, and have forecast errors as persistent as these may have. Not rejecting is
    weak evidence: overlapping scores carry little information.

    Parameters
    ----------
    scores, overlap, seed
        As for `estimate_kernel`.
    replications : int
        The number of flat-kernel samples.

    Returns
    -------
    MonotonicityTest
        The `statistic`, in standard deviations, its `p_value`, and its `draws` under a flat kernel. Also the null's
        `persistent_share`, Beare and Schmidt's `distance`, and `estimate_power(level)`.

    References
    ----------
    Beare and Schmidt (2016), "An empirical test of pricing kernel monotonicity", Journal of Applied Econometrics 31,
    338-356.

    Examples
    --------
    >>> import numpy as np, oilkernel
    >>> scores = np.random.default_rng(0).standard_normal(2000)
    >>> bool(oilkernel.monotonicity_test(0.7 * scores, overlap=1).p_value < 0.05)
    True
    """
    test = run_monotonicity_test(to_overlapping_scores(scores, overlap), replications, seed)
    return replace(test, simulated=is_simulated(scores))


def run_monotonicity_test(sample: OverlappingScores, replications: int, seed: int) -> MonotonicityTest:
    """Compute the multiscale statistic of `sample`, and simulate its null distribution with persistent errors."""
    persistent_share = estimate_persistent_share(sample)
    # Separate samples give the standard deviations, so that the observed statistic is exchangeable with its draws.
    null = _NullModel(sample, persistent_share, check_integer(seed, "seed", 0))
    gap_sd = np.concatenate([compute_chord_gaps(batch) for batch in null.simulate(SCALE_SAMPLE_COUNT, 0)]).std(axis=0)
    draws = [compute_multiscale_statistics(batch, gap_sd) for batch in null.simulate(replications, 1)]
    (statistic,) = compute_multiscale_statistics(sample.values[None], gap_sd)
    return MonotonicityTest(float(statistic), np.concatenate(draws), null, gap_sd)


def run_distance_test(sample: OverlappingScores, replications: int, seed: int) -> float:
    """Return the p-value of `compute_convexity_distance`, under a null with overlap but no persistent errors."""
    draws = [compute_convexity_distances(batch) for batch in sample.simulate_sorted_null_batches(replications, seed)]
    return float(_compute_p_values(np.array([compute_convexity_distance(sample.values)]), np.concatenate(draws))[0])


def _compute_p_values(statistics: FloatArray, draws: FloatArray) -> FloatArray:
    return np.asarray((1 + len(draws) - np.sort(draws).searchsorted(statistics)) / (1 + len(draws)))
