import fcntl
import os
import shutil

import pytest
from hypothesis import settings

import oilkernel
from oilkernel.simulation.market import simulate_market
from oilkernel.simulation.options import SimulationOptions
from tests.running import SMALL_SETTINGS, run_paper

# Subprocesses, and so the workflow's workers, inherit these. Python hides most deprecation warnings by default.
os.environ["PYTHONWARNINGS"] = (
    "error::DeprecationWarning,error::PendingDeprecationWarning,error::FutureWarning,"
    'ignore:Argument "writer_name"'  # Snakemake's HTML report passes it to Docutils
)
# The tests already occupy every core, and each further worker would import the libraries again.
os.environ["PYTHON_CPU_COUNT"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def simulated():
    """Two years of raw files, with the crash and the split."""
    return simulate_market(SimulationOptions.parse(SMALL_SETTINGS["simulation"]))


@pytest.fixture(scope="session")
def market(simulated):
    return oilkernel.load_market(simulated.quotes, simulated.prices, simulated.rates)


@pytest.fixture(scope="session")
def fits(market):
    return oilkernel.calibrate(market, threads=2)


@pytest.fixture(scope="session")
def results_directory(tmp_path_factory):
    """A full build under SMALL_SETTINGS, on two workers. Tests that modify it use `results_copy`."""
    root = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:  # the test processes share one build
        root = root.parent
    output_directory, marker = root / "it's 100% a_b & #1 {$x}", root / "results_built"
    with (root / "results.lock").open("w") as lock_file:
        fcntl.flock(lock_file, fcntl.LOCK_EX)
        if not marker.exists():
            run_paper(output_directory, full_build=True, env=os.environ | {"PYTHON_CPU_COUNT": "2"})
            marker.touch()
    return output_directory


@pytest.fixture
def results_copy(results_directory, tmp_path):
    return shutil.copytree(results_directory, tmp_path / "copy", copy_function=shutil.copyfile)


def pytest_collection_modifyitems(items):
    """Mark as slow every test that needs the simulated market or the built results, and every end-to-end test."""
    for item in items:
        is_end_to_end = item.path.parent.name in {"cli", "real", "workflow"} or item.path.stem == "test_workflow"
        if is_end_to_end or not {"simulated", "results_directory"}.isdisjoint(item.fixturenames):
            item.add_marker(pytest.mark.slow)
