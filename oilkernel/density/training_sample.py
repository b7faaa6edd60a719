"""The expanding sample of realized outcomes to which each day's calibration is fitted."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from oilkernel.core.validation import FloatArray, IntArray
from oilkernel.density.options import TrainingSampleOptions


def select_nonoverlapping_indices(dates: ArrayLike, end_dates: ArrayLike) -> IntArray:
    """Return indices from 0, each that of the first date on or after the previous selection's end date."""
    return list_nonoverlapping_indices(dates, end_dates, 1)[0]


def list_nonoverlapping_indices(dates: ArrayLike, end_dates: ArrayLike, offset_count: int) -> list[IntArray]:
    """Return `select_nonoverlapping_indices` starting from each index below `offset_count`."""
    next_indices = np.searchsorted(np.asarray(dates), np.asarray(end_dates)).tolist()
    selections: list[IntArray] = []
    for offset in range(offset_count):
        selected, index = [], offset
        while index < len(next_indices):
            selected.append(index)
            index = next_indices[index]
        selections.append(np.array(selected, dtype=np.intp))
    return selections


@dataclass(frozen=True)
class TrainingSample:
    """An expanding window: row d of the scores frame is fitted to the first `size[d]` observations."""

    observations: pd.DataFrame
    """The eligible rows of the scores frame in date order, indexed by their position in that frame."""
    size: IntArray
    """Shape (day,). Zero during the burn-in."""
    options: TrainingSampleOptions

    @classmethod
    def from_scores(cls, scores: pd.DataFrame, options: TrainingSampleOptions) -> TrainingSample:
        """Select the observations and each day's sample size from a scores frame."""
        observations = scores.reset_index(drop=True).dropna(subset="score")
        dates = scores["date"].to_numpy()
        after_burn_in = np.searchsorted(observations["finishes"].to_numpy(), dates, "right") >= options.min_scores
        if options.members == "non_overlapping":
            observations = observations.iloc[
                select_nonoverlapping_indices(observations["date"], observations["finishes"])
            ]
        realized_counts = np.searchsorted(observations["finishes"].to_numpy(), dates, "right")
        size = len(observations) if options.members == "full_sample" else realized_counts
        return cls(observations, np.where(after_burn_in & (realized_counts > 1), size, 0), options)

    @property
    def scores(self) -> FloatArray:
        """The normal score of each observation."""
        return np.ascontiguousarray(self.observations["score"], dtype=np.float64)

    def select_day(self, day: int) -> TrainingSample:
        """Return the sample of the day with index `day`, reindexed as day 0."""
        return replace(self, size=self.size[[day]])

    def use_full_sample(self) -> TrainingSample:
        """Return a single-day sample that contains every observation."""
        return replace(self, size=np.array([len(self.observations)]))

    def compute_expanding_means(self, values: FloatArray) -> FloatArray:
        """Average `values` (observation, column) over each day's observations. NaN during the burn-in."""
        means = np.cumsum(values, axis=0) / np.arange(1, len(values) + 1)[:, None]
        return np.concatenate([np.full((1, values.shape[1]), np.nan), means])[self.size]
