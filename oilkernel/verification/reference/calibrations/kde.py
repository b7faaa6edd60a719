"""Reference kernel density calibration, by SciPy's gaussian_kde."""

import numpy as np
from scipy.stats import gaussian_kde, norm

from oilkernel.verification.reference.calibrations.base import LogRatio, ReferenceTrainingSample


def _fit_log_ratio(sample: ReferenceTrainingSample) -> LogRatio:
    density = gaussian_kde(sample.scores, 1.06 * len(sample.scores) ** -0.2)
    return lambda z, r, s: np.asarray(density.logpdf(z) - norm.logpdf(z))


REFERENCE = _fit_log_ratio
