"""Each job's fingerprint covers the settings and code that it uses, and no others."""

import ast
import inspect
import json
import shutil
import subprocess
import sys

import pytest

from oilkernel._ext import INSTRUCTION_SET
from oilkernel.settings import Settings
from oilkernel.workflow import fingerprint
from oilkernel.workflow.runner import inspect_workflow
from oilkernel.workflow.steps.registry import select_settings
from tests.running import copy_checkout


def list_jobs(**overrides):
    graph = inspect_workflow(Settings().with_overrides(overrides)).graph
    paths = ["data/shards/fits_1.parquet", "data/shards/draws_30_1.npy", "data/study/kernels.parquet"]
    return {job.name: job for job in [*graph.list_jobs([30, 5]), *map(graph.find_producing_job, paths)]}


def compute_fingerprints(**overrides):
    return {name: job.compute_fingerprint() for name, job in list_jobs(**overrides).items()}


def compute_checkout_fingerprints(checkout):
    script = f"""import json
from oilkernel.settings import Settings
from oilkernel.workflow.runner import inspect_workflow
{inspect.getsource(list_jobs)}
{inspect.getsource(compute_fingerprints)}
print(json.dumps(compute_fingerprints()))"""
    return json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=checkout))


@pytest.fixture(scope="module")
def find_changed_jobs():
    """Return a function that lists the jobs whose fingerprints differ from the defaults."""
    defaults = compute_fingerprints()
    return lambda fingerprints: {name for name in defaults if fingerprints.get(name) != defaults[name]}


def test_setting_changes_only_the_jobs_that_read_it(find_changed_jobs):
    def find_affected_jobs(**overrides):
        return find_changed_jobs(compute_fingerprints(**overrides))

    assert "fit_days_1" not in find_affected_jobs(seed=1) >= {"bootstrap_30_1", "estimate_kernel_5"}
    assert "market" not in find_affected_jobs(fit={"penalty": 2}) >= {"fit_days_1", "choices"}
    assert find_affected_jobs(name="Brent") == {"report_text", "explorer"}
    assert (
        "simulate" not in find_affected_jobs(sample={"spread_of_price": 0.0002, "spread_of_spot": 0.02}) >= {"market"}
    )


def test_every_settings_group_reaches_an_estimation_step():
    """A setting that only the exhibits read would be printed but have no effect."""
    jobs = [job for job in list_jobs().values() if not job.is_exhibit and job.name != "report_text"]
    groups = {name.partition(".")[0] for job in jobs for name in job.call.step.setting_names}
    assert Settings.model_fields.keys() - groups == {"format", "name", "files", "author"}


def test_undeclared_setting_raises_attribute_error():
    settings = select_settings(Settings(), ["seed", "scores.clip"])
    assert settings.model_dump() == {"seed": 0, "scores": {"clip": 1e-10}}
    with pytest.raises(AttributeError):
        _ = settings.scores.clock
    with pytest.raises(AttributeError):
        _ = settings.pool


def test_edited_code_changes_only_the_jobs_that_import_it(find_changed_jobs, tmp_path):
    checkout = copy_checkout(tmp_path)
    paths = ["oilkernel/cli/main.py", "oilkernel/exhibits/topics/market.py", "paper/report.tex.j2", "ext/simplex.pxd"]
    for path in paths:
        (checkout / path).write_text((checkout / path).read_text() + "# edited\n")
    changed_jobs = find_changed_jobs(compute_checkout_fingerprints(checkout))
    assert changed_jobs >= {"prices", "report_text", "bootstrap_30_1", "inference_5"}
    assert not changed_jobs & {"market", "fit_days_1", "daily_moments_30", "contest_30", "smiles"}


def test_only_market_depends_on_early_exercise_code():
    assert [name for name, job in list_jobs().items() if "ext/exercise.pyx" in job.call.closure.files] == ["market"]


def test_fingerprint_covers_only_the_loaded_binaries(find_changed_jobs, tmp_path):
    """`make install` adds the other instruction sets' binaries, which must rerun nothing."""
    checkout = copy_checkout(tmp_path)
    for name in {"baseline", "avx2", "avx512"} - {INSTRUCTION_SET}:
        shutil.rmtree(checkout / "oilkernel/_ext" / name, ignore_errors=True)
    (binary,) = checkout.glob(f"oilkernel/_ext/{INSTRUCTION_SET}/quantile.*.so")
    binary.write_bytes(binary.read_bytes() + b"\0")
    assert "fit_days_1" not in find_changed_jobs(compute_checkout_fingerprints(checkout)) >= {"bootstrap_30_1"}


def test_import_closure_follows_every_form_of_import(tmp_path, monkeypatch):
    package = tmp_path / "oilkernel/example"
    package.mkdir(parents=True)
    sources = {
        "__init__.py": "lazy from .third import x",
        "step.py": "from . import first\nimport mpl_toolkits.mplot3d, yaml\ntry: import absent\nfinally: pass",
        "first.py": "def later():\n    x = 1; from ..example.second import (\n        y,  # import nothing\n    )",
        "second.py": '"""\nimport this text\n"""',
        "third.py": "# slow to import (see below\nfrom .csv_import import (\n    z,\n)",
        "csv_import.py": "",
        "unused.py": "",
    }
    for name, source in sources.items():
        (package / name).write_text(source)
    monkeypatch.setattr(fingerprint, "PACKAGE_DIRECTORY", package.parent)
    closure = fingerprint.hash_import_closure(["oilkernel.example.step"], INSTRUCTION_SET)
    assert set(closure.files) == {f"oilkernel/example/{name}" for name in sources if name != "unused.py"}
    assert set(closure.libraries) == {"matplotlib", "pyyaml"}


def test_import_statements_match_the_parser_on_every_module():
    for path in fingerprint.PACKAGE_DIRECTORY.rglob("*.py"):
        source = path.read_text()
        nodes = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Import | ast.ImportFrom)]
        expected = {*fingerprint._parse_import(ast.unparse(node), "oilkernel.a.b") for node in nodes}
        statements = fingerprint._find_import_statements(source)
        assert {*fingerprint._parse_import(statement, "oilkernel.a.b") for statement in statements} == expected, path
