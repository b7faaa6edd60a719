"""The tables of the quantile regressions: their sample, coefficients, effect sizes and tests."""

from collections.abc import Callable, Mapping
from dataclasses import replace

lazy import pandas as pd

from oilkernel.core.specification import MOMENT_LABELS, QUANTILE_REGIONS
from oilkernel.exhibits.labels import (
    REGION_LABELS,
    REGION_NOTE,
    RETURN_LABELS,
    SLOPE_FORMATS,
    TEST_LABELS,
    describe_units,
    format_hypothesis_label,
    get_level_label,
    get_term_label,
)
from oilkernel.exhibits.registry import register_table
lazy from oilkernel.density.options import MomentOptions, describe_truncation
lazy from oilkernel.exhibits.table import (
    Cell,
    Panel,
    Row,
    Table,
    describe_significance_mark,
    make_cells,
    make_estimate_cell,
)
lazy from oilkernel.regression.options import InferenceOptions

TABULATED_QUANTILES = [0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95]
_QUANTILE_HEADER = ["Quantile level $u$", *(f"{u:.2f}" for u in TABULATED_QUANTILES)]
_REGION_HEADER = [REGION_LABELS[region] for region in QUANTILE_REGIONS]
_SAMPLE_LABELS = frozendict(
    {
        "with moments": "Days with estimated moments",
        "outside regression.start to regression.end": "Excluded: outside the regression period",
        "in the wildest months": "Excluded: in the most volatile months",
        "kept": "Days in the regressions",
    }
)


@register_table(
    "regression_sample_{horizon}",
    "regressions",
    "The days in the {horizon}-day regressions, and why the others are not.",
    inputs=("design_ledger",),
)
def tabulate_regression_sample(design_ledger: pd.DataFrame, horizon: int) -> Table:
    """Tabulate the number of days dropped from the regressions for each reason."""
    rows: list[Row] = [
        [_SAMPLE_LABELS.get(reason, f"Excluded: {reason}"), Cell(i, "days", "0")]
        for i, reason in design_ledger["reason"].items()
    ]
    note = (
        "An excluded day is counted under the first reason that applies. A control variable is carried forward for up "
        "to twice its usual spacing, or five days if that is longer, and never backward."
    )
    return Table(design_ledger, f"Sample of the {horizon}-day regressions", note, ["", "Days"], rows)


@register_table(
    "coefficients_{horizon}",
    "regressions",
    "Quantile regression coefficients and standard errors at {horizon} days.",
    inputs=("coefficients", "tests"),
    settings=("moments", "inference.level"),
)
def tabulate_coefficients(
    coefficients: pd.DataFrame,
    tests: pd.DataFrame,
    horizon: int,
    name: str,
    level: float,
    moments: MomentOptions | None = None,
) -> Table:
    """Tabulate every coefficient and its standard error at TABULATED_QUANTILES."""
    rows = _make_quantile_rows(coefficients, "coef", dict.fromkeys(MOMENT_LABELS, "4"), level, _get_regressor_label)
    note = (
        "All variables are standardised, and $r$ is the daily log return. "
        r"A negative coefficient on $\min(r, 0)$ means that a price decline "
        f"raises the moment. Standard errors, in parentheses, are from {_describe_bootstrap(tests)}."
        f"{_format_truncation_note(moments)} {_describe_pointwise_mark(level)}"
    )
    caption = f"Quantile regressions of {_describe_dependent_variable(name, horizon)}"
    return Table(
        coefficients,
        caption,
        note,
        _QUANTILE_HEADER,
        rows,
        allow_page_breaks=True,
        keep_panels_together=True,
        font_size="scriptsize",  # so that a page holds two panels
    )


@register_table(
    "public_coefficients",
    "public",
    "The volatility equation on the index.",
    inputs=("coefficients", "tests"),
    settings=("inference.level",),
)
def tabulate_index_coefficients(
    coefficients: pd.DataFrame, tests: pd.DataFrame, horizon: int, name: str, level: float
) -> Table:
    """Tabulate the coefficients of the volatility index's single equation, without a panel heading."""
    table = tabulate_coefficients(coefficients, tests, horizon, name, level)
    return replace(
        table,
        frame=coefficients.drop(columns="moment"),
        rows=table.rows[1:],
        allow_page_breaks=False,
        font_size="footnotesize",
    )


@register_table(
    "uniform_tests_{horizon}",
    "regressions",
    "Uniform tests at {horizon} days.",
    inputs=("tests",),
    settings=("inference",),
)
@register_table(
    "public_uniform_tests", "public", "Uniform tests on the index.", inputs=("tests",), settings=("inference",)
)
def tabulate_uniform_tests(tests: pd.DataFrame, horizon: int, name: str, inference: InferenceOptions) -> Table:
    """Tabulate the uniform tests' p-values by hypothesis, moment and quantile region."""
    formats = dict.fromkeys(QUANTILE_REGIONS, "p")
    uniform_tests = tests[~tests["hypothesis"].str.startswith("H5")]
    p_values = uniform_tests.pivot_table("p_value", ["hypothesis", "moment"], "region", sort=False)[list(formats)]
    frame = p_values.reset_index().assign(
        replications=tests["replications"].iloc[0], singular=tests["singular"].iloc[0]
    )
    rows: list[Row] = []
    for hypothesis in TEST_LABELS:
        for offset, (i, moment) in enumerate(frame.loc[frame["hypothesis"] == hypothesis, "moment"].items()):
            label = "" if offset else format_hypothesis_label(hypothesis, TEST_LABELS)
            rows.append([label, MOMENT_LABELS[moment], *make_cells(i, formats)])
    note = (
        "The entries are $p$-values for the null that the coefficient is zero at some quantile in the range or, for "
        f"H4, that positive and negative returns have effects of equal magnitude at some quantile. {REGION_NOTE} "
        f"Critical values are {get_level_label(inference.critical_values)}, from {_describe_bootstrap(tests)}. "
        f"{_describe_test_mark(inference)}"
    )
    caption = f"Uniform tests for {_describe_dependent_variable(name, horizon)}"
    header, column_groups = ["Hypothesis", "Moment", *_REGION_HEADER], [("", 2), ("Quantiles", len(formats))]
    return Table(frame, caption, note, header, rows, "llrrrr", column_groups, inference.level)


@register_table(
    "tail_tests_{horizon}", "regressions", "Tail tests at {horizon} days.", inputs=("tests",), settings=("inference",)
)
@register_table("public_tail_tests", "public", "Tail tests on the index.", inputs=("tests",), settings=("inference",))
def tabulate_tail_tests(tests: pd.DataFrame, horizon: int, name: str, inference: InferenceOptions) -> Table:
    """Tabulate the p-values of the uncorrected and of the corrected tail test."""
    tail_tests = tests[tests["hypothesis"].str.startswith("H5")]
    tail_tests = tail_tests.assign(test=tail_tests["hypothesis"].str.removeprefix("H5_") + "_" + tail_tests["region"])
    columns = ["rise_high", "rise_low", "drop_high", "drop_low"]
    uncorrected, corrected = (
        tail_tests.pivot_table(values, "moment", "test", sort=False)[columns] for values in ("p_value", "corrected_p")
    )
    frame = uncorrected.join(corrected.add_suffix("_corrected")).reset_index()
    rows: list[Row] = []
    for title, suffix in [("Uncorrected test", ""), ("Test corrected for coefficients near zero", "_corrected")]:
        rows.append(Panel(title))
        for i, moment in frame["moment"].items():
            rows.append([MOMENT_LABELS[moment], *(Cell(i, column + suffix, "p") for column in columns)])
    note = (
        "The entries are one-sided $p$-values for the null that the mean absolute coefficient is no larger in the "
        f"stated quantiles than in the middle ones. {REGION_NOTE} The uncorrected test rejects too often if the "
        f"coefficient is zero, so we rely on the corrected one. Both use {_describe_bootstrap(tests)}. "
        f"{_describe_test_mark(inference)}"
    )
    column_groups = [("", 1), *((label, 2) for label in RETURN_LABELS.values())]
    header = ["", *["Upper quantiles", "Lower quantiles"] * 2]
    caption = f"Tail tests (H5) for {_describe_dependent_variable(name, horizon)}"
    return Table(frame, caption, note, header, rows, column_groups=column_groups, significance_level=inference.level)


@register_table(
    "effects_{horizon}",
    "regressions",
    "Effect sizes at {horizon} days.",
    inputs=("effects",),
    settings=("moments", "regression.logs", "inference.level"),
)
@register_table(
    "public_effects",
    "public",
    "Effect sizes on the index.",
    inputs=("effects",),
    settings=("regression.logs", "inference.level"),
)
def tabulate_effects(
    effects: pd.DataFrame, horizon: int, name: str, logs: bool, level: float, moments: MomentOptions | None = None
) -> Table:
    """Tabulate the effects of one-standard-deviation returns, in the moments' own units."""
    rows = _make_quantile_rows(effects, "effect", SLOPE_FORMATS, level, get_term_label)
    returns = 100 * (effects.groupby("term")["one_sd_gross_return"].first() - 1)
    note = (
        "The entries are the changes in each quantile of the moment on a day with a positive return of "
        f"{returns['rise_0']:.2f}\\% or a negative return of {-returns['drop_0']:.2f}\\%, one standard deviation of "
        f"the positive or negative part of the return. {describe_units(logs)} "
        "Block-bootstrap standard errors are in parentheses."
        f"{_format_truncation_note(moments)} {_describe_pointwise_mark(level)}"
    )
    caption = f"Effects of positive and negative returns on {_describe_dependent_variable(name, horizon)}"
    return Table(
        effects.assign(one_sd_return=effects["one_sd_gross_return"] - 1), caption, note, _QUANTILE_HEADER, rows
    )


@register_table(
    "period_tests_{horizon}",
    "regressions",
    "Whether the {horizon}-day coefficients differ between two periods.",
    inputs=("periods",),
    settings=("inference.level",),
)
def tabulate_period_tests(periods: pd.DataFrame, horizon: int, level: float) -> Table:
    """Tabulate the tests for a structural break in each main coefficient."""
    rows: list[Row] = []
    for moment, equation in periods.groupby("moment", sort=False):
        rows.append(Panel(MOMENT_LABELS[str(moment)]))
        for term, tests in equation.groupby("term", sort=False):
            mean_cells = make_cells(tests.index[tests["region"] == "all"][0], {"before": "4", "after": "4"})
            rows.append([_get_regressor_label(str(term)), *mean_cells, *(Cell(i, "p_value", "p") for i in tests.index)])
    sample = periods.iloc[0]
    note = (
        f"The regressions are estimated on the {sample['rows_before']:,} days before {sample['break_date']} and on the "
        f"{sample['rows_after']:,} remaining days, with the variables standardised over the full sample. Coefficients "
        "are averaged over all quantiles, and $r$ is the daily log return. "
        "The null is that the two periods' coefficients are equal throughout a range "
        f"of quantiles, and the statistic is the largest $t$-ratio of their difference. {REGION_NOTE} Each period has "
        f"{periods['replications'].min():,} bootstrap resamples, in blocks of {sample['block']} days. The test is "
        f"valid only for a date that was chosen without reference to the data. {describe_significance_mark(level)}"
    )
    header = ["", "Before", "After", *_REGION_HEADER]
    column_groups = [("", 1), ("Coefficient", 2), ("$p$-value, by quantiles", 4)]
    caption = f"Tests for a structural break in the {horizon}-day regressions"
    return Table(periods, caption, note, header, rows, column_groups=column_groups, significance_level=level)


def _get_regressor_label(term: str) -> str:
    """Label a return by its formula, because the coefficient on min(r, 0) has the opposite sign to its effect."""
    label = get_term_label(term)
    return label.replace(RETURN_LABELS["rise"], "max(r, 0)").replace(RETURN_LABELS["drop"], "min(r, 0)")


def _describe_dependent_variable(exhibit_name: str, horizon: int) -> str:
    return "the volatility index" if exhibit_name.startswith("public") else f"the {horizon}-day moments"


def _describe_bootstrap(tests: pd.DataFrame) -> str:
    sample = tests.iloc[0]
    text = (
        f"{sample['replications']:,} circular block-bootstrap resamples of {sample['rows']:,} days "
        f"({sample['first_day']} to {sample['last_day']}) in blocks of {sample['block']} days"
    )
    return f"{text}, excluding {sample['singular']:,} with collinear regressors" if sample["singular"] else text


def _format_truncation_note(moments: MomentOptions | None) -> str:
    """Return a sentence on the moments' truncation, or "" for a volatility index, whose `moments` is None."""
    return f" The moments are {describe_truncation(moments.support, moments.definition)}." if moments else ""


def _describe_test_mark(inference: InferenceOptions) -> str:
    qualifier = " These $p$-values precede Holm's correction." if inference.correction == "holm" else ""
    return describe_significance_mark(inference.level) + qualifier


def _describe_pointwise_mark(level: float) -> str:
    return f"{describe_significance_mark(level)} It refers to a single quantile, unlike the uniform tests."


def _make_quantile_rows(
    frame: pd.DataFrame,
    column: str,
    formats_by_moment: Mapping[str, str],
    level: float,
    get_label: Callable[[str], str],
) -> list[Row]:
    """Return, for each moment and term, a row of `column` followed by a row of standard errors."""
    rows: list[Row] = []
    for moment, equation in frame[frame["quantile"].round(2).isin(TABULATED_QUANTILES)].groupby("moment", sort=False):
        rows.append(Panel(f"Dependent variable: {MOMENT_LABELS[str(moment)].lower()}"))
        number_format = formats_by_moment[str(moment)]
        for term, group in equation.groupby("term", sort=False):
            estimates = (make_estimate_cell(row, column, number_format, level) for _, row in group.iterrows())
            rows.append([get_label(str(term)), *estimates])
            rows.append(["", *(Cell(i, "se", f"({number_format})") for i in group.index)])
    return rows
