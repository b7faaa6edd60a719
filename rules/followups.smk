"""The follow-up studies, at the main horizon: predictive regressions, impulse responses and the event study."""

stage("followups")


rule regress_outcomes:
    input: results("moments", "indicators", "scores", "prices"), result("enough_days")
    output: "data/predictions.parquet"
    params: call(steps.followups.regress_outcomes)
    localrule: True
    run: execute(params, input, output)


rule predictive_regressions:
    """The predictive regressions' table and figure"""
    input: lambda _: list_exhibit_outputs("tables/predictive_regressions", "figures/predictive_regressions")


rule project_moments:
    input: results("moments", "prices"), result("enough_days")
    output: "data/projections.parquet"
    params: call(steps.followups.project_moments)
    localrule: True
    run: execute(params, input, output)


rule impulse_responses:
    """The impulse responses' table and figure"""
    input: lambda _: list_exhibit_outputs("tables/impulse_responses", "figures/impulse_responses")


if main.files.events:

    rule read_events:
        input: raw_inputs()
        output: "data/events.parquet"
        params: call(steps.followups.read_events, events=files("events"))
        priority: 1
        localrule: True
        run: execute(params, input, output)

    rule study_events:
        input: results("moments", "indicators", "prices", "events")
        output: "data/event_averages.parquet", "data/event_changes.parquet"
        params: call(steps.followups.study_events)
        localrule: True
        run: execute(params, input, output)

    rule event_study:
        """The event study's tables and figure"""
        input: lambda _: list_exhibit_outputs("tables/event_study", "figures/event_study")
