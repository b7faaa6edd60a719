"""Helpers that run the command line in a subprocess."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from oilkernel.runs.manifest import read_manifest
from oilkernel.workflow.latex import check_latex_installation

ROOT = Path(__file__).parent.parent
SMALL_SETTINGS = {
    "simulation": {"start": "2019-01-02", "end": "2021-01-29"},
    "bootstrap": {"replications": 40},
    "shape": {"replications": 39},
    "contest": {"paths": 400},
    "robustness": {"variants": ["hindsight", "automatic_blocks"], "replications": 20},
    "specification_curve": {"replications": 20},
    "followups": {"replications": 20},
    "shards": {"fits": 2, "bootstrap": 2},
}
FULL_BUILD_TARGETS = ["tables", "figures", "report_text", "explorer"] if check_latex_installation() else []
requires_latex = pytest.mark.skipif(bool(FULL_BUILD_TARGETS), reason="LaTeX is not installed")


def build_command(*args):
    return [sys.executable, "-m", "oilkernel", *map(str, args)]


def run_cli(*args, expect_failure=False, **options):
    process = subprocess.run(build_command(*args), capture_output=True, text=True, check=False, timeout=400, **options)
    assert process.returncode == expect_failure, process.stdout + process.stderr
    assert "Traceback" not in process.stderr
    return process


def build_paper_args(output_directory, *args, full_build=False):
    set_options = [
        f"--set={group}.{key}={value}" for group, values in SMALL_SETTINGS.items() for key, value in values.items()
    ]
    return ["paper", *(FULL_BUILD_TARGETS if full_build else []), "--out", output_directory, *set_options, *args]


def run_paper(output_directory, *args, full_build=False, **options):
    return run_cli(*build_paper_args(output_directory, *args, full_build=full_build), **options)


def run_snakemake(output_directory, temporary_directory, *args):
    """Run plain Snakemake under SMALL_SETTINGS."""
    settings_path = temporary_directory / "small.yaml"
    settings_path.write_text(yaml.safe_dump(SMALL_SETTINGS))
    options = ["--cores", "2", "--config", f"out={output_directory}", "--configfile", settings_path]
    command = [sys.executable, "-m", "snakemake", *args, *options]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stderr


def read_job_records(output_directory):
    return read_manifest(output_directory).rules


def read_log_times(output_directory):
    """Return the modification time of each job's log."""
    return {
        path.stem: path.stat().st_mtime_ns for path in output_directory.glob("logs/*.log") if path.stem != "snakemake"
    }


def find_rerun_jobs(output_directory, *args, **options):
    """Run `oilkernel paper` and return the names of the jobs that it ran."""
    previous_times = read_log_times(output_directory)
    run_paper(output_directory, *args, **options)
    return {name for name, time in read_log_times(output_directory).items() if previous_times.get(name) != time}


def read_files(output_directory, *patterns):
    return {
        str(path.relative_to(output_directory)): path.read_bytes()
        for pattern in patterns
        for path in output_directory.glob(pattern)
    }


def copy_checkout(directory):
    """Copy the project to `directory`. Commands started there use the copy."""
    for name in ("oilkernel", "ext", "paper", "profiles", "rules"):
        shutil.copytree(ROOT / name, directory / name)
    for path in ROOT.iterdir():
        if path.is_file():
            shutil.copy2(path, directory)
    return directory


def extract_examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
