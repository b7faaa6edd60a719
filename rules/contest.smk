"""The user's forecasts, and the comparison of every calibration and benchmark model."""

stage("contest")


if main.files.rivals:

    rule rivals:
        input: raw_inputs()
        output: "data/rivals.parquet"
        params: call(steps.forecasting.read_user_forecasts, rivals=files("rivals"))
        priority: 1
        localrule: True
        run: execute(params, input, output)


rule forecast_by_every_method:
    input: results("daily_forecasts", "scores", "fits", "forwards")
    output: "data/wider_forecasts_{horizon}.parquet"
    params: call(steps.forecasting.forecast_with_all_calibrations)
    localrule: True
    run: execute(params, input, output)


rule rank_widely:
    input: forecasts=result("wider_forecasts")
    output: "data/wider_standings_{horizon}.parquet"
    params: call(steps.forecasting.compare_models)
    localrule: True
    run: execute(params, input, output)
