"""A user's rules are rerun, recorded and verified like the built-in ones."""

import os
import sys
from pathlib import Path

import pytest

from oilkernel.runs.manifest import find_stale_jobs, read_manifest
from oilkernel.verification.checks.integrity import check_input_digests, require_directory_integrity
from oilkernel.verification.context import CheckFailedError, VerificationContext
from tests.market.factories import make_two_day_quotes
from tests.running import ROOT, copy_checkout, extract_examples, read_job_records, run_cli, run_paper

SHELL_RULE = """
rule first_lines:
    input: "tables/sample.csv"
    output: "tables/first_lines.csv"
    params: lines=2
    shell: "head -n {params.lines} {input} > {output}"
"""


def test_script_and_shell_rules_rerun_on_change(results_copy, tmp_path, monkeypatch):
    """The paths of both the checkout and the interpreter contain a space."""
    (tmp_path / "python environment").symlink_to(sys.prefix)
    interpreter = tmp_path / "python environment" / Path(sys.executable).relative_to(sys.prefix)
    monkeypatch.setattr(sys, "executable", str(interpreter))
    checkout, manual_page = copy_checkout(tmp_path / "source code"), ROOT / "docs/workflow.md"
    script, rule_file = checkout / "rules/volatility_scatter.py", checkout / "rules/own.smk"
    (checkout / "rules/mine.smk").write_text(extract_examples(manual_page, "snakemake")[0])
    script.write_text(extract_examples(manual_page, "py")[0])
    rule_file.write_text(rule_file.read_text() + SHELL_RULE)
    results_copy = results_copy.rename(tmp_path / "out")
    figure, table = results_copy / "figures/volatility_scatter_30.png", results_copy / "tables/first_lines.csv"
    targets = ["volatility_scatter_30", "first_lines"]

    run_paper(results_copy, *targets, cwd=checkout)
    original_bytes = figure.read_bytes()
    assert len(table.read_text().splitlines()) == 2
    assert list(read_job_records(results_copy)["first_lines"].inputs) == ["tables/sample.csv"]
    assert "up to date" in run_paper(results_copy, *targets, cwd=checkout).stdout

    rule_file.write_text(rule_file.read_text().replace("lines=2", "lines=3"))
    script.write_text(script.read_text().replace("s=4", "s=40"))
    os.utime(script, (0, 0))
    assert (
        "volatility_scatter.py has changed"
        in run_cli("archive", results_copy, cwd=checkout, expect_failure=True).stderr
    )
    assert "earlier settings" not in run_paper(results_copy, *targets, cwd=checkout).stdout
    assert len(table.read_text().splitlines()) == 3
    assert figure.read_bytes() != original_bytes
    assert "Physical against risk-neutral volatility at 5 days" in run_cli("targets", cwd=checkout).stdout


def test_rule_failure_reports_its_cause(results_copy, tmp_path):
    checkout = copy_checkout(tmp_path / "code")
    rule_file = checkout / "rules/surfaces.smk"
    rule_file.write_text(rule_file.read_text().replace("select_smiles)", "select_smiles, colour=1)"))
    assert (
        "unexpected keyword argument 'colour'"
        in run_paper(results_copy, "smiles", cwd=checkout, expect_failure=True).stderr
    )
    (checkout / "rules/own.smk").write_text(
        'rule mine:\n    output: "mine.txt"\n    shell: "echo failure message >&2; false"'
    )
    assert "failure message" in run_paper(results_copy, "mine", cwd=checkout, expect_failure=True).stderr


EDGE_CASE_RULES = """
rule export:
    input: "data/fits.parquet"
    output: temp("data/fits.csv")
    log: "logs/export.log"
    params: main.bootstrap, memory=lambda w, resources: resources.mem_mb
    resources: mem_mb=10
    shell: "wc -c {input} > {output} 2> {log}"

rule album:
    input: "data/fits.csv", "../notes.txt"
    output: directory("figures/album")
    params: main.bootstrap, Path("x"), {"a", "b"}
    run:
        import sqlite3
        sqlite3.connect(":memory:").execute("select 1")
        shell("mkdir {output}; cat {input} > {output}/page.txt")
"""


def test_temporary_directory_and_external_files_are_tracked(tmp_path):
    checkout, output_directory, notes = copy_checkout(tmp_path / "code"), tmp_path / "out", tmp_path / "notes.txt"
    (checkout / "rules/mine.smk").write_text(EDGE_CASE_RULES)
    make_two_day_quotes().to_csv(tmp_path / "q.csv")
    notes.write_text("first")

    def build_targets(*args, **options):
        return run_cli(
            "paper", "--quotes", tmp_path / "q.csv", "--out", output_directory, *args, cwd=checkout, **options
        )

    build_targets("album", "fit_errors")
    require_directory_integrity(output_directory)
    assert "up to date" in build_targets("album").stdout
    assert "up to date" not in build_targets("album", "--set=bootstrap.block=9").stdout
    notes.write_text("second")
    with pytest.raises(CheckFailedError, match=r"notes\.txt has changed"):
        check_input_digests(VerificationContext(output_directory, read_manifest(output_directory)))
    assert "--touch" in build_targets("album", "--", "--touch", expect_failure=True).stderr

    (output_directory / "figures/album/mine.txt").write_text("mine")
    build_targets("album")
    assert (output_directory / "figures/album/page.txt").read_text().endswith("second")
    assert [path.read_text() for path in output_directory.glob("figures/album.edited-*/mine.txt")] == ["mine"]
    build_targets("fit_errors", "--set=fit.penalty=9")
    assert "album" in find_stale_jobs(read_manifest(output_directory))


def test_rule_without_inputs_and_with_long_output_path_is_tracked(tmp_path):
    checkout, output_directory = copy_checkout(tmp_path / "code"), tmp_path / "out"
    long_path = "/".join(["notes", "a" * 120, "b" * 120])
    rules = f"""
rule note:
    output: "{long_path}"
    params: seed=main.seed
    shell: "echo {{params.seed}} > {{output}}"

rule copy_note:
    input: "{long_path}"
    output: "copy.txt"
    shell: "cp {{input}} {{output}}"
"""
    (checkout / "rules/own.smk").write_text(rules)

    def build_copy(*args):
        return run_cli("paper", "copy_note", "--out", output_directory, *args, cwd=checkout).stdout

    build_copy()
    assert "up to date" in build_copy()
    build_copy("--set=seed=7", "--", "--dry-run")
    assert (output_directory / long_path).read_text() == "0\n"
    build_copy("--set=seed=7")
    assert (output_directory / "copy.txt").read_text() == "7\n"
    assert not list(output_directory.rglob("*.outdated"))


def test_output_of_killed_rule_is_rebuilt(tmp_path):
    checkout, output_directory = copy_checkout(tmp_path / "code"), tmp_path / "out"
    rule = """
rule note:
    output: "note.txt"
    run:
        Path(output[0]).write_text("partial")
        if not Path("killed").exists():
            Path("killed").touch()
            os.kill(os.getpid(), 9)
        Path(output[0]).write_text("complete")
"""
    (checkout / "rules/own.smk").write_text(f"import os\n{rule}")
    run_cli("paper", "note", "--out", output_directory, cwd=checkout, expect_failure=True)
    run_cli("paper", "note", "--out", output_directory, cwd=checkout)
    assert (output_directory / "note.txt").read_text() == "complete"
