"""Reading of option quotes into one frame. Prices outside the maturity window, the majority, are not parsed."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from oilkernel.core.errors import InputError
from oilkernel.core.validation import BoolArray, FloatArray, IntArray
from oilkernel.market.filters.blocks import concatenate_blocks, take_rows
from oilkernel.market.filters.drop_counts import DropCounter
from oilkernel.market.filters.duplicates import drop_morning_settlements, select_last_snapshot
from oilkernel.market.grid.reader import get_volatility_fields, parse_grid_points
from oilkernel.market.io.datetimes import INVALID_DAY, to_day_number
from oilkernel.market.io.discovery import log_skipped_inputs
from oilkernel.market.io.formats import DataSources, read_raw_tables
from oilkernel.market.io.layouts import QUOTE_SCHEMA
from oilkernel.market.io.numbers import parse_number_columns
from oilkernel.market.io.raw_table import RawTable, map_text
from oilkernel.market.metadata import InputFileMetadata
from oilkernel.market.options import ReadingOptions, SampleOptions
from oilkernel.market.readers import contracts, futures_contracts, quote_dates, symbols
from oilkernel.market.readers.batches import batch_similar_tables, require_distinct_days
from oilkernel.market.readers.price_units import EIGHTHS, convert_price_units

MAX_CONTRACT_SPACING = 95  # days between consecutive futures expiries; quarterly contracts are the sparsest
_UNCONVERTED_UNITS = "prices as quoted"
_SPOT_FIELDS = ("spot", "spot_bid", "spot_ask")


@dataclass
class QuoteReader:
    """A single-use reader of quote files, which also collects their ticker, spot prices and metadata."""

    options: ReadingOptions
    sample_options: SampleOptions
    drop_counter: DropCounter
    underlying: str = ""
    has_futures: bool = False
    is_grid: bool = False
    file_metadata: list[InputFileMetadata] = field(default_factory=list)
    out_of_window_quotes: pd.DataFrame = field(default_factory=pd.DataFrame)
    """For futures, the quotes of the expiries adjacent to the maturity window. They are counted as dropped."""
    _out_of_window_frames: list[pd.DataFrame] = field(default_factory=list)
    _ticker_counts: Counter[str] = field(default_factory=Counter)
    _spot_frames: list[pd.DataFrame] = field(default_factory=list)
    _snapshot_times: pd.Series = field(default_factory=pd.Series)

    def read(self, sources: DataSources) -> pd.DataFrame:
        """Return the columns date, days (to expiry), strike, is_call, bid and ask. A single price is both bid and ask.

        If the files have them, there are also future (the futures price), contract (such as CLH11) and volume. Volume
        is included only with last trade prices. If no file has prices, return the points of `parse_grid_points`.
        """
        tables = read_raw_tables(sources, QUOTE_SCHEMA.override_columns(self.options.columns), self.options)
        quotes = concatenate_blocks(self._read_tables(tables))
        pa.default_memory_pool().release_unused()  # NumPy can't reuse the memory that Arrow's allocator retains
        source_name = self.file_metadata[0].name if len(self.file_metadata) == 1 else "the quote files"
        self.underlying = symbols.select_underlying(self._ticker_counts, self.options.underlying, source_name)
        if self.is_grid:
            return quotes
        quotes = drop_morning_settlements(quotes, self.drop_counter)
        quotes, self._snapshot_times = select_last_snapshot(quotes, self.drop_counter)
        if self._out_of_window_frames:
            adjacent = drop_morning_settlements(pd.concat(self._out_of_window_frames, ignore_index=True), DropCounter())
            self.out_of_window_quotes, _ = select_last_snapshot(adjacent, DropCounter())
        return quotes

    def get_spot_prices(self) -> pd.Series:
        """Return the quote files' spot price by day number, at the time closest to the selected snapshot."""
        if not self._spot_frames:
            return pd.Series(dtype=float)
        spots = pd.concat(self._spot_frames, ignore_index=True)
        last_time = spots.groupby("date")["time"].transform("max")
        distance = (spots["time"] - spots["date"].map(self._snapshot_times).fillna(last_time)).abs()
        return spots[distance == distance.groupby(spots["date"]).transform("min")].groupby("date")["spot"].median()

    def _read_tables(self, tables: Iterator[RawTable]) -> list[pd.DataFrame]:
        """Read the tables of prices or, if there are none, the grids."""
        frames, grids = [], []
        first_tables = list(islice(tables, 2))
        is_only_table = len(first_tables) == 1
        for table in batch_similar_tables(chain(first_tables, tables)):
            if table.layout.is_grid:
                grids.append(table)
            else:
                frames += self._read_batch(table) if table.members else [self._read_table(table, is_only_table)]
        if frames and grids:
            log_skipped_inputs(", ".join(table.source_name for table in grids), "other files have prices")
        self.is_grid = not frames
        return frames or [self._read_grid(table, is_only_table) for table in grids]

    def _read_batch(self, batch: RawTable) -> list[pd.DataFrame]:
        """Read `batch` as one table or, on any error, each member separately, so that errors name a file and line."""
        trial = QuoteReader(self.options, self.sample_options, DropCounter(), _ticker_counts=self._ticker_counts.copy())
        try:
            quotes = trial._read_table(batch, is_only_table=False)
        except InputError:
            return [self._read_table(member, is_only_table=False) for member in batch.members]
        self.drop_counter.add_counts(trial.drop_counter)
        self._ticker_counts = trial._ticker_counts
        self._spot_frames += trial._spot_frames
        self._out_of_window_frames += trial._out_of_window_frames
        self.has_futures |= trial.has_futures
        (metadata,) = trial.file_metadata
        self.file_metadata += [metadata.model_copy(update={"name": member.source_name}) for member in batch.members]
        return [quotes]

    def _read_grid(self, table: RawTable, is_only_table: bool) -> pd.DataFrame:
        rows, quote_days, expiry_days, times = quote_dates.parse_quote_dates(table, self.options, is_only_table)
        counts, points_per_row = self.drop_counter.undated_counts, len(get_volatility_fields(table))
        is_selected = self._match_underlying(table, rows)
        counts["other_underlying"] += points_per_row * int(np.count_nonzero(~is_selected))
        rows = rows[is_selected]
        self._collect_spots(table, rows, quote_days, times)
        expiry_days = quote_dates.adjust_saturday_expiries(quote_days[rows], expiry_days[rows])
        points, units = parse_grid_points(table, rows, quote_days[rows], expiry_days, self.options)
        in_sample = self._is_in_sample(points["date"].to_numpy())
        counts["outside_sample"] += int(np.count_nonzero(~in_sample))
        counts["unreadable"] += points_per_row * len(table.list_errors())
        simulated = symbols.SIMULATED_TICKER in self._ticker_counts
        self.file_metadata.append(table.build_metadata("quotes", units, simulated))
        return points[in_sample]

    def _is_in_sample(self, quote_days: IntArray) -> BoolArray:
        first_day = to_day_number(self.sample_options.start) if self.sample_options.start else 0
        last_day = to_day_number(self.sample_options.end) if self.sample_options.end else np.inf
        return (quote_days >= first_day) & (quote_days <= last_day)

    def _read_table(self, table: RawTable, is_only_table: bool) -> pd.DataFrame:
        contracts.derive_contract_fields(table)
        is_futures = futures_contracts.derive_futures_fields(table, self.options)
        self.has_futures |= is_futures
        rows, quote_days, expiry_days, times = quote_dates.parse_quote_dates(table, self.options, is_only_table)
        batch_days = quote_days if table.members and (is_futures or self.options.kind == "futures") else None
        if batch_days is not None:
            require_distinct_days(table, batch_days)  # the units are then inferred for each day
        quotes_per_row = 2 if contracts.is_side_by_side(table) else 1

        def filter_rows(rows: IntArray, row_mask: BoolArray, drop_reason: str) -> IntArray:
            self.drop_counter.undated_counts[drop_reason] += quotes_per_row * int(np.count_nonzero(~row_mask))
            return rows if row_mask.all() else rows[row_mask]

        if table.layout.is_futures or (is_futures and table.headers.get("type") == table.headers.get("contract")):
            rows = filter_rows(rows, ~futures_contracts.is_futures_row(table, rows), "not_option")
        rows = filter_rows(rows, self._match_underlying(table, rows), "other_underlying")
        if "expiry" not in table and (expiry_days[rows] == INVALID_DAY).any():
            raise quote_dates.build_missing_expiry_error(table)
        self._collect_spots(table, rows, quote_days, times)
        rows = filter_rows(rows, self._is_in_sample(quote_days[rows]), "outside_sample")
        corrected_count = quote_dates.reconcile_symbol_expiries(table, rows, expiry_days)
        rows = rows[table.is_readable(rows)] if table.row_errors else rows

        quote_days = quote_days[rows]
        days_to_expiry = quote_dates.adjust_saturday_expiries(quote_days, expiry_days[rows]) - quote_days
        in_window = self._is_in_window(quote_days, days_to_expiry)
        self.drop_counter.record_drops("maturity", quote_days[~in_window], quotes_per_row)
        is_parsed = in_window
        if (is_futures or self.options.kind == "futures") and not self.options.expiry:
            max_days = self.sample_options.max_days + MAX_CONTRACT_SPACING
            is_parsed = in_window | (days_to_expiry > 0) & (days_to_expiry <= max_days)
        keys = pd.DataFrame({"row": rows, "date": quote_days, "days": days_to_expiry}, copy=False)
        if times is not None:
            keys["time"] = times[rows]
        window_keys, adjacent_keys = take_rows(keys, in_window), take_rows(keys, is_parsed & ~in_window)
        del keys, rows, quote_days, expiry_days, days_to_expiry, times  # they would add a third to the peak memory
        frames = [quotes := self._parse_rows(table, window_keys, is_futures, self.drop_counter)]
        if len(adjacent_keys):
            frames.append(self._parse_rows(replace(table, row_errors={}), adjacent_keys, is_futures, DropCounter()))
            self._out_of_window_frames.append(frames[-1])
        self.drop_counter.undated_counts["unreadable"] += quotes_per_row * len(table.list_errors())
        units = self._convert_units(frames, table, is_futures)
        if batch_days is not None and units != _UNCONVERTED_UNITS:  # a member without quotes has no inferred units
            table.raise_if_members_differ(np.isin(batch_days, quotes["date"].unique()))
        if "date" not in table and not self.options.quote_date and not table.search_preamble("date"):
            units += ", dated by the file's name or footer"
        if corrected_count:
            units += f", {corrected_count:,} expiries corrected from the option symbols"
        simulated = symbols.SIMULATED_TICKER in self._ticker_counts
        self.file_metadata.append(table.build_metadata("quotes", units, simulated))
        return quotes

    def _convert_units(self, frames: list[pd.DataFrame], table: RawTable, is_futures: bool) -> str:
        """Convert the prices and strikes of one table's `frames` in place, and describe the original units."""
        may_be_eighths = is_futures or self.options.kind == "futures"
        price_unit = convert_price_units(frames, table, may_be_eighths)
        is_eighths = price_unit == EIGHTHS
        scales = [self._rescale_strikes(frame, table, is_futures or is_eighths, is_eighths) for frame in frames]
        units = [f"prices {price_unit}"] * bool(price_unit) + [f"strikes times {scales[0]:g}"] * (scales[0] != 1)
        return ", ".join(units) or _UNCONVERTED_UNITS

    def _rescale_strikes(self, quotes: pd.DataFrame, table: RawTable, is_futures: bool, is_eighths: bool) -> float:
        """Convert the strikes to the unit of the prices, in place, and return the largest divisor."""
        scale: FloatArray | float = self.options.strike_scale or table.layout.strike_scale
        if is_futures and not self.options.strike_scale and scale == 1 and len(quotes):
            scale = futures_contracts.infer_strike_scales(quotes, table, default_scale=10 if is_eighths else 1)
        if np.any(scale != 1):
            quotes["strike"] /= scale
        return float(np.max(scale))

    def _is_in_window(self, quote_days: IntArray, days_to_expiry: IntArray) -> BoolArray:
        """Return a mask of the maturity window. `options.expiry` restricts it or, with `quote_date`, replaces it."""
        in_window = (days_to_expiry >= self.sample_options.min_days) & (days_to_expiry <= self.sample_options.max_days)
        if not self.options.expiry:
            return in_window
        is_requested: BoolArray = quote_days + days_to_expiry == to_day_number(self.options.expiry)
        return is_requested & (days_to_expiry > 0 if self.options.quote_date else in_window)

    def _parse_rows(
        self, table: RawTable, keys: pd.DataFrame, is_futures: bool, drop_counter: DropCounter
    ) -> pd.DataFrame:
        """Parse the rows in `keys["row"]`, dropping unreadable rows and non-standard contracts. Consumes `keys`."""
        rows = keys.pop("row").to_numpy()
        columns: dict[str, Any] = {name: keys.pop(name).to_numpy() for name in list(keys.columns)}
        price_fields = contracts.get_price_fields(table)
        cells = table.select_cells([*contracts.CONTRACT_FIELDS, *price_fields, "future", "contract"], rows)
        numeric_fields = ["strike", "future", *price_fields]
        numbers = parse_number_columns(table, numeric_fields, cells, rows, self.options.decimal_mark)
        strike = numbers["strike"]
        is_nonstandard, is_am_settled = contracts.classify_contracts(cells)
        if is_futures:  # zero and negative strikes were listed in April 2020
            is_nonstandard |= strike <= 0
        has_invalid_strike = ~(strike > 0) & ~is_nonstandard & table.is_readable(rows)
        table.reject_rows("strike", rows[has_invalid_strike], "a positive number")

        columns |= {"strike": strike, "is_nonstandard": is_nonstandard, "morning": is_am_settled}
        if "future" in table:
            columns["future"] = numbers["future"]
        if "contract" in table:
            futures = futures_contracts.parse_contract_codes(cells["contract"], columns["date"])
            columns["contract"] = futures["contract"].array
        if price_fields == ("price",) and "volume" in table:
            columns["volume"] = map_text(table.select_cells(["volume"], rows)["volume"], _parse_volume)

        def build_frame(is_call: BoolArray | bool, fields: Sequence[str]) -> pd.DataFrame:
            price_columns = {"is_call": is_call, "bid": numbers[fields[0]], "ask": numbers[fields[-1]]}
            frame = pd.DataFrame(columns | price_columns, copy=False)
            return frame[table.is_readable(rows)] if table.row_errors else frame

        if contracts.is_side_by_side(table):
            middle = len(price_fields) // 2
            frames = [build_frame(True, price_fields[:middle]), build_frame(False, price_fields[middle:])]
            quotes = concatenate_blocks(frames)
        else:
            quotes = build_frame(contracts.parse_call_mask(table, cells, rows), price_fields)
        del strike
        columns.clear()
        numbers.clear()
        return drop_counter.drop_rows(quotes, quotes.pop("is_nonstandard"), "non_standard", consume=True)

    def _match_underlying(self, table: RawTable, rows: IntArray) -> BoolArray:
        """Return a mask of the `rows` of `options.underlying`. If that is None, the table must have only one."""
        tickers, codes = symbols.factorize_underlyings(table)
        if table.members and symbols.SIMULATED_TICKER in tickers:  # it labels each member's metadata
            table.raise_if_members_differ(np.isin(tickers, symbols.SIMULATED_TICKER)[codes])
        codes, requested = codes[rows], self.options.underlying
        row_counts = symbols.count_rows_by_ticker(tickers, codes)
        self._ticker_counts += row_counts
        if requested is None:
            symbols.select_underlying(row_counts, None, table.source_name)
            return np.ones(len(rows), dtype=bool)
        return np.isin(tickers, ["", symbols.normalize_ticker(requested)])[codes]

    def _collect_spots(self, table: RawTable, rows: IntArray, quote_days: IntArray, times: FloatArray | None) -> None:
        if text := table.search_preamble("spot"):
            spot = np.full(len(rows), float(text))
        elif any(name in table for name in _SPOT_FIELDS):
            # An unreadable spot must not invalidate its quote, since the day's other rows provide the spot.
            table_copy, cells = replace(table, row_errors={}), table.select_cells(_SPOT_FIELDS, rows)
            prices = [*parse_number_columns(table_copy, _SPOT_FIELDS, cells, rows, self.options.decimal_mark).values()]
            spot = np.where(np.min(prices, axis=0) > 0, np.mean(prices, axis=0), np.nan)
        else:
            return
        spots = pd.DataFrame({"date": quote_days[rows], "spot": spot}, copy=False)
        if times is not None:
            spots["time"] = np.nan_to_num(times[rows])
        if table.members:
            spots["member"] = table.get_member_starts().searchsorted(rows, "right")
        spots = spots.groupby(list(spots.columns.drop("spot")), as_index=False).median()
        spots = spots.reindex(columns=["date", "spot", "time"], fill_value=0.0)
        self._spot_frames.append(spots.dropna())


def _parse_volume(text: str) -> float:
    """Parse a volume, or return NaN. It is only compared with zero, so an invalid one is not a row error."""
    digits = "".join(filter(str.isdigit, re.sub(r"[.,]0{1,2}$", "", text)))
    return float(digits) if digits else np.nan
