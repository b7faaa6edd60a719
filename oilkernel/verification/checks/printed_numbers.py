"""Checks the numbers in the LaTeX files against the CSV tables, with a parser that shares no code with the writer."""

import csv
import math
import re
from functools import cache
from pathlib import Path

from oilkernel.verification.context import CheckSkippedError, VerificationContext, raise_on_problems


def check_latex_tables(context: VerificationContext) -> str:
    """Check each number in a LaTeX table against the CSV cell that its row's trailing comment cites."""
    paths, problems, number_count = _find_outputs(context, r"(tables|tabulars)/.*\.tex"), [], 0
    for path in paths:
        name, csv_path = f"{path.parent.name}/{path.name}", context.results_directory / f"tables/{path.stem}.csv"
        rows = read_csv_rows(csv_path) if csv_path.is_file() else []  # a user's table may have no CSV file
        for line, comment in re.findall(r"^(.*) \\\\\*? % (.*)$", path.read_text(), re.MULTILINE):
            numbers, cells = re.findall(r"(?<!\\)\$(.*?)\$", line), [cell.split(":") for cell in comment.split()]
            if len(numbers) != len(cells):
                problems.append(f"{name} has a row with {len(numbers)} numbers for {len(cells)} cells")
            for printed, (row_index, column) in zip(numbers, cells, strict=False):
                number_count += 1
                stored = rows[int(row_index)][column]
                if not _matches_stored_value(printed, stored):
                    cell = f"{column} in row {int(row_index) + 1}"
                    problems.append(f"{name} prints {printed} for {cell}, but the CSV has {stored}")
    raise_on_problems(problems)
    return f"{number_count:,} numbers in {len(paths)} tables match their CSV files"


def check_report_text(context: VerificationContext) -> str:
    """Check each number in the report's prose and macros against the CSV cell that it cites."""
    problems, number_count, read_cached_rows = [], 0, cache(read_csv_rows)
    for path in _find_outputs(context, r"(report|public|(public_)?numbers)\.tex"):
        text = path.read_text()
        citations = re.findall(r"\\cell\{(\w+):(\d+):(\w+)(:size)?\}\{\$(.*?)\$\}", text)
        macros = re.findall(r"\{\\ensuremath\{(.*)\}\} % (\w+):(\d+):(\w+)$", text, re.MULTILINE)
        citations += [(table, row_index, column, "", printed) for printed, table, row_index, column in macros]
        if not citations:
            problems.append(f"{path.name} cites no table")
        number_count += len(citations)
        for table, row_index, column, is_unsigned, printed in citations:
            stored = read_cached_rows(context.results_directory / f"tables/{table}.csv")[int(row_index)][column]
            if not _matches_stored_value(printed, stored.lstrip("-") if is_unsigned else stored):
                cell = f"{column} in row {int(row_index) + 1} of {table}"
                problems.append(f"{path.name} prints {printed} for {cell}, but the CSV has {stored}")
    raise_on_problems(problems)
    return f"{number_count} numbers in the text match the CSV files"


def read_csv_rows(path: Path) -> list[dict[str, str]]:
    """Return the rows of a CSV file as unparsed text, by column name."""
    with path.open(newline="") as stream:
        return list(csv.DictReader(stream))


def _matches_stored_value(printed: str, stored: str) -> bool:
    """Return whether the LaTeX number `printed` is `stored` rounded, or a bound on it such as "<0.001"."""
    if r"\infty" in printed:
        return float(stored) == (-math.inf if "-" in printed else math.inf)
    match = re.search(r"-?\d+\.?(\d*)", printed.replace("{,}", ""))
    if not match or not stored:
        return False
    value = float(stored) * (100 if r"\%" in printed else 1)
    if "<" in printed:
        return value < float(match[0])
    if ">" in printed:
        return value > float(match[0])
    return abs(value - float(match[0])) <= 0.5 * 10.0 ** -len(match[1]) + 1e-9 * abs(value)


def _find_outputs(context: VerificationContext, pattern: str) -> list[Path]:
    paths = [context.results_directory / name for name in context.outputs if re.fullmatch(pattern, name)]
    if existing_paths := [path for path in paths if path.is_file()]:
        return existing_paths
    raise CheckSkippedError("the results directory has no such file")
