"""Every use of Snakemake that its documentation does not cover. tests/workflow/test_snakemake_adapter.py pins each.

All but `remove_local_rate_limit` and `translate_names` only read attributes.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from re import Pattern
from typing import Any, Literal

from snakemake import iocontainers

type Workflow = Any
type Wildcards = Any
type ExecutionMode = Literal["none", "local", "cluster", "touch"]


@dataclass(frozen=True, eq=False)
class RuleDefinition:
    """What a rule's directives declare."""

    name: str
    docstring: str
    wildcard_names: frozenset[str]
    inputs: tuple[Any, ...]
    """Path patterns and input functions."""
    outputs: tuple[str, ...]
    """Path patterns, without their wildcard constraints."""
    output_regexes: tuple[Pattern[str], ...]
    params: tuple[Any, ...]
    command: str | None
    """The source of `shell:` or `run:`."""
    script: Path | None


def read_rule_definitions(workflow: Workflow, start: int) -> list[RuleDefinition]:
    """Return the rules that the Snakefile has defined so far, from the index `start`."""
    definitions = []
    for rule in list(workflow.rules)[start:]:
        directives = getattr(workflow.globals["rules"], rule.name)  # the documented `rules.NAME`
        definitions.append(
            RuleDefinition(
                name=rule.name,
                docstring=" ".join((rule.docstring or "").split()),
                wildcard_names=frozenset(rule.wildcard_names),
                inputs=tuple(directives.input),
                outputs=tuple(map(str, directives.output)),
                output_regexes=tuple(pattern.regex() for pattern in rule.output),
                params=tuple(directives.params),
                command=rule.shellcmd or rule.run_func_src,
                script=Path(str(rule.basedir), rule.script) if rule.script else None,
            )
        )
    return definitions


def create_wildcards(values: Mapping[str, str]) -> Wildcards:
    """Return the object that Snakemake passes to input functions."""
    return iocontainers.Wildcards(fromdict=values)


def is_main_process(workflow: Workflow) -> bool:
    """Return False in a Snakemake process that runs one job for another, as on a cluster node."""
    return bool(workflow.is_main_process)


def get_execution_mode(workflow: Workflow) -> ExecutionMode:
    """Return how jobs are run: "none" while the Snakefile is read, in a dry run and in a listing."""
    if workflow.executor_plugin is None or workflow.dryrun:
        return "none"
    return "touch" if workflow.touch else "local" if workflow.local_exec else "cluster"


def is_dag_truncated(workflow: Workflow) -> bool:
    """Return whether --until or --omit-from may exclude a checkpoint from the run."""
    return bool(workflow.dag_settings.until or workflow.dag_settings.omit_from)


def remove_local_rate_limit(workflow: Workflow) -> None:
    """Remove the default limit of 100 jobs a second from a local run. Call it in `onstart:`.

    No option disables the limit. Each scheduling round starts a timer for another, so the rounds multiply with the
    finished jobs until they occupy a core, and the last timer delays the exit by a second.
    """
    limiter = workflow.scheduler.job_rate_limiter
    if workflow.local_exec and limiter and (limiter.max_jobs, limiter.timespan) == (100, 1):
        workflow.scheduler.job_rate_limiter = None


def translate_names(workflow: Workflow, translators: Mapping[str, Callable[[Iterable[str]], list[str]]]) -> None:
    """Rewrite the command line's `targets`, `forcerun`, `until` or `omit_from` before Snakemake builds the DAG.

    Snakemake rejects a rule with wildcards as a target, and --forcerun of an alias rule does not force its inputs.
    `snakemake daily_moments` and `--forcerun daily_moments_30` therefore have no public implementation.
    """
    prepare_dag = workflow._prepare_dag

    def translate_and_prepare(*args: Any, **kwargs: Any) -> None:
        for option, translate in translators.items():
            setattr(workflow.dag_settings, option, translate(getattr(workflow.dag_settings, option)))
        prepare_dag(*args, **kwargs)

    workflow._prepare_dag = translate_and_prepare
