"""Reference power utility calibration: a log ratio that is linear in the log return."""

import numpy as np

from oilkernel.verification.reference.calibrations.base import LogRatio, ReferenceTrainingSample, fit_reference_tilt


def _fit_log_ratio(sample: ReferenceTrainingSample) -> LogRatio:
    return fit_reference_tilt(sample, np.array([1]), 0)


REFERENCE = _fit_log_ratio
