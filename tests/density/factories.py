"""Synthetic outcomes with a known pricing kernel, scored against lognormal densities."""

import numpy as np
import pandas as pd
from scipy.stats import norm

from oilkernel.density.calibrations.registry import fit_calibration
from oilkernel.density.options import TrainingSampleOptions
from oilkernel.density.risk_neutral import RiskNeutralDensities
from oilkernel.density.training_sample import TrainingSample

MATURITY = 30 / 365


def simulate_null_scores(seed, size=3160, overlap=21):
    """Return standard normal scores, each the sum of `overlap` daily shocks."""
    shocks = np.random.default_rng(seed).normal(size=size + overlap - 1)
    return np.convolve(shocks, np.ones(overlap), "valid") / np.sqrt(overlap)


def make_score_panel(z, volatility=0.3, overlap=21):
    """Return a scores frame on consecutive days, and its risk-neutral densities."""
    sd, dates = np.full(len(z), volatility * np.sqrt(MATURITY)), pd.date_range("2000-01-01", periods=len(z))
    scores = pd.DataFrame(
        {
            "date": dates,
            "finishes": dates + pd.Timedelta(days=overlap),
            "position": np.arange(len(z)),
            "closes": overlap,
            "outcome": sd * z - sd**2 / 2,
            "score": z,
            "log_density": norm.logpdf(z) - np.log(sd),
        }
    )
    return scores, RiskNeutralDensities.from_lognormal(sd, MATURITY)


def fit_full_sample(calibration_class, scores, risk_neutral):
    """Fit a single-day calibration to all of `scores`."""
    return calibration_class.fit(
        TrainingSample.from_scores(scores, TrainingSampleOptions()).use_full_sample(), risk_neutral
    )


def get_kde_inputs(row, scores, **training_options):
    """Return the training scores and bandwidth of the KDE calibration at `row`."""
    kde = fit_calibration("kde", scores, None, TrainingSampleOptions(**training_options))
    return kde.training_sample.scores[: kde.training_sample.size[row]], kde.parameters[row, 0]
