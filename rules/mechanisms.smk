"""Leverage, volatility feedback, kernel regressions and the conditional CAPM."""

stage("mechanisms")


rule volatility_models:
    input: results("prices", "about"), result("enough_days")
    output: "data/estimates.parquet", "data/model_tests.parquet", "data/news.parquet"
    params: call(steps.regression.fit_volatility_models)
    localrule: True
    run: execute(params, input, output)


rule smooth_responses:
    input: results("design")
    output: "data/responses.parquet"
    params: call(steps.regression.smooth_responses)
    localrule: True
    run: execute(params, input, output)


if files("market"):

    rule fit_capm:
        input: results("prices", "about"), result("enough_days"), raw_inputs("market")
        output: "data/capm.parquet", "data/betas.parquet"
        params: call(steps.regression.fit_capm, market=files("market"))
        priority: 1
        localrule: True
        run: execute(params, input, output)
