import numpy as np
import pandas as pd
import pytest

from oilkernel.core.errors import ShortSampleError
from oilkernel.density.options import TrainingSampleOptions
from oilkernel.density.pricing_kernel.history import SCORE_GRID, estimate_kernel_history

OVERLAP = 10


def create_scores(day_count, seed):
    """Return standard normal scores that are moving sums of OVERLAP daily shocks: a flat pricing kernel."""
    shocks = np.random.default_rng(seed).standard_normal(day_count + OVERLAP - 1)
    dates = pd.date_range("2020-01-01", periods=day_count)
    columns = {"date": dates, "finishes": dates + pd.Timedelta(days=OVERLAP), "position": np.arange(day_count)}
    return pd.DataFrame(columns | {"closes": OVERLAP, "score": np.convolve(shocks, [OVERLAP**-0.5] * OVERLAP, "valid")})


@pytest.mark.slow
def test_placebo_band_covers_flat_kernels_and_narrows():
    options, is_central = TrainingSampleOptions(), np.abs(SCORE_GRID) < 1.5
    history = estimate_kernel_history(create_scores(600, 0), options, 199, 0)
    kernels = np.array(
        [estimate_kernel_history(create_scores(600, seed), options, 1, 0).log_kernel for seed in range(60)]
    )
    is_inside = (history.placebo_lower <= kernels) & (kernels <= history.placebo_upper)
    assert 0.91 < is_inside[:, -1, is_central].mean() < 0.99
    widths = (history.placebo_upper - history.placebo_lower)[:, is_central].mean(axis=1)
    assert widths[-1] < widths[5] / 2


def test_too_few_outcomes_raise_error():
    with pytest.raises(ShortSampleError):
        estimate_kernel_history(create_scores(30, 0), TrainingSampleOptions(), 19, 0)
