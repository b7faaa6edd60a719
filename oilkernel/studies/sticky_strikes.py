"""The stickiness ratio: the share of the change predicted by sticky strikes that the moments show."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from oilkernel.core.result import Result, format_simulated_suffix, set_simulated_flag
from oilkernel.core.specification import DEFAULT_BLOCK_LENGTH, STICKY_MOMENTS
from oilkernel.density.sources import DensitySource, resolve_densities
from oilkernel.density.sticky_strikes import predict_sticky_changes
from oilkernel.market.underlying.returns import compute_daily_returns
from oilkernel.regression.bootstrap import bootstrap_quantile_process, create_circular_blocks
from oilkernel.studies.options import RobustnessOptions

MIN_PREDICTED_CHANGE = 5e-4  # a smaller median absolute prediction is the fitting error of a flat smile


@dataclass(frozen=True, repr=False, eq=False)
class Stickiness(Result):
    """The result of `estimate_stickiness`."""

    estimates: pd.DataFrame
    """The columns of `estimate_stickiness_ratios`, with one row for skewness and one for kurtosis."""
    predicted_changes: pd.DataFrame
    """date, and the changes of the risk-neutral vol, skew and kurt that fully sticky strikes predict."""
    horizon: int
    simulated: bool

    @property
    def ratio(self) -> float:
        """The ratio for skewness: 0 if the smile moves with the forward, and 1 if it stays at its strikes."""
        return float(self.estimates.set_index("moment")["ratio"]["skew"])

    @property
    def se(self) -> float:
        """The block-bootstrap standard error of `ratio`."""
        return float(self.estimates.set_index("moment")["se"]["skew"])

    @property
    def title(self) -> str:
        return f"Stickiness ratios of the {self.horizon}-day moments{format_simulated_suffix(self.simulated)}"

    def to_frame(self) -> pd.DataFrame:
        """Return `estimates`."""
        return self.estimates


def estimate_stickiness(
    densities: DensitySource,
    *,
    replications: int = RobustnessOptions().replications,
    block: int = DEFAULT_BLOCK_LENGTH,
    seed: int = 0,
) -> Stickiness:
    """Estimate how far implied volatilities stay at their strikes overnight.

    If they do, a return moves the forward along a curved smile, and skewness and kurtosis change without any news.
    Each day's smile is shifted by the next day's return and refitted, which predicts that change. The ratio is the
    median-regression slope of the observed change in risk-neutral skewness on the prediction.

    Parameters
    ----------
    densities : DailyDensities or SavedRun
        The result of `daily_densities`, for fits of a registered surface model.
    replications : int
        The number of bootstrap resamples.
    block : int
        The block length in trading days. The sample must contain at least eight blocks.
    seed : int
        The random seed of the bootstrap.

    Returns
    -------
    Stickiness
        `ratio` is 0 if the smile moves with the forward and 1 if it stays at its strikes, and `se` is its standard
        error. Both are NaN if the smile is flat. `estimates` adds kurtosis, and the ratios with the standardized return
        as a second regressor. `predicted_changes` is the control of `moment_regressions(sticky_strike=True)`.

    References
    ----------
    Derman (1999), "Regimes of volatility", Risk 12(4).

    Examples
    --------
    >>> import oilkernel
    >>> market = oilkernel.load_market("quotes.csv", "prices.csv", "rates.csv", end="2019-12-31")
    >>> densities = oilkernel.daily_densities(market, oilkernel.calibrate(market))
    >>> stickiness = oilkernel.estimate_stickiness(densities)
    >>> bool(stickiness.ratio < 0.5)
    True
    """
    densities = resolve_densities(densities)
    changes = predict_sticky_changes(densities)
    estimates = estimate_stickiness_ratios(
        changes, densities.moments, densities.market.prices, replications, block, seed
    )
    return Stickiness(
        set_simulated_flag(estimates, densities.simulated), changes, densities.horizon, densities.simulated
    )


def estimate_stickiness_ratios(
    predicted_changes: pd.DataFrame,
    moments: pd.DataFrame,
    prices: pd.DataFrame,
    replications: int,
    block_length: int,
    seed: int,
) -> pd.DataFrame:
    """Return moment, days, ratio and se; partial_ratio and partial_se; and return_correlation.

    The partial ratio holds the standardized return fixed, which is the return over the previous day's volatility.
    `return_correlation` is the prediction's correlation with it. The estimates are NaN if the smile is flat.
    """
    returns = compute_daily_returns(prices)
    levels = moments.set_index("date").reindex(returns.index)
    rows = []
    for moment in STICKY_MOMENTS:
        sample = pd.DataFrame(
            {
                "observed": levels[f"{moment}_q"].diff(),
                "predicted": predicted_changes.set_index("date")[moment].reindex(returns.index),
                "constant": 1.0,
                "return": returns / levels["vol_q"].shift(),
            }
        ).dropna()
        create_circular_blocks(len(sample), block_length, seed)  # raises ShortSampleError, also for an empty sample
        estimates = dict.fromkeys(["ratio", "se", "partial_ratio", "partial_se", "return_correlation"], np.nan)
        if sample["predicted"].abs().median() > MIN_PREDICTED_CHANGE:
            estimates["return_correlation"] = sample["predicted"].corr(sample["return"])
            for prefix, controls in {"": ["constant"], "partial_": ["constant", "return"]}.items():
                X = sample[["predicted", *controls]]
                fit = bootstrap_quantile_process(X, sample["observed"], [0.5], replications, block_length, seed)
                estimates |= {f"{prefix}ratio": fit.coef[0, 0], f"{prefix}se": fit.se[0, 0]}
        rows.append({"moment": moment, "days": len(sample), **estimates})
    return pd.DataFrame(rows)
