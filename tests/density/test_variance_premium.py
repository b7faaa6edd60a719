"""Tests of the variance risk premium."""

import numpy as np
import pandas as pd
import pytest

from oilkernel import daily_densities
from oilkernel.density.moments import compute_moments_by_method
from oilkernel.density.options import MomentOptions, TrainingSampleOptions
from oilkernel.density.risk_neutral import DEFAULT_CLIP
from oilkernel.density.variance_premium import estimate_variance_premium
from oilkernel.surface.priced_moments import compute_priced_moments


@pytest.mark.slow
def test_variance_premium_equals_implied_minus_realized_variance(market, fits, scores):
    methods = compute_moments_by_method(
        fits, market.forwards, scores, 30, TrainingSampleOptions(), MomentOptions(), DEFAULT_CLIP
    )
    premium = estimate_variance_premium(
        fits, market.quotes, market.forwards, market.prices, scores, methods, 30, DEFAULT_CLIP
    )
    premium = premium.set_index(["regime", "measure"])
    truncated = daily_densities(market, fits, method="beta").to_frame().dropna()
    priced_variance = 1e4 * compute_priced_moments(fits, market.quotes, 30 / 365)["variance"][truncated.index]
    log_prices = np.log(market.prices.set_index("date")["adjusted"])
    realized_variance = [
        1e4 * (log_prices[date : date + pd.Timedelta(days=30)].diff() ** 2).sum() / years
        for date, years in zip(truncated["date"], truncated["maturity"], strict=True)
    ]
    realized_premium, is_high = (
        priced_variance - realized_variance,
        fits["atm_vol_30"][truncated.index].rank() > len(truncated) / 2,
    )
    assert premium.loc[("all", "realised"), "premium"] == pytest.approx(realized_premium.mean())
    assert premium.loc[("all", "realised"), "median_premium"] == pytest.approx(realized_premium.median())
    assert premium.loc[("wild", "realised"), "premium"] == pytest.approx(realized_premium[is_high].mean(), rel=0.05)
    assert premium.loc[("all", "beta"), "premium"] == pytest.approx(
        (truncated["vol_q"] ** 2 - truncated["vol"] ** 2).mean()
    )
    assert premium.loc[("all", "realised"), "se"] > 2 * realized_premium.sem()
