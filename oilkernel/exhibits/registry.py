"""The registry of tables and figures. The workflow generates one Snakemake rule for each entry."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Literal, TypedDict, Unpack

from oilkernel.core.introspection import list_parameters
from oilkernel.exhibits.event_marks import mark_events
from oilkernel.exhibits.style import render_figure, use_figure_style
lazy from oilkernel.exhibits.table import render_table
lazy from oilkernel.settings import Settings


@dataclass(frozen=True)
class Exhibit:
    """A table or figure, with the inputs and settings that it depends on."""

    name: str
    """The stem of its files. With the suffix "_{horizon}" it is rendered once for each horizon."""
    kind: Literal["table", "figure"]
    rule_name: str
    stage: str
    """In the stage "public", inputs are read from data/public/."""
    description: str
    function: Callable[..., Any]
    """Returns a `Table` or a matplotlib figure."""
    inputs: tuple[str, ...] = ()
    """Names of results, each passed as the keyword argument of that name."""
    horizon_inputs: tuple[str, ...] = ()
    """Names of results, each passed as a dictionary by horizon: {"30": frame, "5": frame}."""
    optional_inputs: tuple[str, ...] = ()
    """Those of `inputs` and `horizon_inputs` that are omitted if no rule produces them."""
    settings: tuple[str, ...] = ()
    """Dotted names of the settings that it reads."""
    horizon_condition: Callable[[list[int]], bool] | None = None
    """Whether the report includes it, given the supported horizons."""
    always_simulated: bool = False
    """Whether it is labelled as simulated even in a run on observed data."""
    marks_events: bool = False
    """Whether it is a time-series figure that marks the user's events, which are then its input `events`."""
    caption: str = ""
    """A figure's caption: a Jinja template with the report's variables, and `truncation`, the moments' adjective."""

    @property
    def uses_horizon(self) -> bool:
        """Whether `function` has a parameter `horizon`."""
        return "horizon" in list_parameters(self.function)

    def render(
        self, *, name: str, simulated: bool, horizon: int, settings: Settings, **inputs: Any
    ) -> tuple[str, str, str] | tuple[bytes, bytes]:
        """Return the content of each output file: (csv, tex, tabular) for a table, (pdf, png) for a figure.

        `function` receives `inputs` and, where it has a parameter of that name, `name`, `horizon`, `settings`, and each
        declared setting under the last part of its dotted name: "moments.support" as `support`.
        """
        optional = {path.rpartition(".")[2]: attrgetter(path)(settings) for path in self.settings}
        optional |= {"name": name, "horizon": horizon, "settings": settings}
        arguments = {key: value for key, value in optional.items() if key in list_parameters(self.function)}
        render_files = render_table if self.kind == "table" else render_figure
        events = inputs.pop("events", None) if self.marks_events else None
        content = self.function(**arguments, **inputs)
        if events is not None:
            mark_events(content, events)
        return render_files(content, name, simulated or self.always_simulated)


class ExhibitFields(TypedDict, total=False):
    """The optional fields of `Exhibit`. `rule_name` defaults to `name` without "_{horizon}"."""

    rule_name: str
    inputs: tuple[str, ...]
    horizon_inputs: tuple[str, ...]
    optional_inputs: tuple[str, ...]
    settings: tuple[str, ...]
    horizon_condition: Callable[[list[int]], bool]
    always_simulated: bool
    marks_events: bool


_EXHIBITS: dict[str, Exhibit] = {}


def register_table[**P, R](
    name: str, stage: str, description: str, **fields: Unpack[ExhibitFields]
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Return a decorator that registers a function as the table `name`. The decorators can be stacked."""

    def register(function: Callable[P, R]) -> Callable[P, R]:
        _add_exhibit(name, kind="table", stage=stage, description=description, function=function, **fields)
        return function

    return register


def register_figure[**P, R](
    name: str, stage: str, description: str, *, caption: str, **fields: Unpack[ExhibitFields]
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Return a decorator that applies the figure style to a function and registers it as the figure `name`."""

    def register(function: Callable[P, R]) -> Callable[P, R]:
        # Stacked decorators share one wrapper, because only the module's own attribute can be pickled.
        if all(exhibit.function is not function for exhibit in _EXHIBITS.values()):
            function = use_figure_style(function)
        _add_exhibit(
            name, kind="figure", stage=stage, description=description, function=function, caption=caption, **fields
        )
        return function

    return register


def list_registered_exhibits() -> list[Exhibit]:
    """Return the exhibits of the modules imported so far, sorted by name. `topics.load_exhibits` returns all."""
    return sorted(_EXHIBITS.values(), key=attrgetter("name"))


def _add_exhibit(name: str, **fields: Any) -> None:
    if name in _EXHIBITS:
        raise ValueError(f"an exhibit named '{name}' is already registered")
    fields.setdefault("rule_name", name.removesuffix("_{horizon}"))
    _EXHIBITS[name] = Exhibit(name, **fields)
