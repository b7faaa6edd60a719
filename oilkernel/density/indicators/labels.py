"""The labels of the indicators' columns."""

import re

PREMIUM_LABELS = frozendict(
    variance_premium="Variance premium",
    downside_variance_premium="Downside variance premium",
    upside_variance_premium="Upside variance premium",
    skewness_premium="Skewness premium",
)
VARIANCE_LABELS = frozendict(
    variance="Variance",
    downside_semivariance="Downside semivariance",
    upside_semivariance="Upside semivariance",
    svix="SVIX",
    **PREMIUM_LABELS,
)
"""The annualized columns, which only the risk-neutral rows have."""


def describe_indicator(column: str) -> str:
    """Return the label of a column of `compute_indicators`."""
    if match := re.fullmatch(r"prob_(fall|rise)_([\d_]+)", column):
        return f"Probability of a {match[1]} over {_parse_percentage(match[2]):g}%"
    if match := re.fullmatch(r"p([\d_]+)", column):
        return f"{_parse_percentage(match[1]):g}% quantile of the simple return"
    return "Mean simple return" if column == "mean" else f"{VARIANCE_LABELS[column]} (annualized)"


def _parse_percentage(text: str) -> float:
    return float(text.replace("_", "."))
