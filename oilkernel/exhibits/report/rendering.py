"""Rendering of the report's Jinja templates, and the variables and filters that they can use."""

import csv
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from oilkernel.core import specification
from oilkernel.density.calibrations.registry import CALIBRATIONS
from oilkernel.exhibits import labels
from oilkernel.exhibits.latex import SafeLatex, escape_latex
from oilkernel.exhibits.report import wording
from oilkernel.exhibits.report.cells import CellFormatter, TableView
from oilkernel.exhibits.report.macros import render_macros
from oilkernel.exhibits.topics import load_exhibits
from oilkernel.surface.registry import SURFACE_MODELS


def render_report(
    template_directory: Path, template: str, tables: Mapping[str, pd.DataFrame], context: Mapping[str, Any]
) -> tuple[str, str]:
    """Return the LaTeX source of the report and of its number macros.

    `context` contains variables for `template`. It must have `simulated` and `h`, the main horizon.
    """
    environment, formatter = _LatexEnvironment(template_directory), CellFormatter()
    bibliography = _Bibliography(template_directory / "references.csv")
    exhibits = _ReportExhibits(environment, tables, context["simulated"])
    environment.filters |= {
        "format_number": formatter.format_number,
        "format_magnitude": formatter.format_magnitude,
        "format_p_value": formatter.format_p_value,
        "format_list": wording.format_latex_list,
        "format_date": wording.format_date,
        "encode_pdf_string": encode_pdf_string,
    }
    environment.globals |= {
        **context,
        "horizon": context["h"],
        "tables": exhibits.get_tables(context["h"]),
        "get_tables": exhibits.get_tables,
        "insert_table": exhibits.insert_table,
        "insert_figure": exhibits.insert_figure,
        # The next three are named after the LaTeX commands.
        "ref": exhibits.format_reference,
        "cite": bibliography.cite_in_text,
        "citep": bibliography.cite_in_parentheses,
        "get_cited_works": bibliography.get_cited_works,
        "labels": labels,
        "specification": specification,
        "surface_models": SURFACE_MODELS,
        "calibrations": CALIBRATIONS,
        "wording": wording,
        "notna": pd.notna,
    }
    report = environment.get_template(template).render() + "\n"
    return report, render_macros(tables, formatter.formats, context["simulated"])


def encode_pdf_string(text: str) -> SafeLatex:
    """Encode `text` for the PDF's metadata, which can contain any character but none of `escape_latex`'s commands."""
    characters = " ".join(text.split())
    return SafeLatex(
        "".join(char if char.isascii() and char.isalnum() else rf"\unichar{{{ord(char)}}}" for char in characters)
    )


class _LatexEnvironment(Environment):
    """An environment with delimiters that LaTeX does not use. It escapes values, but not the output of macros."""

    def __init__(self, template_directory: Path) -> None:
        super().__init__(
            block_start_string="<%",
            block_end_string="%>",
            variable_start_string="<<",
            variable_end_string=">>",
            comment_start_string="<#",
            comment_end_string="#>",
            loader=FileSystemLoader(template_directory),
            undefined=StrictUndefined,
            finalize=escape_latex,
            trim_blocks=True,
            lstrip_blocks=True,
        )

    def concat(self, parts: Iterable[str]) -> SafeLatex:
        return SafeLatex("".join(parts).strip())


class _ReportExhibits:
    """Insertion of exhibits and references to them. A per-horizon exhibit takes its horizon: ("contest", 30)."""

    def __init__(self, environment: _LatexEnvironment, tables: Mapping[str, pd.DataFrame], simulated: bool) -> None:
        self._environment, self._simulated = environment, simulated
        self._tables = {name: TableView(name, frame) for name, frame in tables.items()}

    def get_tables(self, horizon: int) -> dict[str, TableView]:
        """Return every table by name, and those of `horizon` also without their suffix: contest for contest_30."""
        return {name.removesuffix(f"_{horizon}"): table for name, table in self._tables.items()} | self._tables

    def insert_table(self, name: str, horizon: int | None = None) -> SafeLatex:
        return SafeLatex(rf"\input{{tables/{_format_file_stem(name, horizon)}.tex}}")

    def insert_figure(self, name: str, horizon: int | None = None, caption: str = "") -> SafeLatex:
        """Insert a figure. `caption` defaults to the one in the registry."""
        if not caption:
            captions = {exhibit.name: exhibit.caption for exhibit in load_exhibits()}
            template = self._environment.from_string(captions[f"{name}_{{horizon}}" if horizon else name])
            variables: Mapping[str, Any] = self._environment.globals
            truncation = "truncated" if variables["settings"]["moments"]["support"] else "untruncated"
            if variables["settings"]["moments"]["definition"] == "quantile":
                truncation = "quantile-based"
            caption = template.render(horizon=horizon or variables["horizon"], truncation=truncation)
        if self._simulated and not name.startswith("public"):
            caption += r" \textbf{Simulated data.}"
        return SafeLatex(rf"\exhibit{{{_format_file_stem(name, horizon)}}}{{{caption}}}")

    def format_reference(self, name: str, horizon: int | None = None) -> SafeLatex:
        stem = _format_file_stem(name, horizon)
        kind = "table" if stem in self._tables else "figure"
        return SafeLatex(rf"{kind.title()}~\ref{{{kind}:{stem}}}")


class _Bibliography:
    """The works in a CSV file, and which of them have been cited.

    The columns are key, authors ("Surname, initials", separated by semicolons), year, title, source and place.
    """

    def __init__(self, path: Path) -> None:
        with path.open(newline="") as stream:
            self._works = {work["key"]: work for work in csv.DictReader(stream)}
        self._cited_keys = set[str]()

    def cite_in_text(self, key: str) -> SafeLatex:
        """Cite a work as "Heston (1993)"."""
        return self._cite_work(key, "{} ({})")

    def cite_in_parentheses(self, *keys: str) -> SafeLatex:
        """Cite works as "(Heston, 1993; Kou, 2002)"."""
        return SafeLatex(f"({'; '.join(self._cite_work(key, '{}, {}') for key in keys)})")

    def get_cited_works(self) -> list[dict[str, str]]:
        return sorted((self._works[key] for key in self._cited_keys), key=lambda work: (work["authors"], work["year"]))

    def _cite_work(self, key: str, pattern: str) -> SafeLatex:
        self._cited_keys.add(key)
        work = self._works[key]
        surnames = [author.split(",")[0] for author in work["authors"].split("; ")]
        authors = " and ".join(surnames) if len(surnames) < 3 else f"{surnames[0]} et al."
        return SafeLatex(rf"\hyperlink{{work:{key}}}{{{escape_latex(pattern.format(authors, work['year']))}}}")


def _format_file_stem(name: str, horizon: int | None) -> str:
    return f"{name}_{horizon}" if horizon else name
