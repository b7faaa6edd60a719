"""Introspection that leaves lazy imports unresolved."""

import inspect
from collections.abc import Callable
from typing import Any


def list_parameters(function: Callable[..., Any]) -> tuple[str, ...]:
    """Return a function's named parameters. `inspect.signature` would import whatever its annotations refer to."""
    code = inspect.unwrap(function).__code__
    return tuple(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
