"""`oilkernel.plot`, which chooses a figure by the type of a result."""

import math
from collections.abc import Sequence
from functools import partial, singledispatch

import pandas as pd
from matplotlib import pyplot
from matplotlib.figure import Figure

from oilkernel.core.errors import InputError
from oilkernel.core.result import is_simulated
from oilkernel.core.specification import SIGNIFICANCE_LEVEL
from oilkernel.density.daily import DailyDensities
from oilkernel.density.pricing_kernel.estimation import KernelEstimate
from oilkernel.density.pricing_kernel.monotonicity import MonotonicityTest
from oilkernel.density.single_day import DayDensities
from oilkernel.exhibits.day_comparison import plot_days
from oilkernel.exhibits.event_marks import mark_events
from oilkernel.exhibits.labels import MOMENT_AXIS_LABELS
from oilkernel.exhibits.style import (
    BLACK,
    GREY,
    add_panel_titles,
    add_simulated_label,
    create_subplots,
    use_figure_style,
)
from oilkernel.exhibits.topics import densities, forecasting, market, mechanisms, moments, regressions, surfaces
from oilkernel.exhibits.topics.followups import plot_event_paths, plot_impulse_responses, plot_predictions
from oilkernel.exhibits.topics.indicators import plot_tail_probabilities
from oilkernel.exhibits.topics.specification_curve import plot_specification_curve
from oilkernel.forecasting.evaluation import ForecastContest
from oilkernel.market.dataset import Market
from oilkernel.market.io.formats import DataSources
from oilkernel.market.options import ReadingOptions
from oilkernel.market.readers.events import load_events
from oilkernel.mechanisms.capm import ConditionalCapm
from oilkernel.mechanisms.comparison import VolatilityModels
from oilkernel.mechanisms.kernel_regression import KernelRegression
from oilkernel.regression.inference import BootstrapTest
from oilkernel.regression.moment_regressions import MomentRegressions
from oilkernel.regression.process import QuantileProcess
from oilkernel.studies.followups.event_study import EventStudy
from oilkernel.studies.followups.impulse_responses import ImpulseResponses
from oilkernel.studies.followups.predictive_regressions import PredictiveRegressions
from oilkernel.studies.specification_curve.api import SpecificationCurve


def plot(result: object, *other_days: DayDensities, events: DataSources | None = None) -> Figure:
    """Plot a result in the style of the paper's figures, with a label if its data is simulated.

    Parameters
    ----------
    result : object
        The return value of a public function: a market, fits, daily or single-day densities, their moments or
        indicators, a pricing kernel, a forecast evaluation, regressions, a specification curve, a hypothesis test, or
        volatility models.
    *other_days : DayDensities
        Further days, to compare with the day `result` on the same axes.
    events : data frame or path, optional
        The columns `date` and `label`, to mark on a time-series figure.

    Returns
    -------
    matplotlib.figure.Figure
        Registered with pyplot, so that a notebook displays it. The axis labels give the units.

    Examples
    --------
    >>> import oilkernel
    >>> figure = oilkernel.plot(oilkernel.open_run("results").data("moments_30"))
    >>> len(figure.axes)  # volatility, skewness and kurtosis
    3
    """
    results = [result, *other_days]
    figure = use_figure_style(_plot_result)(results if other_days else result)
    if events is not None:
        mark_events(figure, load_events(events, ReadingOptions()))
    if any(map(is_simulated, result if isinstance(result, list | tuple) else results)):
        add_simulated_label(figure)
    vars(figure)["_repr_mimebundle_"] = partial(_close_displayed_figure, figure)
    return pyplot.figure(figure)


def _close_displayed_figure(figure: Figure, **_: object) -> None:
    """Run when IPython displays `figure`. The inline backend would show an open figure again after the cell."""
    if "inline" in pyplot.get_backend():
        pyplot.close(figure)


@singledispatch
def _plot_result(result: object) -> Figure:
    raise InputError(f"there is no figure for a {type(result).__name__}")


@_plot_result.register
def _plot_frame(result: pd.DataFrame) -> Figure:
    if "inside_spread" in result:
        return surfaces.plot_fit_history(result)
    if "vol_q" in result:
        return moments.plot_moment_series(result)
    if "measure" in result and any(str(name).startswith("prob_fall_") for name in result):
        return plot_tail_probabilities(result)
    if "vix" in result:
        return surfaces.plot_untruncated_moments(result, MOMENT_AXIS_LABELS)
    raise InputError("the only frames that have a figure are the daily fits, moments and indicators")


@_plot_result.register
def _plot_market(result: Market) -> Figure:
    return market.plot_prices(result.prices, result.provenance)


@_plot_result.register
def _plot_daily_densities(result: DailyDensities) -> Figure:
    return moments.plot_moment_series(result.moments)


@_plot_result.register
def _plot_day_densities(result: DayDensities) -> Figure:
    return plot_days([result])


@_plot_result.register(list)
@_plot_result.register(tuple)
def _plot_day_comparison(result: Sequence[object]) -> Figure:
    days = [day for day in result if isinstance(day, DayDensities)]
    if not days or len(days) < len(result):
        raise InputError("only single days, from day(date), can be compared. Call plot once for each other result.")
    return plot_days(days)


@_plot_result.register
def _plot_kernel_estimate(result: KernelEstimate) -> Figure:
    return densities.plot_kernel(result.to_frame())


@_plot_result.register
def _plot_forecast_evaluation(result: ForecastContest) -> Figure:
    return forecasting.plot_log_scores(result.daily)


@_plot_result.register
def _plot_hypothesis_test(result: BootstrapTest | MonotonicityTest) -> Figure:
    return regressions.plot_null_distribution(result.draws, result.statistic, SIGNIFICANCE_LEVEL, "Test statistic")


@_plot_result.register
def _plot_quantile_process(result: QuantileProcess) -> Figure:
    frame, term_count, quantile_count = result.to_frame(), len(result.names), len(result.quantiles)
    column_count = min(term_count, 4)
    row_count = math.ceil(term_count / column_count)
    figure, panels = create_subplots(row_count, column_count, 0.6 + 1.5 * row_count)
    for index in range(term_count):
        start = index * quantile_count  # by index, because two regressors may share a name
        regressions.draw_coefficient_curve(panels[index], frame.iloc[start : start + quantile_count])
        panels[index].set(xlabel="Quantile level", ylabel="" if index % column_count else "Coefficient")
    for axes in panels[term_count:]:
        axes.remove()
    add_panel_titles(panels[:term_count], result.names)
    return figure


@_plot_result.register
def _plot_moment_regressions(result: MomentRegressions) -> Figure:
    return regressions.plot_coefficient_curves(result.coefficients)


@_plot_result.register
def _plot_predictive_regressions(result: PredictiveRegressions) -> Figure:
    return plot_predictions(result.estimates)


@_plot_result.register
def _plot_impulse_responses(result: ImpulseResponses) -> Figure:
    return plot_impulse_responses(result.responses, result.logs)


@_plot_result.register
def _plot_event_study(result: EventStudy) -> Figure:
    return plot_event_paths(result.averages)


@_plot_result.register
def _plot_kernel_regression(result: KernelRegression) -> Figure:
    figure, (axes,) = create_subplots(1, 1, 3.2)
    curve = result.to_frame()
    axes.plot(result.x, result.y, ".", color=GREY, markersize=2)
    axes.plot(curve["x"], curve["fit"], color=BLACK)
    axes.set(xlabel="x", ylabel="y")
    return figure


@_plot_result.register
def _plot_volatility_models(result: VolatilityModels) -> Figure:
    return mechanisms.plot_news_impact(result.news_impact)


@_plot_result.register
def _plot_conditional_capm(result: ConditionalCapm) -> Figure:
    return mechanisms.plot_betas(pd.DataFrame({"beta": result.beta, "premium": result.premium}).reset_index())


@_plot_result.register
def _plot_specification_curve(result: SpecificationCurve) -> Figure:
    return plot_specification_curve(result.estimates, result.summary)
