"""The check on public data: a volatility index replaces the fits, and the pipeline continues from its scores."""

from oilkernel.workflow.variants import INDEX_HORIZON

stage("public")


def get_public_settings(_):
    """Return the settings of the check on public data."""
    return settings[PUBLIC]


if PUBLIC in settings:
    INDEX_WILDCARDS = {"variant": PUBLIC, "horizon": INDEX_HORIZON}


    rule public_read:
        input: raw_inputs()
        output:
            expand("data/public/{name}.parquet", name=["prices", f"moments_{INDEX_HORIZON}", f"scores_{INDEX_HORIZON}"]),
            "data/public/simulated.json",
            f"data/public/enough_days_{INDEX_HORIZON}.json",
        params:
            call(steps.studies.read_volatility_index, get_public_settings, prices=files("prices"), index=files("index")),
        priority: 1
        localrule: True
        run: execute(params, input, output)


    rule public_train:
        input: results("forecasts", "scores", "prices", **INDEX_WILDCARDS)
        output: "data/public/training.parquet"
        params: call(steps.studies.vary_training_window, get_public_settings)
        localrule: True
        run: execute(params, input, output)


    rule public_compare:
        input: results("standings", "summary", "tests", "coefficients", "effects", **INDEX_WILDCARDS)
        output: "data/public/comparison.parquet"
        params: call(steps.studies.compare_published)
        localrule: True
        run: execute(params, input, output)


    rule public_text:
        input: results("simulated", **INDEX_WILDCARDS), get_report_tables("public_")
        output: "public.tex", "public_numbers.tex"
        params: create_report_call("public.tex.j2", "public_", PUBLIC)
        localrule: True
        run: execute(params, input, output)


    rule public_report:
        input: "public.tex", lambda _: list_report_files("public_")
        output: "public.pdf", "public_exhibits.json"
        params: call(steps.report.typeset_report, source="public.tex")
        localrule: True
        run: execute(params, input, output)
