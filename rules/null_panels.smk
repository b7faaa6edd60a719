"""The pipeline again on panels whose shapes are unrelated to the returns. Build them by name; see ON_DEMAND_RESULTS."""

stage("null_panels")


rule run_null_panels:
    input: results("quotes", "fits", "forwards", "prices"), unpack(get_control_inputs)
    output: "data/shards/null_slopes_{horizon}_{shard}.parquet"
    params: call(steps.null_panels.run_shard)
    resources: mem_mb=2000, runtime=120
    run: execute(params, input, output)


rule null_slopes:
    input: shards=lambda wildcards: list_shards("null_slopes", main.shards.null_panels, wildcards)
    output: "data/null_slopes.parquet"
    params: call(steps.market.concatenate_shards)
    localrule: True
    run: execute(params, input, output)


rule rank_null_slopes:
    input: results("design", "null_slopes")
    output: "data/null_comparison.parquet"
    params: call(steps.null_panels.rank_slopes)
    localrule: True
    run: execute(params, input, output)
