"""User-defined surfaces."""

import numpy as np
import pandas as pd
import pytest

import oilkernel
from tests.surface.factories import LognormalMixture, make_surface_quotes


def test_custom_heston_kou_surface_matches_builtin_densities(market, fits):
    market_subset, builtin_fits = market.on(fits["date"][:12]), fits[:12]
    custom_fits = oilkernel.calibrate(
        market_subset, model=lambda quotes: oilkernel.surface_on(builtin_fits, quotes["date"].iloc[0])
    )
    common_columns = ["date", "quotes", "inside_spread", "rmse_spreads", "atm_vol_30"]
    pd.testing.assert_frame_equal(custom_fits[common_columns], builtin_fits[common_columns])
    expected, actual = (
        oilkernel.daily_densities(market_subset, builtin_fits),
        oilkernel.daily_densities(market_subset, custom_fits[["date", "surface"]]),
    )
    pd.testing.assert_frame_equal(actual.scores, expected.scores, atol=1e-6)
    pd.testing.assert_frame_equal(actual.moments, expected.moments, atol=1e-4)


def test_minimal_surface_works_and_input_error_fails_one_day(market, fits):
    def fit_lognormal(quotes):
        if quotes["date"].iloc[0] == fits["date"].iloc[1]:
            raise oilkernel.InputError("too few quotes")
        return LognormalMixture(0.3)

    market_subset = market.on(fits["date"][:4])
    custom_fits = oilkernel.calibrate(market_subset, model=fit_lognormal)
    assert list(custom_fits["failure"]) == ["", "too few quotes", "", ""]
    moments = oilkernel.daily_densities(market_subset, custom_fits, support=8).moments
    np.testing.assert_allclose(moments[["vol_q", "skew_q", "kurt_q"]], [[30, 0, 3]] * 3, atol=1e-6)


class MisscaledPdfSurface(LognormalMixture):
    def pdf(self, x, maturity):
        return super().pdf(x, maturity) / 100


class ShiftedDistributionSurface(LognormalMixture):
    def cdf(self, x, maturity):
        return super().cdf(x + 0.02, maturity)

    def pdf(self, x, maturity):
        return super().pdf(x + 0.02, maturity)


class ScalarCdfSurface(LognormalMixture):
    def cdf(self, x, maturity):
        return 0.5


@pytest.mark.parametrize(
    ("surface", "message"),
    [
        (0.3, "must have the methods pdf, cdf and call"),
        (MisscaledPdfSurface(0.3), "derivative of its cdf"),
        (ShiftedDistributionSurface(0.3), "call must be consistent with its cdf"),
        (ScalarCdfSurface(0.3), "one value for each point"),
        (LognormalMixture(np.nan), "must be finite"),
    ],
)
def test_invalid_surface_is_rejected(surface, message):
    with pytest.raises(oilkernel.InputError, match=message):
        oilkernel.calibrate(
            oilkernel.load_market(make_surface_quotes(LognormalMixture(0.3))), model=lambda quotes: surface
        )
