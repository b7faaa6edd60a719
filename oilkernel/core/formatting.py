"""Formatting of lists and numbers in messages and reports."""

from collections.abc import Iterable

_MAX_EXTRA_DECIMALS = 2


def truncate_list(items: Iterable[str], max_items: int | None, unit: str = "") -> list[str]:
    """Return the first `max_items` items, followed by "and N more `unit`" if any were omitted."""
    texts = list(items)
    if max_items is None or len(texts) <= max_items:
        return texts
    return [*texts[:max_items], f"and {len(texts) - max_items:,} more {unit}".rstrip()]


def format_list(items: Iterable[str], max_items: int | None = None, *, conjunction: str = "", unit: str = "") -> str:
    """Join `items` with commas: "a, b, c"; "a, b or c" with a `conjunction`; "a, b and 1 more" above `max_items`."""
    texts = list(items)
    if max_items is not None and len(texts) > max_items:
        *leading, remainder = truncate_list(texts, max_items, unit)
        return f"{', '.join(leading)} {remainder}"
    if conjunction and len(texts) > 1:
        return f"{', '.join(texts[:-1])} {conjunction} {texts[-1]}"
    return ", ".join(texts)


def format_nonzero(value: float, decimals: int) -> str:
    """Format `value` with `decimals` decimals, or with more if a nonzero value would round to zero.

    A positive value that still rounds to zero is written as an upper bound, such as "<0.0001".
    """
    for decimal_count in range(decimals, decimals + _MAX_EXTRA_DECIMALS + 1):
        if round(value, decimal_count):
            return f"{value:,.{decimal_count}f}"
    return f"<{10.0**-decimal_count:.{decimal_count}f}" if value > 0 else f"{0:.{decimals}f}"


def format_share(share: float, decimals: int = 0) -> str:
    """Format `share` as a percentage that is 0% or 100% only if `share` is 0 or 1."""
    percent = round(100 * share, 9)  # a sum of shares can miss 1 by a rounding error
    if not 99 < percent < 100:
        return f"{format_nonzero(100 * share, decimals)}%"
    for decimal_count in range(decimals, decimals + _MAX_EXTRA_DECIMALS + 1):
        if round(percent, decimal_count) < 100:
            return f"{percent:.{decimal_count}f}%"
    return f">{100 - 10.0**-decimal_count:.{decimal_count}f}%"
