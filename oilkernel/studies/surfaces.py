"""Comparison of the surface models: fit by moneyness and maturity, and agreement of their moments."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from oilkernel.core.calendar import DAYS_PER_YEAR
from oilkernel.core.specification import MOMENT_COLUMNS
from oilkernel.core.validation import FloatArray
from oilkernel.surface.diagnostics import compute_volatility_errors, has_spreads
from oilkernel.surface.fits import build_surface_batch, select_successful_fits
from oilkernel.surface.option_chains import OptionChains

# The upper edge of each bin, by label.
MONEYNESS_BINS = frozendict(
    {"Over 3 below": -3, "1 to 3 below": -1, "Within 1": 1, "1 to 3 above": 3, "Over 3 above": np.inf}
)
MATURITY_BINS = frozendict({"Up to 10": 10, "11 to 20": 20, "21 to 40": 40, "41 to 90": 90, "Over 90": np.inf})


def compare_surface_models(
    quotes: pd.DataFrame, fits: dict[str, pd.DataFrame], moments: dict[str, pd.DataFrame | str]
) -> pd.DataFrame:
    """Return `panel`, `row`, `count`, one column for each of the two models, `levels` and `changes`.

    In the panels `moneyness`, `maturity` and `all`, a model's column is the fraction of quotes priced inside the
    spread. In `risk_neutral` and `physical` it is the moment's mean, and `levels` and `changes` are correlations
    between the models. Those two panels are omitted if a value of `moments` is a skip reason instead of a frame.
    If the quotes have no spreads, the fractions are replaced by mean absolute errors, and there is a column
    `in_volatility_points`.
    """
    panels = [summarize_fit_by_region(quotes, fits)]
    frames = {model: frame for model, frame in moments.items() if isinstance(frame, pd.DataFrame)}
    if len(frames) == 2:
        panels.append(compare_surface_moments(frames))
    table = pd.concat(panels, ignore_index=True).reindex(columns=["panel", "row", "count", *fits, "levels", "changes"])
    return table if any(map(has_spreads, fits.values())) else table.assign(in_volatility_points=True)


def summarize_fit_by_region(quotes: pd.DataFrame, fits: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Return each model's fraction of quotes inside the spread, by maturity and by moneyness in at-the-money SDs.

    On a day without a surface, no quote is inside the spread. If the quotes have no spreads, return the mean absolute
    error in volatility points instead, over the days with a surface.
    """
    chains = OptionChains.from_quotes(quotes)
    use_spreads = any(map(has_spreads, fits.values()))
    measures = pd.DataFrame({model: _measure_fit(chains, frame, use_spreads) for model, frame in fits.items()})
    volatility = pd.concat(fits.values()).groupby("date")["atm_vol_30"].mean() / 100
    sd = quotes["date"].map(volatility).to_numpy() * np.sqrt(quotes["maturity"].to_numpy())
    bins_by_panel = {
        "moneyness": _assign_bins(chains.log_strike / sd, MONEYNESS_BINS),
        "maturity": _assign_bins(np.rint(quotes["maturity"].to_numpy() * DAYS_PER_YEAR), MATURITY_BINS),
    }
    panels = {}
    for panel, bins in bins_by_panel.items():
        groups = measures.groupby(bins, observed=True)
        panels[panel] = groups.size().to_frame("count").join(groups.mean()).rename(index=str)
    panels["all"] = pd.DataFrame([{"count": len(measures), **measures.mean()}], ["All"])
    return pd.DataFrame(pd.concat(panels, names=["panel", "row"])).reset_index()


def compare_surface_moments(moments: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Return the two models' mean moments, and their correlations in levels and in changes, on their common days."""
    rows = []
    for panel, suffix in {"risk_neutral": "_q", "physical": ""}.items():
        for name in MOMENT_COLUMNS:
            pair = pd.DataFrame({model: frame.set_index("date")[name + suffix] for model, frame in moments.items()})
            common = pair.dropna()
            if len(common):
                correlations = {"levels": common.corr().iloc[0, 1], "changes": pair.diff().corr().iloc[0, 1]}
                rows.append({"panel": panel, "row": name, "count": len(common), **common.mean(), **correlations})
    return pd.DataFrame(rows)


def _measure_fit(chains: OptionChains, fits: pd.DataFrame, use_spreads: bool) -> FloatArray:
    """Return for each quote whether it is priced inside the spread, or else its absolute error in volatility points."""
    successful_fits = select_successful_fits(fits)
    has_surface = fits["date"].isin(successful_fits["date"]).to_numpy()
    fitted_chains = chains.select_days(has_surface)
    errors = fitted_chains.compute_model_time_values(build_surface_batch(successful_fits)) - fitted_chains.time_value
    measure = np.full(len(chains.discounted_forward), 0.0 if use_spreads else np.nan)
    measure[np.repeat(has_surface, np.diff(chains.quote_offsets))] = (
        np.abs(errors) <= fitted_chains.half_spread
        if use_spreads
        else np.abs(compute_volatility_errors(fitted_chains, errors))
    )
    return measure


def _assign_bins(values: FloatArray, upper_edges: Mapping[str, float]) -> pd.Series:
    return pd.Series(pd.cut(values, [-np.inf, *upper_edges.values()], labels=list(upper_edges)))
