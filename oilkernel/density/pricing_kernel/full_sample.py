"""The pricing kernel estimated from the full sample, and the statistics of its shape."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtr

from oilkernel.core.errors import InputError
from oilkernel.core.validation import FloatArray
from oilkernel.density.calibrations.kde import KdeCalibration
from oilkernel.density.calibrations.registry import CALIBRATIONS, CalibrationOptions
from oilkernel.density.kde import compute_normal_log_pdf, select_bandwidth
from oilkernel.density.options import KernelShapeOptions, TrainingSampleOptions
from oilkernel.density.pipeline import DensityPipeline
from oilkernel.density.pricing_kernel.bands import build_score_grid, compute_kernel_bands
from oilkernel.density.pricing_kernel.monotonicity import run_monotonicity_test
from oilkernel.density.pricing_kernel.overlap import OverlappingScores
from oilkernel.density.pricing_kernel.troughs import (
    classify_kernel_shape,
    compute_observed_depths,
    compute_placebo_depths,
    compute_placebo_shares,
)
from oilkernel.density.risk_neutral import EvaluationPoints, RiskNeutralDensities
from oilkernel.density.training_sample import TrainingSample

INVERSION_POINT_COUNT = 4001  # of the grid that interpolates the log return as a function of the normal score


def estimate_kernel_curve(
    fits: pd.DataFrame,
    forwards: pd.DataFrame,
    scores: pd.DataFrame,
    horizon: int,
    training_options: TrainingSampleOptions,
    calibration: CalibrationOptions,
    options: KernelShapeOptions,
    clip: float,
    seed: int,
) -> pd.DataFrame:
    """Fit `calibration` to the full sample, and evaluate its pricing kernel on the day of median volatility.

    The columns are score, `BAND_COLUMNS`, the physical score_density, log_return, and that day's date.
    """
    pipeline = DensityPipeline(fits, forwards, scores, horizon, training_options, calibration, clip)
    training_sample = TrainingSample.from_scores(scores, training_options).use_full_sample()
    sample, risk_neutral = OverlappingScores.from_training_sample(training_sample), pipeline.risk_neutral
    fitted = CALIBRATIONS[calibration.method].fit(training_sample, risk_neutral)
    if not fitted.is_fitted[0]:
        raise InputError(f"the {calibration.method} calibration does not converge on the {horizon}-day outcomes")
    median_date = scores["date"].iloc[[np.argsort(risk_neutral.volatility, kind="stable")[len(risk_neutral) // 2]]]
    points = _invert_scores(pipeline.build_horizon_densities(median_date), build_score_grid(sample.values))
    influence = fitted.compute_influence(points, risk_neutral)
    compute_ratios = partial(fitted.compute_resampled_ratios, points)
    curve = compute_kernel_bands(-fitted.log_ratio(points)[0], influence, compute_ratios, sample.span, options, seed)
    curve.insert(0, "score", points.score[0])
    density = np.exp(compute_normal_log_pdf(curve["score"])) / curve["kernel"]
    return curve.assign(score_density=density, log_return=points.log_return[0], date=median_date.iloc[0])


def _invert_scores(risk_neutral: RiskNeutralDensities, z: FloatArray) -> EvaluationPoints:
    """Return the points whose normal scores are `z`, on day 0 of `risk_neutral`."""
    grid = risk_neutral.evaluate_full_range(0, INVERSION_POINT_COUNT)
    points = risk_neutral.evaluate_at([0], np.interp(z, np.maximum.accumulate(grid.score[0]), grid.log_return[0]))
    points.score, points.probability = z[None], ndtr(z[None])
    return points


def summarize_kernel_shape(
    scores: pd.DataFrame,
    horizon: int,
    training_options: TrainingSampleOptions,
    options: KernelShapeOptions,
    seed: int,
    level: float,
) -> pd.DataFrame:
    """Return one row: the scores' statistics, the KDE pricing kernel's troughs and placebo, and the monotonicity test.

    It depends only on the normal scores, not on the selected calibration. The columns power_* are at `level`.
    """
    training_sample = TrainingSample.from_scores(scores, training_options).use_full_sample()
    sample = OverlappingScores.from_training_sample(training_sample)
    z, bandwidth = sample.values, KdeCalibration.fit(training_sample, None).parameters[0, 0]
    depths = compute_observed_depths(z, bandwidth)
    bandwidth_factor = bandwidth / select_bandwidth(z)
    batches = sample.simulate_sorted_null_batches(options.replications, seed)
    null_depths = [compute_placebo_depths(batch, bandwidth_factor) for batch in batches]
    placebo_shares = compute_placebo_shares(depths, np.concatenate(null_depths))
    test = run_monotonicity_test(sample, options.replications, seed)
    row = {
        "horizon": horizon,
        "scores": len(z),
        "clipped": training_sample.observations["clipped"].sum(),
        "mean": z.mean(),
        "sd": z.std(ddof=1),
        "bandwidth": bandwidth,
        "shape": classify_kernel_shape(depths),
        "u_depth": depths[0],
        "w_depth": depths[1],
        "u_placebo": placebo_shares["U"],
        "w_placebo": placebo_shares["W"],
    }
    power = {f"power_{name}": rate for name, rate in test.estimate_power(level).items()}
    return pd.concat([pd.DataFrame([row]), test.to_frame()], axis=1).assign(**power)
