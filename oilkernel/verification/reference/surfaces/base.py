"""The interface of a reference surface, and the quadrature rule that the implementations share."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from oilkernel.core.validation import FloatArray

_LEGENDRE_NODES, _LEGENDRE_WEIGHTS = np.polynomial.legendre.leggauss(16)


class ReferenceSurface(NamedTuple):
    """Two functions of one row of the fits, an array of evaluation points, and a maturity in years."""

    price_calls: Callable[[pd.Series, FloatArray, float], FloatArray]
    """Undiscounted call prices at the strikes, for a unit forward."""
    compute_pdf_and_cdf: Callable[[pd.Series, FloatArray, float], tuple[FloatArray, FloatArray]]
    """The density and the CDF at x = log(S_T / F)."""


def build_composite_legendre_rule(edges: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the nodes and weights of a Gauss-Legendre rule on each interval between consecutive `edges`."""
    starts, half_widths = edges[:-1, None], np.diff(edges)[:, None] / 2
    return (starts + half_widths * (_LEGENDRE_NODES + 1)).ravel(), (half_widths * _LEGENDRE_WEIGHTS).ravel()
