"""American options: early-exercise premiums on a binomial lattice, and implied volatilities."""

from oilkernel.core.validation import FloatArray, IntArray

def price_american_options(
    offsets: IntArray,
    step_counts: IntArray,
    days: FloatArray,
    discount: FloatArray,
    spot: FloatArray,
    forward: FloatArray,
    ex_days: FloatArray,
    dividends: FloatArray,
    payoff_sign: FloatArray,
    strike: FloatArray,
    sd: FloatArray,
    european: FloatArray,
    premium: FloatArray,
    first_expiry: int,
) -> None:
    """Compute each option's `european` price and early-exercise `premium`, whose sum is the American price."""

def solve_american_implied_sds(
    offsets: IntArray,
    step_counts: IntArray,
    days: FloatArray,
    discount: FloatArray,
    spot: FloatArray,
    forward: FloatArray,
    ex_days: FloatArray,
    dividends: FloatArray,
    payoff_sign: FloatArray,
    strike: FloatArray,
    price: FloatArray,
    sd: FloatArray,
    premium: FloatArray,
    tolerance: float,
    first_expiry: int,
) -> None:
    """Solve for the `sd` at which each American price equals `price`; NaN if there is no solution."""

def fit_linearized_carry(
    jacobian: FloatArray,
    prior_sds: FloatArray,
    step_scales: FloatArray,
    tolerance: float,
    parameters: FloatArray,
    residuals: FloatArray,
) -> None:
    """Move `parameters` to the minimum of the Cauchy loss, assuming that `residuals` are linear in them."""
