"""The `fit` settings."""

from pydantic import Field, field_validator

from oilkernel.core.formatting import format_list
from oilkernel.core.options import Options
from oilkernel.surface.registry import SURFACE_MODELS


class FitOptions(Options):
    """Options of the daily surface fit; see `calibrate`."""

    model: str = Field(default="heston_kou", description="The surface model: `heston_kou` or `spline`.")
    penalty: float = Field(
        default=1.0,
        ge=0,
        description="The multiplier of the penalty, which is on the distance from the prior parameters for "
        "Heston-Kou, and on roughness for the spline.",
    )
    starts: int = Field(
        default=4, ge=1, le=6, description="The number of fixed starting points of the Heston-Kou optimizer."
    )

    @field_validator("model", mode="before")
    @classmethod
    def _check_model_name(cls, name: object) -> str:
        if not isinstance(name, str) or name not in SURFACE_MODELS:
            raise ValueError(f"input should be {format_list(map(repr, SURFACE_MODELS), conjunction='or')}")
        return name
