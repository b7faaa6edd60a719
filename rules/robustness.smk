"""The pipeline again, at the main horizon, under each variant's settings."""

stage("robustness")

VARIANTS = {get_robustness_name(variant) or "main": variant for variant in settings if variant != PUBLIC}

for name in list(VARIANTS)[1:]:

    rule:
        """One robustness variant"""
        name: f"robustness_{name}"
        input: result("findings", variant=VARIANTS[name])


def get_findings_by_variant(wildcards):
    """Return each variant's findings."""
    return {f"variants.{name}": result("findings", variant=variant)(wildcards) for name, variant in VARIANTS.items()}


rule compare_variants:
    input: unpack(get_findings_by_variant)
    output: "data/variants.parquet"
    params: call(steps.studies.compare_variants)
    localrule: True
    run: execute(params, input, output)


rule judge_halves:
    input: results("scores"), forecasts=result("daily_forecasts")
    output: "data/halves.parquet"
    params: call(steps.studies.decide_half_samples)
    localrule: True
    run: execute(params, input, output)


def get_null_comparison(wildcards):
    """Return the comparison with the null panels, if the report includes them."""
    is_reported = "null_panels" in workflow_run.graph.reported_on_demand_stages
    return {"null_comparison": result("null_comparison")(wildcards)} if is_reported else {}


rule weigh_survival:
    input:
        results("variants", "halves", "coverage", "location_dispersion", "stickiness", "specification_summary"),
        unpack(get_null_comparison),
    output: "data/survival.parquet"
    params: call(steps.studies.assess_robustness)
    localrule: True
    run: execute(params, input, output)
