"""Comparison of the findings across robustness variants."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from oilkernel.regression.verdicts import signs_agree
from oilkernel.studies.findings import summarize_verdicts
from oilkernel.studies.options import RobustnessOptions
from oilkernel.studies.published import derive_published_verdicts

SAME, CHANGES, NOT_TESTED = "same", "changes", "not tested"
_KEY_COLUMNS = ["hypothesis", "moment"]
_REGRESSION_HYPOTHESES = frozenset({"H3", "H4", "H5", "H6", "H7"})
_ALL_HYPOTHESES = _REGRESSION_HYPOTHESES | {"H1", "H2"}
ROBUSTNESS_DIMENSIONS: frozendict[str, Mapping[str, frozenset[str]]] = frozendict(
    surface={"fit.model": _ALL_HYPOTHESES},
    calibration={"calibration.method": _ALL_HYPOTHESES - {"H2"}},  # H2 is tested on the risk-neutral scores
    sample={
        **dict.fromkeys(["sample.start", "sample.end"], _ALL_HYPOTHESES),
        **dict.fromkeys(["contest.start", "contest.end"], frozenset({"H1"})),
        **dict.fromkeys(
            ["regression.start", "regression.end", "regression.drop_wildest_months"], _REGRESSION_HYPOTHESES
        ),
    },
)
"""For each dimension, the settings that vary it and the hypotheses that each setting affects."""


def compare_variant_findings(variants: Mapping[str, pd.DataFrame | str]) -> pd.DataFrame:
    """Concatenate the variants' findings; `changed` marks the verdicts that differ from the first variant's.

    A rejection with the opposite sign differs.

    A skipped variant is passed as the reason for skipping it, and gets one row with that reason in `left_out`.
    """
    baseline, frames = pd.DataFrame(next(iter(variants.values()))), []
    for name, findings in variants.items():
        if isinstance(findings, str):
            frames.append(pd.DataFrame([{"variant": name, "holds": False, "changed": False, "left_out": findings}]))
        else:
            has_opposite_sign = findings["holds"] & (findings["sign"] * baseline["sign"] < 0)
            changed = (findings["verdict"] != baseline["verdict"]) | has_opposite_sign
            frames.append(findings.assign(variant=name, changed=changed, left_out=""))
    return pd.concat(frames, ignore_index=True)[["variant", *baseline.columns, "changed", "left_out"]]


def compare_variant_verdicts(variants: pd.DataFrame, robustness: RobustnessOptions) -> pd.DataFrame:
    """Return whether each completed variant (column) agrees with the main run, by hypothesis and moment.

    H7 is NA for a variant that changes `regression.differences`: the persistence of changes is another hypothesis.
    """
    completed = variants[variants["left_out"] == ""].groupby("variant", sort=False)
    verdicts = {name: summarize_verdicts(findings).set_index(_KEY_COLUMNS) for name, findings in completed}
    agreement = pd.DataFrame(index=verdicts["main"].index)
    for name, variant in robustness.get_selected_variants().items():
        if name in verdicts:
            agreement[name] = _compare_verdicts(verdicts["main"], verdicts[name])
            if "regression.differences" in _iter_setting_names(variant.overrides):
                agreement.loc[agreement.index.isin(["H7_own_lag"], level="hypothesis"), name] = pd.NA
    return agreement


def summarize_robustness(
    variants: pd.DataFrame,
    published: pd.DataFrame,
    robustness: RobustnessOptions,
    half_sample_verdicts: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Return, by hypothesis and moment, the paper's verdict, this run's, and whether each dimension changes it.

    For H3 to H7, agreement is that of `signs_agree`; `agrees_with_paper` is NA if neither verdict holds.
    `half_sample_verdicts` count towards the dimension `sample`, and each half's verdicts get a column.
    """
    paper = derive_published_verdicts(published).set_index(_KEY_COLUMNS)
    main = summarize_verdicts(variants[variants["variant"] == "main"]).set_index(_KEY_COLUMNS)
    main = main.reindex(paper.index)
    summary = main.rename(columns={"verdict": "here"})
    summary.insert(0, "paper", paper["verdict"])
    either_holds = paper["verdict"].str.startswith("holds") | main["verdict"].str.startswith("holds")
    summary["paper_signs"] = paper["signs"]
    summary["agrees_with_paper"] = _compare_verdicts(main, paper).where(either_holds)
    agreement = compare_variant_verdicts(variants, robustness).reindex(paper.index)
    hypotheses = summary.index.get_level_values("hypothesis").str[:2]
    for dimension, hypotheses_by_setting in ROBUSTNESS_DIMENSIONS.items():
        is_tested, is_changed = pd.Series(False, summary.index), pd.Series(False, summary.index)
        for name in agreement.columns:
            settings = _iter_setting_names(robustness.get_selected_variants()[name].overrides)
            is_affected = hypotheses.isin([*hypotheses_by_setting.get(setting, ()) for setting in settings])
            is_tested |= is_affected
            is_changed |= is_affected & ~agreement[name].fillna(True).astype(bool)
        summary[dimension] = is_changed.map({True: CHANGES, False: SAME}).where(is_tested, NOT_TESTED)
    for half, half_verdicts in [] if half_sample_verdicts is None else half_sample_verdicts.groupby("half"):
        summary[half] = hypotheses.map(half_verdicts.set_index("hypothesis")["verdict"].to_dict())
        summary.loc[summary[half].notna() & (summary["sample"] == NOT_TESTED), "sample"] = SAME
        summary.loc[summary[half].notna() & (summary[half] != summary["here"]), "sample"] = CHANGES
    summary["depends_on_model"] = (summary[["surface", "calibration"]] == CHANGES).any(axis=1)
    summary["depends_on_sample"] = summary["sample"] == CHANGES
    return summary.reset_index()


def _compare_verdicts(first: pd.DataFrame, second: pd.DataFrame) -> pd.Series:
    """Compare two row-aligned frames of verdicts: H1 and H2 by their text, and the others by their signs."""
    agrees = pd.Series(
        list(map(signs_agree, first["signs"], second["signs"], strict=True)), first.index, dtype="boolean"
    )
    return agrees.mask(first.index.isin([""], level="moment"), first["verdict"] == second["verdict"])


def _iter_setting_names(overrides: Mapping[str, Any]) -> Iterator[str]:
    for key, value in overrides.items():
        yield from (f"{key}.{subkey}" for subkey in value) if isinstance(value, Mapping) else [key]
