"""Tests of the settings: their layers, validation, variants and documentation."""

from functools import cache

import pytest

from docs.settings_reference import PAGE_PATH, render_page
from oilkernel import InputError
from oilkernel.core.options import Options
from oilkernel.settings import Settings, load_settings, parse_assignments
from oilkernel.workflow.runner import inspect_workflow
from oilkernel.workflow.variants import build_variant_settings


def test_paper_settings_equal_defaults():
    assert load_settings() == Settings()


def test_every_setting_has_a_description():
    fields = dict(Settings.model_fields)
    for group, field in Settings.model_fields.items():
        if isinstance(field.default, Options):
            fields |= {f"{group}.{name}": nested for name, nested in type(field.default).model_fields.items()}
    assert sorted(fields) == sorted(Settings.list_option_names())
    assert [name for name, field in fields.items() if not field.description] == []


def test_settings_page_is_current():
    assert PAGE_PATH.read_text(encoding="utf-8") == render_page(), "run `make settings`"


@pytest.mark.parametrize(
    "expected",
    [
        "**`regression.lags`** (integer, at least 1, at most 22; default `2`)",
        "**`bootstrap.block`** (integer, at least 1, or `auto`; default `25`)",
        "**`inference.level`** (number, above 0, below 1; default `0.05`)",
        "**`simulation.start`** (date, at least 2000-01-01; default `2013-11-01`)",
        "**`data.kind`** (`spot` or `futures`; unset by default)",
        "**`horizons`** (list of 1 to 12 values, each: integer, at least 1, at most 1100; default `[30, 5]`)",
        "| `no_penalty` | `fit.penalty: 0` | No |",
    ],
)
def test_settings_page_gives_types_limits_and_defaults(expected):
    assert expected in render_page()


def test_load_settings_applies_layers_in_order(tmp_path):
    (tmp_path / "user.yaml").write_text("seed: 3\nscores: {clip: 1e-8}\nbootstrap.block: 9\nfiles: {quotes: q.csv}\n")
    settings = load_settings(
        tmp_path / "user.yaml", parse_assignments(["seed=4", "name=No: 1", "sample.end=2020-01-02"])
    )
    assert (settings.seed, settings.name, settings.scores.clip, settings.bootstrap.block) == (4, "No: 1", 1e-8, 9)
    assert settings.files.quotes == [str(tmp_path / "q.csv")]
    (tmp_path / "saved.yaml").write_text(settings.to_yaml())
    assert load_settings(tmp_path / "saved.yaml") == settings


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("bootstrap.replicatons=9", r"unknown setting 'bootstrap.replicatons' \(did you mean 'bootstrap.replications'"),
        ("penalty=0", "did you mean 'fit.penalty'"),
        ("bootstrap.replications=many", "'bootstrap.replications' is 'many'"),
        ("sample.min_days=40", "min_days is above max_days"),
        ("sample.end=2020-13-01", "month"),
        ("sample.end=14.3.2020", "YYYY-MM-DD"),
        ("seed", "KEY=VALUE"),
        ("horizons=[30, 0]", "horizons"),
        ("robustness.custom.example={horizons: [7]}", "can't change 'horizons'"),
        ("robustness.custom.example={inference.break_date: 2020-01-01}", "can't change 'inference.break_date'"),
        ("format=2", "format"),
        ("robustness.extra=[no_penalti]", "no variant 'no_penalti'"),
        ("robustness.custom.example={fit.penalti: 2}", "variant 'example': unknown setting 'fit.penalti'"),
        ("files.prices=prices.csv", "there are no quotes"),
    ],
)
def test_invalid_setting_is_reported(assignment, message):
    with pytest.raises(InputError, match=message):
        build_variant_settings(load_settings(overrides=parse_assignments([assignment])))


@pytest.mark.parametrize(("text", "horizons"), [("10", [10]), ("30,10", [30, 10]), ("[7, 14, 7]", [7, 14])])
def test_horizons_accept_scalar_or_list(text, horizons):
    assert load_settings(overrides=parse_assignments([f"horizons={text}"])).horizons == horizons


@pytest.mark.slow
def test_variants_reuse_unaffected_jobs():
    custom = {"strict": {"inference.level": 0.01}, "both": {"fit.penalty": 0, "bootstrap.block": 40}}
    graph = inspect_workflow(
        Settings().with_overrides({"robustness": {"extra": ["no_penalty"], "custom": custom}})
    ).graph

    @cache
    def find_upstream_jobs(path):
        job = graph.find_producing_job(path)
        return {job.name}.union(*map(find_upstream_jobs, job.list_inputs()))

    def find_variant_jobs(variant):
        jobs = find_upstream_jobs(graph.get_result_path("findings", f"variants/{variant}/", horizon=30))
        return {name.removeprefix(f"robustness_{variant}_") for name in jobs if f"_{variant}_" in name}

    assert find_variant_jobs("strict") == {"test_kernel_30", "findings_30"}  # the power depends on the level
    assert find_variant_jobs("pointwise") == {"inference_30", "findings_30"}
    assert find_variant_jobs("long_blocks") == find_variant_jobs("both") == {"inference_30", "findings_30"}
    assert "market" not in find_variant_jobs("no_penalty") >= {"fit_days_1"}
    assert "variants/hindsight/" not in build_variant_settings(
        Settings().with_overrides({"pool.members": "full_sample"})
    )


def test_obsolete_schedule_settings_are_ignored():
    obsolete_overrides = {"contest.schedule": "every_start", "robustness.variants": ["every_start", "hindsight"]}
    assert Settings().with_overrides(obsolete_overrides) == Settings().with_overrides(
        {"robustness.variants": ["hindsight"]}
    )
