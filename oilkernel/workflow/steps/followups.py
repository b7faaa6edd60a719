"""Steps that run the follow-up studies, at the main horizon."""

from pathlib import Path

lazy from pandas import DataFrame

from oilkernel.settings import Settings
from oilkernel.workflow.steps.registry import register_step
lazy from oilkernel.market.readers.events import load_events
lazy from oilkernel.studies.followups.event_study import EventEstimates, compute_event_study
lazy from oilkernel.studies.followups.impulse_responses import compute_impulse_responses
lazy from oilkernel.studies.followups.predictive_regressions import compute_predictive_regressions


@register_step("followups.training_days")
def regress_outcomes(
    settings: Settings, moments: DataFrame, indicators: DataFrame, scores: DataFrame, prices: DataFrame
) -> DataFrame:
    """Run the predictive regressions."""
    return compute_predictive_regressions(moments, indicators, scores, prices, settings.followups.training_days)


@register_step("followups.response_days", "followups.replications", "regression", "bootstrap", "seed")
def project_moments(settings: Settings, moments: DataFrame, prices: DataFrame) -> DataFrame:
    """Estimate the impulse responses, with at most the main bootstrap's replications."""
    replications = min(settings.followups.replications, settings.bootstrap.replications)
    bootstrap = settings.bootstrap.model_copy(update={"replications": replications})
    response_days = settings.followups.response_days
    return compute_impulse_responses(moments, prices, settings.regression, bootstrap, response_days, settings.seed)


@register_step("data")
def read_events(settings: Settings, events: list[Path]) -> DataFrame:
    """Read the user's events."""
    return load_events(events, settings.data)


@register_step("followups.event_days", "followups.placebo_days", "seed")
def study_events(
    settings: Settings, moments: DataFrame, indicators: DataFrame, prices: DataFrame, events: DataFrame
) -> EventEstimates:
    """Run the event study."""
    return compute_event_study(moments, indicators, prices, events, settings.followups, settings.seed)
