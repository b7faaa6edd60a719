"""Pins the undocumented behaviour of Snakemake that the adapter relies on."""

import json
import re
import subprocess
import sys

from tests.running import ROOT, read_log_times, run_snakemake

SNAKEFILE = """
import json
from oilkernel.workflow import snakemake_adapter as adapter

wildcard_constraints: number=r"\\d+"

rule count:
    "Count to {number}."
    input: "source.txt", lambda wildcards: [f"{wildcards.number}.in"]
    output: "{number}.out"
    params: 7
    shell: "touch {output}"

rule plot:
    output: "plot.png"
    script: "plot.py"

count, plot = adapter.read_rule_definitions(workflow, 0)
observed = {
    "rule": [count.name, count.docstring, sorted(count.wildcard_names), count.outputs, count.params, count.command],
    "inputs": [str(count.inputs[0]), count.inputs[1](adapter.create_wildcards({"number": "3"}))],
    "matches": [bool(count.output_regexes[0].match(path)) for path in ("3.out", "x.out")],
    "script": plot.script.name,
    "parsing": [adapter.is_main_process(workflow), adapter.get_execution_mode(workflow)],
}
adapter.translate_names(workflow, {"targets": lambda names: ["3.out" if name == "count" else name for name in names]})

onstart:
    observed["running"] = [adapter.get_execution_mode(workflow), adapter.is_dag_truncated(workflow)]
    observed["rate_limits"] = [workflow.scheduler.job_rate_limiter.max_jobs]
    adapter.remove_local_rate_limit(workflow)
    observed["rate_limits"].append(workflow.scheduler.job_rate_limiter)
    print(json.dumps(observed))
"""


def test_adapter_reads_rules_and_translates_targets(tmp_path):
    (tmp_path / "Snakefile").write_text(SNAKEFILE)
    for name in ("source.txt", "3.in"):
        (tmp_path / name).touch()
    command = [sys.executable, "-m", "snakemake", "count", "--cores", "1", "--scheduler", "greedy"]
    assert json.loads(subprocess.check_output(command, cwd=tmp_path, stderr=subprocess.DEVNULL)) == {
        "rule": ["count", "Count to {number}.", ["number"], ["{number}.out"], [7], "touch {output}"],
        "inputs": ["source.txt", ["3.in"]],
        "matches": [True, False],
        "script": "plot.py",
        "parsing": [True, "none"],
        "running": ["local", False],
        "rate_limits": [100, None],
    }
    assert (tmp_path / "3.out").exists()


def test_plain_snakemake_accepts_rule_with_wildcards_and_forces_job(results_copy, tmp_path):
    previous_times = read_log_times(results_copy)
    run_snakemake(results_copy, tmp_path, "summarise", "--forcerun", "summarise_5")
    assert [name for name, time in read_log_times(results_copy).items() if time != previous_times[name]] == [
        "summarise_5"
    ]


def test_only_adapter_reads_workflow_attributes():
    paths = [ROOT / "Snakefile", *ROOT.glob("rules/*.smk"), *ROOT.glob("oilkernel/**/*.py")]
    sources = [path.read_text() for path in paths if path.name != "snakemake_adapter.py"]
    attributes = {*re.findall(r"(?<!oilkernel\.)\b_?workflow\.(\w+)", source) for source in sources}
    assert attributes <= {"basedir", "globals", "md"}
