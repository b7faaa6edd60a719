"""Options of the daily indicators, and the column names that follow from them."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from oilkernel.density.calibrations.registry import CalibrationOptions

type Measure = Literal["risk_neutral", "physical"]
type Fraction = Annotated[float, Field(ge=0.001, le=0.999)]

MEASURE_LABELS = frozendict(risk_neutral="Risk-neutral", physical="Physical")


class IndicatorOptions(CalibrationOptions):
    """The `indicators` settings: the physical calibration, the quantile levels and the return thresholds."""

    method: str = Field(
        default="shrunk",
        description="The calibration of the physical indicators. It takes the same values as `calibration.method`.",
    )
    levels: list[Fraction] = Field(
        default=[0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95],
        min_length=1,
        max_length=99,
        description="The probability levels of the reported quantiles.",
    )
    thresholds: list[Fraction] = Field(
        default=[0.05, 0.1, 0.2],
        min_length=1,
        max_length=99,
        description="The sizes of the simple returns whose tail probabilities are reported. Each is used with both "
        "signs.",
    )

    @property
    def moves(self) -> list[float]:
        """The thresholds as falls, which are negative, and then as rises."""
        return [*(-threshold for threshold in self.thresholds), *self.thresholds]

    @field_validator("levels", "thresholds", mode="before")
    @classmethod
    def _coerce_to_list(cls, value: object) -> object:
        return [value] if isinstance(value, float | int) else value

    @field_validator("levels", "thresholds")
    @classmethod
    def _sort_unique_values(cls, values: list[float]) -> list[float]:
        return sorted({round(value, 6) for value in values})


def format_quantile_column(level: float) -> str:
    """Return the column name of the quantile at `level`: p05 for 0.05, and p02_5 for 0.025."""
    return f"p{'0' if level < 0.1 else ''}{_format_percentage(level)}"


def format_probability_column(simple_return: float) -> str:
    """Return the column name of the probability of a move beyond `simple_return`: prob_fall_20 for -0.2."""
    return f"prob_{'fall' if simple_return < 0 else 'rise'}_{_format_percentage(abs(simple_return))}"


def _format_percentage(fraction: float) -> str:
    return f"{100 * fraction:g}".replace(".", "_")  # Stata's variable names cannot contain a point
