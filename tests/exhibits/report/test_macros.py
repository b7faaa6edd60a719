"""Tests of numbers.tex and the tabulars, which an author's own manuscript includes."""

import re
import shutil

import pandas as pd

from oilkernel.exhibits.report.macros import render_macros
from oilkernel.workflow.latex import compile_pdf
from tests.running import ROOT, extract_examples, requires_latex


@requires_latex
def test_manual_example_compiles_with_every_tabular(results_directory, tmp_path):
    shutil.copytree(results_directory, tmp_path / "results", ignore=shutil.ignore_patterns("data", "raw", ".*"))
    (manuscript,) = extract_examples(ROOT / "docs/walkthrough.md", "latex")
    assert len(manuscript.splitlines()) == 10
    tabulars = sorted(results_directory.glob("tabulars/*.tex"))
    assert [path.name for path in tabulars] == sorted(path.name for path in results_directory.glob("tables/*.tex"))
    assert not any(re.search(r"\\caption|\\label", path.read_text()) for path in tabulars)
    inputs = "".join(rf"\input{{results/tabulars/{path.stem}}}\par" for path in tabulars)
    (tmp_path / "manuscript.tex").write_text(manuscript.replace(r"\end{document}", inputs + r" \end{document}"))
    assert compile_pdf(tmp_path / "manuscript.tex").startswith(b"%PDF")


def test_macros_cover_cited_numbers_and_verdicts(results_directory):
    report, numbers = ((results_directory / name).read_text() for name in ("report.tex", "numbers.tex"))
    macro_addresses = set(re.findall(r"% (\w+:\d+:\w+)$", numbers, re.MULTILINE))
    verdict_count = len(pd.read_csv(results_directory / "tables/verdicts_30.csv"))
    assert macro_addresses >= set(re.findall(r"\\cell\{(\w+:\d+:\w+)", report)) != set()
    assert macro_addresses >= {f"verdicts_30:{row}:verdict" for row in range(verdict_count)}


def test_render_macros_derives_unique_names_from_row_labels():
    effects = pd.DataFrame(
        {"moment": "vol", "term": ["drop_0", "a&b", "a%b"], "quantile": 0.95, "effect": [-1.26, 2, 3]}
    )
    macros = render_macros({"effects_21": effects}, {("effects_21", "effect"): "1"}, simulated=False)
    assert r"\newcommand{\EffectsTwentyOneVolDropZeroQNinetyFiveEffect}{\ensuremath{-1.3}}" in macros
    assert len(set(re.findall(r"newcommand\{(\\[A-Za-z]+)\}", macros))) == 4
