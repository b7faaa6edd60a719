"""Tests of the import boundaries that keep later pipeline stages independent of the loading code."""

import subprocess
import sys

import pytest

LOADING_PACKAGES = ("oilkernel.market.early_exercise", "oilkernel.market.io", "oilkernel.market.readers")


def list_imported_modules(*module_names: str) -> list[str]:
    """Return the modules loaded by importing `module_names` in a new interpreter."""
    code = f"import sys, {', '.join(module_names)}; print(*sys.modules)"
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()


@pytest.mark.slow
def test_metadata_imports_no_numerical_library():
    assert {"numpy", "pandas", "scipy", "pyarrow"}.isdisjoint(list_imported_modules("oilkernel.market.metadata"))


@pytest.mark.slow
def test_downstream_modules_import_no_loading_code():
    modules = list_imported_modules(
        "oilkernel.market.dataset", "oilkernel.market.horizon_support", "oilkernel.market.underlying.returns"
    )
    assert [name for name in modules if name.startswith(LOADING_PACKAGES)] == []
