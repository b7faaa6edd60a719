"""Tests of outcomes and their normal scores."""

import numpy as np
import pandas as pd
from scipy.stats import norm

from oilkernel.density.risk_neutral import DEFAULT_CLIP
from oilkernel.density.scores import assign_scores, interpolate_term_structure
from oilkernel.market.underlying.returns import compute_horizon_returns


def test_assign_scores_clips_and_flags_extreme_probabilities():
    probability = np.array([0, 1, 1 + 9e-16, -1.7e-5, 0.5])
    scored = assign_scores(pd.DataFrame({"outcome": np.zeros(5)}), probability, np.zeros(5), DEFAULT_CLIP)
    np.testing.assert_allclose(scored["score"], np.array([1, -1, -1, 1, 0]) * norm.ppf(DEFAULT_CLIP), atol=1e-6)
    assert scored["clipped"].sum() == 4


def test_outcomes_end_at_last_close_within_horizon():
    dates = pd.to_datetime(
        ["2024-01-08", "2024-01-12", "2024-01-15", "2024-01-24", "2024-01-26", "2024-03-01", "2024-03-04"]
    )
    outcomes = compute_horizon_returns(pd.DataFrame({"date": dates, "adjusted": np.exp([0, 1, 3, 6, 10, 15, 21])}), 5)[
        "outcome"
    ]
    # No close follows the 15th within the horizon; the 24th and 26th precede a gap; the last two end after the data.
    np.testing.assert_allclose(outcomes, [1, 2, *[np.nan] * 5])


def test_term_structure_interpolates_linearly_and_extrapolates_proportionally():
    forwards = pd.DataFrame({"date": [1, 1, 2], "maturity": [0.1, 0.2, 0.1]})
    expected = {0.05: [0.5, 2], 0.15: [2.5, 6], 0.4: [8, 16]}
    for maturity, values in expected.items():
        np.testing.assert_allclose(interpolate_term_structure(forwards, [1.0, 4, 4], maturity), values)
