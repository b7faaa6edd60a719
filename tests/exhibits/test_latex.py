"""Tests of LaTeX escaping and number formats."""

import re
import shutil
import subprocess
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oilkernel.exhibits.glyphs import compose_glyph
from oilkernel.exhibits.latex import escape_latex, format_latex_number
from oilkernel.verification.checks.printed_numbers import _matches_stored_value
from oilkernel.workflow.latex import compile_pdf
from tests.running import requires_latex


@given(st.text())
def test_escape_latex_leaves_no_special_character(text):
    escapes = r"\\[&%$#{}_]|\\(allowbreak|textbackslash|textasciitilde|textasciicircum|textquotedbl)\{\}|\{[][<>`*]?\}"
    text = "".join(character for character in unicodedata.normalize("NFC", text) if not compose_glyph(character))
    assert not set(re.sub(escapes, "", escape_latex(text))) & set("\\&%$#{}_^~\n")


@pytest.mark.parametrize(
    ("value", "number_format", "expected"),
    [
        (0.002, "0%", r"0.2\%"),
        (0, "0%", r"0\%"),
        (1e-9, "1%", r"{<}0.001\%"),
        (0.9996, "1%", r"99.96\%"),
        (1 - 1e-9, "0%", r"{>}99.99\%"),
        (1, "0%", r"100\%"),
        (0.0009, "p", "{<}0.001"),
        (0.001, "p", "0.001"),
        (0, "p", "{<}0.001"),
        (-0.004, "2+", "-0.004"),
        (1234.5, "1+", "1{,}234.5"),
    ],
)
def test_format_latex_number_distinguishes_small_values_from_zero(value, number_format, expected):
    assert format_latex_number(value, number_format) == expected


@given(st.floats(1e-300, 1), st.sampled_from(["0%", "1%", "2%", "p", "3+"]))
def test_positive_share_is_printed_as_nonzero_and_verifies(share, number_format):
    printed = format_latex_number(share, number_format)
    assert re.search("[1-9]", printed)
    assert _matches_stored_value(printed, repr(share))


@pytest.mark.slow
@requires_latex
def test_letters_outside_latin_1_are_typeset(tmp_path):
    name, glyphs = "π β Γ λ ≤", "".join(filter(compose_glyph, map(chr, range(0x180, 0x2300))))
    assert set("ΔάșỹЖяї₂") <= set(glyphs)
    body = rf"{escape_latex(name)}\par\textbf{{{escape_latex(' '.join(glyphs))}}}"
    assert "U+" not in body
    preamble = r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{lmodern,amsmath}"
    (tmp_path / "name.tex").write_text(rf"{preamble}\begin{{document}}{body}\end{{document}}")
    pdf = compile_pdf(tmp_path / "name.tex")
    if shutil.which("pdftotext"):
        text = subprocess.run(["pdftotext", "-", "-"], input=pdf, capture_output=True, check=True).stdout.decode()
        assert "".join(text.split()).startswith(name.replace(" ", ""))
