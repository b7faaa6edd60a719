"""The implementation choices that the paper leaves open, with this run's settings."""

from typing import Any

lazy import pandas as pd

from oilkernel.exhibits.labels import get_level_label
from oilkernel.exhibits.registry import register_table
lazy from oilkernel.exhibits.latex import escape_latex, format_paragraph_column, span_columns
lazy from oilkernel.exhibits.table import Panel, Row, Table
lazy from oilkernel.market.metadata import MarketMetadata
lazy from oilkernel.settings import Settings

_DIVIDEND_RULE = "It excludes any dividends, which the forward price deducts."
_FUTURES_RULE = "It follows one futures contract at a time."
_QUOTED_SPREAD_RULE = "We remove the fewest quotes needed to eliminate arbitrage at the bid and ask prices."
_ASSUMED_SPREAD_RULE = "We remove the fewest quotes needed to eliminate arbitrage, given the assumed spread or error."
CHOICES = {
    "Realised return": [
        ("It runs to the last close within the horizon.", ""),
        (_DIVIDEND_RULE, ""),
        (_FUTURES_RULE, ""),
    ],
    "Horizons": [("A horizon below half the shortest maturity or above twice the longest is not estimated.", "")],
    "Quotes": [
        ("Maximum number of strikes from which put–call parity gives the forward price", "sample.parity_strikes"),
        ("Puts that are converted to calls by put–call parity", "sample.puts"),
        ("Exercise style assumed", "sample.exercise"),
        (_QUOTED_SPREAD_RULE, ""),
        (_ASSUMED_SPREAD_RULE, ""),
        ("Half-spread assumed for a price without bid and ask, as a fraction of that price", "sample.spread_of_price"),
        ("Lower limit of that half-spread, as a fraction of the underlying's close", "sample.spread_of_spot"),
        ("Minimum error assumed for a quoted implied volatility, in percentage points", "sample.volatility_error"),
        ("Minimum number of quotes on a day", "sample.min_quotes"),
    ],
    "Surface fit": [
        ("Model of option prices", "fit.model"),
        ("Weight of the surface fit's penalty", "fit.penalty"),
        ("Number of fixed starting values; the previous day's fit is never used", "fit.starts"),
    ],
    "PITs": [
        ("Maturity of the density for a PIT, in calendar days", "scores.clock"),
        ("Minimum distance of a probability integral transform (PIT) from 0 and 1", "scores.clip"),
    ],
    "Calibration": [
        ("Minimum number of PITs in the estimation sample", "pool.min_scores"),
        ("PITs in the estimation sample of each day", "pool.members"),
        ("Sample size in Silverman's rule for the bandwidth", "pool.bandwidth"),
        ("Transformation from the risk-neutral to the physical density", "calibration.method"),
    ],
    "Moments": [
        ("Definition", "moments.definition"),
        ("Truncation point, in at-the-money standard deviations", "moments.support"),
    ],
    "Pricing kernel": [
        ("Resamples for the confidence bands, the test and the placebo", "shape.replications"),
        ("Bootstrap block length for the bands, in horizons", "shape.block_horizons"),
    ],
    "Forecasts": [
        ("Earliest forecast date", "contest.start"),
        ("Latest forecast date", "contest.end"),
        ("Limit on the benchmark models' estimation window, in trading days", "contest.training_days"),
        ("Simulated paths for each GARCH forecast", "contest.paths"),
        ("Resamples for the model confidence set and the value-at-risk exceedance tests", "contest.replications"),
    ],
    "Regressions": [
        ("Probability measure of the moments", "regression.measure"),
        ("Moments in first differences", "regression.differences"),
        ("Volatility and kurtosis in logarithms", "regression.logs"),
        ("Other moments of the same day as controls", "regression.same_day_moments"),
        ("Changes predicted by sticky strikes as controls", "regression.sticky_strike"),
        ("Lags of each return and moment", "regression.lags"),
        ("Earliest date in the regressions", "regression.start"),
        ("Latest date in the regressions", "regression.end"),
        ("Days with a missing lag are excluded before the variables are standardised.", ""),
    ],
    "Bootstrap": [
        ("Block length, in trading days", "bootstrap.block"),
        ("Resamples for the main specification", "bootstrap.replications"),
        ("Resamples for each robustness check", "robustness.replications"),
        ("Resamples for the specification curve", "specification_curve.replications"),
        ("Number of null panels (placebo data)", "robustness.null_panels"),
    ],
    "Tests": [
        ("Significance level", "inference.level"),
        ("Critical values of the uniform test", "inference.critical_values"),
        ("Correction for multiple testing within each hypothesis", "inference.correction"),
        ("Date at which a structural break is tested", "inference.break_date"),
        ("H1 uses all daily forecasts; its specification tests use every non-overlapping subsample.", ""),
        ("H5 is tested with the Fang–Santos correction.", ""),
    ],
}
"""By topic, each choice and the dotted name of the setting that changes it, or "" if there is none."""
REPORTED_SETTINGS = (
    "format", "seed", "horizons", "sample", "fit", "scores", "pool", "calibration", "moments", "shape", "contest",
    "regression", "bootstrap", "inference", "robustness", "specification_curve", "followups", "indicators",
    "simulation",
)  # fmt: skip
"""The top-level settings other than name, files, data, monte_carlo, shards, author, explorer and report."""


@register_table(
    "choices", "report", "The implementation choices, with their values.", inputs=("about",), settings=REPORTED_SETTINGS
)
def tabulate_choices(settings: Settings, about: MarketMetadata) -> Table:
    """Tabulate each choice that applies to the data, with its value. The CSV file has all, with their settings."""
    values = settings.model_dump(mode="json")
    entries = [
        (topic, choice, setting, _format_setting_value(values, setting) if setting else "")
        for topic, choices in CHOICES.items()
        for choice, setting in choices
    ]
    frame = pd.DataFrame(entries, columns=["topic", "choice", "setting", "value"])
    rows: list[Row] = []
    is_printed = ~frame[["choice", "setting"]].isin(_list_inapplicable_choices(about)).any(axis=1)
    printed = frame[is_printed].copy()
    printed.loc[printed["setting"] == "sample.exercise", "value"] = "american" if about.exercise.removed else "european"
    printed.loc[printed["setting"] == "scores.clock", "value"] = (
        "7/5 of the weekdays" if settings.scores.clock == "weekdays" else "The horizon"
    )
    for topic, group in printed.groupby("topic", sort=False):
        rows.append(Panel(str(topic)))
        for choice, setting, value in group[["choice", "setting", "value"]].to_numpy():
            rows.append(
                [choice, get_level_label(value)] if setting else [span_columns(2, "@{}l@{}", escape_latex(choice))]
            )
    note = (
        "The values are those of the main specification. ``None'' means that no limit, date or correction is imposed."
    )
    header, column_spec = ["Choice", "Value"], f"@{{}}{format_paragraph_column('12.2cm')}l@{{}}"
    caption = "Implementation choices"
    return Table(frame, caption, note, header, rows, column_spec, allow_page_breaks=True, font_size="footnotesize")


def _list_inapplicable_choices(about: MarketMetadata) -> list[str]:
    """Return the settings, and the texts of the fixed rules, that have no effect on the report of this market."""
    is_grid = about.quoted_as == "volatilities"
    has_bids = any("bid" in column for file in about.files if file.kind == "quotes" for column in file.columns)
    applies = {
        _DIVIDEND_RULE: about.kind == "spot" and not is_grid,
        _FUTURES_RULE: about.kind == "futures",
        _QUOTED_SPREAD_RULE: has_bids and not is_grid,
        _ASSUMED_SPREAD_RULE: is_grid or not has_bids,
        "sample.parity_strikes": "parity" in about.forward_counts,
        "sample.puts": not is_grid,
        "sample.exercise": not is_grid,
        "sample.spread_of_price": not (is_grid or has_bids),
        "sample.spread_of_spot": not (is_grid or has_bids),
        "sample.volatility_error": is_grid,
        "robustness.null_panels": False,  # optional, and its own table gives the number
    }
    return [choice for choice, is_applicable in applies.items() if not is_applicable]


def _format_setting_value(values: dict[str, Any], setting: str) -> str:
    group, name = setting.split(".")
    return "none" if values[group][name] is None else str(values[group][name])
