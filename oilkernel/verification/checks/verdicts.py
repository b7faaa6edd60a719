"""Recomputes the verdicts on H2 to H7 from the stored p-values, in the main run and in every variant."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from oilkernel.core.errors import ShortSampleError
from oilkernel.core.specification import HYPOTHESIS_TERMS
from oilkernel.runs.migrations import is_legacy_findings, is_unsigned_result
from oilkernel.verification.context import CheckSkippedError, VerificationContext, raise_on_problems

type _TestKey = tuple[str, str, str]
"""A hypothesis, a moment and a quantile region."""


def check_verdicts(context: VerificationContext) -> str:
    """Check that each stored verdict and its p-value follow from the p-values of the tests."""
    findings_by_path = dict(_load_findings(context))
    if not findings_by_path:
        raise CheckSkippedError("the results directory has no verdicts")
    problems, verdict_count = [], 0
    for path, findings in findings_by_path.items():
        if is_legacy_findings(findings.columns):
            raise CheckSkippedError("an earlier release computed the verdicts, with other decision rules")
        level = context.get_job_settings(path).inference.level
        rows = findings.set_index(["hypothesis", "moment", "region"]).to_dict("index")
        for key, p_value in _compute_decision_p_values(context, path):
            verdict_count += 1
            row, is_significant = rows[key], p_value <= level
            is_consistent = is_significant == row["holds"] == (row["verdict"] == "holds")
            if abs(row["p_value"] - p_value) > 1e-12 or not is_consistent:
                name = " ".join(key).strip()
                problems.append(f"{name} has p = {p_value:.4g}; {path} has {row['p_value']:.4g}, '{row['verdict']}'")
        if not is_unsigned_result(findings.columns):
            problems += _compare_slopes(context, path, findings)
    raise_on_problems(problems)
    return f"{verdict_count:,} verdicts in {len(findings_by_path)} files follow from the tests' p-values"


def check_assessments(context: VerificationContext) -> str:
    """Check the summary's signs, its agreement with the paper and its assessments against the variants' findings."""
    summary, variants = (context.load_output(f"data/{name}.parquet") for name in ("survival", "variants"))
    if is_unsigned_result(variants.columns):
        raise CheckSkippedError("an earlier release computed the summary, without assessments")
    selected = context.get_job_settings("data/survival.parquet").robustness.get_selected_variants()
    curve, problems = context.load_output("data/specification_summary.parquet"), []
    for finding in summary.to_dict("records"):
        rows = variants[(variants["hypothesis"] == finding["hypothesis"]) & (variants["moment"] == finding["moment"])]
        # H1 and H2 have one row, whose region is empty and whose sign is NaN.
        signs = {
            name: {
                row.region: row.sign
                for row in group.fillna({"sign": 1}).itertuples()
                if row.holds and row.region != "all"
            }
            for name, group in rows.groupby("variant")
        }
        main, name = signs.pop("main"), f"{finding['hypothesis']} {finding['moment']}".strip()
        conflicting = [variant for variant, other in signs.items() if not _have_common_sign(main, other)]
        if finding["hypothesis"] == "H7_own_lag":
            conflicting = [variant for variant in conflicting if "differences" not in str(selected[variant].overrides)]
        assessment, choices = finding["assessment"], finding["choices"].split("; ")
        is_valid = {"assessment": bool(main) == (assessment != "not established")}
        if main:
            listed = [variant for variant in selected if variant in signs and selected[variant].label in choices]
            axes = {variant for variant in listed if selected[variant].label in set(curve["axis_label"])}
            is_valid["choices"] = set(conflicting) <= set(listed) <= {*conflicting, *axes}
            is_valid["assessment"] &= assessment == "mechanical" or (assessment == "depends") == (choices != [""])
            is_valid["mechanism"] = finding["mechanism"] != "sticky strikes" or "sticky_strike" in conflicting
        if finding["assessment"] == "robust" and finding["hypothesis"][:2] in {"H3", "H5", "H6"} and len(curve):
            term = HYPOTHESIS_TERMS[finding["hypothesis"]]
            is_valid["assessment"] &= curve["robust"][
                (curve["moment"] == finding["moment"]) & (curve["term"] == term)
            ].any()
        if main and finding["moment"]:
            is_valid["signs"] = _parse_signs(finding["signs"]) == main
            agrees = _have_common_sign(main, _parse_signs(finding["paper_signs"]))
            is_valid["agrees_with_paper"] = agrees == finding["agrees_with_paper"]
        problems += [f"{column} of {name} is '{finding[column]}'" for column, valid in is_valid.items() if not valid]
    raise_on_problems(problems)
    return f"{len(summary)} findings follow from the signed verdicts of {variants['variant'].nunique()} specifications"


def _parse_signs(signs: str) -> dict[str, int]:
    return {region: "-?+".index(symbol) - 1 for region, symbol in re.findall(r"(\w+) ([-?+])", signs)}


def _have_common_sign(first: Mapping[Any, Any], second: Mapping[Any, Any]) -> bool:
    regions = [region for region in first if region in second]
    return bool(regions) and all(first[region] * second[region] != -1 for region in regions)


def _compare_slopes(context: VerificationContext, findings_path: str, findings: pd.DataFrame) -> list[str]:
    inputs = context.get_job_record(findings_path).inputs
    tests = context.load_output(next(path for path in inputs if Path(path).name.startswith("tests")))
    rows = tests.merge(findings, on=["hypothesis", "moment", "region"], suffixes=("", "_stored"))
    is_equal = (rows["sign"] == rows["sign_stored"]) & (rows["slope"] == rows["slope_stored"])
    return [] if is_equal.all() else [f"{findings_path} has {(~is_equal).sum()} signs or slopes that its tests lack"]


def _load_findings(context: VerificationContext) -> Iterator[tuple[str, pd.DataFrame]]:
    for path in context.outputs:
        if re.search(r"/findings_\d+\.parquet$", path):
            with suppress(ShortSampleError):  # raised for a skipped variant
                yield path, context.load_output(path)


def _compute_decision_p_values(context: VerificationContext, findings_path: str) -> Iterator[tuple[_TestKey, float]]:
    record = context.get_job_record(findings_path)
    shape, tests = (
        context.load_output(next(path for path in record.inputs if Path(path).name.startswith(prefix)))
        for prefix in ("shape", "tests")
    )
    use_holm = record.parse_settings().inference.correction == "holm"
    yield ("H2", "", ""), shape["p_value"].item()
    for hypothesis, family in tests.groupby("hypothesis"):
        p_values = family["corrected_p" if hypothesis.startswith("H5") else "p_value"].tolist()
        if use_holm:
            p_values = [_compute_holm_p_value(p_value, p_values) for p_value in p_values]
        for moment, region, p_value in zip(family["moment"], family["region"], p_values, strict=True):
            yield (hypothesis, moment, region), p_value


def _compute_holm_p_value(p_value: float, family: list[float]) -> float:
    """Return the smallest level at which Holm's step-down procedure rejects the test with this `p_value`."""
    return min(1, max(p * sum(other >= p for other in family) for p in family if p <= p_value))
