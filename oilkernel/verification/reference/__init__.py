"""Slow reference implementations that use other algorithms than the estimators, and share only constants with them."""

import pkgutil
from collections.abc import Mapping
from importlib import import_module
from typing import Any

from oilkernel.verification.context import CheckSkippedError


def discover_references(package_name: str) -> frozendict[str, Any]:
    """Return the `REFERENCE` of each module in the package that defines one, by module name."""
    names = [module.name for module in pkgutil.iter_modules(import_module(package_name).__path__)]
    modules = {name: import_module(f"{package_name}.{name}") for name in names}
    return frozendict({name: module.REFERENCE for name, module in modules.items() if hasattr(module, "REFERENCE")})


def get_reference[T](references: Mapping[str, T], name: str, kind: str) -> T:
    """Return the reference implementation of the model `name`, or skip the check if it has none."""
    if name not in references:
        raise CheckSkippedError(f"the {name} {kind} is not verified: it has no reference implementation")
    return references[name]
