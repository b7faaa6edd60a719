"""Tests of H1 and H2 on each half of the sample.

The split is by date. Excluding high-volatility months, as the regressions can, would select on the tested outcomes.
"""

from contextlib import suppress

import pandas as pd

from oilkernel.core.errors import ShortSampleError
from oilkernel.density.options import KernelShapeOptions, TrainingSampleOptions
from oilkernel.density.pricing_kernel.monotonicity import run_monotonicity_test
from oilkernel.density.pricing_kernel.overlap import OverlappingScores
from oilkernel.density.training_sample import TrainingSample
from oilkernel.forecasting.inference import validate_forecast_count
from oilkernel.forecasting.ranking import evaluate_h1
from oilkernel.studies.findings import get_h2_verdict


def evaluate_half_samples(
    forecasts: pd.DataFrame,
    scores: pd.DataFrame,
    training_options: TrainingSampleOptions,
    options: KernelShapeOptions,
    level: float,
    seed: int,
) -> pd.DataFrame:
    """Return hypothesis, half, p_value and verdict. A half that is too short to test has no row.

    The forecasts are not recomputed, so those of the second half are trained on the first half too.
    """
    rows: list[tuple[str, str, float, str]] = []
    for half, half_forecasts in _split_by_date(forecasts).items():
        with suppress(ShortSampleError):
            for model, model_forecasts in half_forecasts.groupby("model", sort=False):
                validate_forecast_count(model_forecasts, str(model))
            h1 = evaluate_h1(half_forecasts, level)
            rows.append(("H1", half, h1.p_value, h1.verdict))
    for half, half_scores in _split_by_date(scores.dropna(subset="score")).items():
        with suppress(ShortSampleError):
            sample = OverlappingScores.from_training_sample(TrainingSample.from_scores(half_scores, training_options))
            p_value = run_monotonicity_test(sample, options.replications, seed).p_value
            rows.append(("H2", half, p_value, get_h2_verdict(p_value, level)))
    return pd.DataFrame(rows, columns=["hypothesis", "half", "p_value", "verdict"])


def _split_by_date(frame: pd.DataFrame) -> dict[str, pd.DataFrame]:
    in_first_half = frame["date"] < frame["date"].drop_duplicates().median()
    return {"first_half": frame[in_first_half], "second_half": frame[~in_first_half]}
