"""Tests of `forecast_contest` and of the forecasts that it scores."""

import numpy as np
import pandas as pd
import pytest
from arch import arch_model
from matplotlib import pyplot
from scipy import stats
from scipy.integrate import cumulative_trapezoid

import oilkernel
from oilkernel import InputError
from oilkernel.core.errors import ShortSampleError
from oilkernel.density.calibrations.registry import CALIBRATIONS
from oilkernel.exhibits.style import render_figure
from oilkernel.exhibits.table import render_table
from oilkernel.exhibits.topics.forecasting import (
    plot_pit_histograms,
    tabulate_extended_evaluation,
    tabulate_score_differentials,
)
from oilkernel.forecasting.benchmarks import BENCHMARK_MODELS, compute_benchmark_forecasts, forecast_historical_kde
from oilkernel.forecasting.forecasts import build_comparison_forecasts, compute_daily_forecasts
from oilkernel.forecasting.model_comparison import compare_forecast_models
from oilkernel.forecasting.options import ForecastEvaluationOptions
from oilkernel.forecasting.scoring import SCORING_QUANTILES
from oilkernel.regression.options import InferenceOptions

pytestmark = pytest.mark.slow

FAST_OPTIONS = ForecastEvaluationOptions(paths=400)
OUTCOMES = 0.1 * np.sinh(np.linspace(-3.4, 3.4, 401))


@pytest.fixture(scope="module")
def densities(market, fits):
    return oilkernel.daily_densities(market, fits)


@pytest.fixture(scope="module")
def evaluation(densities):
    return oilkernel.forecast_contest(densities, paths=400)


def make_normal_forecasts(densities, name="normal", sd=0.2):
    days, model = densities.scores.dropna(subset="outcome"), stats.norm(0, sd)
    columns = {"log_score": model.logpdf(days["outcome"]), "pit": model.cdf(days["outcome"])}
    return days[["date"]].assign(horizon=densities.horizon, model=name, **columns)


def assert_consistent_distribution(log_score, pit, crps=None):
    """Assert that, over OUTCOMES, exp(log_score) has unit mass, integrates to `pit`, and implies `crps`."""
    cdf = cumulative_trapezoid(np.exp(log_score), OUTCOMES, initial=0)
    assert cdf[-1] == pytest.approx(1, abs=3e-3)
    np.testing.assert_allclose(pit, cdf, atol=3e-3)
    for index in [150, 200, 230] if crps is not None else []:
        below, above = slice(index + 1), slice(index, None)
        exact = np.trapezoid(cdf[below] ** 2, OUTCOMES[below]) + np.trapezoid((1 - cdf[above]) ** 2, OUTCOMES[above])
        assert crps[index] == pytest.approx(exact, rel=0.01)


@pytest.mark.parametrize("name", BENCHMARK_MODELS)
def test_benchmark_density_pit_and_quantiles_are_consistent(name, densities, market):
    day = densities.scores.dropna(subset="outcome").iloc[[-1] * len(OUTCOMES)].assign(outcome=OUTCOMES)
    result = BENCHMARK_MODELS[name](day, market.prices, 30, ForecastEvaluationOptions(paths=10_000), 0)
    assert_consistent_distribution(result.log_score, result.pit)
    np.testing.assert_allclose(np.interp(result.quantiles[0], OUTCOMES, result.pit), SCORING_QUANTILES, atol=0.012)


def test_option_implied_density_pit_and_crps_are_consistent(densities, market):
    """The last forecast day is repeated for each outcome. None of those finishes, so all share a training sample."""
    last = densities.scores["outcome"].last_valid_index()
    rows = np.append(np.arange(last), [last] * len(OUTCOMES))
    points = densities.risk_neutral.evaluate_at([last], OUTCOMES)
    scores = densities.scores.iloc[rows].reset_index(drop=True)
    scores.loc[last:, ["outcome", "score", "log_density"]] = np.c_[
        OUTCOMES, points.score[0], np.log(points.pdf[0] + 1e-300)
    ]
    scores.loc[last:, "date"] += pd.to_timedelta(np.arange(len(OUTCOMES)), "s")
    risk_neutral = densities.risk_neutral
    risk_neutral = type(risk_neutral)(
        risk_neutral.surfaces[rows], risk_neutral.maturity[rows], risk_neutral.carry[rows]
    )
    daily = scores.loc[last:, ["date", "score"]].assign(model="calibrated")
    result = build_comparison_forecasts(daily, scores, risk_neutral, densities.training_options)
    assert result["model"].unique().tolist() == ["risk_neutral", *CALIBRATIONS]
    for _, model_forecasts in result.groupby("model"):
        assert_consistent_distribution(*model_forecasts[["log_score", "pit", "crps"]].to_numpy().T)


@pytest.mark.parametrize("daily_sd", [0.0005, 0.03])
def test_binned_historical_kde_matches_scipy(daily_sd):
    dates = pd.bdate_range("1990-01-01", periods=8000)
    closes = pd.Series(np.exp(daily_sd * np.random.default_rng(0).standard_t(4, len(dates)).cumsum()), dates)
    prices = pd.DataFrame({"date": dates, "close": closes.to_numpy(), "adjusted": closes.to_numpy()})
    training_sample = np.log(closes.shift(-5) / closes).dropna()
    days = pd.DataFrame(
        {
            "date": dates[-1],
            "outcome": [
                training_sample.min() - training_sample.std(),
                -training_sample.std(),
                2 * training_sample.std(),
            ],
        }
    )
    result, reference = (
        forecast_historical_kde(days, prices, 7, FAST_OPTIONS, 0),
        stats.gaussian_kde(training_sample, 1.06 * len(training_sample) ** -0.2),
    )
    cdf = np.vectorize(lambda x: reference.integrate_box_1d(-np.inf, x))
    np.testing.assert_allclose(result.log_score, reference.logpdf(days["outcome"]))
    np.testing.assert_allclose(result.pit, cdf(days["outcome"]), rtol=1e-6)
    np.testing.assert_allclose(cdf(result.quantiles[0]), SCORING_QUANTILES, atol=3e-4)


def test_calibrated_and_historical_forecasts_match_scipy_kde(evaluation, densities, market):
    result = evaluation.daily[evaluation.daily["date"] == "2020-09-15"].set_index("model")
    scores, date, month = densities.scores.set_index("date"), pd.Timestamp("2020-09-15"), pd.Timedelta(days=30)
    z, training_sample = scores.loc[date, "score"], scores.loc[: date - month, "score"]
    kde = stats.gaussian_kde(training_sample, 1.06 * len(training_sample) ** -0.2)
    risk_neutral_log_score = scores.loc[date, "log_density"]
    assert result.loc["risk_neutral", ["log_score", "score"]].tolist() == pytest.approx([risk_neutral_log_score, z])
    assert result.loc["calibrated", ["log_score", "pit"]].tolist() == pytest.approx(
        [risk_neutral_log_score + kde.logpdf(z)[0] - stats.norm.logpdf(z), kde.integrate_box_1d(-np.inf, z)], abs=1e-5
    )

    closes = market.prices.set_index("date")["adjusted"]
    training_sample = np.log(closes.asof(closes.index + month).to_numpy() / closes)[: date - month]
    outcome = np.log(closes.asof(date + month) / closes[date])
    assert result.loc["historical_kde", "log_score"] == pytest.approx(
        stats.gaussian_kde(training_sample, 1.06 * len(training_sample) ** -0.2).logpdf(outcome)[0]
    )


@pytest.mark.parametrize(("closes", "training_days"), [(1, None), (4, 1500)])
def test_garch_benchmark_matches_arch_with_monthly_refit(closes, training_days, market):
    date = pd.Timestamp("2020-03-18")
    returns = 100 * np.log(market.prices.set_index("date")["adjusted"]).diff().dropna()[:date]
    returns = returns.iloc[len(returns[:"2020-02-29"]) - (training_days or len(returns[:"2020-02-29"])) :]
    reference = (
        arch_model(returns, dist="t").fit(last_obs="2020-03-01", disp="off").forecast(horizon=closes, start=date)
    )
    day = pd.DataFrame({"date": date, "outcome": OUTCOMES, "closes": closes})
    result = BENCHMARK_MODELS["garch_t"](
        day, market.prices, 30, ForecastEvaluationOptions(training_days=training_days), 0
    )
    mean, variance = reference.mean.iloc[0].sum() / 100, reference.variance.iloc[0].sum() / 100**2
    assert np.trapezoid((OUTCOMES - mean) ** 2 * np.exp(result.log_score), OUTCOMES) == pytest.approx(
        variance, rel=0.01 if closes == 1 else 0.05
    )


@pytest.mark.parametrize("name", BENCHMARK_MODELS)
def test_benchmark_ignores_future_prices(name, densities, market):
    day = densities.scores[densities.scores["date"] == "2020-03-18"]
    full, truncated = (
        BENCHMARK_MODELS[name](day, prices, 30, FAST_OPTIONS, 0).to_frame(day, name)
        for prices in (market.prices, market.prices[market.prices["date"] <= "2020-03-18"])
    )
    assert len(full) == 1
    pd.testing.assert_frame_equal(full, truncated)


@pytest.mark.parametrize("name", BENCHMARK_MODELS)
def test_benchmark_ignores_prices_before_training_window(name, densities, market):
    day, options = (
        densities.scores[densities.scores["date"] == "2020-03-18"],
        ForecastEvaluationOptions(training_days=250),
    )
    full, truncated = (
        BENCHMARK_MODELS[name](day, prices, 30, options, 0) for prices in (market.prices, market.prices[-600:])
    )
    assert full.log_score == pytest.approx(truncated.log_score)


def test_standings_use_one_nonoverlapping_subsample(evaluation):
    log_scores = evaluation.forecasts.pivot(index="date", columns="model", values="log_score")
    assert np.isfinite(log_scores).all().all()
    assert log_scores.index[0] == evaluation.daily["date"].min()
    assert log_scores.index.to_series().diff().dt.days.iloc[1:].between(30, 34).all()
    table = evaluation.standings.set_index("model")
    assert table.index.tolist() == ["calibrated", "risk_neutral", "garch_t", "historical_kde"]
    assert table.loc["garch_t", "lead"] == pytest.approx((log_scores["calibrated"] - log_scores["garch_t"]).mean())
    assert table.loc["garch_t", "worst_month"] == f"{log_scores['garch_t'].idxmin():%Y-%m}"
    assert table.loc["garch_t", "mean_without_worst"] == pytest.approx(
        log_scores["garch_t"].nlargest(len(log_scores) - 1).mean()
    )


def test_model_comparison_matches_daily_scores(evaluation):
    table, daily = evaluation.wider.set_index("model"), evaluation.daily.groupby("model")
    assert table.loc["kde", "gain"] == pytest.approx(evaluation.h1.leads.set_index("model").loc["risk_neutral", "lead"])
    assert table.loc["garch_t", "breaches_5"] == (daily.get_group("garch_t")["pit"] < 0.05).mean()
    assert table.loc["garch_t", "crps_ratio"] == pytest.approx(table["crps"]["garch_t"] / table["crps"]["risk_neutral"])
    assert table["confidence_set_p"].idxmax() == table["mean_score"].idxmax()


def test_model_comparison_uses_each_models_days(evaluation):
    garch = evaluation.daily[evaluation.daily["model"] == "garch_t"]
    subset = garch[garch["date"] > "2020-06"]
    table = compare_forecast_models(pd.concat([garch.assign(model="risk_neutral"), subset]), 19, 0).set_index("model")
    assert table.loc["garch_t", ["gain", "crps_ratio", "left_tail_ratio"]].tolist() == [0, 1, 1]


def test_forecast_contest_accepts_weekly_quotes(market, fits):
    weekly = oilkernel.daily_densities(market, fits[::5], 14, min_scores=60)
    assert oilkernel.forecast_contest(weekly, paths=100, replications=19).wider["confidence_set_p"].max() == 1


@pytest.mark.parametrize("horizon", [6, 14])
def test_forecast_contest_supports_any_horizon(horizon, market, fits):
    result = oilkernel.forecast_contest(oilkernel.daily_densities(market, fits, horizon), paths=100, start="2020-07-01")
    assert result.daily["date"].min() == pd.Timestamp("2020-07-01")
    assert result.forecasts["date"].drop_duplicates().diff().dt.days.min() == horizon
    assert result.standings["median_score"].max() - result.standings["median_score"].min() < 0.7


def test_forecast_contest_rejects_short_samples(densities, market, fits):
    with pytest.raises(ShortSampleError, match="has 3 non-overlapping"):
        oilkernel.forecast_contest(densities, end="2020-04-01", paths=100)
    with pytest.raises(ShortSampleError, match="has 0 non-overlapping"):
        oilkernel.forecast_contest(densities, start="2030-01-01")
    with pytest.raises(ShortSampleError, match="has 0 non-overlapping"):
        oilkernel.forecast_contest(oilkernel.daily_densities(market, fits[:40]), paths=100)


def test_user_models_appear_escaped_in_verdict_tables_and_figures(densities, evaluation):
    special_name = r"_50% $x^2$ & \bad"
    partial_forecasts = make_normal_forecasts(densities, special_name).iloc[::2]
    calibrated = evaluation.daily[evaluation.daily["model"] == "calibrated"].assign(horizon=30, model="better")
    better = calibrated[partial_forecasts.columns].assign(log_score=calibrated["log_score"] + 0.1)
    rivals = pd.concat(
        [partial_forecasts, better, make_normal_forecasts(densities, "c"), make_normal_forecasts(densities, "d")]
    )
    result = oilkernel.forecast_contest(densities, rivals.sample(frac=1, random_state=0), paths=400)

    common, differentials = partial_forecasts.merge(calibrated, on="date"), result.h1.leads.set_index("model")
    assert differentials.loc[special_name, ["days", "lead"]].tolist() == pytest.approx(
        [len(common), (common["log_score_y"] - common["log_score_x"]).mean()]
    )
    assert (differentials.loc["better", "lead"], result.h1.verdict) == (pytest.approx(-0.1), "does not hold")
    assert f"{special_name} is compared on the {len(common)} days" in repr(result)
    pd.testing.assert_frame_equal(result.standings[:4], evaluation.standings)
    assert result.wider["common_days"].iloc[0] == len(common)

    for table in (
        tabulate_score_differentials(result.h1.to_frame(), 30, InferenceOptions()),
        tabulate_extended_evaluation(result.wider, 30, InferenceOptions(), "kde"),
    ):
        latex = render_table(table, "name", True)[1]
        assert r"50\% \$x\textasciicircum{}2\$ \& \textbackslash{}bad" in latex
        assert "days that both models forecast" in latex
    histograms = plot_pit_histograms(result.forecasts)
    assert any(special_name in axes.get_title("left").replace("\n", " ") for axes in histograms.axes)
    assert render_figure(histograms, "pit", True)[0].startswith(b"%PDF")
    figure = oilkernel.plot(result)
    end_points = [axes.lines[0].get_ydata()[-1] for axes in figure.axes]
    assert end_points == pytest.approx(result.h1.leads["lead"].tolist())
    assert len(end_points) == 7
    pyplot.close(figure)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda forecasts: forecasts.assign(model="garch_t"), "'garch_t' is reserved"),
        (lambda forecasts: forecasts.assign(horizon=21), "has horizon 21; expected 30"),
        (lambda forecasts: forecasts[:300], "'normal' has 2 non-overlapping"),
        (lambda forecasts: forecasts.assign(log_score=forecasts["log_score"] - np.log(100)), "percent returns"),
        (lambda forecasts: forecasts.assign(log_score=-forecasts["log_score"]), "change its sign"),
        (lambda forecasts: forecasts.assign(pit=100 * forecasts["pit"]), "probability"),
        (
            lambda forecasts: forecasts.assign(log_score=forecasts["log_score"].mask(forecasts.index == 400, -np.inf)),
            "log_score",
        ),
    ],
)
def test_forecast_contest_rejects_invalid_user_models(corrupt, message, densities):
    with pytest.raises(InputError, match=message):
        oilkernel.forecast_contest(densities, corrupt(make_normal_forecasts(densities)), paths=100)


def test_daily_forecasts_are_equal_with_refitted_calibration(evaluation, densities, market):
    """The workflow passes scores without the physical columns, so it refits the calibration."""
    scores = densities.scores.drop(columns=["log_density_physical", "pit_physical"])
    benchmarks = compute_benchmark_forecasts(scores, market.prices, 30, FAST_OPTIONS, 0)
    options = densities.training_options, densities.options, densities.clip
    daily = compute_daily_forecasts(scores, benchmarks, 30, *options, densities.fits, market.forwards)
    pd.testing.assert_frame_equal(daily, evaluation.daily)
