"""A job: a rule with a value for each wildcard. It resolves its files and computes its fingerprint."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from oilkernel.core.introspection import list_parameters
from oilkernel.runs.files import hash_text
from oilkernel.runs.layout import TIMESTAMP_FILE
from oilkernel.runs.manifest import Digests
from oilkernel.settings import Settings
from oilkernel.workflow.fingerprint import CodeClosure, hash_step_closure
from oilkernel.workflow.snakemake_adapter import RuleDefinition, Wildcards, create_wildcards
from oilkernel.workflow.steps.registry import Step, select_settings
from oilkernel.workflow.variants import MAIN, PUBLIC, get_robustness_name

USER_STAGE = "own"
EXHIBIT_DIRECTORIES = "tables/", "figures/"


@dataclass(frozen=True)
class UserFiles:
    """An argument that a step receives as a list of paths. Only the files' contents enter the fingerprint."""

    kind: str
    digests: Digests


@dataclass(frozen=True, eq=False)
class Call:
    """The `params` of a built-in rule: a step and its arguments."""

    step: Step
    stage: str
    get_settings: Callable[[Wildcards], Settings]
    arguments: Mapping[str, Any]
    """A callable is a function of the wildcards."""
    instruction_set: str
    description: str = ""
    rule_name: str = ""
    """The name that an exhibit's rules, one for each horizon, share as a target."""

    @cached_property
    def closure(self) -> CodeClosure:
        """The code, assets and libraries that the step depends on."""
        return hash_step_closure(self.step, self.instruction_set)

    @cached_property
    def closure_digest(self) -> str:
        """One digest of `closure`."""
        return hash_text(json.dumps([self.closure.files, self.closure.libraries]))


@dataclass(frozen=True, eq=False)
class Job:
    """A rule, with a value for each of its wildcards."""

    rule: RuleDefinition
    wildcards: Mapping[str, str] = field(default_factory=dict)

    @property
    def call(self) -> Call | None:
        """The call of a built-in rule; None for a user's rule."""
        return next((param for param in self.rule.params if isinstance(param, Call)), None)

    @property
    def rule_name(self) -> str:
        """The target name that it shares with its rule's jobs at other horizons."""
        return (self.call and self.call.rule_name) or self.rule.name

    @property
    def variant(self) -> str:
        """The wildcard `variant`, by default MAIN."""
        return self.wildcards.get("variant", MAIN)

    @cached_property
    def name(self) -> str:
        """The name in targets, logs and the manifest: fits, contest_30 or robustness_hindsight_daily_moments_30."""
        if self.wildcards and self.is_exhibit:
            return Path(self.outputs[0]).stem
        name = "_".join([self.rule.name, *(value for key, value in sorted(self.wildcards.items()) if key != "variant")])
        if robustness_name := get_robustness_name(self.variant):
            return f"robustness_{robustness_name}_{name}"
        return f"public_{name}" if self.variant == PUBLIC else name

    @property
    def stage(self) -> str:
        """The stage that the job belongs to."""
        if self.variant != MAIN:
            return "public" if self.variant == PUBLIC else "robustness"
        return self.call.stage if self.call else USER_STAGE

    @property
    def is_exhibit(self) -> bool:
        """Whether it writes a table or a figure."""
        return any(path.startswith(EXHIBIT_DIRECTORIES) for path in self.rule.outputs)

    @property
    def description(self) -> str:
        """What an exhibit shows; empty for any other job."""
        text = (self.call.description if self.call else self.rule.docstring) or self.rule.name
        return text.replace("{horizon}", self.wildcards.get("horizon", "")) if self.is_exhibit else ""

    @cached_property
    def outputs(self) -> list[str]:
        """The paths of the outputs."""
        return [*self._expand_paths(pattern) for pattern in self.rule.outputs]

    def list_inputs(self) -> list[str]:
        """Return the paths of the inputs, calling the rule's input functions."""
        return sorted({*self._expand_paths(item) for item in self.rule.inputs} - {TIMESTAMP_FILE})

    def select_settings(self) -> Settings:
        """Return the settings that a built-in job's step declares."""
        assert self.call
        return select_settings(self.call.get_settings(create_wildcards(self.wildcards)), self.call.step.setting_names)

    def evaluate_arguments(self) -> dict[str, Any]:
        """Return a built-in job's arguments other than its inputs and settings."""
        assert self.call
        wildcards, parameters = create_wildcards(self.wildcards), list_parameters(self.call.step.function)
        arguments = {
            name: int(value) if value.isdigit() else value
            for name, value in self.wildcards.items()
            if name in parameters
        }
        return arguments | {
            name: value(wildcards) if callable(value) else value for name, value in self.call.arguments.items()
        }

    def compute_fingerprint(self) -> str:
        """Return a digest of a built-in job's code, settings, arguments and raw files."""
        assert self.call
        arguments = {
            name: sorted(value.digests.values()) if isinstance(value, UserFiles) else value
            for name, value in self.evaluate_arguments().items()
        }
        return hash_text(to_json([self.call.closure_digest, self.select_settings(), arguments]).decode())[:16]

    def _expand_paths(self, item: Any) -> Iterator[str]:
        if callable(item):
            yield from _flatten_paths(item(create_wildcards(self.wildcards)))
        else:
            yield str(item).format_map(self.wildcards)


def _flatten_paths(value: Any) -> Iterator[str]:
    if isinstance(value, str | Path):
        yield str(value)
    else:
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _flatten_paths(item)
