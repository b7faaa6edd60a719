"""The follow-up studies on options on WTI futures."""

import numpy as np

import oilkernel


def test_wti_volatility_is_predictable_and_rises_after_a_fall(vendor_data_directory):
    paths = (vendor_data_directory / "wti-2011-2021" / name for name in ("quotes.csv.gz", "prices.csv", "rates.csv"))
    market = oilkernel.load_market(*paths, max_days=65)
    densities = oilkernel.daily_densities(market, oilkernel.calibrate(market))
    r2 = (
        oilkernel.run_predictive_regressions(densities)
        .to_frame()
        .set_index(["target", "predictor"])["out_of_sample_r2"]
    )
    assert r2["return"].max() < 0 < 0.3 < r2["realised_volatility", "vol_q"]
    responses = oilkernel.estimate_impulse_responses(densities, replications=2).to_frame()
    medians = responses.query("moment == 'vol' and shock == 'drop' and quantile == 0.5 and days_ahead in [0, 1, 5, 20]")
    np.testing.assert_allclose(medians["response"], [0.90, 0.86, 0.73, 0.38], atol=0.05)
