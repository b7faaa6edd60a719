"""Phrases for the report's text whose logic is too complex for a template."""

from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import Any

import pandas as pd

from oilkernel.core.formatting import format_list
from oilkernel.core.specification import (
    HYPOTHESIS_TERMS,
    MOMENT_LABELS,
    QUANTILE_REGIONS,
    QUANTILE_SUBREGIONS,
    STICKY_MOMENTS,
)
from oilkernel.density.calibrations.registry import CALIBRATIONS
from oilkernel.exhibits.labels import describe_check, get_calibration_label, get_dataset_label
from oilkernel.exhibits.latex import SafeLatex, escape_latex
from oilkernel.exhibits.report.cells import TableView
from oilkernel.market.metadata import MarketMetadata
from oilkernel.regression.terms import STICKY_LABELS, Term
from oilkernel.regression.verdicts import NOT_ESTABLISHED
from oilkernel.simulation.dynamics import CRASH_PEAK, CRASH_START
from oilkernel.studies.assessment import CHOICE_SEPARATOR, MECHANICAL, ROBUST, fails_specification_curve

type TableViews = Mapping[str, TableView]
"""Every table by name, and those of one horizon also without their suffix."""

REGION_PHRASES = frozendict(low="lower", mid="middle", high="upper")
FINDING_PHRASES = frozendict(
    H1="the superior accuracy of the calibrated density",
    H2="the non-monotonicity of the pricing kernel",
    H3="the response of {moments} to {signs} returns",
    H4="the asymmetric response of {moments}",
    H5="the stronger outer-quantile response of {moments} to {signs} returns",
    H6="the response of {moments} to lagged {signs} returns",
    H7="the persistence of {moments}",
)
CONCLUSION_PHRASES = frozendict(
    inverse_leverage="that positive returns raise volatility (H3)",
    leverage="that negative returns raise volatility more than positive returns do (H4)",
    heterogeneity="that the slopes of volatility on returns of both signs are larger in its upper quantiles (H5)",
    behavioural="that only negative returns affect the next day's moments (H6)",
)
CALIBRATION_LABELS = frozendict({name: get_calibration_label(name).lower().replace(" ", "-") for name in CALIBRATIONS})
"""As written before the noun "calibration"."""
CALIBRATION_TEST_PHRASES = frozendict(
    jarque_bera_p="the normality test",
    berkowitz_lr1_p="the independence test (LR1)",
    berkowitz_lr3_p="the joint test (LR3)",
)
FUTURES_NAMES = frozendict(CL="WTI crude-oil futures (CL)")
"""By the exchange's symbol, which can also be the ticker of an unrelated stock."""
MONTH_NAMES = "January February March April May June July August September October November December".split()  # noqa: SIM905
"""In English whatever the locale, unlike those of `strftime`."""


def format_latex_list(items: Iterable[object], conjunction: str = "and") -> SafeLatex:
    """Escape `items` and join them as "a, b and c"."""
    return SafeLatex(format_list(map(escape_latex, items), conjunction=conjunction))


def format_date(iso_date: str) -> str:
    """Convert "2020-04-21" to "21 April 2020", and "2020-04" to "April 2020"."""
    year, month, *day = map(int, iso_date.split("-"))
    return " ".join(map(str, [*day, MONTH_NAMES[month - 1], year]))


def describe_asset(explicit_name: str | None, about: MarketMetadata | None, simulated: bool) -> str:
    """Name the underlying asset, as in "options on GLD"; "" if neither the setting `name` nor a ticker does."""
    label = get_dataset_label(explicit_name, "", about, simulated)
    if label and explicit_name is None and about and about.kind == "futures" and not simulated:
        return FUTURES_NAMES.get(label, f"{label} futures")
    return label


def describe_simulated_crash(about: MarketMetadata) -> str:
    """Return the period of the simulated market's crash, as "from ... to ..."; "" if it is outside the sample."""
    start, peak = str(CRASH_START), str(CRASH_PEAK)
    is_in_sample = about.first_day <= peak and start <= about.last_day
    return f"from {format_date(start)} to {format_date(peak)}" if is_in_sample else ""


def select_control_terms(terms: Iterable[str]) -> list[str]:
    """Return the distinct control variables among a regression's `terms`, as they are named in prose."""
    names = [name for name in dict.fromkeys(map(str, terms)) if Term.from_name(name).is_control]
    return [STICKY_LABELS[name].lower() if name in STICKY_LABELS else name for name in names]


def find_significant_regions(tables: TableViews, hypothesis: str, moment: str) -> list[str]:
    """Return the quantile regions in which `hypothesis` holds for `moment`."""
    verdict = tables["verdicts"].get_row(hypothesis=hypothesis, moment=moment)["verdict"]
    return [region for region in QUANTILE_SUBREGIONS if verdict == "holds throughout" or region in verdict]


def find_significant_moments(tables: TableViews, hypothesis: str) -> list[str]:
    """Return the labels of the moments for which `hypothesis` holds in some region."""
    return get_moment_labels(moment for moment in MOMENT_LABELS if find_significant_regions(tables, hypothesis, moment))


def partition_horizons(tables: TableViews, horizons: list[int], hypothesis: str) -> tuple[list[int], list[int]]:
    """Split `horizons` into those at which `hypothesis` (H1 or H2) holds and the others."""
    verdicts = {
        horizon: tables[f"verdicts_{horizon}"].get_row(hypothesis=hypothesis)["verdict"] for horizon in horizons
    }
    supporting = [horizon for horizon in horizons if verdicts[horizon] == "holds"]
    return supporting, [horizon for horizon in horizons if horizon not in supporting]


def describe_response(tables: TableViews, hypothesis: str, moment: str) -> str:
    """Describe a return's effect, as in "raises volatility in its upper quantiles"; "" if none is significant."""
    regions_by_verb = _group_regions_by_direction(tables, hypothesis, moment)
    nouns = [MOMENT_LABELS[moment].lower(), "it"]
    return " but ".join(
        f"{verb} {noun} in its {format_latex_list(REGION_PHRASES[region] for region in regions)} quantiles"
        for (verb, regions), noun in zip(regions_by_verb.items(), nouns, strict=False)
    )


def describe_shape_effects(rows: Iterable[Mapping[str, Any]]) -> str:
    """Describe rows of location_dispersion, as in "a shift in skewness"."""
    effects = [(row["effect"], row["moment"]) for row in rows]
    return " and ".join(
        f"{phrase} {format_latex_list(moments)}"
        for name, phrase in [("location", "a shift in"), ("dispersion", "a change in the dispersion of")]
        if (moments := get_moment_labels(moment for effect, moment in effects if effect == name))
    )


def describe_median_responses(rows: list[Mapping[str, Any]]) -> str:
    """Describe rows of impulse_responses, as in "a negative return significantly raises median skewness"."""
    effects_by_sign: dict[str, list[str]] = {}
    for row in rows:
        effect = f"{'raises' if row['response'] > 0 else 'lowers'} median {MOMENT_LABELS[row['moment']].lower()}"
        effects_by_sign.setdefault("negative" if row["shock"] == "drop" else "positive", []).append(effect)
    return ", and ".join(
        f"a {sign} return significantly {format_latex_list(effects)}" for sign, effects in effects_by_sign.items()
    )


def find_dominant_return(tables: TableViews, moment: str) -> str:
    """Return the regressor with the larger effect where H4 holds: "drop", "rise", "either" if that varies, or ""."""
    dominant = {
        max(["rise", "drop"], key=lambda series: abs(_compute_mean_slope(tables, moment, f"{series}_0", region)))
        for region in find_significant_regions(tables, "H4_asymmetry", moment)
    }
    return "either" if len(dominant) > 1 else "".join(dominant)


def describe_findings(rows: Iterable[Mapping[str, Any]]) -> SafeLatex:
    """Describe rows of summary_of_findings, as in "the response of kurtosis to positive returns (H3)".

    The two signs of the return share a phrase if they concern the same moments.
    """
    moments_by_hypothesis: dict[str, list[object]] = {}
    for row in rows:
        moments_by_hypothesis.setdefault(row["hypothesis"], []).append(row["moment"])
    signs_by_finding: dict[tuple[str, str], list[str]] = {}
    for hypothesis, moments in moments_by_hypothesis.items():
        finding = hypothesis[:2], format_latex_list(get_moment_labels(moments))
        signs_by_finding.setdefault(finding, []).append("negative" if "drop" in hypothesis else "positive")
    return format_latex_list(
        f"{FINDING_PHRASES[number].format(moments=moment_labels, signs=format_latex_list(signs))} ({number})"
        for (number, moment_labels), signs in signs_by_finding.items()
    )


def list_failed_checks(row: Mapping[str, Any]) -> SafeLatex:
    """List the `failed_checks` of a row of summary_of_findings, as noun phrases that can follow "with"."""
    return format_latex_list(map(describe_check, row["failed_checks"].split(CHOICE_SEPARATOR)))


def describe_changed_null_results(rows: Iterable[Mapping[str, Any]]) -> list[SafeLatex]:
    """Return a sentence for each insignificant row of summary_of_findings, naming its `failed_checks`."""
    sentences = [f"{describe_findings([row])} is significant with {list_failed_checks(row)}." for row in rows]
    return [SafeLatex(sentence[0].upper() + sentence[1:]) for sentence in sentences]


def describe_failed_checks(rows: Iterable[Mapping[str, Any]], curve_rows: list[dict[str, Any]]) -> list[SafeLatex]:
    """Return a sentence for each distinct set of failures among non-robust rows of summary_of_findings.

    `curve_rows` are those of specification_summary. A finding without a failed check fails only the curve.
    """
    curve_summary = pd.DataFrame(curve_rows) if curve_rows else None
    rows_by_outcome: dict[str, list[Mapping[str, Any]]] = {}
    for row in rows:
        # An empty `signs` is read from the CSV file as NaN.
        fails_curve = isinstance(row["signs"], str) and fails_specification_curve(row, curve_summary)
        if not row["failed_count"]:
            outcome = "passes every check, but not the specification curve"
        elif row["failed_count"] == 1:
            outcome = f"fails {'in the specification curve and ' if fails_curve else ''}with {list_failed_checks(row)}"
        else:
            curve = "the specification curve and " if fails_curve else ""
            outcome = f"fails {curve}each of these checks: {list_failed_checks(row)}"
        rows_by_outcome.setdefault(outcome, []).append(row)
    return [
        SafeLatex(f"The evidence for {describe_findings(findings)} {outcome}.")
        for outcome, findings in rows_by_outcome.items()
    ]


def select_shape_responses(tables: TableViews) -> list[dict[str, Any]]:
    """Return the rows of summary_of_findings in which skewness or kurtosis responds significantly to returns."""
    return [
        row
        for row in tables["summary_of_findings"].select_rows()
        if row["moment"] in STICKY_MOMENTS
        and row["hypothesis"] != "H7_own_lag"
        and row["assessment"] != NOT_ESTABLISHED
    ]


def describe_shape_assessments(rows: Iterable[Mapping[str, Any]]) -> str:
    """Return a clause on the reliability of the responses from `select_shape_responses`."""
    assessments = {row["assessment"] for row in rows}
    if assessments == {ROBUST}:
        return "which are robust"
    if MECHANICAL in assessments:
        quantifier = "these" if assessments == {MECHANICAL} else "some"
        return f"but {quantifier} may be mechanical effects of how options are quoted or fitted"
    return f"but {'only some' if ROBUST in assessments else 'none'} of these can be shown to be robust"


def describe_conclusions(tables: TableViews, supported: bool) -> list[str]:
    """Return a that-clause for each conclusion of the original study that is, or is not, `supported`."""
    return [CONCLUSION_PHRASES[row["story"]] for row in tables["stories"].select_rows(supported=supported)]


def describe_failed_tests(p_values: Mapping[str, Any], level: float) -> list[str]:
    """Name the calibration tests that reject at `level`."""
    return [phrase for column, phrase in CALIBRATION_TEST_PHRASES.items() if p_values[column] <= level]


def find_stationary_moments(tables: TableViews, measure: str, level: float) -> list[str]:
    """Return the labels of the moments under `measure` for which a unit root is rejected at `level`."""
    suffix = "_q" if measure == "risk_neutral" else ""
    p_values = {moment: tables["moments"].get_row(moment=moment + suffix)["adf_p"] for moment in MOMENT_LABELS}
    return get_moment_labels(moment for moment, p_value in p_values.items() if p_value <= level)


def find_moments_with_break(tables: TableViews, level: float) -> list[str]:
    """Return the labels of the moments with a coefficient that differs between the two periods at `level`."""
    moments = {row["moment"] for row in tables["period_tests"].select_rows(region="all") if row["p_value"] <= level}
    return get_moment_labels(moments)


def get_moment_labels(moments: Iterable[object]) -> list[str]:
    """Return the names of `moments`, as written in the middle of a sentence."""
    selected = set(moments)
    return [label.lower() for moment, label in MOMENT_LABELS.items() if moment in selected]


def _group_regions_by_direction(tables: TableViews, hypothesis: str, moment: str) -> dict[str, list[str]]:
    """Group the significant regions under "raises" and "lowers", omitting an empty group."""
    sign = -1 if "drop" in hypothesis else 1  # the negative-return regressor keeps its sign
    term, regions = str(HYPOTHESIS_TERMS[hypothesis]), find_significant_regions(tables, hypothesis, moment)
    raised = [region for region in regions if sign * _compute_mean_slope(tables, moment, term, region) > 0]
    lowered = [region for region in regions if region not in raised]
    return {verb: group for verb, group in [("raises", raised), ("lowers", lowered)] if group}


def _compute_mean_slope(tables: TableViews, moment: str, term: str, region: str) -> float:
    low, high = QUANTILE_REGIONS[region]
    rows = tables["coefficients"].select_rows(moment=moment, term=term)
    return fmean(row["coef"] for row in rows if low <= row["quantile"] <= high)
