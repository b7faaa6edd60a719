"""Generates the end of docs/settings.md from the settings model and the registry of robustness variants."""

from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import Path
from textwrap import fill
from types import NoneType
from typing import Annotated, Any, Literal, TypeAliasType, Union, get_args, get_origin

import yaml
from pydantic.fields import FieldInfo

from oilkernel.core.formatting import format_list
from oilkernel.core.options import Options
from oilkernel.settings import Settings
from oilkernel.studies.options import ROBUSTNESS_VARIANTS

PAGE_PATH = Path(__file__).with_name("settings.md")
MARKER = "<!-- `make settings` generates the rest of this page. Edit the descriptions in the options classes. -->\n"
TYPE_NAMES = frozendict({bool: "`true` or `false`", int: "integer", float: "number", str: "text", date: "date"})
BOUND_LABELS = frozendict(ge="at least", gt="above", le="at most", lt="below")


def render_page() -> str:
    """Return the page's text up to MARKER, followed by the generated sections."""
    introduction, _ = PAGE_PATH.read_text(encoding="utf-8").split(MARKER)
    return introduction + MARKER + "\n" + "\n\n".join([_render_variant_table(), *_iterate_reference_blocks()]) + "\n"


def _render_variant_table() -> str:
    default_names = Settings().robustness.variants
    rows = ["| Variant | Overrides | Runs by default |", "|---|---|---|"]
    for name, variant in ROBUSTNESS_VARIANTS.items():
        overrides = ", ".join(f"`{key}: {_format_yaml(value)}`" for key, value in variant.overrides.items())
        rows.append(f"| `{name}` | {overrides} | {'Yes' if name in default_names else 'No'} |")
    return "\n".join(rows)


def _iterate_reference_blocks() -> Iterator[str]:
    groups = {name: field for name, field in Settings.model_fields.items() if isinstance(field.default, Options)}
    yield "## Reference"
    yield "### General"
    yield "\n".join(_render_setting(name, field) for name, field in Settings.model_fields.items() if name not in groups)
    for group_name, group in groups.items():
        yield f"### `{group_name}`"
        yield _wrap_text(group.description)
        fields = type(group.default).model_fields
        yield "\n".join(_render_setting(f"{group_name}.{name}", field) for name, field in fields.items())


def _render_setting(name: str, field: FieldInfo) -> str:
    default = "unset by default" if field.default in (None, [], {}) else f"default `{_format_yaml(field.default)}`"
    heading = f"**`{name}`** ({_describe_type(field.annotation, field.metadata)}; {default})"
    return f"- {heading}\\\n{_wrap_text(field.description, indent='  ')}"


def _describe_type(annotation: Any, constraints: Iterable[Any] = ()) -> str:
    """Describe the values that `annotation` and pydantic's `constraints` accept, other than None."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if isinstance(annotation, TypeAliasType):
        return _describe_type(annotation.__value__, constraints)
    if origin is Annotated:
        nested = [*(item.metadata if isinstance(item, FieldInfo) else [item]) for item in arguments[1:]]
        return _describe_type(arguments[0], [*constraints, *nested])
    if origin is Union:
        return ", or ".join(_describe_type(member, constraints) for member in arguments if member is not NoneType)
    if origin is Literal:
        return format_list([f"`{value}`" for value in arguments], conjunction="or")
    if origin is dict:
        if get_origin(arguments[1]) is dict:
            return "nested mapping"
        return f"mapping from {_describe_type(arguments[0])} to {_describe_type(arguments[1])}"
    limits = {
        key: getattr(constraint, key)
        for constraint in constraints
        for key in (*BOUND_LABELS, "min_length", "max_length")
        if hasattr(constraint, key)
    }
    if origin is list:
        size = f"{limits['min_length']} to {limits['max_length']} values, each: " if limits else ""
        return f"list of {size}{_describe_type(arguments[0])}"
    bounds = [f"{label} {limits[key]}" for key, label in BOUND_LABELS.items() if key in limits]
    if "max_length" in limits:
        bounds.append(f"at most {limits['max_length']} characters")
    return ", ".join([TYPE_NAMES[annotation], *bounds])


def _format_yaml(value: object) -> str:
    return yaml.safe_dump(value, default_flow_style=True, width=10_000).removesuffix("...\n").strip()


def _wrap_text(text: str | None, indent: str = "") -> str:
    return fill(text or "", 120, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)


if __name__ == "__main__":
    PAGE_PATH.write_text(render_page(), encoding="utf-8")
