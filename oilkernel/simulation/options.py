"""The `simulation` settings."""

from datetime import date
from typing import Self

from pydantic import Field, model_validator

from oilkernel.core.options import Options
from oilkernel.core.specification import SAMPLE_END, SAMPLE_START


class SimulationOptions(Options):
    """Options of the simulated market."""

    start: date = Field(default=SAMPLE_START, ge=date(2000, 1, 1), description="The first simulated date.")
    end: date = Field(default=SAMPLE_END, le=date(2059, 1, 1), description="The last simulated date.")
    risk_premium: bool = Field(
        default=True, description="Whether risk is priced. If false, the true pricing kernel is constant."
    )
    seed: int = Field(default=0, ge=0, description="The random seed of the simulated market.")

    @model_validator(mode="after")
    def _check_date_range(self) -> Self:
        if (self.end - self.start).days < 7:
            raise ValueError(f"end ({self.end}) must be at least 7 days after start ({self.start})")
        return self
