"""Reading of the user's events: a date and a label for each."""

import pandas as pd
import pyarrow as pa

from oilkernel.core.errors import InputError
from oilkernel.market.io import datetimes, layouts
from oilkernel.market.io.formats import DataSources, read_raw_tables
from oilkernel.market.io.raw_table import RawTable
from oilkernel.market.options import ReadingOptions


def load_events(sources: DataSources, options: ReadingOptions) -> pd.DataFrame:
    """Return the distinct rows of `date` and `label`, sorted by date. A time of day is ignored."""
    schema = layouts.EVENT_SCHEMA.override_columns(options.event_columns)
    frames = [_parse_events(table, options) for table in read_raw_tables(sources, schema, options)]
    return pd.concat(frames).drop_duplicates().sort_values(["date", "label"], ignore_index=True)


def _parse_events(table: RawTable, options: ReadingOptions) -> pd.DataFrame:
    # Unlike a series' dates, an event's may be on a weekend, so they are never corrected for a time zone.
    (days,) = datetimes.parse_date_columns(table, ["date"], options.date_order)
    rows = datetimes.select_dated_rows(table, {"date": days})
    if errors := table.list_errors():
        raise InputError(f"{errors[0]}. Correct or remove that row, and quote a label that contains the separator.")
    labels = table.select_cells(["label"], rows)["label"].cast(pa.string()).to_pandas().fillna("")
    labels = labels.str.normalize("NFC").str.split().str.join(" ")
    return pd.DataFrame({"date": datetimes.to_timestamps(days[rows]), "label": labels.to_numpy()})
