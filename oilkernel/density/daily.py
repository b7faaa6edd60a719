"""The Python API from a market and its fits to daily densities, without an output directory."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from oilkernel.core.calendar import DAYS_PER_YEAR
from oilkernel.core.errors import InputError
from oilkernel.core.result import Result, format_simulated_suffix, set_simulated_flag
from oilkernel.core.specification import MAIN_HORIZON, MOMENT_COLUMNS
from oilkernel.core.validation import check_integer
from oilkernel.density.calibrations.base import Calibration
from oilkernel.density.calibrations.registry import CalibrationOptions
from oilkernel.density.options import (
    MomentDefinition,
    MomentOptions,
    ScoreOptions,
    TrainingSampleOptions,
    describe_truncation,
)
from oilkernel.density.pipeline import DensityPipeline
from oilkernel.density.risk_neutral import RiskNeutralDensities
from oilkernel.density.scores import compute_risk_neutral_scores
from oilkernel.density.single_day import DayDensities, build_day_densities
from oilkernel.market.dataset import Market
from oilkernel.surface.fits import is_failed_fit, sort_fits_by_date, validate_fits
from oilkernel.surface.option_chains import OptionChains

MAX_VOLATILITY_ERROR = 0.15  # median relative difference between fitted and quoted volatility
TRUNCATED_MASS_THRESHOLD = 0.05  # the title counts the days above it


class DensityOptions(ScoreOptions, TrainingSampleOptions, CalibrationOptions, MomentOptions):
    """All options of `daily_densities` in one model, so that an unknown keyword's error suggests the closest name."""


@dataclass(frozen=True, repr=False, eq=False)
class DailyDensities(Result):
    """Every day's risk-neutral and physical density at one horizon."""

    market: Market
    fits: pd.DataFrame
    """The successful fits, row-aligned with `scores` and `moments`."""
    failed_fits: pd.DataFrame
    """The failed fits, with the reason in `failure`."""
    horizon: int
    options: DensityOptions
    risk_neutral: RiskNeutralDensities
    """The densities under which the outcomes are scored."""
    calibration: Calibration
    scores: pd.DataFrame
    """date; outcome, the log return over the horizon; its normal score and log_density under Q; and its
    log_density_physical and pit_physical. NaN without an outcome, the last two also without a physical density."""
    moments: pd.DataFrame
    """date; vol (annualized percent), skew, kurt and the truncated mass cut_mass, NaN without a physical density; the
    same under Q, with the suffix _q; pool, the training sample size; support, strike_low_sd and strike_high_sd,
    in standard deviations; and the shares beyond those strikes: extrapolated_probability, and _m2, _m3 and _m4."""

    @property
    def method(self) -> str:
        """The name of the calibration."""
        return self.options.method

    @property
    def clip(self) -> float:
        """The minimum distance of a PIT from 0 and 1."""
        return self.options.clip

    @property
    def training_options(self) -> TrainingSampleOptions:
        """The options of the calibration's training sample."""
        return self.calibration.training_sample.options

    @property
    def simulated(self) -> bool:
        """Whether the market is simulated."""
        return self.market.provenance.simulated

    @property
    def title_suffix(self) -> str:
        """The labels for simulated data and look-ahead bias, appended to the title of every derived result."""
        look_ahead = " (fitted with look-ahead)" if self.options.members == "full_sample" else ""
        return format_simulated_suffix(self.simulated) + look_ahead

    @property
    def parameters(self) -> pd.DataFrame:
        """The calibration's parameter estimates on each date."""
        values = pd.DataFrame(self.calibration.parameters, columns=list(self.calibration.PARAMETER_NAMES))
        return set_simulated_flag(pd.concat([self.scores["date"], values], axis=1), self.simulated)

    def day(self, date: object) -> DayDensities:
        """Return the densities and pricing kernel of `date`, from the data available on it."""
        inputs = pd.concat([self.fits, self.failed_fits]), self.market.forwards, self.scores
        densities = build_day_densities(date, *inputs, self.horizon, self.calibration, self.clip)
        return replace(densities, simulated=self.simulated)

    @property
    def title(self) -> str:
        title = (
            f"{self.horizon}-day densities on {len(self.scores):,} days{self.title_suffix}, "
            f"{self.calibration.is_fitted.sum():,} of them with a physical density ({self.method}). "
        )
        if len(self.failed_fits):
            title += f"Days skipped for a failed surface fit: {len(self.failed_fits):,}. "
        if unconverged_count := self.calibration.unconverged.sum():
            title += f"The calibration did not converge on {unconverged_count:,} days. "
        title += f"Moments are {describe_truncation(self.options.support, self.options.definition)}"
        if day_count := (self.moments["cut_mass"] > TRUNCATED_MASS_THRESHOLD).sum():
            title += f", which excludes over {TRUNCATED_MASS_THRESHOLD:.0%} of the physical mass on {day_count:,} days"
        return title

    def to_frame(self) -> pd.DataFrame:
        """Return `scores` joined with `moments` on date."""
        return self.scores.merge(self.moments, on="date")

    def _build_summary(self) -> pd.DataFrame:
        moments = self.moments[[*MOMENT_COLUMNS, *(f"{name}_q" for name in MOMENT_COLUMNS)]].dropna(axis=1, how="all")
        return moments.describe(percentiles=[0.1, 0.5, 0.9]).T


def daily_densities(
    market: Market,
    fits: pd.DataFrame,
    horizon: int = MAIN_HORIZON,
    method: str = CalibrationOptions().method,
    support: float | None = MomentOptions().support,
    *,
    definition: MomentDefinition = "central",
    threads: int = 1,
    **options: Any,
) -> DailyDensities:
    """Estimate each day's risk-neutral and physical density of the log return, with their scores and moments.

    A day's physical density is fitted to the outcomes realized by that day, so the first year has none.
    Risk-neutral densities and moments exist on every day, for any sample length.

    Parameters
    ----------
    market : Market
        From `load_market`.
    fits : DataFrame
        From `calibrate`; or a custom frame with the columns `date` and `surface`.
    horizon : int
        In calendar days.
    method : {"kde", "beta", "power", "conditional", "shrunk"}
        The calibration from Q to P. `kde` is a kernel density estimate of past normal scores. `beta` follows Fackler
        and King (1990), `power` Bliss and Panigirtzoglou (2004), and `conditional` Schreindorfer and Sichert. `shrunk`
        shrinks the ratio of the densities towards one.
    support : float or None
        The truncation point of the moments, in at-the-money standard deviations from the forward, or None.
    definition : {"central", "quantile"}
        `quantile` replaces the central moments by the interquartile range over 1.349, Hinkley's skewness and Ruppert's
        kurtosis, from the 5%, 25%, 50%, 75% and 95% quantiles. A normal then has kurtosis 2.44. `support` is unused.
    threads : int
        The thread count for the moments. It does not affect the results.
    **options
        The `scores` and `pool` settings, unprefixed: `clock`, `clip`, `min_scores`, `members`, `bandwidth`.

    Returns
    -------
    DailyDensities
        With the frames `scores`, `moments` (volatility in annualized percent; a normal has kurtosis 3) and
        `parameters`, and `day(date)`. It is the input of `forecast_contest` and `moment_regressions`.

    Raises
    ------
    InputError
        If the horizon is under half the shortest quoted expiry or over twice the longest, on the median day; or
        if the fits are of another market.

    References
    ----------
    Fackler and King (1990), doi:10.2307/1243146. Bliss and Panigirtzoglou (2004), Journal of Finance 59, 407-446.
    Schreindorfer and Sichert (2025), Journal of Financial Economics 171, 104106.

    Examples
    --------
    >>> import oilkernel
    >>> market = oilkernel.load_market("quotes.csv", "prices.csv", "rates.csv")
    >>> densities = oilkernel.daily_densities(market, oilkernel.calibrate(market), method="shrunk")
    >>> gain = (densities.scores["log_density_physical"] - densities.scores["log_density"]).mean()
    >>> last_day = densities.day(densities.scores["date"].iloc[-1])
    >>> negative_return_probability = last_day.physical_cdf(0.0)
    """
    if not isinstance(market, Market):
        raise InputError(f"market must be the result of load_market, not {type(market).__name__}")
    horizon = check_integer(horizon, "horizon", 1)
    parsed = DensityOptions.parse({"method": method, "support": support, "definition": definition, **options})
    training_options = TrainingSampleOptions(**parsed.model_dump(include=set(TrainingSampleOptions.model_fields)))
    all_fits = sort_fits_by_date(fits).astype({"date": market.forwards["date"].dtype})
    fits, failed_fits = validate_fits(all_fits, horizon / DAYS_PER_YEAR), all_fits[is_failed_fit(all_fits)]
    _check_fits_match_market(fits, market)

    scores = compute_risk_neutral_scores(fits, market.forwards, market.prices, horizon, parsed)
    pipeline = DensityPipeline(fits, market.forwards, scores, horizon, training_options, parsed, parsed.clip)
    risk_neutral, calibration = pipeline.risk_neutral, pipeline.calibration
    moments = pipeline.compute_moments(parsed.support, threads, definition=parsed.definition)
    moments = moments.join(pipeline.compute_strike_coverage(market.quotes, parsed.support))
    scores["log_density_physical"], scores["pit_physical"] = calibration.evaluate_outcomes(scores, risk_neutral)
    scores, moments = (set_simulated_flag(frame, market.provenance.simulated) for frame in (scores, moments))
    return DailyDensities(market, fits, failed_fits, horizon, parsed, risk_neutral, calibration, scores, moments)


def _check_fits_match_market(fits: pd.DataFrame, market: Market) -> None:
    """Raise `InputError` if `fits` is of another market. Fits to a subset of the market's quotes are valid."""
    hint, quote_counts = "Pass the market that was fitted.", market.quotes["date"].value_counts()
    if (is_unquoted := ~fits["date"].isin(quote_counts.index)).any():
        raise InputError(f"{fits['date'][is_unquoted].iloc[0]:%Y-%m-%d} has a fit but no quotes. {hint}")
    if not {"quotes", "atm_vol_30"} <= set(fits) or (fits["quotes"] == fits["date"].map(quote_counts)).mean() > 0.5:
        return
    quoted_volatility = 100 * OptionChains.from_quotes(market.on(fits["date"]).quotes).compute_quoted_volatility()
    if (error := (fits["atm_vol_30"] / quoted_volatility - 1).abs().median()) > MAX_VOLATILITY_ERROR:
        raise InputError(f"atm_vol_30 of the fits differs from the quoted volatility by a median {error:.0%}. {hint}")
