"""The evaluation of the density forecasts against the benchmark models."""

import math
lazy import textwrap

lazy import numpy as np
lazy import pandas as pd
lazy from matplotlib.figure import Figure
lazy from scipy.special import bdtrik, ndtr

from oilkernel.exhibits.labels import (
    FORECAST_MODEL_INLINE_LABELS,
    FORECAST_MODEL_LABELS,
    describe_main_calibration,
    get_calibration_label,
)
from oilkernel.exhibits.registry import register_figure, register_table
from oilkernel.exhibits.style import (
    BAND_ALPHA,
    BENCHMARK_COLOR,
    BLACK,
    GREY,
    PHYSICAL_COLOR,
    RISK_NEUTRAL_COLOR,
    add_legend_below,
    add_panel_titles,
    add_reference_line,
    create_subplots,
    format_date_axis,
)
lazy from oilkernel.density.calibrations.registry import CALIBRATIONS
lazy from oilkernel.exhibits.table import (
    Cell,
    Panel,
    Row,
    Table,
    add_total_columns,
    describe_significance_mark,
    make_cells,
)
lazy from oilkernel.forecasting.inference import WINDOW_HORIZONS
lazy from oilkernel.regression.options import InferenceOptions

PIT_BIN_COUNT, PIT_PANEL_COLUMNS, SCORE_PANEL_COLUMNS = 10, 4, 3
MODEL_COLORS = frozendict(calibrated=PHYSICAL_COLOR, risk_neutral=RISK_NEUTRAL_COLOR)
"""Every other model has BENCHMARK_COLOR."""
DIFFERENTIAL_NOTE = (
    "A rising line favours the calibrated density, and the vertical scales differ. The sum is divided by the number of "
    "forecasts, so each line ends at the mean differential in"
)


@register_table(
    "contest_{horizon}",
    "contest",
    "The {horizon}-day forecast evaluation on one non-overlapping subsample.",
    rule_name="contest_table",
    inputs=("standings",),
    settings=("inference.level",),
)
@register_table(
    "public_contest",
    "public",
    "The forecast evaluation with a lognormal density at the volatility index.",
    inputs=("standings",),
    settings=("inference.level",),
)
def tabulate_forecast_scores(standings: pd.DataFrame, horizon: int, name: str, level: float) -> Table:
    """Tabulate the log scores and calibration tests of the four main models on non-overlapping forecasts."""
    frame = standings[standings["model"].isin(list(FORECAST_MODEL_LABELS))].drop(columns="start")

    def make_row(label: str, column: str, number_format: str) -> Row:
        return [label, *(Cell(i, column, number_format) for i in frame.index)]

    rows = [
        Panel("Log score"),
        make_row("Mean", "mean_score", "3"),
        make_row("Standard deviation", "sd_score", "2"),
        make_row("Median", "median_score", "3"),
        make_row("Minimum", "worst_score", "2"),
        ["Month of the minimum", *frame["worst_month"]],
        make_row("Mean excluding the minimum", "mean_without_worst", "3"),
        Panel("Specification tests on the normal scores (p-values)"),
        make_row("Jarque–Bera (normality)", "jarque_bera_p", "p"),
        make_row("Berkowitz LR1 (independence)", "berkowitz_lr1_p", "p"),
        make_row("Berkowitz LR3 (joint)", "berkowitz_lr3_p", "p"),
        Panel("Log-score differential (calibrated minus benchmark)"),
        make_row("Mean", "lead", "3+"),
        make_row("Amisano–Giacomini p-value", "amisano_giacomini_p", "p"),
        make_row("The same, fixed-b critical values", "corrected_p", "p"),
    ]
    caption = f"Evaluation of {horizon}-day density forecasts on one non-overlapping subsample"
    note = (
        f"The subsample consists of the {frame['forecasts'].iloc[0]:,} non-overlapping forecasts that start on the "
        "first day of the evaluation period. A higher log score is better. The null hypothesis of the LR3 test is "
        "that the normal scores are uncorrelated with mean 0 and variance 1. The Amisano--Giacomini test is two-sided; "
        "the last row uses fixed-$b$ critical values, which allow for sampling error in its Newey--West standard "
        "error. "
        f"{describe_significance_mark(level)}"
    )
    if name.startswith("public"):
        caption += ", from the volatility index"
        note += " The risk-neutral density is lognormal, with the index as its volatility."
    header = ["", *(FORECAST_MODEL_LABELS[model] for model in frame["model"])]
    return Table(frame, caption, note, header, rows, significance_level=level)


@register_table(
    "leads_{horizon}",
    "contest",
    "The calibrated density's {horizon}-day log-score differentials on all days, which decide H1.",
    rule_name="leads_table",
    inputs=("leads",),
    settings=("inference",),
)
@register_table(
    "public_leads",
    "public",
    "The calibrated lognormal density's log-score differentials on all days.",
    inputs=("leads",),
    settings=("inference",),
)
def tabulate_score_differentials(leads: pd.DataFrame, horizon: int, inference: InferenceOptions) -> Table:
    """Tabulate the calibrated density's mean log score differential against each benchmark, over all days."""
    formats = {"days": "0", "lead": "3+", "se": "(3)", "p_value": "p"}
    rows: list[Row] = [[_get_model_label(model), *make_cells(i, formats)] for i, model in leads["model"].items()]
    rows += [
        Panel("Specification tests of the calibrated density"),
        ["Share of subsamples with no rejection", "", Cell(leads.index[0], "calibrated_share", "0%"), "", ""],
    ]
    note = (
        "The differential is the calibrated log score minus the benchmark's. "
        "The Newey--West standard errors (SE) have a bandwidth of "
        f"{WINDOW_HORIZONS} times the horizon. The $p$-value is one-sided, for a positive mean; with fixed-$b$ "
        "critical values and a skewness adjustment that can only raise it, it does not follow from the mean and SE "
        "alone, and a value near one does not show that the benchmark is significantly better. The last row "
        "applies the Jarque--Bera and both Berkowitz tests to each non-overlapping subsample. H1 holds if every "
        f"mean is significantly positive and that share exceeds one half.{_describe_unequal_samples(leads)} "
        f"{describe_significance_mark(inference.level)}"
    )
    header = ["Benchmark", "Days", "Mean", "SE", "$p$"]
    caption = f"Log-score differentials of the calibrated density, all daily {horizon}-day forecasts"
    return Table(leads, caption, note, header, rows, "p{7cm}rrrr", significance_level=inference.level)


@register_table(
    "wider_contest",
    "contest",
    "Every calibration and benchmark on all days: log score, CRPS, value at risk and the model confidence set.",
    inputs=("wider_standings",),
    settings=("inference", "calibration.method"),
)
def tabulate_extended_evaluation(
    wider_standings: pd.DataFrame, horizon: int, inference: InferenceOptions, method: str
) -> Table:
    """Tabulate the scores, value-at-risk tests and model confidence set of every calibration and benchmark."""
    set_size = (wider_standings["confidence_set_p"] > inference.level).sum()
    frame = add_total_columns(wider_standings, models=len(wider_standings), in_the_set=set_size)
    formats = {"days": "0", "mean_score": "3", "gain": "3+", "gain_p": "p", "confidence_set_p": "p"}
    formats |= dict.fromkeys(["crps_ratio", "left_tail_ratio", "right_tail_ratio"], "3")
    formats |= {"breaches_1": "1%", "breaches_1_p": "p", "breaches_5": "1%", "breaches_5_p": "p"}
    rows: list[Row] = [[_get_model_label(model), *make_cells(i, formats)] for i, model in frame["model"].items()]
    set_note = (
        "MCS is the $p$-value of the model confidence set for the log score, on the "
        f"{frame['common_days'].iloc[0]:,} days that all models forecast; a rejection excludes the model."
        if frame["confidence_set_p"].notna().any()
        else "The models have too few days in common for a model confidence set (MCS)."
    )
    note = (
        f"The sample consists of all daily {horizon}-day forecasts. The differential (Diff.) is the mean log score of "
        "the model minus that of the risk-neutral density, with the $p$-value of a one-sided test that the model is "
        f"better. {set_note} The "
        "continuous ranked probability score (CRPS), unweighted or weighted towards the left or right tail, is "
        "relative to that of the risk-neutral density; lower is better. The exceedance rate is the share of outcomes "
        "below the 1\\% or 5\\% quantile of the forecast, with the $p$-value of a two-sided test that allows for "
        f"overlapping outcomes. {describe_main_calibration(method)} {describe_significance_mark(inference.level)}"
    )
    if frame["crps"].isna().any():
        note += " The CRPS is unavailable for a benchmark supplied only as log scores and PITs."
    note += _describe_unequal_samples(frame)
    header = ["", "Days", "Mean", "Diff.", "$p$", "MCS", "All", "Left", "Right", r"1\%", "$p$", r"5\%", "$p$"]
    column_groups = [("", 2), ("Log score", 4), ("Relative CRPS", 3), ("Value-at-risk exceedance rate", 4)]
    caption, column_spec = (
        f"Evaluation of all calibrations and benchmarks at {horizon} days",
        "p{2.1cm}" + "r" * len(formats),
    )
    return Table(
        frame, caption, note, header, rows, column_spec, column_groups, inference.level, font_size="scriptsize"
    )


def _get_model_label(model: str) -> str:
    return get_calibration_label(model) if model in CALIBRATIONS else FORECAST_MODEL_LABELS.get(model, model)


def _describe_unequal_samples(frame: pd.DataFrame) -> str:
    is_unequal = frame["days"].nunique() > 1
    return " A model with fewer days is compared on the days that both models forecast." if is_unequal else ""


@register_table("public_training", "public", "The benchmarks' log scores by estimation window.", inputs=("training",))
def tabulate_training_windows(training: pd.DataFrame) -> Table:
    """Tabulate the benchmark models' log scores for each training window."""
    labels = {"all_prices": "All past prices", "since_start": "Since the start of the sample"}
    formats = {"forecasts": "0", "mean_score": "3", "sd_score": "2", "worst_score": "2"}
    trimmed_formats = {"mean_without_worst": "3", "sd_without_worst": "2"}
    rows: list[Row] = []
    for model, group in training.groupby("model", sort=False):
        rows.append(Panel(FORECAST_MODEL_LABELS[str(model)]))
        for i, window, month in group[["window", "worst_month"]].itertuples():
            label = labels.get(window, f"Last {window.replace('_', ' ')}")
            rows.append([label, *make_cells(i, formats), month, *make_cells(i, trimmed_formats)])
    note = (
        "Entries are log scores of the non-overlapping 30-day forecasts when each benchmark is estimated on the "
        "trading days shown. A benchmark that is estimated only from the start of the sample cannot produce the "
        "earliest forecasts. No lower bound is imposed on the log scores."
    )
    header = ["Estimation window", "Forecasts", "Mean", "SD", "Score", "Month", "Mean", "SD"]
    column_groups = [("", 2), ("All forecasts", 2), ("Minimum", 2), ("Excluding it", 2)]
    return Table(
        training, "Log scores of the benchmarks by estimation window", note, header, rows, column_groups=column_groups
    )


@register_figure(
    "pit_{horizon}",
    "contest",
    "Histograms of the {horizon}-day PITs.",
    inputs=("forecasts",),
    caption="Histograms of the probability integral transforms (PITs) of the << horizon >>-day forecasts, on the "
    "non-overlapping subsample that starts on the first day of the evaluation period. The PITs of a correctly "
    "specified forecast are uniformly distributed. The horizontal line is the expected count per bin, and the shaded "
    "area is its 95\\% binomial range.",
)
def plot_pit_histograms(forecasts: pd.DataFrame) -> Figure:
    """Plot each model's PIT histogram, with the 95% binomial range of a bin's count under uniformity."""
    models = forecasts.groupby("model", sort=False)
    row_count = math.ceil(len(models) / PIT_PANEL_COLUMNS)
    figure, panels = create_subplots(row_count, PIT_PANEL_COLUMNS, 0.5 + 1.7 * row_count, sharey=True)
    for axes, (model, group) in zip(panels, models, strict=False):
        low, high = np.ceil(bdtrik([0.025, 0.975], len(group), 1 / PIT_BIN_COUNT))
        axes.axhspan(low, high, color=GREY, alpha=BAND_ALPHA, linewidth=0, label="95% range under uniformity")
        counts, edges = np.histogram(ndtr(group["score"]), PIT_BIN_COUNT, (0, 1))
        axes.stairs(counts, edges, color=MODEL_COLORS.get(str(model), BENCHMARK_COLOR), linewidth=1.3)
        add_reference_line(axes, len(group) / PIT_BIN_COUNT)
        axes.set(xlabel="PIT", xticks=[0, 0.5, 1])
    labels = [_wrap_label(_get_model_label(model), 16) for model in forecasts["model"].unique()]
    add_panel_titles(panels[: len(models)], labels)
    for axes in panels[::PIT_PANEL_COLUMNS]:
        axes.set_ylabel("Number of forecasts")
    for axes in panels[len(models) :]:
        axes.remove()
    add_legend_below(figure, panels[0])
    return figure


@register_figure(
    "log_scores_{horizon}",
    "contest",
    "Cumulative {horizon}-day log-score differentials on all days.",
    inputs=("daily_forecasts",),
    marks_events=True,
    caption="Cumulative log-score differential of the calibrated density against each benchmark, over all daily << "
    f"horizon >>-day forecasts. {DIFFERENTIAL_NOTE} << ref('leads', horizon) >>.",
)
@register_figure(
    "public_log_scores",
    "public",
    "Cumulative log-score differentials with the volatility index.",
    inputs=("daily_forecasts",),
    caption="Cumulative log-score differential of the calibrated lognormal density against each benchmark, over all "
    f"daily forecasts. {DIFFERENTIAL_NOTE} << ref('public_leads') >>.",
)
def plot_log_scores(daily_forecasts: pd.DataFrame) -> Figure:
    """Plot the cumulative log-score differential against each benchmark, scaled to end at the mean that tests H1."""
    is_calibrated = daily_forecasts["model"] == "calibrated"
    calibrated_scores = daily_forecasts[is_calibrated].set_index("date")["log_score"]
    benchmarks = daily_forecasts[~is_calibrated].groupby("model", sort=False)
    row_count = math.ceil(len(benchmarks) / SCORE_PANEL_COLUMNS)
    figure, panels = create_subplots(row_count, SCORE_PANEL_COLUMNS, 0.2 + 1.8 * row_count)
    titles = []
    for axes, (model, group) in zip(panels, benchmarks, strict=False):
        path = (group["date"].map(calibrated_scores) - group["log_score"]).cumsum() / len(group)
        axes.plot(group["date"], path, color=BLACK, linewidth=1)
        add_reference_line(axes)
        format_date_axis(axes, max_tick_count=4)
        label = _wrap_label(f"Against {FORECAST_MODEL_INLINE_LABELS.get(str(model), str(model))}", 24)
        titles.append(f"{label}\nMean differential: {path.iloc[-1]:z.3f}".replace(": -", ": \N{MINUS SIGN}"))
    for axes in panels[::SCORE_PANEL_COLUMNS]:
        axes.set_ylabel("Cumulative differential\n/ number of forecasts")
    for axes in panels[len(benchmarks) :]:
        axes.remove()
    add_panel_titles(panels[: len(benchmarks)], titles)
    return figure


def _wrap_label(label: str, width: int) -> str:
    return textwrap.fill(label, width, max_lines=2, placeholder="…")
