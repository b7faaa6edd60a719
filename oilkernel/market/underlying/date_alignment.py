"""Comparison of the closes' returns with those of the parity-implied spot. Both are indexed by day number."""

import numpy as np
import pandas as pd

from oilkernel.core.errors import InputError
from oilkernel.market.io.datetimes import format_day_number
from oilkernel.market.underlying.forward_curve import LOG_PRICE_TOLERANCE, MIN_COMPARISON_DAYS, assign_quarters

COMMON_SHIFTS = [0, -1, 1, -2, 2]
SHIFTS = [*COMMON_SHIFTS, -3, 3, -4, 4, -5, 5]  # trading days
SHIFT_WINDOW_LENGTH = 8  # returns
# Typical return error in daily standard deviations: 0.2 for closes 15 minutes from the quotes, over 1 if shifted.
MAX_ALIGNED_ERROR = 0.45
VALIDATION_HINT = "If the closes are correct, set data.validate_closes to false."


def check_date_alignment(closes: pd.Series, implied_spots: pd.Series, sd: pd.Series, source_name: str) -> None:
    """Raise `InputError` if shifted `closes` match `implied_spots` much better, in any quarter or short window.

    `sd` is each day's standard deviation of returns.
    """
    implied_spots = implied_spots[implied_spots.index.isin(closes.index)]
    if len(implied_spots) < 3:
        return
    errors = pd.DataFrame({shift: _compute_return_errors(closes.shift(shift), implied_spots) for shift in SHIFTS})
    # Clipping limits the effect of a mistyped close.
    scaled_errors = errors.div(sd.reindex(errors.index) + LOG_PRICE_TOLERANCE, axis=0).clip(upper=2)
    for typical_errors in (_find_shifted_windows(scaled_errors), _find_shifted_quarters(scaled_errors)):
        if len(typical_errors):
            shift = int(typical_errors.idxmin(axis=1).iloc[0])
            direction = "earlier" if shift > 0 else "later"
            first_date = format_day_number(typical_errors.index[0])
            raise InputError(
                f"{source_name}: the closes are shifted against the quotes. From about {first_date}, each is dated "
                f"{abs(shift)} trading day{'s' if abs(shift) > 1 else ''} {direction} than put-call parity implies. "
                f"Check the dates and time zone of both files. {VALIDATION_HINT}"
            )


def _find_shifted_quarters(scaled_errors: pd.DataFrame) -> pd.DataFrame:
    """Return each shift's median error on the days of the quarters in which some shift halves the unshifted error."""
    quarters = scaled_errors[COMMON_SHIFTS].groupby(assign_quarters(scaled_errors.index))
    typical_errors = quarters.transform("median").where(quarters.transform("count") >= 2 * MIN_COMPARISON_DAYS)
    return typical_errors[
        (typical_errors[0] > MAX_ALIGNED_ERROR / 10)
        & (typical_errors.min(axis=1) < (typical_errors[0] / 2).clip(upper=MAX_ALIGNED_ERROR))
    ]


def _find_shifted_windows(scaled_errors: pd.DataFrame) -> pd.DataFrame:
    """Return each shift's mean error on the first days of shifted short windows, which require a larger improvement."""
    if len(scaled_errors) > 4 * MIN_COMPARISON_DAYS and scaled_errors[0].median() > MAX_ALIGNED_ERROR:
        return scaled_errors.iloc[:0]  # if most closes are wrong, some window matches a shift by chance
    window_length = min(SHIFT_WINDOW_LENGTH, len(scaled_errors) - 1)
    candidates = scaled_errors[[shift for shift in SHIFTS if abs(shift) < window_length]]
    typical_errors = (
        candidates.rolling(window_length, min_periods=max(window_length - 1, 2)).mean().shift(-window_length)
    )
    unshifted, min_error = typical_errors[0], typical_errors.min(axis=1)
    has_lower_error = (unshifted > MAX_ALIGNED_ERROR) & (min_error < (unshifted / 2.5).clip(upper=MAX_ALIGNED_ERROR))
    is_exact = (
        (unshifted > MAX_ALIGNED_ERROR / 3) & (min_error < unshifted / 10) & (window_length >= MIN_COMPARISON_DAYS - 1)
    )
    return typical_errors[has_lower_error | is_exact]


def have_matching_returns(closes: pd.Series, implied_spots: pd.Series, strict: bool) -> bool:
    """Return whether the returns of `closes` match those of `implied_spots`; true if there are too few days to test."""
    errors = _compute_return_errors(closes, implied_spots).dropna()
    median_return = np.log(implied_spots).diff().abs().median()
    tolerance = LOG_PRICE_TOLERANCE / 4 + 0.45 * median_return if strict else LOG_PRICE_TOLERANCE + 0.8 * median_return
    min_count = MIN_COMPARISON_DAYS if strict else 4 * MIN_COMPARISON_DAYS
    return len(errors) < min_count or bool(errors.median() <= tolerance)


def _compute_return_errors(closes: pd.Series, implied_spots: pd.Series) -> pd.Series:
    """Return the absolute difference between the daily log returns of `closes` and `implied_spots`."""
    return pd.Series(np.log(closes.reindex(implied_spots.index) / implied_spots)).diff().abs()
