"""Fixtures of the density tests."""

import pytest

from oilkernel.density.options import ScoreOptions
from oilkernel.density.scores import compute_risk_neutral_scores


@pytest.fixture(scope="package")
def scores(market, fits):
    return compute_risk_neutral_scores(fits, market.forwards, market.prices, 30, ScoreOptions())
