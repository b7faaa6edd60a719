import numpy as np
import pytest

import oilkernel
from oilkernel.density.calibrations.registry import CALIBRATIONS
from oilkernel.density.cell_probabilities import CELL_EDGES, compute_cell_probabilities
from oilkernel.density.pipeline import DensityPipeline


@pytest.mark.slow
@pytest.mark.parametrize("method", CALIBRATIONS)
def test_cells_sum_to_the_days_cdfs(market, fits, method):
    daily = oilkernel.daily_densities(market, fits, method=method)
    cells = compute_cell_probabilities(
        DensityPipeline(
            daily.fits, market.forwards, daily.scores, 30, daily.training_options, daily.options, daily.clip
        )
    )
    day = daily.day(daily.scores["date"].iloc[-1])
    edges = day.carry + day.sd * CELL_EDGES[1:]
    assert np.cumsum(cells.risk_neutral[-1]) == pytest.approx(day.risk_neutral_cdf(edges), abs=1e-6)
    assert np.cumsum(cells.physical[-1]) == pytest.approx(day.physical_cdf(edges), abs=1e-6)
    assert (np.isnan(cells.physical).all(axis=1) == ~daily.calibration.is_fitted).all()
