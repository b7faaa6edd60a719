"""The statistics of the last day's distribution, with their price levels and their comparison with earlier days."""

import numpy as np
import pandas as pd
lazy from scipy.stats import percentileofscore  # slow to import, and a single day has no history

from oilkernel.core.calendar import DAYS_PER_YEAR
from oilkernel.core.specification import MOMENT_COLUMNS
from oilkernel.density.daily import DailyDensities
from oilkernel.density.indicators.daily import compute_indicators
from oilkernel.density.indicators.options import IndicatorOptions, format_probability_column, format_quantile_column
from oilkernel.market.horizon_support import MAX_HORIZON_RATIO
from oilkernel.surface.fits import build_surface_batch
from oilkernel.surface.model_free import uncut_moments

HISTORY_COLUMNS = ["change", "previous_date", "percentile", "history_days"]


def summarize_last_day(densities: DailyDensities, options: IndicatorOptions) -> pd.DataFrame:
    """Return one row per `measure` and `statistic` that the last day has, with `value`, `price` and `HISTORY_COLUMNS`.

    `price` is the level of a mean, quantile or threshold. `change` is from the last earlier day with that statistic,
    and `percentile` (0 to 100) is among the earlier days. Days whose expiries do not support the horizon are left out.
    """
    fits, horizon, series = densities.fits, densities.horizon, _build_daily_series(densities, options)
    has_short_expiry = fits["shortest_days"] <= MAX_HORIZON_RATIO * horizon
    is_supported = (has_short_expiry & (horizon <= MAX_HORIZON_RATIO * fits["longest_days"])).to_numpy()
    earlier, values = series.iloc[:-1][is_supported[:-1]], series.iloc[-1].dropna()
    thresholds = {format_probability_column(move): move for move in options.moves}
    return_names = {"mean", *map(format_quantile_column, options.levels)}
    reference_price, rows = _find_reference_price(densities), []
    for (measure, statistic), value in zip(values.index, values, strict=True):
        simple_return = value if statistic in return_names else thresholds.get(statistic, np.nan)
        row = {"measure": measure, "statistic": statistic, "value": value}
        row["price"] = reference_price * (1 + simple_return)
        if len(history := earlier[measure, statistic].dropna()):
            percentile = percentileofscore(history, value, kind="mean")
            comparison = value - history.iloc[-1], history.index[-1], percentile, len(history)
            row |= zip(HISTORY_COLUMNS, comparison, strict=True)
        rows.append(row)
    if (day := densities.day(series.index[-1])).has_physical:
        for move, kernel in zip(options.moves, day.kernel(np.log1p(options.moves)), strict=True):
            name, price = format_kernel_statistic(move), reference_price * (1 + move)
            rows.append({"measure": "physical", "statistic": name, "value": kernel, "price": price})
    columns = ["measure", "statistic", "value", "price", *HISTORY_COLUMNS]
    return pd.DataFrame(rows, columns=columns).dropna(subset="value").astype({"previous_date": "datetime64[s]"})


def format_kernel_statistic(simple_return: float) -> str:
    """Return the name of the pricing kernel's value at `simple_return`: kernel_fall_20 for -0.2."""
    return format_probability_column(simple_return).replace("prob", "kernel")


def _build_daily_series(densities: DailyDensities, options: IndicatorOptions) -> pd.DataFrame:
    """Return every day's statistics, indexed by date, with the columns (measure, statistic)."""
    moments, maturity = densities.moments.set_index("date"), densities.horizon / DAYS_PER_YEAR
    indicators = compute_indicators(densities, **dict(options)).set_index(["measure", "date"])
    untruncated = uncut_moments(densities.fits, densities.horizon).set_index("date")
    atm_sd = build_surface_batch(densities.fits).compute_atm_sd(maturity)
    risk_neutral = [
        untruncated[["vix"]].assign(atm_vol=100 * atm_sd / np.sqrt(maturity)),
        untruncated[MOMENT_COLUMNS].add_suffix("_uncut"),
        moments[[f"{name}_q" for name in MOMENT_COLUMNS]].set_axis(MOMENT_COLUMNS, axis=1),
        indicators.loc["risk_neutral"],
        moments.filter(regex="^(strike|extrapolated)_"),
    ]
    physical = [moments[MOMENT_COLUMNS], indicators.loc["physical"]]
    return pd.concat({"risk_neutral": pd.concat(risk_neutral, axis=1), "physical": pd.concat(physical, axis=1)}, axis=1)


def _find_reference_price(densities: DailyDensities) -> float:
    """Return the last close or, for futures, the price of the contract whose options expire nearest the horizon."""
    quotes = densities.market.quotes
    quotes = quotes[quotes["date"] == densities.fits["date"].iloc[-1]]
    return float(quotes["spot"].iloc[(quotes["maturity"] * DAYS_PER_YEAR - densities.horizon).abs().argmin()])
