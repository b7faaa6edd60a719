"""Overlapping normal scores: their windows, null samples with the same overlap, and the long-run covariance."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from oilkernel._ext import shape
from oilkernel.core.errors import InputError, ShortSampleError
from oilkernel.core.validation import BoolArray, FloatArray, IntArray, check_finite_array, check_integer, sort_by_date
from oilkernel.density.training_sample import TrainingSample

MIN_SPAN_COUNT = 5
SPANS_PER_COSINE = 4
BATCH_SIZE = 100_000  # scores; a batch fits in the CPU cache


@dataclass(frozen=True)
class OverlappingScores:
    """Normal scores, where score i depends on the daily shocks `first[i]` to `stop[i] - 1`."""

    values: FloatArray
    first: IntArray
    stop: IntArray

    @classmethod
    def from_array(cls, scores: ArrayLike, overlap: int | ArrayLike) -> OverlappingScores:
        """Validate `scores` and `overlap`: a window length in days, or half-open windows of shape (score, 2)."""
        scores, overlap = sort_by_date(scores, overlap, name="scores and overlap")
        values = check_finite_array(scores, "scores")
        if np.ndim(overlap) == 0:
            windows = np.add.outer(np.arange(values.size), [0, check_integer(overlap, "overlap", 1)])
        else:
            windows = check_finite_array(overlap, "overlap").astype(np.intp)
        if values.ndim != 1 or windows.shape != (len(values), 2) or (windows[:, 1] <= windows[:, 0]).any():
            raise InputError("scores must be one-dimensional, and overlap an integer or one increasing pair per score")
        if not len(values) or len(values) < MIN_SPAN_COUNT * np.diff(windows).mean():
            raise ShortSampleError(f"{len(values)} scores are too few to cover {MIN_SPAN_COUNT} times their overlap")
        if 0 <= values.min() < values.max() <= 1 and len(values) >= 30:
            raise InputError("all scores are in [0, 1], like probabilities. Pass normal scores: norm.ppf(u).")
        return cls(values, *(windows - windows.min()).T)

    @classmethod
    def from_training_sample(cls, sample: TrainingSample) -> OverlappingScores:
        """Take the scores and windows of every observation in `sample`."""
        if sample.options.members == "non_overlapping":
            return cls.from_array(sample.scores, 1)
        first = sample.observations["position"]
        return cls.from_array(sample.scores, np.column_stack([first, first + sample.observations["closes"]]))

    def select_rows(self, mask: BoolArray) -> OverlappingScores:
        """Return the scores where `mask` is true."""
        return OverlappingScores(self.values[mask], self.first[mask], self.stop[mask])

    @property
    def span(self) -> float:
        """The mean window length, in trading days."""
        return float(np.mean(self.stop - self.first))

    def simulate_null_samples(self, replications: int, seed: int) -> Iterator[FloatArray]:
        """Yield samples of standard normal scores with these windows, as under a flat pricing kernel."""
        for batch in self.simulate_null_batches(replications, seed):
            yield from batch

    def simulate_sorted_null_batches(self, replications: int, seed: int) -> Iterator[FloatArray]:
        """Yield the samples of `simulate_null_samples` in batches (sample, score), with each row sorted."""
        for batch in self.simulate_null_batches(replications, seed):
            batch.sort(axis=1)
            yield batch

    def simulate_null_batches(self, replications: int, seed: int) -> Iterator[FloatArray]:
        """Yield the samples of `simulate_null_samples` in batches (sample, score)."""
        generator = np.random.default_rng(check_integer(seed, "seed", 0))
        day_count, sd = int(self.stop.max()) + 1, np.sqrt(self.stop - self.first)
        first, stop = np.array([self.first, self.stop], dtype=np.intp)
        samples_per_batch = max(BATCH_SIZE // day_count, 1)
        for start in range(0, check_integer(replications, "replications", 1), samples_per_batch):
            batch = np.empty((min(samples_per_batch, replications - start), len(first)))
            shape.sum_window_shocks(generator.standard_normal((len(batch), day_count)), first, stop, sd, batch)
            yield batch


def select_cosine_count(day_count: int, span: float) -> int:
    """Return the number of cosine frequencies that an overlap of `span` does not attenuate: the degrees of freedom."""
    return int(min(day_count / (SPANS_PER_COSINE * span), 0.4 * day_count ** (2 / 3)))


def estimate_sum_covariance(values: FloatArray, cosine_count: int) -> FloatArray:
    """Estimate the covariance matrix of the column sums of the zero-mean `values` (day, column).

    This is the equal-weighted cosine estimator of Lazarus and others (2018).
    """
    day_count = len(values)
    spectrum = np.fft.rfft(values, 2 * day_count, axis=0)[1 : cosine_count + 1]
    phases = np.exp(-0.5j * np.pi * np.arange(1, cosine_count + 1) / day_count)
    projections = np.sqrt(2) * (spectrum * phases[:, None]).real
    return np.asarray(projections.T @ projections / cosine_count)
