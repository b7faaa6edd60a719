"""The paper's calibration: a kernel density estimate of the past normal scores."""

from typing import Self

lazy import numpy as np

from oilkernel.density.calibrations.base import Calibration
lazy from oilkernel.core.validation import FloatArray
lazy from oilkernel.density.kde import (
    MIN_BINNED_DENSITY,
    compute_binned_kde,
    compute_expanding_bandwidths,
    compute_kde_influence,
    compute_kde_log_pdf,
    compute_normal_log_pdf,
)
lazy from oilkernel.density.risk_neutral import EvaluationPoints, RiskNeutralDensities
lazy from oilkernel.density.training_sample import TrainingSample

# Exact evaluation is quadratic in the day count. Larger samples use the binned estimate, except in the far tails.
MAX_EXACT_SAMPLE_SIZE = 5000


class KdeCalibration(Calibration):
    """f_P / f_Q = h(z) / phi(z), where h is the kernel density estimate of the training scores."""

    NAME = "kde"
    LABEL = "Kernel density"
    DESCRIPTION = (
        "The density ratio is a kernel density estimate of past normal scores over the standard normal density."
    )
    PARAMETER_NAMES = ("bandwidth",)
    SORT_ORDER = 0

    @classmethod
    def fit(cls, sample: TrainingSample, risk_neutral: RiskNeutralDensities | None) -> Self:
        """Select each day's bandwidth by Silverman's rule."""
        bandwidths = compute_expanding_bandwidths(sample.scores)
        if sample.options.bandwidth == "effective_size" and sample.options.members != "non_overlapping":
            bandwidths[1:] *= sample.observations["closes"].expanding().mean().to_numpy() ** 0.2
        return cls(sample, bandwidths[sample.size, None])

    def ratio(self, points: EvaluationPoints) -> FloatArray:
        return self._evaluate_binned_kde(points) * np.exp(-compute_normal_log_pdf(points.score))

    def log_ratio(self, points: EvaluationPoints) -> FloatArray:
        density, scores = self._evaluate_binned_kde(points), self.training_sample.scores
        log_density = np.log(np.maximum(density, MIN_BINNED_DENSITY))
        sizes, bandwidths = self.training_sample.size[points.days], self.parameters[points.days, 0]
        use_exact = (sizes <= MAX_EXACT_SAMPLE_SIZE) | (density < MIN_BINNED_DENSITY).any(axis=1)
        for row in np.flatnonzero(use_exact & (sizes > 0)):
            log_density[row] = compute_kde_log_pdf(scores[: sizes[row]], bandwidths[row], points.score[row])
        return np.asarray(log_density - compute_normal_log_pdf(points.score))

    def cdf(self, points: EvaluationPoints) -> FloatArray:
        return np.clip(self._evaluate_binned_kde(points, cumulative=True), 0, 1)

    def compute_influence(self, points: EvaluationPoints, risk_neutral: RiskNeutralDensities | None) -> FloatArray:
        return compute_kde_influence(self.training_sample.scores, self.parameters[0, 0], points.score[0])

    def compute_resampled_ratios(self, points: EvaluationPoints, influence_sums: FloatArray) -> FloatArray:
        """Return the exact relative ratios, since a kernel density estimate is linear in its observations."""
        return 1 + influence_sums

    def _evaluate_binned_kde(self, points: EvaluationPoints, cumulative: bool = False) -> FloatArray:
        sizes, bandwidths = self.training_sample.size[points.days], self.parameters[points.days, 0]
        return compute_binned_kde(self.training_sample.scores, sizes, bandwidths, points.score, cumulative=cumulative)
