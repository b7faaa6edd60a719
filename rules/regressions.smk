"""The control variables, the two-period test and the paper's conclusions."""

stage("regressions")


if main.files.controls:

    rule read_controls:
        input: raw_inputs()
        output: "data/controls.parquet"
        params: call(steps.regression.read_controls, controls=files("controls"))
        priority: 1
        localrule: True
        run: execute(params, input, output)


if main.inference.break_date:

    rule compare_periods:
        input: results("design")
        output: "data/periods_{horizon}.parquet"
        params: call(steps.regression.compare_periods)
        resources: mem_mb=1000, runtime=60
        run: execute(params, input, output)


rule weigh_stories:
    input: results("findings", "coefficients")
    output: "data/stories.parquet"
    params: call(steps.studies.decide_conclusions)
    localrule: True
    run: execute(params, input, output)
