"""Reference Heston-Kou surface: Fourier inversion by composite Gauss-Legendre quadrature."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from oilkernel.core.validation import FloatArray
from oilkernel.surface.heston_kou import HESTON_KOU_PARAMETERS
from oilkernel.verification.reference.surfaces.base import ReferenceSurface, build_composite_legendre_rule

type ComplexArray = NDArray[np.complexfloating]


def price_heston_kou_calls(parameters: Sequence[float], strikes: FloatArray, maturity: float) -> FloatArray:
    """Return undiscounted call prices for a unit forward, by Lewis's formula."""
    u, weights = _build_quadrature(parameters, maturity, np.abs(np.log(strikes)).max())
    terms = weights * _evaluate_characteristic_function(parameters, u - 0.5j, maturity) / (u**2 + 0.25)
    return np.asarray(1 - np.sqrt(strikes) * _invert_fourier_transform(np.log(strikes), u, terms))


def compute_heston_kou_pdf_and_cdf(
    parameters: Sequence[float], x: FloatArray, maturity: float
) -> tuple[FloatArray, FloatArray]:
    """Return the density and the CDF of x = log(S_T / F)."""
    u, weights = _build_quadrature(parameters, maturity, np.abs(x).max())
    terms = weights * _evaluate_characteristic_function(parameters, u, maturity)
    return _invert_fourier_transform(x, u, terms), 0.5 - _invert_fourier_transform(x, u, terms / (1j * u))


def _evaluate_characteristic_function(
    parameters: Sequence[float], u: FloatArray | ComplexArray, maturity: float
) -> ComplexArray:
    """Return E[exp(iu log(S_T / F))], in the form that crosses no branch cut (Albrecher and others, 2007)."""
    v0, kappa, theta, sigma, rho, jump_rate, p_up, mean_up, mean_down = parameters
    b = kappa - 1j * rho * sigma * u
    d = np.sqrt(b**2 + sigma**2 * (u**2 + 1j * u))
    g, decay = (b - d) / (b + d), np.exp(-d * maturity)
    long_run_term = kappa * theta * ((b - d) * maturity - 2 * np.log((1 - g * decay) / (1 - g)))
    heston_term = (long_run_term + v0 * (b - d) * (1 - decay) / (1 - g * decay)) / sigma**2
    jump_term = p_up / (1 - 1j * u * mean_up) + (1 - p_up) / (1 + 1j * u * mean_down) - 1
    compensator = p_up / (1 - mean_up) + (1 - p_up) / (1 + mean_down) - 1
    exponent = heston_term + jump_rate * maturity * (jump_term - 1j * u * compensator)
    return np.asarray(np.exp(exponent))


def _build_quadrature(parameters: Sequence[float], maturity: float, max_abs_x: float) -> tuple[FloatArray, FloatArray]:
    """Return nodes and weights that are dense near zero and resolve exp(-iux) for |x| up to `max_abs_x`."""
    edges = [0.0, 0.01]
    while abs(_evaluate_characteristic_function(parameters, np.array([edges[-1]]), maturity)[0]) > 1e-14:
        edges.append(edges[-1] + min(edges[-1], 8 / max(max_abs_x, 0.5)))
    return build_composite_legendre_rule(np.array(edges))


def _invert_fourier_transform(x: FloatArray, u: FloatArray, terms: ComplexArray) -> FloatArray:
    return np.array([(np.exp(-1j * u * point) @ terms).real / np.pi for point in x])


REFERENCE = ReferenceSurface(
    lambda fit, strikes, maturity: price_heston_kou_calls(list(fit[HESTON_KOU_PARAMETERS]), strikes, maturity),
    lambda fit, x, maturity: compute_heston_kou_pdf_and_cdf(list(fit[HESTON_KOU_PARAMETERS]), x, maturity),
)
