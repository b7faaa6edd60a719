"""The multiscale statistic: the largest standardized concavity of the PITs' CDF, over triples of probabilities."""

from itertools import combinations

import numpy as np
from scipy.special import ndtri

from oilkernel._ext import physical
from oilkernel.core.validation import FloatArray

PROBABILITIES = np.array([0, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.98, 1])
SCORE_EDGES = ndtri(PROBABILITIES)
_LOW, _MIDDLE, _HIGH = np.array(list(combinations(range(len(PROBABILITIES)), 3))).T
_CHORD_WEIGHTS = (PROBABILITIES[_MIDDLE] - PROBABILITIES[_LOW]) / (PROBABILITIES[_HIGH] - PROBABILITIES[_LOW])


def compute_chord_gaps(scores: FloatArray) -> FloatArray:
    """Return (sample, triple): the empirical CDF at a triple's middle point, minus the chord between its outer points.

    Each row of `scores` is a sample. A gap is positive only where the CDF is not convex.
    """
    counts = np.empty((len(scores), len(SCORE_EDGES)))
    physical.count_scores_below(np.ascontiguousarray(scores), SCORE_EDGES, counts)
    cdf = counts / scores.shape[1]
    return np.asarray(cdf[:, _MIDDLE] - cdf[:, _LOW] - _CHORD_WEIGHTS * (cdf[:, _HIGH] - cdf[:, _LOW]))


def compute_multiscale_statistics(scores: FloatArray, gap_sd: FloatArray) -> FloatArray:
    """Return each row's largest chord gap, in units of that gap's null standard deviation `gap_sd`."""
    return np.asarray((compute_chord_gaps(scores) / gap_sd).max(axis=1))
