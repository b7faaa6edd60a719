"""Tests of the report's templates, rendered from a built results directory."""

import re
import shutil
import subprocess
from functools import cache
from unittest.mock import patch

import pandas as pd
import pytest

from oilkernel.exhibits.report.wording import describe_shape_effects
from oilkernel.exhibits.topics.mechanisms import tabulate_volatility_tests
from oilkernel.runs.manifest import read_manifest
from oilkernel.runs.replication import render_replication_readme
from oilkernel.runs.storage import load_result, save_result
from oilkernel.settings import Settings
from oilkernel.workflow.latex import compile_pdf
from oilkernel.workflow.steps.report import write_report_text
from tests.running import read_job_records, requires_latex

# Exhibits that repeat another one. They remain targets.
OMITTED_EXHIBITS = {"fit_history", "model_free", "stories", "specification_curve_dispersion", "impulse_responses"}
OMITTED_EXHIBITS |= {"predictive_regressions_r2", "kernel_30", "uniform_test_30", "uniform_tests_30"}
OMITTED_EXHIBITS |= {"regression_sample_30", "tail_tests_30", "bracketing", "effects_30"}
OMITTED_EXHIBITS |= {"method_kernel", "method_check_loss"}
ORIGINAL_STUDY_PATTERN = re.compile(
    r"\bpapers?\b|\bstudy's|(?:original|earlier|that) study|publish|replicat|crude.oil|\bUSO", re.IGNORECASE
)


def find_inserted_exhibits(report):
    return re.findall(r"(?:\\exhibit\{|\\input\{tables/)(\w+)", report)


@cache
def load_tables(results_directory):
    return {path.stem: load_result(path) for path in results_directory.glob("tables/*.csv")}


@cache
def get_report_arguments(results_directory):
    return {
        "settings": read_job_records(results_directory)["report_text"].parse_settings(),
        "template": "report.tex.j2",
        "figures": [path.stem for path in results_directory.glob("figures/*.pdf")],
        "explicit_name": None,
        "file_name": "",
        "simulated": True,
    }


def render_text(results_directory, column_overrides=None, metadata_overrides=None, **argument_overrides):
    """Return the whitespace-normalised report, after assigning `column_overrides` to its tables."""
    tables = dict(load_tables(results_directory))
    for name, columns in (column_overrides or {}).items():
        tables[name] = tables[name].assign(**columns)
    metadata = load_result(results_directory / "data/about.json").model_copy(update=metadata_overrides or {})
    arguments = get_report_arguments(results_directory) | argument_overrides
    with patch("oilkernel.exhibits.report.rendering.render_macros"):  # half of the time, and tested separately
        text, _ = write_report_text(tables=tables, about=metadata, **arguments)
    return " ".join(re.sub(r"\\cell\{[^}]*\}\{\$(.*?)\$\}", r"\1", text).split())


def test_simulated_outputs_are_labelled(results_directory):
    for path in results_directory.glob("tables/*.csv"):
        assert set(pd.read_csv(path)["data"]) == {"simulated"}
        assert "Simulated data" in path.with_suffix(".tex").read_text()
    for path in results_directory.glob("figures/*.png"):
        assert b"(simulated data)" in path.read_bytes()
    assert r"\fancyhead[C]{\small\textbf{Simulated data.}" in (results_directory / "report.tex").read_text()


def test_report_includes_and_refers_to_every_exhibit_that_repeats_no_other(results_directory):
    report = (results_directory / "report.tex").read_text()
    inserted = find_inserted_exhibits(report)
    built = {path.stem for files in ("figures/*.pdf", "tables/*.csv") for path in results_directory.glob(files)}
    assert sorted(inserted) == sorted(set(re.findall(r"\\ref\{(?:table|figure):(\w+)", report)))
    assert {name for name in built - set(inserted) if not name.endswith("_5")} == OMITTED_EXHIBITS & built
    assert {"verdicts_5", "leads_5"} <= set(inserted)


def test_replication_readme_lists_every_exhibit(results_directory):
    readme = (results_directory / "REPLICATION.md").read_text()
    for path in [*results_directory.glob("tables/*"), *results_directory.glob("figures/*")]:
        assert f"`{path.parent.name}/{path.name}`" in readme


@requires_latex
def test_report_compiles_without_overflow_or_undefined_references(results_directory):
    log = (results_directory / "logs/typeset.log").read_text()
    assert "Output written on" in log
    assert not re.findall(r"Overfull.*|.*undefined.*|Float too large.*|.*Rerun.*", log)


def test_report_sections_are_in_order(results_directory):
    text = render_text(results_directory)
    markers = [r"\begin{abstract}", "{Introduction}", "{Conclusion}", "{References}", r"\appendix", "{Contents}"]
    assert sorted(markers, key=text.index) == markers
    main, appendix = text.split(r"\appendix")
    assert re.findall(r"\\section\*?\{(.*?)\}", main)[-1] == "References"
    assert re.findall(r"\\exhibit\{(\w+)", main)[0] == "kernels"
    assert re.findall(r"\\input\{tables/(\w+)", main)[0] == "summary_of_findings"
    assert re.findall(r"\\pageref\{(appendix:\w+)", appendix) == re.findall(r"\\label\{(appendix:\w+)", appendix) != []


@requires_latex
def test_main_text_has_at_most_fourteen_pages(results_copy):
    """The test run has the paper's two horizons but fewer variants, so a fifth of a page is added for their rows."""
    text = (results_copy / "report.tex").read_text()
    end = r"\par\vspace*{0.2\textheight}\par\ifnum\value{page}>14 \errmessage{too long}\fi\end{document}"
    (results_copy / "main.tex").write_text(text[: text.index("\\clearpage\n\\appendix")] + end)
    assert compile_pdf(results_copy / "main.tex").startswith(b"%PDF")


def test_references_equal_cited_works(results_directory):
    text = render_text(results_directory)
    reference_keys = re.findall(r"\\hypertarget\{work:(\w+)", text)
    assert sorted(reference_keys) == sorted(set(re.findall(r"\\hyperlink\{work:(\w+)", text)))
    assert {"heston", "harvey"} <= set(reference_keys)  # harvey is cited only in the appendix, after the references
    # Without a model confidence set, the report does not cite its source.
    assert "hansen" in reference_keys
    assert "work:hansen" not in render_text(results_directory, {"wider_contest": {"total_in_the_set": 0}})


def test_published_comparison_of_simulated_data_is_only_in_appendix(results_directory):
    counts = {"published": {"total_paper_rejections": 40, "total_repeated": 17, "total_only_here": 3}}
    expected = "Of the 40 null hypotheses that the original study rejects, we also reject 17, and we reject 3 that"
    assert [expected in part for part in render_text(results_directory, counts).split(r"\appendix")] == [False, True]
    observed_parts = render_text(results_directory, counts, simulated=False).split(r"\appendix")
    assert [expected in part for part in observed_parts] == [True, False]


@pytest.mark.parametrize(
    ("table", "first_values", "expected", "second_values", "second_expected"),
    [
        ("kernel_shape", {"p_value": 0.01}, "so H2 is supported", {"p_value": 0.4}, "on H2 is inconclusive"),
        ("kernel_shape", {"shape": "W"}, "pricing kernel is W-shaped", {"shape": "no trough"}, "has no trough"),
        ("contest_30", {"mean_score": [4, 3, 2, 1]}, "4.000, the high", {"mean_score": [1, 2, 4, 3]}, "4.000 of"),
        ("leads_30", {"lead": 0.125}, "of sample by 0.125", {"lead": -0.125}, "falls by 0.125"),
        ("leads_30", {"verdict": "does not hold", "lead": -0.1, "calibrated_share": 0.8},
         r"80\% of the non-overlapping subsamples. H1 is nevertheless not supported, because the mean differential",
         {"verdict": "does not hold", "lead": 0.1, "calibrated_share": 0.5}, "because no more than half"),
        ("wider_contest", {"gain": 0.5}, "largest gain", {"gain": -0.5}, "No calibration has a higher"),
        ("variance_premium", {"premium": 1, "se": 1}, "mean is within two", {"premium": -9, "se": 1}, "lost money"),
        ("kernel_regimes", {"p_value": 0.01}, "rejects equal kernels", {"p_value": 0.5}, "not reject equal"),
        ("bracketing", {"bracketed": 0.0}, "model extrapolates", {"bracketed": 1.0}, "on 100\\% of the days"),
        ("fit_errors", {"fits_badly": True}, "quotes poorly", {"fits_badly": False}, "Reliability.} We classify"),
        ("summary_of_findings", {"assessment": "robust"}, "} We classify as robust", {"assessment": "not tested"},
         "check covers"),
        ("summary_of_findings", {"assessment": "not established", "choices": "", "failed_count": 1,
         "failed_checks": "A"},
         "(H3) is significant with ‘A’", {"assessment": "depends", "choices": "A", "failed_count": 1,
         "failed_checks": "A"}, "fails with ‘A’"),
        ("kernel_shape", {"p_value": 0.4, "power_u": 0.17}, r"17\% against a U", {"p_value": 0.01},
         "so H2 is supported"),
        ("strike_coverage", {"identified": False}, "does not identify vol", {"identified": True}, "enough to identify"),
        ("effects_30", {"effect": 1.0}, "raises its 90th", {"effect": -1.0}, "lowers its 90th"),
        ("stories", {"supported": True}, "supports the conclusions", {"supported": False}, "sample does not establish"),
        ("bets", {"price": 2, "paid": 1, "premium": -1}, "has the opposite sign, because",
         {"price": 1, "paid": 2, "premium": -1}, "cost less than it paid"),
        ("predictive_regressions", {"clark_west_p": 0.01}, "at least one predictor of volatility",
         {"clark_west_p": 0.5}, "no predictor of volatility"),
        ("moments_30", {"adf_p": 0.0}, "root for all three", {"adf_p": 0.5}, "root for none of the"),
        ("location_dispersion_30", {"slope": -0.5, "p_value": 0.01}, "lowers the middle quantiles of same-day",
         {"p_value": 0.5}, "no significant effect on the middle quantiles of same-day"),
        ("summary_of_findings", {"assessment": "mechanical"}, "these may be mechanical",
         {"assessment": "not established"}, "detect no response of skewness"),
        ("volatility_tests", {"robust_p": 0.9, "boundary": None}, "not significantly different from zero",
         {"robust_p": None}, "feedback could not be estimated"),
    ],
)  # fmt: skip
def test_report_text_depends_on_table_values(
    table, first_values, expected, second_values, second_expected, results_directory
):
    first_text, second_text = (
        render_text(results_directory, {table: columns}) for columns in (first_values, second_values)
    )
    assert expected in first_text
    assert expected not in second_text
    assert second_expected in second_text
    assert second_expected not in first_text


def test_unreliable_volatility_test_is_not_called_significant(results_directory):
    estimates, tests = (
        load_result(results_directory / f"data/{name}.parquet") for name in ("estimates", "model_tests")
    )
    estimates["boundary"] = estimates["model"].map({"both": "omega at its lower limit"})
    table = tabulate_volatility_tests(tests.assign(robust_p=0.001), estimates, 0.05)
    assert table.frame["boundary"].notna().tolist() == (tests["alternative"] == "both").tolist()
    text = render_text(results_directory, {"volatility_tests": table.frame[["boundary", "robust_p"]].to_dict("series")})
    assert "neither can be tested reliably, because a parameter estimate lies on the boundary" in text
    assert "On its own, feedback is significant" in text
    assert "and feedback is" not in text
    assert "and feedback is significant" in render_text(
        results_directory, {"volatility_tests": {"boundary": None, "robust_p": 0.001}}
    )


def test_abstract_counts_supported_conclusions_only_for_observed_data(results_directory):
    overrides = {"stories": {"supported": [True, True, False, False]}}
    assert "supports two of its four" in render_text(results_directory, overrides, simulated=False)
    assert "of its four" not in render_text(results_directory, overrides)
    overrides = {"stories": {"supported": [False, True, False, False]}}
    assert "supports only that negative returns" in render_text(results_directory, overrides, simulated=False)


def test_unnamed_volatility_grid_is_not_described_as_quoted_prices(results_directory):
    text = render_text(
        results_directory,
        {"fit_errors": {"rmse_volatility": 0.2}},
        {"quoted_as": "volatilities", "underlying": ""},
        simulated=False,
        file_name="my_grid",
    )
    assert r"Evidence from the option data set ‘my\_" in text
    assert "does not name the underlying asset" in text
    assert "not traded prices" in text
    assert not re.findall("options on my|option quotes|bid and ask prices|as European", text)


def test_small_placebo_share_is_reconciled_with_inconclusive_test(results_directory):
    text = render_text(results_directory, {"kernel_shape": {"shape": "W", "w_placebo": 0.002, "p_value": 0.2}})
    assert r"in 0.2\% of simulated placebo samples" in text
    assert "This frequency is not a test of H2" in text


def test_shape_effects_name_only_the_given_moments():
    rows = [{"effect": "location", "moment": "skew"}, {"effect": "dispersion", "moment": "kurt"}]
    assert describe_shape_effects(rows[:1]) == "a shift in skewness"
    assert describe_shape_effects(rows) == "a shift in skewness and a change in the dispersion of kurtosis"


def test_abstract_names_the_test_that_does_not_establish_an_effect(results_directory):
    for verdict, count in {"not established": 2, "holds throughout": 0}.items():
        text = render_text(
            results_directory, {"verdicts_30": {"verdict": verdict}, "location_dispersion_30": {"p_value": 0.01}}
        )
        assert text.partition(r"\end{abstract}")[0].count("uniform test") == count


@pytest.mark.parametrize(
    ("setting", "value", "expected"),
    [
        ("regression.measure", "risk_neutral", "variables are the risk-neutral moments"),
        ("regression.differences", True, "daily changes in the physical moments"),
        ("calibration.method", "shrunk", "use the shrinkage calibration instead"),
        ("fit.model", "spline", "The spline prices"),
        ("pool.members", "full_sample", "densities are subject to look-ahead bias"),
        ("moments.support", None, "without truncating its tails."),
        ("regression.lags", 3, "sum_{j=1}^{3}"),
    ],
)
def test_report_text_depends_on_settings(setting, value, expected, results_directory):
    assert expected not in render_text(results_directory)
    assert expected in render_text(results_directory, settings=Settings().with_overrides({setting: value}))


def test_replication_claim_requires_uso_and_paper_dates(results_directory):
    dates = {"first_day": "2013-11-01", "last_day": "2026-06-30"}
    assert "this is a replication" in render_text(
        results_directory, metadata_overrides=dates | {"underlying": "USO"}, simulated=False
    )
    assert "this is a replication" not in render_text(
        results_directory, metadata_overrides={"underlying": "USO"}, simulated=False
    )
    text = render_text(results_directory, metadata_overrides=dates | {"underlying": "GLD"}, simulated=False)
    assert "options on GLD" in text
    assert not re.findall("options on USO|this is a replication|Simulated", text)


@requires_latex
def test_author_mode_pdf_has_escaped_title_and_no_original_study(results_copy):
    name = r"50% a_b & #1 {$x} \input{none} ^~ Öl 上证" + "".join(map(chr, range(0x180)))
    title = r"Tails & 50% of $x_1$ \input{none} #2"
    settings = Settings.parse({"report": {"mode": "author", "title": title, "authors": ["Zoë Roe", "李 Wei"]}})
    arguments = get_report_arguments(results_copy) | {"explicit_name": name, "settings": settings}
    tables = load_tables(results_copy)
    source, _ = write_report_text(tables=tables, about=load_result(results_copy / "data/about.json"), **arguments)
    save_result(source, results_copy / "report.tex")
    pdf = compile_pdf(results_copy / "report.tex")
    included = [(results_copy / path).read_text() for path in re.findall(r"\\input\{(tables/.*?)\}", source)]
    assert ORIGINAL_STUDY_PATTERN.findall(re.sub(r"\\cell\{.*?\}| % .*", "", "".join([source, *included]))) == []
    if shutil.which("pdftotext"):  # this also covers the text in the figures
        text, metadata = (
            " ".join(subprocess.check_output(command, input=pdf).decode().split())
            for command in (["pdftotext", "-", "-"], ["pdfinfo", "-"])
        )
        assert f"{title} Zoë Roe and" in text
        assert f"Title: {title} (simulated data)" in metadata
        assert "Author: Zoë Roe, 李 Wei" in metadata
        assert "The option quotes are simulated" in text
        assert ORIGINAL_STUDY_PATTERN.findall(text + metadata) == []


@pytest.mark.parametrize(
    ("report_settings", "expected", "unexpected"),
    [
        ({}, r"{\LARGE Pricing kernels and moment", r"{\large"),
        ({"title": "Mine", "authors": ["A", "B"]}, r"Mine\par} \medskip{\Large Evidence from", "Pricing kernels and m"),
        ({"mode": "author", "title": " "}, r"{\LARGE Option-implied moments", r"{\large"),
        ({"mode": "author", "title": "Mine", "authors": ["A", "", "B"]}, r"Mine\par} \bigskip{\large A and B", "Evid"),
    ],
)
def test_title_block_follows_report_settings(report_settings, expected, unexpected, results_directory):
    text = render_text(results_directory, settings=Settings.parse({"report": report_settings}))
    title_block = text[text.index(r"\begin{center}") : text.index(r"\begin{abstract}")]
    assert expected in title_block
    assert unexpected not in title_block


def test_author_mode_omits_original_study_even_for_its_data(results_directory):
    metadata = {"first_day": "2013-11-01", "last_day": "2026-06-30", "underlying": "USO"}
    settings = Settings().with_overrides({"fit.model": "spline", "calibration.method": "beta"})
    for mode, is_mentioned in {"replication": True, "author": False}.items():
        arguments = {"settings": settings.with_overrides({"report.mode": mode}), "explicit_name": "a fund"}
        text = render_text(results_directory, metadata_overrides=metadata, simulated=False, **arguments)
        assert bool(ORIGINAL_STUDY_PATTERN.findall(text)) == is_mentioned
        assert "Koenker and Bassett, 1978" in text


def test_author_mode_replication_readme_has_own_title_and_no_original_study(results_directory):
    manifest = read_manifest(results_directory)
    assert "crude oil market" in render_replication_readme(manifest, results_directory)
    overrides = {"report.mode": "author", "report.title": "Tails\n<b>*", "report.authors": ["A_B", "C"]}
    manifest = manifest.model_copy(update={"settings": manifest.settings.with_overrides(overrides)})
    readme = render_replication_readme(manifest, results_directory)
    assert readme.startswith("# Replication package: Tails \\<b\\>\\*\n\nAuthors and contact: A\\_B, C. ")
    assert not re.findall("crude oil market|OptionMetrics", readme)
