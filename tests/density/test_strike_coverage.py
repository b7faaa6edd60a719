"""The quoted strike range and the extrapolated shares."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2, norm

from oilkernel import daily_densities, open_run
from oilkernel.density.options import MomentOptions
from oilkernel.density.risk_neutral import RiskNeutralDensities
from oilkernel.density.strike_coverage import (
    RANGE_COLUMNS,
    SHARE_COLUMNS,
    compute_strike_coverage,
    summarize_strike_coverage,
)

DATES, SD, MATURITY = pd.Series(pd.to_datetime(["2020-01-02"])), 0.001, 0.09


def compute_normal_coverage(ranges_by_maturity, support):
    """Return the coverage of an almost normal density, given each expiry's range in its own standard deviations."""
    rows = [
        (DATES[0], maturity, 50 * np.exp(z * SD * np.sqrt(maturity / MATURITY)), 50)
        for maturity, limits in ranges_by_maturity.items()
        for z in limits
    ]
    quotes = pd.DataFrame(rows, columns=["date", "maturity", "strike", "forward"])
    return compute_strike_coverage(RiskNeutralDensities.from_lognormal([SD], MATURITY), quotes, DATES, support)


@pytest.mark.parametrize("support", [2.5, 4, None])
def test_shares_match_normal_tail_moments(support):
    # The share of E|z|^k beyond a is the upper tail at a^2 of a chi-square with k + 1 degrees of freedom.
    distribution = chi2(np.array([1, 3, 4, 5]))
    expected = 1 - (distribution.cdf(1) + distribution.cdf(4)) / 2 / distribution.cdf((support or np.inf) ** 2)
    coverage = compute_normal_coverage({MATURITY: (-1, 0, 2)}, support).iloc[0]
    assert coverage.tolist() == pytest.approx([-1, 2, *expected], abs=1e-3)


def test_range_beyond_support_has_no_extrapolation():
    assert compute_normal_coverage({MATURITY: (-9, 5)}, 4).iloc[0].tolist() == pytest.approx([-9, 5, 0, 0, 0, 0])


def test_range_is_interpolated_between_adjacent_expiries():
    coverage = compute_normal_coverage({0.06: (-1, 1), 0.12: (-3, 2), 0.5: (-9, 9)}, None).iloc[0]
    assert coverage[RANGE_COLUMNS].tolist() == pytest.approx([-2, 1.5])
    assert coverage["extrapolated_probability"] == pytest.approx(norm.cdf(-2) + norm.sf(1.5), abs=1e-3)


@pytest.mark.parametrize(
    ("half_width", "options", "expected"),
    [
        (2, {}, [True, True, True]),
        (1.1, {}, [True, True, False]),
        (1.1, {"support": None}, [True, False, False]),
        (1.1, {"definition": "quantile"}, [True, True, False]),
        (0.3, {}, [False, False, False]),
    ],
)
def test_narrow_range_does_not_identify_higher_moments(half_width, options, expected):
    options = MomentOptions(**options)
    coverage = compute_normal_coverage({MATURITY: (-half_width, half_width)}, options.support)
    assert summarize_strike_coverage(coverage, options)["identified"].tolist() == expected


@pytest.mark.slow
def test_python_api_matches_workflow(market, fits, results_directory):
    columns = [*RANGE_COLUMNS, *SHARE_COLUMNS]
    expected = open_run(results_directory).data("moments_30")[columns].iloc[:20]
    np.testing.assert_allclose(daily_densities(market, fits.iloc[:20]).moments[columns], expected, atol=1e-6)
