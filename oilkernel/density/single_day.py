"""One day's densities and pricing kernel, and the valuation of a payoff."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from oilkernel.core.black import compute_implied_sd
from oilkernel.core.calendar import DAYS_PER_YEAR
from oilkernel.core.errors import InputError, ShortSampleError
from oilkernel.core.result import Result, format_simulated_suffix, set_simulated_flag
from oilkernel.core.validation import FloatArray, check_finite_array
from oilkernel.density.calibrations.base import Calibration
from oilkernel.density.flat_tails import FlatTailCalibration
from oilkernel.density.indicators.options import MEASURE_LABELS, Measure
from oilkernel.density.kde import compute_covered_range, to_normal_scores
from oilkernel.density.quantiles import compute_quantiles
from oilkernel.density.risk_neutral import DEFAULT_CLIP, EvaluationPoints, RiskNeutralDensities, select_fits
from oilkernel.density.scores import interpolate_carry, interpolate_discount
from oilkernel.market.io.datetimes import parse_user_date
from oilkernel.surface.base import Surface
from oilkernel.surface.custom import CustomSurfaceBatch
from oilkernel.surface.fits import build_surface_batch, is_failed_fit

PAYOFF_CELL_COUNT = 40_000


@dataclass(frozen=True, repr=False)
class PayoffValue(Result):
    """The value of a payoff under both measures."""

    price: float
    """The discounted risk-neutral expectation."""
    expected: float
    """The discounted physical expectation."""
    simulated: bool = False

    @property
    def premium(self) -> float:
        """The risk premium, `price - expected`."""
        return self.price - self.expected

    @property
    def title(self) -> str:
        return "Value of the payoff" + format_simulated_suffix(self.simulated)

    def to_frame(self) -> pd.DataFrame:
        """Return one row with price, expected and premium."""
        return pd.DataFrame([{"price": self.price, "expected": self.expected, "premium": self.premium}])


@dataclass(frozen=True, repr=False, eq=False)
class DayDensities(Result):
    """Functions of the log return x from this day's close over `horizon` days. Each returns an array shaped like x.

    The risk-neutral functions exist on every day. The others raise `InputError` on a day without a physical density.
    Beyond the range of past outcomes, where `kernel` is NaN, they hold the pricing kernel at its last value.
    """

    date: pd.Timestamp
    horizon: int
    model: Surface
    carry: float
    """log(forward / close)."""
    discount: float
    calibration: Calibration | None
    """The calibration of this day only, as day 0."""
    clip: float = DEFAULT_CLIP
    simulated: bool = False
    flat_tails: bool = True
    """If false, the calibration is extrapolated beyond the range of past outcomes, as in the report's tables."""

    @classmethod
    def from_fit(
        cls, fit: pd.Series, forwards: pd.DataFrame, horizon: int, calibration: Calibration | None, clip: float
    ) -> DayDensities:
        """Build the densities from one row of the fits."""
        curve, maturity = forwards[forwards["date"] == fit["date"]], horizon / DAYS_PER_YEAR
        carry, discount = interpolate_carry(curve, maturity)[0], interpolate_discount(curve, maturity)[0]
        model = build_surface_batch(pd.DataFrame([fit])).get_surface(0)
        return cls(fit["date"], horizon, model, carry, discount, calibration, clip)

    @property
    def maturity(self) -> float:
        """The horizon in years."""
        return self.horizon / DAYS_PER_YEAR

    @property
    def sd(self) -> float:
        """The at-the-money standard deviation."""
        return float(self._source.sd[0])

    @property
    def has_physical(self) -> bool:
        """Whether this day has a physical density."""
        return self.calibration is not None and bool(self.calibration.is_fitted[0])

    def risk_neutral(self, x: ArrayLike) -> FloatArray:
        """Return the risk-neutral density, per unit of log return."""
        return self.model.pdf(np.asarray(x) - self.carry, self.maturity)

    def risk_neutral_cdf(self, x: ArrayLike) -> FloatArray:
        """Return the risk-neutral CDF."""
        return self.model.cdf(np.asarray(x) - self.carry, self.maturity)

    def compute_implied_volatility(self, x: ArrayLike) -> FloatArray:
        """Return the Black volatility, an annualized fraction, of the option struck at exp(x) times the close."""
        log_strike = check_finite_array(x, "x") - self.carry
        strikes = np.exp(log_strike).ravel()
        time_values = self.model.call(strikes, self.maturity) - np.maximum(1 - strikes, 0)
        volatility: FloatArray = compute_implied_sd(log_strike.ravel(), time_values) / self.maturity**0.5
        return volatility.reshape(log_strike.shape)[()]

    def score(self, x: ArrayLike) -> FloatArray:
        """Return the standard normal quantile of the risk-neutral CDF."""
        return to_normal_scores(self.risk_neutral_cdf(x), self.clip)

    def physical(self, x: ArrayLike) -> FloatArray:
        """Return the physical density, per unit of log return."""
        return self.risk_neutral(x) * np.exp(self._evaluate_function(self._physical_model.log_ratio, x))

    def physical_cdf(self, x: ArrayLike) -> FloatArray:
        """Return the physical CDF."""
        return self._evaluate_function(self._physical_model.cdf, x)

    def quantile(self, probability: ArrayLike, measure: Measure = "risk_neutral") -> FloatArray:
        """Return the log return at which the CDF of `measure`, "risk_neutral" or "physical", equals `probability`."""
        if measure not in MEASURE_LABELS:
            raise InputError(f"measure must be 'risk_neutral' or 'physical', not {measure!r}")
        levels = check_finite_array(probability, "probability")
        calibration = self._physical_model if measure == "physical" else None
        return compute_quantiles(self._source, levels.ravel(), calibration).reshape(levels.shape)[()]

    def kernel(self, x: ArrayLike) -> FloatArray:
        """Return the pricing kernel f_Q / f_P. It is NaN outside the range covered by the training scores."""
        calibration, z = self._get_calibration(), self.score(x)
        low, high = compute_covered_range(calibration.training_sample.scores[: calibration.training_sample.size[0]])
        log_kernel: FloatArray = np.where(
            (z >= low) & (z <= high), -self._evaluate_function(self._physical_model.log_ratio, x), np.nan
        )
        return np.exp(log_kernel)

    def value(self, payoff: Callable[[FloatArray], ArrayLike]) -> PayoffValue:
        """Value `payoff`, a function from an array of gross returns S_T / S_t to amounts, under both measures."""
        points = self._source.evaluate_full_range(0, PAYOFF_CELL_COUNT + 1)
        is_unclipped = (points.cdf[0] > self.clip) & (points.cdf[0] < 1 - self.clip)
        edges, *cdfs = (
            values[0, is_unclipped] for values in (points.log_return, points.cdf, self._physical_model.cdf(points))
        )
        amounts = check_finite_array(payoff(np.exp((edges[1:] + edges[:-1]) / 2)), "the payoff")
        price, expected = (self.discount * np.sum(amounts * np.diff(cdf[1:-1], prepend=0, append=1)) for cdf in cdfs)
        return PayoffValue(float(price), float(expected), self.simulated)

    @property
    def title(self) -> str:
        return f"{self.horizon}-day densities on {self.date:%Y-%m-%d}" + format_simulated_suffix(self.simulated)

    def to_frame(self) -> pd.DataFrame:
        """Return the densities and pricing kernel within four standard deviations of the forward."""
        x = self.carry + self.sd * np.linspace(-4, 4, 401)
        columns = {"log_return": x, "score": self.score(x), "risk_neutral": self.risk_neutral(x)}
        if self.has_physical:
            columns |= {"physical": self.physical(x), "kernel": self.kernel(x)}
        return set_simulated_flag(pd.DataFrame(columns), self.simulated)

    def _build_summary(self) -> pd.DataFrame:
        return self.to_frame().iloc[::25].set_index("log_return")

    @cached_property
    def _source(self) -> RiskNeutralDensities:
        surfaces = CustomSurfaceBatch([self.model])
        return RiskNeutralDensities(surfaces, np.array([self.maturity]), np.array([self.carry]), self.clip)

    @cached_property
    def _physical_model(self) -> Calibration | FlatTailCalibration:
        calibration = self._get_calibration()
        return FlatTailCalibration.from_calibration(calibration, self._source) if self.flat_tails else calibration

    def _get_calibration(self) -> Calibration:
        message = f"{self.date:%Y-%m-%d} has no physical density"
        if self.calibration is None or not self.calibration.training_sample.size[0]:
            raise ShortSampleError(f"{message}: too few outcomes were realized by that date")
        if not self.has_physical:
            raise InputError(f"{message}: the calibration's fit did not converge")
        return self.calibration

    def _evaluate_function(self, function: Callable[[EvaluationPoints], FloatArray], x: ArrayLike) -> FloatArray:
        log_return = check_finite_array(x, "x")
        return function(self._source.evaluate_at([0], log_return.ravel())).reshape(log_return.shape)[()]


def build_day_densities(
    date: object,
    fits: pd.DataFrame,
    forwards: pd.DataFrame,
    scores: pd.DataFrame,
    horizon: int,
    calibration: Calibration,
    clip: float,
) -> DayDensities:
    """Build the densities of `date` from the data available on it. `calibration` must be fitted to `scores`."""
    target, dates = parse_user_date(date), scores["date"]
    row = int((dates - target).abs().argmin())
    if (nearest := dates.iloc[row]) != target:
        failed_fits = fits[(fits["date"] == target) & is_failed_fit(fits)]
        reason = f": {failed_fits['failure'].iloc[0]}" if len(failed_fits) else ""
        raise InputError(f"there is no fit on {target:%Y-%m-%d}{reason}. The nearest is on {nearest:%Y-%m-%d}.")
    fit = select_fits(fits, dates.iloc[[row]]).iloc[0]
    return DayDensities.from_fit(fit, forwards, horizon, calibration.select_day(row), clip)
