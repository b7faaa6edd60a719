"""Each day's risk-neutral distribution of the log return from its close."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr

from oilkernel.core.errors import InputError
from oilkernel.core.validation import FloatArray, IntArray
from oilkernel.density.kde import compute_normal_log_pdf, to_normal_scores
from oilkernel.density.options import ScoreOptions
from oilkernel.density.quadrature import UniformGridDistribution
from oilkernel.density.scores import interpolate_carry
from oilkernel.surface.base import DENSITY_TOLERANCE, SurfaceBatch
from oilkernel.surface.fits import build_surface_batch, select_successful_fits

DEFAULT_CLIP = ScoreOptions().clip
QUADRATURE_HALF_WIDTH = 6.0  # at-the-money standard deviations from the forward
QUADRATURE_NODE_COUNT = 64
# Nodes are uniform in t = arcsinh(2 * standard deviations), which concentrates them where a density can peak sharply.
QUADRATURE_T_LIMIT = float(np.arcsinh(2 * QUADRATURE_HALF_WIDTH))
FULL_RANGE_T_LIMIT = 5.3  # 50 standard deviations

type Quadrature = tuple[FloatArray, UniformGridDistribution]
"""The log returns at the nodes (day, node), and the distribution on those nodes."""


@dataclass(frozen=True)
class _LognormalBatch:
    """A substitute for `SurfaceBatch` when only each day's volatility is available."""

    sd: FloatArray

    def __getitem__(self, rows: IntArray) -> _LognormalBatch:
        return _LognormalBatch(self.sd[rows])

    def compute_atm_sd(self, maturity: FloatArray) -> FloatArray:
        return self.sd

    def pdf(self, maturity: FloatArray, x: FloatArray, tolerance: float) -> FloatArray:
        return np.exp(compute_normal_log_pdf(self._standardize(x))) / self.sd[:, None]

    def cdf(self, maturity: FloatArray, x: FloatArray, tolerance: float) -> FloatArray:
        return np.asarray(ndtr(self._standardize(x)))

    def _standardize(self, x: FloatArray) -> FloatArray:
        return x / self.sd[:, None] + self.sd[:, None] / 2


@dataclass(frozen=True)
class RiskNeutralDensities:
    """One risk-neutral density per day. `maturity` is in years, and `carry` is log(forward / close)."""

    surfaces: SurfaceBatch | _LognormalBatch
    maturity: FloatArray
    carry: FloatArray
    clip: float = DEFAULT_CLIP

    @classmethod
    def from_fits(
        cls, fits: pd.DataFrame, forwards: pd.DataFrame, maturity: ArrayLike, clip: float = DEFAULT_CLIP
    ) -> RiskNeutralDensities:
        """Build the densities at `maturity` for the days with a fitted surface."""
        fits = select_successful_fits(fits)
        maturities = np.full(len(fits), maturity, dtype=np.float64)
        carry = interpolate_carry(forwards[forwards["date"].isin(fits["date"])], maturities)
        return cls(build_surface_batch(fits), maturities, carry, clip)

    @classmethod
    def from_scores(
        cls, scores: pd.DataFrame, fits: pd.DataFrame, forwards: pd.DataFrame, clip: float
    ) -> RiskNeutralDensities:
        """Build the density under which each row of `scores` was scored."""
        return cls.from_fits(select_fits(fits, scores["date"]), forwards, scores["maturity"], clip)

    @classmethod
    def from_lognormal(cls, sd: ArrayLike, maturity: ArrayLike, clip: float = DEFAULT_CLIP) -> RiskNeutralDensities:
        """Build lognormal densities with zero carry. `sd` is each day's volatility times sqrt(maturity)."""
        sd = np.asarray(sd, dtype=np.float64)
        return cls(_LognormalBatch(sd), np.full(len(sd), maturity, dtype=np.float64), np.zeros(len(sd)), clip)

    def __len__(self) -> int:
        return len(self.carry)

    @cached_property
    def sd(self) -> FloatArray:
        """The at-the-money standard deviation."""
        return self.surfaces.compute_atm_sd(self.maturity)

    @property
    def volatility(self) -> FloatArray:
        """The annualized at-the-money volatility, as a fraction."""
        return self.sd / np.sqrt(self.maturity)

    @cached_property
    def quadrature(self) -> Quadrature:
        """The quadrature of every day, with the default node count."""
        return self.build_quadrature(np.arange(len(self)), QUADRATURE_NODE_COUNT)

    def build_quadrature(self, days: IntArray, node_count: int) -> Quadrature:
        """Discretize the densities of the day indices `days` on `node_count` nodes."""
        t, spacing = np.linspace(-QUADRATURE_T_LIMIT, QUADRATURE_T_LIMIT, node_count, retstep=True)
        half_sd = self.sd[days, None] / 2
        nodes = self.carry[days, None] + half_sd * np.sinh(t)
        tolerance = 1e-8 if node_count == QUADRATURE_NODE_COUNT else DENSITY_TOLERANCE
        density = np.maximum(self.evaluate_at(days, nodes, tolerance).pdf, 0)
        lower_cdf, upper_cdf = self.evaluate_at(days, nodes[:, [0, -1]]).cdf.T
        tail_masses = np.maximum(np.column_stack([lower_cdf, 1 - upper_cdf]), 0)
        return nodes, UniformGridDistribution(float(spacing), density * half_sd * np.cosh(t), tail_masses)

    def evaluate_full_range(self, day: int, point_count: int) -> EvaluationPoints:
        """Return `point_count` points within 50 standard deviations of one day's forward, densest at the centre."""
        t = np.linspace(-FULL_RANGE_T_LIMIT, FULL_RANGE_T_LIMIT, point_count)
        return self.evaluate_at([day], self.carry[day] + self.sd[day] / 2 * np.sinh(t))

    def evaluate_at(
        self, days: ArrayLike, log_return: ArrayLike, tolerance: float = DENSITY_TOLERANCE
    ) -> EvaluationPoints:
        """Return points at `log_return`, of shape (day, point), or (point,) for the same values on all `days`."""
        rows, x = np.asarray(days, dtype=np.intp), np.asarray(log_return, dtype=np.float64)
        return EvaluationPoints(self, rows, np.broadcast_to(x, (len(rows), x.shape[-1])), tolerance)


class EvaluationPoints:
    """Log returns (day, point), with their lazily evaluated risk-neutral density, CDF and normal score."""

    def __init__(
        self,
        source: RiskNeutralDensities | None,
        days: IntArray,
        log_return: FloatArray,
        tolerance: float = DENSITY_TOLERANCE,
    ) -> None:
        self._source, self.days, self.log_return, self.tolerance = source, days, log_return, tolerance

    @classmethod
    def from_outcomes(
        cls, scores: pd.DataFrame, days: IntArray, source: RiskNeutralDensities | None
    ) -> EvaluationPoints:
        """Build points at the outcomes of `days`, reusing their stored normal scores."""
        points = cls(source, days, scores["outcome"].to_numpy()[days, None])
        points.score = scores["score"].to_numpy()[days, None]
        points.cdf = points.probability = ndtr(points.score)
        return points

    @property
    def source(self) -> RiskNeutralDensities:
        """The densities that `days` indexes."""
        if self._source is None:
            raise InputError("this calibration requires each day's risk-neutral density, but risk_neutral is None")
        return self._source

    @cached_property
    def pdf(self) -> FloatArray:
        """The risk-neutral density."""
        return self.source.surfaces[self.days].pdf(self.source.maturity[self.days], self._log_moneyness, self.tolerance)

    @cached_property
    def cdf(self) -> FloatArray:
        """The risk-neutral CDF."""
        return self.source.surfaces[self.days].cdf(self.source.maturity[self.days], self._log_moneyness, self.tolerance)

    @cached_property
    def probability(self) -> FloatArray:
        """The CDF, clipped to [clip, 1 - clip]."""
        return np.clip(self.cdf, self.source.clip, 1 - self.source.clip)

    @cached_property
    def score(self) -> FloatArray:
        """The standard normal quantile of the clipped CDF."""
        return to_normal_scores(self.cdf, self.source.clip)

    @property
    def quadrature(self) -> Quadrature:
        """The source's quadrature, restricted to `days`."""
        nodes, grid = self.source.quadrature
        return nodes[self.days], grid[self.days]

    @property
    def grid_coordinate(self) -> FloatArray:
        """Each point's distance from the first quadrature node in t, the coordinate in which nodes are uniform."""
        standardized = self._log_moneyness / self.source.sd[self.days, None]
        return np.asarray(np.arcsinh(2 * standardized) + QUADRATURE_T_LIMIT)

    @property
    def _log_moneyness(self) -> FloatArray:
        return self.log_return - self.source.carry[self.days, None]


def select_fits(fits: pd.DataFrame, dates: pd.Series) -> pd.DataFrame:
    """Return the successful fit of each of `dates`, in that order."""
    fits = select_successful_fits(fits)
    if fits["date"].equals(dates):
        return fits
    rows = pd.Index(fits["date"]).get_indexer(pd.Index(dates))
    if (rows < 0).any():
        missing_date = dates[rows < 0].iloc[0]
        raise InputError(f"{missing_date:%Y-%m-%d} has a score but no fit: scores and fits are from different runs")
    return fits.take(rows).reset_index(drop=True)
