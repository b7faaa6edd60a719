"""The circular block bootstrap of a quantile process."""

import threading
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from oilkernel.core.block_bootstrap import CircularBlockBootstrap
from oilkernel.core.errors import InputError, ShortSampleError
from oilkernel.core.parallel import ProgressCallback, run_in_chunks
from oilkernel.core.specification import DEFAULT_BLOCK_LENGTH
from oilkernel.core.validation import BoolArray, FloatArray, IntArray, check_integer, sort_by_date
from oilkernel.regression.options import MIN_BLOCK_COUNT, BootstrapOptions
from oilkernel.regression.process import QuantileProcess, WhitenedRegression

ELEMENTS_PER_CHUNK = 30_000_000  # rows x columns x fits: under 10 ms
PILOT_REPLICATIONS = 20


@dataclass(frozen=True, repr=False, eq=False)
class QuantileBootstrap(QuantileProcess):
    """A quantile process with its bootstrap replications."""

    draws: FloatArray
    """Shape (replication, quantile, column); NaN where the resample's design is singular."""
    blocks: CircularBlockBootstrap
    rounding_error: FloatArray
    """For each column, the tolerance within which two coefficients are equal."""

    @classmethod
    def from_regression(cls, regression: WhitenedRegression, draws: FloatArray, blocks: CircularBlockBootstrap) -> Self:
        """Combine the full-sample fit of `regression` with its bootstrap `draws`."""
        return cls(regression.quantiles, regression.names, regression.coef, draws, blocks, regression.rounding_error)

    @property
    def singular(self) -> BoolArray:
        """The mask of replications with a singular design, which standard errors and tests exclude."""
        return np.asarray(np.isnan(self.draws[:, 0, 0]))

    @cached_property
    def nonsingular_draws(self) -> FloatArray:
        """`draws` without the singular replications."""
        if np.count_nonzero(~self.singular) < 2:
            raise InputError(f"fewer than two of the {len(self.draws)} resamples have a design of full rank")
        return self.draws[~self.singular] if self.singular.any() else self.draws

    @property
    def se(self) -> FloatArray:
        """The standard errors, with shape (quantile, column)."""
        return np.asarray(self.nonsingular_draws.std(axis=0, ddof=1))

    def rows(self, replication: int) -> IntArray:
        """Return the row indices of X and y that `replication` drew, in order."""
        return self.blocks.draw_row_indices(range(len(self.draws))[replication])

    @property
    def title(self) -> str:
        return (
            f"Quantile regression, with standard errors from {len(self.draws):,} resamples in blocks of "
            f"{self.blocks.block_length} ({self.singular.sum()} singular)"
        )

    def to_frame(self) -> pd.DataFrame:
        """Return term, quantile, coef and se."""
        return super().to_frame().assign(se=self.se.T.ravel())

    def _build_summary(self) -> pd.DataFrame:
        cells = np.char.add(np.char.mod("%.4g", self.coef), np.char.mod(" (%.2g)", self.se))
        return pd.DataFrame(cells, super()._build_summary().index, self.names)


def bootstrap_quantile_process(
    X: ArrayLike,
    y: ArrayLike,
    quantiles: ArrayLike,
    replications: int = BootstrapOptions().replications,
    block: int = DEFAULT_BLOCK_LENGTH,
    seed: int = 0,
    threads: int = 1,
    *,
    progress: ProgressCallback | None = None,
) -> QuantileBootstrap:
    """Fit the quantile process exactly to the sample and to circular block resamples of its rows.

    A resample depends only on the seed, its index and the row count, so it is the same for every quantile, for every
    equation on these rows, and for any number of threads.

    Parameters
    ----------
    X : (rows, columns)
        The regressors in time order, including the constant. A data frame's column names are kept.
    y : (rows,)
        The response.
    quantiles : numbers strictly between 0 and 1
        The quantile levels, at least 1e-6 from both ends.
    replications : int
        The number of resamples.
    block : int
        The block length in rows; 1 for independent rows. The sample must contain at least eight blocks.
    seed : int
        The random seed.
    threads : int
        The number of worker threads.
    progress : callable, optional
        Called with the completed and the total number of replications.

    Returns
    -------
    QuantileBootstrap
        `coef` and `se` are (quantile, column), in units of y per unit of the column. `draws` holds every fit, as
        (replication, quantile, column). A resample with a singular design is NaN there, and true in `singular`.

    References
    ----------
    Politis and Romano (1992), "A circular block-resampling procedure for stationary data".

    Examples
    --------
    >>> import numpy as np, oilkernel
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    >>> X = np.column_stack([np.ones(1000), x])
    >>> boot = oilkernel.bootstrap_quantile_process(X, 2 * x + noise, [0.25, 0.5, 0.75], replications=200)
    >>> bool(abs(boot.coef[1, 1] - 2) < 3 * boot.se[1, 1])
    True
    """
    check_integer(replications, "replications", 1)
    X, y = sort_by_date(X, y, name="X and y", allow_duplicates=True)
    regression = WhitenedRegression(X, y, quantiles)
    blocks = create_circular_blocks(regression.row_count, block, seed)
    draws = fit_bootstrap_replications(regression, blocks, range(replications), threads, progress)
    return QuantileBootstrap.from_regression(regression, draws, blocks)


def create_circular_blocks(row_count: int, block_length: int, seed: int) -> CircularBlockBootstrap:
    """Return the resampler; raise ShortSampleError if `row_count` is less than MIN_BLOCK_COUNT blocks."""
    if row_count < MIN_BLOCK_COUNT * check_integer(block_length, "block", 1):
        raise ShortSampleError(
            f"the bootstrap requires {MIN_BLOCK_COUNT} blocks, and {row_count:,} rows contain only "
            f"{row_count // block_length} with block = {block_length}. Use a longer sample, or a block of at most "
            f"{max(row_count // MIN_BLOCK_COUNT, 1)}."
        )
    return CircularBlockBootstrap(row_count, block_length, seed)


def fit_bootstrap_replications(
    regression: WhitenedRegression,
    blocks: CircularBlockBootstrap,
    indices: range,
    threads: int,
    progress: ProgressCallback | None,
) -> FloatArray:
    """Return the coefficients (replication, quantile, column) of the replications in `indices`.

    The first PILOT_REPLICATIONS of the bootstrap give the warm start of the others. Every shard fits them, so no
    result depends on `indices`.
    """
    draws = np.empty((len(indices), len(regression.quantiles), regression.column_count))
    thread_state = threading.local()
    thread_state.solver = regression.create_solver()
    pilot_starts = blocks.draw_block_starts(0, min(PILOT_REPLICATIONS, indices.stop))
    pilot_draws, warm_start = regression.fit_pilot_resamples(thread_state.solver, pilot_starts, blocks.block_length)
    fitted_count = len(pilot_draws[indices.start :])
    draws[:fitted_count] = pilot_draws[indices.start :]

    def fit_chunk(chunk: slice) -> None:
        if not hasattr(thread_state, "solver"):
            thread_state.solver = regression.create_solver()
        unfitted = slice(max(chunk.start, fitted_count), chunk.stop)
        if replications := indices[unfitted]:
            block_starts = blocks.draw_block_starts(replications.start, replications.stop)
            draws[unfitted] = regression.fit_resamples(
                thread_state.solver, block_starts, blocks.block_length, warm_start
            )
        for position in chunk.start + np.flatnonzero(np.isnan(draws[chunk, 0, 0])):
            if (coefficients := regression.refit_rows(blocks.draw_row_indices(indices[position]))) is not None:
                draws[position] = coefficients

    chunk_size = 1 + ELEMENTS_PER_CHUNK // (regression.row_count * regression.column_count * len(regression.quantiles))
    run_in_chunks(fit_chunk, len(indices), chunk_size=chunk_size, threads=threads, progress=progress)
    return draws
