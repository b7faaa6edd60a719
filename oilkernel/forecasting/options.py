"""Settings of the forecast evaluation."""

from datetime import date

from pydantic import Field

from oilkernel.core.options import Options


class ForecastEvaluationOptions(Options):
    """The `contest` settings: evaluation period, training window and simulation sizes."""

    start: date | None = Field(
        default=None, description="The first forecast date. If unset, it is the first date that has a physical density."
    )
    end: date | None = Field(
        default=None, description="The last forecast date. If unset, it is the last date that has a realized outcome."
    )
    training_days: int | None = Field(
        default=None,
        ge=100,
        description="The number of past trading days to which the GARCH and historical benchmark models are "
        "fitted. If unset, they use all past days.",
    )
    paths: int = Field(
        default=4000, ge=100, le=1_000_000, description="The number of simulated paths in each GARCH forecast."
    )
    replications: int = Field(
        default=999,
        ge=19,
        le=100_000,
        description="The number of replications for the model confidence set and the value-at-risk coverage tests.",
    )
