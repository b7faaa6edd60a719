"""Discovery of the calibrations, and their selection by name."""

import pkgutil
from importlib import import_module

from pydantic import Field, field_validator
lazy import pandas as pd

from oilkernel.core.errors import InputError
from oilkernel.core.formatting import format_list
from oilkernel.core.options import Options
from oilkernel.density import calibrations
from oilkernel.density.calibrations.base import Calibration
from oilkernel.density.options import TrainingSampleOptions
lazy from oilkernel.density.risk_neutral import RiskNeutralDensities
lazy from oilkernel.density.training_sample import TrainingSample

MIN_SCORE_SD = 5e-3


def _find_named_subclasses(base: type[Calibration]) -> set[type[Calibration]]:
    """Return `base` and its descendants that define their own `NAME`."""
    descendants = {*_find_named_subclasses(subclass) for subclass in base.__subclasses__()}
    return descendants | {base} if "NAME" in vars(base) else descendants


def _discover_calibrations() -> frozendict[str, type[Calibration]]:
    for module in pkgutil.iter_modules(calibrations.__path__):
        if not module.name.startswith("_"):
            import_module(f"{calibrations.__name__}.{module.name}")
    classes = sorted(_find_named_subclasses(Calibration), key=lambda cls: (cls.SORT_ORDER, cls.NAME))  # type: ignore[type-abstract]
    names = [cls.NAME for cls in classes]
    if len(set(names)) < len(names):
        raise TypeError(f"each Calibration must have a unique NAME, but the names are {format_list(names)}")
    return frozendict(zip(names, classes, strict=True))


CALIBRATIONS = _discover_calibrations()
"""Every calibration class by its `NAME`, in the order of the tables."""


class CalibrationOptions(Options):
    """The `calibration` settings: the name of a registered calibration."""

    method: str = Field(
        default="kde",
        description="The transformation from the risk-neutral to the physical density: `kde`, `beta`, `power`, "
        "`conditional` or `shrunk`.",
    )

    @field_validator("method")
    @classmethod
    def _check_method(cls, method: str) -> str:
        if method not in CALIBRATIONS:
            raise ValueError(f"Input should be {format_list(map(repr, CALIBRATIONS), conjunction='or')}")
        return method


def fit_calibration(
    method: str,
    scores: pd.DataFrame,
    risk_neutral: RiskNeutralDensities | None,
    training_options: TrainingSampleOptions,
) -> Calibration:
    """Fit the calibration `method` for each row of `scores`, to the outcomes realized by that row's date.

    `risk_neutral` holds the densities under which the outcomes were scored. It may be None if the calibration depends
    only on the normal scores.
    """
    sample = TrainingSample.from_scores(scores, training_options)
    if sample.size.any() and not sample.scores[: sample.size[sample.size > 0].min()].std() > MIN_SCORE_SD:
        raise InputError(
            f"the standard deviation of the outcomes' normal scores is below {MIN_SCORE_SD}. "
            "Check that the closing prices are not constant."
        )
    return CALIBRATIONS[method].fit(sample, risk_neutral)
