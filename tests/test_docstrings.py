"""Validates the docstring of each public name with numpydoc, and runs its examples."""

import doctest
import inspect

import pytest
from matplotlib import pyplot
from numpydoc.docscrape import NumpyDocString
from numpydoc.validate import validate

import oilkernel

IGNORED_CODES = {
    "ES01",  # no extended summary
    "SA01",  # no See Also section
    "PR03",  # parameters out of order: related ones share an entry
    "PR04",  # a parameter without a type: the signature has it
    "PR07",  # a parameter without a description: its type can say enough
}
# These estimate nothing, or cite their source in a note.
NAMES_WITHOUT_REFERENCES = {"InputError", "OilkernelError", "load_market", "open_run", "plot", "surface_on"}

pytestmark = pytest.mark.parametrize("name", oilkernel.__all__)


@pytest.fixture(scope="module")
def example_directory(tmp_path_factory, simulated, results_directory):
    directory = tmp_path_factory.mktemp("examples")
    for kind in ("quotes", "prices", "rates"):
        getattr(simulated, kind).to_csv(directory / f"{kind}.csv", index=False)
    (directory / "results").symlink_to(results_directory)
    return directory


def test_docstring_passes_numpydoc_validation(name):
    errors = [(code, text) for code, text in validate(f"oilkernel.{name}")["errors"] if code not in IGNORED_CODES]
    if any(code == "PR01" and text.count("'") == 2 * text.count("'*") for code, text in errors):
        # Only variadic parameters are undocumented. The docstring may list the keywords that they accept instead.
        errors = [(code, text) for code, text in errors if code not in {"PR01", "PR02"}]
    assert errors == []


def test_docstring_cites_references(name):
    assert name in NAMES_WITHOUT_REFERENCES or NumpyDocString(inspect.getdoc(getattr(oilkernel, name)))["References"]


def test_docstring_examples_run(name, example_directory, monkeypatch):
    monkeypatch.chdir(example_directory)
    examples = doctest.DocTestParser().get_doctest(inspect.getdoc(getattr(oilkernel, name)), {}, name, None, None)
    result = doctest.DocTestRunner(verbose=False).run(examples)
    pyplot.close("all")
    assert result.attempted
    assert not result.failed
