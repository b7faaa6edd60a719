"""Reference conditional calibration: a log ratio that is quadratic in the volatility-scaled log return."""

import numpy as np

from oilkernel.core.validation import FloatArray
from oilkernel.verification.reference.calibrations.base import LogRatio, ReferenceTrainingSample, fit_reference_tilt


def _fit_log_ratio(sample: ReferenceTrainingSample) -> LogRatio:
    log_ratio = fit_reference_tilt(sample, np.array([1, 2]), sample.exponent)
    volatilities = sample.risk_neutral.volatility[sample.day_indices]

    def evaluate_at_clipped_volatility(z: FloatArray, r: FloatArray, s: float) -> FloatArray:
        clipped = min(max(s, volatilities.min()), volatilities.max())
        return log_ratio(z, r * clipped / s, clipped)

    return evaluate_at_clipped_volatility


REFERENCE = _fit_log_ratio
