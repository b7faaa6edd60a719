"""The helpers that rules are written with, and the targets that name groups of rules."""

import re
from pathlib import Path

from oilkernel.workflow import steps
from oilkernel.workflow.request import REQUEST_RULE
from oilkernel.workflow.run import WorkflowRun
from oilkernel.workflow.snakefile_api import SIMULATED_FILES, SnakefileApi
from oilkernel.workflow.targets import STAGES
from oilkernel.workflow.variants import MAIN, PUBLIC, get_robustness_name, reduce_bootstrap

workflow_run = WorkflowRun(workflow, config)
api = SnakefileApi(workflow_run)
settings, main = workflow_run.settings, workflow_run.settings[MAIN]
is_simulated, has_quotes = api.is_simulated, workflow_run.targets.has_quotes

# Inside a directive these read as declarations, like Snakemake's own `temp` and `expand`.
call, result, results = api.create_call, api.get_result, api.get_results
files, raw_inputs, stage = api.get_files, api.get_raw_inputs, api.set_stage

execute, prepare_run, list_exhibit_rules = workflow_run.execute, api.prepare_run, api.list_exhibit_rules
get_horizons, horizon_conditions = workflow_run.graph.get_horizons, workflow_run.graph.horizon_conditions
list_stage_outputs = workflow_run.targets.list_stage_outputs
list_exhibit_outputs = workflow_run.targets.list_exhibit_outputs


workdir: workflow_run.output_directory


wildcard_constraints:
    variant=f"(?:{'|'.join(map(re.escape, settings))})",  # without the group, an empty pattern would be no constraint
    horizon="|".join(sorted({str(horizon) for values in settings.values() for horizon in values.horizons})),
    shard=r"\d+",


onstart:
    workflow_run.prepare_executor()


def list_shards(name, shard_count, wildcards):
    """Return the paths of a sharded result."""
    return [result(f"shards/{name}", shard=index + 1)(wildcards) for index in range(shard_count)]


def is_shared_with_main(name, wildcards):
    """Return whether the variant uses the main run's file for the result `name`."""
    return result(name)(wildcards) == result(name, variant=MAIN)(wildcards)


def get_market_settings(wildcards):
    """Return a variant's settings with only the outermost horizons, so that one inside the window reruns no cleaning."""
    values = settings[wildcards.variant]
    window = values.sample.widen_window(values.horizons)
    return values.model_copy(update={"horizons": sorted({window.min_days, window.max_days})})


def has_stored_draws(wildcards):
    """Return False for a robustness variant, unless it can share the main run's draws."""
    values = settings[wildcards.variant]
    has_main_draws = (values.bootstrap, values.seed) == (main.bootstrap, main.seed)
    return not get_robustness_name(wildcards.variant) or (has_main_draws and is_shared_with_main("design", wildcards))


def get_stored_draws(wildcards):
    """Return the shards of the bootstrap. Without them, the inference runs a smaller bootstrap and keeps no draws."""
    return {"draws": list_shards("draws", main.shards.bootstrap, wildcards)} if has_stored_draws(wildcards) else {}


def get_inference_settings(wildcards):
    """Return a variant's settings, with the smaller bootstrap unless its draws are stored."""
    values = settings[wildcards.variant]
    return values if has_stored_draws(wildcards) else reduce_bootstrap(values)


def get_reusable_benchmarks(wildcards):
    """Return the main run's benchmarks for a variant that differs only in its scores; its outcomes are usually equal."""
    values = settings[wildcards.variant]
    if (
        get_robustness_name(wildcards.variant)
        and (values.contest, values.seed) == (main.contest, main.seed)
        and is_shared_with_main("prices", wildcards)
        and not is_shared_with_main("scores", wildcards)
    ):
        return {f"main.{name}": result(name, variant=MAIN)(wildcards) for name in ("scores", "benchmarks")}
    return {}


def uses_optional_files(wildcards):
    """Return False for the check on a volatility index in a run with quotes: the index may be one of the controls."""
    return not (wildcards.get("variant") == PUBLIC and main.files.quotes)


def get_forecast_inputs(wildcards):
    """Return the surfaces, which the check on a volatility index lacks, and the user's forecasts."""
    names = [] if wildcards.variant == PUBLIC else ["fits", "forwards"]
    if main.files.rivals and uses_optional_files(wildcards):
        names.append("rivals")
    return {name: result(name)(wildcards) for name in names}


def get_control_inputs(wildcards):
    """Return the user's control variables, if any."""
    return {"controls": "data/controls.parquet"} if main.files.controls and uses_optional_files(wildcards) else {}


def get_sticky_inputs(wildcards):
    """Return the changes that sticky strikes predict, if they are a control."""
    is_control = settings[wildcards.variant].regression.sticky_strike
    return {"sticky_changes": result("sticky_changes")(wildcards)} if is_control else {}


rule:
    name: REQUEST_RULE
    input: lambda _: workflow_run.list_requested_paths()


for name in STAGES:

    rule:
        name: name
        input: lambda _, stages=(name, "cleaning") if name == "surfaces" else (name,): list_stage_outputs(*stages)


rule tables:
    """Every table"""
    input: lambda _: list_exhibit_outputs("tables/")


rule figures:
    """Every figure"""
    input: lambda _: list_exhibit_outputs("figures/")
