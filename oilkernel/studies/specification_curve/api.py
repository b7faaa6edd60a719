"""The Python API of the specification curve. It calls the same stage functions as the workflow's rule."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import pandas as pd
from pydantic import Field

from oilkernel.core.errors import InputError
from oilkernel.core.parallel import ProgressCallback
from oilkernel.core.result import Result, set_simulated_flag
from oilkernel.core.specification import SIGNIFICANCE_LEVEL
from oilkernel.density.sources import DensitySource, resolve_densities
from oilkernel.density.sticky_strikes import refit_sticky_densities
from oilkernel.market.io.formats import DataSources
from oilkernel.market.options import ReadingOptions
from oilkernel.market.readers.series import load_controls
from oilkernel.regression.options import BootstrapOptions, RegressionOptions
from oilkernel.studies.specification_curve.designs import CurveInputs, build_specification_designs
from oilkernel.studies.specification_curve.inference import EFFECT_KEYS, estimate_curve
from oilkernel.studies.specification_curve.options import Specification, SpecificationCurveOptions
from oilkernel.surface.custom import CUSTOM_MODEL_NAME
from oilkernel.surface.fits import get_surface_model_name
from oilkernel.surface.fitting import get_fit_options


class _CurveKeywords(SpecificationCurveOptions, BootstrapOptions):
    """The keyword arguments of `estimate_specification_curve`."""

    level: float = Field(default=SIGNIFICANCE_LEVEL, gt=0, lt=1)
    lags: int = RegressionOptions().lags
    drop_wildest_months: int = RegressionOptions().drop_wildest_months
    start: date | None = None
    end: date | None = None


@dataclass(frozen=True, repr=False, eq=False)
class SpecificationCurve(Result):
    """The result of `estimate_specification_curve`."""

    estimates: pd.DataFrame
    """moment, term, effect and specification; slope, se and t; and the specification's level on each axis."""
    summary: pd.DataFrame
    """moment, term and effect; the simultaneous critical_value; median_t, min_t and max_t; positive_share and
    negative_share, of the specifications that exceed it; robust; axis, which explains the largest share of the variance
    of t, with axis_label and axis_share; the counts specifications, rows and replications; and omitted, which is empty
    or the reason that some specifications could not be estimated."""
    horizon: int
    simulated: bool
    title_suffix: str

    @property
    def title(self) -> str:
        row = self.summary.iloc[0]
        return (
            f"Specification curve of the {self.horizon}-day moments{self.title_suffix}: "
            f"{row['specifications']:,} specifications on {row['rows']:,} common days"
        ) + (f"\nOthers are omitted: {row['omitted']}" if row["omitted"] else "")

    def to_frame(self) -> pd.DataFrame:
        """Return `estimates`."""
        return self.estimates

    def _build_summary(self) -> pd.DataFrame:
        return self.summary.set_index(EFFECT_KEYS)[["median_t", "positive_share", "negative_share", "robust", "axis"]]


def estimate_specification_curve(
    densities: DensitySource,
    controls: DataSources | None = None,
    *,
    axes: Mapping[str, Sequence[Any]] | None = None,
    seed: int = 0,
    threads: int = 1,
    progress: ProgressCallback | None = None,
    **settings: Any,
) -> SpecificationCurve:
    """Estimate the returns' effects on the moments under 72 specifications, with simultaneous inference.

    The specifications cross the moments' definition (truncated, untruncated, quantile), the same day's other moments
    as controls or not, the transform (levels, logs, differences), the sticky-strike control or not, and the measure
    (physical, risk-neutral). All are fitted to the same days and the same block resamples. An effect is robust if its
    t-ratio exceeds the simultaneous critical value, with one sign, in at least 90% of them.

    Parameters
    ----------
    densities : DailyDensities or SavedRun
        The result of `daily_densities` or `open_run`. With custom surfaces, the sticky-strike control is omitted.
    controls : data frame or path, optional
        Extra regressors in every specification, as for `moment_regressions`.
    axes : mapping, optional
        Further axes: the values of `regression.lags` or of a `fit`, `scores`, `pool` or `calibration` setting, by its
        dotted name, such as `{"calibration.method": ["kde", "shrunk"]}`.
    seed : int
        The random seed of the bootstrap.
    threads : int
        The number of worker threads.
    progress : callable, optional
        Called with the completed and the total number of specifications.
    **settings
        `replications`, `block`, `level`, `lags`, `start`, `end` or `drop_wildest_months`.

    Returns
    -------
    SpecificationCurve
        The frames `estimates` and `summary`. A slope is the moment's change after a 1% move in the term's direction,
        so it is positive if the move raises the moment. Its location effect is the mean over the quantiles 0.40 to
        0.60, and its dispersion effect is half the difference between the quantiles 0.9 and 0.1.

    References
    ----------
    Simonsohn, Simmons and Nelson (2020), "Specification curve analysis", Nature Human Behaviour 4, 1208-1214.

    Examples
    --------
    >>> import oilkernel
    >>> market = oilkernel.load_market("quotes.csv", "prices.csv", "rates.csv")
    >>> densities = oilkernel.daily_densities(market, oilkernel.calibrate(market))
    >>> curve = oilkernel.estimate_specification_curve(densities, replications=20)
    >>> curve.estimates["specification"].nunique()
    72
    """
    densities = resolve_densities(densities)
    options = _CurveKeywords.parse({"axes": {} if axes is None else axes, **settings})
    is_custom = get_surface_model_name(densities.fits) == CUSTOM_MODEL_NAME
    if is_custom and "fit" in options.axes:
        raise InputError("an axis of a fit setting requires fits of a registered surface model, not custom surfaces")
    values = dict(densities.options) | dict(options) | ({} if is_custom else dict(get_fit_options(densities.fits)))
    base = Specification.parse(
        {
            group: {field: values.get(field, default) for field, default in defaults}
            for group, defaults in Specification()
        }
    )
    market = densities.market
    inputs = CurveInputs(
        base=base,
        horizon=densities.horizon,
        quotes=market.quotes[market.quotes["date"].isin(densities.fits["date"])],
        forwards=market.forwards,
        prices=market.prices,
        fits=densities.fits,
        sticky_fits=None if is_custom else refit_sticky_densities(densities),
        controls=None if controls is None else load_controls(controls, ReadingOptions()),
    )
    designs, reason = build_specification_designs(inputs, options, options, threads)
    estimates, summary, _ = estimate_curve(
        designs, options, options.level, seed, omission_reason=reason, threads=threads, progress=progress
    )
    estimates, summary = (set_simulated_flag(frame, densities.simulated) for frame in (estimates, summary))
    return SpecificationCurve(estimates, summary, densities.horizon, densities.simulated, densities.title_suffix)
