"""The manifest reports every result that does not belong to the recorded run."""

import re
import shutil
import zipfile
from pathlib import Path

import pytest

from oilkernel import InputError, open_run
from oilkernel.runs.archive import write_archive
from oilkernel.runs.manifest import read_manifest
from oilkernel.verification.context import CheckFailedError, VerificationContext
from oilkernel.verification.runner import CHECKS, run_checks
from tests.market.factories import make_two_day_quotes
from tests.running import requires_latex, run_cli, run_paper


def run_check(name, directory, inputs_directory=None):
    return CHECKS[name](VerificationContext(directory, read_manifest(directory), inputs_directory))


def test_results_from_other_settings_stay_outdated_until_rebuilt(tmp_path):
    make_two_day_quotes().to_csv(tmp_path / "q.csv")
    output_directory = tmp_path / "out"
    args = ["--quotes", tmp_path / "q.csv", "--out", output_directory]
    run_cli("paper", "fit_errors", "--set=fit.penalty=50", *args)
    assert "earlier settings" in run_cli("paper", "sample", *args).stdout
    with pytest.raises(CheckFailedError, match="fit_days_1 was not built with the settings"):
        run_check("one run", output_directory)
    with pytest.raises(InputError, match="mixes runs"):
        write_archive(output_directory, tmp_path / "a.zip")

    assert "up to date" in run_cli("paper", "fit_errors", "--set=fit.penalty=50", *args).stdout
    assert "penalty: 50" in (output_directory / "settings.used.yaml").read_text()
    assert run_check("one run", output_directory)


def test_open_run_rejects_scores_from_earlier_fits(results_copy):
    run_paper(results_copy, "fits", "--set=sample.start=2019-06-03")
    with pytest.raises(InputError, match="built from an earlier"):
        open_run(results_copy).day("2020-11-02")
    with pytest.warns(UserWarning, match="mixes runs"):
        open_run(results_copy).table("contest_30")


@pytest.mark.parametrize(
    ("name", "message"),
    [("settings.used.yaml", "has changed"), ("REPLICATION.md", "has changed"), ("tables/mine.csv", "no rule built")],
)
def test_verify_detects_modified_records_and_unrecorded_tables(name, message, results_copy):
    with (results_copy / name).open("a") as stream:
        stream.write("seed: 1\n")
    with pytest.raises(CheckFailedError, match=message):
        run_check("outputs", results_copy)


def test_archive_omits_user_directory_names(tmp_path):
    home = tmp_path / "private directory"
    for index, (_, day) in enumerate(make_two_day_quotes().groupby("date")):
        (home / f"licensed/{index}").mkdir(parents=True)
        day.to_csv(home / f"licensed/{index}/q.csv")
    run_cli("paper", "sample", "--quotes", home / "licensed", "--out", home / "out")
    run_cli("verify", home / "out")
    added_path = Path(shutil.copy(home / "licensed/0/q.csv", home / "licensed/added.csv"))
    with pytest.raises(CheckFailedError, match=r"added\.csv was added"):
        run_check("raw inputs", home / "out")
    moved_directory = (home / "licensed").rename(tmp_path / "moved")
    with pytest.raises(CheckFailedError, match=r"added\.csv was added"):
        run_check("raw inputs", home / "out", moved_directory)
    moved_directory.rename(home / "licensed")
    added_path.unlink()
    with pytest.raises(InputError, match="no such directory"):
        next(run_checks(home / "out", None, tmp_path / "absent"))
    write_archive(home / "out", tmp_path / "a.zip")
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        results = [name for name in archive.namelist() if "/results/" in name]
        assert [name for name in results if b"private directory" in archive.read(name)] == []
        assert [name for name in results if str(tmp_path).encode() in archive.read(name)] == []
        archive.extractall(tmp_path / "unpacked", results)
    (results,) = tmp_path.glob("unpacked/*/results")
    assert run_check("outputs", results)
    shutil.copytree(home / "licensed", results.parent / "inputs/quotes")
    assert "| quotes/1/q.csv |" in (results / "REPLICATION.md").read_text()
    assert run_check("raw inputs", results) == "2 files match the manifest"
    run_cli("paper", "sample", "--config", results / "settings.used.yaml", "--out", tmp_path / "again")
    assert (tmp_path / "again/tables/sample.csv").read_bytes() == (results / "tables/sample.csv").read_bytes()


@requires_latex
def test_replication_readme_lists_exhibit_numbers_and_author_fields(results_copy):
    readme, report = ((results_copy / name).read_text() for name in ("REPLICATION.md", "report.tex"))
    first_figure = re.search(r"\\exhibit\{(\w+)\}", report)[1]
    assert f"| Figure 1 | `{first_figure}` |" in readme
    assert "| Not in the report | `fit_history` |" in readme
    assert "**[Author: give your names" in readme
    assert "up to date" in run_paper(results_copy, "sample", "--set=author.contact=A: B & C").stdout
    assert "Authors and contact: A: B & C" in (results_copy / "REPLICATION.md").read_text()
    assert run_check("outputs", results_copy)


def test_job_that_reads_only_raw_files_reruns_when_they_change(tmp_path):
    quotes, day_counts = make_two_day_quotes(), []
    for rows in (quotes, quotes[quotes["date"] == quotes["date"].min()]):
        rows.to_csv(tmp_path / "quotes.csv")
        run_cli("paper", "sample", "--quotes", tmp_path / "quotes.csv", "--out", tmp_path / "out")
        day_counts.append(open_run(tmp_path / "out").table("sample")["total_days"].iloc[0])
    assert day_counts == [2, 1]
