"""Tests of every registered calibration."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import cumulative_simpson
from scipy.stats import norm

from oilkernel import InputError, daily_densities
from oilkernel.density.calibrations import _tilt_likelihood, beta, shrunk
from oilkernel.density.calibrations.registry import CALIBRATIONS, fit_calibration
from oilkernel.density.kde import compute_kde_log_pdf
from oilkernel.density.options import TrainingSampleOptions
from oilkernel.density.risk_neutral import RiskNeutralDensities
from oilkernel.verification.reference.calibrations import REFERENCE_CALIBRATIONS
from oilkernel.verification.reference.calibrations.base import ReferenceTrainingSample
from tests.density.factories import MATURITY, fit_full_sample, make_score_panel, simulate_null_scores

parametrize_method = pytest.mark.parametrize("method", CALIBRATIONS)


def test_beta_recovers_shape_parameters():
    z = norm.ppf(np.random.default_rng(0).beta(1.6, 0.8, 20_000))
    np.testing.assert_allclose(
        fit_calibration("beta", *make_score_panel(z, overlap=1), TrainingSampleOptions()).parameters[-1],
        [1.6, 0.8],
        rtol=0.03,
    )


def make_tilted_panel(b, c1, c2, size):
    """Simulate outcomes from the tilted density, which is normal because the tilt is exponential-quadratic."""
    generator = np.random.default_rng(1)
    volatility = 0.3 * np.exp(0.5 * generator.normal(size=size))
    sd = volatility * np.sqrt(MATURITY)
    variance = 1 / (sd**-2 + 2 * c2 * volatility ** (-2 * b))
    outcome = generator.normal(variance * (-0.5 - c1 * volatility**-b), np.sqrt(variance))
    return make_score_panel(outcome / sd + sd / 2, volatility, overlap=1)


@pytest.mark.slow
def test_power_recovers_risk_aversion():
    assert fit_calibration("power", *make_tilted_panel(0, -3, 0, 6000), TrainingSampleOptions()).parameters[
        -1, 0
    ] == pytest.approx(3, abs=0.3)


@pytest.mark.parametrize("expected", [(1.2, -1.0, 2.0), (0.4, -3.0, 15.0)])
@pytest.mark.slow
def test_conditional_recovers_parameters(expected):
    b, *c, _, _ = fit_full_sample(CALIBRATIONS["conditional"], *make_tilted_panel(*expected, 30_000)).parameters[0]
    assert b == pytest.approx(expected[0], abs=0.1)
    assert c == pytest.approx(expected[1:], rel=0.15)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_conditional_finds_the_global_maximum(seed):
    volatility = 0.3 * np.exp(0.3 * simulate_null_scores(seed + 100, 500, 60))
    scores, risk_neutral = make_score_panel(simulate_null_scores(seed, 500), volatility)
    fitted = fit_calibration("conditional", scores, risk_neutral, TrainingSampleOptions())
    sample, exponents = fitted.training_sample, np.array(fitted.EXPONENTS)
    likelihood = fitted._build_likelihood(sample, risk_neutral, exponents)
    for day in np.flatnonzero(sample.size)[::63]:
        starts = (_tilt_likelihood.TiltEstimate(index, np.zeros(2)) for index in range(len(exponents)))
        models = (likelihood.build_quadratic_model(sample.size[day], start) for start in starts)
        maxima = (_tilt_likelihood.find_local_maximum(likelihood, model, is_exponent_fixed=True) for model in models)
        profile = [maximum.model.log_likelihood for maximum in maxima]
        assert profile[np.searchsorted(exponents, fitted.parameters[day, 0])] > max(profile) - 0.01


def test_extended_quadratic_model_equals_the_model_of_all_outcomes():
    scores, risk_neutral = make_tilted_panel(1.6, -0.3, 0.1, 300)
    fitted = fit_full_sample(CALIBRATIONS["conditional"], scores, risk_neutral)
    likelihood = fitted._build_likelihood(fitted.training_sample, risk_neutral, np.array([0.0, 1.5]))
    estimate = _tilt_likelihood.TiltEstimate(1, np.array([-0.3, 0.1]))
    extended = likelihood.extend_quadratic_model(likelihood.build_quadratic_model(90, estimate), 250)
    for actual, expected in zip(extended[1:], likelihood.build_quadratic_model(250, estimate)[1:], strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-10, atol=1e-14)


@pytest.mark.parametrize(("select_extreme", "factor"), [(np.min, 0.5), (np.max, 2)])
def test_conditional_does_not_extrapolate_in_volatility(select_extreme, factor):
    scores, risk_neutral = make_tilted_panel(1.6, -0.3, 0.1, 3000)
    fitted, boundary_volatility = (
        fit_full_sample(CALIBRATIONS["conditional"], scores, risk_neutral),
        select_extreme(risk_neutral.volatility),
    )

    def compute_standardized_slopes(volatility):
        day = RiskNeutralDensities.from_lognormal([volatility * np.sqrt(MATURITY)], MATURITY)
        return np.diff(fitted.log_ratio(day.evaluate_at([0], day.sd * np.linspace(-2, 2, 5))))

    np.testing.assert_allclose(
        compute_standardized_slopes(factor * boundary_volatility),
        compute_standardized_slopes(boundary_volatility),
        atol=1e-9,
    )
    assert not np.allclose(
        compute_standardized_slopes(boundary_volatility / factor),
        compute_standardized_slopes(boundary_volatility),
        rtol=0.1,
    )


@parametrize_method
def test_fit_matches_reference_implementation(method, market, fits, scores):
    risk_neutral = RiskNeutralDensities.from_scores(scores, fits, market.forwards, 1e-10)
    fitted = fit_full_sample(CALIBRATIONS[method], scores, risk_neutral)
    realized = scores.dropna()
    columns = realized["score"].to_numpy(), realized["outcome"].to_numpy()
    reference_log_ratio = REFERENCE_CALIBRATIONS[method](
        ReferenceTrainingSample(*columns, 21, risk_neutral, realized.index.to_numpy(), fitted.parameters[0, 0])
    )
    points = risk_neutral.evaluate_at([0], np.linspace(-0.3, 0.3, 13))
    difference = fitted.log_ratio(points)[0] - reference_log_ratio(
        points.score[0], points.log_return[0], risk_neutral.volatility[0]
    )
    assert np.ptp(difference) < 1e-3 < np.ptp(fitted.log_ratio(points)) / 100


@parametrize_method
def test_physical_density_matches_cdf_and_stored_scores(method, market, fits):
    densities = daily_densities(market, fits, method=method, clock="calendar")
    for row in (326, 450):  # row 326 is in the simulated crash
        day, stored = densities.day(fits["date"][row]), densities.scores.iloc[row]
        x = day.carry + day.sd / 2 * np.sinh(np.linspace(-3.2, 3.2, 2001))
        cdf = day.physical_cdf(x)
        np.testing.assert_allclose(cumulative_simpson(day.physical(x), x=x, initial=cdf[0]), cdf, atol=1e-4)
        np.testing.assert_allclose(day.physical_cdf([-30, 30]), [0, 1], atol=1e-6)
        extrapolated = replace(day, flat_tails=False)
        assert np.log(extrapolated.physical(stored["outcome"])) == pytest.approx(
            stored["log_density_physical"], abs=1e-6
        )
        assert extrapolated.physical_cdf(stored["outcome"]) == pytest.approx(stored["pit_physical"], abs=1e-6)
        assert day.kernel(0.0) == pytest.approx(day.risk_neutral(0.0) / day.physical(0.0))


@parametrize_method
def test_fit_uses_only_realized_outcomes(method):
    z, first = simulate_null_scores(0, 400), 252 + 20  # the day on which the 252nd outcome is realized
    baseline = fit_calibration(method, *make_score_panel(z), TrainingSampleOptions())
    assert baseline.is_fitted.tolist() == [False] * first + [True] * (400 - first)
    for day in (first, first + 42):
        unrealized_changed, realized_changed = (
            fit_calibration(method, *make_score_panel(z + 2 * (np.arange(400) >= start)), TrainingSampleOptions())
            for start in (day - 20, day - 21)
        )
        np.testing.assert_allclose(unrealized_changed.parameters[: day + 1], baseline.parameters[: day + 1], rtol=1e-10)
        assert np.abs(realized_changed.parameters[day] - baseline.parameters[day]).max() > 1e-5


@parametrize_method
def test_influence_matches_duplicating_an_observation(method):
    scores, risk_neutral = make_tilted_panel(1, -1, 1, 3000)
    points, observation_index = risk_neutral.evaluate_at([0], risk_neutral.sd[0] * np.linspace(-1.5, 1.5, 7)), 7
    fitted = fit_full_sample(CALIBRATIONS[method], scores, risk_neutral)
    rows = [*range(3000), observation_index]
    extended_panel = make_score_panel(scores["score"].to_numpy()[rows], risk_neutral.volatility[rows], overlap=1)
    change = fit_full_sample(CALIBRATIONS[method], *extended_panel).log_ratio(points) - fitted.log_ratio(points)
    np.testing.assert_allclose(
        fitted.compute_influence(points, risk_neutral)[observation_index], change[0], atol=0.1 * np.abs(change).max()
    )


@pytest.mark.parametrize(
    ("method", "solver_module"), [("beta", beta), ("shrunk", shrunk), ("conditional", _tilt_likelihood)]
)
def test_fit_returns_nan_at_iteration_limit(method, solver_module, market, fits, monkeypatch):
    monkeypatch.setattr(solver_module, "MAX_ITERATIONS", 1)
    densities = daily_densities(market, fits, method=method)
    assert densities.moments["vol"].isna().all()
    assert densities.scores["log_density_physical"].isna().all()
    assert f"did not converge on {(densities.moments['pool'] > 0).sum()} days" in repr(densities)
    with pytest.raises(InputError, match="did not converge"):
        densities.day(fits["date"].iloc[-1]).physical(0)


@pytest.mark.parametrize("c2", [-75, 3000])
def test_extreme_tilt_density_integrates_to_cdf(c2):
    """Negative c2 concentrates the mass at the ends of the grid; large positive c2 concentrates it in a peak."""
    scores, risk_neutral = make_score_panel(simulate_null_scores(0, 400))
    fitted = fit_full_sample(CALIBRATIONS["conditional"], scores, risk_neutral)
    fitted = replace(fitted, parameters=np.array([[0, -1, c2, 0.3, 0.3]]))
    points = risk_neutral.evaluate_at([0], risk_neutral.sd[0] * np.linspace(-6, 6, 4001))
    cdf = fitted.cdf(points)[0]
    integral = cumulative_simpson((points.pdf * fitted.ratio(points))[0], x=points.log_return[0], initial=cdf[0])
    np.testing.assert_allclose(integral, cdf, atol=1e-6)


def test_fit_returns_nan_without_finite_optimum():
    scores, risk_neutral = make_score_panel(simulate_null_scores(0, 400))
    out_of_range_scores = scores.assign(outcome=scores["outcome"] + 5)
    assert not fit_calibration("power", out_of_range_scores, risk_neutral, TrainingSampleOptions()).is_fitted.any()


@pytest.mark.parametrize(
    ("kernel", "min_gain"),
    [(lambda z: z, -0.005), (lambda z: 0.1 + 0.85 * z, 0.015), (lambda z: 0.93 * z - 0.12 * np.sin(2.6 * z), 0.009)],
    ids=["flat", "U", "W"],
)
@pytest.mark.slow
def test_shrinkage_log_score_gain_exceeds_minimum(kernel, min_gain):
    def compute_gain(seed):
        scores, _ = make_score_panel(kernel(simulate_null_scores(seed)))
        return np.nanmean(
            fit_calibration("shrunk", scores, None, TrainingSampleOptions()).evaluate_outcomes(scores, None)[0]
            - scores["log_density"]
        )

    assert np.mean([compute_gain(seed) for seed in range(40)]) > min_gain


def test_shrinkage_preserves_tails_and_variance():
    z = np.linspace(-6, 6, 2401)
    normal_quantiles = np.random.default_rng(0).permutation(norm.ppf((np.arange(3000) + 0.5) / 3000))
    scores, risk_neutral = make_score_panel(normal_quantiles)
    points = risk_neutral.evaluate_at([0], risk_neutral.sd[0] * (z - risk_neutral.sd[0] / 2))
    ratios = {
        name: fit_full_sample(CALIBRATIONS[name], scores, None).log_ratio(points)[0] for name in ("kde", "shrunk")
    }
    variance = {name: np.average(z**2, weights=norm.pdf(z) * np.exp(ratio)) for name, ratio in ratios.items()}
    assert variance["kde"] > 1.04
    assert variance["shrunk"] == pytest.approx(1, abs=1e-3)
    assert ratios["kde"][0] < -30 < -0.01 < ratios["shrunk"][0]


def test_binned_kde_matches_exact_for_large_sample():
    scores, _ = make_score_panel(np.append(simulate_null_scores(0, 6000), [-6.3, 0]))
    kde = fit_calibration("kde", scores, None, TrainingSampleOptions())
    log_density, pit = kde.evaluate_outcomes(scores, None)
    for day in (5500, 5999, 6000):
        training_scores, bandwidth, z = (
            kde.training_sample.scores[: day - 20],
            kde.parameters[day, 0],
            scores["score"][day],
        )
        exact = scores["log_density"][day] + compute_kde_log_pdf(training_scores, bandwidth, [z])[0] - norm.logpdf(z)
        assert (log_density[day], pit[day]) == pytest.approx(
            (exact, norm.cdf(z, training_scores, bandwidth).mean()), abs=1e-5
        )


def test_fit_rejects_constant_scores():
    with pytest.raises(InputError, match="standard deviation of the outcomes' normal scores"):
        fit_calibration("beta", *make_score_panel(pd.Series(np.zeros(400))), TrainingSampleOptions())
