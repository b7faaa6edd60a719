"""Exact linear quantile regression at several quantiles."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from oilkernel._ext import quantile
from oilkernel.core.errors import InputError, OilkernelError
from oilkernel.core.result import Result
from oilkernel.core.validation import FloatArray, IntArray, check_finite_array, check_indexes_aligned
from oilkernel.regression.warm_start import WarmStart

JITTER_AMPLITUDE = 1e-11
MIN_RELATIVE_PIVOT = 1e-10
MIN_TAIL_PROBABILITY = 1e-6  # the loss's slopes shrink with it, and must stay far above the solver's tolerance


@dataclass(frozen=True, repr=False, eq=False)
class QuantileProcess(Result):
    """Quantile regression coefficients at several quantile levels."""

    quantiles: FloatArray
    names: list[str]
    """The column names of X if it is a data frame; otherwise x0, x1 and so on."""
    coef: FloatArray
    """Shape (quantile, column)."""

    @property
    def title(self) -> str:
        return "Quantile regression"

    def to_frame(self) -> pd.DataFrame:
        """Return one row for each term and quantile."""
        terms, quantiles = np.repeat(self.names, len(self.quantiles)), np.tile(self.quantiles, len(self.names))
        return pd.DataFrame({"term": terms, "quantile": quantiles, "coef": self.coef.T.ravel()})

    def _build_summary(self) -> pd.DataFrame:
        return pd.DataFrame(self.coef, pd.Index(self.quantiles, name="quantile"), self.names)


class WhitenedRegression:
    """A regression normalized for the solver: X'X is near n I, and y is the median fit's residual with unit scale.

    This makes the solver's tolerances independent of the units of X and y.
    """

    def __init__(self, X: ArrayLike, y: ArrayLike, quantiles: ArrayLike) -> None:
        names = list(map(str, getattr(X, "columns", [])))
        X, y, self.quantiles = _validate_arguments(X, y, quantiles)
        self._X, self._y = X, y
        self.row_count, self.column_count = X.shape
        self.names = names or [f"x{column}" for column in range(self.column_count)]
        self._levels, self._level_indices = np.unique(self.quantiles, return_inverse=True)
        self._whitening_matrix = _compute_whitening_matrix(X, self.names)
        self._design = whitened = np.matmul(X, self._whitening_matrix, order="C")
        self._step_scale = np.ones(self.column_count)
        self._row_norms = np.sqrt(np.einsum("ij,ij->i", whitened, whitened))
        self._median_abs_y = float(np.median(np.abs(y[y != 0]))) if y.any() else 0.0
        self._jitter = np.random.default_rng(0).uniform(-JITTER_AMPLITUDE, JITTER_AMPLITUDE, self.row_count)

        solver = self.create_solver()
        self._recentre_response(X, y, self._whitening_matrix @ (whitened.T @ (y / self.row_count)))
        for _ in range(30):  # an outlier inflates the scale of OLS residuals; iterated median fits remove its effect
            previous_scale = self._scale
            median = self._fit_sample(solver, np.array([0.5]), np.zeros((1, self.column_count)))[0]
            self._recentre_response(X, y, self._to_original_units(median))
            if self._scale > 0.01 * previous_scale:
                break
        initial_coefficients = np.outer(np.quantile(self._response, self._levels), whitened.mean(axis=0))
        solution = self._fit_sample(solver, self._levels, initial_coefficients)

        preconditioner, self._step_scale = _compute_preconditioner(whitened, self._response)
        self._design, self._whitening_matrix = whitened @ preconditioner, self._whitening_matrix @ preconditioner
        self._solution = solution @ np.linalg.inv(preconditioner).T

    @property
    def coef(self) -> FloatArray:
        """The full-sample coefficients (quantile, column), in the original units."""
        return self._to_original_units(self._solution[self._level_indices])

    @property
    def rounding_error(self) -> FloatArray:
        """For each column, a bound on its coefficients' rounding error."""
        return np.asarray(
            (1e-11 * self._scale + 1e-14 * self._median_abs_y) * np.abs(self._whitening_matrix).sum(axis=1)
        )

    def create_solver(self) -> quantile.QuantileSolver:
        """Create a solver for the whitened design. Each thread needs its own."""
        return quantile.QuantileSolver(self._design, self._step_scale)

    def fit_pilot_resamples(
        self, solver: quantile.QuantileSolver, block_starts: IntArray, block_length: int
    ) -> tuple[FloatArray, WarmStart]:
        """Fit as `fit_resamples` does, starting from the full-sample fit. Also return a warm start for the others."""
        warm_start = WarmStart.from_coefficients(self._design, self._jittered_response, self._solution)
        solutions, scores = self._run_solver(solver, block_starts, block_length, self._levels, warm_start)
        return self._to_original_units(solutions[:, self._level_indices]), warm_start.fit_to_pilot(solutions, scores)

    def fit_resamples(
        self, solver: quantile.QuantileSolver, block_starts: IntArray, block_length: int, warm_start: WarmStart
    ) -> FloatArray:
        """Return coefficients (resample, quantile, column); NaN where the whitened design is nearly singular."""
        solutions, _ = self._run_solver(solver, block_starts, block_length, self._levels, warm_start)
        return self._to_original_units(solutions[:, self._level_indices])

    def refit_rows(self, row_indices: IntArray) -> FloatArray | None:
        """Return the coefficients (quantile, column) of the rows `row_indices`, or None if their design is singular.

        The rows get their own whitening. In the sample's, they look singular if they omit a row of extreme leverage.
        """
        X = self._X.take(row_indices, axis=0)
        if not X.any(axis=0).all():  # the usual cause, a rare dummy, needs no factorization
            return None
        try:
            return WhitenedRegression(X, self._y[row_indices], self.quantiles).coef
        except InputError:
            return None

    def _fit_sample(
        self, solver: quantile.QuantileSolver, levels: FloatArray, initial_coefficients: FloatArray
    ) -> FloatArray:
        warm_start = WarmStart.from_coefficients(self._design, self._jittered_response, initial_coefficients)
        solutions, _ = self._run_solver(solver, np.zeros((1, 1), dtype=np.intp), self.row_count, levels, warm_start)
        return np.asarray(solutions[0])

    def _run_solver(
        self,
        solver: quantile.QuantileSolver,
        block_starts: IntArray,
        block_length: int,
        levels: FloatArray,
        warm_start: WarmStart,
    ) -> tuple[FloatArray, FloatArray]:
        """Return the solutions and the scores (resample, quantile, column), in whitened units."""
        solutions, scores = np.empty((2, len(block_starts), len(levels), self.column_count))
        is_optimal = solver.fit(
            response=self._response,
            jittered_response=self._jittered_response,
            block_starts=block_starts,
            block_length=block_length,
            quantiles=levels,
            ranks=warm_start.ranks,
            intercept=warm_start.intercept,
            persistence=warm_start.persistence,
            score_gain=warm_start.score_gain,
            coefficients=solutions,
            scores=scores,
        )
        if not is_optimal:
            raise OilkernelError(
                "a quantile fit did not converge: the columns of X are nearly collinear, or y has an outlier about "
                "1e150 times the typical residual or more"
            )
        return solutions, scores

    def _to_original_units(self, solution: FloatArray) -> FloatArray:
        return np.asarray(self._centre + self._scale * (solution @ self._whitening_matrix.T))

    def _recentre_response(self, X: FloatArray, y: FloatArray, centre: FloatArray) -> None:
        residual = y - X @ centre
        magnitude = np.abs(residual)
        fitted_scale = np.abs(y - residual).mean() + self._median_abs_y  # a zero fit still has the rounding error of y
        nonzero_residuals = magnitude[magnitude > 1e-13 * (np.abs(y) + self._row_norms * fitted_scale)]
        self._centre = centre
        self._scale = float(np.median(nonzero_residuals) if nonzero_residuals.size else magnitude.max() or 1)
        self._response = residual / self._scale
        self._jittered_response = self._response + self._jitter * (1 + np.abs(self._response))


def quantile_process(X: ArrayLike, y: ArrayLike, quantiles: ArrayLike) -> QuantileProcess:
    """Minimize the check loss of y on X at each quantile.

    Each fit is an optimal vertex of the linear program. If several vertices are optimal, one of them is returned.
    Ties are broken by perturbing y by 1e-11 of the residuals. If rows of X are so nearly equal that removing the
    perturbation would raise the loss, the fit is the optimum for the perturbed y.

    Parameters
    ----------
    X : (rows, columns)
        The regressors, including the constant. A data frame's column names are kept.
    y : (rows,)
        The response.
    quantiles : numbers strictly between 0 and 1
        The quantile levels, at least 1e-6 from both ends.

    Returns
    -------
    QuantileProcess
        `coef` is (quantile, column), in units of y per unit of the column.

    References
    ----------
    Koenker and Bassett (1978), "Regression quantiles", Econometrica 46, 33-50.

    Examples
    --------
    Median regression is robust to an outlier.

    >>> import oilkernel
    >>> X = [[1, 0], [1, 1], [1, 2], [1, 3], [1, 4]]
    >>> oilkernel.quantile_process(X, [1, 3, 50, 7, 9], [0.5]).coef.round(6).tolist()
    [[1.0, 2.0]]
    """
    regression = WhitenedRegression(X, y, quantiles)
    return QuantileProcess(regression.quantiles, regression.names, regression.coef)


def _validate_arguments(X: ArrayLike, y: ArrayLike, quantiles: ArrayLike) -> tuple[FloatArray, FloatArray, FloatArray]:
    check_indexes_aligned(X, y, "X and y")
    X, y = check_finite_array(X, "X"), check_finite_array(y, "y")
    levels = np.atleast_1d(check_finite_array(quantiles, "quantiles"))
    if X.ndim != 2 or y.shape != X.shape[:1]:
        raise InputError(f"X must be (rows, columns) and y (rows,), not {X.shape} and {y.shape}")
    if not 0 < X.shape[1] <= X.shape[0]:
        raise InputError(f"X must have a column and at least as many rows as columns, not shape {X.shape}")
    if levels.ndim != 1 or not levels.size or levels.min() <= 0 or levels.max() >= 1:
        raise InputError(f"quantiles must be a list of numbers strictly between 0 and 1, not {levels.tolist()}")
    if levels.min() < MIN_TAIL_PROBABILITY or levels.max() > 1 - MIN_TAIL_PROBABILITY:
        raise InputError(f"quantiles must be at least {MIN_TAIL_PROBABILITY:g} from 0 and 1, not {levels.tolist()}")
    return X, y, levels


def _compute_whitening_matrix(X: FloatArray, names: list[str]) -> FloatArray:
    """Return W such that X W has orthogonal columns of mean square one."""
    magnitude = np.abs(X).max(axis=0)
    magnitude[magnitude == 0] = 1
    r_factor = np.linalg.qr(X / magnitude, mode="r")
    is_dependent = np.abs(np.diag(r_factor)) <= MIN_RELATIVE_PIVOT * np.linalg.norm(r_factor, axis=0)
    if is_dependent.any():
        raise InputError(f"X is singular: {names[is_dependent.argmax()]} is zero or a combination of earlier columns")
    return np.asarray(np.linalg.inv(r_factor) * np.sqrt(len(X)) / magnitude[:, None])


def _compute_preconditioner(whitened: FloatArray, residuals: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return a well-conditioned change of basis that makes the resampled coefficients' covariance nearly isotropic.

    It scales up the directions determined by rows with large residuals, so the solver takes longer steps along them.
    The loss's Hessian is then nearly diagonal; the second result is the solver's `step_scale`, from its inverse.
    """
    inverse_density = np.minimum(1 + np.abs(residuals), 20)
    density = 1 / inverse_density
    eigenvalues, eigenvectors = np.linalg.eigh((whitened.T * density) @ whitened)
    return eigenvectors / eigenvalues / np.sqrt(np.mean(eigenvalues**-2.0)), eigenvalues * np.mean(1 / eigenvalues)
