"""Sphinx's configuration. The source directory is the repository's root, so links work both here and in a checkout."""

import inspect
import re
from typing import get_type_hints

from pygments.lexers.python import PythonLexer
from sphinx.application import Sphinx

import oilkernel

project = "oilkernel"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]

root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "paper/codebook.md"]
exclude_patterns = [".*", "build", "results"]  # large directories, which Sphinx would otherwise traverse
myst_heading_anchors = 3

autodoc_member_order = "bysource"
autodoc_typehints = "none"  # the docstrings give shapes and units, which say more than the array types
autosummary_generate = False
napoleon_google_docstring = False
napoleon_use_param = napoleon_use_rtype = False
add_module_names = False
default_role = "literal"

html_theme = "furo"
html_title = "oilkernel"
html_copy_source = html_show_copyright = False
html_show_search_summary = False  # the excerpts are fetched, which fails when the site is opened from disk


def setup(app: Sphinx) -> None:
    """Register a lexer for Snakemake rules, and the handler that adds the generated content."""
    app.add_lexer("snakemake", PythonLexer)
    app.connect("source-read", _add_generated_content)


def _add_generated_content(_app: Sphinx, page_name: str, source: list[str]) -> None:
    """Add the directives that a Markdown viewer would show as noise to `source`, which holds the page's text."""
    if page_name == root_doc:
        table_pages = re.findall(r"^\| \[[^]]+\]\(([^)#]+)\.md\)", source[0], re.MULTILINE)
        source[0] += _format_directive("toctree", [":hidden:", *table_pages])
    elif page_name == "docs/api":
        source[0] += _render_api_reference()
    elif page_name == "paper/codebook":  # it has no title, because REPLICATION.md includes it
        source[0] = f"# Codebook\n\n{source[0]}"


def _render_api_reference() -> str:
    exports = {name: getattr(oilkernel, name) for name in oilkernel.__all__}
    functions = [name for name, value in exports.items() if inspect.isfunction(value)]
    classes = [name for name in exports if name not in functions]
    result_types = _find_result_types([exports[name] for name in functions]) - set(exports.values())
    result_paths = [f"{cls.__module__}.{cls.__name__}" for cls in sorted(result_types, key=lambda cls: cls.__name__)]
    sections = {
        "Summary": [".. autosummary::", "   :signatures: none", "", *(f"   ~oilkernel.{name}" for name in exports)],
        "Functions": [f".. autofunction:: oilkernel.{name}" for name in functions],
        "Classes": [
            f".. autoclass:: oilkernel.{name}\n   :members:\n   :inherited-members: Exception" for name in classes
        ],
        "Result types": [f".. autoclass:: {path}()\n   :members:\n   :undoc-members:" for path in result_paths],
    }
    return "".join(f"\n## {title}\n{_format_directive('eval-rst', lines)}" for title, lines in sections.items())


def _find_result_types(functions: list[object]) -> set[type]:
    """Return the package's classes that `functions` return, and those that their public methods return in turn."""
    result_types: set[type] = set()
    pending = list(functions)
    while pending:
        result_type = get_type_hints(pending.pop()).get("return")
        if inspect.isclass(result_type) and result_type.__module__.startswith("oilkernel."):
            if result_type not in result_types:
                methods = inspect.getmembers(result_type, inspect.isfunction)
                pending += [method for name, method in methods if not name.startswith("_")]
            result_types.add(result_type)
    return result_types


def _format_directive(name: str, lines: list[str]) -> str:
    return "\n".join(["", f"```{{{name}}}", *lines, "```", ""])
