"""The base class of option groups, and the formatting of their validation errors."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from oilkernel.core.errors import InputError


class Options(BaseModel):
    """An immutable group of options that rejects unknown names and non-finite numbers."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Validate `values`, and raise one `InputError` that lists every invalid option."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError("; ".join(map(cls._format_error, error.errors()))) from None

    @classmethod
    def list_option_names(cls) -> list[str]:
        """Return the dotted name of every option and nested group."""
        names = []
        for name, field in cls.model_fields.items():
            names.append(name)
            if isinstance(field.default, Options):
                names += [f"{name}.{nested_name}" for nested_name in field.default.list_option_names()]
        return names

    @classmethod
    def _format_error(cls, error: Mapping[str, Any]) -> str:
        name = ".".join(map(str, error["loc"]))
        if error["type"] == "extra_forbidden":
            valid_names = cls.list_option_names()
            suffix_matches = [valid_name for valid_name in valid_names if valid_name.endswith(f".{error['loc'][-1]}")]
            suggestions = suffix_matches or get_close_matches(name, valid_names, n=1)
            return f"unknown setting '{name}'" + (f" (did you mean '{suggestions[0]}'?)" if suggestions else "")
        is_date = error["type"].startswith("date")
        reason = "write a date as YYYY-MM-DD" if is_date else error["msg"].removeprefix("Value error, ")
        if isinstance(error["input"], Mapping):
            return f"{name}: {reason}" if name else reason
        return f"setting '{name}' is {error['input']!r}: {reason[0].lower()}{reason[1:]}"
