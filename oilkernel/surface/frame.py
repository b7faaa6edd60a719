"""Construction of a small frame from NumPy columns."""

from collections import defaultdict
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.internals import create_dataframe_from_blocks

from oilkernel.surface.base import FitColumns

STRING_DTYPE = pd.StringDtype("pyarrow", na_value=np.nan)  # "str"


def build_frame(columns: FitColumns) -> pd.DataFrame:
    """Build a frame from equally long `columns`. A Unicode array becomes a `str` column, and others keep their dtype.

    `pd.DataFrame` infers each column's type, which takes as long as fitting two days.
    """
    arrays, indices_by_dtype = list(columns.values()), defaultdict(list)
    (row_count,) = {len(array) for array in arrays}
    blocks: list[tuple[Any, Any]] = []
    for index, array in enumerate(arrays):
        if array.dtype.kind == "U":
            strings = pa.array(array.tolist(), pa.large_string())
            column = pd.arrays.ArrowStringArray(strings, dtype=STRING_DTYPE)  # type: ignore[call-arg]
            blocks.append((column, np.array([index])))
        else:
            indices_by_dtype[array.dtype].append(index)
    blocks += [(np.array([arrays[i] for i in indices]), np.array(indices)) for indices in indices_by_dtype.values()]
    column_index = _build_column_index(tuple(columns)).copy()
    frame: pd.DataFrame = create_dataframe_from_blocks(blocks, pd.RangeIndex(row_count), column_index)
    return frame


@cache
def _build_column_index(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(names)
