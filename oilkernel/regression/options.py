"""Settings of the regressions, their bootstrap and their tests."""

from datetime import date
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from oilkernel.core.options import Options
from oilkernel.core.specification import DEFAULT_BLOCK_LENGTH, SIGNIFICANCE_LEVEL

MIN_BLOCK_COUNT = 8  # with fewer blocks, resamples resemble the sample and standard errors are far too small


class RegressionOptions(Options):
    """The `regression` settings: the regressed moments, their lags and the sample period."""

    measure: Literal["physical", "risk_neutral"] = Field(
        default="physical",
        description="The density whose moments are regressed. Risk-neutral moments are taken on the days that have "
        "physical moments, unless those are fewer than about 200 or the regression dates fall in the burn-in "
        "period; then all days are used.",
    )
    logs: bool = Field(
        default=False,
        description="Whether volatility and kurtosis are replaced by 100 times their logarithms, so that effects "
        "are in log points.",
    )
    differences: bool = Field(
        default=False,
        description="Whether the daily changes of the moments, or with `logs` of their logarithms, are regressed.",
    )
    sticky_strike: bool = Field(
        default=False,
        description="Whether the changes in skewness and kurtosis that sticky strikes predict are added as controls.",
    )
    same_day_moments: bool = Field(
        default=True,
        description="Whether the other two moments of the same day are regressors. Their lags are always included.",
    )
    drop_wildest_months: int = Field(
        default=0, ge=0, description="The number of months with the highest mean volatility to exclude."
    )
    lags: int = Field(default=2, ge=1, le=22, description="The number of daily lags of each return and moment.")
    start: date | None = Field(
        default=None,
        description="The first date of the regression sample. Earlier days still count towards the burn-in period.",
    )
    end: date | None = Field(default=None, description="The last date of the regression sample.")

    @model_validator(mode="after")
    def _validate_date_order(self) -> Self:
        if self.start and self.end and self.start > self.end:
            raise ValueError(f"start ({self.start}) is after end ({self.end})")
        return self


class BootstrapOptions(Options):
    """The `bootstrap` settings: the number of replications and the block length."""

    replications: int = Field(default=5000, ge=2, le=200_000, description="The number of bootstrap replications.")
    block: Annotated[int, Field(ge=1)] | Literal["auto"] = Field(
        default=DEFAULT_BLOCK_LENGTH,
        description="The block length in trading days, or `auto` for the rule of Politis and White. The sample "
        "must contain at least eight blocks.",
    )


class InferenceOptions(Options):
    """The `inference` settings: the decision rule and the optional structural break."""

    level: float = Field(default=SIGNIFICANCE_LEVEL, gt=0, lt=1, description="The significance level of the tests.")
    critical_values: Literal["uniform", "pointwise"] = Field(
        default="uniform",
        description="Whether a test over a range of quantiles uses one uniform critical value, or pointwise "
        "critical values, which make it an intersection-union test.",
    )
    correction: Literal["none", "holm"] = Field(
        default="none",
        description="The multiple-testing correction, applied over the moments and ranges of quantiles of each "
        "hypothesis.",
    )
    break_date: date | None = Field(
        default=None,
        description="The first date of a second period. If set, the coefficients are tested for a structural break "
        "at that date.",
    )
