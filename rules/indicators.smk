"""The daily indicators: quantiles, tail probabilities and risk premia."""

stage("moments")


rule daily_indicators:
    input: results("fits", "forwards", "scores", "quotes", "prices")
    output: "data/indicators_{horizon}.parquet"
    params: call(steps.indicators.compute_daily_indicators)
    localrule: True
    run: execute(params, input, output)


rule decompose_premium:
    input: results("indicators", "scores", "prices")
    output: "data/premium_components_{horizon}.parquet"
    params: call(steps.indicators.decompose_variance_premium)
    localrule: True
    run: execute(params, input, output)


rule moments_by_horizon:
    input: results("fits", "forwards"), "data/horizons.json"
    output: "data/term_structure.parquet"
    params: call(steps.indicators.compute_term_structure)
    localrule: True
    run: execute(params, input, output)
