"""Decision rules that map the p-values of H3 to H7 to signed verdicts, and the agreement of two verdicts."""

from math import nan

lazy import numpy as np
lazy import pandas as pd

from oilkernel.core.specification import HYPOTHESIS_TERMS, QUANTILE_SUBREGIONS
from oilkernel.regression.options import InferenceOptions

NOT_ESTABLISHED = "not established"
SLOPE_COLUMNS = [f"slope_{region}" for region in QUANTILE_SUBREGIONS]
_SIGN_SYMBOLS = frozendict({1: "+", -1: "-", 0: "?"})


def apply_decision_rule(tests: pd.DataFrame, inference: InferenceOptions) -> pd.DataFrame:
    """Return `tests` with the decisive `p_value` of each test, and `holds`, whether it rejects the null.

    A tail test uses its corrected p-value. Holm's (1979) correction treats the tests of one hypothesis, over all
    moments and regions, as one family.
    """
    p_values = tests["corrected_p"].fillna(tests["p_value"])
    if inference.correction == "holm":
        p_values = p_values.groupby(tests["hypothesis"]).transform(apply_holm_correction)
    return tests.drop(columns="corrected_p").assign(p_value=p_values, holds=p_values <= inference.level)


def apply_holm_correction(p_values: pd.Series) -> pd.Series:
    """Return Holm's (1979) adjusted p-values of one family of tests."""
    # Not statsmodels' `multipletests`, which runs the garbage collector in every call.
    ascending = p_values.sort_values()
    return (ascending * np.arange(len(ascending), 0, -1)).cummax().clip(upper=1).reindex(p_values.index)


def summarize_verdicts_by_moment(decisions: pd.DataFrame) -> pd.DataFrame:
    """Return hypothesis, moment, verdict, signs and SLOPE_COLUMNS, for the regions where `decisions["holds"]` is true.

    `verdict` lists those regions, and `signs` gives each one's sign, as in "low -, high +". The other slopes are NaN.
    """
    rejections: dict[tuple[str, str], dict[str, tuple[int, float]]] = {}  # indexing a frame per group is slow
    columns = ["hypothesis", "moment", "region", "holds", "sign", "slope"]
    for hypothesis, moment, region, holds, sign, slope in decisions[columns].to_numpy():
        rejections.setdefault((hypothesis, moment), {}).update({region: (sign, slope)} if holds else {})
    rows = []
    for key, tests in rejections.items():
        signs = ", ".join(f"{name} {_SIGN_SYMBOLS[tests[name][0]]}" for name in QUANTILE_SUBREGIONS if name in tests)
        slopes = (tests[name][1] if name in tests else nan for name in QUANTILE_SUBREGIONS)
        rows.append((*key, _format_verdict(list(tests)), signs, *slopes))
    return pd.DataFrame(rows, columns=["hypothesis", "moment", "verdict", "signs", *SLOPE_COLUMNS])


def classify_effects(verdicts: pd.DataFrame, location_dispersion: pd.DataFrame, level: float) -> pd.DataFrame:
    """Return `verdicts` with `effect`: which of the return's location and dispersion effects are significant.

    It is "location", "dispersion" or "both"; or empty if neither is, or if the verdict does not hold.
    """
    significant = location_dispersion[location_dispersion["p_value"] <= level].groupby(["moment", "term"])["effect"]
    effects = {key: names.item() if len(names) == 1 else "both" for key, names in significant}
    return verdicts.assign(
        effect=[
            effects.get((moment, HYPOTHESIS_TERMS[hypothesis]), "") if signs else ""
            for hypothesis, moment, signs in verdicts[["hypothesis", "moment", "signs"]].to_numpy()
        ]
    )


def format_signed_verdict(verdict: str, signs: str) -> str:
    """Return a verdict with its signs, as in "holds: mid, high (+)" or "holds: low -, high +"."""
    distinct_signs = set(parse_signs(signs).values())
    if len(distinct_signs) == 1:
        return f"{verdict} ({_SIGN_SYMBOLS[distinct_signs.pop()]})"
    return f"holds: {signs}" if signs else verdict


def parse_signs(signs: str) -> dict[str, int]:
    """Return the sign in each region of a verdict's `signs`: 1, -1, or 0 if it is unknown."""
    values = {symbol: sign for sign, symbol in _SIGN_SYMBOLS.items()}
    return {region: values[symbol] for region, symbol in (part.split() for part in signs.split(", ") if part)}


def signs_agree(first: str, second: str) -> bool:
    """Return whether two verdicts share a region and have opposite signs in none, or whether neither holds."""
    first_signs, second_signs = parse_signs(first), parse_signs(second)
    products = [first_signs[region] * second_signs[region] for region in first_signs.keys() & second_signs.keys()]
    return min(products) >= 0 if products else not (first_signs or second_signs)


def _format_verdict(regions: list[str]) -> str:
    if "all" in regions:
        return "holds throughout"
    return f"holds: {', '.join(regions)}" if regions else NOT_ESTABLISHED
