"""Exponential tilts: calibrations whose log ratio f_P / f_Q is a polynomial in the log return r.

The product of such a ratio and exponential tails may not be integrable, so r is clipped to six at-the-money standard
deviations from the forward. The parameters are refitted monthly by maximum likelihood.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import ClassVar, Self

lazy import numpy as np

from oilkernel.density.calibrations.base import Calibration, compute_mle_influence
lazy from oilkernel.core.validation import FloatArray, IntArray
lazy from oilkernel.density.calibrations._tilt_likelihood import TiltEstimate, TiltLikelihood, TiltOptimizer
lazy from oilkernel.density.quadrature import UniformGridDistribution
lazy from oilkernel.density.risk_neutral import EvaluationPoints, RiskNeutralDensities
lazy from oilkernel.density.training_sample import TrainingSample

# The quadrature error is proportional to the mean fourth power of the log ratio's change between adjacent nodes.
MAX_QUADRATURE_ERROR = 5e-3
REFINED_NODE_COUNT = 1024
REFIT_INTERVAL = 21  # trading days
MAX_REFITS_PER_DOUBLING = 150  # lengthens the interval after 13 years, so that the cost stays linear in the day count


class TiltCalibration(Calibration):
    """f_P / f_Q is proportional to exp(-sum of c_i s^(-b i) r^i), where s is the day's at-the-money volatility."""

    DEGREE: ClassVar[int]
    EXPONENTS: ClassVar[tuple[float, ...]]
    """The grid of values of b."""

    @staticmethod
    @abstractmethod
    def _pack_parameters(b: float, c: FloatArray, volatility: FloatArray) -> FloatArray:
        """Convert b and c, fitted to days with this `volatility`, to the values of `PARAMETER_NAMES`."""

    @abstractmethod
    def _unpack_parameters(self, days: IntArray) -> tuple[FloatArray, FloatArray]:
        """Return b (day,) and c (day, DEGREE)."""

    @abstractmethod
    def _compute_return_scale(self, points: EvaluationPoints) -> FloatArray:
        """Return each day's s^(-b), which multiplies its log returns."""

    @classmethod
    def fit(cls, sample: TrainingSample, risk_neutral: RiskNeutralDensities | None) -> Self:
        """Maximize the likelihood once per refit window."""
        parameters = np.full((len(sample.size), len(cls.PARAMETER_NAMES)), np.nan)
        if sample.size.any():
            likelihood = cls._build_likelihood(sample, risk_neutral, np.array(cls.EXPONENTS))
            optimizer = TiltOptimizer(likelihood)
            for days in _generate_refit_windows(sample.size):
                size = sample.size[days.start]
                if estimate := optimizer.maximize(size):
                    b = cls.EXPONENTS[estimate.exponent_index]
                    parameters[days] = cls._pack_parameters(b, estimate.c, likelihood.volatility[:size])
        return cls(sample, parameters)

    def log_ratio(self, points: EvaluationPoints) -> FloatArray:
        def evaluate_on_grid(points: EvaluationPoints, nodes: FloatArray, grid: UniformGridDistribution) -> FloatArray:
            _, log_mean = grid.normalize_weights(self._evaluate_polynomial(points, nodes))
            return self._evaluate_polynomial(points, _clip_to_nodes(points.log_return, nodes)) - log_mean

        return self._evaluate_adaptively(evaluate_on_grid, points)

    def cdf(self, points: EvaluationPoints) -> FloatArray:
        def evaluate_on_grid(points: EvaluationPoints, nodes: FloatArray, grid: UniformGridDistribution) -> FloatArray:
            weights, _ = grid.normalize_weights(self._evaluate_polynomial(points, nodes))
            return grid.compute_weighted_cdf(weights, points.grid_coordinate / grid.spacing, points.cdf)

        return self._evaluate_adaptively(evaluate_on_grid, points)

    def _evaluate_adaptively(
        self,
        function: Callable[[EvaluationPoints, FloatArray, UniformGridDistribution], FloatArray],
        points: EvaluationPoints,
    ) -> FloatArray:
        """Evaluate `function` on the default quadrature, and on a refined one where the estimated error is large."""
        nodes, grid = points.quadrature
        values, log_weights = function(points, nodes, grid), self._evaluate_polynomial(points, nodes)
        error = (grid.compute_weighted_masses(log_weights) * np.square(np.gradient(log_weights, axis=1) ** 2)).sum(
            axis=1
        )
        if (needs_refinement := error > MAX_QUADRATURE_ERROR).any():
            days = points.days[needs_refinement]
            subset = points.source.evaluate_at(days, points.log_return[needs_refinement])
            values[needs_refinement] = function(subset, *points.source.build_quadrature(days, REFINED_NODE_COUNT))
        return values

    def compute_influence(self, points: EvaluationPoints, risk_neutral: RiskNeutralDensities | None) -> FloatArray:
        b, c = self._unpack_parameters(points.days)
        likelihood = self._build_likelihood(self.training_sample, risk_neutral, b)
        model = likelihood.build_quadratic_model(len(self.training_sample.observations), TiltEstimate(0, c[0]))
        jacobian = self._compute_jacobian(b[0], c[0], likelihood.volatility)
        gradients = np.einsum("kio,io->ok", jacobian, model.gradient)
        information = np.einsum("kio,ijo,ljo->kl", jacobian, model.information, jacobian)

        nodes, grid = points.quadrature
        masses = grid.compute_weighted_masses(self._evaluate_polynomial(points, nodes))
        point_powers, node_powers = (
            r.T ** np.arange(1, self.DEGREE + 1) for r in (_clip_to_nodes(points.log_return, nodes), nodes)
        )
        day_jacobian = self._compute_jacobian(b[0], c[0], points.source.volatility[points.days])[:, :, 0]
        return compute_mle_influence(gradients, information, (point_powers - masses @ node_powers) @ day_jacobian.T)

    def _compute_jacobian(self, b: float, c: FloatArray, volatility: FloatArray) -> FloatArray:
        """Differentiate the coefficients on r^i by c, and by b if it is free. The shape is (parameter, power, day)."""
        powers = np.arange(1, self.DEGREE + 1)[:, None]
        scales = volatility ** (-b * powers)
        c_derivatives = -np.eye(self.DEGREE)[:, :, None] * scales
        b_derivatives = c[:, None] * scales * powers * np.log(volatility)
        return np.concatenate([c_derivatives, [b_derivatives]]) if len(self.EXPONENTS) > 1 else c_derivatives

    def _evaluate_polynomial(self, points: EvaluationPoints, log_return: FloatArray) -> FloatArray:
        _, c = self._unpack_parameters(points.days)
        scaled = log_return * self._compute_return_scale(points)[:, None]
        return np.asarray(-scaled * (c[:, :1] + c[:, 1:] * scaled if self.DEGREE == 2 else c))

    @classmethod
    def _build_likelihood(
        cls, sample: TrainingSample, risk_neutral: RiskNeutralDensities | None, exponents: FloatArray
    ) -> TiltLikelihood:
        observations = sample.observations.iloc[: sample.size.max()]
        points = EvaluationPoints(risk_neutral, observations.index.to_numpy(), observations[["outcome"]].to_numpy())
        nodes, grid = points.quadrature
        outcomes, volatility = _clip_to_nodes(points.log_return, nodes)[:, 0], points.source.volatility[points.days]
        return TiltLikelihood(outcomes, nodes, grid.masses, volatility, exponents, cls.DEGREE)


class PowerUtilityCalibration(TiltCalibration):
    """Bliss and Panigirtzoglou (2004): f_P / f_Q is proportional to exp(gamma r), for risk aversion gamma."""

    NAME = "power"
    LABEL = "Power utility"
    DESCRIPTION = "The pricing kernel is that of power utility, with the risk aversion refitted monthly."
    PARAMETER_NAMES = ("gamma",)
    SORT_ORDER = 2
    DEGREE, EXPONENTS = 1, (0.0,)

    @staticmethod
    def _pack_parameters(b: float, c: FloatArray, volatility: FloatArray) -> FloatArray:
        return -c

    def _unpack_parameters(self, days: IntArray) -> tuple[FloatArray, FloatArray]:
        return np.zeros(len(days)), -self.parameters[days]

    def _compute_return_scale(self, points: EvaluationPoints) -> FloatArray:
        return np.ones(len(points.days))


class ConditionalCalibration(TiltCalibration):
    """After Schreindorfer and Sichert: a quadratic log pricing kernel that flattens as volatility rises, if b > 0.

    The power of s is not extrapolated, since that can put nearly all the mass in one tail. If s is outside the training
    range, the pricing kernel is that of the nearest bound, as a function of r in standard deviations.
    """

    NAME = "conditional"
    LABEL = "Conditional"
    DESCRIPTION = "The log pricing kernel is quadratic in the return, with coefficients that depend on volatility."
    PARAMETER_NAMES = ("b", "c1", "c2", "least_volatility", "most_volatility")
    SORT_ORDER = 3
    DEGREE, EXPONENTS = 2, tuple(step / 20 for step in range(-10, 51))

    @staticmethod
    def _pack_parameters(b: float, c: FloatArray, volatility: FloatArray) -> FloatArray:
        return np.array([b, *c, volatility.min(), volatility.max()])

    def _unpack_parameters(self, days: IntArray) -> tuple[FloatArray, FloatArray]:
        b, c1, c2, _, _ = self.parameters[days].T
        return b, np.column_stack([c1, c2])

    def _compute_return_scale(self, points: EvaluationPoints) -> FloatArray:
        b, _, _, min_volatility, max_volatility = self.parameters[points.days].T
        volatility = points.source.volatility[points.days]
        return np.asarray(np.clip(volatility, min_volatility, max_volatility) ** (1 - b) / volatility)


def _generate_refit_windows(sizes: IntArray) -> Iterator[slice]:
    """Yield the slices of days after the burn-in that share a fit. A slice extends until the sample size increases."""
    start = int(np.argmax(sizes > 0))
    while start < len(sizes):
        next_increase = int(np.searchsorted(sizes, sizes[start], "right"))
        stop = max(start + max(REFIT_INTERVAL, start // MAX_REFITS_PER_DOUBLING), next_increase)
        yield slice(start, stop)
        start = stop


def _clip_to_nodes(log_return: FloatArray, nodes: FloatArray) -> FloatArray:
    return np.clip(log_return, nodes[:, :1], nodes[:, -1:])
