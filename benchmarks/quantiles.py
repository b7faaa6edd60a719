"""Benchmarks of quantile regression and its bootstrap against R quantreg, conquer, pyqreg2 and a score bootstrap."""

import resource
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from statsmodels.regression.quantile_regression import hall_sheather
lazy import pyqreg

import oilkernel
from benchmarks.timing import Comparison, measure_min_time
from oilkernel.core.validation import FloatArray, IntArray
from oilkernel.regression.bootstrap import QuantileBootstrap
from oilkernel.regression.design import QUANTILES, build_design, build_equation
from oilkernel.regression.options import RegressionOptions
from oilkernel.simulation.market import simulate_market
from oilkernel.simulation.options import SimulationOptions

SIZES = [(200, 2), (200, 15), (3150, 2), (3150, 15), (3150, 50), (100_000, 15)]
MAX_EXCESS_LOSS = 1e-5  # peer loss / oilkernel loss - 1; interior-point methods stop just before the optimum
REPLICATIONS, R_TIMEOUT_SECONDS = 1000, 6
SUBSAMPLE_FRACTIONS = (1, 0.8, 0.7, 0.6, 0.5)  # pfnb's m0, as fractions of its default, which is not the fastest
PXY_BAND_FACTOR, PWXY_BAND_FACTOR = 3.5, 3  # rows kept by the preprocessing, over sqrt(n p): near the fastest


class Resamples(NamedTuple):
    """Resamples of a regression, and their exact fits."""

    X: FloatArray
    y: FloatArray
    row_indices: IntArray
    """Shape (resample, row)."""
    coefficients: FloatArray
    """Shape (resample, quantile, column)."""
    full_sample_coefficients: FloatArray

    def select_first(self, count: int) -> Resamples:
        """Return the first `count` resamples."""
        return self._replace(row_indices=self.row_indices[:count], coefficients=self.coefficients[:count])

    def compute_weights(self) -> IntArray:
        """Return each row's multiplicity, with shape (resample, 1, row)."""
        return np.array([[np.bincount(rows, minlength=len(self.y))] for rows in self.row_indices])


class PeerResult(NamedTuple):
    """A peer's seconds per fit, and its losses relative to oilkernel's, minus 1. Both are NaN if it did not finish."""

    seconds: float
    excess_loss: FloatArray
    setting: str = ""
    """The value of a tuned parameter, which is appended to the peer's name."""

    @property
    def is_accurate(self) -> bool:
        """Whether the peer finished, and each excess loss is at most MAX_EXCESS_LOSS."""
        return bool(self.excess_loss.max() <= MAX_EXCESS_LOSS)


def simulate_regression(row_count: int, column_count: int, seed: int = 0) -> tuple[FloatArray, FloatArray]:
    """Simulate correlated heavy-tailed regressors, and errors whose scale clusters in time and grows with X[:, 1]."""
    rng = np.random.default_rng(seed)
    X = rng.standard_t(6, (row_count, column_count)) + rng.standard_normal((row_count, 1))
    X[:, 0] = 1
    cluster_scale = np.exp(0.5 * np.repeat(rng.standard_normal(row_count // 20 + 1), 20)[:row_count])
    return X, X @ rng.standard_normal(column_count) + rng.standard_t(4, row_count) * cluster_scale * (
        1 + 0.3 * np.abs(X[:, 1])
    )


@cache
def has_r_package(name: str) -> bool:
    """Return whether R and its package `name` are installed, printing a notice if not."""
    command = ["Rscript", "-e", f"find.package('{name}')"]
    is_installed = shutil.which("Rscript") and not subprocess.run(command, capture_output=True, check=False).returncode
    if not is_installed:
        print(f"R's {name} is missing, so it is skipped. Install r-{name} (conda-forge) or r-cran-{name} (Debian).")
    return bool(is_installed)


@cache
def has_pyqreg() -> bool:
    """Return whether pyqreg2 is installed, printing a notice if not."""
    if not (specification := find_spec("pyqreg")):
        print("pyqreg2 is missing, so it is skipped. Install benchmarks/requirements.txt.")
    return bool(specification)


def run_r_script(method: str, tuning: float, resamples: Resamples) -> FloatArray | None:
    """Return the output of quantreg.R, or None if it fails. It has a CPU timeout because pfnb may not terminate."""
    X, y, row_indices, _, full_sample_coefficients = resamples
    with tempfile.TemporaryDirectory() as directory:
        np.concatenate([y, X.T, row_indices, full_sample_coefficients], axis=None).tofile(Path(directory, "data"))
        script = Path(__file__).with_name("quantreg.R")
        command = ["Rscript", script, directory, method, *map(str, (tuning, *X.shape, len(row_indices)))]
        set_cpu_limit = partial(resource.setrlimit, resource.RLIMIT_CPU, (R_TIMEOUT_SECONDS, R_TIMEOUT_SECONDS))
        if subprocess.run(command, preexec_fn=set_cpu_limit, check=False).returncode:
            return None
        return np.fromfile(Path(directory, "fits"))


def compute_excess_loss(
    resamples: Resamples, weights: FloatArray | IntArray, peer_coefficients: FloatArray, own_coefficients: FloatArray
) -> FloatArray:
    """Return the peer's weighted check loss divided by oilkernel's, minus 1, for each fit."""
    residuals = resamples.y - np.array([peer_coefficients, own_coefficients]) @ resamples.X.T
    peer_loss, own_loss = (weights * residuals * (QUANTILES[:, None] - (residuals < 0))).sum(axis=-1)
    return peer_loss / own_loss - 1


def run_quantreg(method: str, tuning: float, resample_count: int, resamples: Resamples) -> PeerResult:
    """Fit the first `resample_count` resamples with one of quantreg's methods.

    pwxy accepts no resamples, but draws exponential weights, so its loss is compared on those.
    """
    resamples = resamples.select_first(resample_count)
    if (output := run_r_script(method, tuning, resamples)) is None:
        return PeerResult(np.nan, np.array([np.nan]))
    X, y, _, own_coefficients, _ = resamples
    if method == "pwxy":
        fits, weights = (part.reshape(len(QUANTILES), -1) for part in np.split(output[1:], [own_coefficients[0].size]))
        own_coefficients = np.concatenate(
            [
                oilkernel.quantile_process(X * weight[:, None], y * weight, [level]).coef
                for weight, level in zip(weights, QUANTILES, strict=True)
            ]
        )
    else:
        fits, weights = output[1:].reshape(own_coefficients.shape), resamples.compute_weights()
    return PeerResult(output[0], compute_excess_loss(resamples, weights, fits, own_coefficients))


def run_tuned_pfnb(resamples: Resamples) -> PeerResult:
    """Return pfnb's fastest accurate result among SUBSAMPLE_FRACTIONS, or the first result if none is accurate."""
    results = [
        run_quantreg("pfnb", fraction, 10, resamples)._replace(setting=f", {fraction:.0%} m0")
        for fraction in SUBSAMPLE_FRACTIONS
    ]
    return min(results, key=lambda result: result.seconds if result.is_accurate else np.inf)


def fit_pyqreg(X: FloatArray, y: FloatArray, quantile: float) -> FloatArray:
    """Fit one quantile with pyqreg2, using its preprocessing for 100,000 rows or more."""
    model = pyqreg.QuantReg(y, X)
    return model.fit_preproc_ipm(quantile, np.random.default_rng(0)) if len(y) >= 100_000 else model.fit_ipm(quantile)


def run_pyqreg(resamples: Resamples) -> PeerResult:
    """Fit the first resample's distinct rows times their multiplicities. Large problems get only three quantiles."""
    resamples = resamples.select_first(1)
    weights = resamples.compute_weights()
    counts = weights.ravel()
    X, y = (resamples.X * counts[:, None])[counts > 0], (resamples.y * counts)[counts > 0]
    quantile_indices = [2, 7, 13] if X.size > 1e6 else range(len(QUANTILES))
    fits = np.full(resamples.coefficients.shape, np.nan)
    with warnings.catch_warnings(action="ignore"):
        seconds, fits[0, quantile_indices] = measure_min_time(
            lambda: [fit_pyqreg(X, y, QUANTILES[q]) for q in quantile_indices], 0.1
        )
    excess_loss = compute_excess_loss(resamples, weights, fits, resamples.coefficients)
    return PeerResult(seconds / len(quantile_indices), excess_loss[:, quantile_indices])


def get_exact_peers(row_count: int, *, is_bootstrap: bool) -> dict[str, Callable[[Resamples], PeerResult]]:
    """Return the installed exact peers that suit `row_count`, by name.

    quantreg's simplex, br, is much slower than the others on large samples; its xy and wxy bootstraps call br. On small
    samples pfnb, which starts from a subsample, raises an error or does not terminate.
    """
    peers = {"pyqreg2": run_pyqreg} if has_pyqreg() else {}
    if not has_r_package("quantreg"):
        return peers
    if row_count >= 1000:
        peers["R quantreg pfnb"] = run_tuned_pfnb
    if is_bootstrap:
        peers["R quantreg pxy"] = partial(run_quantreg, "pxy", PXY_BAND_FACTOR, 10)
        peers["R quantreg pwxy"] = partial(run_quantreg, "pwxy", PWXY_BAND_FACTOR, 10)
    if row_count <= 10_000:
        peers["R quantreg br"] = partial(run_quantreg, "br", 1, 2)
    return peers


def compare_losses(workload: str, peer: str, seconds: float, result: PeerResult, fit_count: int = 1) -> Comparison:
    """Compare the times of `fit_count` fits. The peer's counts only if its result is accurate."""
    peer += result.setting
    if np.isnan(result.seconds):
        return Comparison(workload, peer, seconds, None, "the peer did not finish")
    accuracy = f"relative excess loss of the peer: {result.excess_loss.min():.0e} to {result.excess_loss.max():.0e}"
    return Comparison(workload, peer, seconds, result.seconds * fit_count if result.is_accurate else None, accuracy)


def run_score_bootstrap(X: FloatArray, y: FloatArray, exact: QuantileBootstrap) -> FloatArray:
    """Return the one-step approximation of `exact.draws`: the fit plus the inverse Hessian times the resampled scores.

    The Hessian is Powell's kernel estimate, with Hall and Sheather's bandwidth. Summing by blocks is faster than
    multiplying by the resamples' weights.
    """
    residuals = y - exact.coef @ X.T
    bandwidths = map(np.quantile, np.abs(residuals), 2 * hall_sheather(len(y), QUANTILES), strict=True)
    scores = QUANTILES[:, None] - (residuals < 0)
    influence = np.empty((len(y), *exact.coef.shape))
    for q, bandwidth in enumerate(bandwidths):
        nearby_rows = X[np.abs(residuals[q]) <= bandwidth]
        influence[:, q] = (scores[q, :, None] * X) @ np.linalg.inv(nearby_rows.T @ nearby_rows / (2 * bandwidth))
    sums = exact.blocks.compute_resample_sums(influence.reshape(len(y), -1), len(exact.draws))
    return exact.coef - influence.sum(axis=0) + sums.reshape(exact.draws.shape)


def format_draw_error(draws: FloatArray, exact: QuantileBootstrap) -> str:
    """Describe the root-mean-square difference between `draws` and the first exact draws, in standard errors."""
    error = np.sqrt(np.mean(((draws - exact.draws[: len(draws)]) / exact.se) ** 2))
    return f"approximate: the peer's draws are off by {error:.2f} standard errors"


def compare_bootstrap(X: FloatArray, y: FloatArray, design_name: str) -> Iterator[Comparison]:
    """Compare the time per fit, retiming oilkernel after each peer. Its time includes resampling and the full fit."""
    run_bootstrap = partial(oilkernel.bootstrap_quantile_process, X, y, QUANTILES, REPLICATIONS)
    exact, fit_count = run_bootstrap(), REPLICATIONS * len(QUANTILES)
    resamples = Resamples(X, y, np.array([exact.rows(index) for index in range(20)]), exact.draws[:20], exact.coef)

    def measure_own_time() -> float:
        return measure_min_time(run_bootstrap, 0.3)[0] / fit_count

    for name, peer in get_exact_peers(len(y), is_bootstrap=True).items():
        result = peer(resamples)
        yield compare_losses(f"Bootstrap fit, {design_name}", name, measure_own_time(), result)

    workload = f"Approximate fit, {design_name}"
    if has_r_package("conquer") and (output := run_r_script("conquer", 1, resamples)) is not None:
        accuracy = format_draw_error(output[1:].reshape(1, *exact.coef.shape), exact)
        yield Comparison(workload, "R conquer", measure_own_time(), output[0], accuracy)
    seconds, draws = measure_min_time(partial(run_score_bootstrap, X, y, exact), 0.2)
    se_ratios = draws.std(axis=0, ddof=1) / exact.se
    accuracy = f"{format_draw_error(draws, exact)}; se ratios {se_ratios.min():.2f} to {se_ratios.max():.2f}"
    yield Comparison(workload, "NumPy one-step score bootstrap", measure_own_time(), seconds / fit_count, accuracy)


def build_paper_regression() -> tuple[FloatArray, FloatArray]:
    """Return X and y of the volatility equation on the default simulated market."""
    market = oilkernel.load_market(*simulate_market(SimulationOptions())[:3])
    moments = oilkernel.daily_densities(market, oilkernel.calibrate(market)).moments
    X, y = build_equation(build_design(moments, market.prices, RegressionOptions())[0], "vol")
    return X.to_numpy(), y.to_numpy()


def benchmark_bootstrap() -> Iterator[Comparison]:
    """Time the bootstrap on a simulated regression and on the paper's."""
    yield from compare_bootstrap(*simulate_regression(3150, 15), "3,150 x 15")
    yield from compare_bootstrap(*build_paper_regression(), "the paper's regression")


def benchmark_quantile_process() -> Iterator[Comparison]:
    """Compare with the fastest peer that attains the same loss, at each of SIZES."""
    for row_count, column_count in SIZES:
        X, y = simulate_regression(row_count, column_count)
        seconds, fit = measure_min_time(partial(oilkernel.quantile_process, X, y, QUANTILES), 0.1)
        sample = Resamples(X, y, np.arange(row_count)[None], fit.coef[None], fit.coef)
        workload = f"19 quantiles, {row_count:,} x {column_count}"
        yield min(
            (
                compare_losses(workload, name, seconds, peer(sample), len(QUANTILES))
                for name, peer in get_exact_peers(row_count, is_bootstrap=False).items()
            ),
            key=lambda comparison: comparison.peer_seconds or np.inf,
            default=Comparison(workload, "", seconds, None, "no peer is installed"),
        )
