"""The conditional CAPM: a decomposition of the mean excess return, and Harvey's GMM test."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.linalg import cholesky
from scipy.optimize import least_squares
from scipy.special import chdtrc

from oilkernel.core.calendar import TRADING_DAYS_PER_YEAR
from oilkernel.core.errors import InputError, OilkernelError
from oilkernel.core.result import Result
from oilkernel.core.validation import FloatArray, check_integer, sort_by_date
from oilkernel.forecasting.garch import validate_returns
from oilkernel.mechanisms.comparison import MIN_MECHANISM_RETURN_COUNT


@dataclass(frozen=True, repr=False, eq=False)
class ConditionalCapm(Result):
    """The result of `conditional_capm`."""

    beta: pd.Series
    """Estimated on the trailing window that ends on the previous day."""
    premium: pd.Series
    """The market's expected excess return, given the instruments."""
    mean_return: float
    j_statistic: float
    instrument_count: int

    @property
    def p_value(self) -> float:
        """The chi-squared p-value of `j_statistic`."""
        return float(chdtrc(self.instrument_count, self.j_statistic))

    @property
    def title(self) -> str:
        return "Conditional CAPM: decomposition of the mean excess return, in percent a year, and Harvey's test"

    def to_frame(self) -> pd.DataFrame:
        """Return Jagannathan and Wang's decomposition and the test, in one row.

        mean return = mean beta * mean premium + Cov(beta, premium) + unexplained, in percent a year.
        """
        product_of_means, explained = self.beta.mean() * self.premium.mean(), (self.beta * self.premium).mean()
        daily_means = {
            "mean_return": self.mean_return,
            "average_part": product_of_means,
            "covariance_part": explained - product_of_means,
            "unexplained": self.mean_return - explained,
            "mean_premium": self.premium.mean(),
        }
        row = {name: 100 * TRADING_DAYS_PER_YEAR * value for name, value in daily_means.items()}
        row |= {"mean_beta": self.beta.mean(), "sd_beta": self.beta.std(), "j_statistic": self.j_statistic}
        return pd.DataFrame([row | {"instruments": self.instrument_count, "j_p": self.p_value, "days": len(self.beta)}])

    def _build_summary(self) -> pd.DataFrame:
        return self.to_frame().T.set_axis([""], axis=1)


def conditional_capm(returns: ArrayLike, market: ArrayLike, window: int = 63) -> ConditionalCapm:
    """Decompose an asset's mean excess return by the conditional CAPM, and test that model.

    The instruments are a constant, both lagged returns, and the market's variance over the last `window` days.

    Parameters
    ----------
    returns, market : array_like
        Daily simple excess returns of the asset and of the market (0.01 is 1%), on the same days. The minimum
        length is `window` + 250.
    window : int
        The length in days of the trailing window for the beta and the market's variance.

    Returns
    -------
    ConditionalCapm
        `.beta` and `.premium` (a daily return) for each day, and Harvey's `.j_statistic` with its `.p_value`; the null
        is that the model holds. `.to_frame()` has the decomposition of the mean return, in percent a year.

    References
    ----------
    Jagannathan and Wang (1996), The conditional CAPM and the cross-section of expected returns.
    Harvey (1989), Time-varying conditional covariances in tests of asset pricing models.

    Examples
    --------
    >>> import numpy as np
    >>> import oilkernel
    >>> market, noise = np.random.default_rng(0).normal(0, 0.01, (2, 2000))
    >>> result = oilkernel.conditional_capm(0.8 * market + noise, market)
    >>> round(float(result.beta.mean()), 1)
    0.8
    """
    min_count = MIN_MECHANISM_RETURN_COUNT + check_integer(window, "window", 5)
    returns, market = sort_by_date(returns, market, name="returns and market")
    r, r_m = validate_returns(returns, min_count), validate_returns(market, min_count)
    if len(r) != len(r_m):
        raise InputError(f"returns and market must cover the same days; their lengths are {len(r)} and {len(r_m)}")
    index = returns.index if isinstance(returns, pd.Series) else pd.RangeIndex(len(r))
    asset_returns, market_returns = pd.Series(r, index), pd.Series(r_m, index)
    if abs(asset_returns.corr(market_returns)) > 0.9999:
        raise InputError("the asset's and the market's returns are collinear (absolute correlation above 0.9999)")
    variance = market_returns.rolling(window).var()
    beta = asset_returns.rolling(window).cov(market_returns) / variance
    lagged = pd.DataFrame({"asset": asset_returns, "market": market_returns, "variance": variance, "beta": beta})
    lagged = lagged.shift(1).iloc[window:]
    if not np.isfinite(lagged.to_numpy()).all():
        raise InputError(f"the market's returns have zero variance in a window of {window} days, so beta is undefined")
    lagged_beta = lagged.pop("beta")
    instruments = np.column_stack([np.ones(len(lagged)), (lagged - lagged.mean()) / lagged.std()])
    r, r_m = r[window:], r_m[window:]
    premium = pd.Series(instruments @ np.linalg.lstsq(instruments, r_m)[0], lagged.index)
    j_statistic = compute_harvey_statistic(r / r.std(), r_m / r_m.std(), instruments)
    return ConditionalCapm(lagged_beta, premium, float(r.mean()), j_statistic, instruments.shape[1])


def compute_harvey_statistic(r: FloatArray, r_m: FloatArray, instruments: FloatArray) -> float:
    """Compute the iterated GMM J statistic of Harvey's (1989) restriction, E[r] Var[r_m] = E[r_m] Cov[r, r_m].

    `r` and `r_m` are the asset's and the market's returns. The moments are conditional on `instruments`.
    """
    day_count = len(instruments)

    def compute_moment_conditions(b: FloatArray) -> FloatArray:
        mean, market_mean = (instruments @ weights for weights in np.split(b, 2))
        e, e_m = r - mean, r_m - market_mean
        errors = np.column_stack([e, e_m, e_m**2 * mean - e * e_m * market_mean])
        products: FloatArray = np.einsum("ti,tj->tij", errors, instruments)
        return products.reshape(day_count, -1)

    def compute_residuals(b: FloatArray, whitening: FloatArray) -> FloatArray:
        return np.asarray(whitening @ compute_moment_conditions(b).mean(axis=0))

    b = np.asarray(np.linalg.lstsq(instruments, np.column_stack([r, r_m]))[0].T.ravel(), np.float64)
    previous_statistic = np.inf
    for _ in range(100):
        covariance = np.cov(compute_moment_conditions(b), rowvar=False)
        whitening = np.linalg.inv(cholesky(covariance, lower=True)) * np.sqrt(day_count)
        result = least_squares(compute_residuals, b, args=(whitening,), method="lm")
        b = (b + result.x) / 2  # damped, because the full step can cycle
        statistic = float(2 * result.cost)
        if abs(statistic - previous_statistic) < 1e-4 and result.success:
            return statistic
        previous_statistic = statistic
    raise OilkernelError("the GMM fit of the conditional CAPM did not converge")
