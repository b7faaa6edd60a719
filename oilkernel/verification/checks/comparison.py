"""Compares the CSV tables of two directories, cell by cell."""

from pathlib import Path
from typing import NamedTuple

from oilkernel.core.errors import InputError
from oilkernel.core.paths import PAPER_DIRECTORY
from oilkernel.settings import Settings
from oilkernel.verification.checks.printed_numbers import read_csv_rows
from oilkernel.verification.context import CheckSkippedError, VerificationContext, raise_on_problems


class _Tolerance(NamedTuple):
    name: str
    absolute: float
    relative: float


# Rounding differs between processors, which can stop an optimizer one iteration earlier or later.
_ESTIMATE_TOLERANCE = _Tolerance("estimate", 2e-4, 1e-3)
_P_VALUE_TOLERANCE = _Tolerance("p-value", 0.005, 0)
_COUNT_TOLERANCE = _Tolerance("count", 0, 0)
_COUNT_COLUMNS = frozenset(
    {"rows", "days", "forecasts", "replications", "singular", "scores", "size", "changed", "tests", "samples"}
)


def check_expected_tables(context: VerificationContext) -> str:
    """Compare the tables of a run with the default settings with those in paper/expected/."""
    ignored = {"shards", "monte_carlo", "name", "author"}
    if context.manifest.settings.model_dump(exclude=ignored) != Settings().model_dump(exclude=ignored):
        raise CheckSkippedError("the expected tables apply only to the simulated market with the default settings")
    expected_directory = PAPER_DIRECTORY / "expected"
    if not any((expected_directory / path.name).exists() for path in context.results_directory.glob("tables/*.csv")):
        raise CheckSkippedError("the results directory has none of the paper's tables")
    return compare_tables(context.results_directory, expected_directory, require_same_tables=False)


def compare_tables(actual_directory: Path, expected_directory: Path, require_same_tables: bool = True) -> str:
    """Compare the tables that two directories share. Each is a results directory or a directory of CSV files."""
    actual_paths, expected_paths = _find_tables(actual_directory), _find_tables(expected_directory)
    shared_names = [name for name in actual_paths if name in expected_paths]
    if not shared_names:
        raise InputError(f"{actual_directory} and {expected_directory} have no table in common")
    unmatched_names = sorted(actual_paths.keys() ^ expected_paths.keys()) if require_same_tables else []
    problems, cell_count = [f"{name} is in only one of the directories" for name in unmatched_names], 0
    for name in shared_names:
        actual_rows, expected_rows = read_csv_rows(actual_paths[name]), read_csv_rows(expected_paths[name])
        if [list(row) for row in actual_rows] != [list(row) for row in expected_rows]:
            problems.append(f"{name} differs in rows or columns: {len(actual_rows)} rows against {len(expected_rows)}")
            continue
        for row_number, (actual, expected) in enumerate(zip(actual_rows, expected_rows, strict=True), 1):
            cell_count += len(actual)
            for column, value in actual.items():
                tolerance = _select_tolerance(name, column, actual)
                if not _is_close(value, expected[column], tolerance):
                    cell = f"{name}, row {row_number} ({next(iter(actual.values()))}), {column}"
                    problems.append(f"{cell}: {value} against {expected[column]} ({tolerance.name} tolerance)")
    raise_on_problems(problems)
    return (
        f"{cell_count:,} cells in {len(shared_names)} tables agree with {expected_directory} "
        f"(estimates {_ESTIMATE_TOLERANCE.absolute:g} + {_ESTIMATE_TOLERANCE.relative:.1%}, "
        f"p-values {_P_VALUE_TOLERANCE.absolute:g}, counts and text exact)"
    )


def _find_tables(directory: Path) -> dict[str, Path]:
    return {path.stem: path for path in sorted(directory.glob("tables/*.csv")) or sorted(directory.glob("*.csv"))}


def _select_tolerance(table_name: str, column: str, row: dict[str, str]) -> _Tolerance:
    if column in _COUNT_COLUMNS:
        return _COUNT_TOLERANCE
    is_test_table = "uniform_tests" in table_name or "tail_tests" in table_name or "tests" in row.get("exhibit", "")
    is_p_value = is_test_table or column.endswith(("_p", "p_value", "_placebo"))
    return _P_VALUE_TOLERANCE if is_p_value else _ESTIMATE_TOLERANCE


def _is_close(actual: str, expected: str, tolerance: _Tolerance) -> bool:
    if actual == expected:
        return True
    try:
        return abs(float(actual) - float(expected)) <= tolerance.absolute + tolerance.relative * abs(float(expected))
    except TypeError, ValueError:
        return False
