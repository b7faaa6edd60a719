"""Batch quantiles and quantile-based moments."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from oilkernel import InputError, daily_densities
from oilkernel.density.calibrations.registry import CALIBRATIONS
from oilkernel.density.quantiles import MOMENT_PROBABILITIES, compute_quantile_moments, compute_quantiles
from oilkernel.density.risk_neutral import RiskNeutralDensities


def test_lognormal_quantiles_match_closed_form():
    sd, probabilities = np.array([0.01, 0.1, 0.8]), [0.001, 0.3, 0.5, 0.99]
    expected = stats.norm.ppf(probabilities, -(sd[:, None] ** 2) / 2, sd[:, None])
    quantiles = compute_quantiles(RiskNeutralDensities.from_lognormal(sd, 0.1), probabilities)
    np.testing.assert_allclose(quantiles, expected, atol=1e-5)


@pytest.mark.parametrize("probabilities", [[0, 0.5], [5, 95], [np.nan]])
def test_invalid_probabilities_are_rejected(probabilities):
    with pytest.raises(InputError, match="strictly between 0 and 1"):
        compute_quantiles(RiskNeutralDensities.from_lognormal([0.1], 0.1), probabilities)


def test_quantile_moments_match_known_distributions():
    distributions = stats.norm(0.3, 0.1), stats.laplace, stats.expon
    quantiles = np.array([distribution.ppf(MOMENT_PROBABILITIES) for distribution in distributions])
    normal, laplace, exponential = compute_quantile_moments(quantiles, 0.25)
    assert [*normal, laplace[2], exponential[1]] == pytest.approx([20, 0, 2.4387, 3.3219, 0.5640], abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("method", CALIBRATIONS)
def test_daily_quantile_moments_match_interpolated_cdfs(market, fits, method):
    densities = daily_densities(market, fits.iloc[:150], method=method, definition="quantile", min_scores=100)
    assert "based on quantiles" in densities.title
    assert (densities.moments["vol"].notna() == densities.calibration.is_fitted).all()
    row = densities.moments.dropna().iloc[-1]
    day = replace(densities.day(row["date"]), flat_tails=False)
    x = day.sd * np.linspace(-5, 5, 2001)
    for suffix, cdf in {"": day.physical_cdf, "_q": day.risk_neutral_cdf}.items():
        (expected,) = compute_quantile_moments(np.interp(MOMENT_PROBABILITIES, cdf(x), x)[None], 30 / 365)
        assert [row[name + suffix] for name in ("vol", "skew", "kurt")] == pytest.approx(expected, rel=1e-4, abs=1e-4)
