"""The spline surface on vendor data."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import oilkernel
from oilkernel.surface.fits import build_surface_batch
from oilkernel.surface.option_chains import OptionChains


def load_panel(vendor_data_directory, name, **options):
    return oilkernel.load_market(
        vendor_data_directory / name / "quotes.csv.gz", vendor_data_directory / name / "prices.csv", **options
    )


def is_inside_spread(market, fits):
    chains = OptionChains.from_quotes(market.quotes)
    return np.abs(chains.compute_model_time_values(build_surface_batch(fits)) - chains.time_value) <= chains.half_spread


def check_spline_fit(market, min_share):
    """Assert the inside-spread share, in sample and with every fifth strike held out. Return the fits."""
    fits = oilkernel.calibrate(market, model="spline")
    is_held_out = (market.quotes.groupby(["date", "maturity"]).cumcount() % 5 == 2).to_numpy()
    training_fits = oilkernel.calibrate(replace(market, quotes=market.quotes[~is_held_out]), model="spline")
    assert is_inside_spread(market, fits).mean() >= min_share
    assert is_inside_spread(market, training_fits)[is_held_out].mean() >= is_inside_spread(market, fits).mean() - 0.04
    assert fits["calendar_arbitrage"].max() <= 1
    return fits


@pytest.mark.parametrize("name", ["uso-2026", "gld-2026"])
def test_spline_fits_etf_options(vendor_data_directory, name):
    check_spline_fit(load_panel(vendor_data_directory, name), 0.98)


def test_spline_fits_index_options(vendor_data_directory):
    check_spline_fit(oilkernel.load_market(vendor_data_directory / "layouts/cboe-website-spx.csv.gz"), 0.98)


def test_spy_moments_match_cboe_vix_and_skew(vendor_data_directory):
    moments = oilkernel.uncut_moments(check_spline_fit(load_panel(vendor_data_directory, "spy-2024"), 0.93)).set_index(
        "date"
    )
    vix, skew = (
        pd.read_csv(vendor_data_directory / f"public/{name}.csv", index_col="DATE", parse_dates=True).iloc[:, -1]
        for name in ("VIX", "SKEW")
    )
    assert (moments["vix"] - vix).abs().mean() < 0.3
    assert (-moments["skew"]).corr(skew) > 0.75


@pytest.mark.parametrize(("name", "options"), [("sse50-2015-2024", {}), ("wti-2011-2021", {"max_days": 65})])
def test_sparse_chains_give_bounded_volatility(vendor_data_directory, name, options):
    fits = oilkernel.calibrate(load_panel(vendor_data_directory, name, **options), model="spline")
    assert fits["converged"].mean() > 0.995
    moments = oilkernel.uncut_moments(fits).merge(fits[["date", "atm_vol_30"]])
    assert (moments["vol"] / moments["atm_vol_30"]).between(0.8, 3).all()
