"""Calibration tests of normal scores, tests of score differentials, and non-overlapping forecast subsamples."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtr, stdtr

from oilkernel.core.errors import ShortSampleError
from oilkernel.core.validation import FloatArray, IntArray
from oilkernel.density.training_sample import list_nonoverlapping_indices, select_nonoverlapping_indices

MIN_FORECAST_COUNT = 8
WINDOW_HORIZONS = 6  # Newey-West window; 3 horizons would understate an overlapping differential's variance by 1/9
CALIBRATION_TEST_COLUMNS = ("jarque_bera_p", "berkowitz_lr1_p", "berkowitz_lr3_p")


class StatisticResult(NamedTuple):
    """A test statistic and its p-value."""

    value: float
    p_value: float


class ScoreDifferentialResult(NamedTuple):
    """A mean score differential, its standard error and its one-sided p-value."""

    mean: float
    standard_error: float
    p_value: float


def get_nonoverlapping_subsamples(days: pd.DataFrame) -> list[IntArray]:
    """Return row indices of `days` (date, finishes): one subsample for each offset within the first horizon.

    Within a subsample, each forecast starts when the previous one has finished.
    """
    dates, end_dates = days["date"].to_numpy(), days["finishes"].to_numpy()
    return list_nonoverlapping_indices(dates, end_dates, int(dates.searchsorted(end_dates[0])))


def compute_mean_overlap(days: pd.DataFrame) -> float:
    """Return the mean number of rows that an outcome spans: about 21 for daily 30-day forecasts, 1 without overlap."""
    end_indices = days["date"].to_numpy().searchsorted(days["finishes"].to_numpy())
    return float((end_indices - range(len(days))).mean())


def validate_forecast_count(days: pd.DataFrame, subject: str, hint: str = "") -> None:
    """Raise ShortSampleError, naming `subject`, if `days` has too few non-overlapping forecasts."""
    forecast_count = len(select_nonoverlapping_indices(days["date"], days["finishes"]))
    if forecast_count < MIN_FORECAST_COUNT:
        raise ShortSampleError(
            f"{subject} has {forecast_count} non-overlapping forecasts; at least {MIN_FORECAST_COUNT} are required. "
            f"{hint}"
        )


def run_jarque_bera_test(z: FloatArray) -> StatisticResult:
    """Test that `z` has the skewness and kurtosis of a normal distribution. It avoids the import of scipy.stats."""
    standardized = (z - z.mean()) / z.std()
    skewness, kurtosis = np.mean(standardized**3), np.mean(standardized**4)
    return _run_chi_square_test(len(z) / 6 * (skewness**2 + (kurtosis - 3) ** 2 / 4), 2)


def run_berkowitz_tests(z: FloatArray) -> tuple[StatisticResult, StatisticResult]:
    """Run LR1 (no autocorrelation) and LR3 (also mean 0, variance 1) against an AR(1), conditional on `z[0]`."""
    current, count = z[1:], len(z) - 1
    residual_variance = current.var() * (1 - np.corrcoef(z[:-1], current)[0, 1] ** 2)
    lr1 = count * np.log(current.var() / residual_variance)
    lr3 = current @ current - count * (1 + np.log(residual_variance))
    return _run_chi_square_test(lr1, 1), _run_chi_square_test(lr3, 3)


def compute_calibration_p_values(samples: Sequence[FloatArray]) -> FloatArray:
    """Return p-values (sample, CALIBRATION_TEST_COLUMNS) for samples of non-overlapping normal scores.

    A constant sample, as when every PIT is clipped, has p-values of zero.
    """
    p_values = np.zeros((len(samples), len(CALIBRATION_TEST_COLUMNS)))
    for row, z in enumerate(samples):
        if min(np.ptp(z[1:]), np.ptp(z[:-1])) != 0:
            p_values[row] = [test.p_value for test in (run_jarque_bera_test(z), *run_berkowitz_tests(z))]
    return p_values


def run_amisano_giacomini_test(differential: FloatArray, *, corrected: bool = False) -> StatisticResult:
    """Test, two-sided with a Newey-West standard error, that the log score `differential` has mean zero.

    `corrected` adjusts for the bias and variance of that standard error, which make the uncorrected test oversized.
    """
    window = int(4 * (len(differential) / 100) ** (2 / 9)) + 1
    if corrected:
        standard_error, degrees_of_freedom = _estimate_fixed_b_standard_error(differential, window)
        t = _compute_t_statistic(differential.mean(), standard_error)
        return StatisticResult(t, float(2 * stdtr(degrees_of_freedom, -abs(t))))
    t = _compute_t_statistic(differential.mean(), _estimate_newey_west_standard_error(differential, window))
    return StatisticResult(t, float(2 * ndtr(-abs(t))))


def run_score_differential_test(differential: FloatArray, overlap: float) -> ScoreDifferentialResult:
    """Test, one-sided, that a daily score `differential` has a positive mean; each outcome spans `overlap` rows.

    A left-skewed differential has a high mean in any sample that omits its rare large losses, so in that case the
    t statistic is reduced by Hall's (1992) transformation.
    """
    window = min(round(WINDOW_HORIZONS * overlap), len(differential) // 2)
    standard_error, degrees_of_freedom = _estimate_fixed_b_standard_error(differential, window)
    t = _compute_t_statistic(differential.mean(), standard_error)
    skewness = min(_estimate_skewness_of_mean(differential, round(2 * overlap)), 0)
    transformed_t = t + skewness * (t**2 / 3 + 1 / 6) + skewness**2 * t**3 / 27
    p_value = stdtr(degrees_of_freedom, -min(transformed_t, t))
    return ScoreDifferentialResult(float(differential.mean()), standard_error, float(p_value))


def _run_chi_square_test(statistic: float, degrees_of_freedom: int) -> StatisticResult:
    return StatisticResult(float(statistic), float(chdtrc(degrees_of_freedom, max(statistic, 0))))


def _estimate_fixed_b_standard_error(values: FloatArray, window: int) -> tuple[float, float]:
    """Return the bias-corrected standard error of the mean, and its degrees of freedom.

    With b = window / len(values), the Newey-West estimate is biased by a factor of about sqrt(1 - b) and has about
    1.5 / b degrees of freedom. This approximates Kiefer and Vogelsang's (2005) fixed-b distribution.
    """
    b = window / len(values)
    return _estimate_newey_west_standard_error(values, window) / float(np.sqrt(1 - b)), 1.5 / b


def _estimate_newey_west_standard_error(values: FloatArray, window: int) -> float:
    """Return the standard error of the mean. Bartlett-weighted autocovariances sum to the squared window sums."""
    return float(np.sqrt((_compute_window_sums(values, window) ** 2).sum() / window) / len(values))


def _estimate_skewness_of_mean(values: FloatArray, window: int) -> float:
    sums = _compute_window_sums(values, window)
    second_moment, third_moment = (sums**2).sum() / window, (sums**3).sum() / window
    return float(third_moment / second_moment**1.5) if second_moment > 0 else 0.0


def _compute_window_sums(values: FloatArray, window: int) -> FloatArray:
    return np.convolve(values - values.mean(), np.ones(window))


def _compute_t_statistic(mean: float, standard_error: float) -> float:
    """Return `mean / standard_error`, which is 0 for two models with identical scores."""
    return float(mean / max(standard_error, 1e-12))
