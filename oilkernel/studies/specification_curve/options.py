"""The axes of the specification curve, and its settings."""

from collections.abc import Iterator, Mapping
from itertools import product
from math import prod
from typing import Any, NamedTuple

from pydantic import Field, field_validator

from oilkernel.core.formatting import format_list
from oilkernel.core.options import Options
from oilkernel.density.calibrations.registry import CalibrationOptions
from oilkernel.density.options import MomentOptions, ScoreOptions, TrainingSampleOptions
from oilkernel.regression.options import RegressionOptions
from oilkernel.surface.options import FitOptions

MAX_SPECIFICATION_COUNT = 5000


class Specification(Options):
    """The groups of settings that determine a design matrix, given the quotes."""

    fit: FitOptions = FitOptions()
    scores: ScoreOptions = ScoreOptions()
    pool: TrainingSampleOptions = TrainingSampleOptions()
    calibration: CalibrationOptions = CalibrationOptions()
    moments: MomentOptions = MomentOptions()
    regression: RegressionOptions = RegressionOptions()

    def with_overrides(self, overrides: Mapping[str, Any]) -> Specification:
        """Return a validated copy with `overrides`, whose keys are dotted names."""
        values = self.model_dump()
        for name, value in overrides.items():
            group, _, field = name.partition(".")
            values[group][field] = value
        return Specification.parse(values)


class Axis(NamedTuple):
    """One choice that the curve varies."""

    label: str
    levels: Mapping[str, Mapping[str, Any]]
    """Each level's overrides, by its label."""


BUILTIN_AXES = frozendict(
    definition=Axis(
        "Moment definition",
        {
            "truncated": {"moments.definition": "central"},
            "untruncated": {"moments.definition": "central", "moments.support": None},
            "quantile": {"moments.definition": "quantile"},
        },
    ),
    same_day_moments=Axis(
        "Same-day moments",
        {"included": {"regression.same_day_moments": True}, "omitted": {"regression.same_day_moments": False}},
    ),
    transform=Axis(
        "Transform",
        {
            name: {"regression.logs": name == "logs", "regression.differences": name == "differences"}
            for name in ("levels", "logs", "differences")
        },
    ),
    sticky_strike=Axis(
        "Sticky-strike control",
        {"omitted": {"regression.sticky_strike": False}, "included": {"regression.sticky_strike": True}},
    ),
    measure=Axis("Measure", {name: {"regression.measure": name} for name in ("physical", "risk_neutral")}),
)
# The other settings of `moments` and `regression` are built-in axes, or select rows, which all specifications share.
EXTRA_AXIS_SETTINGS = (
    *(
        name
        for name in Specification.list_option_names()
        if name.startswith(("fit.", "scores.", "pool.", "calibration."))
    ),
    "regression.lags",
)


class SpecificationCurveOptions(Options):
    """The `specification_curve` settings: the user's axes, and the bootstrap replications."""

    axes: dict[str, dict[str, list[Any]]] = Field(  # by group, and then by field
        default={},
        description="Additional axes: a list of values for `regression.lags` or for any `fit`, `scores`, `pool` or "
        "`calibration` setting.",
    )
    replications: int = Field(
        default=199,
        ge=2,
        le=20_000,
        description="The number of bootstrap replications, capped at `bootstrap.replications`.",
    )

    @field_validator("axes", mode="before")
    @classmethod
    def _nest_dotted_names(cls, axes: object) -> object:
        if not isinstance(axes, Mapping):
            return axes
        flat_axes: dict[str, Any] = {}
        for key, value in axes.items():
            is_group = isinstance(value, Mapping)
            flat_axes |= {f"{key}.{field}": values for field, values in value.items()} if is_group else {key: value}
        nested_axes: dict[str, dict[str, Any]] = {}
        for name, values in flat_axes.items():
            if name not in EXTRA_AXIS_SETTINGS:
                raise ValueError(
                    f"'{name}' can't be an axis; choose {format_list(EXTRA_AXIS_SETTINGS, conjunction='or')}"
                )
            if not isinstance(values, list | tuple) or not 2 <= len(values) == len(set(map(str, values))):
                raise ValueError(f"the axis '{name}' requires a list of at least two distinct values, not {values!r}")
            for value in values:
                Specification().with_overrides({name: value})
            group, _, field = name.partition(".")
            nested_axes.setdefault(group, {})[field] = values
        count = prod(map(len, flat_axes.values())) * prod(len(axis.levels) for axis in BUILTIN_AXES.values())
        if count > MAX_SPECIFICATION_COUNT:
            raise ValueError(f"these axes give {count:,} specifications; the maximum is {MAX_SPECIFICATION_COUNT:,}")
        return nested_axes

    def iterate_specifications(self, base: Specification) -> Iterator[tuple[dict[str, str], Specification]]:
        """Yield each combination's level on every axis, and its settings. Other settings are those of `base`."""
        if base.moments.support is None:  # the level "truncated" requires a truncation point
            base = base.with_overrides({"moments.support": MomentOptions().support})
        axes = {name: axis.levels for name, axis in BUILTIN_AXES.items()} | {
            f"{group}.{field}": {str(value): {f"{group}.{field}": value} for value in values}
            for group, fields in self.axes.items()
            for field, values in fields.items()
        }
        for combination in product(*axes.values()):
            levels = dict(zip(axes, combination, strict=True))
            yield levels, base.with_overrides({**axes[name][level] for name, level in levels.items()})


def get_axis_label(name: str) -> str:
    """Return a built-in axis's label. A user's axis is labelled by the name of its setting."""
    return BUILTIN_AXES[name].label if name in BUILTIN_AXES else name
