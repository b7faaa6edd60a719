"""The conversion of a public call's `densities` argument, which may be a saved run."""

from typing import Protocol, runtime_checkable

from oilkernel.core.errors import InputError
from oilkernel.density.daily import DailyDensities


@runtime_checkable
class DensityLoader(Protocol):
    """The member of `SavedRun` that the science packages use. They cannot import `oilkernel.runs`."""

    def load_densities(self) -> DailyDensities:
        """Return the densities at the main horizon."""


type DensitySource = DailyDensities | DensityLoader


def resolve_densities(source: DensitySource) -> DailyDensities:
    """Return `source` if it is a `DailyDensities`, or else the saved run's densities at its main horizon."""
    if isinstance(source, DailyDensities):
        return source
    if isinstance(source, DensityLoader):
        return source.load_densities()
    raise InputError(f"densities must be the result of daily_densities or open_run, not {type(source).__name__}")
