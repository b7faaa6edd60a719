"""Reference spline surface: SciPy's B-splines, integrated by composite Gauss-Legendre quadrature."""

import numpy as np
import pandas as pd
from scipy.interpolate import BSpline
from scipy.stats import norm

from oilkernel.core.validation import FloatArray
from oilkernel.verification.reference.surfaces.base import ReferenceSurface, build_composite_legendre_rule

_MAX_ABS_U = 5


class _SplineDensity:
    """The distribution of x = shift + scale * sinh(u), where the log density of u is a cubic B-spline."""

    def __init__(self, coefficients: FloatArray, scale: float) -> None:
        knot_spacing = 2 * _MAX_ABS_U / (len(coefficients) - 3)
        self.knots = knot_spacing * np.arange(-3, len(coefficients) + 1) - _MAX_ABS_U
        self.log_density, self.scale = BSpline(self.knots, coefficients, 3), scale
        u, weights = self._build_tail_quadrature(-_MAX_ABS_U)
        self.mass = weights.sum()
        self.shift = -np.log(weights @ np.exp(scale * np.sinh(u)) / self.mass)

    def price_calls(self, strikes: FloatArray) -> FloatArray:
        prices = []
        for strike in strikes:
            u, weights = self._build_tail_quadrature(self._transform_to_u(np.log(strike)))
            prices.append(weights @ (np.exp(self.shift + self.scale * np.sinh(u)) - strike) / self.mass)
        return np.array(prices)

    def compute_pdf_and_cdf(self, x: FloatArray) -> FloatArray:
        u = self._transform_to_u(x)
        pdf = np.exp(self.log_density(u)) / (self.mass * self.scale * np.cosh(u))
        return np.array([pdf, [1 - self._build_tail_quadrature(start)[1].sum() / self.mass for start in u]])

    def _transform_to_u(self, x: FloatArray) -> FloatArray:
        return np.asarray(np.clip(np.arcsinh((x - self.shift) / self.scale), -_MAX_ABS_U, _MAX_ABS_U))

    def _build_tail_quadrature(self, start: float | FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return nodes above u = `start`, and weights multiplied by the unnormalized density."""
        u, weights = build_composite_legendre_rule(np.append(start, self.knots[:-3][self.knots[:-3] > start]))
        return u, weights * np.exp(self.log_density(u))


def _price_calls(fit: pd.Series, strikes: FloatArray, maturity: float) -> FloatArray:
    return np.asarray(sum(weight * density.price_calls(strikes) for weight, density in _build_mixture(fit, maturity)))


def _compute_pdf_and_cdf(fit: pd.Series, x: FloatArray, maturity: float) -> tuple[FloatArray, FloatArray]:
    pdf, cdf = np.sum([weight * density.compute_pdf_and_cdf(x) for weight, density in _build_mixture(fit, maturity)], 0)
    return pdf, cdf


def _build_mixture(fit: pd.Series, maturity: float) -> list[tuple[float, _SplineDensity]]:
    """Return the weight of each expiry adjacent to `maturity`, and its density rescaled to the variance there."""
    expiries, sds = fit["spline_maturity"], fit["spline_sd"]
    variance = np.interp(maturity, expiries, sds**2) * maturity / np.clip(maturity, expiries[0], expiries[-1])
    components = []
    for index, coefficients in enumerate(fit["spline_coefficients"].reshape(len(expiries), -1)):
        if weight := np.interp(maturity, expiries, np.arange(len(expiries)) == index):
            scale, ratio = fit["spline_scale"][index], np.sqrt(variance) / sds[index]
            if abs(np.log(ratio)) > 1e-6:
                atm_call = _rescale_density(coefficients, scale, ratio).price_calls(np.ones(1))[0]
                implied_sd = 2 * norm.ppf((1 + atm_call) / 2)
                ratio **= 1 / np.clip(np.log(implied_sd / sds[index]) / np.log(ratio), 0.5, 2)
            components.append((float(weight), _rescale_density(coefficients, scale, ratio)))
    return components


def _rescale_density(coefficients: FloatArray, scale: float, ratio: float) -> _SplineDensity:
    centres = 2 * _MAX_ABS_U / (len(coefficients) - 3) * (np.arange(len(coefficients)) - 1) - _MAX_ABS_U
    return _SplineDensity(coefficients - max(ratio - 1, 0) * scale * np.maximum(np.sinh(centres) - 4, 0), ratio * scale)


REFERENCE = ReferenceSurface(_price_calls, _compute_pdf_and_cdf)
