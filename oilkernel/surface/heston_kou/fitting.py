"""Multistart penalised least-squares estimation of each day's Heston-Kou parameters."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit

from oilkernel._ext import calibration
from oilkernel.core.black import compute_black_time_value
from oilkernel.core.parallel import ProgressCallback, run_in_chunks
from oilkernel.core.validation import FloatArray
from oilkernel.surface.base import FitColumns
from oilkernel.surface.heston_kou import HESTON_KOU_PARAMETERS
from oilkernel.surface.option_chains import OptionChains
from oilkernel.surface.options import FitOptions

# The quadrature rule; see `_build_quadrature_rule`.
COARSE_SPACING, FINE_SPACING = 0.34, 0.16  # of the nodes; pricing errors are about 1e-6 and 1e-9 of the forward
MAX_NODE = 10.0  # in t
TAPER_SD = 4  # in nodes, of the Gaussian window that shortens the sinc function's tails
POINTS_PER_NODE = 3
# Table row i >= -1 is at c k = LINEAR_THRESHOLD * sinh(i / ROWS_PER_UNIT). The weights are zero above MAX_PRODUCT.
LINEAR_THRESHOLD, ROWS_PER_UNIT, MAX_PRODUCT = 2e-4, 24, 40


def stack_parameters(**values: ArrayLike) -> FloatArray:
    """Stack named parameters along a last axis, in the order of HESTON_KOU_PARAMETERS. Omitted ones are zero."""
    stacked = np.empty((*np.broadcast(*values.values(), 0).shape, len(HESTON_KOU_PARAMETERS)))
    for index, name in enumerate(HESTON_KOU_PARAMETERS):
        stacked[..., index] = values.get(name, 0)
    return stacked


def transform_to_unconstrained(parameters: FloatArray) -> FloatArray:
    """Map parameters to the optimiser's scale: atanh for rho, logit for p_up and log for the others."""
    transforms: dict[str, Callable[[FloatArray], FloatArray]] = {"rho": np.arctanh, "p_up": logit}
    columns = zip(HESTON_KOU_PARAMETERS, np.asarray(parameters, dtype=np.float64).T, strict=True)
    return stack_parameters(**{name: transforms.get(name, np.log)(column) for name, column in columns})


LOWER_BOUNDS, UPPER_BOUNDS = transform_to_unconstrained(
    stack_parameters(
        v0=(1e-4, 100),
        kappa=(0.01, 200),
        theta=(1e-4, 100),
        sigma=(0.01, 50),
        rho=(-0.99, 0.99),
        jump_rate=(1e-3, 1000),
        p_up=(1e-3, 0.999),
        mean_up=(1e-4, 0.9),
        mean_down=(1e-4, 3),
    )
)

# The starting points, as offsets from the prior on the unconstrained scale. Each produces the smile differently.
START_OFFSETS = (
    stack_parameters(),
    # Large jumps in both directions.
    stack_parameters(jump_rate=-0.7, mean_up=1, mean_down=1),
    # Frequent small jumps.
    stack_parameters(v0=-0.7, theta=-0.7, rho=-0.5, jump_rate=1.5, p_up=0.5, mean_up=-0.3, mean_down=-0.3),
    # Rare large upward jumps.
    stack_parameters(kappa=0.7, sigma=0.7, rho=-0.3, jump_rate=-1, p_up=1, mean_up=0.7, mean_down=-0.7),
    # Rare large downward jumps.
    stack_parameters(sigma=0.7, rho=0.8, jump_rate=-1, p_up=-1, mean_down=0.7),
    # Fast mean reversion and a high volatility of variance.
    stack_parameters(kappa=1.5, theta=0.5, sigma=1, rho=0.2, jump_rate=-1.5),
)


def compute_prior_parameters(volatility: FloatArray) -> FloatArray:
    """Compute the (day, 9) shrinkage target of the penalty from each day's at-the-money `volatility`."""
    variance, mean_jump = 0.8 * volatility**2, 0.14 * volatility
    diffusion = stack_parameters(v0=variance, kappa=4, theta=variance, sigma=3 * volatility, rho=-0.2)
    return diffusion + stack_parameters(jump_rate=5, p_up=0.5, mean_up=mean_jump, mean_down=mean_jump)


def fit_heston_kou(
    chains: OptionChains, options: FitOptions, threads: int, progress: ProgressCallback | None
) -> FitColumns:
    """Fit each day's parameters, and return the columns that `SurfaceModel.fit` specifies.

    The objective is the sum of squared errors in half-spreads, plus `options.penalty` times the squared distance from
    the prior. There are `options.starts` fixed starting points. Up to three restarts are derived from the best
    solution: with symmetric jumps and with reversed skew if its jumps are asymmetric, and with frequent small jumps if
    its objective is large.
    """
    volatility = chains.compute_quoted_volatility()
    quotes = _build_calibration_quotes(chains, volatility)
    prior = transform_to_unconstrained(compute_prior_parameters(volatility))
    optimizer = calibration.MultistartOptimizer(
        starts=np.array(START_OFFSETS[: options.starts]),
        lower=LOWER_BOUNDS,
        upper=UPPER_BOUNDS,
        penalty=options.penalty,
        coarse_rule=_build_quadrature_rule(COARSE_SPACING),
        fine_rule=_build_quadrature_rule(FINE_SPACING),
    )
    z, parameters = np.empty_like(prior), np.empty_like(prior)
    evaluations, converged = np.empty((2, len(prior)), dtype=np.intp)

    def fit_chunk(days: slice) -> None:
        optimizer.fit(
            quotes,
            first_day=days.start,
            prior=prior[days],
            z=z[days],
            parameters=parameters[days],
            evaluations=evaluations[days],
            converged=converged[days],
        )

    run_in_chunks(fit_chunk, len(prior), chunk_size=16, threads=threads, progress=progress)
    return {
        **dict(zip(HESTON_KOU_PARAMETERS, parameters.T, strict=True)),
        "penalty": options.penalty * ((z - prior) ** 2).sum(axis=1),
        "converged": converged.astype(bool),
        "bounds_hit": ((z <= LOWER_BOUNDS) | (z >= UPPER_BOUNDS)).sum(axis=1),
        "evaluations": evaluations,
    }


def _build_calibration_quotes(chains: OptionChains, volatility: FloatArray) -> calibration.CalibrationQuotes:
    """Add Black's prices at each day's `volatility` as a control variate: the difference is small and smooth."""
    sd = volatility.repeat(np.diff(chains.day_offsets)) * np.sqrt(chains.maturity)
    black_time_value = compute_black_time_value(chains.log_strike, sd.repeat(np.diff(chains.expiry_offsets)))
    return calibration.CalibrationQuotes(
        day_offsets=chains.day_offsets,
        expiry_offsets=chains.expiry_offsets,
        maturity=chains.maturity,
        black_sd=sd,
        log_strike=chains.log_strike,
        black_error=black_time_value - chains.time_value,
        half_spread=chains.half_spread,
    )


@cache
def _build_quadrature_rule(spacing: float) -> calibration.QuadratureRule:
    """Build the optimiser's pricing rule, with nodes `spacing` apart in t. Halving it squares the relative error.

    A price is the integral of g(u) exp(-iuk) over frequencies u, where g depends on the model and k is the log strike.
    With u = c sinh(t), g du/dt is smooth enough in t for sinc interpolation from a few dozen equally spaced nodes.
    Only exp(-iuk) oscillates, and it is independent of the parameters, so its integral against each node's sinc
    function is tabulated once, as a function of c k.
    """
    node_count = calibration.NODE_BLOCK_SIZE * round(MAX_NODE / spacing / calibration.NODE_BLOCK_SIZE)
    nodes = (np.arange(node_count) + 0.5) * spacing
    step, max_index = spacing / POINTS_PER_NODE, (node_count + 6 * TAPER_SD) * POINTS_PER_NODE
    t = np.arange(-max_index, max_index + 1) * step - 2j * spacing  # the oscillation decays below the real axis
    offsets = (t[:, None] - nodes) / spacing
    cardinal = np.sinc(offsets) * np.exp(-0.5 * (offsets / TAPER_SD) ** 2)

    rows = np.arange(ROWS_PER_UNIT * np.arcsinh(MAX_PRODUCT / LINEAR_THRESHOLD))
    products = LINEAR_THRESHOLD * np.sinh(rows / ROWS_PER_UNIT)
    weights = step * np.exp(-1j * np.outer(products, np.sinh(t))) @ cardinal
    weights = np.vstack([weights[1].conj(), weights])
    blocks = np.stack(np.hsplit(weights, node_count // calibration.NODE_BLOCK_SIZE))
    table = np.stack([blocks.real, -blocks.imag], axis=2)
    return calibration.QuadratureRule(
        nodes=nodes, table=table, linear_threshold=LINEAR_THRESHOLD, rows_per_unit=ROWS_PER_UNIT
    )
