"""The forward of an expiry that has no put-call pair, estimated from its smile.

Black's formula with a smooth smile is fitted to each expiry, with the forward as a free parameter. Options deep in the
money determine it, as does the requirement that the put wing and the call wing meet. All expiries are fitted at once,
as arrays of shape (expiry, quote), with prices and strikes in units of the expiry's initial forward.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from oilkernel.core.black import compute_implied_sd
from oilkernel.core.validation import FloatArray

MIN_QUOTE_COUNT, MAX_QUOTE_COUNT = 5, 24  # per expiry
MAX_MONEYNESS_SDS = 5  # quotes further from the money are not fitted
MAX_TWO_WING_RANK = 10  # if both types are quoted, only this many strikes nearest the money are fitted
DEFAULT_SD = 0.02  # of the return, if no quote has time value
ITERATION_COUNT = 20
MIN_T_STATISTIC = 2
ASSUMED_SPREAD = 0.04  # of a price that has no bid and ask
# Relative to the time value of the deepest quote in the money. Time value is nonnegative, which bounds the forward on
# one side. On the other side, a fit can mistake any time value for intrinsic value.
BOUNDED_SIDE_ERROR, UNBOUNDED_SIDE_ERROR = 0.3, 2
VOLATILITY_ERROR = 0.005  # of the smooth smile, relative to the implied volatility
# Prior standard deviations: the log forward in units of the return's, then the log smile's polynomial coefficients.
PRIOR_SDS = np.array([2, 2, 0.3, 0.15, 0.05, 0.02])


def estimate_smile_forwards(quotes: pd.DataFrame, is_european: bool) -> pd.Series:
    """Return by slice the forward that the smile implies, for the expiries whose smile rejects the given `forward`.

    `quotes` are sorted, have positive bids, and have the columns `forward` and `discount`. `is_european` rules out
    early exercise as the cause of a low estimate from puts.
    """
    quotes = quotes[quotes.groupby("slice")["strike"].transform("size") >= MIN_QUOTE_COUNT]
    if quotes.empty:
        return pd.Series(dtype=float)
    start = _clip_to_arbitrage_bounds(quotes)
    unit = start * quotes["discount"]
    spread = (quotes["ask"] - quotes["bid"]).mask(quotes["ask"] == quotes["bid"], ASSUMED_SPREAD * quotes["bid"])
    rows = quotes[["slice"]].assign(
        side=np.where(quotes["is_call"], 1.0, -1.0),
        strike=quotes["strike"] / start,
        price=(quotes["bid"] + quotes["ask"]) / 2 / unit,
        error=np.hypot(spread / unit / np.sqrt(12), 5e-5),
    )
    sd = _estimate_initial_sds(rows)
    rows = _select_fitted_quotes(rows, sd)
    columns = rows.assign(rank=rows.groupby("slice").cumcount()).set_index(["slice", "rank"]).unstack()
    slices = columns.index
    # An infinite error gives the padding no weight.
    padding = {"side": 1, "strike": 1, "price": 0, "error": np.inf}
    side, strike, price, error = (columns[name].fillna(value).to_numpy() for name, value in padding.items())
    log_forward, fit_error, time_value = _fit_smiles(side, strike, price, error, sd[slices].to_numpy()[:, None])
    expiries = quotes.groupby("slice").agg({"forward": "first", "discount": "first", "is_call": "any"}).loc[slices]
    log_forward += np.log(start.groupby(quotes["slice"]).first()[slices] / expiries["forward"]).to_numpy()
    is_unbounded_side = side[:, 0] * log_forward > 0
    extrapolation_error = np.where(is_unbounded_side, UNBOUNDED_SIDE_ERROR, BOUNDED_SIDE_ERROR) * time_value
    standard_error = np.hypot(fit_error, extrapolation_error)
    # Early exercise of puts lowers the estimate by about the interest. A higher borrow cost makes it suboptimal.
    exercise_bias = np.where(expiries["is_call"] | is_european, 0, 1.5 * np.log(expiries["discount"]).clip(upper=0))
    is_rejected = np.abs(log_forward - log_forward.clip(exercise_bias, 0)) > MIN_T_STATISTIC * standard_error
    return pd.Series((expiries["forward"] * np.exp(log_forward))[is_rejected])


def _clip_to_arbitrage_bounds(quotes: pd.DataFrame) -> pd.Series:
    """Return `forward`, moved as far as needed for no ask to be below the intrinsic value."""
    ask, is_call = quotes["ask"] / quotes["discount"], quotes["is_call"]
    upper = (quotes["strike"] + ask).where(is_call).groupby(quotes["slice"]).transform("min")
    lower = (quotes["strike"] - ask).mask(is_call).groupby(quotes["slice"]).transform("max")
    forward = np.fmax(quotes["forward"], lower)
    forward = np.fmin(forward, upper)
    return pd.Series(forward)


def _compute_black_prices(
    side: FloatArray, strike: FloatArray, forward: FloatArray, sd: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return undiscounted prices, and their derivatives with respect to log(`forward`) and log(`sd`)."""
    d = np.log(forward / strike) / sd + sd / 2
    delta = side * forward * ndtr(side * d)
    return delta - side * strike * ndtr(side * (d - sd)), delta, forward * sd * np.exp(-(d**2) / 2) / np.sqrt(2 * np.pi)


def _estimate_initial_sds(rows: pd.DataFrame) -> pd.Series:
    """Return by slice the median implied standard deviation of the quotes nearest the money."""
    nearest = rows[(rows["strike"] - 1).abs().groupby(rows["slice"]).rank(method="first") <= MIN_QUOTE_COUNT]
    side, strike, price = nearest[["side", "strike", "price"]].to_numpy().T
    sds = pd.Series(compute_implied_sd(np.log(strike), price - np.maximum(side * (1 - strike), 0)), nearest["slice"])
    # A wrong forward can leave the quotes in the money with no time value, so those out of the money take precedence.
    out_of_the_money = sds.where(side * (strike - 1) >= 0)
    return out_of_the_money.groupby(level=0).median().fillna(sds.groupby(level=0).max()).fillna(DEFAULT_SD)


def _select_fitted_quotes(rows: pd.DataFrame, sd: pd.Series) -> pd.DataFrame:
    """Return up to `MAX_QUOTE_COUNT` quotes of each expiry, evenly spaced over the informative strikes."""
    distance = np.log(rows["strike"]).abs() / rows["slice"].map(sd)
    rank = distance.groupby(rows["slice"]).rank(method="first")
    is_single_type = rows.groupby("slice")["side"].transform("mean").abs() == 1
    rows = rows[(rank <= MAX_TWO_WING_RANK) | (is_single_type & (distance < MAX_MONEYNESS_SDS))]
    expiries = rows.groupby("slice")["strike"]
    bin_index = expiries.cumcount() * MAX_QUOTE_COUNT // expiries.transform("size")
    return pd.DataFrame(rows[~rows[["slice"]].assign(bin_index=bin_index).duplicated()])


def _fit_smiles(
    side: FloatArray, strike: FloatArray, price: FloatArray, error: FloatArray, sd: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Fit by Gauss-Newton with Student-t weights. Return each expiry's log forward and its standard error.

    The third result is the time value of the deepest quote in the money, or 0 if both option types are quoted.
    """
    # The inverse hyperbolic sine keeps the polynomial from diverging in the wings.
    basis = (2 * np.arcsinh(np.log(strike) / sd / 2))[..., None] ** np.arange(len(PRIOR_SDS) - 1)
    parameters, prior_precision = np.zeros((len(sd), len(PRIOR_SDS))), np.diag(PRIOR_SDS**-2.0)
    error_scale, degrees_of_freedom = np.ones_like(sd), np.isfinite(error).sum(axis=1, keepdims=True) - 4
    for iteration in range(ITERATION_COUNT):
        smile = sd * np.exp(np.matvec(basis, parameters[:, 1:]).clip(-3, 3))
        fitted, delta, vega = _compute_black_prices(side, strike, np.exp(sd * parameters[:, :1]), smile)
        jacobian = np.concatenate([(sd * delta)[..., None], vega[..., None] * basis], axis=2)
        # The first iterations tolerate large errors, so that the prior keeps the smile flat until the level fits.
        variance = error_scale * error**2 + (VOLATILITY_ERROR * vega) ** 2 + (0.1 * sd / 3**iteration) ** 2
        weighted = (jacobian * (5 / (4 * variance + (price - fitted) ** 2))[..., None]).mT
        covariance = np.linalg.inv(weighted @ jacobian + prior_precision)
        step = np.matvec(covariance, np.matvec(weighted, price - fitted) - parameters @ prior_precision)
        parameters += step / np.maximum(2 * np.abs(step).max(axis=1, keepdims=True), 1)
        # Mids can be far more accurate than their spreads suggest, and last prices less so.
        squared_errors = error_scale * 5 * (price - fitted) ** 2 / (4 * variance + (price - fitted) ** 2)
        error_scale = (squared_errors.sum(axis=1, keepdims=True) + 2) / (degrees_of_freedom + 2)
    log_forward, is_quote = sd * parameters[:, :1], np.isfinite(error)
    other_type_price = np.min(fitted - side * (np.exp(log_forward) - strike), axis=1, where=is_quote, initial=1)
    is_single_type = np.all(side == side[:, :1], axis=1, where=is_quote)
    # The mids of wide quotes in the money share a bias, which averaging does not reduce.
    is_in_the_money = is_quote & (side * (np.exp(log_forward) - strike) > 0)
    mid_bias = np.sum(error, axis=1, where=is_in_the_money) / np.maximum(is_in_the_money.sum(axis=1), 1)
    standard_error = np.hypot(sd[:, 0] * np.sqrt(covariance[:, 0, 0]), mid_bias * is_single_type)
    return log_forward[:, 0], standard_error, other_type_price * is_single_type
