"""Row operations on large frames of quotes that avoid holding a second copy of the frame."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from oilkernel.core.validation import BoolArray, IntArray

BLOCK_ROW_COUNT = 1 << 18  # a block's intermediate results take about 50 MB


def iterate_day_blocks(quotes: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Yield consecutive views of `quotes`, sorted by date, each with whole days and a range index. At least one."""
    date = quotes["date"].to_numpy()
    starts = np.unique(np.searchsorted(date, date[::BLOCK_ROW_COUNT])).tolist() or [0]
    for start, stop in pairwise([*starts, len(date)]):
        yield quotes.iloc[start:stop].reset_index(drop=True)


def take_rows(frame: pd.DataFrame, rows: IntArray | BoolArray, *, consume: bool = False) -> pd.DataFrame:
    """Return the `rows` with a new range index. Indexing each column is faster than `DataFrame.take`.

    If `consume`, each column is removed from `frame` once it is copied, which frees it unless it is shared.
    """
    get_column = frame.pop if consume else frame.__getitem__
    return pd.DataFrame({name: get_column(name).array[rows] for name in list(frame.columns)}, copy=False)


def concatenate_blocks(blocks: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate and consume `blocks`. Unlike with `pd.concat`, each column of the result can be freed separately."""
    frames = list(blocks)
    columns = {}
    for name in dict.fromkeys(name for frame in frames for name in frame.columns):
        parts = [frame.pop(name) if name in frame else pd.Series(np.nan, frame.index) for frame in frames]
        columns[name] = pd.concat(parts, ignore_index=True)
    return pd.DataFrame(columns, copy=False)
