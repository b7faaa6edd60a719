"""The daily surface fits: errors, parameters, smiles, and the comparison of two models."""

from collections.abc import Mapping

lazy import numpy as np
lazy import pandas as pd
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from oilkernel.core.specification import MOMENT_LABELS
from oilkernel.exhibits.registry import register_figure, register_table
from oilkernel.exhibits.scales import compress_outliers
from oilkernel.exhibits.style import (
    BLACK,
    GREY,
    RISK_NEUTRAL_COLOR,
    add_legend_below,
    add_panel_titles,
    create_subplots,
    format_date_axis,
)
lazy from oilkernel.density.options import MomentDefinition, describe_truncation
lazy from oilkernel.exhibits.latex import SafeLatex, escape_latex, span_columns
lazy from oilkernel.exhibits.table import Panel, Row, Table, make_cells
lazy from oilkernel.surface.diagnostics import MAX_VOLATILITY_RMSE, MIN_INSIDE_SPREAD_SHARE, has_spreads
lazy from oilkernel.surface.fits import get_surface_model_name, select_successful_fits
lazy from oilkernel.surface.registry import SURFACE_MODELS

MAX_LISTED_DAYS = 5
COMPARISON_PANEL_TITLES = frozendict(
    moneyness="{measure}, by strike",
    maturity="{measure}, by maturity",
    risk_neutral="Risk-neutral moments",
    physical="Physical moments",
)
COMPARISON_ROW_LABELS = MOMENT_LABELS | {
    "Over 3 below": "Over 3 SD below the forward",
    "1 to 3 below": "1 to 3 SD below",
    "Within 1": "Within 1 SD",
    "1 to 3 above": "1 to 3 SD above",
    "Over 3 above": "Over 3 SD above",
    "All": "All quotes",
}
PARAMETER_LABELS = frozendict(
    kappa=r"Speed of mean reversion \(\kappa\)",
    jump_rate="Jump intensity (per year)",
    p_up="Probability that a jump is upward",
    mean_up="Mean size of an upward jump",
    mean_down="Mean size of a downward jump",
    expiries_left_out="Excluded expiries",
)
"""Replacements for a surface model's own `parameter_labels`."""
PARAMETER_NOTES = frozendict(
    heston_kou="Variances are annualised, and jump sizes refer to the log price. The quotes of a single day do not "
    "identify all nine parameters, so the parameters are estimated less precisely than the densities that they imply.",
    spline="An expiry is excluded from a day's surface if its quotes do not determine a density. Calendar arbitrage is "
    "the largest excess of a fitted price over that of the next expiry, relative to the two half-spreads.",
)
"""Replacements for a surface model's own `parameter_note`."""


@register_table("fit_errors", "surfaces", "How well the surfaces fit, by year.", inputs=("fits",))
def tabulate_fit_errors(fits: pd.DataFrame) -> Table:
    """Tabulate the fit errors of each year, the whole sample and the worst days. The note lists failed fits."""
    successful_fits = select_successful_fits(fits)
    failed_fits = fits[~fits["date"].isin(successful_fits["date"])]
    use_spreads = has_spreads(fits)
    error_formats = {"inside_spread": "2%", "rmse_spreads": "2"} if use_spreads else {"rmse_volatility": "2"}
    worst_fits = successful_fits.nlargest(MAX_LISTED_DAYS, list(error_formats)[-1])
    years = {str(year): group for year, group in fits.groupby(fits["date"].dt.year)} | {"all": fits}
    periods = years | {f"{date:%Y-%m-%d}": group for date, group in worst_fits.groupby("date", sort=False)}
    frame = pd.DataFrame(
        {"period": period, **_summarize_fit_errors(group, use_spreads)} for period, group in periods.items()
    )
    if use_spreads:
        frame["fits_badly"] = frame["inside_spread"] < MIN_INSIDE_SPREAD_SHARE
    else:
        frame["fits_badly"] = frame["rmse_volatility"] > MAX_VOLATILITY_RMSE
    warning_headers = {"not_converged": "Not converged", "at_a_bound": "At a bound"}
    warning_headers = {column: heading for column, heading in warning_headers.items() if frame[column].any()}
    formats = {"days": "0", "quotes_a_day": "0", **error_formats, "rmse_price": "4", "atm_vol_30": "1"}
    formats |= dict.fromkeys(warning_headers, "0")
    rows: list[Row] = [[period.capitalize(), *make_cells(i, formats)] for i, period in frame["period"].items()]
    rows.insert(len(years), Panel("Days with the largest errors (retained in the sample)"))
    error_headers = ["In spread", "Half-spreads"] if use_spreads else ["Vol.\\ points"]
    header = ["", "Days", "Quotes", *error_headers, "Price", "ATM vol.", *warning_headers.values()]
    inside_note = " In spread is the share of fitted prices between the bid and the ask." if use_spreads else ""
    unit = "half bid--ask spreads" if use_spreads else "percentage points of implied volatility"
    note = (
        f"Quotes is the mean number of quotes per day.{inside_note} The root mean squared error (RMSE) is the median "
        f"across days, in {unit} and in the units of the underlying series. ATM vol.\\ is the mean fitted 30-day "
        "at-the-money implied volatility, in percent per year."
    )
    if "at_a_bound" in warning_headers:
        note += " A fit is at a bound if one of its parameters equals a limit of its permitted range."
    if len(failed_fits):
        failures = [
            f"{fit.date:%Y-%m-%d}, because {fit.failure}" for fit in failed_fits.head(MAX_LISTED_DAYS).itertuples()
        ]
        note += f" The number of days that are excluded because no surface could be fitted is {len(failed_fits):,}."
        note += f" The earliest are {escape_latex('; '.join(failures))}."
    column_groups = [("", 2 + len(error_headers)), ("RMSE", 2), ("", 1)]
    if warning_headers:
        column_groups.append(("Number of fits", len(warning_headers)))
    caption = "Errors of the daily surface fits"
    return Table(frame, caption, note, header, rows, column_groups=column_groups, allow_page_breaks=True)


def _summarize_fit_errors(fits: pd.DataFrame, use_spreads: bool) -> dict[str, object]:
    successful_fits = select_successful_fits(fits)
    if use_spreads:
        errors = {
            "inside_spread": np.average(fits["inside_spread"], weights=fits["quotes"]),
            "rmse_spreads": successful_fits["rmse_spreads"].median(),
        }
    else:
        errors = {"rmse_volatility": successful_fits["rmse_volatility"].median()}
    return {
        "days": len(fits),
        "quotes_a_day": fits["quotes"].mean(),
        **errors,
        "rmse_price": successful_fits["rmse_price"].median(),
        "atm_vol_30": successful_fits["atm_vol_30"].mean(),
        "not_converged": (~successful_fits["converged"]).sum(),
        "at_a_bound": (successful_fits["bounds_hit"] > 0).sum(),
        "no_surface": len(fits) - len(successful_fits),
    }


@register_table("fit_parameters", "surfaces", "The fitted parameters.", inputs=("fits",))
def tabulate_fit_parameters(fits: pd.DataFrame) -> Table:
    """Tabulate the distribution of each model parameter over the successful fits."""
    model = SURFACE_MODELS[get_surface_model_name(fits)]
    values = select_successful_fits(fits)[model.parameter_names]
    statistics = {
        "mean": values.mean(),
        "sd": values.std(),
        "p10": values.quantile(0.1),
        "median": values.median(),
        "p90": values.quantile(0.9),
    }
    frame = pd.DataFrame(statistics).rename_axis("parameter").reset_index()
    all_zero_cells = [span_columns(len(statistics), "c", "zero on every day")]
    rows: list[Row] = []
    for i, (parameter, label) in enumerate(model.parameter_labels.items()):
        cells = make_cells(i, dict.fromkeys(statistics, "3")) if values[parameter].any() else all_zero_cells
        rows.append([SafeLatex(PARAMETER_LABELS.get(parameter, label)), *cells])
    note = f"The statistics are computed over {len(values):,} daily fits. "
    note += PARAMETER_NOTES.get(model.name, model.parameter_note)
    header, column_groups = ["", "Mean", "SD", "10th", "50th", "90th"], [("", 3), ("Percentile", 3)]
    caption = f"Distribution of the daily surface fits: {_format_model_label(model.name)}"
    return Table(frame, caption, note, header, rows, column_groups=column_groups)


@register_figure(
    "smiles",
    "surfaces",
    "Fitted and quoted smiles, at low and high volatility.",
    inputs=("smiles",),
    caption="Quoted and fitted implied volatilities on the days at the 10th (left) and 99th (right) percentiles of "
    "volatility. Each panel shows one maturity.",
)
def plot_smiles(smiles: pd.DataFrame) -> Figure:
    """Plot a column for each day, with its shortest expiry above its longest."""
    days = [quotes for _, quotes in sorted(smiles.groupby("date"), key=lambda item: item[1]["fitted"].median())]
    row_count = 2 if all(quotes["days"].nunique() > 1 for quotes in days) else 1
    figure, panels = create_subplots(row_count, len(days), 0.6 + 1.9 * row_count)
    titles = []
    for index, axes in enumerate(panels):
        row, column = divmod(index, len(days))
        quotes, is_last_row = days[column], row == row_count - 1
        quotes = quotes[quotes["days"] == quotes["days"].agg("max" if is_last_row else "min")]
        draw_smile(axes, quotes)
        titles.append(format_smile_title(quotes))
        axes.set(ylabel="" if column else "Implied volatility (%)", xlabel="Strike / forward" if is_last_row else "")
    add_panel_titles(panels, titles)
    add_legend_below(figure, panels[0])
    return figure


def format_smile_title(quotes: pd.DataFrame) -> str:
    """Return the date and maturity of one expiry's `quotes`."""
    return f"{quotes['date'].iloc[0]:%Y-%m-%d}, {quotes['days'].iloc[0]}-day maturity"


def draw_smile(axes: Axes, quotes: pd.DataFrame, label: str = "Fitted") -> None:
    """Draw one expiry's fitted implied volatilities over bars from bid to ask, or over the observed points."""
    is_single_price = quotes["bid"].equals(quotes["ask"])
    shown = quotes[["fitted", "bid"] if is_single_price else ["fitted"]]
    low, high = shown.min().min(), shown.max().max()
    margin = 0.25 * (high - low) + 0.08 * low
    limits = max(low - margin, 0), high + margin
    if is_single_price:
        axes.plot(quotes["moneyness"], quotes["bid"], "o", color=BLACK, markersize=3, label="Observed")
    else:
        # A bid below the intrinsic value has no implied volatility, so its bar starts at the axis.
        bars = quotes["bid"].fillna(0), quotes["ask"].fillna(limits[1])
        # One line with NaN separators is much faster to draw than a line for each quote.
        y = np.column_stack([*bars, np.full(len(quotes), np.nan)]).ravel()
        axes.plot(
            quotes["moneyness"].repeat(3), y, color=GREY, linewidth=1, solid_capstyle="butt", label="Bid–ask range"
        )
    axes.plot(quotes["moneyness"], quotes["fitted"], color=RISK_NEUTRAL_COLOR, label=label)
    if high > 0:
        axes.set_ylim(*limits)


@register_figure(
    "fit_history",
    "surfaces",
    "The fit's error over time.",
    inputs=("fits",),
    marks_events=True,
    caption="Daily root mean squared error (RMSE) of the surface fit and, if the quotes have bid--ask spreads, the "
    "share of fitted prices between the bid and the ask.",
)
def plot_fit_history(fits: pd.DataFrame) -> Figure:
    """Plot each day's RMSE and share of fitted prices inside the spread, or its RMSE in volatility points."""
    if has_spreads(fits):
        series = {"RMSE (half-spreads)": fits["rmse_spreads"], "Prices in the spread (%)": 100 * fits["inside_spread"]}
    else:
        series = {"RMSE (volatility points)": fits["rmse_volatility"]}
    figure, panels = create_subplots(len(series), 1, 0.9 + 1.2 * len(series), sharex=True)
    for axes, values in zip(panels, series.values(), strict=True):
        axes.plot(fits["date"], values, ".", color=BLACK, markersize=1.5 if len(fits) > 200 else 5, rasterized=True)
        compress_outliers(axes, values)
    format_date_axis(panels[0])
    add_panel_titles(panels, series)
    add_legend_below(figure, panels)
    return figure


@register_table(
    "model_comparison",
    "robustness",
    "Two surface models: where each fits, and how their moments agree.",
    inputs=("model_comparison",),
    settings=("moments.support", "moments.definition"),
)
def tabulate_surface_comparison(
    model_comparison: pd.DataFrame, horizon: int, support: float | None, definition: MomentDefinition
) -> Table:
    """Tabulate two surface models' fit, and the means and correlations of their moments."""
    models = [model for model in SURFACE_MODELS if model in model_comparison]
    is_error = "in_volatility_points" in model_comparison
    measure = "Mean absolute error (volatility points)" if is_error else "Share of fitted prices in the spread"
    rows: list[Row] = []
    for panel, group in model_comparison.groupby("panel", sort=False):
        if panel in COMPARISON_PANEL_TITLES:
            rows.append(Panel(COMPARISON_PANEL_TITLES[str(panel)].format(measure=measure)))
        for i, key in group["row"].items():
            formats = {"count": "0"} | dict.fromkeys(models, "2" if is_error or key in MOMENT_LABELS else "2%")
            is_last = i == group.index[-1]
            label = _format_maturity_range(key, is_last) if panel == "maturity" else COMPARISON_ROW_LABELS.get(key, key)
            rows.append([label, *make_cells(i, formats | {"levels": "3", "changes": "3"})])
    note = (
        "Observations are quotes in the panels on fit and days in the panels on moments. Strikes are grouped by "
        "their distance from the forward price in standard deviations (SD). For the moments, the table reports the "
        "mean under each model and the correlation between the models, in levels and in daily changes. The moments "
        f"are those of the {horizon}-day log return, {describe_truncation(support, definition)}, and volatility is in "
        "percent per year."
    )
    header = ["", "Observations", *map(_format_model_label, models), "Levels", "Changes"]
    caption, column_groups = "Comparison of the two surface models", [("", 4), ("Correlation", 2)]
    return Table(model_comparison, caption, note, header, rows, column_groups=column_groups, allow_page_breaks=True)


@register_figure(
    "model_free",
    "robustness",
    "The VIX-style index and the untruncated risk-neutral moments, from the spline.",
    inputs=("model_free",),
    marks_events=True,
    caption="Untruncated risk-neutral moments of the << horizon >>-day log return, from the spline surface. The "
    "volatility index is the quantity that the VIX formula approximates.",
)
def plot_model_free_moments(model_free: pd.DataFrame) -> Figure:
    """Plot the VIX-style index and the untruncated skewness and kurtosis over time."""
    return plot_untruncated_moments(
        model_free, {"vix": "VIX-style index (% per year)", "skew": "Skewness", "kurt": "Kurtosis"}
    )


def plot_untruncated_moments(series: pd.DataFrame, titles: Mapping[str, str]) -> Figure:
    """Plot each column of `series` that `titles` names against its `date`."""
    figure, panels = create_subplots(len(titles), 1, 4.2, sharex=True)
    for axes, column in zip(panels, titles, strict=True):
        axes.plot(series["date"], series[column], color=RISK_NEUTRAL_COLOR, linewidth=0.6)
        compress_outliers(axes, series[column])
    format_date_axis(panels[0])
    add_panel_titles(panels, titles.values())
    panels[0].set_title("Risk-neutral moments, not truncated", loc="right", fontsize=8)
    add_legend_below(figure, panels)
    return figure


def _format_maturity_range(key: str, is_last: bool) -> str:
    """Label the maturity group `key`, such as "21 to 40".

    The last group is open-ended: its upper limit can exceed the longest maturity, and `sample.max_days` does not bound
    the maturities of a volatility grid.
    """
    low, separator, _ = key.partition(" to ")
    if is_last and separator and low.isdigit():
        return f"{low} days or more"
    return COMPARISON_ROW_LABELS.get(key, f"{key} days")


def _format_model_label(model: str) -> str:
    return SURFACE_MODELS[model].label.replace("-", "--")
