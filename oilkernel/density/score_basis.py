"""A bounded orthonormal basis of functions of the normal score, and the shrinkage prior on its coefficients."""

import numpy as np
from scipy.special import ndtr

from oilkernel.core.validation import FloatArray
from oilkernel.density.kde import compute_normal_log_pdf
from oilkernel.density.quadrature import UniformGridDistribution

# Both were tuned on simulated scores only: flat, shifted, U-shaped, W-shaped and drifting pricing kernels, and crashes.
SCORE_LIMIT = 3.0
PRIOR_SD = np.array([0.08, 0.16, 0.04, 0.04, 0.04, 0.04])  # location, scale, then four shape terms

BASIS_ORDERS = np.arange(1, len(PRIOR_SD) + 1)
_NODES, _SPACING = np.linspace(-SCORE_LIMIT, SCORE_LIMIT, 61, retstep=True)
NORMAL_GRID = UniformGridDistribution(
    float(_SPACING), np.exp(compute_normal_log_pdf(_NODES[None])), np.full((1, 2), ndtr(-SCORE_LIMIT))
)


def saturate_scores(z: FloatArray) -> FloatArray:
    """Map `z` monotonically onto [-1, 1], with zero slope at and beyond `SCORE_LIMIT`."""
    return np.asarray(np.sin(np.clip(z, -SCORE_LIMIT, SCORE_LIMIT) * (np.pi / 2 / SCORE_LIMIT)))


def _compute_powers(z: FloatArray) -> FloatArray:
    return np.vander(saturate_scores(z), len(BASIS_ORDERS) + 1, increasing=True)


def _compute_basis_coefficients() -> FloatArray:
    powers = _compute_powers(_NODES)
    gram_matrix = powers.T * NORMAL_GRID.masses @ powers
    return np.asarray(np.linalg.inv(np.linalg.cholesky(gram_matrix)).T[:, 1:], dtype=np.float64)


BASIS_COEFFICIENTS = _compute_basis_coefficients()
"""Shape (power of the saturated score, term). Under N(0, 1) the terms are uncorrelated, with mean 0 and variance 1."""


def evaluate_score_basis(z: FloatArray) -> FloatArray:
    """Return the basis terms (score, term) at `z`. They resemble Hermite polynomials near zero, but are bounded."""
    return np.asarray(_compute_powers(z) @ BASIS_COEFFICIENTS)


BASIS_AT_NODES = evaluate_score_basis(_NODES)
