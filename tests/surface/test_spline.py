"""The spline surface."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import cumulative_simpson, simpson

import oilkernel
from oilkernel.density.moments import compute_risk_neutral_moments
from oilkernel.surface.fits import build_surface_batch
from oilkernel.surface.fitting import fit_daily_surfaces
from oilkernel.surface.options import FitOptions
from oilkernel.verification.reference import surfaces as reference
from tests.surface.factories import DATE, LognormalMixture, count_modes, make_surface_quotes

SKEWED_MODEL = oilkernel.HestonKou(0.1, 5, 0.14, 1.5, -0.5, 4, 0.3, 0.03, 0.07)


def fit_spline_surface(raw_quotes, **options):
    fits = oilkernel.calibrate(oilkernel.load_market(raw_quotes), model="spline", **options)
    return fits.iloc[0], oilkernel.surface_on(fits, DATE)


@pytest.fixture(scope="module")
def spline_fits(market):
    return oilkernel.calibrate(market, model="spline", threads=2)


@pytest.fixture(scope="module")
def skewed_surface():
    return fit_spline_surface(make_surface_quotes(SKEWED_MODEL))[1]


def test_spline_fits_each_day_independently(market, spline_fits):
    expected = spline_fits.iloc[[5, 333, 400]].reset_index(drop=True)
    pd.testing.assert_frame_equal(
        oilkernel.calibrate(market.on(expected["date"]), model="spline"), expected, check_exact=True
    )


@pytest.mark.slow
def test_spline_fits_round_trip_through_parquet_but_not_csv(spline_fits, tmp_path):
    for index, shard in enumerate([spline_fits[:7], spline_fits[7:]]):
        shard.to_parquet(tmp_path / f"{index}.parquet")
    joined = pd.concat([pd.read_parquet(tmp_path / f"{index}.parquet") for index in range(2)])
    assert np.array_equal(
        build_surface_batch(joined).compute_atm_sd(0.05), build_surface_batch(spline_fits).compute_atm_sd(0.05)
    )
    spline_fits.to_csv(tmp_path / "fits.csv")
    with pytest.raises(oilkernel.InputError, match="Parquet"):
        build_surface_batch(pd.read_csv(tmp_path / "fits.csv").drop(columns="failure"))


def test_spline_recovers_simulated_moments(simulated, spline_fits):
    assert spline_fits["converged"].all()
    assert spline_fits["inside_spread"].mean() > 0.99
    assert spline_fits["calendar_arbitrage"].max() < 1
    truth = simulated.truth.set_index(pd.to_datetime(simulated.truth["date"])).loc[spline_fits["date"]]
    actual, expected = (
        compute_risk_neutral_moments(build_surface_batch(frame), 30, 4) for frame in (spline_fits, truth)
    )
    assert (actual["vol"] / expected["vol"] - 1).abs().mean() < 0.005
    assert (actual - expected)[["skew", "kurt"]].abs().mean().lt([0.02, 0.04]).all()


@pytest.mark.parametrize("days", [5, 30])
def test_simulated_densities_are_unimodal(spline_fits, days):
    surfaces = build_surface_batch(spline_fits)
    x = surfaces.compute_atm_sd(days / 365)[:, None] * np.sinh(np.linspace(-4, 4, 401))
    assert (count_modes(surfaces.log_pdf(days / 365, x)) == 1).all()


@pytest.mark.parametrize("days", [1, 5, 11, 30, 90, 1500])
def test_pdf_cdf_and_calls_are_consistent_martingale(skewed_surface, days):
    maturity = days / 365
    x = 0.3 * np.sqrt(maturity) * np.sinh(np.linspace(-5.4, 5.4, 8001))
    density = skewed_surface.pdf(x, maturity)
    np.testing.assert_allclose(cumulative_simpson(density, x=x, initial=0), skewed_surface.cdf(x, maturity), atol=1e-7)
    assert skewed_surface.cdf(x[-1], maturity) == pytest.approx(1, abs=1e-9)
    for start in (0, 3500, 4000, 4600):  # a call struck at nearly zero is the forward
        payoff = np.exp(x[start:]) - np.exp(x[start])
        assert skewed_surface.call(np.exp(x[start]), maturity) == pytest.approx(
            simpson(payoff * density[start:], x=x[start:]), abs=1e-7
        )
    assert simpson(np.exp(x) * density, x=x) == pytest.approx(1, abs=1e-7)


@pytest.mark.parametrize("days", [2, 5, 12, 80])
def test_spline_evaluation_matches_scipy_reference(days):
    fit, surface = fit_spline_surface(make_surface_quotes(SKEWED_MODEL))
    x, maturity = np.linspace(-0.9, 0.5, 29), days / 365
    density, distribution = reference.compute_reference_pdf_and_cdf(fit, x, maturity)
    np.testing.assert_allclose(surface.pdf(x, maturity), density, rtol=1e-7, atol=1e-12)
    np.testing.assert_allclose(surface.cdf(x, maturity), distribution, atol=1e-9)
    calls = reference.price_reference_calls(fit, np.exp(x), maturity)
    np.testing.assert_allclose(surface.call(np.exp(x), maturity), calls, atol=1e-9)


def test_interpolation_is_accurate_and_free_of_calendar_arbitrage(skewed_surface):
    x = np.linspace(-0.2, 0.15, 15)
    for days in (5, 10, 23):
        np.testing.assert_allclose(skewed_surface.cdf(x, days / 365), SKEWED_MODEL.cdf(x, days / 365), atol=0.003)
    calls = [skewed_surface.call(np.exp(x), days / 365) for days in range(1, 60)]
    assert (np.diff(calls, axis=0) > -1e-9).all()


def test_extrapolation_preserves_atm_volatility_with_heavy_right_tail():
    right_skewed_model = oilkernel.HestonKou(0.3, 2, 0.3, 1, 0.5, 4, 0.9, 0.3, 0.1)
    fit, surface = fit_spline_surface(make_surface_quotes(right_skewed_model, days=[30], strikes=range(60, 400, 5)))
    for maturity, tolerance in [(6 / 365, 0.02), (60 / 365, 0.02), (150 / 365, 0.06)]:
        atm_call = LognormalMixture(fit["atm_vol_30"] / 100).call(1.0, maturity)
        assert surface.call(1.0, maturity) == pytest.approx(atm_call, rel=tolerance)
    assert surface.call(1.0, 10) < 0.99


def test_logpdf_is_finite_in_far_tails(skewed_surface):
    log_density = skewed_surface.logpdf([-1e6, -50, -5, 5, 50, 1e6], 0.03)
    assert np.isfinite(log_density).all()
    assert count_modes(log_density) == 1
    assert pickle.loads(pickle.dumps(skewed_surface)).put(90, 0.03, 100) == pytest.approx(
        skewed_surface.call(90, 0.03, 100) - 10
    )


def test_spline_recovers_bimodal_density():
    truth = LognormalMixture(0.25, jump=0.07)
    fit, surface = fit_spline_surface(make_surface_quotes(truth))
    x = np.linspace(-0.25, 0.25, 201)
    assert (fit["inside_spread"], count_modes(surface.logpdf(x, 5 / 365))) == (1, 2)
    np.testing.assert_allclose(surface.cdf(x, 5 / 365), truth.cdf(x, 5 / 365), atol=0.006)


@settings(max_examples=15)
@given(volatility=st.floats(np.log(0.002), np.log(3)).map(np.exp), strike_count=st.integers(7, 60))
@pytest.mark.slow
def test_spline_recovers_lognormal_volatility_at_any_scale(volatility, strike_count):
    sd = volatility * np.sqrt(30 / 365)
    raw_quotes = make_surface_quotes(
        LognormalMixture(volatility),
        [30],
        100 * np.exp(sd * np.linspace(-3, 3, strike_count)),
        min_half_spread=0.02 * sd,
    )
    fits = oilkernel.calibrate(oilkernel.load_market(raw_quotes, exercise="european"), model="spline")
    moments = oilkernel.uncut_moments(fits).iloc[0]
    assert [fits["atm_vol_30"].iloc[0], moments["vol"], moments["vix"]] == pytest.approx(
        [100 * volatility] * 3, rel=0.01
    )


def test_uncut_moments_match_kou_cumulants():
    """With constant variance the cumulants of Kou's model are known."""
    variance, rate, up, down, maturity = 0.04, 6, 0.03, 0.08, 20 / 365
    fits = pd.DataFrame(
        {"date": [DATE], "surface": oilkernel.HestonKou(variance, 1, variance, 0, 0, rate, 0.5, up, down)}
    )
    second, third, fourth = (n * rate * (up**p + (-down) ** p) / 2 for p, n in [(2, 2), (3, 6), (4, 24)])
    second += variance
    swap_rate = variance + rate * (1 / (1 - up) + 1 / (1 + down) - 2 - up + down)
    expected = [
        second,
        third / second**1.5 / maturity**0.5,
        3 + fourth / second**2 / maturity,
        100 * np.sqrt(swap_rate),
    ]
    assert list(oilkernel.uncut_moments(fits, 20).loc[0, ["variance", "skew", "kurt", "vix"]]) == pytest.approx(
        expected
    )


@pytest.mark.slow
def test_held_out_strikes_are_priced_inside_spread(market):
    quotes = market.quotes[market.quotes["date"] < "2019-03-01"]
    is_held_out = quotes.groupby(["date", "expiry"]).cumcount() % 5 == 2
    fits = fit_daily_surfaces(quotes[~is_held_out], FitOptions(model="spline"))
    is_inside = []
    for (date, maturity), smile in quotes[is_held_out].groupby(["date", "maturity"]):
        calls = oilkernel.surface_on(fits, date).call(
            smile["strike"], maturity, *smile.iloc[0][["forward", "discount"]]
        )
        is_inside += list(np.abs(calls - smile["call"]) <= smile["half_spread"])
    assert np.mean(is_inside) > 0.97


@pytest.mark.slow
def test_pricing_error_increases_with_penalty():
    raw_quotes = make_surface_quotes(LognormalMixture(0.25, jump=0.07))
    errors = [fit_spline_surface(raw_quotes, penalty=penalty)[0]["rmse_spreads"] for penalty in (0, 1, 100)]
    assert errors == sorted(set(errors))


def test_wide_spread_expiry_with_calendar_arbitrage_is_dropped():
    wide_quotes = make_surface_quotes(LognormalMixture(0.3), [13], range(94, 107)).assign(
        ask=lambda raw_quotes: raw_quotes["ask"] + 3
    )
    fit, surface = fit_spline_surface(pd.concat([make_surface_quotes(LognormalMixture(0.3), [12, 15]), wide_quotes]))
    assert (fit["expiries_left_out"], fit["inside_spread"], fit["calendar_arbitrage"]) == (1, 1, 0)
    assert surface.call(1.0, 13 / 365) == pytest.approx(LognormalMixture(0.3).call(1.0, 13 / 365), rel=0.005)


def test_calendar_arbitrage_is_measured_in_spreads():
    quotes = oilkernel.load_market(make_surface_quotes(LognormalMixture(0.3), [16])).quotes
    later_quotes = quotes.assign(
        maturity=17 / 365, call=100 * LognormalMixture(0.28).call(quotes["strike"] / 100, 16 / 365)
    )
    expected = ((quotes["call"] - later_quotes["call"]) / (2 * quotes["half_spread"])).max()
    fits = fit_daily_surfaces(pd.concat([quotes, later_quotes]), FitOptions(model="spline"))
    assert fits["calendar_arbitrage"].iloc[0] == pytest.approx(expected, rel=0.05)


CORRUPTIONS = {
    "under 3 quotes": lambda day: day.groupby("expiry").head(2),
    "no quote near the forward": lambda day: (
        day.groupby("expiry").tail(3).assign(strike=lambda q: 3 * q["strike"], call=1e-4, half_spread=1e-4)
    ),
    "no smooth density": lambda day: day.assign(call=day["call"] + day["spot"] * 0.03 * (day.index % 2)),
}


@pytest.mark.parametrize("reason", CORRUPTIONS)
def test_failed_day_reports_reason_and_leaves_other_days_unchanged(market, reason):
    quotes, corrupted_date = market.quotes[market.quotes["date"] < "2019-08-01"], pd.Timestamp("2019-06-03")
    corrupted_quotes = pd.concat(
        [
            quotes[quotes["date"] < corrupted_date],
            CORRUPTIONS[reason](quotes[quotes["date"] == corrupted_date]),
            quotes[quotes["date"] > corrupted_date],
        ]
    )
    clean_market, corrupted_market = (
        replace(market, quotes=quotes),
        replace(market, quotes=corrupted_quotes.reset_index(drop=True)),
    )
    fits = oilkernel.calibrate(corrupted_market, model="spline")
    (failure,) = fits.loc[fits["failure"] != "", "failure"]
    assert reason in failure
    with pytest.raises(oilkernel.InputError, match=f"2019-06-03 has no surface: .*{reason}"):
        oilkernel.surface_on(fits, corrupted_date)
    scores = oilkernel.daily_densities(
        clean_market, oilkernel.calibrate(clean_market, model="spline")
    ).scores.set_index("date")
    remaining_scores = oilkernel.daily_densities(corrupted_market, fits).scores.set_index("date")
    pd.testing.assert_series_equal(remaining_scores["score"], scores["score"].drop(corrupted_date))
