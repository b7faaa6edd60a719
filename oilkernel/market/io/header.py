"""Detection of a table's header row and of the layout that it matches."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import pyarrow as pa

from oilkernel.core.errors import InputError
from oilkernel.market.io.layouts import POINT_FIELD_PREFIX, PRIMARY_SCHEMAS, InputSchema, Layout, normalize_header
from oilkernel.market.io.raw_table import RawTable

MAX_HEADER_LINES = 50
MIN_POINT_COLUMNS = 3  # of a wide grid

type TextRows = Sequence[Sequence[str]]


class NoDataError(InputError):
    """A file that is empty, is prose, or has another schema. It is skipped if another file can be read."""


class NoHeaderError(InputError):
    """A file with numeric rows but no header that matches the schema."""


@dataclass(frozen=True)
class LayoutMatch:
    """The result of matching one row against one layout."""

    layout: Layout
    column_indices: dict[str, int]
    """The column index of each matched field."""
    missing_fields: list[str]


@dataclass(frozen=True)
class Header:
    """A header row with its layout matches."""

    cells: Sequence[str]
    matches: dict[str, LayoutMatch]
    """By ticker, if the table has columns for several. Otherwise one match, whose key is the empty string."""
    leading_rows: TextRows
    """The rows that precede the data, including the header."""
    tokenization_index: int
    """The index of the matching tokenization among the arguments of `find_header`."""

    @cached_property
    def fields(self) -> dict[int, str]:
        """The field name by column index, for the matched columns."""
        return {index: field for match in self.matches.values() for field, index in match.column_indices.items()}

    def build_tables(
        self, source_name: str, columns: dict[int, pa.ChunkedArray], first_line_number: int
    ) -> Iterator[RawTable]:
        """Yield one table per ticker from `columns`, which are keyed by column index."""
        preamble = "\n".join(",".join(row) for row in self.leading_rows[:-1])
        for ticker, match in self.matches.items():
            suffix = f" {ticker}" if len(self.matches) > 1 else ""
            headers = {field: self.cells[index].strip() for field, index in match.column_indices.items()}
            headers = {field: text if field == "date" else text + suffix for field, text in headers.items()}
            data = pa.table({field: columns[index] for field, index in match.column_indices.items()})
            table = RawTable(source_name, match.layout, headers, data, first_line_number, preamble)
            if ticker:
                table.set_column("underlying", pa.repeat(ticker, data.num_rows), "Ticker")
            yield table


def find_header(source_name: str, schema: InputSchema, *tokenizations: TextRows) -> Header:
    """Return the first row that matches a layout. Each tokenization splits the same lines with another separator."""
    partial_matches = []
    for row_index in range(len(tokenizations[0])):
        for tokenization_index, rows in enumerate(tokenizations):
            if not any(rows[row_index]):
                continue
            if header := _match_multi_ticker_header(schema, rows, row_index, tokenization_index):
                return header
            match = _find_best_match(schema, tuple(rows[row_index]))
            if not match.missing_fields:
                return Header(rows[row_index], {"": match}, rows[: row_index + 1], tokenization_index)
            partial_matches.append((match, rows[row_index], rows))
    if not partial_matches:
        raise NoDataError(f"{source_name}: the file is empty. Export it again.")
    closest = max(partial_matches, key=lambda entry: (len(entry[0].column_indices), len(entry[1])))
    raise _build_header_error(source_name, schema, *closest)


@lru_cache  # daily files repeat their header
def _find_best_match(schema: InputSchema, cells: tuple[str, ...]) -> LayoutMatch:
    """Return the match that has all required fields and, among those, the most matched fields."""
    index_by_header = _index_headers(cells)
    layouts = [layout for layout in schema.layouts if index_by_header.keys() >= {*layout.required_headers}]
    key_fields = set(schema.key_fields.split())

    def rank_match(match: LayoutMatch) -> tuple[int, ...]:
        layout, fields = match.layout, match.column_indices.keys()
        is_complete = not match.missing_fields
        if layout.is_grid:  # prices take precedence over implied volatilities
            has_volatility = "implied_volatility" in fields
            key_count = len(key_fields & fields) + 1 if has_volatility and not is_complete else -1
            return is_complete, key_count, False, len(layout.required_headers), len(fields)
        return is_complete, len(key_fields & fields), not layout.is_fallback, len(layout.required_headers), len(fields)

    matches = [_match_point_columns(_match_layout(schema, layout, index_by_header), cells) for layout in layouts]
    best = max(matches, key=rank_match)
    if "symbol" in best.column_indices and best.column_indices.keys().isdisjoint({"strike", "bid"}):
        # With strikes or grid points, a symbol and a price are more likely the underlying's.
        best = max(filter(_has_strike_axis, matches), key=rank_match, default=best)
    if not schema.reads_extra_columns:
        return best
    named_indices = {index for header, index in index_by_header.items() if not header.startswith("unnamed")}
    extra_columns = {f"value_{index}": index for index in sorted(named_indices - {*best.column_indices.values()})}
    missing_fields = best.missing_fields or ([] if extra_columns else ["any series"])
    return LayoutMatch(best.layout, best.column_indices | extra_columns, missing_fields)


def _has_strike_axis(match: LayoutMatch) -> bool:
    fields, is_grid = match.column_indices.keys(), match.layout.is_grid and not match.missing_fields
    return "strike" in fields or (is_grid and ("delta" not in fields or not fields.isdisjoint({"days", "expiry"})))


def _match_point_columns(match: LayoutMatch, cells: Sequence[str]) -> LayoutMatch:
    """Add the volatility columns of a wide grid to `match`, if `cells` has at least `MIN_POINT_COLUMNS`."""
    if match.missing_fields != ["points"]:
        return match
    indices = [index for index, cell in enumerate(cells) if match.layout.match_point_header(cell)]
    if len(indices) < MIN_POINT_COLUMNS:
        return match
    return LayoutMatch(match.layout, match.column_indices | {f"{POINT_FIELD_PREFIX}{i}": i for i in indices}, [])


def _index_headers(cells: Sequence[str]) -> dict[str, int]:
    """Map normalized headers to column indices. A duplicate gets the suffix 2; an empty one is named as in pandas."""
    counts: Counter[str] = Counter()
    index_by_header = {}
    for index, cell in enumerate(cells):
        header = normalize_header(cell) or cell.strip() or f"unnamed{index}"
        counts[header] += 1
        index_by_header[header if counts[header] == 1 else f"{header}{counts[header]}"] = index
    if index_by_header.keys() >= {"unnamed0", "unnamed1"}:
        del index_by_header["unnamed0"]  # an empty leading column, not a frame's index
    return index_by_header


def _match_layout(schema: InputSchema, layout: Layout, index_by_header: dict[str, int]) -> LayoutMatch:
    column_indices = {}
    for field, aliases in [*schema.common_layout.aliases.items(), *layout.aliases.items()]:
        if indices := [index_by_header[alias] for alias in aliases if alias in index_by_header]:
            column_indices[field] = indices[0]
    mapped_indices = {column_indices.get(field) for field in layout.mapped_fields}
    column_indices = {
        field: index
        for field, index in column_indices.items()
        if field in layout.mapped_fields or index not in mapped_indices
    }
    if "time" in column_indices and column_indices["time"] == column_indices.get("date"):
        del column_indices["time"]
    field_sets = [fields for fields in map(str.split, schema.required_field_sets) if layout.aliases.keys() >= {*fields}]
    if layout.is_grid:  # mapped columns alone must not complete it
        field_sets = [fields for fields in field_sets if "implied_volatility" in fields or "points" in fields]
    missing_fields = min(([field for field in fields if field not in column_indices] for fields in field_sets), key=len)
    return LayoutMatch(layout, column_indices, missing_fields)


def _match_multi_ticker_header(
    schema: InputSchema, rows: TextRows, row_index: int, tokenization_index: int
) -> Header | None:
    """Match yfinance's header: adjacent rows `Price, Close, Close` and `Ticker, SPY, USO`, with dates in column 0."""
    if not _has_label(rows[row_index], "price"):
        return None
    ticker_rows = [i for i in (row_index - 1, row_index + 1) if 0 <= i < len(rows) and _has_label(rows[i], "ticker")]
    if not ticker_rows:
        return None
    cells, tickers = ["Date", *rows[row_index][1:]], [cell.strip() for cell in rows[ticker_rows[0]][1:]]
    matches = {}
    for ticker in dict.fromkeys(filter(None, tickers)):
        ticker_cells = [cell if name == ticker else "" for cell, name in zip(cells[1:], tickers, strict=False)]
        if not (match := _find_best_match(schema, ("Date", *ticker_cells))).missing_fields:
            matches[ticker] = match
    return Header(cells, matches, rows[: max(row_index, ticker_rows[0]) + 1], tokenization_index) if matches else None


def _has_label(row: Sequence[str], label: str) -> bool:
    return len(row) > 1 and normalize_header(row[0]) == label


def _build_header_error(
    source_name: str, schema: InputSchema, match: LayoutMatch, closest_row: Sequence[str], rows: TextRows
) -> InputError:
    """Return `NoHeaderError` if at least half of `rows` are numeric and no other schema matches, else `NoDataError`."""
    row_text, aliases = ", ".join(cell.strip() for cell in closest_row)[:300], match.layout.aliases
    missing = ", ".join(f"{name} ('{aliases[name][0]}')" if name in aliases else name for name in match.missing_fields)
    is_numeric = [sum(any(map(str.isdigit, cell)) for cell in cells) > 1 for cells in rows if any(cells)]
    matches_other_schema = not {"expiry", "strike", "type"} & match.column_indices.keys() and any(
        not _find_best_match(other, tuple(closest_row)).missing_fields
        for other in PRIMARY_SCHEMAS
        if other.input_kind != schema.input_kind
    )
    error_type = NoHeaderError if 2 * sum(is_numeric) >= len(is_numeric) and not matches_other_schema else NoDataError
    return error_type(
        f"{source_name}: no row matches the header of a {schema.name} file. The closest is '{row_text}', which in the "
        f"{match.layout.name} layout has no column for {missing}. "
        f"Export the missing columns, or map your column names in the setting {schema.columns_setting}."
    )
