"""Tests of the quantile regression solver's optimality and numerical robustness."""

from fractions import Fraction
from math import ceil, floor

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from oilkernel import InputError, OilkernelError, bootstrap_quantile_process, quantile_process
from oilkernel.regression.process import WhitenedRegression
from oilkernel.regression.warm_start import WarmStart
from oilkernel.verification.reference.quantile_regression import compute_minimum_pinball_loss, compute_pinball_loss

SAMPLE_KINDS = ["continuous", "discrete", "binary", "repeated", "mostly_exact", "constant", "cauchy"]


def make_sample(kind, row_count, column_count, seed):
    generator = np.random.default_rng(seed)
    X = (
        generator.normal(size=(row_count, column_count))
        if kind in {"continuous", "repeated", "cauchy"}
        else generator.integers(0, 3, (row_count, column_count)) * 1.0
    )
    X[:, 0] = 1
    y = {
        "discrete": generator.integers(0, 4, row_count) * 1.0,
        "binary": (generator.random(row_count) < 0.15) * 1.0,
        "mostly_exact": X.sum(axis=1) + (generator.random(row_count) < 0.1) * generator.normal(size=row_count),
        "constant": np.full(row_count, 3.0),
        "cauchy": generator.standard_cauchy(row_count),
    }.get(kind, X[:, -1] + generator.normal(size=row_count))
    row_indices = (
        generator.integers(0, max(row_count // 6, column_count + 1), row_count)
        if kind == "repeated"
        else np.arange(row_count)
    )
    return X[row_indices], y[row_indices]


def assert_optimal(X, y, coefficients, quantiles):
    for fit, quantile in zip(coefficients, quantiles, strict=True):
        assert compute_pinball_loss(X, y, fit, quantile) == pytest.approx(
            compute_minimum_pinball_loss(X, y, quantile), rel=1e-9, abs=1e-9
        )


def test_quantile_process_matches_r_quantreg_on_engel():
    data = sm.datasets.engel.load_pandas().data
    fit = quantile_process(sm.add_constant(data[["income"]]), data["foodexp"], [0.1, 0.5, 0.9])
    expected = [[110.141574205, 0.40176575930], [81.482247417, 0.56018055121], [67.350872080, 0.68629948037]]
    np.testing.assert_allclose(fit.coef, expected, rtol=1e-9)
    assert list(fit.to_frame()["term"].unique()) == ["const", "income"]


def test_quantile_process_solves_small_examples():
    assert quantile_process(np.ones((5, 1)), [1, 2, 4, 7, 11], [0.7]).coef[0, 0] == pytest.approx(7)
    assert 2 - 1e-12 <= quantile_process(np.ones((4, 1)), [1, 2, 4, 7], [0.5]).coef[0, 0] <= 4 + 1e-12
    np.testing.assert_allclose(quantile_process([[1, 0], [1, 1]], [3, 5], [0.2]).coef, [[3, 2]])


@pytest.mark.slow
@settings(max_examples=150)
@given(st.sampled_from(SAMPLE_KINDS), st.integers(20, 600), st.integers(1, 12), st.integers(0, 2**32))
def test_samples_and_resamples_reach_lp_optimum(kind, row_count, column_count, seed):
    X, y = make_sample(kind, row_count, column_count, seed)
    assume(np.linalg.matrix_rank(X) == column_count)
    quantiles = [0.5, 0.01, 0.25, 0.95]
    boot = bootstrap_quantile_process(X, y, quantiles, replications=20, block=min(5, row_count // 8), seed=seed)
    assert_optimal(X, y, boot.coef, quantiles)
    np.testing.assert_array_equal(
        boot.singular, [np.linalg.matrix_rank(X[boot.rows(b)]) < column_count for b in range(20)]
    )
    for b in np.flatnonzero(~boot.singular)[:1]:
        assert_optimal(X[boot.rows(b)], y[boot.rows(b)], boot.draws[b], quantiles)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["continuous", "discrete"])
def test_resample_is_optimal_at_paper_sample_size(kind):
    X, y = make_sample(kind, 3150, 15, 1)
    boot = bootstrap_quantile_process(X, y, [0.05, 0.5, 0.9], replications=50)
    assert_optimal(X[boot.rows(49)], y[boot.rows(49)], boot.draws[49], [0.05, 0.5, 0.9])


def assert_kkt_conditions(X, y, coefficients, quantiles):
    """Assert optimality directly, for problems without ties that are too large or ill-scaled for the LP solver."""
    X, unique_indices, counts = np.unique(X, axis=0, return_index=True, return_counts=True)
    for fit, quantile in zip(coefficients, quantiles, strict=True):
        residual = y[unique_indices] - X @ fit
        basis, nonbasis = np.split(np.argsort(np.abs(residual) / (np.abs(X) @ np.abs(fit))), [X.shape[1]])
        gradient = (counts * (quantile - (residual < 0)))[nonbasis] @ X[nonbasis]
        multipliers = np.linalg.solve(X[basis].T, -gradient) / counts[basis]
        assert (multipliers > quantile - 1 - 1e-7).all()
        assert (multipliers < quantile + 1e-7).all()


@pytest.mark.slow
@pytest.mark.parametrize(("row_count", "column_count", "leverage"), [(30_000, 3, 1), (700, 40, 1), (1000, 6, 1e6)])
def test_long_wide_and_high_leverage_designs_meet_kkt_conditions(row_count, column_count, leverage):
    X, y = make_sample("cauchy", row_count, column_count, 0)
    y *= 1 + np.abs(X[:, 1])
    X[0, -1] *= leverage
    quantiles = [0.002, 0.3, 0.35, 0.9]
    boot = bootstrap_quantile_process(X, y, quantiles, replications=4)
    assert_kkt_conditions(X, y, boot.coef, quantiles)
    for b in range(4):
        assert_kkt_conditions(X[boot.rows(b)], y[boot.rows(b)], boot.draws[b], quantiles)


@pytest.mark.parametrize(("row_count", "column_count"), [(1500, 2), (1500, 7), (900, 17)])
def test_every_resample_meets_kkt_conditions(row_count, column_count):
    """Heavy tails and clustered errors move many optima beyond the band of rows that the solver searches."""
    generator = np.random.default_rng(0)
    X = generator.standard_t(3, (row_count, column_count))
    X[:, 0] = 1
    y = generator.standard_t(3, row_count) + 2 * np.repeat(generator.normal(size=row_count // 25), 25) * X[:, 1]
    quantiles = [0.05, 0.5, 0.55]
    boot = bootstrap_quantile_process(X, y, quantiles, replications=40)
    for b in range(40):
        rows, counts = np.unique(boot.rows(b), return_counts=True)
        assert_kkt_conditions(X[rows] * counts[:, None], y[rows] * counts, boot.draws[b], quantiles)


@pytest.mark.parametrize("error_scale", [0.1, 100, 1e30])
def test_optimum_does_not_depend_on_warm_start(error_scale):
    X, y = make_sample("continuous", 1200, 5, 0)
    regression, generator = WhitenedRegression(X, y, [0.1, 0.5, 0.7]), np.random.default_rng(1)
    solver, block_starts = regression.create_solver(), generator.integers(0, 1200, (10, 48))
    expected, _ = regression.fit_pilot_resamples(solver, block_starts, 25)
    warm_start = WarmStart(
        generator.integers(0, 4, 1200), error_scale * generator.normal(size=(3, 5)), np.ones(3), np.full(3, -0.01)
    )
    np.testing.assert_allclose(regression.fit_resamples(solver, block_starts, 25, warm_start), expected, atol=1e-11)


@pytest.mark.parametrize("seed", range(3))
def test_solver_resolves_differences_below_float32_precision(seed):
    """The quantile lies among values that differ in the ninth digit, in a sample with unit scale."""
    generator = np.random.default_rng(seed)
    y = np.concatenate([generator.normal(size=800), 5 + 1e-8 * generator.normal(size=201)])
    boot = bootstrap_quantile_process(np.ones((1001, 1)), y, [0.9], replications=30, block=1)
    expected = [np.sort(y[boot.rows(b)])[900] for b in range(30)]
    np.testing.assert_allclose(boot.draws[:, 0, 0], expected, rtol=0, atol=2e-10)


def test_solver_verifies_rows_within_fixed_point_error_of_the_hyperplane():
    """700 rows are within about 1e-4 of a distant hyperplane: below the fixed-point error, above the jitter."""
    X, y = make_sample("continuous", 1600, 4, 0)
    y[:700] = 20 + X[:700, 1] + 1e-4 * y[:700]
    boot = bootstrap_quantile_process(X, y, [0.7, 0.9], replications=10, block=1)
    for b in range(10):
        assert_kkt_conditions(X[boot.rows(b)], y[boot.rows(b)], boot.draws[b], [0.7, 0.9])


def test_solver_handles_near_duplicate_rows_with_tied_responses():
    X, y = make_sample("discrete", 1500, 2, 7)
    X[:, 1] += 1e-8 * np.random.default_rng(0).normal(size=1500)
    boot = bootstrap_quantile_process(X, y, [0.01, 0.25, 0.5], replications=100, block=5)
    assert_optimal(X[boot.rows(99)], y[boot.rows(99)], boot.draws[99], [0.01, 0.25, 0.5])


@pytest.mark.parametrize("perturbation", [3e-10, 1e-8])
@pytest.mark.parametrize("column_count", [2, 4])
def test_perturbing_a_discrete_design_preserves_the_minimum_loss(column_count, perturbation):
    """The loss has nearly flat edges that end among nearly equal rows, and a basis of those amplifies the jitter."""
    generator, quantiles = np.random.default_rng(0), np.array([0.25, 0.5, 0.75])
    X = np.column_stack([np.ones(60), generator.integers(0, 3, (60, column_count - 1))])
    y = generator.integers(0, 10, 60)
    perturbed_X = X + perturbation * generator.normal(size=X.shape) * (np.arange(column_count) > 0)
    expected, actual = (bootstrap_quantile_process(design, y, quantiles, 3000, block=1) for design in (X, perturbed_X))
    rows = actual.blocks.draw_block_starts(0, 3000)
    residuals = y[rows][:, None] - np.array([expected.draws, actual.draws]) @ perturbed_X[rows].mT
    expected_loss, actual_loss = (residuals * (quantiles[:, None] - (residuals < 0))).mean(axis=-1)
    assert (actual_loss < expected_loss + 1e-9).all()


@pytest.mark.parametrize("seed", [390, 972, 1038, 1351, 1416, 3248])
def test_solver_does_not_cycle_among_nearly_equal_rows(seed):
    """These seeds give designs on which the simplex cycles with a float32 line search or an inaccurate inverse."""
    generator = np.random.default_rng(seed)
    row_count, column_count = 4 * int(np.exp(generator.uniform(1.4, 5))), int(generator.integers(2, 6))
    perturbation = 10 ** generator.uniform(-13, -6)
    X = generator.integers(0, generator.integers(2, 4), (row_count, column_count)) * 1.0
    y = generator.integers(0, generator.integers(2, 12), row_count) * 1.0
    X[:, 0] = 1
    X[:, 1:] += perturbation * generator.normal(size=(row_count, column_count - 1))
    boot = bootstrap_quantile_process(X, y, [0.1, 0.25, 0.5, 0.75], 40, block=1, seed=seed)
    assert np.isfinite(boot.draws).all()


@pytest.mark.parametrize("scale", [1e-150, 1e-9, 1e12, 1e150])
def test_coefficients_are_scale_equivariant(scale):
    X, y = make_sample("continuous", 300, 4, 0)
    column_scales = np.array([1, 1e-8, 1, 1e9])
    scaled = quantile_process(X * column_scales, y * scale, [0.1, 0.6]).coef * column_scales / scale
    np.testing.assert_allclose(scaled, quantile_process(X, y, [0.1, 0.6]).coef, rtol=1e-9)


def test_slopes_are_invariant_to_outlier_and_offset():
    X, y = make_sample("continuous", 300, 4, 0)
    y[0] = 100
    expected = quantile_process(X, y, [0.3, 0.8]).coef
    np.testing.assert_allclose(quantile_process(X, np.append(1e18, y[1:]), [0.3, 0.8]).coef, expected, atol=1e-9)
    np.testing.assert_allclose(quantile_process(X, y + 1e9, [0.3, 0.8]).coef[:, 1:], expected[:, 1:], atol=1e-5)


def test_quantile_process_handles_outliers_of_mixed_magnitude():
    y = np.append(np.arange(47.0), [1e18, 1e30, 1e80])
    fit = quantile_process(np.ones((50, 1)), y, [0.49, 0.95, 0.97, 0.99])
    np.testing.assert_allclose(fit.coef[:, 0], [24, 1e18, 1e30, 1e80])


def test_one_column_draws_with_extreme_outliers_are_exact_quantiles():
    """Where n * quantile is an integer, both adjacent order statistics are optimal, however far apart they are."""
    y = np.append(np.random.default_rng(0).standard_t(3, 96), [-1e9, 1e12, 1e25, 1e40])
    quantiles = [Fraction(1, 100), Fraction(1, 2), Fraction(195, 200), Fraction(99, 100)]
    boot = bootstrap_quantile_process(np.ones((100, 1)), y, np.array(quantiles, dtype=float), 60, block=3)
    for b in range(60):
        sorted_y = np.sort(y[boot.rows(b)])
        for fit, quantile in zip(boot.draws[b, :, 0], quantiles, strict=True):
            optima = sorted_y[[ceil(100 * quantile) - 1, floor(100 * quantile)]]
            assert np.isclose(fit, optima, rtol=1e-12, atol=1e-12).any()


def test_outlier_that_overflows_the_solver_raises_error():
    with pytest.raises(OilkernelError, match="y has an outlier"):
        quantile_process(np.ones((50, 1)), np.append(np.arange(49.0), 1e200), [0.99])


def test_most_extreme_quantiles_equal_those_below_one_over_row_count():
    """With a constant in X, no row is below the fit at any quantile under 1 / n, so all have the same optimum."""
    X, y = make_sample("continuous", 800, 6, 0)
    extreme, moderate = (bootstrap_quantile_process(X, y, [tail, 1 - tail], 30) for tail in (1e-6, 1e-3))
    np.testing.assert_allclose(extreme.draws, moderate.draws, atol=1e-9)


@pytest.mark.parametrize("leverage", [1e5, 1e9, 1e14])
def test_resamples_that_omit_an_extreme_regressor_value_are_fitted(leverage):
    X, y = make_sample("continuous", 200, 3, 0)
    X[0, -1] = leverage
    boot = bootstrap_quantile_process(X, y, [0.7, 0.3], replications=30, block=5)
    assert not boot.singular.any()
    omitting_replications = [b for b in range(30) if 0 not in boot.rows(b)]
    for b in omitting_replications[0], omitting_replications[-1]:
        assert_optimal(X[boot.rows(b)], y[boot.rows(b)], boot.draws[b], [0.7, 0.3])


def test_draws_depend_only_on_seed_and_replication_index():
    X, y = make_sample("continuous", 2000, 8, 0)
    quantiles = np.arange(1, 20) / 20
    serial, threaded = (
        bootstrap_quantile_process(X, y, quantiles, count, threads=threads) for count, threads in [(150, 1), (400, 2)]
    )
    np.testing.assert_array_equal(serial.draws, threaded.draws[:150])
    assert not np.array_equal(serial.rows(0), bootstrap_quantile_process(X, y, [0.5], 2, seed=1).rows(0))


def test_standard_errors_match_asymptotic_theory():
    X, y = make_sample("continuous", 4000, 3, 0)
    se = bootstrap_quantile_process(X, y, [0.5], replications=400).se
    np.testing.assert_allclose(se, np.sqrt(np.pi / 2 / 4000), rtol=0.25)


def test_singular_resamples_are_counted_and_nan():
    generator = np.random.default_rng(0)
    X = np.column_stack([np.ones(100), np.where(np.arange(100) == 40, -0.02, 0)])
    boot = bootstrap_quantile_process(X, generator.normal(size=100), [0.5], replications=1000, block=10)
    assert boot.singular.mean() == pytest.approx(0.9**10, abs=0.05)
    assert np.isnan(boot.draws[boot.singular]).all()
    assert np.isfinite(boot.se).all()
    assert f"({boot.singular.sum()} singular)" in repr(boot)


@pytest.mark.parametrize(
    ("X", "y", "quantiles", "message"),
    [
        (np.ones((9, 1)), np.arange(9), [0], "between 0 and 1"),
        (np.ones((9, 1)), np.arange(9), [1], "between 0 and 1"),
        (np.ones((9, 1)), np.arange(9), [0.5, 1e-14], "at least 1e-06 from 0 and 1"),
        (np.ones((9, 1)), np.arange(9), [1 - 1e-14], "at least 1e-06 from 0 and 1"),
        (pd.DataFrame({"a": np.ones(9), "b": 2.0}), np.arange(9), [0.5], "b is zero or a combination"),
        (np.ones((9, 1)), np.arange(8), [0.5], r"\(9, 1\) and \(8,\)"),
        (np.ones((9, 1)), [np.nan] * 9, [0.5], "y must be finite"),
        (pd.DataFrame({"a": [1, 1]}), pd.Series([1, 2], [1, 0]), [0.5], "different indexes"),
    ],
)
def test_quantile_process_rejects_invalid_input(X, y, quantiles, message):
    with pytest.raises(InputError, match=message):
        quantile_process(X, y, quantiles)
