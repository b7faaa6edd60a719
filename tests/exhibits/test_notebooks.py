"""Tests of the HTML tables and the figures that a notebook displays."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib import pyplot

import oilkernel
from tests.surface.factories import LognormalMixture

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def densities(market, fits):
    yield oilkernel.daily_densities(market, fits[:100], min_scores=60)
    pyplot.close("all")


def test_result_html_escapes_text(market):
    metadata = market.provenance.model_copy(update={"simulated": False, "underlying": "<b>A&B"})
    page = replace(market, provenance=metadata)._repr_html_()
    assert "&lt;b&gt;A&amp;B option quotes" in page
    assert f"<td>{len(market.quotes)}</td>" in page


def test_plot_compares_smiles_of_two_days(densities):
    first, last = map(densities.day, densities.fits["date"].iloc[[0, -1]])
    density_axes, _, smile_axes = oilkernel.plot(replace(first, model=LognormalMixture(0.4)), last).axes
    flat_smile, fitted_smile = (line.get_ydata() for line in smile_axes.lines)
    assert flat_smile == pytest.approx(40, abs=1e-3)
    assert fitted_smile[200] == pytest.approx(100 * last.sd / np.sqrt(last.maturity))
    assert len(density_axes.lines) == 3  # only the last day has a physical density
    with pytest.raises(oilkernel.InputError, match="only single days"):
        oilkernel.plot(densities, last)


@pytest.mark.parametrize(("backend", "is_open"), [("inline", False), ("qtagg", True)])
def test_displayed_figure_closes_only_under_inline_backend(densities, monkeypatch, backend, is_open):
    figure = oilkernel.plot(oilkernel.compute_indicators(densities))
    monkeypatch.setattr(pyplot, "get_backend", lambda: backend)
    figure._repr_mimebundle_(include=None, exclude=None)
    assert pyplot.fignum_exists(figure.number) == is_open
