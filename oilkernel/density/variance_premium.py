"""The variance risk premium: realized, and as implied by each calibration."""

import numpy as np
import pandas as pd

from oilkernel.core.calendar import DAYS_PER_YEAR
from oilkernel.core.errors import ShortSampleError
from oilkernel.core.validation import BoolArray, FloatArray, IntArray
from oilkernel.density.pricing_kernel.overlap import estimate_sum_covariance, select_cosine_count
from oilkernel.density.pricing_kernel.regimes import is_high_volatility, split_regimes
from oilkernel.density.risk_neutral import RiskNeutralDensities, select_fits
from oilkernel.market.underlying.returns import compute_daily_returns
from oilkernel.surface.priced_moments import compute_priced_moments

MIN_COSINE_COUNT = 2


def compute_realized_volatility(scores: pd.DataFrame, prices: pd.DataFrame) -> pd.Series:
    """Return the annualized realized volatility in percent over each outcome's window, indexed by date.

    It is NaN if the outcome or any daily return in its window is missing.
    """
    return pd.Series(100 * np.sqrt(compute_outcome_variances(scores, prices)["variance"].to_numpy()), scores["date"])


def compute_outcome_variances(scores: pd.DataFrame, prices: pd.DataFrame) -> pd.DataFrame:
    """Return `compute_realized_variances` over each outcome's window, or NaN without an outcome."""
    start, closes = scores["position"].to_numpy(), scores["closes"].to_numpy()
    maturity = scores["maturity"].where(scores["outcome"].notna()).to_numpy()
    return compute_realized_variances(prices, start, start + closes, maturity)


def compute_realized_variances(
    prices: pd.DataFrame, start: IntArray, end: IntArray, maturity: FloatArray
) -> pd.DataFrame:
    """Return the annualized variance and semivariances of the daily returns on the rows (start, end] of `prices`.

    They are NaN if the window is empty or has a missing return, or if `start` is negative. `maturity` is in years.
    """
    returns = compute_daily_returns(prices).to_numpy()
    terms = np.column_stack([returns**2, np.minimum(returns, 0) ** 2, np.maximum(returns, 0) ** 2, np.isnan(returns)])
    cumulative = np.nancumsum(terms, axis=0)
    sums = cumulative[end] - cumulative[start]
    is_complete = (start >= 0) & (end > start) & (sums[:, 3] == 0) & (maturity > 0)
    variances = sums[:, :3] / np.where(is_complete, maturity, np.nan)[:, None]
    return pd.DataFrame(variances, columns=["variance", "downside_semivariance", "upside_semivariance"])


def estimate_variance_premium(
    fits: pd.DataFrame,
    quotes: pd.DataFrame,
    forwards: pd.DataFrame,
    prices: pd.DataFrame,
    scores: pd.DataFrame,
    moments_by_method: pd.DataFrame,
    horizon: int,
    clip: float,
) -> pd.DataFrame:
    """Return one row per volatility regime and measure, over the days after the burn-in that have an outcome.

    `moments_by_method` is from `compute_moments_by_method`. The columns are regime, measure, days, unconverged, the
    mean volatility (annualized percent), the premium (risk-neutral variance minus the measure's, in squared percent),
    its se, median_premium, and support. Realized variance is compared with the untruncated variance of
    `compute_priced_moments`, and a calibration's with the equally truncated risk-neutral variance.
    """
    realized = compute_realized_volatility(scores, prices).dropna()
    truncated = moments_by_method.pivot(index="date", columns="method", values="vol")[
        moments_by_method["method"].unique()
    ]
    truncated = truncated[truncated.index.isin(realized.index)]
    if truncated.empty:
        raise ShortSampleError(f"no day has both a physical density and a {horizon}-day outcome")
    scores = scores[scores["date"].isin(truncated.index)]
    priced = compute_priced_moments(select_fits(fits, scores["date"]), quotes, horizon / DAYS_PER_YEAR)
    untruncated = 100 * np.sqrt(priced["variance"].to_numpy())
    # Each value is (volatility, risk-neutral volatility for comparison, truncation point of both).
    measures = {
        "risk_neutral_whole": (untruncated, untruncated, np.inf),
        "realised": (realized[truncated.index].to_numpy(), untruncated, np.inf),
    }
    for name, column in truncated.items():
        measures[str(name)] = (
            column.to_numpy(),
            truncated["risk_neutral"].to_numpy(),
            moments_by_method["support"].iloc[0],
        )

    is_high = is_high_volatility(RiskNeutralDensities.from_scores(scores, fits, forwards, clip).volatility)
    cosine_count, rows = select_cosine_count(len(scores), scores["closes"].mean()), []
    for regime, in_regime in {"all": np.ones_like(is_high), **split_regimes(is_high)}.items():
        for measure, (volatility, implied, support) in measures.items():
            mask = in_regime & np.isfinite(volatility)
            row = {"regime": regime, "measure": measure, "days": mask.sum(), "unconverged": (in_regime & ~mask).sum()}
            if mask.any():
                row["volatility"] = volatility[mask].mean()
            if mask.any() and not measure.startswith("risk_neutral"):
                premium = implied**2 - volatility**2
                row["premium"], row["se"] = estimate_mean_and_se(premium, mask, cosine_count)
                row["median_premium"] = np.median(premium[mask])
            rows.append(row | {"support": support})
    return pd.DataFrame(rows)


def estimate_mean_and_se(values: FloatArray, mask: BoolArray, cosine_count: int) -> tuple[float, float]:
    """Return the mean of `values[mask]` and its standard error, which is NaN if `cosine_count` is too small."""
    mean = float(values[mask].mean())
    if cosine_count < MIN_COSINE_COUNT:
        return mean, np.nan
    residuals = np.where(mask, values - mean, 0)[:, None] / mask.sum()
    return mean, float(np.sqrt(estimate_sum_covariance(residuals, cosine_count)[0, 0]))
