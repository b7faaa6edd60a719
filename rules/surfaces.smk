"""Example smiles, and the comparison of the surface models."""

from oilkernel.surface.registry import SURFACE_MODELS

stage("surfaces")


rule pick_smiles:
    input: results("quotes", "fits")
    output: "data/smiles.parquet"
    params: call(steps.market.select_smiles)
    localrule: True
    run: execute(params, input, output)


stage("robustness")

# The main run's model, and the first other one that a robustness variant is named after.
MODEL_VARIANTS = [variant for variant, values in settings.items() if get_robustness_name(variant) == values.fit.model]
VARIANT_BY_MODEL = {settings[variant].fit.model: variant for variant in [MAIN, *MODEL_VARIANTS[:1]]}
MODEL_FREE_VARIANTS = [variant for model, variant in VARIANT_BY_MODEL.items() if SURFACE_MODELS[model].is_model_free]


def get_results_by_model(wildcards):
    """Return each model's fits and moments."""
    return {
        f"{name}.{model}": result(name, variant=variant)(wildcards)
        for name in ("fits", "moments")
        for model, variant in VARIANT_BY_MODEL.items()
    }


if len(VARIANT_BY_MODEL) > 1:

    rule compare_models:
        input: results("quotes"), unpack(get_results_by_model)
        output: "data/model_comparison.parquet"
        params: call(steps.studies.compare_surfaces)
        localrule: True
        run: execute(params, input, output)


if MODEL_FREE_VARIANTS:

    rule uncut_moments:
        input: results("fits", variant=MODEL_FREE_VARIANTS[0])
        output: "data/model_free_{horizon}.parquet"
        params: call(steps.market.compute_model_free_moments)
        localrule: True
        run: execute(params, input, output)
