"""The functions that rules are written with. rules/common.smk binds them to the Snakefile's global names."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from snakemake.io import report, unpack

from oilkernel.exhibits.registry import Exhibit
from oilkernel.exhibits.topics import load_exhibits
from oilkernel.runs.files import hash_path, hash_text, write_text
from oilkernel.runs.layout import CAPTIONS_DIRECTORY, TIMESTAMP_FILE
from oilkernel.settings import Settings
from oilkernel.workflow.graph import HORIZONS_FILE
from oilkernel.workflow.jobs import Call, UserFiles
from oilkernel.workflow.run import WorkflowRun
from oilkernel.workflow.snakemake_adapter import Wildcards
from oilkernel.workflow.steps.registry import STEPS
from oilkernel.workflow.steps.report import create_exhibit_step
from oilkernel.workflow.variants import MAIN, PUBLIC

_STAGE_DIRECTORIES = frozendict(public=PUBLIC, simulation_study="study/")
SIMULATED_FILES = frozendict(
    quotes="raw/quotes.parquet", prices="raw/prices.csv", rates="raw/rates.csv", market="raw/market.csv"
)
"""The simulated market's raw file of each kind. As CSV, the quotes would take ten times the space."""


@dataclass(frozen=True)
class ExhibitRule:
    """The directives of one exhibit's rule."""

    name: str
    input: Any
    output: list[Any]
    call: Call


class SnakefileApi:
    """The helpers of one run."""

    def __init__(self, run: WorkflowRun) -> None:
        self._run, self._graph, self._main = run, run.graph, run.settings[MAIN]
        self._stage = ""
        self._captions: dict[str, str] = {}
        self.is_simulated = not (self._main.files.quotes or self._main.files.index)

    def set_stage(self, name: str) -> None:
        """Assign the built-in rules that follow to the stage `name`."""
        self._stage = name

    def create_call(
        self, function: Callable[..., Any], /, settings: Callable[[Wildcards], Settings] | None = None, **arguments: Any
    ) -> Call:
        """Return the `params` of a rule that runs a registered step, by default with its variant's settings."""
        get_settings = settings or (lambda wildcards: self._run.settings[wildcards.get("variant", MAIN)])
        return Call(STEPS[function], self._stage, get_settings, arguments, self._run.instruction_set)

    def get_result(self, name: str, **fixed: Any) -> Callable[[Wildcards], str]:
        """Return an input function for a result, at the job's variant and horizon unless `fixed` gives them."""
        return lambda wildcards: self._graph.get_result_path(name, **dict(wildcards.items()) | fixed)

    def get_results(self, *names: str, **fixed: Any) -> Any:
        """Return an input function for several results, each named after itself."""
        return unpack(lambda wildcards: {name: self.get_result(name, **fixed)(wildcards) for name in names})

    def get_files(self, kind: str) -> UserFiles | list[Path] | None:
        """Return a step's argument for the user's files of `kind`, or else the simulated market's."""
        if kind in self._run.raw_files:
            return UserFiles(kind, self._run.raw_files[kind])
        return [Path(SIMULATED_FILES[kind])] if self.is_simulated and kind in SIMULATED_FILES else None

    def get_raw_inputs(self, *kinds: str) -> list[str]:
        """Return the inputs of a rule that reads raw files or none: the simulated files, and TIMESTAMP_FILE."""
        return [TIMESTAMP_FILE, *(SIMULATED_FILES[kind] for kind in kinds if self.is_simulated)]

    def list_exhibit_rules(self) -> Iterator[ExhibitRule]:
        """Yield a rule for each horizon of each registered exhibit whose inputs some rule writes."""
        self._graph.read_new_rules()
        for exhibit in load_exhibits():
            required_inputs = {*exhibit.inputs, *exhibit.horizon_inputs} - set(exhibit.optional_inputs)
            has_variant = exhibit.stage != "public" or PUBLIC in self._run.settings
            if has_variant and all(self._find_result(exhibit, name) for name in required_inputs):
                for horizon in self._main.horizons if "{horizon}" in exhibit.name else [None]:
                    yield self._create_exhibit_rule(exhibit, horizon)

    def prepare_run(self) -> None:
        """Open the results directory, and write the exhibits' captions for Snakemake's HTML report."""
        self._run.prepare()
        for path, text in self._captions.items():
            if self._run.has_directory and hash_path(self._run.output_directory / path) != hash_text(text):
                write_text(self._run.output_directory, path, text)

    def _find_result(self, exhibit: Exhibit, name: str) -> str | None:
        """Return the result behind an exhibit's input, preferring one in its stage's subdirectory of data/."""
        candidates = _STAGE_DIRECTORIES.get(exhibit.stage, "") + name, name
        return next(filter(self._graph.has_result, candidates), None)

    def _create_exhibit_rule(self, exhibit: Exhibit, horizon: int | None) -> ExhibitRule:
        name, description = (text.replace("{horizon}", str(horizon)) for text in (exhibit.name, exhibit.description))
        variant = PUBLIC if exhibit.stage == "public" else MAIN
        rule_name = name if horizon else exhibit.rule_name
        if variant == PUBLIC:
            horizon = self._run.settings[PUBLIC].horizons[0]
        elif horizon or exhibit.horizon_condition:
            self._graph.horizon_conditions[rule_name] = exhibit.horizon_condition or (lambda values: horizon in values)
        needs_main_horizon = exhibit.uses_horizon and not horizon

        def list_inputs(_: Wildcards) -> dict[str, str]:
            get_path = self._graph.get_result_path
            names = exhibit.inputs if exhibit.always_simulated else [*exhibit.inputs, "simulated"]
            return {
                name: get_path(result, variant, horizon=horizon)
                for name in [*names, *(["events"] if exhibit.marks_events else [])]
                if (result := self._find_result(exhibit, name))
            } | {
                f"{name}.{each_horizon}": get_path(name, horizon=each_horizon)
                for name in filter(self._graph.has_result, exhibit.horizon_inputs)
                for each_horizon in self._graph.get_horizons()
            }

        arguments = {
            "exhibit_name": exhibit.name,
            "name": name,
            "horizon": (lambda _: self._graph.get_horizons()[0]) if needs_main_horizon else horizon,
        }
        step, instruction_set = create_exhibit_step(exhibit), self._run.instruction_set
        call = Call(
            step, exhibit.stage, lambda _: self._main, arguments, instruction_set, description, exhibit.rule_name
        )
        inputs = [unpack(list_inputs), HORIZONS_FILE] if needs_main_horizon else [unpack(list_inputs)]
        return ExhibitRule(rule_name, inputs, self._list_exhibit_outputs(exhibit, name, description), call)

    def _list_exhibit_outputs(self, exhibit: Exhibit, name: str, description: str) -> list[Any]:
        caption_path = f"{CAPTIONS_DIRECTORY}/{name}.rst"
        self._captions[caption_path] = f"{description} Simulated data." if self.is_simulated else description
        flags = {"caption": str(self._run.output_directory / caption_path), "category": exhibit.stage}
        if exhibit.kind == "table":
            return [report(f"tables/{name}.csv", **flags), f"tables/{name}.tex", f"tabulars/{name}.tex"]
        return [f"figures/{name}.pdf", report(f"figures/{name}.png", **flags)]
