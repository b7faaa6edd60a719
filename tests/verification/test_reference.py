"""Tests of the registries of reference implementations."""

import pandas as pd
import pytest

from oilkernel.density.calibrations.registry import CALIBRATIONS
from oilkernel.runs.manifest import read_manifest
from oilkernel.surface.registry import SURFACE_MODELS
from oilkernel.verification.checks import densities
from oilkernel.verification.context import CheckFailedError, CheckSkippedError, VerificationContext
from oilkernel.verification.reference import surfaces
from oilkernel.verification.reference.calibrations import REFERENCE_CALIBRATIONS
from oilkernel.verification.reference.surfaces import REFERENCE_SURFACES


def test_every_builtin_model_has_reference():
    assert set(REFERENCE_SURFACES) == set(SURFACE_MODELS)
    assert set(REFERENCE_CALIBRATIONS) == set(CALIBRATIONS)


@pytest.mark.parametrize("check", [densities.check_pricing_errors, densities.check_moments])
def test_surface_without_reference_is_reported_by_name(check, results_directory, monkeypatch):
    monkeypatch.setattr(surfaces, "REFERENCE_SURFACES", {"spline": REFERENCE_SURFACES["spline"]})
    with pytest.raises(CheckSkippedError, match="the heston_kou surface is not verified"):
        check(VerificationContext(results_directory, read_manifest(results_directory)))


def test_calibration_without_reference_is_reported_and_others_are_checked(results_copy, monkeypatch):
    monkeypatch.setattr(densities, "REFERENCE_CALIBRATIONS", {"kde": REFERENCE_CALIBRATIONS["kde"]})
    context = VerificationContext(results_copy, read_manifest(results_copy))
    with pytest.raises(CheckSkippedError, match="the beta calibration is not verified"):
        densities.check_moments(context)
    path = results_copy / "data/moments_30.parquet"
    pd.read_parquet(path).eval("kurt = 1.01 * kurt").to_parquet(path)
    with pytest.raises(CheckFailedError, match="deviates by"):
        densities.check_moments(context)
