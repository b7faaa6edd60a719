"""Comparison of all calibrations and benchmarks by log score, CRPS, value-at-risk coverage and confidence set."""

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit
lazy from arch.bootstrap import MCS

from oilkernel.core.specification import SIGNIFICANCE_LEVEL
from oilkernel.core.validation import FloatArray, IntArray
from oilkernel.density.pricing_kernel.overlap import OverlappingScores
from oilkernel.forecasting.inference import MIN_FORECAST_COUNT, compute_mean_overlap, run_score_differential_test
from oilkernel.forecasting.scoring import QUANTILE_WEIGHTS

VALUE_AT_RISK_LEVELS = frozendict(breaches_1=0.01, breaches_5=0.05)
BLOCK_HORIZONS = 3  # bootstrap block length; shorter blocks lose the overlap's dependence, and longer ones are too few


def compare_forecast_models(forecasts: pd.DataFrame, replications: int, seed: int) -> pd.DataFrame:
    """Return one row for each model; `gain` and each `*_ratio` are relative to the risk-neutral density on its days."""
    risk_neutral = forecasts[forecasts["model"] == "risk_neutral"].set_index("date", drop=False)
    null_scores = simulate_null_normal_scores(
        risk_neutral["position"].to_numpy(), risk_neutral["closes"].to_numpy(), replications, seed
    )
    rows = []
    for model, model_forecasts in forecasts.groupby("model", sort=False):
        day_indices = risk_neutral.index.get_indexer(pd.Index(model_forecasts["date"]))
        baseline = risk_neutral.iloc[day_indices]
        row = {"model": model, "days": len(model_forecasts), "mean_score": model_forecasts["log_score"].mean()}
        if model != "risk_neutral":
            differential = model_forecasts["log_score"].to_numpy() - baseline["log_score"].to_numpy()
            test = run_score_differential_test(differential, compute_mean_overlap(model_forecasts))
            row |= {"gain": test.mean, "gain_p": test.p_value}
        for name in QUANTILE_WEIGHTS:
            mean_loss = model_forecasts[name].mean()
            row |= {name: mean_loss, f"{name}_ratio": mean_loss / baseline[name].mean()}
        pit = model_forecasts["pit"].to_numpy()
        model_null_scores = null_scores if len(day_indices) == len(risk_neutral) else null_scores[:, day_indices]
        for name, level in VALUE_AT_RISK_LEVELS.items():
            row[name], row[f"{name}_p"] = run_coverage_test(pit, model_null_scores, level)
        rows.append(row)

    common_scores = forecasts.pivot(index="date", columns="model", values="log_score").dropna()
    table = pd.DataFrame(rows).assign(confidence_set_p=np.nan, common_days=len(common_scores))
    if len(common_scores):
        overlap = compute_mean_overlap(risk_neutral.loc[common_scores.index])
        if len(common_scores) >= MIN_FORECAST_COUNT * overlap:
            p_values = compute_confidence_set_p_values(common_scores, overlap, replications, seed)
            table["confidence_set_p"] = table["model"].map(p_values)
    return table


def simulate_null_normal_scores(
    start_indices: IntArray, step_counts: IntArray, sample_count: int, seed: int
) -> FloatArray:
    """Simulate a correct model's normal scores (sample, day); outcomes span `step_counts` days from `start_indices`."""
    offsets = start_indices - start_indices[0]
    scores = OverlappingScores(np.zeros(len(offsets)), offsets, offsets + step_counts)
    return np.concatenate(list(scores.simulate_null_batches(sample_count, seed)))


def run_coverage_test(pit: FloatArray, null_scores: FloatArray, level: float) -> tuple[float, float]:
    """Return the fraction of outcomes that breach the value at risk at `level`, and its two-sided p-value.

    One large return breaches a month of overlapping forecasts, so the null distribution is simulated, not binomial.
    """
    exceedance_count = np.count_nonzero(pit < level)
    null_counts = np.count_nonzero(null_scores < ndtri(level), axis=1)
    tail_count = min(
        np.count_nonzero(null_counts <= exceedance_count), np.count_nonzero(null_counts >= exceedance_count)
    )
    return exceedance_count / len(pit), min(2 * (tail_count + 1) / (len(null_counts) + 1), 1)


def compute_confidence_set_p_values(
    log_scores: pd.DataFrame, overlap: float, replications: int, seed: int
) -> pd.Series:
    """Return Hansen, Lunde and Nason's (2011) p-value of each column; the set contains those with p above the level."""
    # Models with identical scores are indistinguishable, so the first of them represents all.
    representatives = {
        model: next(other for other in log_scores if np.allclose(log_scores[other], log_scores[model], atol=1e-6))
        for model in log_scores
    }
    unique_scores = log_scores[list(dict.fromkeys(representatives.values()))]
    if unique_scores.shape[1] == 1:
        return pd.Series(1.0, log_scores.columns)
    block_length = min(round(BLOCK_HORIZONS * overlap), len(unique_scores) // MIN_FORECAST_COUNT)
    shrinkage = _compute_critical_value_ratio(*unique_scores.shape, block_length, overlap)
    losses = unique_scores.mean() * (1 - shrinkage) - unique_scores
    test = MCS(losses, SIGNIFICANCE_LEVEL, reps=replications, block_size=block_length, bootstrap="circular", seed=seed)
    with np.errstate(divide="ignore", invalid="ignore"):  # a constant score differential has zero variance
        test.compute()
    return pd.Series(representatives).map(test.pvalues["Pvalue"])


def _compute_critical_value_ratio(day_count: int, model_count: int, block_length: int, overlap: float) -> float:
    """Return the block bootstrap's critical value divided by the correct one, as a shrinkage factor for mean scores.

    Block boundaries split overlapping outcomes, which biases standard errors downwards, and the small block count
    inflates their variance, as in the fixed-b test. Uncorrected, one of eight equal models is excluded in about 15%
    of samples.
    """
    b, tail_probability = block_length / day_count, SIGNIFICANCE_LEVEL / (model_count * (model_count - 1))
    variance_ratio = (1 - (overlap - 1 / overlap) / (3 * block_length)) * (1 - b)
    return float(np.sqrt(variance_ratio) * ndtri(tail_probability) / stdtrit(1.5 / b, tail_probability))
