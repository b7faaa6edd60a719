"""The leverage effect: tests of whether negative shocks increase volatility more than positive shocks."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from oilkernel.core.errors import OilkernelError
from oilkernel.mechanisms.comparison import VolatilityFit, VolatilityModels
from oilkernel.mechanisms.likelihood import GARCH_PARAMETERS, INITIAL_POINTS, QuasiLikelihood, VolatilityParameters

LEVERAGE_MODELS = frozendict(
    garch=GARCH_PARAMETERS, garch_in_mean=(*GARCH_PARAMETERS, "gamma1"), gjr=(*GARCH_PARAMETERS, "gamma")
)
_REPORTED_NAMES = {"gamma0": "mean", "gamma1": "in_mean"}
_TESTED_PARAMETERS = frozendict(garch_in_mean="in_mean", gjr="gamma")


def leverage_models(returns: ArrayLike) -> VolatilityModels:
    """Fit GARCH, GARCH-in-mean and GJR by Gaussian quasi-maximum likelihood, and test the last two against the first.

    After a shock e, next variance is omega + (alpha + gamma [e < 0]) e^2 + beta s2. GJR's gamma may have either sign.
    GARCH-in-mean adds `in_mean` times the variance to the mean.

    Parameters
    ----------
    returns : array_like
        At least 250 log returns over consecutive trading days (0.01 is 1%).

    Returns
    -------
    VolatilityModels
        `.to_frame()` has the estimates for percent returns, with robust standard errors; its `boundary` names any
        active constraint, such as alpha + beta at one. `.tests` has likelihood ratios and robust Wald tests,
        `.news_impact` the curves, and `.failures` the reason for any model that has no fit.

    References
    ----------
    Glosten, Jagannathan and Runkle (1993), On the relation between the expected value and the volatility of the nominal
    excess return on stocks.

    Examples
    --------
    >>> import numpy as np
    >>> from arch.data import sp500
    >>> import oilkernel
    >>> models = oilkernel.leverage_models(np.diff(np.log(sp500.load()["Adj Close"])))
    >>> round(float(models.fits["gjr"].estimates["gamma"]), 2)
    0.18
    """
    likelihood = QuasiLikelihood(returns)
    points: dict[str, VolatilityParameters] = {}
    fits, failures = {}, {}
    for name, model in LEVERAGE_MODELS.items():
        starts = (points["garch"], *INITIAL_POINTS) if "garch" in points else INITIAL_POINTS
        try:
            points[name] = likelihood.find_maximum(model, starts)
            fit = likelihood.build_fit(model, points[name], require_concave=False)
            fits[name] = replace(fit, estimates=fit.estimates.rename(_REPORTED_NAMES))
        except OilkernelError as error:
            failures[name] = str(error)
    robust_p = {
        ("garch", name): _compute_wald_p_value(fits[name], parameter) if name in fits else np.nan
        for name, parameter in _TESTED_PARAMETERS.items()
    }
    return VolatilityModels("Leverage models", likelihood.return_count, likelihood.sd, fits, failures, robust_p)


def _compute_wald_p_value(fit: VolatilityFit, parameter: str) -> float:
    index = list(fit.estimates.index).index(parameter)
    return float(chdtrc(1, fit.estimates[parameter] ** 2 / fit.covariance[index, index]))
