"""Verdicts on the paper's hypotheses and conclusions, from the test results."""

import pandas as pd

from oilkernel.core.specification import QUANTILE_REGIONS
from oilkernel.forecasting.ranking import evaluate_h1
from oilkernel.regression.options import InferenceOptions
from oilkernel.regression.verdicts import NOT_ESTABLISHED, apply_decision_rule, summarize_verdicts_by_moment

_DECISION_COLUMNS = ["hypothesis", "moment", "region", "p_value", "replications", "share", "holds", "verdict"]
_REGRESSION_COLUMNS = ["first_day", "last_day", "rows", "sign", "slope"]


def evaluate_hypotheses(
    forecasts: pd.DataFrame, shape: pd.DataFrame, tests: pd.DataFrame, inference: InferenceOptions
) -> pd.DataFrame:
    """Return the findings: one row for H1, one for H2, and one for each test of H3 to H7, with its decisive p-value.

    `share` is `H1Verdict.share`. The rows of H3 to H7 include the sample period, row count, sign and slope.
    """
    h1, monotonicity = evaluate_h1(forecasts, inference.level), shape.iloc[0]
    h1_row = {"p_value": h1.p_value, "share": h1.share, "holds": h1.holds, "verdict": h1.verdict}
    h2_verdict = get_h2_verdict(monotonicity["p_value"], inference.level)
    h2_row = {**monotonicity[["p_value", "replications"]], "holds": h2_verdict == "holds", "verdict": h2_verdict}
    density_rows = pd.DataFrame([h1_row, h2_row]).assign(hypothesis=["H1", "H2"], moment="", region="")
    regression_rows = apply_decision_rule(tests, inference)
    regression_rows["verdict"] = regression_rows["holds"].map({True: "holds", False: NOT_ESTABLISHED})
    return pd.concat([density_rows, regression_rows], ignore_index=True)[[*_DECISION_COLUMNS, *_REGRESSION_COLUMNS]]


def get_h2_verdict(p_value: float, level: float) -> str:
    """Return the verdict on H2. The test has low power, so a failure to reject monotonicity is inconclusive."""
    return "holds" if p_value <= level else "inconclusive"


def summarize_verdicts(findings: pd.DataFrame) -> pd.DataFrame:
    """Return the columns of `summarize_verdicts_by_moment`. The moment and the signs of H1 and H2 are empty."""
    has_moment = findings["moment"] != ""
    by_moment = summarize_verdicts_by_moment(findings[has_moment])
    density_rows = findings.loc[~has_moment, ["hypothesis", "moment", "verdict"]].assign(signs="")
    return pd.concat([density_rows, by_moment], ignore_index=True)


def evaluate_conclusions(findings: pd.DataFrame, coefficients: pd.DataFrame) -> pd.DataFrame:
    """Return whether the sample supports each of the paper's four conclusions. A rejection needs the expected sign."""
    volatility = coefficients[coefficients["moment"] == "vol"].pivot(index="quantile", columns="term", values="coef")
    rise, drop = volatility["rise_0"], -volatility["drop_0"]
    rejections = findings[findings["holds"]]

    def find_supporting_regions(hypothesis: str, effect: pd.Series) -> set[str]:
        """Return the regions where `hypothesis` holds for volatility and `effect` is positive at every quantile."""
        regions = rejections.loc[(rejections["hypothesis"] == hypothesis) & (rejections["moment"] == "vol"), "region"]
        return {region for region in regions if (effect.loc[slice(*QUANTILE_REGIONS[region])] > 0).all()}

    asymmetric_regions = find_supporting_regions("H4_asymmetry", drop - rise.abs())
    supported = {
        "inverse_leverage": find_supporting_regions("H3_rise", rise),
        "leverage": find_supporting_regions("H3_drop", drop) & asymmetric_regions,
        "heterogeneity": "high" in find_supporting_regions("H5_rise", rise) & find_supporting_regions("H5_drop", drop),
        "behavioural": set(rejections["hypothesis"]) & {"H6_lagged_drop", "H6_lagged_rise"} == {"H6_lagged_drop"},
    }
    return pd.DataFrame({"story": list(supported), "supported": list(map(bool, supported.values()))})
