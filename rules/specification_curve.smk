"""The specification curve, at the main horizon."""

stage("robustness")


rule estimate_specifications:
    input:
        results("quotes", "forwards", "prices", "fits", "unshifted_fits", "shifted_fits"),
        result("enough_days"),
        **({"controls": "data/controls.parquet"} if main.files.controls else {}),
    output: "data/specification_curve.parquet", "data/specification_summary.parquet", "data/specification_draws.npy"
    params: call(steps.specification_curve.estimate_specifications, horizon=lambda _: get_horizons()[0])
    resources: mem_mb=2000, runtime=60
    run: execute(params, input, output)


rule specification_curve:
    """The specification curve's table and figures"""
    input: lambda _: list_exhibit_outputs("tables/specification_", "figures/specification_")
