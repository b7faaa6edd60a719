"""Resampling for the circular block bootstrap."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.sparse import csc_array

from oilkernel.core.errors import InputError
from oilkernel.core.validation import FloatArray, IntArray, check_integer


@dataclass(frozen=True)
class CircularBlockBootstrap:
    """Resamples of `row_count` rows in circular blocks. Each depends only on `seed` and its replication index."""

    row_count: int
    block_length: int
    seed: int

    def __post_init__(self) -> None:
        check_integer(self.seed, "seed", 0)
        if check_integer(self.block_length, "block", 1) >= self.row_count:
            raise InputError(f"block ({self.block_length}) must be shorter than the sample ({self.row_count} rows)")

    def draw_block_starts(self, start: int, stop: int) -> IntArray:
        """Return each block's first row index, shape (replication, block), for replications `start` to `stop - 1`."""
        block_count = -(-self.row_count // self.block_length)
        generator = np.random.Generator(np.random.PCG64(self.seed).advance(int(start) * int(block_count)))
        return (generator.random((stop - start, block_count)) * self.row_count).astype(np.intp)

    def draw_row_indices(self, replication: int) -> IntArray:
        """Return the row indices of the resample with index `replication`."""
        starts = self.draw_block_starts(replication, replication + 1)[0]
        return np.asarray(np.add.outer(starts, np.arange(self.block_length)).ravel()[: self.row_count] % self.row_count)

    def compute_resample_sums(self, values: FloatArray, replications: int) -> FloatArray:
        """Sum `values` (row, column) over each resample's rows, giving shape (replication, column)."""
        cumulative = np.cumsum(np.concatenate([np.zeros_like(values[:1]), values, values[: self.block_length]]), axis=0)
        block_sums = cumulative[self.block_length : -1] - cumulative[: self.row_count]
        starts = self.draw_block_starts(0, replications)
        full_block_count, remainder = divmod(self.row_count, self.block_length)
        # With a sparse matrix of block counts, the product reads each block sum once, sequentially.
        replication_indices = np.repeat(np.arange(replications), full_block_count)
        block_counts = csc_array(
            (np.ones(len(replication_indices)), (replication_indices, starts[:, :full_block_count].ravel())),
            (replications, self.row_count),
        )
        last_starts = starts[:, -1]
        return np.asarray(block_counts @ block_sums + cumulative[last_starts + remainder] - cumulative[last_starts])
