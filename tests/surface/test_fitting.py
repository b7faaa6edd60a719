"""`calibrate` with the default model."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import least_squares

import oilkernel
from oilkernel.surface.heston_kou import HESTON_KOU_PARAMETERS
from oilkernel.surface.heston_kou.fitting import compute_prior_parameters, transform_to_unconstrained
from oilkernel.surface.option_chains import OptionChains


def test_calibrate_fits_each_day_independently(market, fits):
    pd.testing.assert_frame_equal(oilkernel.calibrate(market, threads=1), fits, check_exact=True)
    expected = fits.iloc[[5, 333, 400]].reset_index(drop=True)
    pd.testing.assert_frame_equal(oilkernel.calibrate(market.on(expected["date"])), expected, check_exact=True)


def test_calibrate_converges_inside_spread(fits):
    assert fits["converged"].all()
    assert fits["inside_spread"].mean() > 0.99


@pytest.mark.parametrize("row", [10, 325])
def test_objective_is_as_low_as_scipy_minimum(market, fits, row):
    fit = fits.iloc[row]
    quotes = market.on(fit["date"]).quotes
    prior = transform_to_unconstrained(
        compute_prior_parameters(OptionChains.from_quotes(quotes).compute_quoted_volatility())
    )[0]

    def compute_residuals(z):
        values = np.exp(z)
        values[4], values[6] = np.tanh(z[4]), values[6] / (1 + values[6])
        model = oilkernel.HestonKou(*values)
        calls = [
            model.call(rows["strike"], maturity, rows["forward"].iloc[0], rows["discount"].iloc[0])
            for maturity, rows in quotes.groupby("maturity")
        ]
        return np.concatenate([(np.concatenate(calls) - quotes["call"]) / quotes["half_spread"], z - prior])

    z = transform_to_unconstrained(fit[HESTON_KOU_PARAMETERS].to_numpy())
    assert np.sum(compute_residuals(z) ** 2) == pytest.approx(fit["objective"], rel=1e-5)
    scipy_objective = 2 * least_squares(compute_residuals, prior, diff_step=1e-5, x_scale=0.1).cost
    assert fit["objective"] <= scipy_objective * (1 + 1e-4)


def test_calibrate_recovers_pdf_from_exact_prices(market):
    truth, day = oilkernel.HestonKou(0.2, 6, 0.1, 2, 0.4, 3, 0.3, 0.1, 0.08), market.on("2019-06-03")
    exact_calls = [truth.call(row.strike, row.maturity, row.forward, row.discount) for row in day.quotes.itertuples()]
    fit = oilkernel.calibrate(
        replace(day, quotes=day.quotes.assign(call=exact_calls, half_spread=1e-4)), penalty=0
    ).iloc[0]
    x = np.linspace(-0.25, 0.25, 21)
    np.testing.assert_allclose(
        oilkernel.HestonKou(*fit[HESTON_KOU_PARAMETERS]).pdf(x, 0.08), truth.pdf(x, 0.08), rtol=2e-3
    )


def test_misspelled_option_gets_suggestion(market):
    with pytest.raises(oilkernel.InputError, match=r"'penality'.*'penalty'"):
        oilkernel.calibrate(market, penality=0)


@pytest.mark.slow
def test_degenerate_density_fails_only_its_own_day(market, fits, monkeypatch):
    degenerate_parameters = {
        "v0": 1e-4,
        "theta": 1e-4,
        "kappa": 1,
        "sigma": 50,
        "rho": -0.99,
        "mean_up": 1e-4,
        "mean_down": 1e-4,
    }
    stub_fits = fits.loc[:2, [*HESTON_KOU_PARAMETERS, "converged", "evaluations"]].assign(
        penalty=0.0, bounds_hit=[0, 5, 1]
    )
    stub_fits.loc[1, list(degenerate_parameters)] = list(degenerate_parameters.values())
    columns = {name: stub_fits[name].to_numpy() for name in stub_fits}
    monkeypatch.setattr("oilkernel.surface.heston_kou.fit_heston_kou", lambda *_: columns)
    market_subset = market.on(fits["date"][:3])
    actual = oilkernel.calibrate(market_subset)
    assert ["point mass" in reason for reason in actual["failure"]] == [False, True, False]
    assert len(oilkernel.daily_densities(market_subset, actual).moments) == 2
