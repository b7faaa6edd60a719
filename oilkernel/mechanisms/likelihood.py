"""Gaussian quasi-maximum likelihood for a model of daily returns that nests all leverage and feedback models.

r = gamma0 + gamma1 s2 + (1 + 2 theta b) news - theta (news^2 - s2),    news ~ N(0, s2)
next s2 = omega + (alpha + gamma [news < 0]) (news - b)^2 + beta s2

A model is specified by the names of its free parameters; the others are zero. If theta is free, gamma1 is derived from
theta = gamma1 rho alpha / (1 - rho (alpha + beta)), because gamma1 is ill-conditioned as alpha + beta approaches one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import chdtrc

from oilkernel._ext import volatility
from oilkernel.core.errors import OilkernelError
from oilkernel.core.validation import FloatArray
from oilkernel.forecasting.garch import backcast_variance, validate_returns
from oilkernel.mechanisms.comparison import MIN_MECHANISM_RETURN_COUNT, NEWS_GRID, VolatilityFit

DISCOUNT_FACTOR = 0.9998  # rho
MIN_NEWS_SLOPE = 0.2  # of dr / dnews; the likelihood is unbounded as this slope approaches zero
GRADIENT_STEP, HESSIAN_STEP = 1e-4, 2e-3  # of the finite differences, in units of PARAMETER_SCALES
CONSTRAINT_TOLERANCE, OBJECTIVE_TOLERANCE = 1e-6, 1e-6
MAX_OPTIMIZER_RUNS = 4


class VolatilityParameters(NamedTuple):
    """One value per parameter of the nesting model."""

    gamma0: float = 0
    gamma1: float = 0
    omega: float = 0
    alpha: float = 0
    gamma: float = 0
    beta: float = 0
    b: float = 0
    theta: float = 0


type FreeParameters = Sequence[str]
GARCH_PARAMETERS = ("gamma0", "omega", "alpha", "beta")

# The initial points, bounds and scales (typical standard errors) are for returns with unit variance.
INITIAL_POINTS = (
    VolatilityParameters(omega=0.02, alpha=0.08, beta=0.9),
    VolatilityParameters(omega=0.4, alpha=0.15, beta=0.45),
)
PARAMETER_MINIMA = VolatilityParameters(gamma0=-10, gamma1=-10, omega=1e-8, alpha=0, gamma=-1, beta=0, b=-5, theta=-0.5)
PARAMETER_MAXIMA = VolatilityParameters(gamma0=10, gamma1=10, omega=10, alpha=1, gamma=2, beta=1, b=5, theta=0.5)
PARAMETER_SCALES = VolatilityParameters(
    gamma0=0.01, gamma1=0.02, omega=0.003, alpha=0.01, gamma=0.01, beta=0.01, b=0.1, theta=0.005
)
# Multiplying the returns by c multiplies each parameter by c ** exponent.
SCALING_EXPONENTS = VolatilityParameters(gamma0=1, gamma1=-1, omega=2, b=1, theta=-1)
# The coefficients of the two linear constraints: alpha + gamma / 2 + beta <= 1 and alpha + gamma >= 0.
PERSISTENCE_WEIGHTS = VolatilityParameters(alpha=1, gamma=0.5, beta=1)
NEGATIVE_NEWS_WEIGHTS = VolatilityParameters(alpha=1, gamma=1)


def run_news_filter(returns: FloatArray, initial_variance: float, points: FloatArray) -> FloatArray:
    """Return the log density and dr / dnews of each return at each parameter point, with shape (2, return, point)."""
    log_likelihood, min_slope = np.empty((2, len(points)))
    daily = np.empty((2, len(returns), len(points)))
    volatility.filter_volatility_feedback(returns, initial_variance, points, log_likelihood, min_slope, daily)
    return daily


class QuasiLikelihood:
    """The quasi-likelihood of daily log returns. Points are for unit-variance returns, and fits for percent returns."""

    def __init__(self, returns: ArrayLike, min_alpha: float = 0) -> None:
        percent_returns = 100 * validate_returns(returns, MIN_MECHANISM_RETURN_COUNT)
        self.return_count, self.sd = len(percent_returns), float(percent_returns.std())
        self._returns = percent_returns / self.sd
        self._initial_variance = backcast_variance(self._returns)
        self._minima = PARAMETER_MINIMA._replace(alpha=min_alpha)

    def find_maximum(self, model: FreeParameters, starts: Sequence[VolatilityParameters]) -> VolatilityParameters:
        """Optimise from each of `starts`; return the best converged point whose slopes all exceed MIN_NEWS_SLOPE."""
        points, converged = zip(*(self._optimize_from(model, start) for start in starts), strict=True)
        log_likelihood, min_slope = self._evaluate_points(np.array(points))
        is_valid = (min_slope > MIN_NEWS_SLOPE) & converged
        if is_valid.any():
            # Rounding makes ties resolve to the first start on every machine.
            return VolatilityParameters(*points[np.where(is_valid, log_likelihood.round(5), -np.inf).argmax()])
        if "theta" in model and not min_slope[0] > MIN_NEWS_SLOPE:
            index = run_news_filter(self._returns, self._initial_variance, np.array(points[:1]))[1].argmin()
            raise OilkernelError(f"no interior maximum: return {index} is at the edge of what the model can produce")
        raise OilkernelError("the optimiser did not converge")

    def build_fit(self, model: FreeParameters, point: VolatilityParameters, require_concave: bool) -> VolatilityFit:
        """Summarise the fit at `point`. With `require_concave`, raise unless the Hessian is negative definite."""
        scores, information = self._compute_scores_and_information(model, point)
        if not np.isfinite(information).all() or (require_concave and np.linalg.eigvalsh(information)[0] <= 0):
            raise OilkernelError("no interior maximum: the likelihood is flat or still rising at a bound")
        names = [name for name in point._fields if name in model or (name == "gamma1" and "theta" in model)]
        units = self.sd ** np.array(SCALING_EXPONENTS, dtype=float)
        jacobian = _compute_central_differences(_apply_steps(point, model, _build_stencil(len(model))) * units)
        influence = jacobian[:, _get_parameter_indices(names)].T @ np.linalg.pinv(information) @ scores
        estimate = VolatilityParameters(*units * point)
        news = NEWS_GRID * self.sd
        arch_weight = estimate.alpha + estimate.gamma * (news < 0)
        return VolatilityFit(
            estimates=pd.Series(estimate._asdict())[names],
            covariance=influence @ influence.T,
            log_likelihood=float(self._evaluate_points(np.array([point]))[0][0] - self.return_count * np.log(self.sd)),
            news_impact=estimate.omega + arch_weight * (news - estimate.b) ** 2 + estimate.beta * self.sd**2,
            boundary=self._describe_active_constraints(model, point),
        )

    def compute_score_p_value(
        self, null: FreeParameters, alternative: FreeParameters, point: VolatilityParameters
    ) -> float:
        """Compute the p-value of the robust score test. `point` is the maximum under `null`."""
        scores, information = self._compute_scores_and_information(alternative, point)
        in_null = np.isin(alternative, null)
        projection = np.linalg.solve(information[in_null][:, in_null], scores[in_null])
        efficient_scores = scores[~in_null] - information[~in_null][:, in_null] @ projection
        total = scores[~in_null].sum(axis=1)
        return float(chdtrc(len(total), total @ np.linalg.solve(efficient_scores @ efficient_scores.T, total)))

    def _evaluate_points(self, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the log likelihood and the minimum of dr / dnews at each point."""
        log_likelihood, min_slope = np.empty((2, len(points)))
        volatility.filter_volatility_feedback(self._returns, self._initial_variance, points, log_likelihood, min_slope)
        return log_likelihood, min_slope

    def _optimize_from(self, model: FreeParameters, start: VolatilityParameters) -> tuple[FloatArray, bool]:
        """Return the final point and whether it converged, meaning that a restart does not improve the objective.

        SLSQP's success flag is not used: on a boundary it depends on rounding, and so on the BLAS thread count.
        """
        free, stencil = _get_parameter_indices(model), np.vstack([np.zeros(len(model)), _build_stencil(len(model))])
        scale, origin = np.take(PARAMETER_SCALES, free), np.take(start, free)

        def compute_loss_and_gradient(step: FloatArray) -> tuple[float, FloatArray]:
            log_likelihood, min_slope = self._evaluate_points(_apply_steps(start, model, step + stencil))
            if not min_slope.min() > MIN_NEWS_SLOPE / 2:
                return 10.0 * self.return_count, np.zeros(len(model))
            return -log_likelihood[0], -_compute_central_differences(log_likelihood[1:])

        weights = np.array([np.negative(PERSISTENCE_WEIGHTS), NEGATIVE_NEWS_WEIGHTS])
        slack, jacobian = weights @ start + [1, 0], weights[:, free] * scale
        constraints = {"type": "ineq", "fun": lambda step: slack + jacobian @ step, "jac": lambda _: jacobian}
        bounds = np.column_stack(
            [(np.take(bound, free) - origin) / scale for bound in (self._minima, PARAMETER_MAXIMA)]
        )
        solver_options = {"method": "SLSQP", "jac": True, "bounds": bounds, "constraints": constraints, "tol": 1e-9}
        step, loss, converged = np.zeros(len(model)), np.inf, False
        for _ in range(MAX_OPTIMIZER_RUNS):
            result = minimize(compute_loss_and_gradient, step, **solver_options)
            is_feasible = (slack + jacobian @ result.x).min() > -CONSTRAINT_TOLERANCE
            step, loss, converged = result.x, result.fun, is_feasible and abs(loss - result.fun) < OBJECTIVE_TOLERANCE
            if converged:
                break
        return _apply_steps(start, model, step[None])[0], converged

    def _compute_scores_and_information(
        self, model: FreeParameters, point: VolatilityParameters
    ) -> tuple[FloatArray, FloatArray]:
        """Return the (parameter, return) scores and the observed information, in units of PARAMETER_SCALES."""
        stencil = _build_stencil(len(model), HESSIAN_STEP)
        hessian_points = _apply_steps(point, model, (stencil[:, None] + stencil).reshape(-1, len(model)))
        with np.errstate(invalid="ignore"):
            gradient_points = _apply_steps(point, model, _build_stencil(len(model)))
            log_densities = run_news_filter(self._returns, self._initial_variance, gradient_points)[0]
            log_likelihood = self._evaluate_points(hessian_points)[0].reshape(len(stencil), len(stencil))
            gradients = _compute_central_differences(log_likelihood, HESSIAN_STEP)
            hessian = _compute_central_differences(gradients.T, HESSIAN_STEP)
            return _compute_central_differences(log_densities.T), -hessian

    def _describe_active_constraints(self, model: FreeParameters, point: VolatilityParameters) -> str | None:
        persistence = "alpha + gamma / 2 + beta" if "gamma" in model else "alpha + beta"
        slacks = {f"{persistence} at one": 1 - np.dot(PERSISTENCE_WEIGHTS, point)}
        if "gamma" in model:
            slacks["alpha + gamma at zero"] = np.dot(NEGATIVE_NEWS_WEIGHTS, point)
        for name in model:
            slacks[f"{name} at its lower limit"] = getattr(point, name) - getattr(self._minima, name)
            slacks[f"{name} at its upper limit"] = getattr(PARAMETER_MAXIMA, name) - getattr(point, name)
        return " and ".join(constraint for constraint, slack in slacks.items() if slack < CONSTRAINT_TOLERANCE) or None


def _get_parameter_indices(names: Sequence[str]) -> list[int]:
    return [VolatilityParameters._fields.index(name) for name in names]


def _apply_steps(point: VolatilityParameters, model: FreeParameters, steps: FloatArray) -> FloatArray:
    """Add each row of `steps`, in units of PARAMETER_SCALES, to the free parameters. Return (step, parameter)."""
    free, points = _get_parameter_indices(model), np.full((len(steps), len(point)), point, dtype=float)
    points[:, free] += steps * np.take(PARAMETER_SCALES, free)
    if "theta" in model:
        columns = dict(zip(point._fields, points.T, strict=True))
        alpha, beta = columns["alpha"], columns["beta"]
        columns["gamma1"][:] = columns["theta"] * (1 - DISCOUNT_FACTOR * (alpha + beta)) / (DISCOUNT_FACTOR * alpha)
    return points


def _build_stencil(dimension: int, step: float = GRADIENT_STEP) -> FloatArray:
    """Return the forward step in each coordinate, followed by the backward step in each."""
    return step * np.vstack([np.eye(dimension), -np.eye(dimension)])


def _compute_central_differences(values: FloatArray, step: float = GRADIENT_STEP) -> FloatArray:
    """Differentiate `values`, whose rows correspond to those of `_build_stencil`."""
    forward, backward = np.split(values, 2)
    return np.asarray((forward - backward) / (2 * step))
