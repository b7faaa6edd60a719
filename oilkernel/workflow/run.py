"""One run of the workflow, inside the Snakemake process: from reading the settings to recording the outcome."""

import atexit
import gc
import json
import multiprocessing
import os
import shlex
import signal
import sys
import time
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any

from snakemake.exceptions import IncompleteCheckpointException

from oilkernel._ext import INSTRUCTION_SET
from oilkernel.core.errors import InputError, OilkernelError
from oilkernel.market.io.discovery import expand_input_paths
from oilkernel.runs.files import hash_file, write_text
from oilkernel.runs.layout import REQUEST_FILE
from oilkernel.runs.manifest import Digests
from oilkernel.settings import Settings, load_settings
from oilkernel.workflow import snakemake_adapter
from oilkernel.workflow.executor import WorkerPool
from oilkernel.workflow.graph import ON_DEMAND_RESULTS, RuleGraph
from oilkernel.workflow.messages import RunRequest, RunSummary
from oilkernel.workflow.output_directory import OutputDirectory
from oilkernel.workflow.request import REQUEST_VARIABLE, TOUCH_MESSAGE
from oilkernel.workflow.targets import STAGES, Targets
from oilkernel.workflow.variants import MAIN, build_variant_settings, get_robustness_name
from oilkernel.workflow.worker import exit_after

INSPECTED_RUNS: ContextVar[tuple[Settings, list[WorkflowRun]] | None] = ContextVar("INSPECTED_RUNS", default=None)
"""While it is set, the Snakefile is read with these settings and appends its run to the list, but builds nothing."""


class WorkflowRun:
    """The state of one run. Snakemake's `config` contains `out` and, under plain `snakemake`, the settings."""

    def __init__(self, workflow: snakemake_adapter.Workflow, config: Mapping[str, Any]) -> None:
        atexit.register(gc.freeze)  # skips garbage collection at shutdown, which takes a quarter of a short run
        self.workflow, self.summary = workflow, RunSummary()
        self.output_directory = Path(config.get("out", "results")).absolute()
        self._is_main_process = snakemake_adapter.is_main_process(workflow)
        self._directory: OutputDirectory | None = None
        self._is_finished, self._python_path = False, sys.executable
        self._start_time, self._started_stages = time.monotonic(), dict[str, str]()
        self.request: RunRequest | None = None
        if self._is_main_process and REQUEST_VARIABLE in os.environ:
            pipe = os.fdopen(int(os.environ.pop(REQUEST_VARIABLE)), "rb", closefd=False)
            self.request = RunRequest.model_validate_json(pipe.readline())
            exit_after(partial(os.read, pipe.fileno(), 1))
        with self._exit_on_error():
            settings, self.raw_files, self.instruction_set = self._load_inputs(config)
            self.settings = build_variant_settings(settings)
        self.graph = RuleGraph(workflow, self.settings, self.output_directory, self._wait_for_horizons)
        self.targets = Targets(self.graph)
        self._workers = WorkerPool(self.output_directory)

    @property
    def has_directory(self) -> bool:
        """Whether this process has locked the results directory."""
        return self._directory is not None

    def prepare(self) -> None:
        """Open the results directory. Call it after the last rule is defined, before Snakemake builds the DAG."""
        self.graph.read_new_rules()
        if inspection := INSPECTED_RUNS.get():
            inspection[1].append(self)
            return
        _expose_interpreter()
        if not self._is_main_process:
            return
        with self._exit_on_error():
            self.targets.validate_names(self.request.targets if self.request else [])
            if self.request and not {"paper", "report", "report.pdf"}.isdisjoint(self.request.targets):
                self.graph.reported_on_demand_stages |= ON_DEMAND_RESULTS.keys() & self.request.targets
            input_paths = [*digests for digests in self.raw_files.values()]
            self._directory = OutputDirectory(self.output_directory, self.graph, input_paths)
            # Snakemake skips `onsuccess:` if it has nothing to do, and a user's handlers would replace these.
            atexit.register(self._finish)
            shared_inputs = [self.settings[MAIN].model_dump(mode="json"), self.raw_files, self.instruction_set]
            write_text(self.output_directory, REQUEST_FILE, json.dumps(shared_inputs))
        self._translate_command_line()

    def prepare_executor(self) -> None:
        """Reject --touch, and paths that a cluster's job scripts would not quote. Call it in `onstart:`."""
        snakemake_adapter.remove_local_rate_limit(self.workflow)
        mode = snakemake_adapter.get_execution_mode(self.workflow)
        with self._exit_on_error():
            if mode == "touch":
                raise InputError(TOUCH_MESSAGE)
            if mode == "cluster" and shlex.quote(self._python_path) != self._python_path:
                raise InputError(
                    f"a cluster can't start {self._python_path}. Install in a path without spaces or punctuation."
                )
            if mode == "cluster" and (characters := sorted(set(str(self.output_directory)) & set('$`"\\'))):
                raise InputError(
                    f"on a cluster, {self.output_directory} can't have {' or '.join(characters)} in it. "
                    "Choose another --out."
                )

    def execute(self, params: Any, input: Any, output: Any) -> None:
        """Run the rule's step in a worker. Named inputs are loaded and passed to it; others are only dependencies."""
        job = self.graph.find_producing_job(str(output[0]))
        assert job and job.call is params[0]
        # Variants, exhibits and the sample-size check run out of stage order, so they announce no stage.
        is_in_order = not (get_robustness_name(job.variant) or job.is_exhibit or job.rule.name == "enough_days")
        if self._directory and is_in_order and self._started_stages.setdefault(job.stage, job.name) == job.name:
            print(f"{time.monotonic() - self._start_time:5.0f} s  {STAGES[job.stage]}", flush=True)
        if error := self._workers.run_job(job, input):
            self.summary.errors.append(error)
            raise OilkernelError(error)

    def list_requested_paths(self) -> list[str]:
        """Return the files that `oilkernel paper` was asked to build."""
        if not self.request:
            return []
        return self.targets.list_files(self.request.targets or [self.targets.default_name])

    def _load_inputs(self, config: Mapping[str, Any]) -> tuple[Settings, dict[str, Digests], str]:
        """Return the settings, the raw files' digests and the instruction set. A cluster job takes the main run's."""
        overrides = {key: value for key, value in config.items() if key != "out"}
        if not self._is_main_process:
            values, raw_files, instruction_set = json.loads((self.output_directory / REQUEST_FILE).read_bytes())
            return Settings.parse(values), raw_files, instruction_set
        if inspection := INSPECTED_RUNS.get():
            settings = inspection[0]
        elif self.request:
            if config != {"out": "."}:
                raise InputError("pass settings with --set or --config before the --, not to Snakemake")
            settings = self.request.settings
        else:
            names = Settings.list_option_names()
            overrides = {f"files.{key}" if f"files.{key}" in names else key: value for key, value in overrides.items()}
            settings = load_settings(None, overrides)
        raw_files = {
            kind: {str(path): hash_file(path) for path in expand_input_paths(names)}
            for kind, names in settings.files
            if names
        }
        return settings, raw_files, INSTRUCTION_SET

    def _wait_for_horizons(self) -> None:
        """Defer the calling input function until the checkpoint has run, unless this run will never run it."""
        if self._directory and not self._is_finished and snakemake_adapter.get_execution_mode(self.workflow) != "none":
            try:
                self.workflow.globals["checkpoints"].supported_horizons.get()
            except IncompleteCheckpointException:
                if not snakemake_adapter.is_dag_truncated(self.workflow):
                    raise

    def _translate_command_line(self) -> None:
        """Translate job names and wildcard rule names on Snakemake's command line to output paths."""
        rule_names = {rule.name for rule in self.graph.rules}
        plain_rule_names = {rule.name for rule in self.graph.rules if not rule.wildcard_names}
        argument_values = {argument.rpartition("=")[2] for argument in sys.argv[1:]} - plain_rule_names
        if any(map(self.targets.find_jobs, argument_values)):
            translate_option = partial(self.targets.translate_names, preserved=rule_names)
            translators = dict.fromkeys(("forcerun", "until", "omit_from"), translate_option)
            translators["targets"] = partial(self.targets.translate_names, preserved=plain_rule_names)
            snakemake_adapter.translate_names(self.workflow, translators)

    def _finish(self) -> None:
        assert self._directory
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        self._is_finished, summary = True, self.summary
        summary.opened_directory = True
        summary.executed = snakemake_adapter.get_execution_mode(self.workflow) in {"local", "cluster"}
        summary.errors += self._directory.read_failures()
        try:
            if summary.executed:
                summary.requested_paths, summary.main_horizon = (
                    self.list_requested_paths(),
                    self.graph.get_horizons()[0],
                )
                completed_jobs = self._directory.record_run(summary.requested_paths)
                summary.completed_job_count = len(completed_jobs)
                if not snakemake_adapter.is_dag_truncated(self.workflow):
                    summary.stale_paths = self._directory.find_unrebuilt_paths(summary.requested_paths, completed_jobs)
        except OSError as error:
            summary.errors.append(f"the manifest was not written: {error}. Run the command again.")
        finally:
            for backup in self._directory.release():
                print(f"{backup.stem} had changed since it was built. Your copy: {backup}", flush=True)
        self._write_summary()

    def _write_summary(self) -> None:
        if self.request:
            self.request.summary_path.write_text(self.summary.model_dump_json())

    @contextmanager
    def _exit_on_error(self) -> Generator[None]:
        """Turn a user's error into a message without Snakemake's traceback."""
        try:
            yield
        except (OilkernelError, OSError) as error:
            self.summary.errors.append(str(error))
            self._write_summary()
            raise SystemExit(1 if self.request else f"oilkernel: {error}") from None


def _expose_interpreter() -> None:
    """Put this interpreter first on PATH, for `shell:` and `script:` rules."""
    interpreter = Path(sys.executable)
    os.environ["PATH"] = f"{interpreter.parent}{os.pathsep}{os.environ.get('PATH', '')}"
    if shlex.quote(sys.executable) != sys.executable:  # Snakemake starts a script through an unquoted sys.executable
        multiprocessing.set_executable(sys.executable)
        sys.executable = interpreter.name
