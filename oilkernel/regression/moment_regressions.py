"""The Python API of the moment regressions. It calls the same stage functions as the workflow's rules."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from oilkernel.core.parallel import ProgressCallback
from oilkernel.core.result import Result, set_simulated_flag
from oilkernel.density.sources import DensitySource, resolve_densities
from oilkernel.density.sticky_strikes import predict_sticky_changes
from oilkernel.market.io.formats import DataSources
from oilkernel.market.options import ReadingOptions
from oilkernel.market.readers.series import load_controls
from oilkernel.regression.design import build_design
from oilkernel.regression.equations import compute_regression_estimates, run_bootstrap_shard
from oilkernel.regression.options import BootstrapOptions, InferenceOptions, RegressionOptions
from oilkernel.regression.structural_break import run_structural_break_tests
from oilkernel.regression.verdicts import (
    apply_decision_rule,
    classify_effects,
    format_signed_verdict,
    summarize_verdicts_by_moment,
)


class MomentRegressionOptions(RegressionOptions, BootstrapOptions, InferenceOptions):
    """The keyword arguments of `moment_regressions`: the union of three settings groups."""


@dataclass(frozen=True, repr=False, eq=False)
class MomentRegressions(Result):
    """The result of `moment_regressions`."""

    coefficients: pd.DataFrame
    """moment, term, quantile, coef and se, in standard deviations of the moment per standard deviation of the term."""
    tests: pd.DataFrame
    """hypothesis, moment, region, statistic, p_value, corrected_p (for H5), slope, sign, and the sample's size and
    dates. A return's slope is the moment's change after a 1% move in that direction, averaged over the region."""
    effects: pd.DataFrame
    """Each quantile's response to a one-SD positive or negative return, in the moment's units."""
    verdicts: pd.DataFrame
    """hypothesis, moment and verdict; signs, slope_low, slope_mid and slope_high, for the regions where it holds; and
    effect, which says whether the return's location effect, its dispersion effect or both are significant."""
    location_dispersion: pd.DataFrame
    """moment, term, effect, slope, se and p_value. The location effect is the mean slope over the quantiles 0.40 to
    0.60, and the dispersion effect is half the difference between the slopes at 0.9 and 0.1."""
    periods: pd.DataFrame | None
    """With a `break_date`: the tests that the main coefficients are the same before and after it."""
    design: pd.DataFrame
    """The design matrix, before standardization."""
    sample: pd.DataFrame
    """reason and days: the days with moments, the days dropped for each reason, and the days kept."""
    horizon: int
    simulated: bool
    title_suffix: str

    @property
    def title(self) -> str:
        first_test = self.tests.iloc[0]
        drop_lines = "".join(
            f"\nDays dropped, {reason}: {days:,}" for reason, days in self.sample.iloc[1:-1].to_numpy()
        )
        return (
            f"Quantile regressions of the {self.horizon}-day moments{self.title_suffix}: "
            f"{first_test['rows']:,} days from {first_test['first_day']} to {first_test['last_day']}{drop_lines}"
        )

    def to_frame(self) -> pd.DataFrame:
        """Return `coefficients`."""
        return self.coefficients

    def _build_summary(self) -> pd.DataFrame:
        text = list(map(format_signed_verdict, self.verdicts["verdict"], self.verdicts["signs"], strict=True))
        return self.verdicts.assign(verdict=text).pivot_table(
            "verdict", "hypothesis", "moment", aggfunc="first", sort=False
        )


def moment_regressions(
    densities: DensitySource,
    controls: DataSources | None = None,
    *,
    seed: int = 0,
    threads: int = 1,
    progress: ProgressCallback | None = None,
    **settings: Any,
) -> MomentRegressions:
    """Regress each moment's quantiles on positive and negative returns, and test the hypotheses H3 to H7.

    At 19 quantiles, volatility, skewness and kurtosis are each regressed on the same day's positive and negative
    return, the other two moments, and lags of all five. All variables are standardized. Standard errors and tests use
    a circular block bootstrap.

    Parameters
    ----------
    densities : DailyDensities or SavedRun
        The result of `daily_densities`.
    controls : data frame or path, optional
        `date`, and one column for each extra regressor. Date each value by its release: it is forward-filled for up
        to twice the series' median spacing, and never back-filled. A day without a value is dropped and counted.
    seed : int
        The random seed of the bootstrap.
    threads : int
        The number of worker threads.
    progress : callable, optional
        Called with the completed and the total number of fits.
    **settings
        Any `regression`, `bootstrap` or `inference` setting, such as `lags`, `start`, `end`, `measure`, `logs`,
        `differences`, `same_day_moments`, `sticky_strike`, `replications`, `block`, `level`, `correction` or
        `break_date`.

    Returns
    -------
    MomentRegressions
        The frames `coefficients`, `tests`, `effects`, `verdicts`, `location_dispersion`, `periods`, `design` and
        `sample`. They hold the numbers that `oilkernel paper` gives for the same settings. Coefficients are in
        standard deviations, and effects and slopes in the moment's units: percentage points, for volatility; with
        `logs`, log points for volatility and kurtosis.

    References
    ----------
    Koenker and Bassett (1978), "Regression quantiles", Econometrica 46.

    Examples
    --------
    >>> import oilkernel
    >>> market = oilkernel.load_market("quotes.csv", "prices.csv", "rates.csv")
    >>> densities = oilkernel.daily_densities(market, oilkernel.calibrate(market))
    >>> result = oilkernel.moment_regressions(densities, lags=1, replications=100)
    >>> list(result.verdicts.columns[:4])
    ['hypothesis', 'moment', 'verdict', 'signs']
    """
    densities = resolve_densities(densities)
    options = MomentRegressionOptions.parse(settings)
    control_frame = None if controls is None else load_controls(controls, ReadingOptions())
    sticky_changes = predict_sticky_changes(densities) if options.sticky_strike else None
    design, drop_counts = build_design(
        densities.moments, densities.market.prices, options, control_frame, sticky_changes
    )
    break_tests = None
    if options.break_date:
        break_tests = run_structural_break_tests(design, options.break_date, options, seed, threads)
    draws = run_bootstrap_shard(design, options, seed, threads=threads, progress=progress)
    estimates = compute_regression_estimates(design, [draws], options, options.critical_values == "pointwise", seed)
    verdicts = summarize_verdicts_by_moment(apply_decision_rule(estimates.tests, options))
    verdicts = classify_effects(verdicts, estimates.location_dispersion, options.level)
    for frame in (*estimates, verdicts, break_tests, design):
        if frame is not None:
            set_simulated_flag(frame, densities.simulated)
    return MomentRegressions(
        coefficients=estimates.coefficients,
        tests=estimates.tests,
        effects=estimates.effects,
        verdicts=verdicts,
        location_dispersion=estimates.location_dispersion,
        periods=break_tests,
        design=design,
        sample=drop_counts,
        horizon=densities.horizon,
        simulated=densities.simulated,
        title_suffix=densities.title_suffix,
    )
