"""Each day's quoted strike range, and the share of the risk-neutral density and of its moments that lies outside it."""

import numpy as np
import pandas as pd

from oilkernel.core.specification import MOMENT_COLUMNS
from oilkernel.density.grid import UNTRUNCATED_SUPPORT
from oilkernel.density.options import MomentOptions
from oilkernel.density.risk_neutral import RiskNeutralDensities
from oilkernel.surface.strike_range import compute_quoted_strike_range

RANGE_COLUMNS = ["strike_low_sd", "strike_high_sd"]
SHARE_COLUMNS = ["extrapolated_probability", "extrapolated_m2", "extrapolated_m3", "extrapolated_m4"]
NODES_PER_UNIT_T = 12  # in each interval, per unit of the grid's half-width in t = arcsinh(2 * standard deviations)

# The largest median share at which the strikes identify volatility, skewness and kurtosis. See "Strike coverage" in
# docs/validation.md for their basis. Quantile-based moments are judged by the share of the probability.
TRUNCATED_THRESHOLDS, UNTRUNCATED_THRESHOLDS, QUANTILE_THRESHOLDS = (0.97, 0.95, 0.9), (0.97, 0.8, 0.8), (0.4, 0.4, 0.2)
MAX_MEASURED_SUPPORT = 4  # a wider grid takes UNTRUNCATED_THRESHOLDS


def compute_strike_coverage(
    risk_neutral: RiskNeutralDensities, quotes: pd.DataFrame, dates: pd.Series, support: float | None
) -> pd.DataFrame:
    """Return `RANGE_COLUMNS` and `SHARE_COLUMNS` for the densities of `dates`.

    The range is in at-the-money standard deviations from the forward. The shares are of the probability and of the
    second, third and fourth absolute central moment of the density truncated at `support`.
    """
    sd = risk_neutral.sd[:, None]
    strike_range = compute_quoted_strike_range(quotes, dates, risk_neutral.maturity) / sd
    t_limit = np.arcsinh(2 * (support or UNTRUNCATED_SUPPORT))
    low, high = np.clip(np.arcsinh(2 * strike_range), -t_limit, t_limit).T
    # Gauss-Legendre rules on the two tails, and on each side of the forward, where a density can peak sharply.
    edges = np.column_stack(np.broadcast_arrays(-t_limit, low, 0.0, high, t_limit))[..., None]
    nodes, weights = np.polynomial.legendre.leggauss(int(NODES_PER_UNIT_T * t_limit))
    half_widths = np.diff(edges, axis=1) / 2
    t = (edges[:, :-1] + half_widths * (nodes + 1)).reshape(len(sd), -1)
    x = np.sinh(t) / 2
    pdf = risk_neutral.evaluate_at(np.arange(len(sd)), risk_neutral.carry[:, None] + sd * x).pdf
    masses = np.maximum(pdf, 0) * np.cosh(t) * (half_widths * weights).reshape(t.shape)
    deviations = np.abs(x - np.average(x, axis=1, weights=masses, keepdims=True))
    is_outside, squares = np.repeat([1.0, 0.0, 0.0, 1.0], len(nodes)), masses * deviations**2
    integrands = masses, squares, squares * deviations, squares * deviations**2
    shares = [np.vecdot(values, is_outside) / values.sum(axis=1) for values in integrands]
    return pd.DataFrame(np.column_stack([strike_range, *shares]), columns=[*RANGE_COLUMNS, *SHARE_COLUMNS])


def summarize_strike_coverage(coverage: pd.DataFrame, options: MomentOptions) -> pd.DataFrame:
    """Return one row per moment, given the daily `RANGE_COLUMNS` and `SHARE_COLUMNS`.

    The columns are moment; the medians of the range and of extrapolated_probability; share, the median of that moment's
    share; threshold; days_above, the fraction of days over it; and identified, whether `share` is at most `threshold`.
    """
    if options.definition == "quantile":
        columns, thresholds = SHARE_COLUMNS[:1] * len(MOMENT_COLUMNS), QUANTILE_THRESHOLDS
    else:
        is_truncated = (options.support or np.inf) <= MAX_MEASURED_SUPPORT
        columns, thresholds = SHARE_COLUMNS[1:], TRUNCATED_THRESHOLDS if is_truncated else UNTRUNCATED_THRESHOLDS
    shares = coverage[columns].to_numpy()
    summary = pd.DataFrame({"moment": MOMENT_COLUMNS} | coverage[[*RANGE_COLUMNS, SHARE_COLUMNS[0]]].median().to_dict())
    summary = summary.assign(
        share=np.median(shares, axis=0), threshold=thresholds, days_above=(shares > thresholds).mean(axis=0)
    )
    return summary.assign(identified=summary["share"] <= summary["threshold"])
