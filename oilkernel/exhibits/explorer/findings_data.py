"""The page's data for the findings view: coefficients, tests and verdicts under each specification."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from oilkernel.core.specification import HYPOTHESIS_TERMS, MAIN_HORIZON, MOMENT_LABELS
from oilkernel.exhibits.explorer.daily_data import PageData
from oilkernel.exhibits.labels import (
    REGION_LABELS,
    RETURN_LABELS,
    TEST_LABELS,
    format_hypothesis_label,
    get_choice_label,
    get_level_label,
    get_term_label,
)
from oilkernel.exhibits.latex import format_p_value
from oilkernel.exhibits.topics.findings import describe_verdict
from oilkernel.regression.terms import Term
from oilkernel.studies.findings import summarize_verdicts
from oilkernel.studies.options import RobustnessOptions
from oilkernel.studies.published import derive_published_verdicts, get_published_key
from oilkernel.studies.robustness import compare_variant_findings, compare_variant_verdicts
from oilkernel.studies.specification_curve.inference import EFFECT_KEYS, MIN_ROBUST_SHARE, list_axes
from oilkernel.studies.specification_curve.options import get_axis_label

MAIN_LABEL = "Main specification"
_KEY_COLUMNS = ["hypothesis", "moment"]


@dataclass(frozen=True)
class RegressionResults:
    """The results of one specification at one horizon."""

    coefficients: pd.DataFrame
    tests: pd.DataFrame
    findings: pd.DataFrame


def encode_findings(
    specifications: Mapping[str, RegressionResults],
    robustness: RobustnessOptions,
    published: pd.DataFrame | None,
    horizon: int,
) -> PageData:
    """Return the results of `specifications`, of which "main" is the first, and any `published` ones at their "
    "horizon."""
    labels = {name: get_choice_label(variant.label) for name, variant in robustness.get_selected_variants().items()}
    variants = compare_variant_findings({name: results.findings for name, results in specifications.items()})
    agreement = compare_variant_verdicts(variants, robustness).assign(main=True)
    published_values: dict[Any, str] = {}
    published_verdicts = {}
    if published is not None and horizon == MAIN_HORIZON:
        published_values = published.set_index(["exhibit", "row", "column"])["value"].to_dict()
        published_verdicts = _format_verdicts(derive_published_verdicts(published))
    encoded = {}
    for name, results in specifications.items():
        verdicts = _format_verdicts(summarize_verdicts(results.findings))
        encoded[name] = {
            "label": labels.get(name, MAIN_LABEL),
            "curves": _encode_curves(results.coefficients),
            "tests": _encode_tests(results, published_values),
            "verdicts": [verdicts[key] for key in agreement.index],
            "agrees": [None if pd.isna(agrees) else bool(agrees) for agrees in agreement[name]],
        }
    return {
        "specifications": encoded,
        "quantiles": specifications["main"].coefficients["quantile"].unique().tolist(),
        "claims": [
            {
                "label": format_hypothesis_label(hypothesis),
                "moment": MOMENT_LABELS.get(moment, ""),
                "paper": published_verdicts.get((hypothesis, moment)),
            }
            for hypothesis, moment in agreement.index
        ],
        "publishedCoefficients": [
            {"key": row, "quantile": float(column), "value": float(value)}
            for (exhibit, row, column), value in published_values.items()
            if exhibit.startswith("coefficients")
        ],
    }


def encode_specification_curve(estimates: pd.DataFrame, summary: pd.DataFrame) -> PageData | None:
    """Return each effect's t-ratios over the specifications, or None if the curve was not estimated."""
    if estimates.empty:
        return None
    axes, t_ratios = list_axes(estimates), estimates.set_index([*EFFECT_KEYS, "specification"])["t"].sort_index()
    return {
        "axes": [
            {
                "label": get_choice_label(get_axis_label(axis)),
                "levels": [(level, get_level_label(level)) for level in estimates[axis].unique()],
            }
            for axis in axes
        ],
        "levels": estimates.groupby("specification")[axes].first().to_numpy().tolist(),
        "robustPercent": round(100 * MIN_ROBUST_SHARE),
        "effects": [
            {
                "key": f"{moment}.{term}.{effect}",
                "label": f"{MOMENT_LABELS[moment]}, {effect}: {get_term_label(term).lower()}",
                "t": t_ratios.loc[moment, term, effect].round(3).tolist(),
                "criticalValue": round(critical_value, 3),
                "isRobust": bool(is_robust),
            }
            for moment, term, effect, critical_value, is_robust in summary[
                [*EFFECT_KEYS, "critical_value", "robust"]
            ].to_numpy()
        ],
    }


def _format_verdicts(verdicts: pd.DataFrame) -> dict[tuple[str, str], str]:
    rows = verdicts[[*_KEY_COLUMNS, "verdict", "signs"]].fillna("").to_numpy()
    return {
        (hypothesis, moment): describe_verdict(hypothesis, verdict, signs)
        for hypothesis, moment, verdict, signs in rows
    }


def _encode_curves(coefficients: pd.DataFrame) -> PageData:
    """Return the curves by moment, as lists, because JavaScript reorders an object's numeric keys."""
    curves: dict[str, dict[str, Any]] = {}
    for moment, term, coefficient, se in coefficients[["moment", "term", "coef", "se"]].to_numpy():
        if term not in curves.setdefault(moment, {}):
            parsed = Term.from_name(term)
            series = parsed.series if parsed.series in RETURN_LABELS and not parsed.is_control else "other"
            curves[moment][term] = {"term": term, "label": get_term_label(term), "series": series, "coef": [], "se": []}
        curves[moment][term]["coef"].append(round(coefficient, 5))
        curves[moment][term]["se"].append(round(se, 5))
    return {moment: list(terms.values()) for moment, terms in curves.items()}


def _encode_tests(results: RegressionResults, published_values: Mapping[Any, str]) -> list[PageData]:
    keys = [*_KEY_COLUMNS, "region"]
    decisions = results.findings[[*keys, "p_value", "holds"]].rename(columns={"p_value": "decisive_p"})
    tests = results.tests[[*keys, "p_value"]].merge(decisions, on=keys)
    return [
        {
            "label": format_hypothesis_label(test["hypothesis"], TEST_LABELS),
            "moment": test["moment"],
            "terms": [term] if (term := HYPOTHESIS_TERMS[test["hypothesis"]]) else ["rise_0", "drop_0"],
            "region": REGION_LABELS[test["region"]],
            "pValue": _format_optional_p_value(test["p_value"]),
            "decisivePValue": _format_optional_p_value(test["decisive_p"]),
            "rejects": test["holds"],
            "paper": _format_optional_p_value(published_values.get(get_published_key(test))),
        }
        for test in tests.to_dict("records")
    ]


def _format_optional_p_value(p_value: float | str | None) -> str | None:
    return None if p_value is None or pd.isna(p_value) else format_p_value(float(p_value))
