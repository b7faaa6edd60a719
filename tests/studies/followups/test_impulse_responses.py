"""Tests of the quantile local projections."""

import numpy as np
import pytest
from scipy.signal import lfilter

from oilkernel.core.errors import ShortSampleError
from oilkernel.regression.options import BootstrapOptions, RegressionOptions
from oilkernel.studies.followups.impulse_responses import compute_impulse_responses
from tests.studies.followups.factories import make_moments, make_prices, make_returns

RETURNS = make_returns()


def estimate_responses(moments, response_days=3, block=25, **settings):
    options, bootstrap = RegressionOptions(**settings), BootstrapOptions(replications=20, block=block)
    responses = compute_impulse_responses(moments, make_prices(RETURNS), options, bootstrap, response_days, 0)
    return responses.set_index(["moment", "shock", "quantile", "days_ahead"]).sort_index()


@pytest.mark.parametrize("missing_rows", [[], range(5, 1500, 9)])
def test_responses_recover_planted_path_in_trading_days(missing_rows):
    moments, expected = make_moments(), [1.0, 0.0, 2.0, 0.0]
    moments["vol"] += lfilter(expected, 1, -100 * RETURNS.clip(max=0))
    moments["skew"] += 10 * RETURNS.clip(min=0)  # a same-day control would absorb the response of kurtosis
    moments["kurt"] += moments["skew"]
    responses = estimate_responses(moments.drop(missing_rows), lags=1 if missing_rows else 2)
    np.testing.assert_allclose(responses.loc[("vol", "drop", 0.5), "response"], expected, atol=0.45)
    np.testing.assert_allclose(responses.loc[("vol", "rise", 0.5), "response"], 0, atol=0.45)
    assert responses.loc[("kurt", "rise", 0.5, 0), "response"] == pytest.approx(0.1, abs=0.02)
    assert responses.loc[("vol", "drop", 0.5, 2), "p_value"] < 1e-6
    day_counts = responses.loc[("vol", "drop", 0.5), "days"]
    assert day_counts[0] - day_counts[1] == len(missing_rows) + 1  # no outcome is taken from after a missing day


def test_responses_differ_by_quantile_if_a_fall_raises_dispersion():
    moments = make_moments()
    moments["vol"] = 30 + (1 - 100 * RETURNS.clip(max=0)) * np.random.default_rng(1).uniform(0, 10, len(RETURNS))
    responses = estimate_responses(moments, 1)["response"].xs(("vol", "drop", 0), level=[0, 1, 3])
    np.testing.assert_allclose(responses, [1, 5, 9], atol=0.8)


def test_shortest_sample_of_main_regressions_suffices():
    assert estimate_responses(make_moments()[:203])["days"].min() < 200


def test_too_many_response_days_raise_short_sample_error():
    with pytest.raises(ShortSampleError, match=r"followups\.response_days to at most 42"):
        estimate_responses(make_moments()[:110], 50, block=5)
