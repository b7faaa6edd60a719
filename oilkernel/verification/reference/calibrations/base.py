"""The argument and the result of a reference calibration, and the fit that the exponential tilts share."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from oilkernel.core.validation import FloatArray, IntArray
from oilkernel.density.risk_neutral import QUADRATURE_HALF_WIDTH, RiskNeutralDensities

type LogRatio = Callable[[FloatArray, FloatArray, float], FloatArray]
"""log(f_P / f_Q) up to a constant, at the normal score z, the log return r and the at-the-money volatility s."""


class ReferenceTrainingSample(NamedTuple):
    """The realized outcomes that a reference calibration is fitted to."""

    scores: FloatArray
    log_returns: FloatArray
    mean_overlap: float
    """The mean number of outcomes whose periods contain a given day."""
    risk_neutral: RiskNeutralDensities
    day_indices: IntArray
    """The row of `risk_neutral` that each outcome was scored against."""
    exponent: float
    """The estimator's value of the conditional calibration's b. A reference search for it would take minutes."""


def fit_reference_tilt(sample: ReferenceTrainingSample, powers: IntArray, exponent: float) -> LogRatio:
    """Fit a log ratio that is a polynomial with these `powers` of r / s**exponent, by maximum likelihood.

    Each risk-neutral distribution is discretized into 400 bins, plus a point mass at each end for the tail.
    """
    densities, days = sample.risk_neutral, sample.day_indices
    offsets = QUADRATURE_HALF_WIDTH * np.sinh(np.linspace(-2, 2, 401)) / np.sinh(2)
    edges = densities.carry[days, None] + densities.sd[days, None] * offsets
    log_masses = np.log(np.maximum(np.diff(densities.evaluate_at(days, edges).cdf, prepend=0, append=1), 1e-300))
    points = np.column_stack([edges[:, 0], (edges[:, 1:] + edges[:, :-1]) / 2, edges[:, -1]])
    scale = densities.volatility[days] ** -exponent
    scaled_sd = np.std(scale * sample.log_returns)  # standardizes the terms for the optimizer
    terms = np.stack([(scale[:, None] * points / scaled_sd) ** power for power in powers], axis=-1)
    clipped_returns = np.clip(sample.log_returns, edges[:, 0], edges[:, -1])
    observed = ((scale * clipped_returns / scaled_sd)[:, None] ** powers).mean(axis=0)

    def compute_loss_and_gradient(theta: FloatArray) -> tuple[float, FloatArray]:
        log_weights = log_masses + terms @ theta
        expected = softmax(log_weights, axis=1).ravel() @ terms.reshape(-1, len(theta)) / len(days)
        return logsumexp(log_weights, axis=1).mean() - observed @ theta, expected - observed

    theta = minimize(compute_loss_and_gradient, np.zeros(len(powers)), jac=True, tol=1e-7).x
    return lambda z, r, s: np.asarray((s**-exponent * r / scaled_sd)[:, None] ** powers @ theta)
