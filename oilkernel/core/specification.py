"""The paper's specification: sample period, horizons, significance level, quantiles and hypotheses.

This module imports no numerical library, because the settings and the Snakefile use it.
"""

from datetime import date

SAMPLE_START, SAMPLE_END = date(2013, 11, 1), date(2026, 6, 30)
MAIN_HORIZON = 30  # calendar days
HORIZONS = (MAIN_HORIZON, 5)
SIGNIFICANCE_LEVEL = 0.05
DEFAULT_BLOCK_LENGTH = 25  # trading days in a bootstrap block

QUANTILE_LEVELS = tuple(step / 20 for step in range(1, 20))
QUANTILE_REGIONS = frozendict(all=(0.0, 1.0), low=(0.05, 0.35), mid=(0.40, 0.60), high=(0.65, 0.95))
"""The lowest and highest quantile level of each region, inclusive."""
QUANTILE_SUBREGIONS = tuple(region for region in QUANTILE_REGIONS if region != "all")

MOMENT_LABELS = frozendict(vol="Volatility", skew="Skewness", kurt="Kurtosis")
MOMENT_COLUMNS = list(MOMENT_LABELS)  # a list, because pandas reads a tuple as one column key
POSITIVE_MOMENTS = ("vol", "kurt")
STICKY_MOMENTS = ("skew", "kurt")
"""The moments whose predicted changes under sticky strikes are controls in the regressions."""

HYPOTHESIS_TERMS: frozendict[str, str | None] = frozendict(
    H1=None,
    H2=None,
    H3_rise="rise_0",
    H3_drop="drop_0",
    H4_asymmetry=None,
    H5_rise="rise_0",
    H5_drop="drop_0",
    H6_lagged_drop="drop_1",
    H6_lagged_rise="rise_1",
    H7_own_lag="own_1",
)
"""By the value of the `hypothesis` column in the results: the regression term, if a single coefficient is tested."""
