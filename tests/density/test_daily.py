"""Tests of `daily_densities`."""

from dataclasses import replace
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import oilkernel
from oilkernel import InputError, daily_densities
from oilkernel.density.moments import summarize_moments
from oilkernel.density.single_day import build_day_densities
from oilkernel.exhibits.topics.moments import tabulate_moment_summary


@pytest.fixture(scope="module")
def densities(market, fits):
    return daily_densities(market, fits)


def test_daily_densities_match_workflow(densities, results_directory):
    run = oilkernel.open_run(results_directory)
    scores = run.data("scores_30")
    pd.testing.assert_frame_equal(densities.moments, run.data("moments_30"), rtol=1e-6)
    pd.testing.assert_frame_equal(densities.scores[scores.columns], scores, rtol=1e-6)
    pd.testing.assert_frame_equal(densities.day("2020-11-02").to_frame(), run.day("02.11.2020").to_frame(), rtol=1e-6)


def test_repr_frame_and_plot_report_truncation(densities):
    assert "simulated" in repr(densities)
    assert "truncated at 4 standard deviations" in repr(densities)
    assert {"date", "score", "log_density_physical", "kurt_q"} <= set(densities.to_frame())
    figure = oilkernel.plot(densities)
    assert figure.axes[0].get_title("right") == "Moments truncated at 4 standard deviations"
    assert figure.get_suptitle() == "Simulated data"


def test_fits_are_aligned_by_date(densities, market, fits):
    shuffled = fits.sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(daily_densities(market, shuffled).to_frame(), densities.to_frame())
    day = build_day_densities(
        "2020-11-02", shuffled, market.forwards, densities.scores, 30, densities.calibration, 1e-10
    )
    assert day.physical(0.1) == densities.day("2020-11-02").physical(0.1)
    subset_scores = daily_densities(market, fits[::3]).scores.set_index("date")["score"]
    pd.testing.assert_series_equal(subset_scores, densities.scores.set_index("date")["score"][::3])


def test_short_sample_has_risk_neutral_results(densities, market, fits):
    short_sample = daily_densities(market, fits[:12], method="conditional")
    pd.testing.assert_series_equal(short_sample.moments["kurt_q"], densities.moments["kurt_q"][:12])
    table = tabulate_moment_summary(summarize_moments(short_sample.moments), short_sample.moments, 30, 0.05)
    assert table.frame["moment"].tolist() == ["vol_q", "skew_q", "kurt_q"]
    assert table.frame["cut_mass"].between(1e-4, 0.05).all()
    assert "truncated at 4 standard deviations" in table.caption
    day = short_sample.day(fits["date"][5])
    assert list(day.to_frame()) == ["log_return", "score", "risk_neutral"]
    with pytest.raises(InputError, match="too few outcomes"):
        day.kernel(0)


class BlackSurface:
    def __init__(self, volatility):
        self.volatility = volatility

    def pdf(self, x, maturity):
        sd = self.volatility * np.sqrt(maturity)
        return np.exp(-0.5 * (x / sd + sd / 2) ** 2) / (sd * np.sqrt(2 * np.pi))

    def cdf(self, x, maturity):
        sd = self.volatility * np.sqrt(maturity)
        return norm.cdf(x / sd + sd / 2)

    def call(self, strikes, maturity):
        above = 1 - self.cdf(np.log(strikes) - self.volatility**2 * maturity * np.array([[1], [0]]), maturity)
        return above[0] - strikes * above[1]


def test_custom_surfaces_support_another_horizon(market, fits):
    custom = pd.DataFrame(
        {"date": fits["date"].dt.strftime("%Y-%m-%d"), "surface": map(BlackSurface, fits["atm_vol_30"] / 100)}
    )
    moments = daily_densities(market, custom[:100], 14, "power", None, min_scores=60).moments
    # A power-utility pricing kernel changes only the mean of a normal density.
    for suffix in ("_q", ""):
        np.testing.assert_allclose(moments[f"vol{suffix}"][80:], fits["atm_vol_30"][80:100], rtol=1e-6)
        np.testing.assert_allclose(moments[f"kurt{suffix}"][80:], 3, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 365}, "over 2 times longer than the closest"),
        ({"horizon": 2.5}, "horizon must be an integer"),
        ({"method": "gamma"}, "'shrunk'"),
        ({"min_score": 60}, "did you mean 'min_scores'"),
        ({"support": 0}, "support"),
    ],
)
def test_daily_densities_rejects_invalid_options(market, fits, options, message):
    with pytest.raises(InputError, match=message):
        daily_densities(market, fits, **options)


def test_duplicate_unquoted_and_missing_dates_are_rejected(densities, market, fits):
    with pytest.raises(InputError, match="2019-01-02 has two fits"):
        daily_densities(market, pd.concat([fits, fits[:1]]))
    with pytest.raises(InputError, match="2019-01-03 has a fit but no quotes"):
        daily_densities(market.on("2019-01-02"), fits)
    with pytest.raises(InputError, match="The nearest is on 2020-11-02"):
        densities.day("2020-11-01")


def test_market_check_accepts_quote_subset_and_rejects_other_market(market, fits):
    short_sample = market.on(fits["date"][:20])
    subset_fits = oilkernel.calibrate(replace(short_sample, quotes=short_sample.quotes[::2]))
    assert len(daily_densities(market, subset_fits).scores) == 20
    with pytest.raises(InputError, match="differs from the quoted volatility"):
        daily_densities(market, fits[320:340].assign(date=subset_fits["date"].to_numpy()))


def test_fits_round_trip_through_csv(densities, market, fits):
    reloaded = pd.read_csv(StringIO(fits[:20].to_csv(index=False)))
    pd.testing.assert_series_equal(daily_densities(market, reloaded).moments["vol_q"], densities.moments["vol_q"][:20])
    pd.testing.assert_frame_equal(
        oilkernel.uncut_moments(reloaded), oilkernel.uncut_moments(fits[:20]), check_dtype=False
    )
    assert oilkernel.surface_on(reloaded, "2019-01-03").v0 == pytest.approx(fits["v0"][1])


def test_custom_surfaces_are_validated(market, fits):
    class MisscaledSurface(BlackSurface):
        def pdf(self, x, maturity):
            return super().pdf(x, maturity) / 100

    with pytest.raises(InputError, match="derivative of its cdf"):
        daily_densities(market, fits[["date"]].assign(surface=MisscaledSurface(0.3)))


@pytest.mark.slow
def test_forecast_contest_rejects_zero_density_outcomes(market, fits):
    class TruncatedSurface(BlackSurface):
        def pdf(self, x, maturity):
            return super().pdf(x, maturity) * (np.abs(x) < 0.4)

    custom = daily_densities(market, fits[["date"]].assign(surface=TruncatedSurface(0.5)))
    with pytest.raises(InputError, match="density of zero"):
        oilkernel.forecast_contest(custom, paths=100)


def test_kernel_shape_matches_workflow(market, fits, results_directory):
    weekly, shape = (
        daily_densities(market, fits, horizon=5),
        oilkernel.open_run(results_directory).data("shape_5").iloc[0],
    )
    test, kernel = (
        function(weekly, replications=39) for function in (oilkernel.monotonicity_test, oilkernel.estimate_kernel)
    )
    assert (test.statistic, test.p_value) == pytest.approx((shape["statistic"], shape["p_value"]))
    assert kernel.placebo == {"U": shape["u_placebo"], "W": shape["w_placebo"]}


@pytest.mark.slow
def test_derived_results_report_simulation_and_look_ahead(densities, market, fits):
    full_sample, day = daily_densities(market, fits, members="full_sample"), densities.day("2020-11-02")
    evaluation = oilkernel.forecast_contest(full_sample, paths=100)
    regressions = oilkernel.moment_regressions(full_sample, replications=5)
    kernel = oilkernel.estimate_kernel(densities.scores["score"].dropna(), replications=5)
    for result in (
        evaluation,
        evaluation.h1,
        regressions,
        kernel,
        oilkernel.monotonicity_test(densities),
        day.value(np.log),
    ):
        assert "(simulated data)" in repr(result)
    for frame in (evaluation.to_frame(), regressions.tests, day.to_frame(), oilkernel.uncut_moments(fits[:2])):
        assert frame.attrs["simulated"]
    assert ["look-ahead" in repr(result) for result in (full_sample, evaluation, regressions, densities)] == [
        1,
        1,
        1,
        0,
    ]


@pytest.mark.parametrize(
    ("days", "options", "first_row"), [(230, {}, 2), (None, {"start": "2019-01-09"}, 5), (None, {}, 273)]
)
def test_risk_neutral_regressions_need_no_burn_in(market, fits, days, options, first_row):
    densities = daily_densities(market, fits[:days])
    regressions = oilkernel.moment_regressions(densities, measure="risk_neutral", replications=5, **options)
    assert (
        regressions.design.loc[0, ["date", "vol_0"]].tolist()
        == densities.moments.loc[first_row, ["date", "vol_q"]].tolist()
    )


def test_short_sample_regression_error_suggests_risk_neutral_measure(market, fits):
    with pytest.raises(InputError, match="measure to risk_neutral"):
        oilkernel.moment_regressions(daily_densities(market, fits[:30]))


def test_failed_fit_is_counted_and_reports_reason(market, fits):
    densities = daily_densities(market, fits[:3].assign(failure=["", "injected failure", ""]))
    assert "failed surface fit: 1." in repr(densities)
    with pytest.raises(InputError, match="no fit on 2019-01-03: injected failure"):
        densities.day("2019-01-03")


def test_plot_supports_untruncated_moments(fits):
    series = oilkernel.uncut_moments(fits[:5])
    figure = oilkernel.plot(series)
    assert figure.axes[2].lines[0].get_ydata().tolist() == series["kurt"].tolist()
    assert figure.get_suptitle() == "Simulated data"
