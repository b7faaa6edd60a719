"""Concatenation of small, similar tables of quotes, so that a directory of daily files is converted in few passes.

Some conventions, such as the decimal mark, are inferred for each table. The code that infers one calls
`RawTable.raise_if_batch` if a batch could give another result, and the batch's members are then read separately.
`RawTable.has_any_row` and `RawTable.has_sample_match` evaluate a condition for each member and do so on a mismatch.
"""

import re
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from oilkernel.core.validation import IntArray
from oilkernel.market.io.raw_table import RawTable

MAX_BATCH_ROW_COUNT = 1 << 17

# The fields whose format is detected. Their first row is in the key only to make a mismatch within a batch rare.
_SAMPLED_FIELDS = ("date", "time", "expiry", "type", "strike", "symbol", "underlying", "contract", "future")
_NUMBER_PATTERN = re.compile(r"[A-Z]?\d+(\.\d+)?")  # with a preceding month code or option type


def batch_similar_tables(tables: Iterable[RawTable]) -> Iterator[RawTable]:
    """Yield `tables` in order, with consecutive ones of the same format concatenated."""
    members: list[RawTable] = []
    batch_key, row_count = None, 0
    for table in tables:
        key = _get_format_key(table)
        if members and (key is None or key != batch_key or row_count + table.data.num_rows > MAX_BATCH_ROW_COUNT):
            yield _concatenate_tables(members)
            members, row_count = [], 0
        members.append(table)
        batch_key, row_count = key, row_count + table.data.num_rows
    if members:
        yield _concatenate_tables(members)


def require_distinct_days(table: RawTable, quote_days: IntArray) -> None:
    """Call `raise_if_batch` if two members of a batch have rows on the same one of `quote_days`."""
    if table.members:
        member_days = np.concatenate([pd.unique(days) for days in np.split(quote_days, table.get_member_starts()[1:])])
        if len(pd.unique(member_days)) < len(member_days):
            table.raise_if_batch()


def _get_format_key(table: RawTable) -> Hashable | None:
    """Return the layout, columns and first row with its numbers masked, or None if `table` must be read alone."""
    if table.layout.is_grid or table.preamble or table.ragged_lines or "date" not in table or not table.data.num_rows:
        return None
    cells = [str(table.data[field][0]) for field in _SAMPLED_FIELDS if field in table]
    return (
        table.layout.name,
        *table.headers.items(),
        *table.data.schema.types,
        _NUMBER_PATTERN.sub("0", "\n".join(cells)),
    )


def _concatenate_tables(members: list[RawTable]) -> RawTable:
    if len(members) == 1:
        return members[0]
    data = pa.concat_tables([member.data for member in members])
    if all(field.type.index_type == pa.int32() for field in data.schema if pa.types.is_dictionary(field.type)):
        data = data.combine_chunks()  # narrower indices could overflow
    return replace(members[0], headers=dict(members[0].headers), data=data, row_errors={}, members=members)
