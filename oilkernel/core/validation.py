"""Array type aliases, validation of user input before it reaches the compiled kernels, and group offsets."""

from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from oilkernel.core.errors import InputError

type FloatArray = NDArray[np.float64]
type IntArray = NDArray[np.signedinteger]
type BoolArray = NDArray[np.bool_]
type DateArray = NDArray[np.datetime64]

DATE_TEXT_PATTERN = r"\d{8}$|\d{4}-\d{2}$|\w{1,9}[-/. ]\w{1,9}[-/., ]+\d{2,4}"


def check_finite_array(values: ArrayLike, name: str) -> FloatArray:
    """Return `values` as a C-contiguous float64 array, or raise `InputError` if any is masked or not finite."""
    if isinstance(values, np.ma.MaskedArray) and values.mask.any():
        raise InputError(f"{name} has masked values. Drop those rows first.")
    try:
        array = np.asarray(values, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers: {error}") from None
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite, but {np.count_nonzero(~np.isfinite(array))} of its values are not")
    return array


def check_positive_array(values: ArrayLike, name: str) -> FloatArray:
    """Return `values` as a float64 array, or raise `InputError` unless all are finite and positive."""
    array = check_finite_array(values, name)
    if (array <= 0).any():
        raise InputError(f"{name} must be positive, not {array.min():g}")
    return array


def check_positive_number(value: float, name: str) -> float:
    """Return `value` as a float, or raise `InputError` unless it is a finite positive scalar."""
    if not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise InputError(f"{name} must be one positive number, not {value!r}")
    return float(value)


def check_indexes_aligned(left: object, right: object, names: str) -> None:
    """Raise `InputError` if `left` and `right` are pandas objects with different indexes."""
    pandas_types = pd.Series, pd.DataFrame
    if isinstance(left, pandas_types) and isinstance(right, pandas_types) and not left.index.equals(right.index):
        raise InputError(f"{names} have different indexes, so their rows may not correspond. Align them first.")


def sort_by_date(*arrays: Any, name: str, allow_duplicates: bool = False) -> tuple[Any, ...]:
    """Sort the rows of all `arrays` by the date index of those that are pandas objects, which must be equal.

    Without a date index they are returned unchanged. `name` identifies them in an `InputError`.
    """
    indexed = [array for array in arrays if isinstance(array, pd.Series | pd.DataFrame)]
    for array in indexed[1:]:
        check_indexes_aligned(indexed[0], array, name)
    if not indexed or (dates := _parse_date_index(indexed[0].index, name)) is None:
        return arrays
    if dates.hasnans:
        raise InputError(f"the index of {name} has a missing date. Drop that row.")
    if dates.has_duplicates and not allow_duplicates:
        raise InputError(f"the index of {name} repeats the date {dates[dates.duplicated()][0]}. Keep one row per date.")
    order = dates.argsort(kind="stable")

    def sort_rows(array: Any) -> Any:
        if np.shape(array)[:1] != order.shape:  # a scalar, or a length mismatch that the caller reports
            return array
        return array.iloc[order] if isinstance(array, pd.Series | pd.DataFrame) else np.asanyarray(array)[order]

    return tuple(map(sort_rows, arrays))


def _parse_date_index(index: pd.Index, name: str) -> pd.Index | None:
    """Return the first level of `index` that contains dates, or None."""
    for level in map(index.get_level_values, range(index.nlevels)):
        if level.inferred_type in ("datetime64", "datetime", "date", "period"):
            return level
        if level.inferred_type == "string" and level.astype(str).str.match(DATE_TEXT_PATTERN).any():
            try:
                return pd.to_datetime(level, format="ISO8601", utc=True)
            except ValueError:
                raise InputError(
                    f"the index of {name} contains dates as text that is not YYYY-MM-DD, so their order is ambiguous. "
                    "Convert it with pandas.to_datetime."
                ) from None
    return None


def check_integer(value: object, name: str, minimum: int) -> int:
    """Return `value` as an int, or raise `InputError` unless it is an integer of at least `minimum`."""
    if not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{name} must be an integer of at least {minimum}, not {value!r}")
    return int(value)


def find_group_offsets(*keys: NDArray[np.generic]) -> IntArray:
    """Return the start index of each group of consecutive equal `keys`, followed by the total length."""
    return np.flatnonzero(np.append(~flag_repeats(*keys), True))


def flag_repeats(*keys: NDArray[np.generic]) -> BoolArray:
    """Flag the rows whose `keys` equal those of the previous row."""
    is_repeat = np.ones(len(keys[0]), dtype=bool)
    is_repeat[:1] = False
    for key in keys:
        is_repeat[1:] &= key[1:] == key[:-1]
    return is_repeat


def expand_group_indices(offsets: IntArray) -> IntArray:
    """Return the group index of each element, given the group `offsets`."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
