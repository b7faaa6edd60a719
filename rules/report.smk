"""The report. Its text is rendered from the tables' CSV files alone."""

from oilkernel.core.specification import MAIN_HORIZON

stage("report")

horizon_conditions["compare"] = lambda horizons: MAIN_HORIZON in horizons


rule compare:
    input:
        results("standings", "summary", "tests", "coefficients", "effects", horizon=MAIN_HORIZON),
        shapes=lambda wildcards: [result("shape", horizon=horizon)(wildcards) for horizon in get_horizons()],
    output: "data/comparison.parquet"
    params: call(steps.studies.compare_published)
    localrule: True
    run: execute(params, input, output)


def get_report_tables(prefix):
    """Return an input function for the CSV files of the built-in tables whose names start with `prefix`."""
    return unpack(lambda _: {f"tables.{Path(path).stem}": path for path in list_report_files(prefix, ".csv")})


def list_report_files(prefix, suffix=""):
    """Return the files of the built-in exhibits whose names start with `prefix`."""
    paths = list_exhibit_outputs(f"tables/{prefix}", f"tabulars/{prefix}", f"figures/{prefix}", include_user_rules=False)
    return [path for path in paths if path.endswith(suffix)]


def create_report_call(template, prefix, variant):
    """Return the call that renders `template` from the exhibits whose names start with `prefix`."""
    return call(
        steps.report.write_report_text,
        settings=lambda _: settings[variant],
        template=template,
        figures=lambda _: [Path(path).stem for path in list_report_files(prefix, ".pdf")],
        explicit_name=main.name,
        file_name=main.files.get_dataset_name(),
    )


rule report_text:
    input: results("about", "simulated", "horizons"), get_report_tables("")
    output: "report.tex", "numbers.tex"
    params: create_report_call("report.tex.j2", "", MAIN)
    localrule: True
    run: execute(params, input, output)


rule typeset:
    input: "report.tex", lambda _: list_report_files("")
    output: "report.pdf", "exhibits.json"
    params: call(steps.report.typeset_report, source="report.tex")
    localrule: True
    run: execute(params, input, output)
