"""Ranking of the models by log score: the paper's table on one subsample, and the test of H1 on all of them."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd

from oilkernel.core.formatting import format_share
from oilkernel.core.result import Result, format_simulated_suffix, is_simulated
from oilkernel.forecasting.inference import (
    CALIBRATION_TEST_COLUMNS,
    compute_calibration_p_values,
    compute_mean_overlap,
    get_nonoverlapping_subsamples,
    run_amisano_giacomini_test,
    run_score_differential_test,
)


@dataclass(frozen=True, repr=False, eq=False)
class H1Verdict(Result):
    """The test of H1, that the calibrated density forecasts best."""

    leads: pd.DataFrame
    """For each benchmark: model, the number of common days, the mean score differential `lead`, se and p_value."""
    share: float
    """The fraction of non-overlapping subsamples on which the calibrated density passes all three calibration tests."""
    level: float
    simulated: bool = False

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, level: float, simulated: bool) -> Self:
        """Invert `to_frame`."""
        share = float(frame["calibrated_share"].iloc[0])
        return cls(frame.drop(columns=["calibrated_share", "verdict"]), share, level, simulated)

    @property
    def p_value(self) -> float:
        """The largest p-value, because H1 requires a positive differential against every benchmark."""
        return float(self.leads["p_value"].max())

    @property
    def verdict(self) -> Literal["holds", "leads, not significantly", "does not hold"]:
        """The decision at `level`."""
        if self.share <= 0.5 or (self.leads["lead"] <= 0).any():
            return "does not hold"
        return "holds" if self.p_value <= self.level else "leads, not significantly"

    @property
    def holds(self) -> bool:
        """Whether the verdict is "holds"."""
        return self.verdict == "holds"

    @property
    def reason(self) -> str:
        """A clause that explains the verdict."""
        if superior_models := self.leads.loc[self.leads["lead"] <= 0, "model"].tolist():
            comparison = f"does not outperform {', '.join(superior_models)}"
        else:
            comparison = f"outperforms every benchmark (p = {self.p_value:.2g})"
        share = format_share(self.share)
        return f"the calibrated density {comparison}, and passes its tests on {share} of the subsamples"

    @property
    def title(self) -> str:
        return f"H1 {self.verdict}{format_simulated_suffix(self.simulated)}: {self.reason}"

    def to_frame(self) -> pd.DataFrame:
        """Return `leads` with the columns calibrated_share and verdict."""
        return self.leads.assign(calibrated_share=self.share, verdict=self.verdict)

    def _build_summary(self) -> pd.DataFrame:
        return self.leads.set_index("model")


def rank_forecasts(daily_forecasts: pd.DataFrame, level: float) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Return the first non-overlapping subsample, its summary by model, and `H1Verdict.to_frame()`."""
    forecasts = select_subsample_forecasts(daily_forecasts)
    return forecasts, summarize_forecasts(forecasts), evaluate_h1(daily_forecasts, level).to_frame()


def select_subsample_forecasts(daily_forecasts: pd.DataFrame, offset: int = 0) -> pd.DataFrame:
    """Return each model's subsample at `offset`. `lead` is the calibrated density's log score minus the model's."""
    calibrated_scores = daily_forecasts[daily_forecasts["model"] == "calibrated"].set_index("date")["log_score"]
    subsamples = [
        model_forecasts.iloc[get_nonoverlapping_subsamples(model_forecasts)[offset]]
        for _, model_forecasts in daily_forecasts.groupby("model", sort=False)
    ]
    forecasts = pd.concat(subsamples, ignore_index=True)[["date", "outcome", "log_score", "error", "score", "model"]]
    return forecasts.assign(start=offset, lead=forecasts["date"].map(calibrated_scores) - forecasts["log_score"])


def summarize_forecasts(forecasts: pd.DataFrame) -> pd.DataFrame:
    """Return one row of score statistics and p-values for each model in `select_subsample_forecasts`."""
    rows = []
    for (offset, model), subsample in forecasts.groupby(["start", "model"], sort=False):
        log_scores, differential = subsample["log_score"].to_numpy(), subsample["lead"].to_numpy()
        (p_values,) = compute_calibration_p_values([subsample["score"].to_numpy()])
        row = {
            "start": offset,
            "model": model,
            "forecasts": len(subsample),
            "mean_score": log_scores.mean(),
            "simulation_error": np.sqrt((subsample["error"] ** 2).sum()) / len(subsample),
            "sd_score": log_scores.std(ddof=1),
            "median_score": subsample["log_score"].median(),
            "worst_score": log_scores.min(),
            "worst_month": f"{subsample['date'].iloc[log_scores.argmin()]:%Y-%m}",
            "mean_without_worst": (log_scores.sum() - log_scores.min()) / (len(log_scores) - 1),
            **dict(zip(CALIBRATION_TEST_COLUMNS, p_values, strict=True)),
        }
        if model != "calibrated":
            row["lead"] = differential.mean()
            row["amisano_giacomini_p"] = run_amisano_giacomini_test(differential).p_value
            row["corrected_p"] = run_amisano_giacomini_test(differential, corrected=True).p_value
        rows.append(row)
    return pd.DataFrame(rows)


def evaluate_h1(forecasts: pd.DataFrame, level: float) -> H1Verdict:
    """Test H1 on all days, so that the verdict does not depend on one subsample's offset.

    `forecasts` has one row for each model and day, sorted by date: model, date, finishes, log_score and score.
    """
    is_calibrated = forecasts["model"] == "calibrated"
    calibrated = forecasts[is_calibrated]
    calibrated_scores = calibrated.set_index("date")["log_score"]
    rows = []
    for model, benchmark in forecasts[~is_calibrated].groupby("model", sort=False):
        differential = calibrated_scores[benchmark["date"]].to_numpy() - benchmark["log_score"].to_numpy()
        rows.append(
            (model, len(benchmark), *run_score_differential_test(differential, compute_mean_overlap(benchmark)))
        )
    differentials = pd.DataFrame(rows, columns=["model", "days", "lead", "se", "p_value"])
    z = calibrated["score"].to_numpy()
    p_values = compute_calibration_p_values([z[indices] for indices in get_nonoverlapping_subsamples(calibrated)])
    return H1Verdict(differentials, float(np.mean(p_values.min(axis=1) > level)), level, is_simulated(forecasts))
