"""The Monte Carlo study of the tests' size and power, and the bands' coverage, at the paper's sample size.

The imports are lazy, so the workflow can list TRIAL_FAMILIES without loading a numerical library.
"""

from collections.abc import Callable
from dataclasses import dataclass

lazy import numpy as np
lazy import pandas as pd

lazy from oilkernel.core.parallel import ProgressCallback
lazy from oilkernel.studies.monte_carlo.design import TrialFunction
lazy from oilkernel.studies.monte_carlo.followup_trials import (
    run_event_trial,
    run_impulse_response_trial,
    run_prediction_trial,
)
lazy from oilkernel.studies.monte_carlo.forecasting_trials import (
    run_calibrated_density_trial,
    run_daily_forecast_trial,
    run_nonoverlapping_forecast_trial,
)
lazy from oilkernel.studies.monte_carlo.mechanism_trials import run_capm_trial, run_feedback_trial
lazy from oilkernel.studies.monte_carlo.pricing_kernel_trials import run_monotonicity_trial, run_regime_trial
lazy from oilkernel.studies.monte_carlo.regression_trials import (
    run_estimated_moments_trial,
    run_quantile_regression_trial,
    run_specification_curve_trial,
    run_structural_break_trial,
)
lazy from oilkernel.studies.options import MonteCarloOptions

type TrialLoader = Callable[[], TrialFunction]  # an alias is not evaluated; @dataclass evaluates annotations


@dataclass(frozen=True)
class TrialFamily:
    """A group of tests that are evaluated on the same simulated samples."""

    load_trial: TrialLoader
    """Returns the trial function; referring to it directly would resolve the lazy import."""
    sample_fraction: float = 1.0
    """The fraction of `monte_carlo.samples` to simulate; below 1 for slow families."""


TRIAL_FAMILIES = frozendict(
    calibrated_leads=TrialFamily(lambda: run_calibrated_density_trial, sample_fraction=0.4),
    capms=TrialFamily(lambda: run_capm_trial),
    contests=TrialFamily(lambda: run_nonoverlapping_forecast_trial),
    daily_contests=TrialFamily(lambda: run_daily_forecast_trial),
    event_studies=TrialFamily(lambda: run_event_trial),
    feedbacks=TrialFamily(lambda: run_feedback_trial),
    impulse_responses=TrialFamily(lambda: run_impulse_response_trial, sample_fraction=0.4),
    kernels=TrialFamily(lambda: run_monotonicity_trial),
    periods=TrialFamily(lambda: run_structural_break_trial),
    pooled_returns=TrialFamily(lambda: run_estimated_moments_trial, sample_fraction=0.2),
    predictions=TrialFamily(lambda: run_prediction_trial),
    regimes=TrialFamily(lambda: run_regime_trial),
    regressions=TrialFamily(lambda: run_quantile_regression_trial),
    specification_curves=TrialFamily(lambda: run_specification_curve_trial, sample_fraction=0.1),
)
"""By file name in data/study/, in the order of the table's rows."""


def estimate_trial_rates(
    family: str, options: MonteCarloOptions, seed: int, progress: ProgressCallback | None = None
) -> pd.DataFrame:
    """Return procedure, truth, measure, the rejection or coverage rate, its se, and the number of samples."""
    run_trial = TRIAL_FAMILIES[family].load_trial()
    sample_count = max(round(options.samples * TRIAL_FAMILIES[family].sample_fraction), 2)
    rows: list[tuple[str, str, str, float]] = []
    for sample_index in range(sample_count):
        rows += run_trial(np.random.default_rng([seed, sample_index]), options.replications)
        if progress:
            progress(sample_index + 1, sample_count)
    keys = ["procedure", "truth", "measure"]
    outcomes = pd.DataFrame(rows, columns=[*keys, "outcome"]).astype({"outcome": float})
    return outcomes.groupby(keys, sort=False)["outcome"].agg(rate="mean", se="sem", samples="size").reset_index()
