"""Tests of equal coefficients before and after a break date."""

from collections.abc import Iterator
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from oilkernel.core.errors import ShortSampleError
from oilkernel.core.specification import QUANTILE_REGIONS
from oilkernel.regression.bootstrap import QuantileBootstrap, bootstrap_quantile_process
from oilkernel.regression.controls import find_collinear_controls
from oilkernel.regression.design import QUANTILES, build_equation, compute_min_row_count, list_design_moments
from oilkernel.regression.equations import select_bootstrap_blocks
from oilkernel.regression.inference import run_difference_test
from oilkernel.regression.options import MIN_BLOCK_COUNT, BootstrapOptions
from oilkernel.regression.terms import MAIN_TERMS


def run_structural_break_tests(
    design: pd.DataFrame, break_date: date, options: BootstrapOptions, seed: int, threads: int = 1
) -> pd.DataFrame:
    """Test, for each moment, main term and region, that the coefficient does not change on `break_date`.

    `before` and `after` are the coefficient's means over the region. Both periods use the full sample's
    standardization, so that a change in a variable's SD is not detected as a change in its coefficient.
    """
    is_after = design["date"] >= pd.Timestamp(break_date)
    rows_before, rows_after = (~is_after).sum(), is_after.sum()
    block_length = select_bootstrap_blocks(design, options, seed).block_length
    min_row_count = max(compute_min_row_count(design.shape[1] - 1), MIN_BLOCK_COUNT * block_length)
    if min(rows_before, rows_after) < min_row_count:
        raise ShortSampleError(
            f"inference.break_date ({break_date}) has {rows_before:,} days before it and {rows_after:,} on or after "
            f"it; each period requires {min_row_count} with block = {block_length}. The regression sample is "
            f"{design['date'].iloc[0]:%Y-%m-%d} to {design['date'].iloc[-1]:%Y-%m-%d}, after the burn-in and "
            "restricted to the days that any controls cover."
        )
    seeds = np.random.SeedSequence(seed).generate_state(2).tolist()

    def fit_period(moment: str, row_mask: pd.Series, seed: int) -> QuantileBootstrap:
        X, y = build_equation(design, moment)
        # A regime dummy may be constant within a period; the period's intercept then absorbs it.
        X = X[row_mask].drop(columns=list(find_collinear_controls(X[row_mask])))
        return bootstrap_quantile_process(X, y[row_mask], QUANTILES, options.replications, block_length, seed, threads)

    tests = [
        {"moment": moment, **test}
        for moment in list_design_moments(design)
        for test in _compare_periods(fit_period(moment, ~is_after, seeds[0]), fit_period(moment, is_after, seeds[1]))
    ]
    return pd.DataFrame(tests).assign(
        break_date=str(break_date), rows_before=rows_before, rows_after=rows_after, block=block_length
    )


def _compare_periods(before: QuantileBootstrap, after: QuantileBootstrap) -> Iterator[dict[str, Any]]:
    for term in MAIN_TERMS:
        for region, (low, high) in QUANTILE_REGIONS.items():
            in_region = (low <= QUANTILES) & (high >= QUANTILES)
            means = {
                period: boot.coef[in_region, boot.names.index(term)].mean()
                for period, boot in {"before": before, "after": after}.items()
            }
            yield {
                "term": term,
                "region": region,
                **means,
                **run_difference_test(before, after, term, region).to_dict(),
            }
