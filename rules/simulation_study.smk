"""The tests' size and power. It is not part of the paper: build it by name."""

from oilkernel.studies.monte_carlo import TRIAL_FAMILIES

stage("simulation_study")


rule study:
    input: raw_inputs()
    output: "data/study/{family}.parquet"
    params: call(steps.studies.run_trials)
    resources: mem_mb=1000, runtime=60
    run: execute(params, input, output)


rule study_rates:
    input: shards=expand("data/study/{family}.parquet", family=list(TRIAL_FAMILIES))
    output: "data/study/rates.parquet"
    params: call(steps.market.concatenate_shards)
    localrule: True
    run: execute(params, input, output)
