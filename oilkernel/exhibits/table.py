"""Tables: a data frame, written as CSV, and a layout of its cells, written as LaTeX.

Each LaTeX row ends in a comment with the CSV row and column of each number, which `oilkernel verify` checks.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import NormalDist
from typing import Any, Literal, NamedTuple

import pandas as pd

from oilkernel.core.spreadsheet import escape_formulas
from oilkernel.exhibits.latex import escape_latex, format_latex_number, span_columns

SIMULATED_NOTE = r"\textbf{Simulated data.} "
SIGNIFICANCE_MARK = r"\rlap{\textsuperscript{*}}"  # of zero width, so that a column's digits stay aligned
UNTESTED_NOTE = "The table is descriptive and does not mark significance."
TOTAL_PREFIX = "total_"  # of a column whose value describes the whole table
MAX_ROWS_PER_PAGE = 40
MIN_ROWS_AT_PAGE_BREAK = 3  # between a page break and either end of the table


class Cell(NamedTuple):
    """A reference to a number in `Table.frame`."""

    row_label: Any
    column: str
    number_format: str
    """As for `format_latex_number`. A format in parentheses, such as "(3)", puts the number in parentheses."""
    is_significant: bool = False
    """Adds the significance mark. It is for a test whose p-value `Table.significance_level` does not mark."""


class Panel(NamedTuple):
    """A heading over the rows that follow it."""

    title: str


type Row = Sequence[Cell | str] | Panel


@dataclass(frozen=True)
class Table:
    """A table's data and layout. `caption`, `note` and `header` are LaTeX; strings in `rows` are escaped."""

    frame: pd.DataFrame
    caption: str
    note: str
    header: Sequence[str]
    rows: Sequence[Row]
    column_spec: str = ""
    """By default the first column is left-aligned and the others are right-aligned."""
    column_groups: Sequence[tuple[str, int]] = ()
    """The title and column count of each heading above `header`."""
    significance_level: float | None = None
    """A p-value at or below this level has the significance mark."""
    allow_page_breaks: bool = False
    """Implied if there are more than MAX_ROWS_PER_PAGE rows."""
    keep_panels_together: bool = False
    """Prevents a page break within a panel of at most MAX_ROWS_PER_PAGE rows."""
    font_size: Literal["small", "footnotesize", "scriptsize"] = "small"
    column_padding: float = 4.5
    """In points, on each side of a column."""

    @property
    def exceeds_page(self) -> bool:
        """Whether there are more than MAX_ROWS_PER_PAGE rows."""
        return len(self.rows) > MAX_ROWS_PER_PAGE

    @property
    def is_longtable(self) -> bool:
        """Whether the captioned table may span pages."""
        return self.allow_page_breaks or self.exceeds_page


def make_cells(row_label: Any, formats: Mapping[str, str]) -> list[Cell]:
    """Return a cell of the row `row_label` for each column in `formats`."""
    return [Cell(row_label, column, number_format) for column, number_format in formats.items()]


def make_estimate_cell(row: pd.Series, column: str, number_format: str, level: float, se_column: str = "se") -> Cell:
    """Return the cell of an estimate, marked if its ratio to `se_column` passes a two-sided normal test at `level`."""
    is_significant = abs(row[column]) > NormalDist().inv_cdf(1 - level / 2) * row[se_column] > 0
    return Cell(row.name, column, number_format, is_significant=bool(is_significant))


def describe_significance_mark(level: float) -> str:
    """Return the LaTeX sentence that defines the asterisk in a table's note."""
    return f"An asterisk denotes significance at the {100 * level:g}\\% level."


def add_total_columns(frame: pd.DataFrame, **totals: Any) -> pd.DataFrame:
    """Add each of `totals` as a constant column, so that the report's text can cite it."""
    return frame.assign(**{TOTAL_PREFIX + name: value for name, value in totals.items()})


def concat_horizons(frames: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Concatenate frames that are keyed by horizon, adding the column `horizon`."""
    return pd.concat([frame.assign(horizon=int(horizon)) for horizon, frame in frames.items()], ignore_index=True)


def render_table(table: Table, name: str, simulated: bool) -> tuple[str, str, str]:
    """Return the CSV text, the captioned LaTeX table, and the tabular alone for an author's own manuscript."""
    frame = table.frame.assign(data=table.frame.get("data", "simulated" if simulated else "observed"))
    column_spec = table.column_spec or "l" + "r" * (len(table.header) - 1)
    head = [r"\toprule", *_format_column_groups(table.column_groups), " & ".join(table.header) + r" \\", r"\midrule"]
    body = [_format_row(table, index) for index in range(len(table.rows))]
    return (
        escape_formulas(frame).to_csv(index=False, float_format="%.10g", lineterminator="\n"),
        "\n".join(_format_captioned_table(table, name, simulated, column_spec, head, body)) + "\n",
        "\n".join(_format_tabular(table, simulated, column_spec, head, body)) + "\n",
    )


def _format_tabular(table: Table, simulated: bool, column_spec: str, head: list[str], body: list[str]) -> list[str]:
    environment, head = ("longtable", [*head, r"\endhead"]) if table.exceeds_page else ("tabular", head)
    lines = [rf"\begin{{{environment}}}{{{column_spec}}}", *head, *body, r"\bottomrule"]
    if simulated:
        lines.append(span_columns(len(table.header), "l", r"\footnotesize Simulated data"))
    return [*lines, rf"\end{{{environment}}}"]


def _format_captioned_table(
    table: Table, name: str, simulated: bool, column_spec: str, head: list[str], body: list[str]
) -> list[str]:
    caption_suffix = " (simulated data)" if simulated else ""
    caption = rf"\caption{{{table.caption}{caption_suffix}}}\label{{table:{name}}}"
    note = rf"\parbox[t]{{\linewidth}}{{\footnotesize {SIMULATED_NOTE if simulated else ''}{table.note}}}"
    setup = rf"\{table.font_size}\setlength{{\tabcolsep}}{{{table.column_padding}pt}}"
    if not table.is_longtable:
        opening = [rf"\begin{{table}}[!htbp]\centering{setup}", caption, rf"\begin{{tabular}}{{{column_spec}}}"]
        return [*opening, *head, *body, r"\bottomrule", r"\end{tabular}\par\smallskip", note, r"\end{table}"]
    opening = [rf"\begingroup{setup}", rf"\begin{{longtable}}{{{column_spec}}}", caption + r"\\"]
    continued_head = [rf"\caption[]{{continued{caption_suffix}}}\\", *head, r"\endhead"]
    closing = [
        r"\noalign{\vskip 2pt\hrule height\heavyrulewidth\nobreak\smallskip}",
        span_columns(len(table.header), "@{}c@{}", rf"\makebox[0pt]{{{note}}}"),
        r"\end{longtable}\endgroup",
    ]
    return [*opening, *head, r"\endfirsthead", *continued_head, *body, *closing]


def _format_column_groups(column_groups: Sequence[tuple[str, int]]) -> list[str]:
    headings, rules, first_column = [], "", 1
    for title, column_count in column_groups:
        headings.append(span_columns(column_count, "c", title))
        if title:
            rules += rf"\cmidrule(lr){{{first_column}-{first_column + column_count - 1}}}"
        first_column += column_count
    return [" & ".join(headings) + r" \\", rules] if column_groups else []


def _format_row(table: Table, index: int) -> str:
    row = table.rows[index]
    # No page break after a heading, between estimates and their standard errors, or near either end of the table.
    is_interior = MIN_ROWS_AT_PAGE_BREAK <= index < len(table.rows) - MIN_ROWS_AT_PAGE_BREAK
    keep_with_next = isinstance(row, Panel) or not is_interior or table.rows[index + 1][0] == ""
    keep_with_next = keep_with_next or (table.keep_panels_together and _is_inside_short_panel(table.rows, index))
    terminator = r" \\*" if keep_with_next and table.is_longtable else r" \\"
    if isinstance(row, Panel):
        heading = span_columns(
            len(table.header),
            "@{}l" if table.column_spec.startswith("@{}") else "l",
            rf"\emph{{{escape_latex(row.title)}}}",
        )
        return (r"\addlinespace " if index else "") + heading + terminator
    texts, references = list[str](), list[str]()
    for cell in row:
        if not isinstance(cell, Cell):
            texts.append(escape_latex(cell))
        elif pd.isna(table.frame.at[cell.row_label, cell.column]):
            texts.append("")
        else:
            texts.append(_format_cell(table, cell))
            references.append(f"{table.frame.index.get_loc(cell.row_label)}:{cell.column}")
    return " & ".join(texts) + terminator + (f" % {' '.join(references)}" if references else "")


def _is_inside_short_panel(rows: Sequence[Row], index: int) -> bool:
    """Return whether the rows `index` and `index + 1` are in one panel of at most MAX_ROWS_PER_PAGE rows."""
    starts = [start for start, row in enumerate(rows) if isinstance(row, Panel)]
    bounds = pairwise([*starts, len(rows)])
    return any(start <= index < stop - 1 and stop - start <= MAX_ROWS_PER_PAGE for start, stop in bounds)


def _format_cell(table: Table, cell: Cell) -> str:
    base_format = cell.number_format.strip("()")
    text = format_latex_number(_get_number(table, cell.row_label, cell.column), base_format)
    text = text if base_format == cell.number_format else f"({text})"
    return f"${text}${SIGNIFICANCE_MARK if _has_significance_mark(table, cell) else ''}"


def _has_significance_mark(table: Table, cell: Cell) -> bool:
    if cell.number_format.strip("()") == "p" and table.significance_level:
        return cell.is_significant or _get_number(table, cell.row_label, cell.column) <= table.significance_level
    return cell.is_significant


def _get_number(table: Table, row_label: Any, column: str) -> float:
    return float(table.frame.at[row_label, column])  # type: ignore[arg-type]
