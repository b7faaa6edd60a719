"""Comparison of a run's results with the paper's published values."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from oilkernel.core.specification import MOMENT_COLUMNS, SAMPLE_END, SAMPLE_START, SIGNIFICANCE_LEVEL
from oilkernel.market.metadata import MarketMetadata
from oilkernel.regression.verdicts import summarize_verdicts_by_moment

_TEXTUAL_REJECTIONS = frozenset({"<0.001", "stationary"})
_OUTCOME_BY_REJECTION = frozendict(  # keyed by (the paper rejects, this run rejects)
    {(True, True): "repeated", (True, False): "not repeated", (False, True): "only here", (False, False): "neither"}
)
_AGREEMENT_BY_OUTCOME = {"repeated": True, "not repeated": False, "only here": False, "same": True, "different": False}
_PUBLISHED_SIGNS = frozendict(
    {(hypothesis, "vol"): 1 for hypothesis in ("H3_rise", "H3_drop", "H5_rise", "H5_drop")}
    | {("H4_asymmetry", "vol"): -1}
    | {("H7_own_lag", moment): 1 for moment in MOMENT_COLUMNS}
)
"""The signs that the paper's conclusions state. Our summary of it has none for the other tests."""
_PUBLISHED_COLUMNS = ["exhibit", "row", "column", "value"]

type _Estimate = tuple[str, str, str, float | str, float]
"""The exhibit, row and column as named in the published file; this run's value; and its Monte Carlo error."""


def is_replication(metadata: MarketMetadata) -> bool:
    """Return whether the quotes are of USO over the paper's sample period. Any other run is only a comparison."""
    months = metadata.first_day[:7], metadata.last_day[:7]
    return metadata.underlying == "USO" and months == (f"{SAMPLE_START:%Y-%m}", f"{SAMPLE_END:%Y-%m}")


def compare_with_published(
    published: pd.DataFrame,
    forecast_summary: pd.DataFrame,
    summary: pd.DataFrame,
    tests: pd.DataFrame,
    coefficients: pd.DataFrame,
    effects: pd.DataFrame,
    shapes: list[pd.DataFrame] | None = None,
) -> pd.DataFrame:
    """Return each published value that has a counterpart in these 30-day results, with the difference.

    `outcome` compares a test's two decisions at the 5% level, or the pricing kernel's two shapes. A rejection
    with the opposite sign is not repeated. Two failures to reject are uninformative, so `agrees` is NA for them.
    """
    first_subsample = forecast_summary[forecast_summary["start"] == 0]
    estimates = [
        *_iter_forecast_estimates(first_subsample),
        *_iter_moment_estimates(summary),
        *_iter_test_estimates(tests),
        *_iter_effect_estimates(coefficients, effects),
        *(
            (f"kernel_{shape['horizon'].iloc[0]}", "kernel", "shape", shape["shape"].iloc[0], np.nan)
            for shape in shapes or []
        ),
    ]
    estimate_by_key = {estimate[:3]: estimate[3:] for estimate in estimates}
    opposite_sign_keys = {
        ("contest_30", f"calibrated_vs_{row['model']}", "amisano_giacomini_p")
        for row in first_subsample.to_dict("records")
        if row["lead"] < 0
    } | {
        get_published_key(test)
        for test in tests.to_dict("records")
        if (key := (test["hypothesis"], test["moment"])) in _PUBLISHED_SIGNS and test["sign"] != _PUBLISHED_SIGNS[key]
    }
    entries = []
    for exhibit, row, column, text in published[_PUBLISHED_COLUMNS].to_numpy():
        if (exhibit, row, column) not in estimate_by_key:
            continue
        value, error = estimate_by_key[exhibit, row, column]
        published_value = float(pd.to_numeric(text, errors="coerce"))
        entry: dict[str, Any] = {"exhibit": exhibit, "row": row, "column": column, "published": text}
        if isinstance(value, str):
            entry |= {"ours_text": value, "outcome": "same" if value == text else "different"}
        else:
            entry |= {"ours": value, "difference": value - published_value, "monte_carlo_error": error}
            if "tests" in exhibit or column.endswith("_p") or column == "adf":
                paper_rejects = text in _TEXTUAL_REJECTIONS or published_value <= SIGNIFICANCE_LEVEL
                has_opposite_sign = paper_rejects and (exhibit, row, column) in opposite_sign_keys
                run_rejects = value <= SIGNIFICANCE_LEVEL and not has_opposite_sign
                entry["outcome"] = _OUTCOME_BY_REJECTION[paper_rejects, run_rejects]
        entries.append(entry)
    columns = ["exhibit", "row", "column", "published", "ours", "ours_text", "difference", "monte_carlo_error"]
    frame = pd.DataFrame(entries, columns=[*columns, "outcome"]).astype({"ours_text": "str", "outcome": "str"})
    return frame.assign(agrees=frame["outcome"].map(_AGREEMENT_BY_OUTCOME).astype("boolean"))


def derive_published_verdicts(published: pd.DataFrame) -> pd.DataFrame:
    """Return hypothesis, moment, verdict and signs: H1 and H2 as the paper concludes, and H3 to H7 from its tests."""
    tests = []
    for exhibit, row, column, value in published[_PUBLISHED_COLUMNS].to_numpy():
        if exhibit == "uniform_tests_30":
            tests.append((*row.split(":"), column, float(value) <= SIGNIFICANCE_LEVEL))
        elif exhibit == "tail_tests_30":
            direction, tail = column.split("_")
            tests.append((f"H5_{direction}", row, tail, float(value) <= SIGNIFICANCE_LEVEL))
    h1_and_h2 = pd.DataFrame({"hypothesis": ["H1", "H2"], "moment": "", "verdict": "holds", "signs": ""})
    decisions = pd.DataFrame(tests, columns=["hypothesis", "moment", "region", "holds"])
    decisions = decisions.assign(
        sign=[_PUBLISHED_SIGNS.get((str(test[0]), str(test[1])), 0) for test in tests], slope=np.nan
    )
    by_moment = summarize_verdicts_by_moment(decisions)[h1_and_h2.columns]
    return pd.concat([h1_and_h2, by_moment.sort_values("hypothesis", kind="stable")], ignore_index=True)


def _iter_forecast_estimates(standings: pd.DataFrame) -> Iterator[_Estimate]:
    for row in standings.to_dict("records"):
        model = row["model"]
        for column in ["mean_score", "sd_score", "jarque_bera_p", "berkowitz_lr1_p", "berkowitz_lr3_p"]:
            has_error = column == "mean_score" and row["simulation_error"] > 0
            yield "contest_30", model, column, row[column], row["simulation_error"] if has_error else np.nan
        yield "contest_30", f"calibrated_vs_{model}", "amisano_giacomini_p", row["amisano_giacomini_p"], np.nan
        if model == "calibrated":  # a user's model may have fewer forecasts
            yield "contest_30", "all", "forecasts", row["forecasts"], np.nan


def _iter_moment_estimates(summary: pd.DataFrame) -> Iterator[_Estimate]:
    for row in summary.to_dict("records"):
        for column in ["mean", "sd", "p10", "median", "p90", "adf"]:
            yield "moments_30", row["moment"], column, row["adf_p" if column == "adf" else column], np.nan


def _iter_test_estimates(tests: pd.DataFrame) -> Iterator[_Estimate]:
    for row in tests.to_dict("records"):
        p = row["p_value"]
        yield *get_published_key(row), p, np.sqrt(p * (1 - p) / row["replications"])


def get_published_key(test: dict[Any, Any]) -> tuple[str, str, str]:
    """Return the exhibit, row and column of a test's p-value in the published file."""
    hypothesis = test["hypothesis"]
    if hypothesis.startswith("H5"):
        return "tail_tests_30", test["moment"], f"{hypothesis.removeprefix('H5_')}_{test['region']}"
    return "uniform_tests_30", f"{hypothesis}:{test['moment']}", test["region"]


def _iter_effect_estimates(coefficients: pd.DataFrame, effects: pd.DataFrame) -> Iterator[_Estimate]:
    for row in coefficients.to_dict("records"):
        yield "coefficients_30", f"{row['moment']}:{row['term']}", f"{row['quantile']:.2f}", row["coef"], np.nan
    for row in effects.to_dict("records"):
        key = f"{row['moment']}:{row['term']}:{row['quantile']:.2f}"
        yield "effects_30", key, "percentage_points", row["effect"], np.nan
        yield "effects_30", row["term"].removesuffix("_0"), "one_sd_gross_return", row["one_sd_gross_return"], np.nan
