"""From option quotes to pricing kernels and moment-return regressions.

The exports are lazy, so importing the package loads no numerical library.
"""

lazy from oilkernel.core.errors import InputError, OilkernelError
lazy from oilkernel.density.daily import daily_densities
lazy from oilkernel.density.indicators.daily import compute_indicators
lazy from oilkernel.density.pricing_kernel.estimation import estimate_kernel
lazy from oilkernel.density.pricing_kernel.monotonicity import monotonicity_test
lazy from oilkernel.exhibits.plot import plot
lazy from oilkernel.forecasting.evaluation import forecast_contest
lazy from oilkernel.market.loader import load_market
lazy from oilkernel.mechanisms.capm import conditional_capm
lazy from oilkernel.mechanisms.feedback import feedback_models
lazy from oilkernel.mechanisms.kernel_regression import kernel_regression
lazy from oilkernel.mechanisms.leverage import leverage_models
lazy from oilkernel.regression.bootstrap import bootstrap_quantile_process
lazy from oilkernel.regression.inference import tail_test, uniform_test
lazy from oilkernel.regression.moment_regressions import moment_regressions
lazy from oilkernel.regression.process import quantile_process
lazy from oilkernel.runs.saved_run import open_run
lazy from oilkernel.studies.followups.event_study import run_event_study
lazy from oilkernel.studies.followups.impulse_responses import estimate_impulse_responses
lazy from oilkernel.studies.followups.predictive_regressions import run_predictive_regressions
lazy from oilkernel.studies.specification_curve.api import estimate_specification_curve
lazy from oilkernel.studies.sticky_strikes import estimate_stickiness
lazy from oilkernel.surface.base import Surface
lazy from oilkernel.surface.fits import surface_on
lazy from oilkernel.surface.fitting import calibrate
lazy from oilkernel.surface.heston_kou.model import HestonKou
lazy from oilkernel.surface.model_free import uncut_moments

__all__ = [
    "HestonKou",
    "InputError",
    "OilkernelError",
    "Surface",
    "bootstrap_quantile_process",
    "calibrate",
    "compute_indicators",
    "conditional_capm",
    "daily_densities",
    "estimate_impulse_responses",
    "estimate_kernel",
    "estimate_specification_curve",
    "estimate_stickiness",
    "feedback_models",
    "forecast_contest",
    "kernel_regression",
    "leverage_models",
    "load_market",
    "moment_regressions",
    "monotonicity_test",
    "open_run",
    "plot",
    "quantile_process",
    "run_event_study",
    "run_predictive_regressions",
    "surface_on",
    "tail_test",
    "uncut_moments",
    "uniform_test",
]
