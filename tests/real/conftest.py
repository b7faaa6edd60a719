"""Fixtures for the tests on vendor data."""

import os
from pathlib import Path

import pytest

from tests.running import ROOT


@pytest.fixture(scope="session")
def vendor_data_directory():
    """Return the directory of vendor data, which cannot be redistributed."""
    directory = Path(os.environ.get("OILKERNEL_REAL_DATA", ROOT.parent / "shared/real"))
    if not directory.is_dir():
        pytest.skip("vendor data not found; set OILKERNEL_REAL_DATA to its directory")
    return directory
