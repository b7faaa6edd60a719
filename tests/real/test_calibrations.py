"""Tests of the calibrations on real market data."""

import pytest

import oilkernel
from oilkernel.density.calibrations.registry import fit_calibration
from oilkernel.density.options import ScoreOptions, TrainingSampleOptions
from oilkernel.market.options import ReadingOptions
from oilkernel.market.readers.series import load_prices, load_volatility_index
from oilkernel.studies.public import compute_lognormal_scores


def load_option_scores(data_directory, **options):
    market = oilkernel.load_market(data_directory / "quotes.csv.gz", data_directory / "prices.csv", **options)
    return oilkernel.daily_densities(market, oilkernel.calibrate(market)).scores


def load_ovx_scores(data_directory):
    prices, _ = load_prices([data_directory / "USO.csv"], ReadingOptions())
    index = load_volatility_index([data_directory / "OVXCLS.csv"], ReadingOptions())
    return compute_lognormal_scores(index[index["date"].isin(prices["date"])], prices, 30, ScoreOptions())


@pytest.mark.parametrize(
    "load_scores",
    [
        lambda vendor_data_directory: load_option_scores(vendor_data_directory / "sse50-2015-2024"),
        lambda vendor_data_directory: load_option_scores(vendor_data_directory / "wti-2011-2021", max_days=65),
        lambda vendor_data_directory: load_ovx_scores(vendor_data_directory / "public"),
    ],
    ids=["Shanghai", "WTI", "USO by OVX"],
)
def test_shrinkage_outperforms_kde_and_is_comparable_to_risk_neutral(vendor_data_directory, load_scores):
    scores = load_scores(vendor_data_directory)
    kde, shrunk = (
        (
            fit_calibration(method, scores, None, TrainingSampleOptions()).evaluate_outcomes(scores, None)[0]
            - scores["log_density"]
        ).mean()
        for method in ("kde", "shrunk")
    )
    assert shrunk > max(kde, -0.01)
