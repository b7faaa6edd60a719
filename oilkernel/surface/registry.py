"""The registry of surface models.

Each subpackage of `oilkernel.surface` is a model, and its `__init__.py` defines `create_model() -> SurfaceModel`.
That file must use `lazy` imports only, and wrap its numerical functions in lambdas, which defer the import until the
first call: loading the settings imports this module and must not import NumPy. Only this module calls `create_model`,
because a call that triggers this module's import is an import cycle.
"""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module

lazy import pandas as pd

from oilkernel import surface
lazy from oilkernel.core.parallel import ProgressCallback
lazy from oilkernel.surface.base import FitColumns, SurfaceBatch
lazy from oilkernel.surface.option_chains import OptionChains
lazy from oilkernel.surface.options import FitOptions

# `dataclass` evaluates field annotations, which would resolve the lazy imports. A `type` alias is not evaluated.
type SurfaceFitter = Callable[[OptionChains, FitOptions, int, ProgressCallback | None], FitColumns]
type SurfaceBatchBuilder = Callable[[pd.DataFrame | FitColumns], SurfaceBatch]


@dataclass(frozen=True, kw_only=True)
class SurfaceModel:
    """A surface model's metadata and its fitting and evaluation functions."""

    name: str
    """The value of the setting `fit.model` and of the `model` column of the fits."""
    label: str
    """The name in table headers and terminal output."""
    noun_phrase: str
    """The name in the report's prose, without an article."""
    description: str
    """One plain-text sentence for the report's method section."""
    parameter_labels: Mapping[str, str]
    """The LaTeX label of each scalar column that summarises a fit, in display order."""
    parameter_note: str = ""
    """The LaTeX note of the table of those columns."""
    is_model_free: bool = False
    """Whether the density is nonparametric, so that its untruncated moments are reported as model-free."""
    fit: SurfaceFitter
    """Takes the chains, options, thread count and progress callback. Returns one row per day with the model's columns,
    `penalty` (its term in the objective), `converged`, `bounds_hit`, `evaluations` and optionally `failure`."""
    build_batch: SurfaceBatchBuilder
    """Builds the surfaces from the rows that `fit` returned."""

    @property
    def parameter_names(self) -> list[str]:
        """The keys of `parameter_labels`."""
        return list(self.parameter_labels)


def _discover_models() -> frozendict[str, SurfaceModel]:
    packages = pkgutil.iter_modules(surface.__path__, f"{surface.__name__}.")
    models = [import_module(package.name).create_model() for package in packages if package.ispkg]
    return frozendict({model.name: model for model in models})


SURFACE_MODELS = _discover_models()
"""The models by name, in alphabetical order of their packages."""
