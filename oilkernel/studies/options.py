"""The registry of robustness variants, and the settings of the robustness checks and the Monte Carlo study."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import Field, field_validator

from oilkernel.core.options import Options


class RobustnessVariant(NamedTuple):
    """An alternative specification."""

    label: str
    overrides: Mapping[str, Any]
    """The settings that differ from the main run's."""


ROBUSTNESS_VARIANTS = frozendict(
    spline=RobustnessVariant("Spline surface", {"fit.model": "spline"}),
    heston_kou=RobustnessVariant("Heston-Kou surface", {"fit.model": "heston_kou"}),
    risk_neutral=RobustnessVariant("Risk-neutral moments", {"regression.measure": "risk_neutral"}),
    differences=RobustnessVariant("Moments in differences", {"regression.differences": True}),
    sticky_strike=RobustnessVariant("Sticky-strike control", {"regression.sticky_strike": True}),
    untruncated=RobustnessVariant("Untruncated moments", {"moments.support": None}),
    calendar_time=RobustnessVariant("Scored in calendar time", {"scores.clock": "calendar"}),
    shrunk=RobustnessVariant("Shrunk calibration", {"calibration.method": "shrunk"}),
    hindsight=RobustnessVariant("Full-sample map (hindsight)", {"pool.members": "full_sample"}),
    non_overlapping=RobustnessVariant("Non-overlapping pool", {"pool.members": "non_overlapping"}),
    effective_bandwidth=RobustnessVariant("Effective-size bandwidth", {"pool.bandwidth": "effective_size"}),
    short_blocks=RobustnessVariant("Blocks of 10 days", {"bootstrap.block": 10}),
    long_blocks=RobustnessVariant("Blocks of 60 days", {"bootstrap.block": 60}),
    automatic_blocks=RobustnessVariant("Data-driven blocks", {"bootstrap.block": "auto"}),
    calm_months=RobustnessVariant("Without 3 wildest months", {"regression.drop_wildest_months": 3}),
    pointwise=RobustnessVariant("Pointwise critical values", {"inference.critical_values": "pointwise"}),
    holm=RobustnessVariant("Holm's correction", {"inference.correction": "holm"}),
    literal_puts=RobustnessVariant("In-the-money puts", {"sample.puts": "in_the_money"}),
    american=RobustnessVariant("Early-exercise premium removed", {"sample.exercise": "american"}),
    no_penalty=RobustnessVariant("Fits without the penalty", {"fit.penalty": 0}),
)
REFITTING_VARIANTS = ("literal_puts", "american", "no_penalty")
"""The variants that refit every day's surface, and so are not run by default."""
_RESERVED_NAMES = frozenset({*ROBUSTNESS_VARIANTS, "main", "table", "map"})  # robustness_{table,map} are rule names


class RobustnessOptions(Options):
    """The `robustness` settings: the variants, their bootstrap replications, and the number of shifted null panels."""

    variants: list[str] = Field(
        default=[name for name in ROBUSTNESS_VARIANTS if name not in REFITTING_VARIANTS],
        description="The built-in robustness variants to run. A list here replaces the default list.",
    )
    extra: list[str] = Field(default=[], description="Built-in variants to run in addition to `robustness.variants`.")
    custom: dict[str, dict[str, Any]] = Field(
        default={}, description="Your own variants: the settings that each one overrides, by its name."
    )
    replications: int = Field(
        default=500,
        ge=2,
        description="The number of bootstrap replications for the stickiness ratio, and the maximum number for a "
        "variant that needs its own bootstrap.",
    )
    null_panels: int = Field(default=39, ge=2, description="The number of shifted null panels.")

    @field_validator("variants", "extra")
    @classmethod
    def _validate_variant_names(cls, names: list[str]) -> list[str]:
        if unknown := [name for name in names if name not in ROBUSTNESS_VARIANTS]:
            raise ValueError(f"there is no variant '{unknown[0]}'; choose from {', '.join(ROBUSTNESS_VARIANTS)}")
        return names

    @field_validator("custom")
    @classmethod
    def _validate_custom_names(cls, custom: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
        for name in custom:
            if not (name.isascii() and name.isidentifier() and name.islower()) or name in _RESERVED_NAMES:
                raise ValueError(f"'{name}' must be a new name of lower-case letters, digits and underscores")
        return custom

    def get_selected_variants(self) -> dict[str, RobustnessVariant]:
        """Return the selected built-in variants and then the custom ones, by name."""
        builtin = {name: ROBUSTNESS_VARIANTS[name] for name in [*self.variants, *self.extra]}
        return builtin | {name: RobustnessVariant(name, overrides) for name, overrides in self.custom.items()}


class MonteCarloOptions(Options):
    """The `monte_carlo` settings: the number of simulated samples, and the bootstrap replications in each."""

    samples: int = Field(
        default=500,
        ge=2,
        description="The number of simulated samples. The slowest experiments use a fixed fraction of this number.",
    )
    replications: int = Field(default=199, ge=19, description="The number of bootstrap replications in each sample.")
