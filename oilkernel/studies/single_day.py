"""The ranking of the surface models on one day's option chain."""

import numpy as np
import pandas as pd

from oilkernel.core.black import compute_black_time_value
from oilkernel.core.errors import InputError
from oilkernel.surface.diagnostics import has_spreads
from oilkernel.surface.fitting import fit_daily_surfaces
from oilkernel.surface.options import FitOptions
from oilkernel.surface.registry import SURFACE_MODELS

SELECTED_MODEL_MARGIN = 0.03  # the extra fraction of quotes inside the spread that outranks the selected model
MIN_INSIDE_SPREAD_FRACTION = 0.5
MAX_RELATIVE_RMSE = 0.02  # relative to the at-the-money price


def rank_surface_fits(quotes: pd.DataFrame, options: FitOptions) -> tuple[dict[str, pd.DataFrame], dict[str, str]]:
    """Return the successful fits by model name, best first, and the other models' failure reasons."""
    fits, failures = {}, {}
    for name in SURFACE_MODELS:
        try:
            fit = fit_daily_surfaces(quotes, options.model_copy(update={"model": name}))
        except InputError as error:
            failures[name] = str(error)
            continue
        if reason := fit["failure"].iloc[0]:
            failures[name] = reason
        else:
            fits[name] = fit
    inside_fractions = {name: fit["inside_spread"].iloc[0] for name, fit in fits.items()}
    # Pricing most quotes outside the spread is accepted only if the spreads are so tight that the errors are still
    # small, and no model has failed; the spline validates its own fit.
    has_small_errors = (
        not failures and min(_compute_relative_rmse(fit, quotes) for fit in fits.values()) <= MAX_RELATIVE_RMSE
    )
    if max(inside_fractions.values(), default=0) < MIN_INSIDE_SPREAD_FRACTION and not has_small_errors:
        failures |= {
            name: f"only {fraction:.0%} of its prices are inside the spread"
            if has_spreads(fits[name])
            else f"its RMSE is {fits[name]['rmse_volatility'].iloc[0]:.2f} volatility points"
            for name, fraction in inside_fractions.items()
        }
        reasons = " ".join(f"{SURFACE_MODELS[name].label}: {reason}." for name, reason in failures.items())
        raise InputError(f"no surface fits the quotes of {quotes['date'].iloc[0]:%Y-%m-%d}. {reasons}")
    ranking = sorted(
        fits, key=lambda name: -inside_fractions[name] - (SELECTED_MODEL_MARGIN if name == options.model else 0)
    )
    return {name: fits[name] for name in ranking}, failures


def _compute_relative_rmse(fit: pd.DataFrame, quotes: pd.DataFrame) -> float:
    sd = fit["atm_vol_30"].iloc[0] / 100 * np.sqrt(quotes["maturity"].to_numpy())
    atm_prices = quotes["forward"] * quotes["discount"] * compute_black_time_value(np.zeros(len(sd)), sd)
    return float(fit["rmse_price"].iloc[0] / atm_prices.mean())
