"""LaTeX for the letters and symbols that pdfLaTeX's UTF-8 input lacks, from fonts that every installation has."""

# ruff: noqa: RUF001

import unicodedata

_GREEK_NAMES = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho varsigma sigma tau upsilon "
    "varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega epsilon vartheta phi"
)
_SYMBOL_NAMES = "Delta le ge ne approx infty surd Sigma partial rightarrow leftarrow uparrow downarrow ldots"
_MATH_GLYPHS = {
    **{
        key: f"\\{name}"
        for key, name in zip("αβγδεζηθικλμνξπρςστυφχψωΓΔΘΛΞΠΣΥΦΨΩϵϑϕ", _GREEK_NAMES.split(), strict=True)
    },
    **{key: rf"\mathrm{{{latin}}}" for key, latin in zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True)},
    **{key: f"\\{name}" for key, name in zip("∆≤≥≠≈∞√∑∂→←↑↓…", _SYMBOL_NAMES.split(), strict=True)},
    **{key: f"{{}}_{{{value}}}" for key, value in zip("₀₁₂₃₄₅₆₇₈₉₊₋ₜ", "0123456789+-t", strict=True)},
    **{key: f"{{}}^{{{value}}}" for key, value in zip("⁰⁴⁵⁶⁷⁸⁹⁺⁻", "0456789+-", strict=True)},
    "ο": "o",
    "−": "-",
}
# Character codes in the OT2 encoding of the AMS's Cyrillic font.
_CYRILLIC_CODES = {
    **dict(zip("АБВГДЕЗИКЛМНОПРСТУФХЦЧШЩЫЈЪЬ", b"ABVGDEZIKLMNOPRSTUFHCQXWYJ_^", strict=True)),
    **dict(zip("абвгдезиклмнопрстуфхцчшщыјъь", b"abvgdeziklmnoprstufhcqxwyj\x7f~", strict=True)),
    **dict(zip("ЊЉЏЭІЄЂЋњљџэієђћЮЖЙЁ", range(20), strict=True)),
    **dict(zip("Яюжйёя", [23, 24, 25, 26, 27, 31], strict=True)),
}
# By combining character: grave, acute, circumflex, tilde, macron, breve, dot, diaeresis, caron, and those below.
_TEXT_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030c\u0323\u0327\u0328", "`'^~=u.\"vdck", strict=True)
)
_TEXT_ACCENTS["\u0326"] = "textcommabelow"
_MATH_ACCENTS = {"\u0301": "acute", "\u0308": "ddot"}


def compose_glyph(character: str) -> str | None:
    """Return LaTeX that prints a Greek, Cyrillic or accented Latin letter or a common symbol, or else None."""
    if character in _MATH_GLYPHS:
        return rf"\ensuremath{{{_MATH_GLYPHS[character]}}}"
    if character in _CYRILLIC_CODES:
        # A primitive's name is rebound within the group, because a new name would be undefined in a moving argument.
        return rf"{{\font\nullfont=wncyr10 at 1em\relax\nullfont\char{_CYRILLIC_CODES[character]}}}"
    if character in "Її":  # the font lacks these, and Latin has the same glyphs
        return "Ïï"["Її".index(character)]
    base, *marks = list(unicodedata.normalize("NFD", character))
    is_greek = base in _MATH_GLYPHS
    accents = _MATH_ACCENTS if is_greek else _TEXT_ACCENTS
    is_letter = is_greek or (base.isascii() and base.isalpha())
    if not (is_letter and marks and all(mark in accents for mark in marks)):
        return None
    glyph = _MATH_GLYPHS.get(base) or base
    for mark in sorted(marks, key=unicodedata.combining, reverse=True):  # TeX needs the upper accent innermost
        glyph = f"\\{accents[mark]}{{{glyph}}}"
    return rf"\ensuremath{{{glyph}}}" if is_greek else glyph
