"""Reversible escaping of text in CSV files, so that a spreadsheet never evaluates it as a formula."""

import re
from collections.abc import Callable
from functools import partial

import pandas as pd

# Text that starts with apostrophes is escaped too, which makes unescaping unambiguous. A signed number is no formula.
_FORMULA = r"(?![+-]\d+\.?\d*\Z)'*(?:[\t\r]|\s*[=+\-@])"


def escape_formulas(frame: pd.DataFrame) -> pd.DataFrame:
    """Prefix an apostrophe to each cell and column name that a spreadsheet would read as a formula."""
    return _map_text(frame, partial(re.compile(rf"\A(?={_FORMULA})").sub, "'"))


def unescape_formulas(frame: pd.DataFrame) -> pd.DataFrame:
    """Invert `escape_formulas`."""
    return _map_text(frame, partial(re.compile(rf"\A'(?={_FORMULA})").sub, ""))


def _map_text(frame: pd.DataFrame, function: Callable[[str], str]) -> pd.DataFrame:
    def convert(value: object) -> object:
        return function(value) if isinstance(value, str) else value

    frame = frame.rename(columns=convert)
    for index, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            column = frame.iloc[:, index]
            changes = {text: escaped for text in column.dropna().unique() if (escaped := convert(text)) != text}
            if changes:
                frame.isetitem(index, column.astype(object).replace(changes).infer_objects().array)
    return frame
