"""Quantile local projections of each moment on the day's positive and negative return."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from oilkernel.core.errors import ShortSampleError
from oilkernel.core.result import Result, set_simulated_flag
from oilkernel.density.sources import DensitySource, resolve_densities
from oilkernel.market.underlying.returns import compute_daily_returns
from oilkernel.regression.bootstrap import bootstrap_quantile_process
from oilkernel.regression.design import MIN_ROWS_PER_COLUMN, build_design, list_design_moments
from oilkernel.regression.equations import select_bootstrap_blocks
from oilkernel.regression.options import MIN_BLOCK_COUNT, BootstrapOptions, RegressionOptions
from oilkernel.regression.slopes import RETURN_UNIT
from oilkernel.regression.terms import CONSTANT, Term
from oilkernel.studies.followups.daily_series import shift_trading_days
from oilkernel.studies.followups.options import RESPONSE_QUANTILES, ResponseOptions, list_reported_days

SHOCK_RETURNS = frozendict(rise=RETURN_UNIT, drop=-RETURN_UNIT)
DESIGN_SETTINGS = ("measure", "logs", "lags", "start", "end", "drop_wildest_months")
"""The `regression` settings that apply. A projection is always of a level, on the earlier days' moments."""


class ImpulseResponseOptions(ResponseOptions, BootstrapOptions):
    """The keyword arguments of `estimate_impulse_responses` other than DESIGN_SETTINGS."""


@dataclass(frozen=True, repr=False, eq=False)
class ImpulseResponses(Result):
    """The result of `estimate_impulse_responses`."""

    responses: pd.DataFrame
    """The columns of `compute_impulse_responses`."""
    horizon: int
    logs: bool
    simulated: bool
    title_suffix: str

    @property
    def title(self) -> str:
        return f"Responses of the {self.horizon}-day moments to a 1% return, by days ahead{self.title_suffix}"

    def to_frame(self) -> pd.DataFrame:
        """Return `responses`."""
        return self.responses

    def _build_summary(self) -> pd.DataFrame:
        days_ahead = self.responses["days_ahead"]
        responses = self.responses[days_ahead.isin(list_reported_days(int(days_ahead.max())))]
        return responses.pivot_table("response", ["moment", "shock", "quantile"], "days_ahead", sort=False)


def estimate_impulse_responses(
    densities: DensitySource, *, seed: int = 0, threads: int = 1, **settings: Any
) -> ImpulseResponses:
    """Estimate how each moment's quantiles respond to a 1% rise or fall, on that day and the following ones.

    The moment on day t + h is regressed on the positive and negative return of day t, their lags, and the three
    moments up to day t - 1. Standard errors are from a circular block bootstrap.

    Parameters
    ----------
    densities : DailyDensities or SavedRun
        The result of `daily_densities` or of `open_run`.
    seed : int
        The random seed of the bootstrap.
    threads : int
        The number of worker threads.
    **settings
        `response_days`, the largest h; `replications` and `block`; and the `regression` settings `measure`, `logs`,
        `lags`, `start`, `end` and `drop_wildest_months`.

    Returns
    -------
    ImpulseResponses
        `to_frame()` has moment, shock (rise or drop), quantile (0.1, 0.5 or 0.9), days_ahead, response, se, p_value
        and days. A response is in the moment's units, and is positive if the move raises the moment.

    References
    ----------
    Jordà (2005), "Estimation and inference of impulse responses by local projections", American Economic Review 95.

    Examples
    --------
    >>> import oilkernel
    >>> result = oilkernel.estimate_impulse_responses(oilkernel.open_run("results"), response_days=2, replications=50)
    >>> responses = result.to_frame().set_index(["moment", "shock", "quantile", "days_ahead"])["response"]
    >>> bool(responses["vol", "drop", 0.5, 0] > 0)
    True
    """
    regression = RegressionOptions.parse({name: settings.pop(name) for name in DESIGN_SETTINGS if name in settings})
    options, densities = ImpulseResponseOptions.parse(settings), resolve_densities(densities)
    responses = compute_impulse_responses(
        densities.moments, densities.market.prices, regression, options, options.response_days, seed, threads
    )
    set_simulated_flag(responses, densities.simulated)
    return ImpulseResponses(responses, densities.horizon, regression.logs, densities.simulated, densities.title_suffix)


def compute_impulse_responses(
    moments: pd.DataFrame,
    prices: pd.DataFrame,
    regression: RegressionOptions,
    bootstrap: BootstrapOptions,
    response_days: int,
    seed: int,
    threads: int = 1,
) -> pd.DataFrame:
    """Return moment, shock, quantile, days_ahead, response, se, the pointwise two-sided p_value, and days."""
    options = RegressionOptions(**{name: getattr(regression, name) for name in DESIGN_SETTINGS})
    design = build_design(moments, prices, options)[0]
    block_length = select_bootstrap_blocks(design, bootstrap, seed).block_length
    returns, names = compute_daily_returns(prices), list_design_moments(design)
    by_date = design.set_index("date")
    levels = by_date[[Term(name, 0).name for name in names]]
    X = by_date.drop(columns=levels.columns).assign(**{CONSTANT.name: 1.0})
    frames = []
    for days_ahead in range(response_days + 1):
        outcomes = shift_trading_days(levels, returns, days_ahead).dropna()
        if len(outcomes) < MIN_ROWS_PER_COLUMN * X.shape[1] and days_ahead:
            raise ShortSampleError(
                f"only {len(outcomes):,} days have moments {days_ahead} trading days later. Use a longer sample, or "
                f"set followups.response_days to at most {days_ahead - 1}."
            )
        # Each further day ahead loses a row, which must not invalidate a block length that suits the regressions.
        block = min(block_length, len(outcomes) // MIN_BLOCK_COUNT)
        regressors = X.loc[outcomes.index]
        for name, column in zip(names, outcomes.columns, strict=True):
            projection = fit_local_projection(
                regressors, outcomes[column], bootstrap.replications, block, seed, threads
            )
            frames.append(projection.assign(moment=name, days_ahead=days_ahead, days=len(outcomes)))
    responses = pd.concat(frames).sort_values(["shock", "quantile"], ascending=[False, True], kind="stable")
    responses = responses.sort_values("moment", key=lambda column: column.map(names.index), kind="stable")
    columns = ["moment", "shock", "quantile", "days_ahead", "response", "se", "p_value", "days"]
    return responses[columns].reset_index(drop=True)


def fit_local_projection(
    X: pd.DataFrame, y: pd.Series, replications: int, block_length: int, seed: int, threads: int = 1
) -> pd.DataFrame:
    """Return shock, quantile, response, se and p_value, from the coefficients of rise_0 and drop_0 in `X`."""
    fit = bootstrap_quantile_process(X, y, RESPONSE_QUANTILES, replications, block_length, seed, threads)
    columns = [fit.names.index(Term(shock, 0).name) for shock in SHOCK_RETURNS]
    response = (fit.coef[:, columns] * list(SHOCK_RETURNS.values())).T.ravel()
    se = RETURN_UNIT * np.maximum(fit.se, fit.rounding_error)[:, columns].T.ravel()
    return pd.DataFrame(
        {
            "shock": np.repeat(list(SHOCK_RETURNS), len(RESPONSE_QUANTILES)),
            "quantile": np.tile(RESPONSE_QUANTILES, len(SHOCK_RETURNS)),
            "response": response,
            "se": se,
            "p_value": 2 * ndtr(-np.abs(response) / se),
        }
    )
