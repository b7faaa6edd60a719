"""The pricing kernel in low- and high-volatility regimes, which a pooled training sample assumes to be equal."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from oilkernel.core.errors import ShortSampleError
from oilkernel.core.validation import BoolArray, FloatArray
from oilkernel.density.kde import compute_silverman_bandwidth
from oilkernel.density.options import KernelShapeOptions, TrainingSampleOptions
from oilkernel.density.pricing_kernel.estimation import estimate_kde_kernel_curve
from oilkernel.density.pricing_kernel.overlap import OverlappingScores, estimate_sum_covariance, select_cosine_count
from oilkernel.density.risk_neutral import RiskNeutralDensities
from oilkernel.density.score_basis import evaluate_score_basis
from oilkernel.density.training_sample import TrainingSample

TESTED_TERM_COUNT = 4  # location, scale, skewness and kurtosis
LOW_VOLATILITY_REGIME, HIGH_VOLATILITY_REGIME = "calm", "wild"  # values of the stored `regime` column


class RegimeTest(NamedTuple):
    """An F statistic with `TESTED_TERM_COUNT` and `freedom` degrees of freedom. The fields are stored columns."""

    statistic: float
    freedom: int
    p_value: float


def is_high_volatility(volatility: FloatArray) -> BoolArray:
    """Return the mask of days whose `volatility` is above the median."""
    return np.asarray(volatility > np.median(volatility))


def split_regimes(is_high: BoolArray) -> dict[str, BoolArray]:
    """Return each regime's mask by its name, given the high-volatility mask."""
    return {LOW_VOLATILITY_REGIME: ~is_high, HIGH_VOLATILITY_REGIME: is_high}


def run_regime_test(scores: FloatArray, is_high: BoolArray, span: float) -> RegimeTest:
    """Test the null that `scores` have the same distribution, and so the same pricing kernel, in both regimes.

    This is Hotelling's test on the means of four smooth, bounded functions of the score. Outcomes cover `span` days.
    """
    cosine_count = select_cosine_count(len(scores), span)
    if cosine_count <= TESTED_TERM_COUNT or is_high.all() or not is_high.any():
        raise ShortSampleError(f"{len(scores)} overlapping outcomes are too few to compare the volatility regimes")
    terms = evaluate_score_basis(scores)[:, :TESTED_TERM_COUNT]
    difference = terms[is_high].mean(axis=0) - terms[~is_high].mean(axis=0)
    residuals = np.empty_like(terms)
    for mask, sign in [(is_high, 1), (~is_high, -1)]:
        residuals[mask] = sign * (terms[mask] - terms[mask].mean(axis=0)) / mask.sum()
    wald = difference @ np.linalg.solve(estimate_sum_covariance(residuals, cosine_count), difference)
    degrees_of_freedom = cosine_count - TESTED_TERM_COUNT + 1
    statistic = float(wald * degrees_of_freedom / (TESTED_TERM_COUNT * cosine_count))
    return RegimeTest(statistic, degrees_of_freedom, float(fdtrc(TESTED_TERM_COUNT, degrees_of_freedom, statistic)))


def estimate_kernel_by_regime(
    fits: pd.DataFrame,
    forwards: pd.DataFrame,
    scores: pd.DataFrame,
    options: KernelShapeOptions,
    clip: float,
    seed: int,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return each regime's KDE pricing kernel with bands, and one summary row per regime with the test of equality.

    The regime depends on the at-the-money volatility on the forecast date. If the sample is too short for the test,
    the first frame is empty and the test columns are NaN.
    """
    training_sample = TrainingSample.from_scores(scores, TrainingSampleOptions())
    risk_neutral = RiskNeutralDensities.from_scores(scores, fits, forwards, clip)
    volatility = 100 * risk_neutral.volatility[training_sample.observations.index]
    sample, is_high = OverlappingScores.from_training_sample(training_sample), is_high_volatility(volatility)
    regime = np.where(is_high, HIGH_VOLATILITY_REGIME, LOW_VOLATILITY_REGIME)
    daily = pd.DataFrame({"regime": regime, "volatility": volatility, "score": sample.values})
    summary = daily.groupby("regime", as_index=False).agg(
        days=("score", "size"), volatility=("volatility", "mean"), mean=("score", "mean"), sd=("score", "std")
    )
    try:
        test = run_regime_test(sample.values, is_high, sample.span)
    except ShortSampleError:
        empty_curves = pd.DataFrame(columns=["regime", "score", "kernel"])
        return empty_curves, summary.assign(**dict.fromkeys(RegimeTest._fields, np.nan))
    # A common bandwidth makes the two curves comparable.
    bandwidth = float(compute_silverman_bandwidth(sample.values.std(ddof=1), len(is_high) / 2))
    curves = [
        estimate_kde_kernel_curve(sample.select_rows(mask), bandwidth, options, seed).assign(regime=name)
        for name, mask in split_regimes(is_high).items()
    ]
    return pd.concat(curves, ignore_index=True), summary.assign(**test._asdict())
