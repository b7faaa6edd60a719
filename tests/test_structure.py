"""Import costs, extension stubs, and agreement between the instruction sets. `make lint` checks the layers."""

import os
import subprocess
import sys

import numpy as np
import pytest

from oilkernel._ext.cpu import get_instruction_sets
from tests.running import ROOT


def test_every_extension_has_stub():
    assert {path.stem for path in ROOT.glob("ext/*.pyx")} == {path.stem for path in ROOT.glob("oilkernel/_ext/*.pyi")}


def run_python(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True, check=True
    ).stdout


@pytest.mark.slow
def test_help_and_planning_import_no_numerical_library():
    assert run_python("import sys, oilkernel.cli.main; print('pydantic' in sys.modules)").strip() == "False"
    code = """
import sys
from oilkernel.settings import Settings
from oilkernel.workflow.runner import inspect_workflow
run = inspect_workflow(Settings())
print(len({job.compute_fingerprint() for job in run.targets.named_jobs.values()}) > 100, "numpy" in sys.modules)
"""
    assert run_python(code).split() == ["True", "False"]


@pytest.mark.slow
def test_instruction_sets_give_equal_results():
    code = """
import numpy as np, oilkernel
from oilkernel.simulation.options import SimulationOptions
from oilkernel.simulation.market import simulate_market
fits = oilkernel.calibrate(oilkernel.load_market(*simulate_market(SimulationOptions(end="2013-11-20"))[:3]))
X = np.random.default_rng(0).normal(size=(500, 6))
print(*fits["atm_vol_30"], *oilkernel.bootstrap_quantile_process(X[:, 1:], X[:, 0], [0.2, 0.7], 30).se.ravel())
"""
    results = [np.array(run_python(code, OILKERNEL_SIMD=name).split(), dtype=float) for name in get_instruction_sets()]
    for result in results:
        np.testing.assert_allclose(result, results[-1], rtol=1e-7)
