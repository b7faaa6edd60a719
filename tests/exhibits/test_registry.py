"""Tests of the exhibit registry."""

import inspect
import pickle
import subprocess
import sys
from operator import attrgetter

import matplotlib as mpl
import pandas as pd
import pytest

from oilkernel.exhibits import registry
from oilkernel.exhibits.registry import register_figure, register_table
from oilkernel.exhibits.table import Table
from oilkernel.exhibits.topics import load_exhibits
from oilkernel.exhibits.topics.choices import REPORTED_SETTINGS
from oilkernel.settings import Settings


@pytest.fixture
def empty_registry(monkeypatch):
    load_exhibits()  # the topics must register before the replacement, because they are imported only once
    monkeypatch.setattr(registry, "_EXHIBITS", {})


@pytest.mark.slow
def test_load_exhibits_imports_no_numerical_library():
    script = (
        "import sys; from oilkernel.exhibits.topics import load_exhibits\n"
        "assert any([exhibit.uses_horizon for exhibit in load_exhibits()])\n"
        "print(*{'numpy', 'pandas', 'scipy', 'matplotlib'} & sys.modules.keys())"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert process.stdout.split() == []


def test_exhibits_have_unique_rule_names_and_can_be_pickled():
    exhibits = load_exhibits()
    assert len({exhibit.rule_name for exhibit in exhibits}) == len(exhibits)
    assert pickle.loads(pickle.dumps(exhibits)) == exhibits


def test_exhibit_declarations_match_function_signatures():
    for exhibit in load_exhibits():
        inputs = {*exhibit.inputs, *exhibit.horizon_inputs}
        setting_names = {path.rpartition(".")[2] for path in exhibit.settings}
        signature = inspect.signature(exhibit.function)
        implicit_names = {"name", "horizon", "settings", *setting_names} & signature.parameters.keys()
        signature.bind(**dict.fromkeys(inputs | implicit_names))
        signature.bind(**dict.fromkeys(inputs - set(exhibit.optional_inputs) | implicit_names))
        assert set(exhibit.optional_inputs) <= inputs, exhibit.name
        for path in exhibit.settings:
            attrgetter(path)(Settings())  # raises AttributeError for an unknown setting
        assert "settings" in implicit_names or setting_names <= implicit_names, exhibit.name


def test_choices_table_declares_every_reported_setting():
    unreported = {"name", "files", "shards", "monte_carlo", "data", "author", "explorer", "report"}
    assert set(REPORTED_SETTINGS) == Settings.model_fields.keys() - unreported


def test_render_passes_inputs_horizon_and_declared_settings(empty_registry):
    @register_table("example_{horizon}", "moments", "An example.", inputs=("values",), settings=("inference.level",))
    def tabulate_example(values, horizon, level):
        return Table(values, f"{horizon} days at {level}", "", ["x"], [])

    (exhibit,) = load_exhibits()
    values = pd.DataFrame({"x": [1]})
    csv, latex, _ = exhibit.render(name="example_5", simulated=False, horizon=5, settings=Settings(), values=values)
    assert (exhibit.rule_name, exhibit.uses_horizon) == ("example", True)
    assert csv == "x,data\n1,observed\n"
    assert r"\caption{5 days at 0.05}\label{table:example_5}" in latex


def test_register_figure_applies_style_and_restores_rcparams(empty_registry):
    get_font_size = register_figure("example", "moments", "An example.", caption="")(lambda: mpl.rcParams["font.size"])
    with mpl.rc_context({"font.size": 20}):
        assert (get_font_size(), mpl.rcParams["font.size"]) == (9, 20)


def test_register_table_rejects_duplicate_name(empty_registry):
    register_table("example", "moments", "An example.")(print)
    with pytest.raises(ValueError, match="'example' is already registered"):
        register_table("example", "moments", "Another example.")(print)
