"""The registry of reference surfaces.

To add one, write a module here that has the surface model's name and defines `REFERENCE`, a `ReferenceSurface`.
"""

import pandas as pd

from oilkernel.core.validation import FloatArray
from oilkernel.surface.fits import get_surface_model_name
from oilkernel.verification.reference import discover_references, get_reference
from oilkernel.verification.reference.surfaces.base import ReferenceSurface

REFERENCE_SURFACES: frozendict[str, ReferenceSurface] = discover_references(__name__)


def price_reference_calls(fit: pd.Series, strikes: FloatArray, maturity: float) -> FloatArray:
    """Return undiscounted call prices for a unit forward, under the model of `fit`, one row of the fits."""
    return _get_reference_surface(fit).price_calls(fit, strikes, maturity)


def compute_reference_pdf_and_cdf(fit: pd.Series, x: FloatArray, maturity: float) -> tuple[FloatArray, FloatArray]:
    """Return the density and the CDF of x = log(S_T / F), under the model of `fit`, one row of the fits."""
    return _get_reference_surface(fit).compute_pdf_and_cdf(fit, x, maturity)


def _get_reference_surface(fit: pd.Series) -> ReferenceSurface:
    return get_reference(REFERENCE_SURFACES, get_surface_model_name(fit.to_frame().T), "surface")
