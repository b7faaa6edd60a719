"""Tests of the quantile scoring rules."""

import numpy as np
from scipy import stats

from oilkernel.forecasting.scoring import SCORING_QUANTILES, compute_quantile_scores


def test_quantile_scores_match_normal_crps_and_weight_each_tail():
    y, quantiles = np.array([-2.0, 0.3, 1.0]), stats.norm.ppf(SCORING_QUANTILES)
    exact = y * (2 * stats.norm.cdf(y) - 1) + 2 * stats.norm.pdf(y) - 1 / np.sqrt(np.pi)
    np.testing.assert_allclose(compute_quantile_scores(quantiles, y)["crps"], exact, rtol=1e-3)
    true_scores, truncated_scores = (
        {name: score.mean() for name, score in compute_quantile_scores(forecast, quantiles).items()}
        for forecast in (quantiles, np.maximum(quantiles, -0.5))
    )
    assert truncated_scores["left_tail"] > 1.1 * true_scores["left_tail"]
    assert truncated_scores["right_tail"] < 1.01 * true_scores["right_tail"]
