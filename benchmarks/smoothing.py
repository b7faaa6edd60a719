"""Benchmarks of the daily physical moments against SciPy, and of bandwidth selection against statsmodels."""

import time
import warnings
from collections.abc import Iterator

import numpy as np
from scipy.stats import gaussian_kde, norm
from statsmodels.nonparametric.kernel_regression import KernelReg

import oilkernel
from benchmarks.timing import Comparison, measure_min_time
from oilkernel.core.specification import MOMENT_COLUMNS
from oilkernel.density.calibrations.registry import CalibrationOptions
from oilkernel.density.grid import MomentGrid
from oilkernel.density.moments import compute_daily_moments
from oilkernel.density.options import MomentOptions, ScoreOptions, TrainingSampleOptions
from oilkernel.density.risk_neutral import RiskNeutralDensities
from oilkernel.density.scores import compute_risk_neutral_scores
from oilkernel.density.training_sample import TrainingSample
from oilkernel.simulation.market import simulate_market
from oilkernel.simulation.options import SimulationOptions


def benchmark_moments() -> Iterator[Comparison]:
    """Time the daily moments. oilkernel's time includes building the risk-neutral grid; SciPy's excludes it."""
    market = oilkernel.load_market(*simulate_market(SimulationOptions())[:3])
    fits, clip, maturity = oilkernel.calibrate(market), ScoreOptions().clip, 30 / 365
    forwards = market.forwards
    scores = compute_risk_neutral_scores(fits, forwards, market.prices, 30, ScoreOptions())
    seconds, result = measure_min_time(
        lambda: compute_daily_moments(
            fits, forwards, scores, 30, TrainingSampleOptions(), CalibrationOptions(), MomentOptions(), clip
        )
    )

    sample = TrainingSample.from_scores(scores, TrainingSampleOptions())
    days = np.flatnonzero(sample.size)
    grid = MomentGrid.from_risk_neutral(RiskNeutralDensities.from_fits(fits, forwards, maturity), days, 4)
    sample_scores, density, z = sample.scores, grid.points.pdf, grid.points.score
    start = time.process_time()
    score_density = [
        gaussian_kde(sample_scores[:size], 1.06 * size**-0.2)(points)
        for size, points in zip(sample.size[days], z, strict=True)
    ]
    peer_moments = grid.compute_moments(density * score_density / norm.pdf(z))
    peer_seconds = time.process_time() - start
    max_difference = np.abs(peer_moments[:, :3] - result[MOMENT_COLUMNS].to_numpy()[days]).max()
    yield Comparison(
        f"Physical moments of {len(fits):,} days",
        "SciPy gaussian_kde",
        seconds,
        peer_seconds,
        f"largest difference {max_difference:.0e}",
    )


def benchmark_bandwidth() -> Iterator[Comparison]:
    """Time the cross-validated bandwidth of a kernel regression."""
    rng = np.random.default_rng(0)
    x = rng.standard_t(5, 3000)
    y = np.abs(x) + rng.standard_normal(3000)
    seconds, result = measure_min_time(lambda: oilkernel.kernel_regression(x, y))
    with warnings.catch_warnings(action="ignore"):
        peer_seconds, fit = measure_min_time(lambda: KernelReg(y, x, "c", "lc", "cv_ls"))
    yield Comparison(
        "Bandwidth for 3,000 points",
        "statsmodels KernelReg",
        seconds,
        peer_seconds,
        f"bandwidth {result.bandwidth:.4f} against {fit.bw[0]:.4f}",
    )
