"""Maximum likelihood for f_P proportional to f_Q exp(-sum of c_i s^(-b i) r^i).

For fixed b the log likelihood is concave in c, but it can be multimodal in b. Each iteration therefore builds Newton's
quadratic model of every outcome's log likelihood, and maximizes their sum over c for each b on a grid.
That model is accurate only near the current b, so the search also restarts from fixed values of b across the grid.
A search on a longer sample starts from its last model, so its first step evaluates only the new outcomes.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from oilkernel._ext import physical
from oilkernel.core.validation import FloatArray

MAX_ITERATIONS, MAX_STEP_HALVINGS = 60, 30
RESTART_SPACING = 30  # grid steps of b between the restart points
GAIN_TOLERANCE = 1e-3  # predicted increase in log likelihood; one standard error corresponds to at least 0.5
MAX_GAIN_RATIO = 4  # a restart is skipped if this multiple of its predicted gain is too little to reach the maximum


class TiltEstimate(NamedTuple):
    """The index of b on its grid, and the coefficients c."""

    exponent_index: int
    c: FloatArray


class QuadraticModel(NamedTuple):
    """The log likelihood, and its derivatives with respect to each outcome's coefficients on r and r^2."""

    estimate: TiltEstimate
    log_likelihood: float
    coefficients: FloatArray
    """Shape (power, outcome)."""
    gradient: FloatArray
    """Shape (power, outcome)."""
    information: FloatArray
    """Shape (power, power, outcome)."""

    @property
    def outcome_count(self) -> int:
        """The number of outcomes."""
        return int(self.gradient.shape[1])


class TiltLikelihood:
    """The likelihood of `outcomes`, whose risk-neutral distributions are `masses` on `nodes` (outcome, node)."""

    def __init__(
        self,
        outcomes: FloatArray,
        nodes: FloatArray,
        masses: FloatArray,
        volatility: FloatArray,
        exponents: FloatArray,
        degree: int,
    ) -> None:
        self.nodes, self.masses, self.degree = np.ascontiguousarray(nodes), np.ascontiguousarray(masses), degree
        self.volatility, self.powers = volatility, np.array([outcomes, outcomes**2])[:degree]
        scale = volatility ** -exponents[:, None]
        # scales[k - 1] is s^(-b k), shape (exponent, outcome).
        self.scales = np.cumprod(np.broadcast_to(scale, (2 * degree, *scale.shape)), axis=0)

    def build_quadratic_model(self, outcome_count: int, estimate: TiltEstimate, start: int = 0) -> QuadraticModel:
        """Expand the log likelihood of the outcomes from `start` to `outcome_count - 1` around `estimate`."""
        degree, rows = self.degree, slice(start, outcome_count)
        coefficients, moments = np.zeros((2, outcome_count - start)), np.empty((5, outcome_count - start))
        coefficients[:degree] = -estimate.c[:, None] * self.scales[:degree, estimate.exponent_index, rows]
        linear, quadratic = coefficients
        physical.integrate_tilted_moments(self.nodes[rows], self.masses[rows], linear, quadratic, moments)
        log_mean, means, observed = moments[0], moments[1 : 1 + degree], self.powers[:, rows]
        information = moments[np.add.outer(np.arange(degree), np.arange(degree)) + 2] - means * means[:, None]
        log_likelihood = float((coefficients[:degree] * observed).sum() - log_mean.sum())
        return QuadraticModel(estimate, log_likelihood, coefficients[:degree], observed - means, information)

    def extend_quadratic_model(self, model: QuadraticModel, outcome_count: int) -> QuadraticModel:
        """Return the model of the first `outcome_count` outcomes at the estimate of `model`, which covers fewer."""
        added = self.build_quadratic_model(outcome_count, model.estimate, model.outcome_count)
        arrays = (np.concatenate(pair, axis=-1) for pair in zip(model[2:], added[2:], strict=True))
        return QuadraticModel(model.estimate, model.log_likelihood + added.log_likelihood, *arrays)

    def maximize_quadratic_model(self, model: QuadraticModel, is_exponent_fixed: bool) -> tuple[FloatArray, FloatArray]:
        """Return, for each b, the c that maximizes `model` and the predicted gain in log likelihood.

        If `is_exponent_fixed`, the gain is -inf at every b but the model's. It is NaN if the model is singular.
        """
        index, exponent_count = model.estimate.exponent_index, self.scales.shape[1]
        indices = slice(index, index + 1) if is_exponent_fixed else slice(None)
        orders, scales = range(self.degree), self.scales[:, indices, : model.outcome_count]
        gradient_shift = (model.information * model.coefficients).sum(axis=1)
        slope = -np.array([scales[i] @ (model.gradient[i] + gradient_shift[i]) for i in orders]).T
        sums = {(i, j): scales[i + j + 1] @ model.information[i, j] for i in orders for j in orders if i <= j}
        curvature = np.array([[sums[min(i, j), max(i, j)] for i in orders] for j in orders]).T
        c, gain = np.zeros((exponent_count, self.degree)), np.full(exponent_count, -np.inf)
        try:
            c[indices] = np.linalg.solve(curvature, slope[..., None])[..., 0]
        except np.linalg.LinAlgError:
            c[indices] = np.nan
        current_value = np.vdot(model.gradient + gradient_shift / 2, model.coefficients)
        gain[indices] = np.vecdot(c[indices], slope) / 2 - current_value
        return c, gain


class TiltMaximum(NamedTuple):
    """A local maximum of the likelihood."""

    model: QuadraticModel
    """The last iteration's, whose log likelihood is within GAIN_TOLERANCE of the maximum."""
    estimate: TiltEstimate


class TiltOptimizer:
    """A multistart optimizer for expanding samples. Each search starts from its result on the previous sample."""

    def __init__(self, likelihood: TiltLikelihood) -> None:
        self.likelihood, self.previous = likelihood, self._build_initial_model(likelihood, 0)
        exponent_count = likelihood.scales.shape[1]
        indices = range(0, exponent_count, RESTART_SPACING) if exponent_count > 1 else ()
        self.restart_models = {index: self._build_initial_model(likelihood, index) for index in indices}

    def maximize(self, outcome_count: int) -> TiltEstimate | None:
        """Maximize the likelihood of the first `outcome_count` outcomes, for increasing counts.

        Return None if no search converges.
        """
        likelihood = self.likelihood
        best = find_local_maximum(likelihood, likelihood.extend_quadratic_model(self.previous, outcome_count))
        for index, model in self.restart_models.items():
            model = self.restart_models[index] = likelihood.extend_quadratic_model(model, outcome_count)
            threshold = best.model.log_likelihood + GAIN_TOLERANCE if best else -np.inf
            gain = likelihood.maximize_quadratic_model(model, is_exponent_fixed=True)[1][index]
            if gain >= 0 and model.log_likelihood + MAX_GAIN_RATIO * gain < threshold:
                continue
            restart = find_local_maximum(likelihood, model, is_exponent_fixed=True)
            self.restart_models[index] = restart.model if restart else self._build_initial_model(likelihood, index)
            if restart and restart.model.log_likelihood > threshold:
                best = find_local_maximum(likelihood, restart.model) or restart
        self.previous = best.model if best else self._build_initial_model(likelihood, 0)
        return best.estimate if best else None

    @staticmethod
    def _build_initial_model(likelihood: TiltLikelihood, exponent_index: int) -> QuadraticModel:
        return likelihood.build_quadratic_model(0, TiltEstimate(exponent_index, np.zeros(likelihood.degree)))


def find_local_maximum(
    likelihood: TiltLikelihood, model: QuadraticModel, *, is_exponent_fixed: bool = False
) -> TiltMaximum | None:
    """Maximize the likelihood of the outcomes of `model`, from its estimate. Return None without convergence."""
    for _ in range(MAX_ITERATIONS):
        c, gain = likelihood.maximize_quadratic_model(model, is_exponent_fixed)
        current_index = model.estimate.exponent_index
        if np.isnan(gain[current_index]):
            return None
        for candidate in _generate_backtracking_steps(model.estimate, gain, c):
            if candidate.exponent_index == current_index and abs(gain[current_index]) < GAIN_TOLERANCE:
                # No other b increased the exact likelihood, and c has converged.
                return TiltMaximum(model, candidate) if _is_finite_optimum(model, likelihood) else None
            candidate_model = likelihood.build_quadratic_model(model.outcome_count, candidate)
            if candidate_model.log_likelihood > model.log_likelihood:
                model = candidate_model
                break
        else:
            return None
    return None


def _generate_backtracking_steps(estimate: TiltEstimate, gain: FloatArray, c: FloatArray) -> Iterator[TiltEstimate]:
    """Yield steps to the best predicted b on each side, halved until they are zero, and then halved steps in c."""
    index, indices = estimate.exponent_index, np.flatnonzero(gain > GAIN_TOLERANCE)
    targets = [
        side[np.argmax(gain[side])] for side in (indices[indices < index], indices[indices > index]) if len(side)
    ]
    for target in sorted(targets, key=lambda target: -gain[target]):
        step = int(target) - index if gain[target] > gain[index] else 0
        while step:
            yield TiltEstimate(index + step, c[index + step])
            step = int(step / 2)
    for halving_count in range(MAX_STEP_HALVINGS):
        yield TiltEstimate(index, estimate.c + (c[index] - estimate.c) / 2**halving_count)


def _is_finite_optimum(model: QuadraticModel, likelihood: TiltLikelihood) -> bool:
    """Return whether any tilted density's standard deviation exceeds the minimum node spacing.

    The gain also vanishes when the parameters diverge, as when every outcome is beyond the same end of its grid.
    """
    min_spacing = np.diff(likelihood.nodes[0]).min()
    return bool(model.information[0, 0].max() > min_spacing**2)
