"""The leverage and volatility feedback models."""

import os
import subprocess
import sys

import numpy as np
import pytest
from arch import arch_model
from arch.data import sp500, wti
from arch.univariate import GARCH, ARCHInMean
from scipy.stats import chi2

from oilkernel import InputError, feedback_models, leverage_models
from oilkernel.exhibits.topics.mechanisms import tabulate_volatility_models
from oilkernel.forecasting.garch import backcast_variance
from oilkernel.mechanisms import likelihood
from oilkernel.mechanisms.feedback import FeedbackModel
from oilkernel.mechanisms.likelihood import VolatilityParameters, run_news_filter

SP500_RETURNS = np.diff(np.log(sp500.load()["Adj Close"]))
TRUE_MODEL = FeedbackModel(gamma0=0.02, gamma1=0.01, omega=0.03, alpha=0.08, beta=0.88, b=0.5)


def simulate_returns(model, day_count, seed):
    variance, returns = 1.0, []
    theta = model.gamma1 * 0.9998 * model.alpha / (1 - 0.9998 * (model.alpha + model.beta))
    for shock in np.random.default_rng(seed).normal(size=day_count):
        news = np.sqrt(variance) * shock
        returns.append(
            model.gamma0 + model.gamma1 * variance + (1 + 2 * theta * model.b) * news - theta * (news**2 - variance)
        )
        variance = model.omega + model.alpha * (news - model.b) ** 2 + model.beta * variance
    return np.array(returns)


def filter_returns(model, returns, initial_variance):
    """Return the log density and dr / dnews of each return."""
    point = VolatilityParameters(**vars(model), theta=model.theta)
    return run_news_filter(np.array(returns, dtype=float), initial_variance, np.array([point], dtype=float))[..., 0]


@pytest.mark.slow
def test_feedback_models_recover_true_parameters():
    models = feedback_models(simulate_returns(TRUE_MODEL, 30_000, 0) / 100)
    estimates = models.to_frame().query("model == 'both'").set_index("parameter")
    for name, value in vars(TRUE_MODEL).items():
        assert (
            abs(estimates.loc[name, "estimate"] - value) < 3.5 * estimates.loc[name, "se"] < max(0.7 * value, 0.03)
        ), name
    assert (models.tests[["ratio_p", "robust_p"]] < 0.001).all().all()


def test_news_impact_minimum_is_at_b():
    curve = feedback_models(simulate_returns(TRUE_MODEL, 10_000, 0) / 100).news_impact
    assert curve["news"][curve["both"].idxmin()] == pytest.approx(TRUE_MODEL.b, abs=0.2)


def test_true_null_hypotheses_are_not_rejected():
    tests = feedback_models(simulate_returns(FeedbackModel(0.02, 0, 0.03, 0.08, 0.88, 0), 5000, 0) / 100).tests
    assert (tests["robust_p"] > 0.01).all()
    dof = np.where((tests["null"] == "neither") & (tests["alternative"] == "both"), 2, 1)
    np.testing.assert_allclose(tests["ratio_p"], chi2.sf(tests["likelihood_ratio"], dof))


def test_conditional_density_integrates_to_one():
    x = np.linspace(-9, 7, 4001)
    assert np.trapezoid(np.exp([filter_returns(TRUE_MODEL, [point], 1.3)[0, 0] for point in x]), x) == pytest.approx(
        1, abs=1e-8
    )


def test_restricted_feedback_model_matches_arch_garch():
    expected = arch_model(100 * SP500_RETURNS).fit(disp="off")
    mean, *garch_parameters = expected.params
    assert filter_returns(
        FeedbackModel(mean, 0, *garch_parameters, 0), 100 * SP500_RETURNS, backcast_variance(100 * SP500_RETURNS)
    )[0].sum() == pytest.approx(expected.loglikelihood, abs=1e-6)
    actual = feedback_models(SP500_RETURNS).to_frame().query("model == 'neither'")
    np.testing.assert_allclose(actual["estimate"], expected.params, rtol=2e-3)
    np.testing.assert_allclose(actual["se"], expected.std_err, rtol=0.02)


@pytest.mark.slow
def test_leverage_sign_flips_with_negated_returns():
    for sign in (1, -1):
        models = leverage_models(sign * SP500_RETURNS)
        assert sign * models.fits["gjr"].estimates["gamma"] > 0.1
        assert models.tests.set_index("alternative").loc["gjr", "robust_p"] < 1e-6
        assert sign * feedback_models(sign * SP500_RETURNS).fits["leverage"].estimates["b"] > 0.3
    impact = models.news_impact["gjr"]
    assert impact.iloc[-1] > impact.iloc[0]


def test_leverage_models_match_arch():
    percent_returns = 100 * np.diff(np.log(wti.load().iloc[:, 0].dropna()))[-2500:]
    actual = leverage_models(percent_returns / 100)
    arch_models = {
        "gjr": arch_model(percent_returns, o=1),
        "garch_in_mean": ARCHInMean(percent_returns, volatility=GARCH(), form="var"),
    }
    for name, reference_model in arch_models.items():
        expected, rows = reference_model.fit(disp="off", tol=1e-9), actual.to_frame().query("model == @name")
        np.testing.assert_allclose(rows["estimate"], expected.params, rtol=2e-3, atol=1e-4)
        np.testing.assert_allclose(rows["se"], expected.std_err, rtol=0.02)
        assert actual.fits[name].log_likelihood == pytest.approx(expected.loglikelihood, abs=1e-3)
        assert actual.fits[name].boundary is None
        tested_parameter = {"gjr": "gamma[1]", "garch_in_mean": "kappa"}[name]
        assert actual.robust_p["garch", name] == pytest.approx(expected.pvalues[tested_parameter], rel=0.1)


@pytest.mark.slow
def test_boundary_fit_reports_active_constraint():
    nonstationary_returns = np.random.default_rng(0).normal(size=1500) * np.geomspace(0.002, 0.1, 1500)
    models = leverage_models(nonstationary_returns)
    assert models.fits["garch"].estimates[["alpha", "beta"]].sum() == pytest.approx(1)
    assert models.fits["garch"].boundary == "alpha + beta at one"
    assert "garch has alpha + beta at one" in repr(models)
    table = tabulate_volatility_models(models.to_frame().assign(failure=None, returns=1500), 0.05)
    assert r"unreliable with $\alpha$ + $\beta$ at one" in table.note
    assert leverage_models(SP500_RETURNS).fits["gjr"].boundary == "alpha at its lower limit"
    assert leverage_models(-SP500_RETURNS).fits["gjr"].boundary == "alpha + gamma at zero"


@pytest.mark.slow
def test_estimates_are_independent_of_blas_thread_count(tmp_path):
    np.save(tmp_path / "returns.npy", -SP500_RETURNS)
    script = (
        "import numpy, oilkernel as o; r = numpy.load('returns.npy'); "
        "print(*o.leverage_models(r).to_frame().estimate, *o.feedback_models(r).to_frame().estimate)"
    )
    single_threaded, multithreaded = (
        subprocess.check_output(
            [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"OPENBLAS_NUM_THREADS": n}
        )
        for n in "12"
    )
    assert len(single_threaded.split()) == 36
    np.testing.assert_allclose(
        np.array(single_threaded.split(), dtype=float), np.array(multithreaded.split(), dtype=float), atol=1e-5
    )


def test_return_outside_support_has_nonfinite_log_density():
    assert np.isfinite(filter_returns(TRUE_MODEL, [0, 40], 1)[0]).tolist() == [True, False]


def test_feedback_is_detected_with_near_integrated_variance():
    model = FeedbackModel(0.02, 0.0035, 0.005, 0.06, 0.935, 0)
    assert model.theta == pytest.approx(0.04, abs=0.001)
    for seed in range(3):
        tests = feedback_models(simulate_returns(model, 3000, seed) / 100).tests.set_index(["null", "alternative"])
        assert tests.loc[("neither", "feedback"), "robust_p"] < 0.01


def test_extreme_return_gives_interior_fit_or_failure_reason():
    returns = simulate_returns(TRUE_MODEL, 8000, 1)
    returns[4000] = 14
    models = feedback_models(returns / 100)
    assert {"neither", "leverage"} <= set(models.fits)
    for name in ("feedback", "both"):
        if name in models.fits:
            estimates = dict.fromkeys(vars(TRUE_MODEL), 0.0) | dict(models.fits[name].estimates.drop("theta"))
            assert filter_returns(FeedbackModel(**estimates), returns, backcast_variance(returns))[1].min() > 0.2
        else:
            assert "return 4000" in models.failures[name]


def test_unconverged_fit_is_reported_as_failure(monkeypatch):
    minimize = likelihood.minimize
    monkeypatch.setattr(
        likelihood, "minimize", lambda *args, **kwargs: minimize(*args, **kwargs, options={"maxiter": 1})
    )
    models = feedback_models(SP500_RETURNS)
    assert models.to_frame().empty
    assert models.tests["robust_p"].isna().all()
    assert "did not converge" in repr(models)


@pytest.mark.parametrize("fit", [leverage_models, feedback_models])
@pytest.mark.parametrize(
    ("returns", "message"),
    [(SP500_RETURNS[:50], "at least 250"), (np.zeros(500), "the same"), (np.full(500, np.nan), "finite")],
)
def test_invalid_returns_are_rejected(fit, returns, message):
    with pytest.raises(InputError, match=message):
        fit(returns)
