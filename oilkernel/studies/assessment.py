"""One assessment of each finding: robust, dependent on named choices, or accounted for by a mechanism."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from scipy.special import ndtri

from oilkernel.core.specification import HYPOTHESIS_TERMS, STICKY_MOMENTS
from oilkernel.regression.verdicts import NOT_ESTABLISHED, parse_signs
from oilkernel.studies.options import RobustnessOptions
from oilkernel.studies.robustness import NOT_TESTED, compare_variant_verdicts
from oilkernel.studies.specification_curve.inference import MIN_ROBUST_SHARE

ROBUST, DEPENDS, MECHANICAL = "robust", "depends", "mechanical"
CHOICE_SEPARATOR = "; "
STICKY_VARIANT = "sticky_strike"


def assess_findings(
    summary: pd.DataFrame,
    variants: pd.DataFrame,
    robustness: RobustnessOptions,
    level: float,
    curve_summary: pd.DataFrame | None = None,
    stickiness: pd.DataFrame | None = None,
    null_comparison: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Return `summary`, from `summarize_robustness`, with the columns `assessment`, `mechanism` and `choices`.

    A finding about skewness or kurtosis is mechanical if it is not robust to the sticky-strike control and the
    stickiness ratio is significantly positive, or if the null panels reproduce its slopes. Both mechanisms hold
    at-the-money volatility fixed. Otherwise a finding depends on `choices`: the specification curve's main axis, unless
    the curve is robust; each variant that disagrees; and, for H1 and H2, the half of the sample. Without any, it is
    robust.
    """
    agreement = compare_variant_verdicts(variants, robustness)
    labels = {name: variant.label for name, variant in robustness.get_selected_variants().items()}
    is_sticky = stickiness is not None and _is_ratio_positive(stickiness, level)
    rows = []
    for finding in summary.to_dict("records"):
        agrees = agreement.loc[[(finding["hypothesis"], finding["moment"])]].iloc[0].dropna()
        halves = [finding[half] for half in ("first_half", "second_half") if pd.notna(finding.get(half))]
        effects = _select_effects(finding, curve_summary)
        null_effects = _select_effects(finding, null_comparison)
        choices = [*_list_curve_choices(effects), *(labels[str(name)] for name, same in agrees.items() if not same)]
        choices += ["Half of the sample"] if set(halves) - {finding["here"]} else []
        choices = list(dict.fromkeys(choices))  # an axis can have the label of a variant
        if not finding["here"].startswith("holds"):
            rows.append((NOT_ESTABLISHED, "", ""))
        elif is_sticky and finding["moment"] in STICKY_MOMENTS and not agrees.get(STICKY_VARIANT, True):
            rows.append((MECHANICAL, "sticky strikes", CHOICE_SEPARATOR.join(choices)))
        elif null_effects and all(_is_reproduced_by_null_panels(effect, level) for effect in null_effects):
            rows.append((MECHANICAL, "estimation artefacts", CHOICE_SEPARATOR.join(choices)))
        elif choices:
            rows.append((DEPENDS, "", CHOICE_SEPARATOR.join(choices)))
        else:
            rows.append((ROBUST if len(agrees) or halves or effects else NOT_TESTED, "", ""))
    return summary.join(pd.DataFrame(rows, summary.index, ["assessment", "mechanism", "choices"]))


def fails_specification_curve(finding: Mapping[Any, Any], curve_summary: pd.DataFrame | None) -> bool:
    """Return whether the curve covers `finding` and does not support it.

    `choices` cannot tell, because an axis of the curve can have the label of a variant.
    """
    return bool(_list_curve_choices(_select_effects(finding, curve_summary)))


def mark_identified_moments(summary: pd.DataFrame, coverage: pd.DataFrame) -> pd.DataFrame:
    """Add the column `identified`, which is false for the moments that `summarize_strike_coverage` rejects."""
    return summary.assign(identified=~summary["moment"].isin(coverage.loc[~coverage["identified"], "moment"]))


def _is_ratio_positive(stickiness: pd.DataFrame, level: float) -> bool:
    """Return whether the stickiness ratio of skewness is significantly positive at `level`.

    The control is correlated with the return, so it can remove a finding even if strikes are not sticky.
    """
    skewness = stickiness.set_index("moment").loc["skew"]
    return bool(skewness["ratio"] > ndtri(1 - level / 2) * skewness["se"])


def _select_effects(finding: Mapping[Any, Any], effects: pd.DataFrame | None) -> list[dict[Any, Any]]:
    """Return the rows of `effects` that would produce `finding`, each with the `required_sign`.

    A slope in the middle region is a location effect, and H5 a dispersion effect. Any other tail slope can be either.
    """
    if effects is None:
        return []
    term, signs = HYPOTHESIS_TERMS[finding["hypothesis"]], parse_signs(finding["signs"])
    if "mid" in signs:
        required = [("location", signs["mid"])]
    else:
        required = [("dispersion", sign if region == "high" else -sign) for region, sign in signs.items()]
        required += [] if finding["hypothesis"].startswith("H5") else [("location", sign) for sign in signs.values()]
    rows = effects[(effects["moment"] == finding["moment"]) & (effects["term"] == term)]
    return [
        row | {"required_sign": sign}
        for effect, sign in required
        for row in rows[rows["effect"] == effect].to_dict("records")
    ]


def _is_reproduced_by_null_panels(effect: Mapping[Any, Any], level: float) -> bool:
    """Return whether the slope is typical of the shifted panels or, for H7, the constant panel's is as large."""
    if pd.isna(effect["p_value"]):
        return bool(effect["required_sign"] * (effect["constant_slope"] - effect["slope"]) >= 0)
    return bool(effect["p_value"] > max(level, 2 / (effect["panels"] + 1)))  # the smallest attainable p-value


def _list_curve_choices(effects: list[dict[Any, Any]]) -> list[str]:
    shares = [effect["positive_share" if effect["required_sign"] > 0 else "negative_share"] for effect in effects]
    if not effects or max(shares) >= MIN_ROBUST_SHARE:
        return []
    return [effects[shares.index(max(shares))]["axis_label"] if max(shares) else "Simultaneous inference"]
