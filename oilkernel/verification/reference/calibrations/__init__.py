"""The registry of reference calibrations.

To add one, write a module here that has the calibration's name and defines `REFERENCE`, a function from a
`ReferenceTrainingSample` to a `LogRatio`.
"""

from collections.abc import Callable

from oilkernel.verification.reference import discover_references
from oilkernel.verification.reference.calibrations.base import LogRatio, ReferenceTrainingSample

REFERENCE_CALIBRATIONS: frozendict[str, Callable[[ReferenceTrainingSample], LogRatio]] = discover_references(__name__)
