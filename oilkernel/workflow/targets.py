"""The names that can be built: groups, rules, and single jobs such as contest_30."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from functools import cached_property

from oilkernel.core.errors import InputError
from oilkernel.workflow.graph import ON_DEMAND_RESULTS, RuleGraph
from oilkernel.workflow.jobs import USER_STAGE, Job
from oilkernel.workflow.request import REQUEST_RULE
from oilkernel.workflow.variants import MAIN, PUBLIC

STAGES = frozendict(
    simulation="Simulating the market",
    cleaning="Reading and cleaning the quotes",
    surfaces="Fitting each day's surface",
    densities="Scoring outcomes and estimating the pricing kernel",
    moments="Computing the daily moments",
    contest="Evaluating the forecasts",
    regressions="Bootstrapping the quantile regressions",
    mechanisms="Estimating leverage and feedback",
    robustness="Comparing the robustness variants",
    null_panels="Running the null panels",
    followups="Running the follow-up studies",
    public="Checking against the volatility index",
    simulation_study="Measuring the tests' size and power",
    report="Writing the report",
    own="Running your own rules",
)
"""The progress message of each stage, in order."""

_STAGES_WITHOUT_QUOTES = {"public", "simulation_study"}
_TARGET_PREFIXES_BY_REQUIREMENT = frozendict(
    {
        "--prices and --index": ("public",),
        "--market": ("capm", "conditional_beta", "fit_capm"),
        "--events": ("event", "read_events", "study_events"),
        "the simulated market": ("recovery", "simulate", "true_kernel"),
    }
)


class Targets:
    """Resolves target names to files."""

    def __init__(self, graph: RuleGraph) -> None:
        self._graph, self._main = graph, graph.settings[MAIN]
        self.has_quotes = bool(self._main.files.quotes or not self._main.files.index)
        """Whether the run has option quotes, the user's or simulated."""
        self.default_name = "paper" if self.has_quotes else "public"

    def list_stage_outputs(self, *stages: str) -> list[str]:
        """Return the outputs of `stages` at the supported horizons."""
        return [*job.outputs for job in self._list_jobs(stages)]

    def list_exhibit_outputs(self, *prefixes: str, include_user_rules: bool = True) -> list[str]:
        """Return the files of the report's tables and figures; with `prefixes`, those whose paths start with one."""
        stages = STAGES.keys() - ({"simulation_study"} if include_user_rules else {"simulation_study", USER_STAGE})
        stages -= ON_DEMAND_RESULTS.keys() - self._graph.reported_on_demand_stages
        paths = [*job.outputs for job in self._list_jobs(stages) if job.is_exhibit]
        return [path for path in paths if path.startswith(prefixes or "")]

    @cached_property
    def named_jobs(self) -> dict[str, Job]:
        """The jobs that can be built by name, at every requested horizon."""
        variants = [variant for variant in self._graph.settings if self.has_quotes or variant == PUBLIC]
        jobs = self._graph.list_jobs(self._main.horizons, variants)
        return {job.name: job for job in jobs if self.has_quotes or job.stage in _STAGES_WITHOUT_QUOTES}

    @cached_property
    def groups(self) -> dict[str, Job]:
        """The rules that only name other rules' outputs."""
        empty_stages = STAGES.keys() - {job.stage for job in self._graph.list_jobs(self._main.horizons)}
        return {
            rule.name: Job(rule)
            for rule in self._graph.rules
            if not rule.outputs and rule.name not in {REQUEST_RULE, *empty_stages}
            if self.has_quotes or rule.name in {*_STAGES_WITHOUT_QUOTES, "tables", "figures"}
        }

    def find_jobs(self, name: str) -> list[Job]:
        """Return the job called `name`, or else the main variant's jobs of the rule `name`."""
        if name in self.named_jobs:
            return [self.named_jobs[name]]
        return [job for job in self.named_jobs.values() if job.rule_name == name and job.variant == MAIN]

    def validate_names(self, names: Iterable[str]) -> None:
        """Raise InputError for a name that is no group, job, rule or output file."""
        for name in names:
            if not (name in self.groups or self.find_jobs(name) or self._graph.find_producing_job(name)):
                raise InputError(
                    f"the target '{name}' {self._explain_unknown_target(name)} ('oilkernel targets' lists them.)"
                )

    def list_files(self, names: Iterable[str]) -> list[str]:
        """Return the files that the targets `names` resolve to."""
        files: list[str] = []
        for name in names:
            if name in self.groups:
                files += self.groups[name].list_inputs()
            else:
                files += [*job.outputs for job in self.find_jobs(name)] or [name]
        return files

    def translate_names(self, names: Iterable[str], preserved: Collection[str]) -> list[str]:
        """Replace the name of each job or rule, unless it is in `preserved`, by its outputs."""
        jobs = {name: [] if name in preserved else self.find_jobs(name) for name in names}
        return [*([*job.outputs for job in jobs[name]] or [name]) for name in jobs]

    def _list_jobs(self, stages: Iterable[str]) -> list[Job]:
        stages = set(stages) if self.has_quotes else set(stages) & _STAGES_WITHOUT_QUOTES
        # Only the other stages wait for the checkpoint that determines the horizons.
        horizons = self._main.horizons if stages <= _STAGES_WITHOUT_QUOTES else self._graph.get_horizons()
        return [job for job in self._graph.list_jobs(horizons) if job.stage in stages]

    def _explain_unknown_target(self, name: str) -> str:
        known_names = [*self.groups, *self.named_jobs]
        is_rule = any(rule.name == name for rule in self._graph.rules)
        if not self.has_quotes and (is_rule or not name.startswith("public")):
            return "requires --quotes"
        for requirement, prefixes in _TARGET_PREFIXES_BY_REQUIREMENT.items():
            if name.startswith(prefixes) and not any(known.startswith(prefixes) for known in known_names):
                return f"requires {requirement}"
        stem, _, horizon = name.rpartition("_")
        if horizon.isdigit() and f"{stem}_{self._main.horizons[0]}" in self.named_jobs:
            return f"requires {horizon} in the setting horizons"
        suggestions = get_close_matches(name, known_names, n=1)
        return f"doesn't exist. Did you mean '{suggestions[0]}'?" if suggestions else "does not exist"
