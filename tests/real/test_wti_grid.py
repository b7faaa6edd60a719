"""Tests on a vendor's grid of WTI implied volatilities."""

import pandas as pd
import pytest

import oilkernel
from oilkernel.density.moments import compute_risk_neutral_moments
from oilkernel.market.underlying.returns import compute_daily_returns
from oilkernel.surface.fits import build_surface_batch


@pytest.fixture
def grid_files(vendor_data_directory):
    return [vendor_data_directory / "wti-grid-2006-2026" / name for name in ("volatilities.csv.gz", "prices.csv")]


def test_large_real_returns_are_not_splits(grid_files):
    market = oilkernel.load_market(*grid_files)
    returns = compute_daily_returns(market.prices)
    assert returns[["2008-12-31", "2020-04-21"]].tolist() == pytest.approx([0.1278, -0.5686], abs=1e-4)
    assert market.provenance.days > 5000


def test_both_surfaces_fit_every_day_and_agree_on_skewness(grid_files):
    market, skewness = oilkernel.load_market(*grid_files, start="2013-11-01", kind="futures"), {}
    for model in ("heston_kou", "spline"):
        fits = oilkernel.calibrate(market, model=model)
        assert fits["rmse_volatility"].median() < 0.5
        skewness[model] = compute_risk_neutral_moments(build_surface_batch(fits), 30, support=4)["skew"]
    assert pd.DataFrame(skewness).diff().corr().iloc[0, 1] > 0.6
