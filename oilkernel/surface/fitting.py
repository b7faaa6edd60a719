"""The daily surface fit, for a registered or user-defined model."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from oilkernel.core.calendar import DAYS_PER_YEAR
from oilkernel.core.errors import InputError
from oilkernel.core.formatting import format_list
from oilkernel.core.parallel import ProgressCallback
from oilkernel.core.result import set_simulated_flag
from oilkernel.core.specification import HORIZONS
from oilkernel.core.validation import BoolArray, FloatArray, check_integer
from oilkernel.market.dataset import Market
from oilkernel.surface.base import Surface, SurfaceBatch
from oilkernel.surface.custom import CUSTOM_MODEL_NAME, CustomSurfaceBatch, check_surface_consistency
from oilkernel.surface.diagnostics import ATM_VOL_MATURITY, compute_fit_errors
from oilkernel.surface.fits import get_surface_model_name
from oilkernel.surface.frame import build_frame
from oilkernel.surface.option_chains import OptionChains
from oilkernel.surface.options import FitOptions
from oilkernel.surface.registry import SURFACE_MODELS

NO_DENSITY_REASON = "its parameters ran to their bounds, where the distribution is too close to a point mass to invert"


def calibrate(
    market: Market, threads: int = 1, *, progress: ProgressCallback | None = None, **options: Any
) -> pd.DataFrame:
    """Fit a risk-neutral surface to each day's quotes.

    Days are fitted independently, so the result depends neither on `threads` nor on which other days are present.

    Parameters
    ----------
    market : Market
        From `load_market`.
    threads : int
        The number of worker threads.
    progress : callable, optional
        Called with the completed and total day counts.
    model : "heston_kou", "spline" or callable
        Heston-Kou, the default, has nine parameters for all of a day's expiries. The spline is nonparametric: it has
        one smooth log density for each expiry. A function takes one day's rows of `market.quotes` and returns a custom
        `Surface`, or raises `InputError` to mark that day as failed.
    penalty : float
        Both models minimise the sum of squared errors in half-spreads plus a penalty, which this multiplies: on the
        distance from typical parameters, or on the log density's roughness.
    starts : int
        The number of fixed starting points of the Heston-Kou optimiser.

    Returns
    -------
    pandas.DataFrame
        A row for each day. Every model gives `date`, `model`, `quotes`, `expiries`, `shortest_days` and
        `longest_days` (to expiry), `inside_spread` (the share of
        fitted prices between bid and ask), `rmse_spreads` (in half-spreads), `rmse_price` (in the quotes' currency),
        `rmse_volatility` (in volatility points, on days with no spreads), `atm_vol_30` (percent a year) and `failure`,
        which is empty or the reason that the fit failed. The model-specific columns follow.
        Pass the frame to `surface_on` or `daily_densities`.

    References
    ----------
    Heston (1993), Review of Financial Studies 6, 327-343. Kou (2002), Management Science 48, 1086-1101. For penalised
    B-splines, Eilers and Marx (1996), Statistical Science 11, 89-121.

    Examples
    --------
    >>> import oilkernel
    >>> market = oilkernel.load_market("quotes.csv", "prices.csv", "rates.csv", end="2019-03-29")
    >>> fits = oilkernel.calibrate(market, model="spline")
    >>> bool(fits["inside_spread"].mean() > 0.98)
    True
    """
    if not isinstance(market, Market):
        raise InputError(f"market must be the result of load_market; got {type(market).__name__}")
    check_integer(threads, "threads", 1)
    if callable(options.get("model")):
        if len(options) > 1:
            raise InputError(f"a callable model accepts no other options; got {sorted(options.keys() - {'model'})}")
        fits = _fit_custom_surfaces(market.quotes, options["model"], progress)
    else:
        fits = fit_daily_surfaces(market.quotes, FitOptions.parse(options), threads, progress)
    return set_simulated_flag(fits, market.provenance.simulated)


def fit_daily_surfaces(
    quotes: pd.DataFrame, options: FitOptions, threads: int = 1, progress: ProgressCallback | None = None
) -> pd.DataFrame:
    """Fit the registered model `options.model` to each day of `quotes`; see `calibrate` for the columns."""
    chains, model = OptionChains.from_quotes(quotes), SURFACE_MODELS[options.model]
    columns = model.fit(chains, options, threads, progress)

    def select_surfaces(day_mask: BoolArray) -> SurfaceBatch:
        return model.build_batch({name: column[day_mask] for name, column in columns.items()})

    failure = columns.pop("failure", np.full(len(columns["penalty"]), "")).astype(object)
    is_at_bound = (columns["bounds_hit"] > 0) & (failure == "")
    if is_at_bound.any():
        failure[is_at_bound] = np.where(_has_density(select_surfaces(is_at_bound)), "", NO_DENSITY_REASON)
    is_fitted = failure == ""
    errors = compute_fit_errors(quotes, chains, select_surfaces(is_fitted), is_fitted, threads)
    objective = errors["quotes"] * errors["rmse_spreads"] ** 2 + columns.pop("penalty")
    status = {"model": np.full(len(is_fitted), options.model), "objective": objective, "failure": failure.astype(str)}
    fits = build_frame(errors | status | columns)
    fits.attrs["fit_options"] = options.model_dump()
    return fits


def refit_daily_surfaces(quotes: pd.DataFrame, time_value: FloatArray, options: FitOptions) -> pd.DataFrame:
    """Fit `quotes` with each price replaced by `time_value`, as in `OptionChains`. The spreads are unchanged."""
    call = quotes["discount"] * (quotes["forward"] * time_value + (quotes["forward"] - quotes["strike"]).clip(lower=0))
    return fit_daily_surfaces(quotes.assign(call=call), options)


def get_fit_options(fits: pd.DataFrame) -> FitOptions:
    """Return the options that produced `fits`; the model's defaults if `fits.attrs` has lost them, as in a CSV file."""
    if (model := get_surface_model_name(fits)) == CUSTOM_MODEL_NAME:
        raise InputError(
            "custom surfaces can't be refitted to other prices. Use fits of a registered model: "
            f"{format_list(SURFACE_MODELS, conjunction='or')}."
        )
    return FitOptions.parse(fits.attrs.get("fit_options", {}) | {"model": model})


def _has_density(surfaces: SurfaceBatch) -> BoolArray:
    """Return a mask of the rows whose `cdf` can be evaluated at the paper's horizons.

    A fit can price its quotes and still fail here, which would otherwise raise an error in a later stage.
    """
    try:
        for horizon in HORIZONS:
            maturity = horizon / DAYS_PER_YEAR
            surfaces.cdf(maturity, surfaces.compute_atm_sd(maturity)[:, None] * [-4, 4])
    except InputError:
        if len(surfaces) == 1:
            return np.array([False])
        return np.concatenate([_has_density(surfaces[row : row + 1]) for row in range(len(surfaces))])
    return np.ones(len(surfaces), dtype=bool)


def _fit_custom_surfaces(
    quotes: pd.DataFrame, fit_surface: Callable[[pd.DataFrame], Surface], progress: ProgressCallback | None
) -> pd.DataFrame:
    quotes_by_date, rows = quotes.groupby("date"), []
    for _, day_quotes in quotes_by_date:
        try:
            rows.append({"failure": "", "surface": fit_surface(day_quotes.reset_index(drop=True))})
        except InputError as error:
            rows.append({"failure": str(error) or "the model raised InputError", "surface": None})
        if progress:
            progress(len(rows), quotes_by_date.ngroups)
    fits = pd.DataFrame(rows, columns=["failure", "surface"])
    is_fitted = (fits["failure"] == "").to_numpy()
    surfaces = CustomSurfaceBatch(fits.loc[is_fitted, "surface"])
    check_surface_consistency(surfaces[:1], ATM_VOL_MATURITY)
    errors = compute_fit_errors(quotes, OptionChains.from_quotes(quotes), surfaces, is_fitted, threads=1)
    return pd.DataFrame(errors).assign(model=CUSTOM_MODEL_NAME).join(fits)
