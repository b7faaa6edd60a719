"""Campbell and Hentschel's (1992) volatility feedback model, in which news of higher variance lowers the price.

r = gamma0 + gamma1 s2 + (1 + 2 theta b) news - theta (news^2 - s2),    news ~ N(0, s2)
next s2 = omega + alpha (news - b)^2 + beta s2,    theta = gamma1 rho alpha / (1 - rho (alpha + beta))
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from oilkernel.core.errors import OilkernelError
from oilkernel.core.validation import FloatArray
from oilkernel.mechanisms.comparison import VolatilityModels
from oilkernel.mechanisms.likelihood import (
    DISCOUNT_FACTOR,
    GARCH_PARAMETERS,
    INITIAL_POINTS,
    QuasiLikelihood,
    VolatilityParameters,
)

FEEDBACK_MODELS = frozendict(
    neither=GARCH_PARAMETERS,
    leverage=(*GARCH_PARAMETERS, "b"),
    feedback=(*GARCH_PARAMETERS, "theta"),
    both=(*GARCH_PARAMETERS, "b", "theta"),
)
NESTED_MODEL_PAIRS = (  # (null, alternative)
    ("neither", "leverage"),
    ("neither", "feedback"),
    ("leverage", "both"),
    ("feedback", "both"),
    ("neither", "both"),
)
MIN_ALPHA = 1e-4  # alpha is in the denominator of gamma1


@dataclass(frozen=True)
class FeedbackModel:
    """The model with given parameters, for simulation."""

    gamma0: float
    gamma1: float
    omega: float
    alpha: float
    beta: float
    b: float

    @property
    def theta(self) -> float:
        """The feedback coefficient that the other parameters imply."""
        return self.gamma1 * DISCOUNT_FACTOR * self.alpha / (1 - DISCOUNT_FACTOR * (self.alpha + self.beta))

    def simulate_returns(self, shocks: FloatArray) -> FloatArray:
        """Simulate one return for each of the unit-variance `shocks`."""
        returns, variance, theta = [], self.omega / (1 - self.alpha - self.beta), self.theta
        for shock in shocks.tolist():
            news = variance**0.5 * shock
            innovation = (1 + 2 * theta * self.b) * news - theta * (news**2 - variance)
            returns.append(self.gamma0 + self.gamma1 * variance + innovation)
            variance = self.omega + self.alpha * (news - self.b) ** 2 + self.beta * variance
        return np.array(returns)


def feedback_models(returns: ArrayLike) -> VolatilityModels:
    """Fit Campbell and Hentschel's model with neither effect, leverage (b), feedback (gamma1 and theta) and both.

    Each optimisation starts from the estimates of the models nested in it, hence from theta = 0. A maximum is rejected
    if the derivative of a return with respect to its news is near zero, where the likelihood is unbounded.

    Parameters
    ----------
    returns : array_like
        At least 250 log returns over consecutive trading days (0.01 is 1%).

    Returns
    -------
    VolatilityModels
        As from `leverage_models`, with estimates for percent returns. The robust tests are score tests: with fat tails,
        a Wald test for feedback rejects at twice its nominal level.

    References
    ----------
    Campbell and Hentschel (1992), No news is good news: an asymmetric model of changing volatility in stock returns.

    Examples
    --------
    >>> import numpy as np
    >>> from arch.data import sp500
    >>> import oilkernel
    >>> models = oilkernel.feedback_models(np.diff(np.log(sp500.load()["Adj Close"])))
    >>> tests = models.tests.set_index(["null", "alternative"])
    >>> bool(tests.loc[("neither", "leverage"), "robust_p"] < 0.01)
    True
    """
    likelihood = QuasiLikelihood(returns, MIN_ALPHA)
    points: dict[str, VolatilityParameters] = {}
    fits, failures = {}, {}
    for name, model in FEEDBACK_MODELS.items():
        starts = [points[null] for null, alternative in NESTED_MODEL_PAIRS if alternative == name and null in points]
        try:
            points[name] = likelihood.find_maximum(model, starts or INITIAL_POINTS)
            fits[name] = likelihood.build_fit(model, points[name], require_concave=True)
        except OilkernelError as error:
            failures[name] = str(error)
    robust_p = {
        (null, alternative): likelihood.compute_score_p_value(
            FEEDBACK_MODELS[null], FEEDBACK_MODELS[alternative], points[null]
        )
        if null in fits
        else np.nan
        for null, alternative in NESTED_MODEL_PAIRS
    }
    return VolatilityModels(
        "Campbell-Hentschel models", likelihood.return_count, likelihood.sd, fits, failures, robust_p
    )
