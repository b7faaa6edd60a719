"""Tests of the circular block bootstrap."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from oilkernel.core.block_bootstrap import CircularBlockBootstrap


@given(st.integers(30, 200), st.integers(1, 29), st.integers(0, 2**32))
def test_resamples_are_circular_blocks_determined_by_replication_index(row_count, block_length, seed):
    bootstrap = CircularBlockBootstrap(row_count, block_length, seed)
    rows = bootstrap.draw_row_indices(7)
    assert len(rows) == row_count
    assert (np.diff(rows) % row_count == 1)[np.arange(1, row_count) % block_length != 0].all()
    np.testing.assert_array_equal(rows[::block_length], bootstrap.draw_block_starts(0, 10)[7])
    values = np.random.default_rng(0).normal(size=(row_count, 2))
    np.testing.assert_allclose(bootstrap.compute_resample_sums(values, 8)[7], values[rows].sum(axis=0), atol=1e-10)


def test_rows_are_drawn_uniformly():
    counts = np.bincount(
        np.concatenate([CircularBlockBootstrap(40, 7, 0).draw_row_indices(index) for index in range(4000)])
    )
    np.testing.assert_allclose(counts / 4000, 1, atol=0.06)
