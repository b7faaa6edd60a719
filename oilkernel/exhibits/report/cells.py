"""Access to the tables from the report's templates. Each number in the text refers to a cell of a CSV file."""

from typing import Any

import pandas as pd

from oilkernel.exhibits.latex import SafeLatex, format_latex_number
from oilkernel.exhibits.table import TOTAL_PREFIX


class CellValue(float):
    """A number with the address of its cell."""

    address: str
    """In the form table:row_index:column."""


class TableView:
    """The rows of one table as dictionaries, in which each number is a `CellValue`."""

    def __init__(self, name: str, frame: pd.DataFrame) -> None:
        self._rows = [
            {str(column): _attach_address(value, f"{name}:{index}:{column}") for column, value in row.items()}
            for index, row in enumerate(frame.to_dict("records"))
        ]

    def select_rows(self, **criteria: object) -> list[dict[str, Any]]:
        """Return the rows whose columns equal `criteria`."""
        return [row for row in self._rows if all(row[column] == value for column, value in criteria.items())]

    def get_row(self, **criteria: object) -> dict[str, Any]:
        """Return the only row whose columns equal `criteria`."""
        (row,) = self.select_rows(**criteria)
        return row

    @property
    def totals(self) -> dict[str, Any]:
        """The values that were passed to `add_total_columns`."""
        row = self._rows[0]
        return {column.removeprefix(TOTAL_PREFIX): row[column] for column in row if column.startswith(TOTAL_PREFIX)}


class CellFormatter:
    """The templates' number filters, which record the first format of each (table, column) in `formats`."""

    def __init__(self) -> None:
        self.formats: dict[tuple[str, str], str] = {}

    def format_number(self, value: CellValue, number_format: int | str = 0) -> SafeLatex:
        """Format `value` as `format_latex_number` does, with more decimals if a nonzero value would round to zero."""
        return self._format_cell(value, number_format, _format_nonzero(value, number_format))

    def format_magnitude(self, value: CellValue, number_format: int | str = 0) -> SafeLatex:
        """Format the absolute value, for a sentence whose verb gives the sign."""
        return self._format_cell(value, number_format, _format_nonzero(abs(value), number_format), ":size")

    def format_p_value(self, value: CellValue) -> SafeLatex:
        """Format `value` as "p=0.012" or "p<0.001"."""
        text = format_latex_number(value, "p")
        return self._format_cell(value, "p", f"p{text.replace('{<}', '<')}" if "<" in text else f"p={text}")

    def _format_cell(self, value: CellValue, number_format: int | str, text: str, suffix: str = "") -> SafeLatex:
        table, _, column = value.address.split(":")
        self.formats.setdefault((table, column), str(number_format))
        return SafeLatex(rf"\cell{{{value.address}{suffix}}}{{${text}$}}")


def _format_nonzero(value: float, number_format: int | str) -> str:
    return format_latex_number(value, f"{number_format}+" if isinstance(number_format, int) else number_format)


def _attach_address(value: Any, address: str) -> Any:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return value
    cell_value = CellValue(value)
    cell_value.address = address
    return cell_value
