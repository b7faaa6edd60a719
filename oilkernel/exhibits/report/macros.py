"""numbers.tex: a LaTeX macro for each number and verdict, for an author's own manuscript."""

import re
from collections.abc import Iterator, Mapping

import pandas as pd

from oilkernel.exhibits.latex import escape_latex, format_latex_number
from oilkernel.exhibits.table import TOTAL_PREFIX

VERDICT_COLUMNS = ["verdict", "supported", "shape", "H1_verdict", "outcome", "fits_badly"]
SUMMARY_COLUMNS = ["paper", "here", "surface", "calibration", "sample", "depends_on_model", "depends_on_sample"]
SUMMARY_COLUMNS += ["first_half", "second_half", "agrees_with_paper", "assessment"]
MAX_FULL_EXPORT_ROWS = 50  # the period_tests table has 48
MAIN_QUANTILES = [0.1, 0.5, 0.9]  # the rows that are exported from a longer table
_UNIT_WORDS = "Zero One Two Three Four Five Six Seven Eight Nine Ten Eleven Twelve Thirteen Fourteen Fifteen Sixteen"
_WORDS_BELOW_TWENTY = [*_UNIT_WORDS.split(), "Seventeen", "Eighteen", "Nineteen"]
_TENS_WORDS = dict(enumerate(["Twenty", "Thirty", "Forty", "Fifty", "Sixty", "Seventy", "Eighty", "Ninety"], start=2))

type ColumnFormats = Mapping[tuple[str, str], str]
"""The number format of each (table, column) that the report's text cites."""


def render_macros(tables: Mapping[str, pd.DataFrame], formats: ColumnFormats, simulated: bool) -> str:
    """Return the content of numbers.tex.

    Short tables and cited columns are exported in full, so that the set of macros does not depend on the wording.
    """
    lines = [
        "% Written by oilkernel. Each name joins a table's, a row's and a column's. Its comment gives the CSV cell.",
        rf"\newcommand{{\DataKind}}{{{'simulated' if simulated else 'observed'}}}",
    ]
    if simulated:
        lines.append(r"\typeout{numbers.tex: SIMULATED DATA, which describe no real market}")
    used_names = set[str]()
    for table, frame in sorted(tables.items()):
        for name, text, address in _generate_macros(table, frame, formats):
            while name in used_names:  # such as for two controls whose names differ only in punctuation
                name += "Again"
            used_names.add(name)
            lines.append(rf"\newcommand{{\{name}}}{{{text}}} % {address}")
    return "\n".join(lines) + "\n"


def _generate_macros(table: str, frame: pd.DataFrame, formats: ColumnFormats) -> Iterator[tuple[str, str, str]]:
    """Yield the name, replacement text and cell address of each macro."""
    verdict_columns = frame.columns.intersection(SUMMARY_COLUMNS if table == "summary_of_findings" else VERDICT_COLUMNS)
    numeric_columns = frame.select_dtypes("number").columns.drop(["horizon", "quantile"], errors="ignore")
    cited_columns = [column for column in frame.columns if (table, column) in formats]
    row_names = _build_row_names(frame.drop(columns=["data", *verdict_columns], errors="ignore"))
    is_main_row = frame["quantile"].isin(MAIN_QUANTILES) if "quantile" in frame else pd.Series(False, frame.index)
    for column in dict.fromkeys([*verdict_columns, *cited_columns, *numeric_columns]):
        export_all = len(frame) <= MAX_FULL_EXPORT_ROWS or column in verdict_columns or column in cited_columns
        row_mask = (is_main_row | export_all).to_numpy()
        values, number_format = frame[column], formats.get((table, column), "")
        is_percentage = number_format.endswith("%")
        is_inferred = column not in verdict_columns and (is_percentage or not number_format)
        plain_format = _infer_format(column, values) if is_inferred else number_format
        names = [""] if column.startswith(TOTAL_PREFIX) else row_names
        for index, (row_name, value) in enumerate(zip(names, values, strict=False)):
            if pd.isna(value) or not row_mask[index]:
                continue
            name, address = _format_macro_name(f"{table} {row_name} {column}"), f"{table}:{index}:{column}"
            if column in verdict_columns:
                if not isinstance(value, str):
                    true_text, false_text = ("supported", "not established") if table == "stories" else ("yes", "no")
                    value = true_text if value else false_text
                yield name, escape_latex(value), address
                continue
            if is_percentage:
                yield f"{name}Percent", rf"\ensuremath{{{format_latex_number(float(value), number_format)}}}", address
            yield name, rf"\ensuremath{{{format_latex_number(float(value), plain_format)}}}", address


def _infer_format(column: str, values: pd.Series) -> str:
    return "p" if column.endswith(("_p", "p_value")) else "0" if (values.dropna().astype(float) % 1 == 0).all() else "3"


def _build_row_names(frame: pd.DataFrame) -> list[str]:
    """Join the horizon, the quantile, and as many one-word and then integer columns as make the names unique."""
    keys = pd.DataFrame(index=frame.index)
    if "horizon" in frame:
        keys["horizon"] = frame["horizon"]
    quantile = (100 * frame[["quantile"]]).round().map("q{:.0f}".format) if "quantile" in frame else keys[[]]
    texts: pd.DataFrame = frame.select_dtypes("str")
    one_word_columns = [column for column, values in texts.items() if not values.str.contains(" ").all()]
    label_columns = frame.columns[:1].intersection(texts.columns)
    for column in [*label_columns, *one_word_columns, *frame.select_dtypes("integer").columns]:
        if column in label_columns or keys.join(quantile).astype(str).duplicated().any():
            keys[column] = frame[column].fillna("")
    return [" ".join(map(str, row)) for row in keys.join(quantile).to_numpy()]


def _format_macro_name(text: str) -> str:
    """Convert `text` to letters, the only characters allowed in a macro's name: contest_30 becomes ContestThirty."""
    tokens = re.findall(r"[A-Za-z]+|[0-9]+", text)
    return "".join(_spell_number(token) if token.isdigit() else token[0].upper() + token[1:] for token in tokens)


def _spell_number(digits: str) -> str:
    if len(digits) > 2:
        return "".join(map(_spell_number, digits))
    tens, units = divmod(int(digits), 10)
    if tens < 2:
        return _WORDS_BELOW_TWENTY[int(digits)]
    return _TENS_WORDS[tens] + (_WORDS_BELOW_TWENTY[units] if units else "")
