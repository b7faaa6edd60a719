"""GARCH(1,1) with Student's t innovations, on percent returns.

The forecast evaluation refits it hundreds of times, so the likelihood has analytic scores and fits are warm-started.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import digamma, gammaln, stdtr

from oilkernel._ext import volatility
from oilkernel.core.errors import InputError, OilkernelError
from oilkernel.core.validation import FloatArray, check_finite_array, sort_by_date

MIN_RETURN_COUNT = 100
_ANTITHETIC_SIGNS = np.array([[1.0], [-1.0]])
_TABLE_STEP, _TABLE_SIZE = 0.005, 2400  # the CDF table's grid in log(1 + |x|), up to 160,000 standard deviations


class _ParameterVector(NamedTuple):
    """The optimizer's parameters, with omega in units of the sample variance."""

    mean: float = 0
    omega: float = 0
    alpha: float = 0
    beta: float = 0
    inverse_nu: float = 0


_LOWER_BOUNDS = _ParameterVector(mean=-np.inf, omega=1e-8, alpha=0, beta=0, inverse_nu=1 / 500)
_UPPER_BOUNDS = _ParameterVector(mean=np.inf, omega=np.inf, alpha=1, beta=1, inverse_nu=1 / 2.05)
_LINEAR_CONSTRAINTS = {  # weights: lower bound of their dot product with the parameters
    _ParameterVector(omega=1): _LOWER_BOUNDS.omega,
    _ParameterVector(alpha=1): _LOWER_BOUNDS.alpha,
    _ParameterVector(beta=1): _LOWER_BOUNDS.beta,
    _ParameterVector(alpha=-1, beta=-1): -1,
    _ParameterVector(inverse_nu=1): _LOWER_BOUNDS.inverse_nu,
    _ParameterVector(inverse_nu=-1): -_UPPER_BOUNDS.inverse_nu,
}
_CONSTRAINT_MATRIX = np.array(list(_LINEAR_CONSTRAINTS))
_CONSTRAINT_BOUNDS = np.array(list(_LINEAR_CONSTRAINTS.values()))
_INITIAL_POINTS = (
    _ParameterVector(omega=0.02, alpha=0.08, beta=0.9, inverse_nu=1 / 8),
    _ParameterVector(omega=0.4, alpha=0.15, beta=0.45, inverse_nu=1 / 6),
    _ParameterVector(omega=0.9, alpha=0.05, beta=0.05, inverse_nu=1 / 20),
)


def validate_returns(returns: ArrayLike, min_count: int = MIN_RETURN_COUNT) -> FloatArray:
    """Return `returns` as a float vector in date order; raise InputError if no volatility model can be fitted."""
    values = check_finite_array(sort_by_date(returns, name="returns")[0], "returns")
    if values.ndim != 1 or len(values) < min_count:
        actual = len(values) if values.ndim == 1 else f"an array of shape {values.shape}"
        raise InputError(f"at least {min_count} returns over consecutive trading days are required, not {actual}")
    if values.min() > 0:
        raise InputError("the returns are all positive, like prices. Pass daily returns, not price levels.")
    if np.mean(np.isclose(values, np.median(values), rtol=1e-9, atol=0)) > 0.5:
        raise InputError(
            f"over half of the {len(values)} returns are the same, so no volatility model can be fitted. Check the "
            "prices."
        )
    return values


def backcast_variance(returns: FloatArray) -> float:
    """Return the presample variance: an exponentially weighted mean of the first 75 squared deviations."""
    deviations = returns[:75] - returns.mean()
    return float(np.average(deviations**2, weights=0.94 ** np.arange(len(deviations))))


@dataclass(frozen=True)
class StandardizedStudentT:
    """Student's t with unit variance. The CDF is tabulated, because each day evaluates it on thousands of paths."""

    nu: float

    @property
    def scale(self) -> float:
        """The scale factor that gives unit variance."""
        return float(np.sqrt(1 - 2 / self.nu))

    @cached_property
    def log_normalizing_constant(self) -> float:
        """The log density at zero."""
        return float(gammaln((self.nu + 1) / 2) - gammaln(self.nu / 2) - 0.5 * np.log(np.pi * (self.nu - 2)))

    def logpdf(self, x: FloatArray) -> FloatArray:
        """Return the log density at `x`."""
        return self.log_normalizing_constant - (self.nu + 1) / 2 * np.log(1 + x * x / (self.nu - 2))

    def cdf(self, x: FloatArray) -> FloatArray:
        """Return the CDF at `x`. Interpolating log tail probabilities gives about four significant digits."""
        out = np.empty(x.shape)
        volatility.interpolate_symmetric_cdf(x.ravel(), self._log_tail_table, _TABLE_STEP, out.ravel())
        return out

    @cached_property
    def _log_tail_table(self) -> FloatArray:
        tail = stdtr(self.nu, -np.expm1(_TABLE_STEP * np.arange(_TABLE_SIZE)) / self.scale)
        floored_tail: FloatArray = np.maximum(tail, 1e-300)
        return np.log(floored_tail)


@dataclass(frozen=True)
class Garch:
    """A GARCH(1,1)-t model with a constant mean."""

    mean: float
    omega: float
    alpha: float
    beta: float
    nu: float

    @cached_property
    def innovation_distribution(self) -> StandardizedStudentT:
        """The distribution of the standardized residuals."""
        return StandardizedStudentT(self.nu)

    def compute_variances(self, returns: FloatArray, initial_variance: float) -> FloatArray:
        """Return (5, len(returns) + 1): conditional variances, then their derivatives in mean, omega, alpha, beta."""
        out = np.empty((5, len(returns) + 1))
        volatility.filter_garch_variances(returns, self.mean, self.omega, self.alpha, self.beta, initial_variance, out)
        return out

    def compute_log_likelihood(self, returns: FloatArray, initial_variance: float) -> tuple[float, FloatArray]:
        """Return the log likelihood, and the scores (5, len(returns)) in mean, omega, alpha, beta and 1 / nu."""
        variances = self.compute_variances(returns, initial_variance)[:, :-1]
        nu, terms, scores = self.nu, np.empty((4, len(returns))), np.empty((5, len(returns)))
        volatility.evaluate_student_t_terms(returns, variances[0], self.mean, nu, terms)
        log_density, d_mean, d_variance, d_nu = terms
        np.multiply(variances[1:], d_variance, out=scores[:4])
        scores[0] += d_mean
        scores[4] = -(nu**2) * (d_nu + (digamma((nu + 1) / 2) - digamma(nu / 2)) / 2)
        constant = len(returns) * self.innovation_distribution.log_normalizing_constant
        return float(constant + log_density.sum()), scores

    def draw_innovations(self, step_count: int, path_count: int, generator: np.random.Generator) -> FloatArray:
        """Draw innovations (step_count, path_count // 2); the other half of the paths are antithetic."""
        return generator.standard_t(self.nu, (step_count, path_count // 2)) * self.innovation_distribution.scale

    def forecast_return(self, variance: float, innovations: FloatArray) -> GarchForecast:
        """Forecast the sum of len(innovations) + 1 returns; the last has its exact density, the rest are simulated."""
        path_sums, final_variance = np.empty((2, innovations.shape[1]))
        volatility.simulate_garch_paths(
            innovations, self.omega, self.alpha, self.beta, variance, path_sums, final_variance
        )
        means = (len(innovations) + 1) * self.mean + _ANTITHETIC_SIGNS * path_sums
        return GarchForecast(means, np.sqrt(final_variance), self.innovation_distribution)


@dataclass(frozen=True)
class GarchForecast:
    """An equally weighted mixture of t densities, so the density is positive at every outcome."""

    means: FloatArray
    """Shape (2, path): each path and its antithetic path."""
    sd: FloatArray
    innovation_distribution: StandardizedStudentT

    def estimate_log_density(self, outcome: float) -> tuple[float, float]:
        """Return the log density at `outcome` and its Monte Carlo standard error."""
        distribution, x = self.innovation_distribution, (outcome - self.means) / self.sd
        nearest, ratios = np.abs(x).min(), np.empty(x.shape)  # relative to the nearest path's, no sum underflows
        volatility.evaluate_student_t_ratios(x.ravel(), distribution.nu, nearest, ratios.ravel())
        pair_densities = (ratios[0] + ratios[1]) / (2 * self.sd)
        mean = pair_densities.mean()
        standard_error = np.linalg.norm(pair_densities - mean) / mean / len(pair_densities)
        return float(distribution.logpdf(np.asarray(nearest)) + np.log(mean)), float(standard_error)

    def cdf(self, outcome: float) -> float:
        """Return the CDF at `outcome`."""
        return float(self.innovation_distribution.cdf((outcome - self.means) / self.sd).mean())

    def compute_path_returns(self, final_innovations: FloatArray) -> FloatArray:
        """Return each path's cumulative return, given the innovations of the last step."""
        return np.asarray(self.means + _ANTITHETIC_SIGNS * (self.sd * final_innovations))


def fit_garch(returns: FloatArray, warm_start: Garch | None = None) -> Garch:
    """Fit by maximum likelihood from `warm_start` or, if that does not converge, from fixed initial points."""
    sd = validate_returns(returns).std()
    scales = np.array(_ParameterVector(mean=sd, omega=sd**2, alpha=1, beta=1, inverse_nu=1))
    scaled_returns, optimum = returns / sd, None
    if warm_start:
        point = [warm_start.mean, warm_start.omega, warm_start.alpha, warm_start.beta, 1 / warm_start.nu]
        optimum = _maximize_likelihood(scaled_returns, np.array(point) / scales)
    if optimum is None:
        optima = (_maximize_likelihood(scaled_returns, np.array(point)) for point in _INITIAL_POINTS)
        optimum = max(filter(None, optima), key=lambda candidate: candidate[0], default=None)
    if optimum is None:
        raise OilkernelError(f"the GARCH fit to {len(returns)} returns did not converge. Check the prices for errors.")
    return _create_model(optimum[1] * scales)


def _maximize_likelihood(returns: FloatArray, initial_point: FloatArray) -> tuple[float, FloatArray] | None:
    """Return the maximum and its parameters, or None. Steps are in standard errors, so the first is a Newton step."""
    initial_variance = backcast_variance(returns)
    scores = _create_model(initial_point).compute_log_likelihood(returns, initial_variance)[1]
    basis = np.linalg.inv(np.linalg.cholesky(scores @ scores.T + 10 * np.eye(5))).T

    def evaluate_objective(step: FloatArray) -> tuple[float, FloatArray]:
        value, scores = _create_model(initial_point + basis @ step).compute_log_likelihood(returns, initial_variance)
        return -value, -scores.sum(axis=1) @ basis

    constraints = {
        "type": "ineq",
        "fun": lambda step: _CONSTRAINT_MATRIX @ (initial_point + basis @ step) - _CONSTRAINT_BOUNDS,
        "jac": lambda _: _CONSTRAINT_MATRIX @ basis,
    }
    options = {"ftol": 1e-6, "maxiter": 300}
    result = minimize(
        evaluate_objective, np.zeros(5), jac=True, method="SLSQP", constraints=constraints, options=options
    )
    return (-result.fun, initial_point + basis @ result.x) if result.success else None


def _create_model(point: FloatArray) -> Garch:
    mean, omega, alpha, beta, inverse_nu = np.clip(point, _LOWER_BOUNDS, _UPPER_BOUNDS).tolist()
    return Garch(mean, omega, alpha, beta, 1 / inverse_nu)
