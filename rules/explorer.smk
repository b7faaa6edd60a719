"""The explorer: one offline page with every day's densities and the findings."""

from oilkernel.market.metadata import MarketMetadata
from oilkernel.studies.sample_size import describe_insufficient_sample

stage("report")


def is_sample_sufficient(horizon):
    """Return whether the sample supports the regressions at `horizon`. True before the quotes have been read."""
    path = workflow_run.output_directory / "data/about.json"
    if not path.is_file():
        return True
    metadata = MarketMetadata.model_validate_json(path.read_bytes())
    return not describe_insufficient_sample(metadata, main.pool.min_scores, horizon)


def get_explorer_inputs(wildcards):
    """Return each horizon's daily results, and its regressions if the sample supports them."""
    inputs, horizons = {}, get_horizons()  # this waits for the checkpoint, so about.json is current
    for horizon in horizons:
        for name in ("scores", "moments", "indicators"):
            inputs[f"{name}.{horizon}"] = result(name, horizon=horizon)(wildcards)
        if is_sample_sufficient(horizon):
            for label, variant in (VARIANTS if horizon == horizons[0] else {"main": MAIN}).items():
                for name in ("coefficients", "tests", "findings"):
                    inputs[f"{name}.{horizon}.{label}"] = result(name, horizon=horizon, variant=variant)(wildcards)
    if is_sample_sufficient(horizons[0]):
        inputs |= {name: result(name)(wildcards) for name in ("specification_curve", "specification_summary")}
    return inputs


rule explorer:
    input: results("about", "simulated", "quotes", "prices", "forwards", "fits"), unpack(get_explorer_inputs)
    output: "explorer.html"
    params: call(steps.explorer.write_explorer, explicit_name=main.name, file_name=main.files.get_dataset_name())
    localrule: True
    run: execute(params, input, output)
