"""The slopes and tests behind the verdicts, and the conclusions that they support."""

lazy import pandas as pd

from oilkernel.core.specification import MOMENT_LABELS
from oilkernel.exhibits.labels import (
    REGION_LABELS,
    REGION_NOTE,
    SLOPE_FORMATS,
    TEST_LABELS,
    describe_slopes,
    format_hypothesis_label,
    get_term_label,
)
from oilkernel.exhibits.registry import register_table
from oilkernel.exhibits.topics.findings import add_hypothesis_statements
lazy from oilkernel.exhibits.latex import format_paragraph_column
lazy from oilkernel.exhibits.table import Cell, Panel, Row, Table, describe_significance_mark, make_cells
lazy from oilkernel.regression.options import InferenceOptions
lazy from oilkernel.regression.verdicts import classify_effects
lazy from oilkernel.studies.findings import summarize_verdicts

CONCLUSION_LABELS = frozendict(
    inverse_leverage=("Inverse leverage effect", "Positive returns raise volatility"),
    leverage=("Leverage effect", "Negative returns raise volatility more than positive returns do"),
    heterogeneity=("Quantile heterogeneity", "Both raise volatility more in its upper quantiles"),
    behavioural=("Behavioural persistence", "Only negative returns affect the next day's moments"),
)
_ROW_LABELS = TEST_LABELS | {"H4_asymmetry": "Asymmetry (per SD)", "H7_own_lag": "Own lag (coefficient)"}


@register_table(
    "verdicts_{horizon}",
    "regressions",
    "The slopes, tests and verdict of each hypothesis at {horizon} days.",
    inputs=("findings", "location_dispersion"),
    settings=("inference", "regression.logs"),
)
def tabulate_verdicts(
    findings: pd.DataFrame, location_dispersion: pd.DataFrame, horizon: int, inference: InferenceOptions, logs: bool
) -> Table:
    """Tabulate each hypothesis's mean slope and decisive p-value, by moment and quantile region."""
    verdicts = classify_effects(summarize_verdicts(findings), location_dispersion, inference.level)
    keys, tests = ["hypothesis", "moment"], findings[findings["moment"] != ""]
    estimates = tests.pivot(index=keys, columns="region", values=["slope", "p_value"])
    regional_columns = pd.concat(
        [estimates["slope"].add_suffix("_estimate"), estimates["p_value"].add_suffix("_p")], axis=1
    )
    frame = add_hypothesis_statements(verdicts).join(regional_columns, on=keys)
    rows: list[Row] = []
    for moment, label in MOMENT_LABELS.items():
        rows += [Panel(label), *(_make_test_row(test) for _, test in frame[frame["moment"] == moment].iterrows())]
    correction = ", with Holm's correction within each hypothesis" if inference.correction == "holm" else ""
    range_note = ""
    if inference.critical_values == "uniform":
        range_note = " Its critical value rises with the range's width, so it can reject in each range but not overall."
    note = (
        "Estimates are means over each range; for H3 and the lagged returns, they are slopes. "
        f"{describe_slopes(logs)} {REGION_NOTE} The asymmetry is "
        "the absolute effect of a positive return minus that of a negative one, each of one standard deviation (SD) "
        "of the positive or negative part of the return instead of 1\\%, so the two returns differ in size. "
        "The own lag is the coefficient on the previous day's moment. Except for H5, the bootstrap "
        "$p$-values are those of the uniform test, which requires significance at every quantile in the range (all: "
        f"0.05--0.95).{range_note} "
        "H5 uses the one-sided tail test, whose null is that the mean absolute slope is no larger than in "
        f"the middle quantiles{correction}. The lagged positive return is shown for comparison with H6. "
        f"{describe_significance_mark(inference.level)}"
    )
    header = ["", *["Estimate", "$p$"] * len(REGION_LABELS)]
    column_groups = [("", 1), *((f"{label} quantiles", 2) for label in REGION_LABELS.values())]
    caption = f"Effects of returns on the {horizon}-day moments, and tests of the hypotheses"
    column_spec = "@{}l" + "rr" * len(REGION_LABELS)
    return Table(
        frame,
        caption,
        note,
        header,
        rows,
        column_spec,
        column_groups,
        inference.level,
        font_size="footnotesize",
        column_padding=3.5,
    )


def _make_test_row(test: pd.Series) -> Row:
    slope_format = "2" if test["hypothesis"] == "H7_own_lag" else SLOPE_FORMATS[test["moment"]]
    cells: list[Cell | str] = [format_hypothesis_label(test["hypothesis"], _ROW_LABELS)]
    for region in REGION_LABELS:
        slope = Cell(test.name, f"{region}_estimate", slope_format)
        # A tail test compares the slopes that the rows of H3 show.
        cells += ["" if test["hypothesis"].startswith("H5") else slope, Cell(test.name, f"{region}_p", "p")]
    return cells


@register_table(
    "location_dispersion_{horizon}",
    "regressions",
    "Each return's effect on the location and on the dispersion of the {horizon}-day moments.",
    inputs=("location_dispersion",),
    settings=("inference.level", "regression.logs"),
)
def tabulate_location_dispersion(location_dispersion: pd.DataFrame, horizon: int, level: float, logs: bool) -> Table:
    """Tabulate the location and dispersion effects, with their standard errors and p-values."""
    rows: list[Row] = []
    for moment, equation in location_dispersion.groupby("moment", sort=False):
        rows.append(Panel(MOMENT_LABELS[str(moment)]))
        digits = SLOPE_FORMATS[str(moment)]
        formats = {"slope": digits, "se": f"({digits})", "p_value": "p"}
        for term, effects in equation.groupby("term", sort=False):
            cells = [*make_cells(i, formats) for i in effects.index]
            rows.append([get_term_label(str(term)), *cells])
    note = (
        f"{describe_slopes(logs)} The location effect is the mean slope over the quantiles 0.40--0.60, and the "
        "dispersion effect is half the difference between the slopes at the quantiles 0.9 and 0.1. Standard errors "
        f"(SE) are from the block bootstrap. The two-sided $p$-values test these means, and so can be smaller than "
        f"those of the uniform test. {describe_significance_mark(level)}"
    )
    header = ["", *["Slope", "SE", "$p$"] * 2]
    column_groups = [("", 1), ("Location effect", 3), ("Dispersion effect", 3)]
    caption = f"Effects of returns on the location and dispersion of the {horizon}-day moments"
    return Table(location_dispersion, caption, note, header, rows, "", column_groups, significance_level=level)


@register_table("stories", "regressions", "The support for four explanations of the slopes.", inputs=("stories",))
def tabulate_conclusions(stories: pd.DataFrame, horizon: int) -> Table:
    """Tabulate whether each of the paper's conclusions is supported."""
    rows: list[Row] = [
        [*CONCLUSION_LABELS[conclusion], "Supported" if supported else "Not established"]
        for conclusion, supported in stories.to_numpy()
    ]
    note = (
        f"The horizon is {horizon} days. An explanation is supported if its tests reject, with the predicted sign, in "
        "at least one range of quantiles: H3 for the first, H3 and H4 together for the second, and H5 in the upper "
        "tail for the third. The fourth requires a significant lagged negative return for some moment, and a "
        "significant lagged positive return for none."
    )
    caption, header = (
        "Explanations of the relation between returns and moments",
        ["Explanation", "Prediction", "Result"],
    )
    return Table(stories, caption, note, header, rows, f"l{format_paragraph_column('8cm')}l")
