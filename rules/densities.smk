"""The pricing kernel, the calibrations, the variance premium and the moments' summary statistics."""

stage("densities")


rule estimate_kernel:
    input: results("fits", "forwards", "scores"), result("enough_days")
    output: "data/kernel_{horizon}.parquet"
    params: call(steps.density.estimate_pricing_kernel)
    localrule: True
    run: execute(params, input, output)


rule last_day:
    input: results("fits", "forwards", "scores"), result("enough_days")
    output: "data/densities_{horizon}.parquet"
    params: call(steps.density.tabulate_densities)
    localrule: True
    run: execute(params, input, output)


rule price_bets:
    input: results("fits", "forwards", "scores"), result("enough_days")
    output: "data/bets_{horizon}.parquet"
    params: call(steps.density.price_digitals)
    localrule: True
    run: execute(params, input, output)


rule moments_by_method:
    input: results("fits", "forwards", "scores"), result("enough_days")
    output: "data/methods_{horizon}.parquet"
    params: call(steps.density.compare_calibrations)
    localrule: True
    run: execute(params, input, output)


rule measure_premium:
    input: results("fits", "quotes", "forwards", "prices", "scores", "methods")
    output: "data/premium_{horizon}.parquet"
    params: call(steps.density.measure_variance_premium)
    localrule: True
    run: execute(params, input, output)


rule split_regimes:
    input: results("fits", "forwards", "scores"), result("enough_days")
    output: "data/regime_kernels_{horizon}.parquet", "data/regimes_{horizon}.parquet"
    params: call(steps.density.compare_regimes)
    localrule: True
    run: execute(params, input, output)


stage("moments")


rule summarise:
    input: results("moments")
    output: "data/{variant}summary_{horizon}.parquet"
    params: call(steps.density.describe_moments)
    localrule: True
    run: execute(params, input, output)


rule assess_coverage:
    input: results("moments")
    output: "data/coverage_{horizon}.parquet"
    params: call(steps.density.assess_strike_coverage)
    localrule: True
    run: execute(params, input, output)
