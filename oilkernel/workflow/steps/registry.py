"""The registry of steps: the functions that the built-in rules run."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oilkernel.core.options import Options


@dataclass(frozen=True)
class Step:
    """A function, and what its result depends on besides its input files and its code."""

    function: Callable[..., Any]
    setting_names: tuple[str, ...] = ()
    """Dotted names. The function's `settings` argument has no others, so an undeclared dependency raises an error."""
    assets: tuple[Path, ...] = ()
    """The project's data files that it reads."""
    callees: tuple[Callable[..., Any], ...] = ()
    """If given, the code fingerprint follows these functions instead of `function`, which only dispatches to them."""
    modules: tuple[str, ...] = ()
    """Further modules in the code fingerprint."""


STEPS: dict[Callable[..., Any], Step] = {}


def register_step[**P, R](
    *setting_names: str, assets: tuple[Path, ...] = ()
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Return a decorator that registers a function as a step.

    The function receives the rule's named inputs, loaded, and its other arguments. Where it has such a parameter, it
    also receives `settings`, `progress` and the wildcards. It returns one value for each output.
    """

    def register(function: Callable[P, R]) -> Callable[P, R]:
        STEPS[function] = Step(function, setting_names, assets)
        return function

    return register


def select_settings[T: Options](settings: T, names: Collection[str]) -> T:
    """Return a copy of `settings` that has only the dotted `names`. Reading any other raises AttributeError."""
    selected = settings.model_copy()
    for field, value in settings:
        if field in names:
            continue
        if nested_names := [name.partition(".")[2] for name in names if name.startswith(f"{field}.")]:
            vars(selected)[field] = select_settings(value, nested_names)
        else:
            del vars(selected)[field]
    return selected
