"""Estimation errors on the simulated market, whose true moments and pricing kernel are known."""

import numpy as np
import pandas as pd

from oilkernel.core.specification import MOMENT_COLUMNS
from oilkernel.core.validation import FloatArray
from oilkernel.density.moments import compute_risk_neutral_moments
from oilkernel.density.options import MomentOptions
from oilkernel.density.pricing_kernel.estimation import estimate_log_kernel
from oilkernel.simulation.options import SimulationOptions
from oilkernel.simulation.truth import compute_true_physical_moments, simulate_true_scores
from oilkernel.surface.fits import build_surface_batch

PATH_COUNT = 16
RELATIVE_SAMPLE_SIZES = (1 / 4, 1, 4, 16)  # multiples of the length of one path


def compare_risk_neutral_moments(
    moments: pd.DataFrame, truth: pd.DataFrame, horizon: int, options: MomentOptions
) -> pd.DataFrame:
    """Return date, moment, its fitted and true risk-neutral value, and the support at which both are truncated."""
    surfaces = build_surface_batch(truth.set_index(pd.to_datetime(truth["date"])).loc[moments["date"]])
    true_moments = compute_risk_neutral_moments(surfaces, horizon, options.support, options.definition)
    columns = (
        {"date": moments["date"], "moment": name, "fitted": moments[f"{name}_q"], "true": true_moments[name]}
        for name in MOMENT_COLUMNS
    )
    labels = {name: moments[name].iloc[0] for name in ("support", "definition") if name in moments}
    return pd.concat(map(pd.DataFrame, columns), ignore_index=True).assign(**labels)


def compare_physical_moments(
    moments_by_method: pd.DataFrame,
    truth: pd.DataFrame,
    options: SimulationOptions,
    horizon: int,
    support: float | None,
) -> pd.DataFrame:
    """Return date, method, support, moment, and its fitted and true physical value.

    `methods` is the result of `compute_moments_by_method`.
    """
    truth = truth.assign(date=pd.to_datetime(truth["date"]))
    true_moments = compute_true_physical_moments(truth, options, horizon, support).assign(date=truth["date"])
    fitted = moments_by_method.melt(["date", "method", "support"], MOMENT_COLUMNS, "moment", "fitted")
    return fitted.merge(true_moments.melt("date", MOMENT_COLUMNS, "moment", "true"), "left", ["date", "moment"])


def compute_pricing_kernel_errors(
    scores: pd.DataFrame, true_kernel: pd.DataFrame, options: SimulationOptions, horizon: int
) -> pd.DataFrame:
    """Return the RMSE of the log pricing kernel within two SDs, by the number of normal scores that estimate it.

    `sample` is "this" for the fitted densities' scores, or "independent" for the mean over other simulated paths.
    """
    truth = true_kernel[true_kernel["score"].abs() <= 2 + 1e-9]

    def compute_rmse(sample: FloatArray) -> float:
        errors = estimate_log_kernel(sample, truth["score"].to_numpy()) - np.log(truth["kernel"])
        return float(np.sqrt(np.mean(errors**2)))

    fitted_scores = scores["score"].dropna().to_numpy()
    sizes = (len(fitted_scores) // divisor for divisor in (4, 2, 1))
    rows = [("this", size, compute_rmse(fitted_scores[:size])) for size in sizes]
    independent_scores = simulate_true_scores(options, horizon, PATH_COUNT, stride=1, stream=0).ravel()
    for relative_size in RELATIVE_SAMPLE_SIZES:
        samples = np.array_split(independent_scores, round(PATH_COUNT / relative_size))
        rows.append(("independent", len(samples[0]), float(np.mean([compute_rmse(sample) for sample in samples]))))
    return pd.DataFrame(rows, columns=["sample", "scores", "error"])
