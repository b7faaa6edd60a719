"""The simulated market."""

from dataclasses import replace

import numpy as np
import pytest

import oilkernel
from oilkernel.core.calendar import list_trading_days
from oilkernel.density.moments import compute_risk_neutral_moments
from oilkernel.density.options import ScoreOptions
from oilkernel.density.pricing_kernel.estimation import estimate_log_kernel
from oilkernel.density.scores import compute_risk_neutral_scores
from oilkernel.simulation.dynamics import simulate_paths
from oilkernel.simulation.market import _simulate_stock_index, simulate_market
from oilkernel.simulation.options import SimulationOptions
from oilkernel.surface.fits import build_surface_batch
from oilkernel.surface.heston_kou import HESTON_KOU_PARAMETERS


def test_raw_files_contain_vendor_data_errors(market, fits):
    drop_counts = market.ledger.set_index("reason")["rows"]
    assert (drop_counts[["maturity", "non_standard", "zero_bid", "crossed", "repeated", "arbitrage"]] > 0).all()
    assert [(split.date, split.ratio) for split in market.provenance.splits] == [("2020-04-29", 8)]
    assert market.provenance.simulated
    assert np.sqrt(fits["v0"].max()) > 2
    early_quotes = simulate_market(SimulationOptions(start="2013-10-01", end="2013-10-15")).quotes
    assert np.datetime64("2013-10-19") in early_quotes["exdate"].to_numpy()


def test_fits_recover_true_moments(simulated, fits):
    truth = simulated.truth.set_index("date").loc[fits["date"], HESTON_KOU_PARAMETERS]
    errors = compute_risk_neutral_moments(build_surface_batch(fits), 30, 4) - compute_risk_neutral_moments(
        build_surface_batch(truth), 30, 4
    )
    assert (errors.abs().mean() < [0.2, 0.02, 0.05]).all()


@pytest.mark.slow
def test_pipeline_estimates_flat_kernel_without_risk_premium():
    options = SimulationOptions(start="2001-01-02", end="2030-12-31", risk_premium=False)
    market = oilkernel.load_market(*simulate_market(options)[:3])
    fits = oilkernel.calibrate(market, threads=2)
    for horizon, overlap, tolerance in [(5, 3, 0.12), (30, 21, 0.25)]:
        z = (
            compute_risk_neutral_scores(fits, market.forwards, market.prices, horizon, ScoreOptions())["score"]
            .dropna()
            .to_numpy()
        )
        assert z.std() == pytest.approx(1, abs=tolerance / 3)
        assert np.abs(estimate_log_kernel(z, np.linspace(-1.5, 1.5, 13))).max() < tolerance
        assert oilkernel.monotonicity_test(z, overlap, replications=199).p_value > 0.01


def test_put_call_parity_recovers_interest_rate():
    files = simulate_market(SimulationOptions(start="2023-09-01", end="2023-12-29"))
    quotes = files.quotes.assign(mid=(files.quotes["best_bid"] + files.quotes["best_offer"]) / 2)
    mids = quotes.pivot_table("mid", ["date", "exdate", "strike_price"], "cp_flag", observed=True).reset_index()
    rates = []
    for (date, expiry), pairs in mids.groupby(["date", "exdate"]):
        if (days := (expiry - date).days) > 20:
            discount = -1000 * np.polyfit(pairs["strike_price"], pairs["C"] - pairs["P"], 1)[0]
            rates.append(-100 * np.log(discount) * 365 / days)
    assert np.median(rates) == pytest.approx(files.rates["DGS1MO"].dropna().iloc[-1], abs=1.5)


def test_stock_index_uses_previous_close_variance():
    dates = list_trading_days(np.datetime64("2020-01-01"), np.datetime64("2020-03-01"))
    paths = simulate_paths(dates, 1, False, np.random.default_rng(0))
    variance = paths.physical_parameters[0].copy()
    variance[20:] *= 9
    baseline, perturbed = (
        _simulate_stock_index(
            replace(paths, physical_parameters=(values, *paths.physical_parameters[1:])), np.random.default_rng(0)
        )
        for values in (paths.physical_parameters[0], variance)
    )
    assert np.flatnonzero(baseline != perturbed)[0] == 21
