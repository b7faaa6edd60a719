"""The bootstrap of every moment's equation on common resamples, computed in shards that are merged afterwards."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
lazy from arch.bootstrap import optimal_block_length

from oilkernel.core.block_bootstrap import CircularBlockBootstrap
from oilkernel.core.parallel import ProgressCallback
from oilkernel.core.validation import FloatArray
from oilkernel.regression.bootstrap import QuantileBootstrap, create_circular_blocks, fit_bootstrap_replications
from oilkernel.regression.design import QUANTILES, build_equation, list_design_moments
from oilkernel.regression.hypotheses import (
    add_slopes,
    collect_coefficients,
    compute_effect_sizes,
    compute_quantile_fan,
    run_hypothesis_tests,
)
from oilkernel.regression.inference import uniform_test
from oilkernel.regression.location_dispersion import estimate_location_dispersion
from oilkernel.regression.options import BootstrapOptions
from oilkernel.regression.process import WhitenedRegression


class RegressionEstimates(NamedTuple):
    """The frames that the inference stage stores."""

    coefficients: pd.DataFrame
    tests: pd.DataFrame
    effects: pd.DataFrame
    fan: pd.DataFrame
    example_test: pd.DataFrame
    """The bootstrap distribution of one test, for plotting."""
    location_dispersion: pd.DataFrame


def select_bootstrap_blocks(design: pd.DataFrame, options: BootstrapOptions, seed: int) -> CircularBlockBootstrap:
    """Return the resampler for `options.block`.

    "auto" is the largest of Politis and White's (2004) block lengths for the equations' absolute OLS residuals.
    """
    if options.block != "auto":
        return create_circular_blocks(len(design), options.block, seed)
    equations = (build_equation(design, moment) for moment in list_design_moments(design))
    residuals = np.column_stack([y - X @ np.linalg.lstsq(X, y)[0] for X, y in equations])
    block_length = optimal_block_length(np.abs(residuals))["circular"].max()
    return create_circular_blocks(len(design), int(np.ceil(block_length)), seed)


def run_bootstrap_shard(
    design: pd.DataFrame,
    options: BootstrapOptions,
    seed: int,
    shard_index: int = 0,
    shard_count: int = 1,
    threads: int = 1,
    progress: ProgressCallback | None = None,
) -> FloatArray:
    """Return the coefficients (equation, replication, quantile, column) of one shard of the replications."""
    indices = range(
        options.replications * shard_index // shard_count, options.replications * (shard_index + 1) // shard_count
    )
    blocks, regressions = select_bootstrap_blocks(design, options, seed), _fit_equations(design)
    draws: list[FloatArray] = []

    def report_progress(completed_count: int, total_count: int) -> None:
        if progress:
            progress(len(draws) * total_count + completed_count, len(regressions) * total_count)

    for regression in regressions.values():
        draws.append(fit_bootstrap_replications(regression, blocks, indices, threads, report_progress))
    return np.stack(draws)


def merge_bootstrap_shards(
    design: pd.DataFrame, draws: Sequence[FloatArray], options: BootstrapOptions, seed: int
) -> dict[str, QuantileBootstrap]:
    """Return each moment's fit, with its draws from all shards."""
    blocks = select_bootstrap_blocks(design, options, seed)
    return {
        moment: QuantileBootstrap.from_regression(regression, np.concatenate([shard[index] for shard in draws]), blocks)
        for index, (moment, regression) in enumerate(_fit_equations(design).items())
    }


def compute_regression_estimates(
    design: pd.DataFrame, draws: Sequence[FloatArray], options: BootstrapOptions, pointwise: bool, seed: int
) -> RegressionEstimates:
    """Compute coefficients, tests and effect sizes from the shards in `draws`."""
    equations = merge_bootstrap_shards(design, draws, options, seed)
    coefficients = collect_coefficients(equations)
    example_test = uniform_test(equations["vol"], "drop_0", "high", pointwise=pointwise)
    first_day, last_day = design["date"].iloc[[0, -1]].dt.strftime("%Y-%m-%d")
    tests = add_slopes(run_hypothesis_tests(equations, pointwise), equations, design)
    return RegressionEstimates(
        coefficients,
        tests.assign(first_day=first_day, last_day=last_day),
        compute_effect_sizes(coefficients, design),
        compute_quantile_fan(coefficients, design),
        pd.DataFrame({"draw": example_test.draws, "statistic": example_test.statistic}),
        estimate_location_dispersion(equations, design),
    )


def _fit_equations(design: pd.DataFrame) -> dict[str, WhitenedRegression]:
    moments = list_design_moments(design)
    return {moment: WhitenedRegression(*build_equation(design, moment), QUANTILES) for moment in moments}
