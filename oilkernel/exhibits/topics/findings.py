"""The summary of findings on the report's first page, in words."""

from collections.abc import Iterable, Iterator, Mapping

lazy import pandas as pd

from oilkernel.core.formatting import format_list
from oilkernel.core.specification import MOMENT_LABELS, QUANTILE_SUBREGIONS
from oilkernel.exhibits.labels import (
    FORECAST_MODEL_INLINE_LABELS,
    HYPOTHESIS_STATEMENTS,
    REGION_LABELS,
    describe_check,
    format_hypothesis_label,
)
from oilkernel.exhibits.registry import register_table
from oilkernel.exhibits.topics.robustness import summarize_rejections
lazy from oilkernel.exhibits.latex import SafeLatex, escape_latex, format_paragraph_column
lazy from oilkernel.exhibits.table import Row, Table
lazy from oilkernel.regression.verdicts import NOT_ESTABLISHED, parse_signs
lazy from oilkernel.studies.assessment import CHOICE_SEPARATOR, DEPENDS, MECHANICAL, ROBUST, fails_specification_curve
lazy from oilkernel.studies.options import RobustnessOptions
lazy from oilkernel.studies.robustness import compare_variant_verdicts
lazy from oilkernel.studies.specification_curve.inference import MIN_ROBUST_SHARE

DENSITY_VERDICT_PHRASES = frozendict(
    {
        ("H1", "holds"): "Supported: it significantly outperforms all benchmarks",
        (
            "H1",
            "leads, not significantly",
        ): "Inconclusive: best score, but not every margin is significant",
        ("H1", "does not hold"): "Not supported",
        ("H2", "holds"): "Supported: a decreasing kernel is rejected",
        ("H2", "inconclusive"): "Inconclusive: a decreasing kernel is not rejected",
    }
)
_EFFECT_PHRASES = frozendict(  # by hypothesis number: the phrase for a positive, a negative and no significant slope
    H3=("they raise", "they lower", "no significant effect on"),
    H4=("positive returns dominate for", "negative returns dominate for", "no significant difference for"),
    H5=("larger increase in", "larger decrease in", "no significant difference for"),
    H6=("they raise", "they lower", "no significant effect on"),
    H7=("positive autocorrelation in", "negative autocorrelation in", "no significant persistence in"),
)
_SIGN_WORDS = frozendict(
    H4=("positive returns dominate", "negative returns dominate"),
    H5=("larger increase", "larger decrease"),
    H7=("positive", "negative"),
)
_MECHANISM_PHRASES = frozendict(
    {
        "sticky strikes": "sticky strikes",
        "estimation artefacts": "also in placebo data",
    }
)
_HYPOTHESIS_COLUMN_WIDTH = "3.7cm"
_HALF_SAMPLE_LABEL = "Half of the sample"
_MAX_LISTED_CHECKS = 4


@register_table(
    "summary_of_findings",
    "robustness",
    "Each finding, and whether it is robust, depends on a choice or can be mechanical.",
    inputs=("survival", "leads", "variants", "specification_summary"),
    optional_inputs=("specification_summary",),
    settings=("inference.level", "robustness", "regression.same_day_moments"),
)
def tabulate_findings_summary(
    survival: pd.DataFrame,
    leads: pd.DataFrame,
    variants: pd.DataFrame,
    robustness: RobustnessOptions,
    horizon: int,
    level: float,
    same_day_moments: bool,
    specification_summary: pd.DataFrame | None = None,
) -> Table:
    """Tabulate each hypothesis's findings and their assessment. Moments with the same assessment share a row."""
    checked = add_check_outcomes(survival, variants, robustness)
    checked["check_result"] = [_describe_check_result(finding, variants) for _, finding in checked.iterrows()]
    checked["fails_curve"] = [
        fails_specification_curve(row, specification_summary) for row in survival.to_dict("records")
    ]
    return tabulate_checked_findings(checked, leads, horizon, level, same_day_moments)


def add_check_outcomes(survival: pd.DataFrame, variants: pd.DataFrame, robustness: RobustnessOptions) -> pd.DataFrame:
    """Add `check_count`, the `failed_checks` and their `failed_count`, and the `robust_regions`, which no check fails.

    Unlike `choices`, `failed_checks` omits the specification curve's main axis, whose own variant can agree.
    """
    agreement = compare_variant_verdicts(variants, robustness)
    agreement = agreement.rename(columns=lambda name: robustness.get_selected_variants()[name].label)
    unanimous = summarize_rejections(variants, robustness).query("share == 1")
    regions = unanimous.groupby(["hypothesis", "moment"])["region"].agg(" ".join).to_dict()
    outcomes = []
    for finding in survival.to_dict("records"):
        key = finding["hypothesis"], finding["moment"]
        checks = list(agreement.loc[[key]].iloc[0].dropna().items())
        if halves := {finding[half] for half in ("first_half", "second_half") if pd.notna(finding.get(half))}:
            checks.append((_HALF_SAMPLE_LABEL, halves == {finding["here"]}))
        failed = [str(label) for label, agrees in checks if not agrees]
        outcomes.append((len(checks), CHOICE_SEPARATOR.join(failed), len(failed), regions.get(key, "")))
    columns = ["check_count", "failed_checks", "failed_count", "robust_regions"]
    return survival.join(pd.DataFrame(outcomes, survival.index, columns))


def tabulate_checked_findings(
    checked: pd.DataFrame, leads: pd.DataFrame, horizon: int, level: float, same_day_moments: bool
) -> Table:
    """Lay out the result of `add_check_outcomes`, with the columns `fails_curve` and `check_result`."""
    frame = add_hypothesis_statements(checked)
    rows: list[Row] = []
    for hypothesis, findings in frame.groupby("hypothesis", sort=False):
        if findings["moment"].iloc[0]:
            entries = list(_describe_regression_findings(str(hypothesis), findings))
        else:
            entries = [(_describe_density_finding(findings.iloc[0], leads), _describe_assessment(findings))]
        label = rf"\hangindent=1.7em {escape_latex(format_hypothesis_label(str(hypothesis)))}"
        if len(entries) > 1:  # the label's second line extends into the next row
            label = rf"\smash{{\parbox[t]{{{_HYPOTHESIS_COLUMN_WIDTH}}}{{\raggedright{label}}}}}"
        first_cell = SafeLatex((r"\addlinespace[1.5pt]" if rows else "") + label)
        rows += [["" if index else first_cell, *entry] for index, entry in enumerate(entries)]
    controls = "the same day's other moments" if same_day_moments else "the other regressors"
    note = (
        f"Tests are at {horizon} days and the {100 * level:g}\\% level. Effects hold {controls} fixed and must be "
        "significant throughout the lower (0.05--0.35), middle (0.40--0.60) or upper (0.65--0.95) quantiles. H5 only "
        "compares mean absolute effects across these ranges, and can hold without H3. A robust finding keeps its sign "
        "and significance in a listed range in each check (one choice varied). For H3, H5 and H6, the related shift "
        f"or widening must also be significant in {100 * MIN_ROBUST_SHARE:g}\\% of the combinations of choices "
        "(the specification curve). Counts for insignificant results include either sign."
    )
    if "sticky strikes" in {*frame["mechanism"]}:
        note += " Sticky strikes keep each strike's implied volatility fixed."
    if not frame["identified"].all():
        moments = frame.loc[~frame["identified"], "moment"].unique()
        note += f" The strike range is too narrow to identify {_list_moments(moments, 'or')}."
    columns = (format_paragraph_column(width, "0.8em") for width in [_HYPOTHESIS_COLUMN_WIDTH, "6.55cm", "5.03cm"])
    header, column_spec = ["Hypothesis", "Finding", "Robustness"], f"@{{}}{''.join(columns)}@{{}}"
    frame = frame.drop(columns=["check_result", "fails_curve"])
    return Table(
        frame, "Summary of findings", note, header, rows, column_spec, font_size="footnotesize", column_padding=5
    )


def add_hypothesis_statements(frame: pd.DataFrame) -> pd.DataFrame:
    """Add each hypothesis's statement as the column `claim`, and sort the rows by hypothesis."""
    return pd.DataFrame(HYPOTHESIS_STATEMENTS.items(), columns=["hypothesis", "claim"]).merge(frame)


def describe_regions(regions: Iterable[str]) -> str:
    """Name quantile `regions`, as in "middle and upper quantiles"."""
    labels = [REGION_LABELS[region].lower() for region in regions]
    return f"{format_list(labels, conjunction='and')} quantiles"


def describe_verdict(hypothesis: str, verdict: str, signs: str) -> str:
    """Describe the verdict on one moment, as in "Increase (upper quantiles)", or the verdict on H1 or H2."""
    if hypothesis in {"H1", "H2"}:
        return DENSITY_VERDICT_PHRASES[hypothesis, verdict].partition(":")[0]
    sign_words = _SIGN_WORDS.get(hypothesis[:2], ("increase", "decrease"))
    clauses = [
        f"{word} ({describe_regions(regions)})"
        for sign, word in zip((1, -1, 0), (*sign_words, "significant"), strict=True)
        if (regions := [region for region, value in parse_signs(signs).items() if value == sign])
    ]
    return "Not significant" if verdict == NOT_ESTABLISHED else ("; ".join(clauses) or "significant").capitalize()


def describe_effects(hypothesis: str, signs_by_moment: Mapping[str, str]) -> str:
    """Describe the moments for which `hypothesis` holds, as in "They raise skewness and kurtosis (upper quantiles)".

    The values of `signs_by_moment` are the verdicts' `signs`.
    """
    *phrases, null_phrase = _EFFECT_PHRASES[hypothesis[:2]]
    clauses = []
    for sign, phrase in zip((1, -1), phrases, strict=True):
        moments_by_regions: dict[str, list[str]] = {}
        for moment, signs in signs_by_moment.items():
            if regions := [region for region, value in parse_signs(signs).items() if value == sign]:
                moments_by_regions.setdefault(describe_regions(regions), []).append(moment)
        if objects := [f"{_list_moments(moments, 'and')} ({text})" for text, moments in moments_by_regions.items()]:
            clauses.append(f"{phrase} {format_list(objects, conjunction='and')}")
    # The test over all quantiles can reject although no region's does.
    if unsigned := [moment for moment, signs in signs_by_moment.items() if not signs]:
        clauses.append(f"significant for {_list_moments(unsigned, 'and')} (all quantiles jointly)")
    return ("; ".join(clauses) or f"{null_phrase} any moment").capitalize()


def _describe_density_finding(finding: pd.Series, leads: pd.DataFrame) -> str:
    text = DENSITY_VERDICT_PHRASES[finding["hypothesis"], finding["here"]]
    if finding["here"] != "does not hold":
        return text
    if leads["lead"].min() > 0:
        return f"{text}: it fails the specification tests in at least half of the subsamples"
    best_model = str(leads["model"].iloc[leads["lead"].argmin()])
    return f"{text}: the {FORECAST_MODEL_INLINE_LABELS.get(best_model, best_model)} density has a higher mean log score"


def _describe_regression_findings(hypothesis: str, findings: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """Yield the finding and the assessment of each group of moments, for one hypothesis."""
    is_null = findings["assessment"] == NOT_ESTABLISHED
    significant = findings[~is_null]
    assessments = [
        _describe_assessment(significant.loc[[label]]) if assessment == DEPENDS else assessment + mechanism
        for label, assessment, mechanism in significant[["assessment", "mechanism"]].itertuples()
    ]
    for _, group in significant.groupby(pd.Series(assessments, significant.index), sort=False):
        yield describe_effects(hypothesis, dict(group[["moment", "signs"]].to_numpy())), _describe_assessment(group)
    if is_null.any():
        phrase = _EFFECT_PHRASES[hypothesis[:2]][2].capitalize()
        yield (
            f"{phrase} {_list_moments(findings.loc[is_null, 'moment'], 'or')}",
            _describe_assessment(findings[is_null]),
        )


def _describe_assessment(findings: pd.DataFrame) -> str:
    """Describe the assessment that `findings`, all of one hypothesis, have in common."""
    finding = findings.iloc[0]
    failed = dict.fromkeys(filter(None, CHOICE_SEPARATOR.join(findings["failed_checks"]).split(CHOICE_SEPARATOR)))
    if finding["assessment"] == NOT_ESTABLISHED and finding["check_count"]:
        if not finding["moment"]:  # some checks do not affect the densities, so their number would overstate
            result = finding["check_result"] or "Verdict changes"
            return f"{result} with {_list_checks(failed)}" if failed else "Same verdict in every check"
        return _describe_significant_checks(findings) if failed else "Not significant in any check"
    if finding["assessment"] == DEPENDS:
        return _describe_sensitivity(finding)
    if finding["assessment"] == MECHANICAL:
        implied_count = 1 if finding["mechanism"] == "sticky strikes" else 0  # such a finding fails that control
        has_other_failures = len(failed) > implied_count or findings["fails_curve"].any()
        other_failures = "; fails other checks too" if has_other_failures else ""
        return f"Possibly mechanical ({_MECHANISM_PHRASES[finding['mechanism']]}){other_failures}"
    if finding["assessment"] != ROBUST:
        return "Not checked"
    is_shape_persistence = finding["hypothesis"] == "H7_own_lag" and (findings["moment"] != "vol").any()
    return _describe_robust_regions(findings) + (
        "; can be an artefact for higher moments" if is_shape_persistence else ""
    )


def _describe_sensitivity(finding: pd.Series) -> str:
    """Name or count the failed checks. "Combined choices" means that `finding` fails the specification curve."""
    causes = [describe_check(check) for check in finding["failed_checks"].split(CHOICE_SEPARATOR) if check]
    if len(causes) > 1:
        causes = [f"{len(causes)} of {finding['check_count']} choices"]
    return f"Sensitive to {' and to '.join([*causes, *(['combined choices'] if finding['fails_curve'] else [])])}"


def _describe_check_result(finding: pd.Series, variants: pd.DataFrame) -> str:
    """Return the result that all checks that contradict the null `finding` share, or "" if they differ.

    It is a verdict for H1 and H2, and a sign with its regions, as in "decrease (lower quantiles)", for a return.
    """
    hypothesis = finding["hypothesis"]
    tests = variants[(variants["hypothesis"] == hypothesis) & (variants["left_out"] == "")]
    if not finding["moment"]:
        verdicts = {*tests["verdict"], finding.get("first_half"), finding.get("second_half")} - {finding["here"]}
        results = {describe_verdict(hypothesis, str(verdict), "") for verdict in verdicts if pd.notna(verdict)}
    elif hypothesis.startswith(("H3", "H6")):
        rejected = tests[(tests["moment"] == finding["moment"]) & (tests["region"] != "all") & tests["holds"]]
        regions = [region for region in QUANTILE_SUBREGIONS if region in {*rejected["region"]}]
        results = {
            f"{'increase' if sign > 0 else 'decrease'} ({describe_regions(regions)})" for sign in rejected["sign"]
        }
    else:
        return ""
    return results.pop() if len(results) == 1 else ""


def _describe_significant_checks(findings: pd.DataFrame) -> str:
    """Count, for each moment, the checks in which the null results `findings` become significant."""
    total_text = f"of {findings['check_count'].iloc[0]} checks"
    counts = {
        moment: len(checks.split(CHOICE_SEPARATOR))
        for moment, checks in findings[["moment", "failed_checks"]].to_numpy()
        if checks
    }
    if len(findings) == 1:
        subject = f"Significant {findings['check_result'].iloc[0]}".strip()
        return f"{subject} in {sum(counts.values())} {total_text}"
    clauses = [f"{MOMENT_LABELS[moment].lower()} in {count}" for moment, count in counts.items()]
    return f"Significant for {format_list(clauses, conjunction='and')} {total_text}"


def _describe_robust_regions(findings: pd.DataFrame) -> str:
    """Name the regions in which no check fails any of `findings`, unless these are all of their regions."""
    robust_regions = [set(regions.split()) for regions in findings["robust_regions"]]
    if all(
        parse_signs(signs).keys() <= regions for signs, regions in zip(findings["signs"], robust_regions, strict=True)
    ):
        return "Robust"
    if common := [region for region in QUANTILE_SUBREGIONS if region in set.intersection(*robust_regions)]:
        return f"Robust in the {describe_regions(common)}"
    return "Robust, but the quantiles vary"


def _list_checks(labels: Iterable[str]) -> str:
    return format_list(list(map(describe_check, labels)), _MAX_LISTED_CHECKS, conjunction="and", unit="checks")


def _list_moments(moments: Iterable[str], conjunction: str) -> str:
    labels = [MOMENT_LABELS[moment].lower() for moment in moments]
    if len(labels) == len(MOMENT_LABELS):
        return "all three moments" if conjunction == "and" else "any moment"
    return format_list(labels, conjunction=conjunction)
