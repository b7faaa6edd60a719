"""Runs the manual's examples as written, in a copy of the checkout whose default settings are small.

The examples share their builds: `results` and `again` start as copies of the suite's shared run, and the walk-through
finds the README's `mine` up to date. `make docs` checks the links.
"""

import shutil
import subprocess
import sys

import pytest
import yaml

from oilkernel.settings import Settings
from oilkernel.workflow.variants import build_variant_settings
from tests.running import ROOT, SMALL_SETTINGS, copy_checkout, extract_examples, requires_latex

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SHELL_PREAMBLE = """
set -e
make() { [ "$1" = test ] || command make -o ready -o latex BIN="$PWD/python" "$@"; }
oilkernel() {
    # The runs on input files can't reuse the suite's shared run, so they omit its second horizon and its variants.
    [[ "$*" =~ ^paper.*--out\\ (mine|revised)$ ]] && set -- "$@" --set horizons=30 --set 'robustness.variants=[]'
    ./python -m oilkernel "$@"
}
snakemake() { ./python -m snakemake "$@"; }
"""


def run_shell(script, directory):
    process = subprocess.run(
        ["bash", "-c", SHELL_PREAMBLE + script], cwd=directory, capture_output=True, text=True, check=False
    )
    assert process.returncode == 0, process.stdout[-2000:] + process.stderr[-2000:]


@pytest.fixture(scope="module")
def checkout(tmp_path_factory, simulated):
    directory = copy_checkout(tmp_path_factory.mktemp("examples"))
    (directory / "paper/settings.yaml").write_text(yaml.safe_dump(SMALL_SETTINGS))
    (directory / "python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    index = simulated.truth[["date"]].assign(OVXCLS=100 * simulated.truth["v0"] ** 0.5)
    index.to_csv(directory / "OVXCLS.csv", index=False)
    run_shell("chmod +x python; mkdir -p .venv/bin; touch .venv/bin/activate; oilkernel simulate .", directory)
    shutil.copy(directory / "prices.csv", directory / "USO.csv")
    return directory


@pytest.fixture
def example_directory(checkout, results_directory):
    """The checkout with new copies of the suite's shared run, so that no page has to undo another's changes to it."""
    for name in ("results", "again"):
        shutil.rmtree(checkout / name, ignore_errors=True)
        shutil.copytree(results_directory, checkout / name)
    return checkout


@requires_latex
@pytest.mark.parametrize("page", [page for page in PAGES if extract_examples(page, "sh")], ids=lambda page: page.name)
def test_shell_examples_run(page, example_directory):
    run_shell("".join(extract_examples(page, "sh")), example_directory)


@requires_latex
def test_python_examples_run(example_directory):
    (example_directory / "examples.py").write_text(
        "".join(code for page in PAGES for code in extract_examples(page, "python"))
    )
    run_shell("MPLBACKEND=agg ./python -W error::RuntimeWarning examples.py", example_directory)
    assert (example_directory / "day.png").stat().st_size > 10_000


@pytest.mark.parametrize("text", [text for page in PAGES for text in extract_examples(page, "yaml")])
def test_settings_examples_load(text):
    assert build_variant_settings(Settings().with_overrides(yaml.safe_load(text)))[""] != Settings()
