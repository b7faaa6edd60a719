"""Serialization of a labelled panel as CSV, Stata or Excel."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Final

import pandas as pd
lazy from openpyxl import Workbook
lazy from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

from oilkernel.core.errors import InputError
from oilkernel.core.formatting import format_list
from oilkernel.core.spreadsheet import escape_formulas
from oilkernel.runs.panel import LabelledPanel

type PanelSerializer = Callable[[LabelledPanel], bytes]

STATA_UNICODE_VERSION: Final = 118  # Stata 14 and later
EXCEL_COLUMN_WIDTH = 12  # characters; the default is too narrow for a date


def get_panel_serializer(path: Path) -> PanelSerializer:
    """Return the serializer for the suffix of `path`."""
    serializers = {".csv": _serialize_csv, ".dta": _serialize_stata, ".xlsx": _serialize_excel}
    if serializer := serializers.get(path.suffix.lower()):
        return serializer
    raise InputError(f"{path}: the file's name must end in {format_list(serializers, conjunction='or')}")


def _serialize_csv(panel: LabelledPanel) -> bytes:
    return escape_formulas(panel.frame).to_csv(index=False, lineterminator="\n").encode()


def _serialize_stata(panel: LabelledPanel) -> bytes:
    buffer = io.BytesIO()
    panel.frame.to_stata(
        buffer,
        convert_dates={"date": "td"},
        write_index=False,
        data_label=panel.title,
        variable_labels=panel.labels,
        version=STATA_UNICODE_VERSION,
    )
    return buffer.getvalue()


def _serialize_excel(panel: LabelledPanel) -> bytes:
    """Return a workbook with the sheets `panel` and `labels`."""
    workbook, buffer = Workbook(write_only=True), io.BytesIO()
    frames = {
        "panel": panel.frame.assign(date=panel.frame["date"].dt.date),
        "labels": pd.DataFrame(panel.labels.items(), columns=["column", "label"]),
    }
    for title, frame in frames.items():
        sheet = workbook.create_sheet(title)
        sheet.freeze_panes, sheet.column_dimensions["A"].width = "B2", EXCEL_COLUMN_WIDTH
        for row in [list(frame), *frame.astype(object).where(frame.notna(), None).to_numpy().tolist()]:
            for index, value in enumerate(row):
                if isinstance(value, str):
                    row[index] = cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value))
                    cell.data_type, cell.quotePrefix = "s", True  # openpyxl would store "=1+1" as a formula
            sheet.append(row)
    workbook.save(buffer)
    return buffer.getvalue()
