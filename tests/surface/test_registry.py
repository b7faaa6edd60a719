"""Discovery and selection of surface models."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import oilkernel
from oilkernel.surface.fits import build_surface_batch
from oilkernel.surface.options import FitOptions
from oilkernel.surface.registry import SURFACE_MODELS
from tests.surface.factories import LognormalMixture, make_surface_quotes

EXTRA_MODEL_SOURCE = """
from dataclasses import replace
lazy from oilkernel.surface import spline

def create_model():
    return replace(spline.create_model(), name="extra", label="Extra")
"""


def run_python(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True).strip()


@pytest.mark.parametrize("name", SURFACE_MODELS)
def test_model_fit_has_its_name_and_declared_parameters(name):
    fits = oilkernel.calibrate(oilkernel.load_market(make_surface_quotes(LognormalMixture(0.3))), model=name)
    assert list(fits["model"]) == [name]
    assert np.isfinite(fits[SURFACE_MODELS[name].parameter_names]).all(axis=None)


@pytest.mark.parametrize("name", ["unknown", None, 1, ["spline"]])
def test_unregistered_model_error_lists_registered_names(name):
    with pytest.raises(oilkernel.InputError, match=r"setting 'model' is .*'heston_kou'.*'spline'"):
        FitOptions.parse({"model": name})


@pytest.mark.slow
def test_options_and_model_metadata_do_not_import_numpy():
    code = """
import sys
from oilkernel.surface.options import FitOptions
from oilkernel.surface.registry import SURFACE_MODELS
for name, model in SURFACE_MODELS.items():
    FitOptions(model=name), repr(model), model.parameter_names
print("numpy" in sys.modules)
"""
    assert run_python(code) == "False"


@pytest.mark.slow
@pytest.mark.parametrize("name", SURFACE_MODELS)
def test_model_package_can_be_imported_before_registry(name):
    code = f"import oilkernel.surface.{name}; from oilkernel.surface import registry; print(*registry.SURFACE_MODELS)"
    assert run_python(code).split() == list(SURFACE_MODELS)


@pytest.mark.slow
def test_new_subpackage_is_discovered_and_fitted(tmp_path):
    (tmp_path / "extra").mkdir()
    (tmp_path / "extra/__init__.py").write_text(EXTRA_MODEL_SOURCE)
    quotes_path = tmp_path / "quotes.csv"
    make_surface_quotes(LognormalMixture(0.3)).to_csv(quotes_path, index=False)
    code = f"""
import oilkernel.surface
oilkernel.surface.__path__.append({str(tmp_path)!r})
fits = oilkernel.calibrate(oilkernel.load_market({str(quotes_path)!r}), model="extra")
print(fits["model"].item(), round(oilkernel.uncut_moments(fits)["vol"].item()))
"""
    assert run_python(code) == "extra 30"


def test_fits_without_model_column_are_heston_kou_and_mixed_models_are_rejected(fits):
    assert np.array_equal(
        build_surface_batch(fits.drop(columns=["model", "failure"])).compute_atm_sd(0.1),
        build_surface_batch(fits).compute_atm_sd(0.1),
    )
    with pytest.raises(oilkernel.InputError, match="of one model"):
        build_surface_batch(pd.concat([fits, fits.assign(model="spline")]))
