"""Tests of the `compare` command."""

import pandas as pd
import pytest

import oilkernel
from oilkernel.cli.compare import _describe_run
from oilkernel.cli.main import main
from tests.running import requires_latex, run_paper


@requires_latex
def test_compare_reports_differing_settings_and_keeps_modified_outputs(
    results_copy, results_directory, tmp_path, capsys
):
    run_paper(results_copy, "--set=inference.level=0.5")
    output_directory = tmp_path / "comparison"
    for _ in range(2):
        assert main(["compare", str(results_directory), str(results_copy), "--out", str(output_directory)]) == 0
    assert (output_directory / "compare.pdf").read_bytes().startswith(b"%PDF")
    settings = pd.read_csv(output_directory / "tables/settings.csv")
    assert settings[["setting", "value"]].to_numpy().tolist() == [["inference.level", 0.05], ["inference.level", 0.5]]
    verdicts = pd.read_csv(output_directory / "tables/verdicts.csv").groupby("run", sort=False)["verdict"]
    for (label, run_verdicts), directory in zip(verdicts, (results_directory, results_copy), strict=True):
        assert label == f"{directory.name} (simulated)"
        assert list(run_verdicts) == list(pd.read_csv(directory / "tables/verdicts_30.csv")["verdict"])

    (output_directory / "compare.tex").write_text("modified")
    assert main(["compare", str(results_directory), str(results_copy), "--out", str(output_directory)]) == 1
    assert "compare.tex" in capsys.readouterr().err
    assert (output_directory / "compare.tex").read_text() == "modified"


@pytest.mark.parametrize("name", ["tables/moments_30.csv", "settings.used.yaml"])
def test_compare_rejects_modified_results_directory(name, results_copy, results_directory, tmp_path, capsys):
    (results_copy / name).write_text("edited")
    assert main(["compare", str(results_directory), str(results_copy), "--out", str(tmp_path / "comparison")]) == 1
    assert f"fails its integrity check: {name} has changed" in capsys.readouterr().err
    assert not (tmp_path / "comparison").exists()


def test_compare_distinguishes_same_named_files_by_digest(results_directory):
    descriptions = set()
    for directory, digest in [("a", "1"), ("b", "1"), ("a", "2")]:
        run, path = oilkernel.open_run(results_directory), f"/{directory}/quotes.csv"
        run.manifest.settings.files.quotes.append(path)
        run.manifest.rules["market"].raw["quotes"] = {path: digest}
        descriptions.add(_describe_run(run).set_index("setting")["value"]["files.quotes"])
    assert len(descriptions) == 2
