"""Trials of the tests of the conditional CAPM and of volatility feedback."""

import numpy as np

from oilkernel.mechanisms.capm import conditional_capm
from oilkernel.mechanisms.feedback import FeedbackModel, feedback_models
from oilkernel.studies.monte_carlo.design import DAY_COUNT, TrialOutcomes, apply_ar1_filter, is_significant


def run_capm_trial(generator: np.random.Generator, replications: int) -> TrialOutcomes:
    """Run Harvey's test with independent and with autocorrelated idiosyncratic returns."""
    market = 4e-4 + 0.01 * generator.standard_normal(DAY_COUNT)
    shocks = 0.02 * generator.standard_normal(DAY_COUNT)
    for residuals, truth, measure in [
        (shocks, "the CAPM holds", "size"),
        (apply_ar1_filter(shocks, 0.08), "own shocks have autocorrelation 0.08", "power"),
    ]:
        test = conditional_capm(0.6 * market + residuals, market)
        yield "Harvey's J test", truth, measure, is_significant(test.p_value)


def run_feedback_trial(generator: np.random.Generator, replications: int) -> TrialOutcomes:
    """Run the likelihood ratio and robust score tests of volatility feedback, with t innovations."""
    shocks = generator.standard_t(5, DAY_COUNT) * np.sqrt(0.6)
    for gamma1, truth, measure in [(0, "no feedback, t errors", "size"), (0.006, "theta 0.02, t errors", "power")]:
        returns = FeedbackModel(0, gamma1, 0.02, 0.07, 0.91, 0).simulate_returns(shocks)
        test = feedback_models(returns / 100).tests.set_index(["null", "alternative"]).loc["leverage"].iloc[0]
        yield "Feedback, likelihood ratio", truth, measure, is_significant(test["ratio_p"])
        yield "Feedback, robust score test", truth, measure, is_significant(test["robust_p"])
