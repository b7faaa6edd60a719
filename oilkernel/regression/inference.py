"""Bootstrap tests about a coefficient over a region of quantiles."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from oilkernel.core.errors import InputError
from oilkernel.core.result import Result
from oilkernel.core.specification import QUANTILE_REGIONS
from oilkernel.core.validation import BoolArray, FloatArray, check_finite_array
from oilkernel.regression.bootstrap import QuantileBootstrap

QUANTILE_TOLERANCE = 1e-9

type Region = str | tuple[float, float]
type Coefficient = str | int | Callable[[Mapping[str, FloatArray]], FloatArray]
"""A column's name or index, or a function of the coefficients by name."""


@dataclass(frozen=True, repr=False, eq=False)
class BootstrapTest(Result):
    """A test statistic with its bootstrap distribution."""

    null: str
    statistic: float
    draws: FloatArray
    """The statistic's bootstrap distribution under the null."""

    @property
    def p_value(self) -> float:
        """The fraction of `draws` that are at least `statistic`."""
        return float(np.mean(self.draws >= self.statistic))

    @property
    def title(self) -> str:
        return f"Null: {self.null}"

    def to_dict(self) -> dict[str, float]:
        """Return statistic, p_value and replications."""
        return {"statistic": self.statistic, "p_value": self.p_value, "replications": len(self.draws)}

    def to_frame(self) -> pd.DataFrame:
        """Return `to_dict` as one row."""
        return pd.DataFrame([self.to_dict()])


def uniform_test(
    boot: QuantileBootstrap, term: Coefficient, region: Region = "all", *, pointwise: bool = False
) -> BootstrapTest:
    """Test that g(u) is zero somewhere in the region, against its being non-zero throughout.

    The statistic is the smallest `|g / se|`, compared with the bootstrap's largest `|(g* - g) / se|`. This is the
    original study's test of H3, H4, H6 and H7.

    Parameters
    ----------
    boot : QuantileBootstrap
        The result of `bootstrap_quantile_process`.
    term : str, int or callable
        The tested quantity g: a column's name or index, or a function of the coefficients by name.
    region : str or (float, float)
        `low` (0.05 to 0.35), `mid` (0.40 to 0.60), `high` (0.65 to 0.95), `all`, or the lowest and highest quantile.
    pointwise : bool
        Test each quantile separately and take the largest p-value: a valid, less conservative intersection-union test.

    Returns
    -------
    BootstrapTest
        `statistic`, in standard errors; `p_value`; and `draws`, the statistic's distribution under the null.

    References
    ----------
    The test is that of "Pricing kernels and higher order moment-return correlations in the crude oil market".

    Examples
    --------
    >>> import numpy as np, oilkernel
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    >>> X = np.column_stack([np.ones(1000), x])
    >>> boot = oilkernel.bootstrap_quantile_process(X, x + noise, [0.7, 0.8, 0.9], replications=200)
    >>> oilkernel.uniform_test(boot, "x1", "high").p_value
    0.0
    """
    estimate, draws = _evaluate_term(boot, term, region)
    t_statistics, deviations = _studentize(estimate, draws)
    null = f"{_get_term_name(boot, term)} is zero somewhere in the region {region}"
    if pointwise:
        least_significant = np.lexsort((-t_statistics, (deviations >= t_statistics).sum(axis=0)))[-1]
        return BootstrapTest(null, float(t_statistics[least_significant]), deviations[:, least_significant])
    return BootstrapTest(null, float(t_statistics.min()), deviations.max(axis=1))


def tail_test(
    boot: QuantileBootstrap,
    term: Coefficient,
    tail: Region = "high",
    middle: Region = "mid",
    *,
    corrected: bool = False,
) -> BootstrapTest:
    """Test that the mean of `|g(u)|` is no larger in the tail than in the middle.

    It tests H5. Where g is zero, sampling error makes `|g|` larger in the tail, and the standard
    bootstrap is inconsistent, so the verdicts use the corrected test.

    Parameters
    ----------
    boot, term
        As for `uniform_test`.
    tail, middle : str or (float, float)
        Two regions, as for `uniform_test`.
    corrected : bool
        Treat an estimate within sqrt(log n) standard errors of zero as zero.

    Returns
    -------
    BootstrapTest
        `statistic`, the tail's excess in the coefficient's units; the one-sided `p_value`; and `draws`.

    References
    ----------
    Fang and Santos (2019), Review of Economic Studies 86, 377-412, for the correction.

    Examples
    --------
    >>> import numpy as np, oilkernel
    >>> generator = np.random.default_rng(0)
    >>> x = generator.uniform(1, 3, 2000)
    >>> X, y = np.column_stack([np.ones(2000), x]), x * generator.normal(size=2000)
    >>> boot = oilkernel.bootstrap_quantile_process(X, y, [0.5, 0.9], replications=200)
    >>> oilkernel.tail_test(boot, "x1", "high", corrected=True).p_value < 0.05
    True
    """

    def compute_mean_magnitude(region: Region) -> tuple[float, FloatArray]:
        """Return the mean of |g| over `region`, and each replication's deviation from it."""
        estimate, draws = _evaluate_term(boot, term, region)
        near_zero = corrected & (np.abs(estimate) < np.sqrt(np.log(boot.blocks.row_count)) * draws.std(axis=0))
        deviations = np.where(near_zero, np.abs(draws - estimate), np.abs(draws) - np.abs(estimate))
        return float(np.abs(estimate).mean()), deviations.mean(axis=1)

    tail_mean, tail_deviations = compute_mean_magnitude(tail)
    middle_mean, middle_deviations = compute_mean_magnitude(middle)
    null = f"{_get_term_name(boot, term)} is no larger in the region {tail} than in {middle}"
    excess = 0.0 if np.isclose(tail_mean, middle_mean, rtol=1e-9, atol=0) else tail_mean - middle_mean
    return BootstrapTest(null, excess, tail_deviations - middle_deviations)


def run_difference_test(
    first: QuantileBootstrap, second: QuantileBootstrap, term: Coefficient, region: Region = "all"
) -> BootstrapTest:
    """Test that g(u) is equal in two independently resampled samples throughout `region`.

    The statistic is the largest |difference / se|, compared with that of the bootstrap's centred differences.
    """
    first_estimate, first_draws = _evaluate_term(first, term, region)
    second_estimate, second_draws = _evaluate_term(second, term, region)
    count = min(len(first_draws), len(second_draws))
    t_statistics, deviations = _studentize(second_estimate - first_estimate, second_draws[:count] - first_draws[:count])
    null = f"{_get_term_name(first, term)} is the same in both samples throughout the region {region}"
    return BootstrapTest(null, float(t_statistics.max()), deviations.max(axis=1))


def compute_region_mean(boot: QuantileBootstrap, term: Coefficient, region: Region) -> float:
    """Return the mean of g(u) over `region`."""
    return float(_estimate_term(boot, term, _get_region_mask(boot, region))[0].mean())


def iterate_contrasts(
    boot: QuantileBootstrap, term: Coefficient, contrasts: Iterable[Mapping[float, float]]
) -> Iterator[tuple[float, FloatArray]]:
    """Yield each contrast's sum of g(u) times its weight on u, in the sample and in each resample; NaN if singular."""
    estimate, draws = _evaluate_term(boot, term, "all")
    for weights in contrasts:
        vector = np.array(list(weights.values())) @ _match_quantiles(boot, list(weights))
        sums = np.full(len(boot.draws), np.nan)
        sums[~boot.singular] = draws @ vector
        yield float(estimate @ vector), sums


def _studentize(estimate: FloatArray, draws: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return |estimate| and |draws - estimate|, in bootstrap standard errors."""
    se = np.maximum(draws.std(axis=0, ddof=1), 1e-150)
    return np.abs(estimate) / se, np.abs(draws - estimate) / se


def _get_region_mask(boot: QuantileBootstrap, region: Region) -> BoolArray:
    bounds = QUANTILE_REGIONS.get(region) if isinstance(region, str) else region
    if bounds is None or np.shape(bounds) != (2,):
        raise InputError(f"region must be one of {', '.join(QUANTILE_REGIONS)} or a pair of quantiles, not {region!r}")
    low, high = check_finite_array(bounds, "region")
    mask: BoolArray = (boot.quantiles >= low - QUANTILE_TOLERANCE) & (boot.quantiles <= high + QUANTILE_TOLERANCE)
    if not mask.any():
        raise InputError(f"none of the fitted quantiles lies in the region {region}")
    return mask


def _match_quantiles(boot: QuantileBootstrap, levels: list[float]) -> BoolArray:
    """Return the mask (level, quantile) of the fitted quantile that equals each of `levels`."""
    mask: BoolArray = np.abs(np.subtract.outer(levels, boot.quantiles)) <= QUANTILE_TOLERANCE
    if not mask.any(axis=1).all():
        raise InputError(f"the fitted quantiles {boot.quantiles.tolist()} do not include all of {levels}")
    return mask


def _get_term_name(boot: QuantileBootstrap, term: Coefficient) -> str:
    if callable(term):
        return "the function of the coefficients"
    if term not in boot.names and term not in range(len(boot.names)):
        raise InputError(f"there is no column {term!r}; term must be one of {', '.join(boot.names)}")
    return term if isinstance(term, str) else boot.names[term]


def _evaluate_term(boot: QuantileBootstrap, term: Coefficient, region: Region) -> tuple[FloatArray, FloatArray]:
    """Return g at the quantiles of `region`, in the sample and in each nonsingular resample."""
    if not isinstance(boot, QuantileBootstrap):
        raise InputError(f"boot must be the result of bootstrap_quantile_process, not {type(boot).__name__}")
    region_mask = _get_region_mask(boot, region)
    estimate, tolerance = _estimate_term(boot, term, region_mask)
    draws = _evaluate_coefficients(boot, term, boot.nonsingular_draws, region_mask)
    return estimate, np.where(np.abs(draws - estimate) <= tolerance, estimate, draws)


def _estimate_term(boot: QuantileBootstrap, term: Coefficient, region_mask: BoolArray) -> tuple[FloatArray, FloatArray]:
    """Return g in the sample, and its rounding error. An estimate within that error of zero is zero.

    On discrete data all fits can be equal, and their rounding errors would otherwise be significant.
    """
    estimate = _evaluate_coefficients(boot, term, boot.coef, region_mask)
    perturbed = _evaluate_coefficients(boot, term, boot.coef + np.diag(boot.rounding_error)[:, None], region_mask)
    tolerance = np.abs(perturbed - estimate).sum(axis=0)
    return np.where(np.abs(estimate) <= tolerance, 0, estimate), tolerance


def _evaluate_coefficients(
    boot: QuantileBootstrap, term: Coefficient, coefficients: FloatArray, region_mask: BoolArray
) -> FloatArray:
    """Return g (..., quantile in `region_mask`) of `coefficients` (..., quantile, column)."""
    name = _get_term_name(boot, term)
    if callable(term):
        values = term({column: coefficients[..., index] for index, column in enumerate(boot.names)})
    else:
        values = coefficients[..., boot.names.index(name)]
    return check_finite_array(values[..., region_mask], name)
