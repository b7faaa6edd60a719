"""The paper's pipeline: quotes -> surfaces -> densities -> forecasts and moments -> regressions -> verdicts -> report.

Each rule makes one `call` of a step in oilkernel/workflow/steps/, which declares the settings that it reads. Named
inputs are loaded and passed as arguments; unnamed ones are only dependencies. `result("fits")` is the file in data/
that a rule writes under that name. The wildcards are:

    {horizon}   days ahead, from the setting `horizons`
    {shard}     the number of one of the jobs that share a long step
    {variant}   empty for the main run, or variants/NAME/ for a robustness variant. A variant has its own file only
                where its settings make a difference; otherwise `result` returns the main run's.

Rules with a `priority` validate the input, so they run before any long job. Only those with `resources` are submitted
to a cluster.

    snakemake --cores 2 contest_30
    snakemake --cores 2 --config quotes=my/quotes.csv prices=my/prices.csv out=mine --configfile my/settings.yaml
"""


include: "rules/common.smk"


rule paper:
    """Everything, with the report"""
    default_target: True
    input: lambda _: ["report.pdf", "explorer.html", *list_exhibit_outputs()] if has_quotes else list_stage_outputs("public")


stage("cleaning")


rule market:
    input: raw_inputs("quotes", "prices", "rates")
    output:
        expand("data/{{variant}}{name}.parquet", name=["quotes", "prices", "forwards", "ledger", "skipped"]),
        "data/{variant}about.json",
        "data/{variant}simulated.json",
    params:
        call(
            steps.market.clean_quotes,
            settings=get_market_settings,
            quotes=files("quotes"),
            prices=files("prices"),
            rates=files("rates"),
        ),
    resources: mem_mb=4000, runtime=60
    priority: 1
    run: execute(params, input, output)


# A checkpoint, because the quotes determine which horizons the rest of the paper has.
checkpoint supported_horizons:
    input: results("forwards")
    output: "data/horizons.json"
    params: call(steps.market.assess_horizons)
    priority: 1
    localrule: True
    run: execute(params, input, output)


stage("surfaces")


rule fit_days:
    input: results("quotes")
    output: "data/{variant}shards/fits_{shard}.parquet"
    params: call(steps.market.fit_surface_shard)
    resources: mem_mb=1000, runtime=60
    run: execute(params, input, output)


rule fits:
    input: shards=lambda wildcards: list_shards("fits", main.shards.fits, wildcards)
    output: "data/{variant}fits.parquet"
    params: call(steps.market.concatenate_shards)
    localrule: True
    run: execute(params, input, output)


stage("densities")


rule enough_days:
    input: results("about")
    output: "data/{variant}enough_days_{horizon}.json"
    params: call(steps.market.check_sample_size)
    priority: 1
    localrule: True
    run: execute(params, input, output)


rule score_outcomes:
    input: results("fits", "forwards", "prices")
    output: "data/{variant}scores_{horizon}.parquet"
    params: call(steps.density.score_outcomes)
    localrule: True
    run: execute(params, input, output)


rule test_kernel:
    input: results("scores"), result("enough_days")
    output: "data/{variant}shape_{horizon}.parquet"
    params: call(steps.density.assess_kernel_shape)
    localrule: True
    run: execute(params, input, output)


stage("moments")


rule daily_moments:
    input: results("fits", "forwards", "scores", "quotes")
    output: "data/{variant}moments_{horizon}.parquet"
    params: call(steps.density.compute_moments)
    localrule: True
    run: execute(params, input, output)


stage("contest")


# GARCH and the historical density depend only on the prices, so variants of the calibration share them.
rule benchmarks:
    input: results("scores", "prices"), result("enough_days"), unpack(get_reusable_benchmarks)
    output: "data/{variant}benchmarks_{horizon}.parquet"
    params: call(steps.forecasting.forecast_benchmarks)
    localrule: True
    run: execute(params, input, output)


rule forecast:
    input: results("scores", "benchmarks"), unpack(get_forecast_inputs)
    output: "data/{variant}daily_forecasts_{horizon}.parquet"
    params: call(steps.forecasting.forecast_outcomes)
    localrule: True
    run: execute(params, input, output)


rule rank:
    input: results("daily_forecasts")
    output: expand("data/{{variant}}{name}_{{horizon}}.parquet", name=["forecasts", "standings", "leads"])
    params: call(steps.forecasting.rank_models)
    localrule: True
    run: execute(params, input, output)


stage("regressions")


rule design:
    input: results("moments", "prices"), unpack(get_control_inputs), unpack(get_sticky_inputs), result("enough_days")
    output: "data/{variant}design_{horizon}.parquet", "data/{variant}design_ledger_{horizon}.parquet"
    params: call(steps.regression.build_design_matrix)
    localrule: True
    run: execute(params, input, output)


rule bootstrap:
    input: results("design")
    output: "data/{variant}shards/draws_{horizon}_{shard}.npy"
    params: call(steps.regression.draw_bootstrap_shard)
    resources: mem_mb=1000, runtime=60
    run: execute(params, input, output)


rule inference:
    input: results("design"), unpack(get_stored_draws)
    output:
        expand(
            "data/{{variant}}{name}_{{horizon}}.parquet",
            name=["coefficients", "tests", "effects", "fan", "example_test", "location_dispersion"],
        ),
    params: call(steps.regression.run_inference, settings=get_inference_settings)
    resources: mem_mb=1000, runtime=60
    run: execute(params, input, output)


rule findings:
    input: results("shape", "tests"), forecasts=result("daily_forecasts")
    output: "data/{variant}findings_{horizon}.parquet"
    params: call(steps.studies.decide_hypotheses)
    localrule: True
    run: execute(params, input, output)


# Each stage's supplementary studies, the report, and a rule for each registered table and figure.
BUILTIN_FILES = """
    simulation surfaces densities contest regressions mechanisms robustness sticky_strikes null_panels indicators
    specification_curve followups report explorer public simulation_study exhibits
""".split()

for name in BUILTIN_FILES:

    include: f"rules/{name}.smk"


# Every other file in rules/ is the user's.
for path in sorted(Path(workflow.basedir, "rules").glob("*.smk")):
    if path.stem not in [*BUILTIN_FILES, "common"]:

        include: path


# This must follow the last rule. It locks the results directory and marks the stale results for Snakemake.
prepare_run()
