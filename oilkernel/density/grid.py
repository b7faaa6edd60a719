"""The moments of a batch of densities, by Gauss-Legendre quadrature around each day's forward."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from oilkernel._ext import physical
from oilkernel.core.parallel import ProgressCallback, run_in_chunks
from oilkernel.core.specification import MOMENT_COLUMNS
from oilkernel.core.validation import FloatArray, IntArray
from oilkernel.density.calibrations.base import Calibration
from oilkernel.density.options import MomentDefinition
from oilkernel.density.quantiles import compute_quantile_moment_arrays
from oilkernel.density.risk_neutral import EvaluationPoints, RiskNeutralDensities
from oilkernel.surface.base import DENSITY_TOLERANCE

MOMENT_ARRAY_COLUMNS = [*MOMENT_COLUMNS, "cut_mass"]
BASE_NODE_COUNT = 160
UNTRUNCATED_SUPPORT = 100.0  # standard deviations

_get_legendre_rule = cache(np.polynomial.legendre.leggauss)


@dataclass(frozen=True)
class MomentGrid:
    """Quadrature nodes and weights (day, node), densest at the forward, where a density can peak sharply."""

    points: EvaluationPoints
    weights: FloatArray

    @classmethod
    def from_risk_neutral(cls, risk_neutral: RiskNeutralDensities, days: IntArray, support: float | None) -> MomentGrid:
        """Build the grid of `days`, truncated at `support` standard deviations unless that is None."""
        t_limit = np.arcsinh(2 * (support or UNTRUNCATED_SUPPORT))
        nodes, weights = _get_legendre_rule(BASE_NODE_COUNT * int(np.ceil(t_limit / 3)))
        half_sd = risk_neutral.sd[days, None] / 2
        # Only probabilities beyond four standard deviations are small enough to require DENSITY_TOLERANCE.
        tolerance = 1e-7 if support and support <= 4 else DENSITY_TOLERANCE
        log_return = risk_neutral.carry[days, None] + half_sd * np.sinh(t_limit * nodes)
        points = risk_neutral.evaluate_at(days, log_return, tolerance)
        return cls(points, half_sd * (t_limit * weights * np.cosh(t_limit * nodes)))

    def compute_moments(self, density: FloatArray) -> FloatArray:
        """Return shape (day, 4): annualized volatility in percent, skewness, kurtosis, and the truncated mass."""
        out = np.empty((len(density), 4))
        physical.integrate_grid_moments(np.array(self.points.log_return), self.weights, density, out)
        mass, sd, skew, kurt = out.T
        maturity = self.points.source.maturity[self.points.days]
        return np.column_stack([100 * sd / np.sqrt(maturity), skew, kurt, 1 - mass])


def compute_moment_arrays(
    risk_neutral: RiskNeutralDensities,
    calibrations: Sequence[Calibration],
    support: float | None,
    threads: int = 1,
    progress: ProgressCallback | None = None,
    *,
    definition: MomentDefinition = "central",
) -> FloatArray:
    """Return the risk-neutral moments and then each calibration's, shape (measure, day, MOMENT_ARRAY_COLUMNS).

    Only central moments are truncated at `support`.
    """
    if definition == "quantile":
        return compute_quantile_moment_arrays(risk_neutral, calibrations, threads, progress)
    moments = np.full((1 + len(calibrations), len(risk_neutral), len(MOMENT_ARRAY_COLUMNS)), np.nan)

    def process_chunk(days: slice) -> None:
        grid = MomentGrid.from_risk_neutral(risk_neutral, np.arange(days.start, days.stop), support)
        moments[0, days] = grid.compute_moments(grid.points.pdf)
        for index, calibration in enumerate(calibrations, 1):
            if calibration.is_fitted[days].any():
                moments[index, days] = grid.compute_moments(grid.points.pdf * calibration.ratio(grid.points))

    run_in_chunks(process_chunk, len(risk_neutral), chunk_size=256, threads=threads, progress=progress)
    return moments
