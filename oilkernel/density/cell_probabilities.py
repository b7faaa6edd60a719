"""Every day's distributions, as the probabilities of a fixed set of cells in standardized log return."""

from dataclasses import dataclass

import numpy as np

from oilkernel.core.validation import FloatArray
from oilkernel.density.flat_tails import FlatTailCalibration
from oilkernel.density.pipeline import DensityPipeline
from oilkernel.density.scores import interpolate_discount

CELL_EDGES = np.sinh(np.linspace(-3.7, 3.7, 161))  # at-the-money standard deviations from the forward, up to 20
CDF_TOLERANCE = 1e-9


@dataclass(frozen=True)
class CellProbabilities:
    """Arrays with one row per day. A day's edges are the log returns `carry + sd * CELL_EDGES`."""

    carry: FloatArray
    sd: FloatArray
    discount: FloatArray
    risk_neutral: FloatArray
    """Shape (day, cell). The first and last cell include the tails beyond them."""
    physical: FloatArray
    """As `risk_neutral`, with the flat tails of `DayDensities`. NaN without a physical density."""
    covered_cells: FloatArray
    """Shape (day, 2): the first and the past-the-end index of the cells within the range of past outcomes."""


def compute_cell_probabilities(pipeline: DensityPipeline) -> CellProbabilities:
    """Discretize the densities of each row of `pipeline.scores`."""
    dates, forwards = pipeline.scores["date"], pipeline.forwards
    densities = pipeline.build_horizon_densities(dates)
    calibration = FlatTailCalibration.from_calibration(pipeline.calibration, densities)
    edges = densities.carry[:, None] + densities.sd[:, None] * CELL_EDGES[1:-1]
    points = densities.evaluate_at(np.arange(len(dates)), edges, CDF_TOLERANCE)
    physical_cdf = np.full(edges.shape, np.nan)
    if len(days := np.flatnonzero(calibration.is_fitted)):
        fitted_points = densities.evaluate_at(days, edges[days], CDF_TOLERANCE)
        fitted_points.cdf = points.cdf[days]
        physical_cdf[days] = calibration.cdf(fitted_points)
    risk_neutral, physical = (np.maximum(np.diff(cdf, prepend=0, append=1), 0) for cdf in (points.cdf, physical_cdf))
    edge_counts = (points.cdf[:, None] < calibration.boundary_probability[..., None]).sum(axis=2)
    covered_cells = edge_counts + np.array([1.0, 0.0])
    discount = interpolate_discount(forwards[forwards["date"].isin(dates)], densities.maturity)
    return CellProbabilities(densities.carry, densities.sd, discount, risk_neutral, physical, covered_cells)
