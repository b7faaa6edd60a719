"""Reference beta calibration, by SciPy's maximum likelihood fit."""

import numpy as np
from scipy.stats import beta, norm

from oilkernel.verification.reference.calibrations.base import LogRatio, ReferenceTrainingSample


def _fit_log_ratio(sample: ReferenceTrainingSample) -> LogRatio:
    a, b, _, _ = beta.fit(norm.cdf(sample.scores), floc=0, fscale=1)
    return lambda z, r, s: np.asarray(beta.logpdf(norm.cdf(z), a, b))


REFERENCE = _fit_log_ratio
