"""The table of checks, and the function that runs them."""

import multiprocessing
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Literal

from oilkernel.core.errors import InputError
from oilkernel.core.memory import is_out_of_memory
from oilkernel.core.processes import is_fork_safe
from oilkernel.runs.manifest import read_manifest
from oilkernel.verification.checks import (
    densities,
    forecasts,
    integrity,
    mechanical,
    printed_numbers,
    regressions,
    verdicts,
)
from oilkernel.verification.checks.comparison import check_expected_tables, compare_tables
from oilkernel.verification.checks.indicators import check_indicators
from oilkernel.verification.checks.look_ahead import check_no_look_ahead
from oilkernel.verification.checks.monotonicity import check_monotonicity_test
from oilkernel.verification.checks.specification_curve import check_specification_curve
from oilkernel.verification.context import CheckFailedError, CheckSkippedError, VerificationContext
from oilkernel.workflow.worker import start_worker

type Check = Callable[[VerificationContext], str]
type Status = Literal["PASS", "FAIL", "SKIP"]

_MAX_PROCESS_COUNT = 4  # with more, the look-ahead check alone determines the time

CHECKS: frozendict[str, Check] = frozendict(
    {
        "outputs": integrity.check_output_digests,
        "one run": integrity.check_no_stale_jobs,
        "raw inputs": integrity.check_input_digests,
        "code": integrity.check_source_digests,
        "LaTeX tables": printed_numbers.check_latex_tables,
        "report text": printed_numbers.check_report_text,
        "prices": densities.check_pricing_errors,
        "regression rows": regressions.check_design_rows,
        "quantile fits": regressions.check_quantile_fits,
        "p-values": regressions.check_p_values,
        "slopes": regressions.check_slopes,
        "two periods": regressions.check_period_coefficients,
        "two-period p-values": regressions.check_period_p_values,
        "densities": densities.check_density_integrals,
        "martingale": densities.check_martingale_property,
        "kernel": densities.check_pricing_kernel,
        "moments": densities.check_moments,
        "indicators": check_indicators,
        "forecasts": forecasts.check_kde_forecasts,
        "GARCH forecasts": forecasts.check_garch_forecasts,
        "contest table": forecasts.check_evaluation_table,
        "H1": forecasts.check_h1_verdict,
        "H2": check_monotonicity_test,
        "verdicts": verdicts.check_verdicts,
        "specification curve": check_specification_curve,
        "sticky strikes": mechanical.check_stickiness_ratios,
        "null panels": mechanical.check_null_panel_ranks,
        "assessments": verdicts.check_assessments,
        "no look-ahead": check_no_look_ahead,
    }
)
"""By the name that `verify` prints."""


def run_checks(
    results_directory: Path, other_directory: Path | None, inputs_directory: Path | None
) -> Iterator[tuple[Status, str, str]]:
    """Yield the status, name and message of each check.

    The last check compares the tables with those of `other_directory`, or with paper/expected/ if that is None.
    """
    for option, directory in {"--inputs": inputs_directory, "--against": other_directory}.items():
        if directory and not directory.is_dir():
            raise InputError(f"{option} {directory}: no such directory. Check the path.")
    context = VerificationContext(results_directory, read_manifest(results_directory), inputs_directory)
    checks = dict(CHECKS)
    if other_directory:
        checks["other folder"] = partial(_compare_directories, other_directory)
    else:
        checks["expected tables"] = check_expected_tables
    if not is_fork_safe():  # with `spawn`, the import time exceeds the time saved
        yield from (_run_check(name, check, context) for name, check in checks.items())
        return
    process_count = min(os.process_cpu_count() or 1, _MAX_PROCESS_COUNT)
    executor = ProcessPoolExecutor(process_count, multiprocessing.get_context("fork"), start_worker)
    try:
        start_order = sorted(checks, key=lambda name: checks[name] is not check_no_look_ahead)  # the longest is first
        futures = {name: executor.submit(_run_check, name, checks[name], context) for name in start_order}
        yield from (futures[name].result() for name in checks)
    finally:
        executor.shutdown(cancel_futures=True)


def _compare_directories(other_directory: Path, context: VerificationContext) -> str:
    return compare_tables(context.results_directory, other_directory)


def _run_check(name: str, check: Check, context: VerificationContext) -> tuple[Status, str, str]:
    try:
        return "PASS", name, check(context)
    except CheckSkippedError as reason:
        return "SKIP", name, str(reason)
    except CheckFailedError as failure:
        return "FAIL", name, str(failure)
    except Exception as error:  # a corrupt file can raise any exception, and the remaining checks must still run
        if is_out_of_memory(error):  # no evidence against the results
            raise
        return "FAIL", name, f"the check raised {type(error).__name__}: {error}"
