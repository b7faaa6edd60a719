"""The changes of the moments that sticky strikes predict, and the stickiness ratio."""

stage("robustness")


rule refit_sticky_strikes:
    input: results("quotes", "fits", "prices")
    output: "data/{variant}unshifted_fits.parquet", "data/{variant}shifted_fits.parquet"
    params: call(steps.sticky_strikes.refit_surfaces)
    resources: mem_mb=2000, runtime=60
    run: execute(params, input, output)


rule predict_sticky_changes:
    input: results("unshifted_fits", "shifted_fits")
    output: "data/{variant}sticky_changes_{horizon}.parquet"
    params: call(steps.sticky_strikes.predict_changes)
    localrule: True
    run: execute(params, input, output)


rule estimate_stickiness:
    input: results("sticky_changes", "moments", "prices"), result("enough_days")
    output: "data/stickiness.parquet"
    params: call(steps.sticky_strikes.estimate_ratios)
    localrule: True
    run: execute(params, input, output)
