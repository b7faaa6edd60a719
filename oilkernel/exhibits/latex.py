"""Conversion of text and numbers to LaTeX."""

import math
import re
import unicodedata

from oilkernel.core.formatting import format_nonzero, format_share
from oilkernel.exhibits.glyphs import compose_glyph

_ESCAPE_SEQUENCES = {
    **{character: f"\\{character}" for character in "&%$#{}"},
    **{character: f"{{{character}}}" for character in "[]<>`*"},  # unbraced, they form optional arguments or ligatures
    "_": r"\_\allowbreak{}",
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    '"': r"\textquotedbl{}",
}
_MISSING_GLYPHS = "ĦħĸĿŀŉŦŧſ\xad"


class SafeLatex(str):
    """LaTeX source that `escape_latex` returns unchanged."""


def escape_latex(text: object) -> SafeLatex:
    """Escape `text`. A character for which pdfLaTeX has no glyph is written as its code point."""
    if isinstance(text, SafeLatex):
        return text
    characters = []
    for character in unicodedata.normalize("NFC", str(text)):
        if character.isspace():
            characters.append(" ")
        elif character.isprintable() and (
            (character < "\u0180" and character not in _MISSING_GLYPHS) or character in "–—‘’“”€"
        ):
            characters.append(_ESCAPE_SEQUENCES.get(character, character))
        else:
            characters.append(compose_glyph(character) or f"{{[}}U+{ord(character):04X}]\\allowbreak{{}}")
    return SafeLatex("".join(characters).replace("--", "-{}-{}").replace(",,", ",{},"))


def format_p_value(p_value: float) -> str:
    """Format `p_value` as plain text with three decimals, or as "<0.001"."""
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def format_latex_number(value: float, number_format: str) -> str:
    """Format `value` for math mode. No p-value and no nonzero percentage is written as zero.

    `number_format` is a count of decimals ("2"), the same with more where a nonzero value needs them ("2+"), a count of
    decimals of a percentage ("1%"), or "p" for a p-value.
    """
    if math.isinf(value):
        return r"\infty" if value > 0 else r"-\infty"
    if number_format == "p":
        text = format_p_value(value)
    elif number_format.endswith("%"):
        text = format_share(value, int(number_format[:-1]))
    elif number_format.endswith("+"):
        text = format_nonzero(value, int(number_format[:-1]))
    else:
        text = f"{value:z,.{number_format}f}"
    return re.sub("[,<>]", r"{\g<0>}", text).replace("%", r"\%")


def span_columns(column_count: int, column_spec: str, content: str) -> SafeLatex:
    """Return a table cell that spans `column_count` columns. `content` is LaTeX."""
    return SafeLatex(rf"\multicolumn{{{column_count}}}{{{column_spec}}}{{{content}}}")


def format_paragraph_column(width: str, hanging_indent: str = "0pt") -> str:
    """Return the specification of a left-aligned column that wraps at `width`. Both arguments are LaTeX lengths."""
    return rf">{{\raggedright\arraybackslash\hangindent={hanging_indent}\relax}}p{{{width}}}"
