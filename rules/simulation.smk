"""The simulated market, and the errors of the estimates against its true values."""

if is_simulated:
    stage("simulation")


    rule simulate:
        input: raw_inputs()
        output: *SIMULATED_FILES.values(), "raw/truth.csv"
        params: call(steps.market.simulate_files)
        priority: 1
        localrule: True
        run: execute(params, input, output)


    rule true_kernel:
        input: raw_inputs()
        output: "data/true_kernel_{horizon}.parquet"
        params: call(steps.studies.compute_true_kernel)
        localrule: True
        run: execute(params, input, output)


    stage("moments")


    rule recover_moments:
        input: results("moments"), truth="raw/truth.csv"
        output: "data/recovered_{horizon}.parquet"
        params: call(steps.studies.recover_moments)
        localrule: True
        run: execute(params, input, output)


    rule recover_kernel:
        input: results("scores", "true_kernel")
        output: "data/kernel_errors_{horizon}.parquet"
        params: call(steps.studies.recover_kernel)
        localrule: True
        run: execute(params, input, output)


    stage("densities")


    rule recover_physical:
        input: results("methods"), truth="raw/truth.csv"
        output: "data/recovered_physical_{horizon}.parquet"
        params: call(steps.studies.recover_physical_moments)
        localrule: True
        run: execute(params, input, output)
