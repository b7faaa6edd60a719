"""The table of daily indicators, with one row per date and measure."""

from collections.abc import Sequence

import pandas as pd

from oilkernel.core.result import set_simulated_flag
from oilkernel.density.flat_tails import FlatTailCalibration
from oilkernel.density.indicators.distribution import summarize_distributions
from oilkernel.density.indicators.options import IndicatorOptions
from oilkernel.density.indicators.premia import compute_variance_indicators
from oilkernel.density.pipeline import DensityPipeline
from oilkernel.density.risk_neutral import select_fits
from oilkernel.density.sources import DensitySource, resolve_densities

_DEFAULTS = IndicatorOptions()


def compute_indicators(
    densities: DensitySource,
    *,
    method: str = _DEFAULTS.method,
    levels: Sequence[float] = tuple(_DEFAULTS.levels),
    thresholds: Sequence[float] = tuple(_DEFAULTS.thresholds),
) -> pd.DataFrame:
    """Compute each day's quantiles, tail probabilities and risk premia, from the data available on that day.

    The distributions are untruncated. Beyond the range of past outcomes the pricing kernel is held constant.

    Parameters
    ----------
    densities : DailyDensities or SavedRun
        From `daily_densities`, or from `open_run` for its main horizon.
    method : str
        The calibration from Q to P, as in `daily_densities`. It need not be that of `densities`.
    levels : sequence of float
        The probabilities of the quantiles.
    thresholds : sequence of float
        The sizes of the falls and rises, as simple returns: 0.2 is 20%.

    Returns
    -------
    DataFrame
        One row per `date` and `measure` (`risk_neutral` or `physical`). `mean` and `p05` to `p95` are simple returns
        from the close, and `prob_fall_20`, `prob_rise_20` and so on are probabilities. Physical rows are NaN during the
        burn-in. Risk-neutral rows also have `variance`, `downside_semivariance`, `upside_semivariance` and `svix`
        (annualized fractions); each variance's excess over its realized value in the past horizon, `variance_premium`,
        `downside_variance_premium` and `upside_variance_premium`; and `skewness_premium`, upside minus downside.

    References
    ----------
    Martin (2017), Quarterly Journal of Economics 132, 367-433. Feunou, Jahan-Parvar and Okou (2018), Journal of
    Financial Econometrics 16, 341-383.

    Examples
    --------
    >>> import oilkernel
    >>> indicators = oilkernel.compute_indicators(oilkernel.open_run("results"))
    >>> fall_probability = indicators.pivot(index="date", columns="measure", values="prob_fall_20")
    >>> fall_probability.columns.tolist()
    ['physical', 'risk_neutral']
    """
    options = IndicatorOptions.parse({"method": method, "levels": levels, "thresholds": thresholds})
    daily = resolve_densities(densities)
    market = daily.market
    pipeline = DensityPipeline(
        daily.fits, market.forwards, daily.scores, daily.horizon, daily.training_options, options, daily.clip
    )
    return set_simulated_flag(tabulate_indicators(pipeline, market.quotes, market.prices, options), daily.simulated)


def tabulate_indicators(
    pipeline: DensityPipeline, quotes: pd.DataFrame, prices: pd.DataFrame, options: IndicatorOptions
) -> pd.DataFrame:
    """Return the frame of `compute_indicators` for the days and the calibration of `pipeline`."""
    dates = pipeline.scores["date"].reset_index(drop=True)
    densities = pipeline.build_horizon_densities(dates)
    calibration = FlatTailCalibration.from_calibration(pipeline.calibration, densities)
    variances = compute_variance_indicators(select_fits(pipeline.fits, dates), quotes, prices, pipeline.horizon)
    frames = {
        "risk_neutral": summarize_distributions(densities, None, options).join(variances),
        "physical": summarize_distributions(densities, calibration, options),
    }
    stacked = pd.concat({name: frame.set_index(dates) for name, frame in frames.items()}, names=["measure"])
    return stacked.swaplevel().reset_index().sort_values("date", kind="stable", ignore_index=True)
