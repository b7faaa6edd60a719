"""Tests of the half-sample verdicts."""

import numpy as np
import pandas as pd
from scipy.stats import norm

from oilkernel.density.options import KernelShapeOptions, TrainingSampleOptions
from oilkernel.studies.half_samples import evaluate_half_samples
from oilkernel.studies.robustness import compare_variant_findings, summarize_robustness
from tests.density.factories import make_score_panel
from tests.studies.test_robustness import OPTIONS, PUBLISHED, make_findings


def evaluate_simulated_halves(day_count):
    """Evaluate a sample where the risk-neutral density is correct in the first half, the calibrated in the second."""
    z = np.random.default_rng(0).normal(size=day_count) * np.repeat([1, 0.6], day_count // 2)
    scores, _ = make_score_panel(z, overlap=1)
    forecasts = [
        scores.assign(model=model, score=z / sd, log_score=norm.logpdf(z, scale=sd))
        for model, sd in {"calibrated": 0.6, "risk_neutral": 1}.items()
    ]
    return evaluate_half_samples(
        pd.concat(forecasts), scores, TrainingSampleOptions(), KernelShapeOptions(replications=99), 0.05, 0
    )


def test_verdict_that_differs_between_halves_depends_on_sample():
    summary = summarize_robustness(
        compare_variant_findings({"main": make_findings()}), PUBLISHED, OPTIONS, evaluate_simulated_halves(2000)
    )
    assert summary.loc[:1, ["first_half", "second_half", "sample"]].to_numpy().tolist() == [
        ["does not hold", "holds", "changes"],
        ["inconclusive", "holds", "changes"],
    ]
    assert set(summary["sample"][2:]) == {"not tested"}


def test_agreeing_halves_confirm_verdict_and_short_halves_are_not_tested():
    variants = compare_variant_findings({"main": make_findings()})
    agreeing = evaluate_simulated_halves(2000).assign(verdict=["holds"] * 2 + ["inconclusive"] * 2)
    assert summarize_robustness(variants, PUBLISHED, OPTIONS, agreeing)["sample"][:2].tolist() == ["same", "same"]
    assert set(summarize_robustness(variants, PUBLISHED, OPTIONS, evaluate_simulated_halves(8))["sample"]) == {
        "not tested"
    }
