"""Tests of the exhibits of the cleaned sample."""

import numpy as np
import pytest

from oilkernel.exhibits.topics.choices import tabulate_choices
from oilkernel.exhibits.topics.market import plot_prices
from oilkernel.settings import Settings


@pytest.mark.slow
def test_plot_prices_labels_log_axis_without_exponents(market):
    closes = np.geomspace(3, 45, len(market.prices))
    figure = plot_prices(
        market.prices.assign(close=closes, adjusted=closes),
        market.provenance.model_copy(update={"first_day": "2000-01-01"}),
    )
    figure.draw_without_rendering()
    tick_labels = {label.get_text() for label in figure.axes[0].get_yticklabels(which="both")}
    assert tick_labels >= {"3", "10", "30"}
    assert not any("$" in label for label in tick_labels)


def test_adjusted_price_ends_at_the_last_close(market):
    figure = plot_prices(market.prices.assign(adjusted=market.prices["close"] * 3), market.provenance)
    (line,) = figure.axes[0].lines
    assert line.get_ydata()[-1] == pytest.approx(market.prices["close"].iloc[-1])


def test_series_under_a_volatility_grid_is_not_labelled_as_a_price(market):
    figure = plot_prices(market.prices, market.provenance.model_copy(update={"quoted_as": "volatilities"}))
    assert figure.axes[0].get_ylabel().startswith("Level")


@pytest.mark.parametrize("quoted_as", ["prices", "volatilities"])
def test_choices_fit_the_kind_of_data(market, quoted_as):
    table = tabulate_choices(Settings(), market.provenance.model_copy(update={"quoted_as": quoted_as}))
    printed = str(table.rows)
    assert ("Exercise style" in printed) == ("quoted implied volatility" not in printed) == (quoted_as == "prices")
    assert "futures contract" not in printed
    assert "sample.exercise" in {*table.frame["setting"]}
