"""Conversion of option prices that vendors store as integers: fixed-point prices, and eighths of a cent."""

import numpy as np
import pandas as pd

from oilkernel.market.io.raw_table import RawTable

EIGHTHS = "in eighths"

_MIN_FIXED_POINT_PRICE = 1e6  # above any decimal premium; one cent is 1e7 in units of 1e-9
_FIXED_POINT_NULL = float(np.iinfo(np.int64).max)
_GRAIN_CONTRACT_PATTERN = r"(O?Z[CSWO]|O?KE|PY|CZ|WZ|OO|[CSWO])[A-Z]\d\d"  # CBOT's Globex and clearing codes
_MIN_DISTINCT_PRICES = 40  # decimal prices avoid a last digit of 8 or 9 with probability 0.8 ** 40, about 1e-4
_MIN_DISTINCT_LAST_DIGITS = 6  # a tick size of 5 or 25 also avoids 8 and 9


def convert_price_units(frames: list[pd.DataFrame], table: RawTable, is_futures: bool) -> str | None:
    """Convert the prices in `frames`, all from `table`, to decimals in place. Return the original unit, if any."""
    fixed_point_scale = table.layout.fixed_point_scale
    if fixed_point_scale == 1 and not is_futures:
        return None
    if table.members and (fixed_point_scale != 1 or not _has_decimal_prices_daily(frames)):
        table.raise_if_batch()
    prices = np.concatenate([frame[["bid", "ask"]].to_numpy().ravel() for frame in frames])
    prices = prices[prices > 0]
    if not len(prices):
        return None
    if fixed_point_scale != 1 and np.median(prices) >= _MIN_FIXED_POINT_PRICE:
        for frame in frames:
            for name in ("bid", "ask"):
                frame[name] = frame[name].where(frame[name] < _FIXED_POINT_NULL) / fixed_point_scale
        return f"times {fixed_point_scale:g}"
    if is_futures and _are_eighths(np.unique(prices), frames):
        for frame in frames:
            for name in frame.columns.intersection(["bid", "ask", "future"]):
                if _has_octal_last_digits(frame[name].dropna().to_numpy()):
                    frame[name] = frame[name] // 10 + frame[name] % 10 / 8
        return EIGHTHS
    return None


def _has_decimal_prices_daily(frames: list[pd.DataFrame]) -> bool:
    """Return whether each day has an ask that can't be in eighths."""
    quotes = pd.concat([frame[["date", "ask"]] for frame in frames])
    is_decimal = (quotes["ask"] > 0) & ~np.isin(quotes["ask"] % 10, range(8))
    return bool(quotes["date"].isin(quotes["date"].to_numpy()[is_decimal]).all())


def _has_octal_last_digits(prices: np.ndarray) -> bool:
    return bool(np.isin(prices % 10, range(8)).all())


def _are_eighths(distinct_prices: np.ndarray, frames: list[pd.DataFrame]) -> bool:
    """Return whether the last digit counts eighths, as in CME's grain files, where 124 is 12 4/8."""
    if not _has_octal_last_digits(distinct_prices):
        return False
    contracts = pd.Series([code for frame in frames if "contract" in frame for code in frame["contract"].unique()])
    if len(contracts) and contracts.astype("str").str.fullmatch(_GRAIN_CONTRACT_PATTERN).all():
        return True
    digit_count = len(np.unique(distinct_prices % 10))
    return len(distinct_prices) >= _MIN_DISTINCT_PRICES and digit_count >= _MIN_DISTINCT_LAST_DIGITS
