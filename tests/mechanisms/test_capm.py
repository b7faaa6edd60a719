"""The conditional CAPM."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from oilkernel import InputError, conditional_capm
from oilkernel.mechanisms.stages import fit_market_capm


def simulate_market_and_noise(seed, day_count=1200):
    generator = np.random.default_rng(seed)
    return 4e-4 + 0.01 * generator.normal(size=day_count), 0.015 * generator.normal(size=day_count)


@pytest.mark.slow
def test_harvey_test_has_correct_size_and_power():
    samples = [simulate_market_and_noise(seed) for seed in range(60)]
    assert np.mean(
        [conditional_capm(0.8 * market + noise, market).j_statistic for market, noise in samples]
    ) == pytest.approx(4, abs=1.1)
    p_values = [
        conditional_capm(0.8 * market + lfilter([1], [1, -0.15], noise), market).p_value
        for market, noise in samples[:15]
    ]
    assert np.mean(np.array(p_values) < 0.05) > 0.8


def test_beta_has_no_look_ahead_and_decomposition_sums_to_mean():
    market, noise = simulate_market_and_noise(0)
    asset = np.where(np.arange(1200) < 600, 0.2, 2) * market + noise / 5
    result = conditional_capm(asset, market)
    assert result.beta[700] == pytest.approx(np.polyfit(market[637:700], asset[637:700], 1)[0])
    row = result.to_frame().iloc[0]
    assert row["covariance_part"] == pytest.approx(25_200 * np.cov(result.beta, result.premium, ddof=0)[0, 1])
    assert row[["average_part", "covariance_part", "unexplained"]].sum() == pytest.approx(25_200 * asset[63:].mean())


def test_mismatched_or_collinear_returns_are_rejected():
    market, noise = simulate_market_and_noise(0)
    with pytest.raises(InputError, match="same days"):
        conditional_capm(noise[1:], market)
    with pytest.raises(InputError, match="collinear"):
        conditional_capm(market, market)


def test_market_capm_excludes_futures_roll_from_returns(market):
    """The front contract moves one for one with the index, and each roll increases the quoted price by 5%."""
    dates = market.prices["date"]
    level = np.exp(np.random.default_rng(0).normal(0, 0.01, (2, len(dates))).cumsum(axis=1) * [[1], [0.05]])
    day = (dates - dates.iloc[0]).dt.days.to_numpy()
    contract, days_to_expiry = day // 30, 30 - day % 30
    front = level.prod(axis=0) * 1.05**contract
    curve = {"days_1": days_to_expiry, "future_1": front, "days_2": days_to_expiry + 30, "future_2": 1.05 * front}
    prices = pd.DataFrame({"date": dates, "close": front, "adjusted": front, "rate": 0.0} | curve)
    spot_prices = prices[["date", "rate"]].assign(adjusted=level.prod(axis=0))
    index = pd.DataFrame({"date": dates, "adjusted": level[0]})
    futures, spot = (fit_market_capm(index, series, market.provenance)[0] for series in (prices, spot_prices))
    pd.testing.assert_frame_equal(futures, spot)
    assert futures["mean_beta"].item() == pytest.approx(1, abs=0.02)
