"""Tests of the p-values and significance marks of a whole report."""

import re

from oilkernel.exhibits.table import SIGNIFICANCE_MARK

P_VALUE_COLUMN = re.compile(r".*_p|p_value")
P_VALUE_TABLE = re.compile(r"(uniform|tail)_tests_\d+")


def list_table_numbers(results_directory):
    """Return the table, column and printed text of each number."""
    return [
        (path.stem, reference.partition(":")[2], printed)
        for path in results_directory.glob("tables/*.tex")
        for line, comment in re.findall(r"^(.*) \\\\\*? % (.*)$", path.read_text(), re.MULTILINE)
        for printed, reference in zip(re.findall(r"(?<!\\)\$(.*?)\$", line), comment.split(), strict=True)
    ]


def test_every_p_value_has_three_decimals_and_is_not_zero(results_directory):
    report, macros = ((results_directory / name).read_text() for name in ("report.tex", "numbers.tex"))
    numbers = list_table_numbers(results_directory) + re.findall(r"\\cell\{(\w+):\d+:(\w+)\}\{\$(.*?)\$\}", report)
    p_values = {
        re.sub(r"[p={}()]", "", printed)
        for table, column, printed in numbers
        if P_VALUE_COLUMN.fullmatch(column) or (P_VALUE_TABLE.fullmatch(table) and "." in printed)
    }
    assert "<0.001" in p_values
    assert [text for text in p_values if not re.fullmatch(r"<0\.001|(?!0\.000)[01]\.\d{3}", text)] == []
    assert not re.findall(r"\{0\.000\}\} % \w+:\d+:(?:\w+_p|p_value)$", macros, re.MULTILINE)
    assert not re.findall(r"(?<![\d.])0\.000(?!\d)", (results_directory / "tables/published.tex").read_text())


def test_significance_is_marked_only_by_an_asterisk_that_the_note_defines(results_directory):
    for path in results_directory.glob("tables/*.tex"):
        text = path.read_text()
        assert not re.findall(r"\\mathbf|\\dagger|[Bb]old", text), path.name
        assert SIGNIFICANCE_MARK not in text or "asterisk" in text, path.name
