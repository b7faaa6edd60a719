"""Validation of a frame of daily fits, and its conversion to surfaces."""

import pandas as pd

from oilkernel.core.errors import InputError
from oilkernel.core.formatting import format_list
from oilkernel.market.io.datetimes import parse_user_date
from oilkernel.surface.base import Surface, SurfaceBatch
from oilkernel.surface.custom import CUSTOM_MODEL_NAME, CustomSurfaceBatch, check_surface_consistency
from oilkernel.surface.registry import SURFACE_MODELS


def get_surface_model_name(fits: pd.DataFrame) -> str:
    """Return a key of SURFACE_MODELS, or CUSTOM_MODEL_NAME if `fits` has a `surface` column.

    A frame with no `model` column, such as the simulated market's true parameters, is Heston-Kou.
    """
    if "surface" in fits:
        return CUSTOM_MODEL_NAME
    names = fits["model"].unique() if "model" in fits else ["heston_kou"]
    if len(names) != 1 or names[0] not in SURFACE_MODELS:
        expected = format_list(SURFACE_MODELS, conjunction="or")
        raise InputError(f"the fits must all be of one model, {expected}; got {format_list(names)}")
    return str(names[0])


def select_successful_fits(fits: pd.DataFrame) -> pd.DataFrame:
    """Return the rows whose `failure` is empty."""
    return fits[~is_failed_fit(fits)].reset_index(drop=True) if "failure" in fits else fits


def is_failed_fit(fits: pd.DataFrame) -> pd.Series:
    """Return a mask of the rows with a `failure`. NaN is no failure, because CSV readers parse "" as NaN."""
    if "failure" not in fits:
        return pd.Series(False, fits.index)
    return fits["failure"].notna() & (fits["failure"] != "")


def sort_fits_by_date(fits: pd.DataFrame) -> pd.DataFrame:
    """Parse and sort the dates of user-supplied `fits`. Raise InputError for a duplicate date."""
    if not isinstance(fits, pd.DataFrame) or "date" not in fits:
        raise InputError("fits must be the result of calibrate, or a frame with the columns date and surface")
    if not pd.api.types.is_datetime64_dtype(fits["date"]):
        fits = fits.assign(date=[parse_user_date(date) for date in fits["date"]])
    fits = fits.assign(date=pd.to_datetime(fits["date"]).dt.normalize()).sort_values("date", ignore_index=True)
    if (is_duplicate := fits["date"].duplicated()).any():
        raise InputError(f"{fits['date'][is_duplicate].iloc[0]:%Y-%m-%d} has two fits")
    return fits


def validate_fits(fits: pd.DataFrame, maturity: float) -> pd.DataFrame:
    """Return the successful rows of user-supplied `fits`, sorted by date. Check custom surfaces at `maturity`."""
    fits = select_successful_fits(sort_fits_by_date(fits))
    if fits.empty:
        raise InputError("no row of fits has a surface")
    if get_surface_model_name(fits) == CUSTOM_MODEL_NAME:
        check_surface_consistency(build_surface_batch(fits), maturity)
    return fits


def build_surface_batch(fits: pd.DataFrame) -> SurfaceBatch:
    """Build one surface per row of `fits`. Raise InputError if any row has a `failure`."""
    if (is_failed := is_failed_fit(fits)).any():
        failed_fit = fits[is_failed].iloc[0]
        raise InputError(f"{failed_fit['date']:%Y-%m-%d} has no surface: {failed_fit['failure']}")
    if fits.empty:
        return CustomSurfaceBatch([])
    name = get_surface_model_name(fits)
    return CustomSurfaceBatch(fits["surface"]) if name == CUSTOM_MODEL_NAME else SURFACE_MODELS[name].build_batch(fits)


def surface_on(fits: pd.DataFrame, date: object) -> Surface:
    """Return one day's fitted surface, for any model.

    Parameters
    ----------
    fits : pandas.DataFrame
        From `calibrate`, or a run's `data("fits")`.
    date : str or date
        A date in `fits`.

    Returns
    -------
    Surface
        With `pdf(x, maturity)` and `cdf(x, maturity)` of x = log(S_T / forward), and `call(strikes, maturity)`.
        Maturities are in years. Heston-Kou and the spline also have `logpdf` and `put`, and price at any `forward` and
        `discount`.

    Examples
    --------
    >>> import oilkernel
    >>> market = oilkernel.load_market("quotes.csv", "prices.csv", "rates.csv", end="2019-03-29")
    >>> surface = oilkernel.surface_on(oilkernel.calibrate(market, model="spline"), "2019-03-29")
    >>> surface.call([90, 100, 110], maturity=30 / 365, forward=100).shape
    (3,)
    """
    timestamp, fits = parse_user_date(date), sort_fits_by_date(fits)
    row = fits[fits["date"] == timestamp]
    if row.empty:
        raise InputError(f"fits has no row for {timestamp:%Y-%m-%d}")
    return build_surface_batch(row).get_surface(0)
