"""The Heston-Kou optimiser, whose quadrature is checked against the pricer with bounded errors."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import least_squares

from oilkernel import HestonKou
from oilkernel.surface.fitting import fit_daily_surfaces
from oilkernel.surface.heston_kou import HESTON_KOU_PARAMETERS
from oilkernel.surface.heston_kou.fitting import compute_prior_parameters, transform_to_unconstrained
from oilkernel.surface.option_chains import OptionChains
from oilkernel.surface.options import FitOptions

# The model, its maturities in days, the strike count per expiry, and the half-spread as a share of the forward.
SCENARIOS = {
    "liquid_index": (HestonKou(0.012, 8, 0.03, 0.9, -0.7, 0.4, 0.3, 0.02, 0.2), [3, 9, 30], 150, 1e-5),
    "high_volatility": (HestonKou(5, 6, 1, 6, -0.4, 8, 0.4, 0.25, 0.4), [5, 30], 40, 1e-3),
    "low_volatility": (HestonKou(0.002, 2, 0.003, 0.15, 0.1, 4, 0.5, 0.006, 0.008), [1, 60], 21, 2e-6),
    "long_maturities": (HestonKou(0.09, 1.5, 0.12, 0.8, -0.3, 1, 0.5, 0.1, 0.15), [30, 365, 1000], 30, 1e-4),
}


def make_cleaned_quotes(model, days, strike_count, half_spread, noise):
    generator, frames = np.random.default_rng(0), []
    for maturity in np.array(days) / 365:
        strike = np.exp(np.sqrt(model.v0 * maturity) * np.linspace(-4, 2.5, strike_count))
        call = model.call(strike, maturity) + noise * half_spread * generator.standard_normal(strike_count)
        frames.append(pd.DataFrame({"maturity": maturity, "strike": strike, "call": call}))
    quotes = pd.concat(frames, ignore_index=True)
    return quotes.assign(date=pd.Timestamp("2020-01-02"), forward=1.0, discount=1.0, half_spread=half_spread)


def minimize_objective_from(parameters, quotes):
    prior = transform_to_unconstrained(
        compute_prior_parameters(OptionChains.from_quotes(quotes).compute_quoted_volatility())
    )[0]
    expiries = [(maturity, rows["strike"].to_numpy()) for maturity, rows in quotes.groupby("maturity")]
    call, half_spread = quotes["call"].to_numpy(), quotes["half_spread"].to_numpy()

    def compute_residuals(z):
        values = dict(zip(HESTON_KOU_PARAMETERS, np.exp(z), strict=True))
        values["rho"] = (values["rho"] ** 2 - 1) / (values["rho"] ** 2 + 1)
        values["p_up"] /= 1 + values["p_up"]
        model = HestonKou(**values)
        calls = np.concatenate([model.call(strikes, maturity) for maturity, strikes in expiries])
        return np.concatenate([(calls - call) / half_spread, z - prior])

    return (
        2 * least_squares(compute_residuals, transform_to_unconstrained(parameters), method="lm", diff_step=1e-6).cost
    )


@pytest.mark.parametrize("name", SCENARIOS)
def test_fit_is_as_good_as_scipy_started_at_true_parameters(name):
    truth = SCENARIOS[name][0]
    quotes = make_cleaned_quotes(*SCENARIOS[name], noise=0.5)
    fit = fit_daily_surfaces(quotes, FitOptions()).iloc[0]
    assert fit["converged"]
    reference_objective = minimize_objective_from([getattr(truth, name) for name in HESTON_KOU_PARAMETERS], quotes)
    assert fit["objective"] <= reference_objective * (1 + 1e-6)


@pytest.mark.parametrize(("strike_count", "repeat_count"), [(1, 1), (3, 1), (5, 6), (13, 1), (200, 1)])
def test_fit_minimizes_the_unprojected_objective(strike_count, repeat_count):
    """The search projects the residuals onto 12 to 24 polynomials, which may be more than the distinct strikes."""
    truth = HestonKou(0.09, 4, 0.1, 1, -0.3, 3, 0.35, 0.06, 0.08)
    quotes = make_cleaned_quotes(truth, [10, 40], strike_count, 1e-4, noise=0.5)
    quotes = quotes.loc[quotes.index.repeat(repeat_count)].reset_index(drop=True)
    quotes["half_spread"] *= np.random.default_rng(1).lognormal(0, 1, len(quotes))
    fit = fit_daily_surfaces(quotes, FitOptions()).iloc[0]
    assert fit["converged"]
    assert fit["objective"] <= minimize_objective_from(fit[HESTON_KOU_PARAMETERS].to_numpy(), quotes) + 1e-5


@pytest.mark.parametrize(
    ("truth", "days", "strike_count"),
    [
        pytest.param(HestonKou(0.05, 2, 0.03, 3, 0.6, 100, 0.5, 0.01, 0.02), [7, 30, 90], 21, id="small_jumps"),
        pytest.param(HestonKou(0.1, 8, 0.06, 3, 0.3, 100, 0.7, 0.01, 0.02), [30, 60], 7, id="reversed_skew"),
    ],
)
def test_restart_finds_minimum_that_fixed_starts_miss(truth, days, strike_count):
    quotes = make_cleaned_quotes(truth, days, strike_count, 1e-4, noise=0)
    reference_objective = minimize_objective_from([getattr(truth, name) for name in HESTON_KOU_PARAMETERS], quotes)
    assert fit_daily_surfaces(quotes, FitOptions())["objective"].iloc[0] <= reference_objective * (1 + 1e-6)


def test_single_start_recovers_large_jumps_in_both_directions():
    truth = HestonKou(0.09, 4, 0.1, 1, -0.6, 3, 0.35, 0.14, 0.14)
    fit = fit_daily_surfaces(make_cleaned_quotes(truth, [40], 15, 2e-4, noise=0), FitOptions(starts=1)).iloc[0]
    assert min(fit["mean_up"], fit["mean_down"]) > 0.1


def test_single_fat_tailed_expiry_avoids_diffusion_only_local_minimum():
    truth = HestonKou(0.09, 4, 0.1, 1, 0.2, 3, 0.35, 0.14, 0.25)
    quotes = make_cleaned_quotes(truth, [40], 15, 2e-4, noise=0)
    reference_objective = minimize_objective_from([getattr(truth, name) for name in HESTON_KOU_PARAMETERS], quotes)
    assert fit_daily_surfaces(quotes, FitOptions())["objective"].iloc[0] <= reference_objective * (1 + 1e-6)
