"""Tests of fits, moments and regressions on vendor data, against published indices and known values."""

import numpy as np
import pandas as pd
import pytest

import oilkernel
from tests.running import run_cli


def test_uso_fits_match_quotes_and_cboe_volatility(vendor_data_directory):
    market = oilkernel.load_market(
        vendor_data_directory / "uso-2026/quotes.csv.gz", vendor_data_directory / "uso-2026/prices.csv"
    )
    fits = oilkernel.calibrate(market).merge(
        pd.read_csv(vendor_data_directory / "uso-2026/prices.csv", parse_dates=["date"])
    )
    assert fits["quotes"].sum() > 22 * 320
    assert np.average(fits["inside_spread"], weights=fits["quotes"]) >= 0.96
    assert (fits["atm_vol_30"] - fits["cboe_iv30"]).abs().mean() < 0.5


def test_shanghai_volatility_tracks_exchange_index(vendor_data_directory, tmp_path):
    data_directory = vendor_data_directory / "sse50-2015-2024"
    run_cli(
        "paper",
        "moments_30",
        "--quotes",
        data_directory / "quotes.csv.gz",
        "--prices",
        data_directory / "prices.csv",
        "--out",
        tmp_path,
    )
    moments = oilkernel.open_run(tmp_path).data("moments_30").set_index("date")
    index = pd.read_csv(data_directory / "ivx.csv", parse_dates=["date"], index_col="date").iloc[:, 0]
    assert len(moments) >= 2100
    assert moments["vol_q"].corr(index, method="spearman") >= 0.95


def test_ovx_regression_matches_known_coefficients(vendor_data_directory, tmp_path):
    arguments = [
        "--prices",
        vendor_data_directory / "public/USO.csv",
        "--index",
        vendor_data_directory / "public/OVXCLS.csv",
        "--out",
        tmp_path,
    ]
    run_cli("paper", "public_coefficients", "public_contest", *arguments, "--set=bootstrap.replications=20")
    saved_run = oilkernel.open_run(tmp_path)
    coef = saved_run.table("public_coefficients").set_index(["term", "quantile"])["coef"]
    assert (coef["drop_0", 0.9], coef["rise_0", 0.5]) == pytest.approx((-0.140, 0.006), abs=0.002)
    assert saved_run.table("public_contest")["mean_score"][2:].between(0.81, 0.87).all()


@pytest.mark.parametrize(
    ("name", "underlying", "days"),
    [
        ("cboe-datashop-vix.csv", "VIX", 1),
        ("cboe-website-spx.csv.gz", "SPX", 1),
        ("deltaneutral-spxw.csv.gz", "SPX", 34),
        ("ivolatility-spx.csv.gz", "SPX", 5),
    ],
)
def test_unmodified_vendor_files_load_and_calibrate(name, underlying, days, vendor_data_directory):
    market = oilkernel.load_market(
        vendor_data_directory / "layouts" / name, rates=str(vendor_data_directory / "layouts/treasury*")
    )
    assert (market.provenance.underlying, market.provenance.days) == (underlying, days)
    assert market.provenance.undiscounted_days == 0
    assert oilkernel.calibrate(market)["converged"].all()
