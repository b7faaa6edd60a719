"""The follow-up studies as targets, as Python calls on a saved run, and as figures."""

import pandas as pd
import pytest
from matplotlib import pyplot

import oilkernel
from tests.running import SMALL_SETTINGS, run_cli, run_paper

pytestmark = pytest.mark.slow

EVENTS = pd.DataFrame(
    {"date": ["2019-11-28", "2020-06-06", "2020-10-01"], "label": [r"50% $\bad{ cut & #1", "=1+1", "Réunion, OPEP"]}
)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def test_python_calls_match_saved_results_and_plot(results_directory):
    run = oilkernel.open_run(results_directory)
    replications = SMALL_SETTINGS["followups"]["replications"]
    for name, result in {
        "predictions": oilkernel.run_predictive_regressions(run),
        "projections": oilkernel.estimate_impulse_responses(run, replications=replications),
    }.items():
        pd.testing.assert_frame_equal(result.to_frame(), run.data(name), rtol=1e-5)
        assert "simulated" in repr(result)
        assert oilkernel.plot(result).get_suptitle() == "Simulated data"


def test_event_study_target_keeps_labels_as_text_and_marks_figures(results_copy, tmp_path):
    EVENTS.to_csv(tmp_path / "events.csv", index=False)
    unmarked = (results_copy / "figures/prices.png").read_bytes()
    run_paper(results_copy, "event_study", "prices", "--events", tmp_path / "events.csv", "--cores=1")
    assert (results_copy / "figures/prices.png").read_bytes() != unmarked
    assert (results_copy / "figures/event_study_paths.pdf").is_file()
    assert ",'=1+1," in (results_copy / "tables/event_study_dates.csv").read_text()
    assert r"50\% \$\textbackslash{}bad\{ cut \& \#1" in (results_copy / "tables/event_study_dates.tex").read_text()

    run = oilkernel.open_run(results_copy)
    study = oilkernel.run_event_study(run, EVENTS)
    pd.testing.assert_frame_equal(study.to_frame(), run.data("event_changes"), rtol=1e-5)
    assert len(oilkernel.plot(study).axes) == 6


def test_plot_marks_events_on_every_date_axis(results_directory):
    events = pd.concat([EVENTS, pd.DataFrame({"date": ["1999-01-04"], "label": ["Before the sample"]})])
    figure = oilkernel.plot(oilkernel.open_run(results_directory).data("moments_30"), events=events)
    figure.draw_without_rendering()  # raises if a label is parsed as mathematics
    assert [len(axes.collections[0].get_segments()) for axes in figure.axes] == [3, 3, 3]
    assert [text.get_text() for text in figure.axes[0].texts] == EVENTS["label"].tolist()


def test_event_study_target_requires_events(tmp_path):
    assert "requires --events" in run_cli("paper", "event_study", "--out", tmp_path / "out", expect_failure=True).stderr
