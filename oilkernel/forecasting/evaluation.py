"""The Python API of the forecast evaluation. It calls the same stage functions as the workflow's rules."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from oilkernel.core.errors import InputError
from oilkernel.core.result import Result, set_simulated_flag
from oilkernel.core.specification import SIGNIFICANCE_LEVEL
from oilkernel.core.validation import check_integer, check_positive_number
from oilkernel.density.daily import DailyDensities
from oilkernel.density.sources import DensitySource, resolve_densities
from oilkernel.forecasting.benchmarks import compute_benchmark_forecasts
from oilkernel.forecasting.forecasts import compute_all_calibration_forecasts, compute_daily_forecasts
from oilkernel.forecasting.model_comparison import compare_forecast_models
from oilkernel.forecasting.options import ForecastEvaluationOptions
from oilkernel.forecasting.ranking import H1Verdict, rank_forecasts
from oilkernel.forecasting.user_models import validate_user_model_horizons
from oilkernel.market.options import ReadingOptions
from oilkernel.market.readers.series import load_benchmark_forecasts


@dataclass(frozen=True, repr=False, eq=False)
class ForecastContest(Result):
    """The result of `forecast_contest`. Log scores are natural logs of the log return's density; higher is better."""

    densities: DailyDensities
    options: ForecastEvaluationOptions
    seed: int
    daily: pd.DataFrame
    """One row for each model and day: date, model, outcome, log_score, pit, and the PIT's normal score."""
    forecasts: pd.DataFrame
    """The non-overlapping subsample that starts on each model's first day, as in the paper."""
    standings: pd.DataFrame
    """The original study's table, computed from `forecasts`: one row for each model."""
    h1: H1Verdict
    """The test of H1 on `daily`: the `verdict`, its `p_value`, and the score differentials `leads`."""

    @property
    def simulated(self) -> bool:
        """Whether the market is simulated."""
        return self.densities.simulated

    @cached_property
    def wider(self) -> pd.DataFrame:
        """All calibrations and benchmarks on all days: log score, CRPS, value at risk and the model confidence set."""
        densities = self.densities
        forecasts = compute_all_calibration_forecasts(
            self.daily,
            densities.scores,
            densities.fits,
            densities.market.forwards,
            densities.training_options,
            densities.clip,
        )
        comparison = compare_forecast_models(forecasts, self.options.replications, self.seed)
        return set_simulated_flag(comparison, self.simulated)

    @property
    def title(self) -> str:
        day_count = self.daily["date"].nunique()
        incomplete = self.h1.leads[self.h1.leads["days"] < day_count].itertuples()
        lines = [
            f"{self.densities.horizon}-day forecast evaluation on {day_count:,} days{self.densities.title_suffix}.",
            f"H1 {self.h1.verdict}: {self.h1.reason}.",
            *(f"{row.model} is compared on the {row.days:,} days that it forecasts." for row in incomplete),
        ]
        return "\n".join(lines)

    def to_frame(self) -> pd.DataFrame:
        """Return `standings` joined with the daily score differentials of `h1`."""
        differentials = self.h1.leads.set_index("model").rename(columns={"p_value": "p"}).add_prefix("daily_")
        differentials = differentials.rename(columns={"daily_days": "days"})
        return set_simulated_flag(self.standings.drop(columns="start").join(differentials, on="model"), self.simulated)

    def _build_summary(self) -> pd.DataFrame:
        columns = ["forecasts", "mean_score", "lead", "amisano_giacomini_p", "daily_lead", "daily_p"]
        return self.to_frame().set_index("model")[columns]


def forecast_contest(
    densities: DensitySource,
    rivals: pd.DataFrame | None = None,
    *,
    level: float = SIGNIFICANCE_LEVEL,
    seed: int = 0,
    **options: Any,
) -> ForecastContest:
    """Compare the calibrated density's forecasts with the risk-neutral density, GARCH, past returns and user models.

    Every model forecasts the log return over the horizon on every day, using only data available on that day. H1 holds
    if the calibrated density's score differential against each benchmark is significantly positive, and it passes the
    calibration tests on most non-overlapping subsamples.

    Parameters
    ----------
    densities : DailyDensities or SavedRun
        The result of `daily_densities`, which sets the horizon and the calibration.
    rivals : DataFrame or path, optional
        Additional benchmark forecasts, with the columns `date` (the forecast origin), `horizon` (calendar days),
        `model` (a name), `log_score` (the natural log of the density of the log return, at
        `densities.scores["outcome"]`) and `pit` (the CDF at that outcome). A model with missing days is compared on
        the days that it forecasts.
    level : float
        The significance level of the tests.
    seed : int
        The random seed of the GARCH paths and of the tests in `wider`.
    **options
        The `contest` settings, without the prefix: `start`, `end`, `training_days`, `paths`, `replications`.

    Returns
    -------
    ForecastContest
        The ranking `standings`, the verdict `h1`, each day's scores `daily`, and `wider`, which compares all
        calibrations and is computed on first access.

    Raises
    ------
    ShortSampleError
        If the evaluation period, or a model in `rivals`, has fewer than eight non-overlapping forecasts.

    References
    ----------
    Amisano and Giacomini (2007) compare log scores, and Berkowitz (2001) tests calibration. The daily test's standard
    errors follow Kiefer and Vogelsang (2005).

    Examples
    --------
    >>> import oilkernel
    >>> from scipy.stats import norm
    >>> market = oilkernel.load_market("quotes.csv", "prices.csv", "rates.csv")
    >>> densities = oilkernel.daily_densities(market, oilkernel.calibrate(market))
    >>> days, normal = densities.scores.dropna(subset="outcome"), norm(0, 0.12)
    >>> rivals = days[["date"]].assign(
    ...     horizon=30, model="normal", log_score=normal.logpdf(days["outcome"]), pit=normal.cdf(days["outcome"])
    ... )
    >>> evaluation = oilkernel.forecast_contest(densities, rivals=rivals)
    >>> evaluation.h1.leads["model"].tolist()
    ['risk_neutral', 'garch_t', 'historical_kde', 'normal']
    """
    densities = resolve_densities(densities)
    if check_positive_number(level, "level") >= 1:
        raise InputError(f"level must be between 0 and 1, not {level!r}")
    parsed_options, seed = ForecastEvaluationOptions.parse(options), check_integer(seed, "seed", 0)
    scores, horizon, market = densities.scores, densities.horizon, densities.market
    if rivals is not None:
        rivals = load_benchmark_forecasts(rivals, ReadingOptions())
        validate_user_model_horizons(rivals, [horizon])

    daily = compute_daily_forecasts(
        scores,
        compute_benchmark_forecasts(scores, market.prices, horizon, parsed_options, seed),
        horizon,
        densities.training_options,
        densities.options,
        densities.clip,
        densities.fits,
        market.forwards,
        rivals,
    )
    forecasts, standings, h1_frame = rank_forecasts(daily, level)
    for frame in (daily, forecasts, standings):
        set_simulated_flag(frame, densities.simulated)
    h1 = H1Verdict.from_frame(h1_frame, level, densities.simulated)
    return ForecastContest(densities, parsed_options, seed, daily, forecasts, standings, h1)
