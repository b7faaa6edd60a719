"""Sample sizes, types and data-generating processes that the trial families share."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.signal import lfilter

from oilkernel.core.specification import SIGNIFICANCE_LEVEL
from oilkernel.core.validation import FloatArray

DAY_COUNT, FORECAST_COUNT, OVERLAP = 3150, 136, 21
FORECAST_DAY_COUNT = FORECAST_COUNT * OVERLAP

type TrialOutcomes = Iterator[tuple[str, str, str, float]]
"""The procedure, the true model, the measure (size, power or coverage), and its indicator or mean in one sample."""
type TrialFunction = Callable[[np.random.Generator, int], TrialOutcomes]
"""A function of a generator and the number of bootstrap replications, which simulates and tests one sample."""


def is_significant(p_value: float) -> bool:
    """Return whether `p_value` rejects at the paper's significance level."""
    return p_value <= SIGNIFICANCE_LEVEL


def apply_ar1_filter(shocks: FloatArray, persistence: float) -> FloatArray:
    """Return an AR(1) process along axis 0, scaled to the variance of `shocks`."""
    return np.asarray(lfilter([np.sqrt(1 - persistence**2)], [1, -persistence], shocks, axis=0))


def compute_overlapping_sums(shocks: FloatArray) -> FloatArray:
    """Return the rolling sums of OVERLAP shocks, scaled to the variance of `shocks`."""
    return np.convolve(shocks, np.ones(OVERLAP) / np.sqrt(OVERLAP), "valid")
