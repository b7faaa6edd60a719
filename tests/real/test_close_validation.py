"""Tests that close validation has no false positives on vendor panels, and that WTI futures load correctly."""

import numpy as np
import pandas as pd
import pytest

import oilkernel
from oilkernel.market.underlying.returns import compute_daily_returns


def load_panel(vendor_data_directory, name, **options):
    return oilkernel.load_market(
        vendor_data_directory / name / "quotes.csv.gz", vendor_data_directory / name / "prices.csv", **options
    )


@pytest.mark.parametrize(
    ("name", "days"), [("uso-2026", 22), ("gld-2026", 37), ("spy-2024", 250), ("sse50-2015-2024", 2171)]
)
@pytest.mark.slow
def test_vendor_panels_have_no_findings(name, days, vendor_data_directory):
    metadata = load_panel(vendor_data_directory, name).provenance
    assert (metadata.kind, metadata.days, metadata.splits, metadata.findings) == ("spot", days, [], [])


def compute_swap_volatility(quotes):
    """Return the variance swap volatility by date, for quotes with one expiry per day."""
    strike = quotes["strike"] / quotes["forward"]
    time_value = quotes["call"] / quotes["discount"] / quotes["forward"] - np.maximum(1 - strike, 0)
    width = strike.groupby(quotes["date"]).transform(lambda strikes: np.gradient(strikes.to_numpy()))
    return np.sqrt((2 * width * time_value / strike**2 / quotes["maturity"]).groupby(quotes["date"]).sum())


def test_wti_volatility_tracks_ovx_and_returns_exclude_rolls(vendor_data_directory):
    market = load_panel(vendor_data_directory, "wti-2011-2021", max_days=65)
    metadata = market.provenance
    assert (metadata.kind, metadata.days, metadata.splits, metadata.findings) == ("futures", 2659, [], [])
    returns = compute_daily_returns(market.prices)
    assert returns["2020-04-21"] == pytest.approx(np.log(11.57 / 20.43))
    assert returns["2020-04-22"] == pytest.approx(np.log(7.136427 / 5.802422))

    volatility = oilkernel.daily_densities(market, oilkernel.calibrate(market)).moments.set_index("date")["vol"]
    ovx = pd.read_csv(vendor_data_directory / "public/OVXCLS.csv", index_col=0, parse_dates=True).iloc[:, 0]
    assert volatility.corr(ovx.reindex(volatility.index), method="spearman") >= 0.98
    rolls = market.forwards.set_index("date")["maturity"].diff() > 0
    # The next contract has slightly lower volatility, so compare with the quotes' own variance swap rate.
    changes = np.log(volatility / compute_swap_volatility(market.quotes)).diff()[rolls].dropna()
    assert abs(changes.mean()) < 2 * changes.sem()
