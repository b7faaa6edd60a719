"""Queries on the Snakefile's rules: which job writes a path, and which path contains a named result."""

import glob
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from itertools import product
from pathlib import Path

from oilkernel.settings import Settings
from oilkernel.workflow.jobs import Job
from oilkernel.workflow.snakemake_adapter import RuleDefinition, Workflow, read_rule_definitions
from oilkernel.workflow.variants import MAIN, PUBLIC

HORIZONS_FILE = "data/horizons.json"
ON_DEMAND_RESULTS = frozendict(null_panels="data/null_slopes.parquet")
"""The stages that only their own target builds, each with its expensive result. The report includes such a stage if
that result is current, or if the stage and the report are requested together."""


class RuleGraph:
    """The rules that the Snakefile has defined, under the settings of one run."""

    def __init__(
        self,
        workflow: Workflow,
        settings: Mapping[str, Settings],
        output_directory: Path,
        wait_for_horizons: Callable[[], None],
    ) -> None:
        self.settings = settings
        self.horizon_conditions: dict[str, Callable[[list[int]], bool]] = {}
        """By rule name: whether the report includes the rule's outputs, given the supported horizons."""
        self.reported_on_demand_stages: set[str] = set()
        """The keys of ON_DEMAND_RESULTS that the report includes. It is fixed before the DAG is built."""
        self._workflow, self._output_directory = workflow, output_directory
        self._wait_for_horizons = wait_for_horizons
        self.rules: list[RuleDefinition] = []
        self._results: dict[str, tuple[RuleDefinition, str]] = {}
        self._describe_job = cache(self._describe_job_uncached)

    def read_new_rules(self) -> None:
        """Add the rules that have been defined since the last call."""
        for rule in read_rule_definitions(self._workflow, len(self.rules)):
            self.rules.append(rule)
            for pattern in rule.outputs:
                if pattern.startswith("data/"):  # the first rule keeps a name, so a user's rule can't replace it
                    self._results.setdefault(_get_result_name(pattern), (rule, pattern))

    def has_result(self, name: str) -> bool:
        """Return whether any rule writes the result `name`."""
        return name in self._results

    def get_result_path(self, name: str, variant: str = MAIN, **wildcards: object) -> str:
        """Return the path of a result, by default at the main horizon.

        A robustness variant gets the file of the first variant whose job has the same fingerprint and inputs.
        """
        rule, pattern = self._results[name]
        values = {key: str(wildcards.get(key) or self.get_horizons()[0]) for key in rule.wildcard_names - {"variant"}}
        if "variant" in rule.wildcard_names and variant not in {MAIN, PUBLIC}:
            description = self._describe_job(rule, variant, **values)
            variant = next(other for other in self.settings if self._describe_job(rule, other, **values) == description)
        return pattern.format(variant=variant, **values)

    def get_horizons(self) -> list[int]:
        """Return the horizons that the quotes support, the main one first."""
        self._wait_for_horizons()
        requested, path = self.settings[MAIN].horizons, self._output_directory / HORIZONS_FILE
        rows = json.loads(path.read_bytes()) if path.is_file() else []
        unsupported = {row["horizon"] for row in rows if not row["supported"]}
        return [horizon for horizon in requested if horizon not in unsupported] or requested

    def list_jobs(self, horizons: list[int], variants: Iterable[str] = (MAIN,)) -> Iterator[Job]:
        """Yield the jobs of each rule that has outputs and no wildcards but `variant` and `horizon`."""
        values = {"variant": list(variants), "horizon": list(map(str, horizons))}
        for rule in self.rules:
            condition = self.horizon_conditions.get(rule.name)
            if rule.outputs and rule.wildcard_names <= values.keys() and (not condition or condition(horizons)):
                names = sorted(rule.wildcard_names)
                for combination in product(*(values[name] for name in names)):
                    yield Job(rule, dict(zip(names, combination, strict=True)))

    def find_producing_job(self, path: str) -> Job | None:
        """Return the job that writes `path`. As in Snakemake, a rule without wildcards takes precedence."""
        matches = (
            Job(rule, match.groupdict())
            for rule in self.rules
            for regex in rule.output_regexes
            if (match := regex.match(path))
        )
        return min(matches, key=lambda job: bool(job.wildcards), default=None)

    def find_existing_outputs(self, rules: Iterable[RuleDefinition]) -> set[str]:
        """Return the existing paths that match an output pattern of `rules`."""
        regexes_by_prefix: dict[str, list[Callable[[str], object]]] = {}
        for rule in rules:
            for pattern, regex in zip(rule.outputs, rule.output_regexes, strict=True):
                regexes_by_prefix.setdefault(pattern.partition("{")[0], []).append(regex.match)
        return {
            path
            for prefix, matchers in regexes_by_prefix.items()
            for path in self._list_paths(prefix)
            if any(match(path) for match in matchers)
        }

    def _list_paths(self, prefix: str) -> Iterator[str]:
        parent, _, name_prefix = prefix.rpartition("/")
        directory = self._output_directory / parent
        for name in glob.glob(f"{glob.escape(name_prefix)}*", root_dir=directory, include_hidden=True):  # noqa: PTH207
            entry = directory / name
            yield from (str(Path(parent) / path.relative_to(directory)) for path in [entry, *entry.rglob("*")])

    def _describe_job_uncached(self, rule: RuleDefinition, variant: str, **wildcards: str) -> tuple[list[str], str]:
        job = Job(rule, wildcards | {"variant": variant})
        return job.list_inputs(), job.compute_fingerprint()


def _get_result_name(pattern: str) -> str:
    """Return "moments" for data/{variant}moments_{horizon}.parquet, and "shards/fits" for a shard of the fits."""
    return pattern.removeprefix("data/").removeprefix("{variant}").partition(".")[0].partition("_{")[0]
