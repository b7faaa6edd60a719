"""Integrals of a distribution times a weight function that is constant outside a uniform grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oilkernel.core.validation import FloatArray, IntArray

GREGORY_END_WEIGHTS = (3 / 8, 7 / 6, 23 / 24)  # fourth-order end corrections to the trapezoid rule


@dataclass(frozen=True)
class UniformGridDistribution:
    """One distribution per row, on evenly spaced nodes. Weights are extrapolated as constants beyond the end nodes."""

    spacing: float
    density: FloatArray
    """Shape (row, node)."""
    tail_masses: FloatArray
    """Shape (row, 2): the probability below the first node and above the last."""

    def __getitem__(self, rows: IntArray) -> UniformGridDistribution:
        return UniformGridDistribution(self.spacing, self.density[rows], self.tail_masses[rows])

    @cached_property
    def masses(self) -> FloatArray:
        """The probability masses (row, node), which sum to one. The end nodes include the tail masses."""
        masses = self.density * self.spacing
        masses[:, :3] *= GREGORY_END_WEIGHTS
        masses[:, -3:] *= GREGORY_END_WEIGHTS[::-1]
        masses[:, [0, -1]] += self.tail_masses
        return np.asarray(masses / masses.sum(axis=1, keepdims=True))

    def normalize_weights(self, log_weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the weights (row, node) divided by their mean, and the log of that mean (row, 1)."""
        max_log_weight = log_weights.max(axis=1, keepdims=True)
        weights = np.exp(log_weights - max_log_weight)
        mean = (weights * self.masses).sum(axis=1, keepdims=True)
        return weights / mean, np.log(mean) + max_log_weight

    def compute_weighted_masses(self, log_weights: FloatArray) -> FloatArray:
        """Return the probability masses (row, node) of the weighted distribution."""
        return self.normalize_weights(log_weights)[0] * self.masses

    def compute_weighted_cdf(self, weights: FloatArray, position: FloatArray, cdf: FloatArray) -> FloatArray:
        """Return the weighted CDF at points `position` cells from the first node, whose unweighted CDF is `cdf`."""
        slope, last_index = weights * (self.density * self.spacing), self.density.shape[1] - 1
        # The trapezoid rule minus its leading error term. At the last node this equals Gregory's rule.
        curvature = np.gradient(slope, axis=1, edge_order=2)
        cumulative = np.cumsum(slope, axis=1) - (slope + slope[:, :1]) / 2 - (curvature - curvature[:, :1]) / 12
        cumulative += weights[:, :1] * self.tail_masses[:, :1]

        cell = np.clip(position, 0, last_index - 1).astype(np.intp)
        t = np.clip(position - cell, 0, 1)
        start, end, start_slope, end_slope = (
            np.take_along_axis(values, cell + offset, axis=1) for values in (cumulative, slope) for offset in (0, 1)
        )
        hermite = start + (end - start) * t * t * (3 - 2 * t) + t * (1 - t) * ((1 - t) * start_slope - t * end_slope)
        total = cumulative[:, -1:] + weights[:, -1:] * self.tail_masses[:, 1:]
        tail_cdf = np.where(position <= 0, weights[:, :1] * cdf, total - weights[:, -1:] * (1 - cdf))
        is_interior = (position > 0) & (position < last_index)
        return np.asarray(np.clip(np.where(is_interior, hermite, tail_cdf) / total, 0, 1))
