"""The pipeline stages that apply the mechanisms' estimators to a cleaned market."""

import numpy as np
import pandas as pd

from oilkernel.core.calendar import TRADING_DAYS_PER_YEAR
from oilkernel.core.validation import FloatArray
from oilkernel.market.metadata import MarketMetadata
from oilkernel.market.underlying.returns import MAX_CLOSURE_DAYS, compute_daily_returns
from oilkernel.mechanisms.capm import conditional_capm
from oilkernel.mechanisms.feedback import feedback_models
from oilkernel.mechanisms.kernel_regression import kernel_regression
from oilkernel.mechanisms.leverage import leverage_models
from oilkernel.regression.design import list_design_moments


def fit_market_volatility_models(
    prices: pd.DataFrame, metadata: MarketMetadata
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Fit the leverage and feedback models over the date range of the quotes.

    Return the estimates (with a `failure` row for each model that has no fit), the tests and the news-impact curves.
    """
    returns = compute_daily_returns(prices).loc[metadata.first_day : metadata.last_day].dropna()
    families = {"leverage": leverage_models(returns), "feedback": feedback_models(returns)}
    estimates = []
    for family, models in families.items():
        failures = pd.DataFrame(list(models.failures.items()), columns=["model", "failure"], dtype="str")
        estimates.append(pd.concat([models.to_frame(), failures]).assign(family=family, returns=models.return_count))
    return (
        pd.concat(estimates, ignore_index=True),
        pd.concat([models.tests.assign(family=family) for family, models in families.items()], ignore_index=True),
        families["leverage"].news_impact.merge(families["feedback"].news_impact, on="news"),
    )


def fit_market_capm(
    index_prices: pd.DataFrame, prices: pd.DataFrame, metadata: MarketMetadata
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Fit the conditional CAPM over the date range of the quotes, on the days with a close in both series.

    Return the estimates, and the daily beta and premium. A missing interest rate is treated as zero.
    """
    returns = compute_daily_returns(prices)
    asset = pd.DataFrame({"log_price": returns.fillna(0).cumsum(), "gap_count": returns.isna().cumsum()})
    asset = asset.assign(rate=prices["rate"].fillna(0).to_numpy() / TRADING_DAYS_PER_YEAR)
    joined = asset.join(index_prices.set_index("date")[["adjusted"]].apply(np.log), how="inner").dropna()
    joined = joined.loc[metadata.first_day : metadata.last_day]
    changes = joined.diff()
    is_contiguous = (changes["gap_count"] == 0) & (joined.index.to_series().diff().dt.days <= MAX_CLOSURE_DAYS)
    excess_returns = changes[["log_price", "adjusted"]].apply(np.expm1).sub(joined["rate"], axis=0)[is_contiguous]
    result = conditional_capm(excess_returns["log_price"], excess_returns["adjusted"])
    return result.to_frame(), pd.DataFrame({"beta": result.beta, "premium": result.premium}).reset_index()


def estimate_moment_responses(design: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Regress each moment's daily change on the same day's log return, by kernel regression and piecewise linearly.

    The columns are `x` (the log return), `fit`, `lower`, `upper`, `moment`, `two_slopes` (least squares on the positive
    and negative return, as the quantile regressions assume) and `bandwidth`.
    """
    returns = (design["rise_0"] + design["drop_0"]).to_numpy()
    grid = np.linspace(np.quantile(returns, 0.01), np.quantile(returns, 0.99), 81)
    frames = []
    for moment in list_design_moments(design):
        change = (design[f"{moment}_0"] - design[f"{moment}_1"]).to_numpy()
        regression = kernel_regression(returns, change)
        two_slopes = _build_piecewise_basis(grid) @ np.linalg.lstsq(_build_piecewise_basis(returns), change)[0]
        band = regression.band(grid, seed=seed)
        frames.append(band.assign(moment=moment, two_slopes=two_slopes, bandwidth=regression.bandwidth))
    return pd.concat(frames, ignore_index=True)


def _build_piecewise_basis(x: FloatArray) -> FloatArray:
    return np.column_stack([np.ones_like(x), np.maximum(x, 0), np.minimum(x, 0)])
