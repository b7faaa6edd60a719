"""Tests of the discovery of calibrations."""

import subprocess
import sys

import pytest

from oilkernel import InputError
from oilkernel.density import calibrations
from oilkernel.density.calibrations.registry import CALIBRATIONS, CalibrationOptions


def test_registry_lists_builtin_calibrations_first():
    assert list(CALIBRATIONS)[:5] == ["kde", "beta", "power", "conditional", "shrunk"]


@pytest.mark.parametrize("method", CALIBRATIONS)
def test_calibration_has_metadata_and_is_valid_option(method):
    calibration_class = CALIBRATIONS[method]
    assert CalibrationOptions(method=method).method == calibration_class.NAME
    assert calibration_class.LABEL
    assert calibration_class.DESCRIPTION.endswith(".")


def test_options_reject_unregistered_method():
    with pytest.raises(InputError, match="setting 'method' is 'gamma': input should be 'kde', 'beta'"):
        CalibrationOptions.parse({"method": "gamma"})


@pytest.mark.slow
def test_new_module_is_discovered_without_importing_numpy(tmp_path):
    (tmp_path / "example.py").write_text(
        "from oilkernel.density.calibrations.beta import BetaCalibration\n"
        "class ExampleCalibration(BetaCalibration):\n"
        "    NAME = 'example'\n"
    )
    code = (
        f"import sys, {calibrations.__name__} as package\n"
        "package.__path__.append(sys.argv[1])\n"
        "from oilkernel.settings import Settings\n"
        "print(Settings.parse({'calibration': {'method': 'example'}}).calibration.method, 'numpy' in sys.modules)"
    )
    process = subprocess.run([sys.executable, "-c", code, tmp_path], capture_output=True, text=True, check=True)
    assert process.stdout.split() == ["example", "False"]
