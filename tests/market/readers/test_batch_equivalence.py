"""Tests that each convention inferred for a table is the same in a batch as for its separate members."""

import random

import pandas as pd
import pytest

from oilkernel import InputError
from oilkernel.market.filters.drop_counts import DropCounter
from oilkernel.market.options import ReadingOptions, SampleOptions
from oilkernel.market.readers import batches
from oilkernel.market.readers.quotes import QuoteReader

BASE_COLUMNS = {
    "date": ["2023-03-{day}"],
    "expiry": ["2023-03-31"],
    "type": ["C"],
    "strike": ["50", "51", "52"],
    "bid": ["1"],
    "ask": ["9"],
}
# Each case has the columns of two files whose first rows have the same format. A column's last value repeats.
CASES = {
    "ambiguous comma": ({"bid": ["1,5"]}, {"strike": ["950", "1,250", "1,260"]}),
    "thousands separator": ({"ask": ["9", "1.250.000"]}, {"bid": ["1.250"]}),
    "midnight": ({"date": ["2023-03-06 00:00:00"]}, {"date": ["2023-03-06 15:45:00"]}),
    "time in later rows": ({"date": ["2023-03-06"]}, {"date": ["2023-03-06", "2023-03-06 15:45:00"]}),
    "UTC offset": ({"date": ["2023-03-{day}T02:00:00+01:00"]}, {"date": ["2023-03-{day}T02:00:00+00:00"]}),
    "contract codes": ({"symbol": ["XOM1", "XOM"]}, {"symbol": ["XOM1"]}),
    "blank futures price": ({"futures": [""]}, {"futures": ["", "51"]}),
    "strike suffix": ({"strike": ["50", "51C"]}, {"strike": ["50"] * 110 + ["51C"]}),
    "option symbols": ({"ticker": ["", "USO"]}, {"ticker": ["", "USO1230331C00050000"]}),
    "blank symbols": ({"symbol": [""], "secid": ["7"]}, {"symbol": ["", "USO"], "secid": ["7"]}),
    "simulated": ({"ticker": [""]}, {"ticker": ["", "SIMULATED"]}),
    "no quotes in window": (
        {"futures": ["51"], "strike": ["5000", "5100", "5200"]},
        {"futures": ["51"], "strike": ["5000", "5100", "5200"], "expiry": ["2025-04-17"]},
    ),
}


def format_file(columns, day, row_count):
    columns = BASE_COLUMNS | columns
    rows = [[cells[min(row, len(cells) - 1)] for cells in columns.values()] for row in range(row_count)]
    return "".join(";".join(row).format(day=day) + "\n" for row in [columns, *rows])


def read_result(directory):
    """Return everything that the reader produces, or its error message."""
    reader = QuoteReader(ReadingOptions(), SampleOptions(), DropCounter())
    try:
        quotes = reader.read(directory)
    except InputError as error:
        return str(error)
    counts = reader.drop_counter.tabulate_totals(0)
    frames = [quotes, reader.out_of_window_quotes, reader.get_spot_prices(), counts]
    return [frame.to_csv(index=False) for frame in frames], reader.underlying, reader.has_futures, reader.file_metadata


def assert_batch_equivalence(directory, files, row_counts, monkeypatch):
    directory.mkdir()
    for index, (columns, row_count) in enumerate(zip(files, row_counts, strict=True)):
        (directory / f"{index}.csv").write_text(format_file(columns, 13 + index, row_count))
    batched_result = read_result(directory)
    with monkeypatch.context() as patch:
        patch.setattr(batches, "MAX_BATCH_ROW_COUNT", 0)
        assert batched_result == read_result(directory), files


@pytest.mark.parametrize("name", CASES)
def test_member_does_not_inherit_convention(tmp_path, monkeypatch, name):
    assert_batch_equivalence(tmp_path / "forward", CASES[name], [120, 120], monkeypatch)
    assert_batch_equivalence(tmp_path / "reverse", CASES[name][::-1], [120, 120], monkeypatch)


@pytest.mark.slow
def test_random_files_give_same_result_batched_and_separately(tmp_path, monkeypatch):
    generator = random.Random(0)
    for trial in range(25):
        first_case, second_case = generator.sample(list(CASES.values()), 2)
        files = [generator.choice(first_case) | generator.choice(second_case) for _ in range(3)]
        assert_batch_equivalence(tmp_path / str(trial), files, generator.choices([1, 3, 120], k=3), monkeypatch)


@pytest.mark.parametrize("row_counts", [[0], [1, 0]])
def test_empty_frame_is_input_error(row_counts):
    frame = pd.DataFrame({name: cells[:1] for name, cells in BASE_COLUMNS.items()}).assign(date="2023-03-13")
    reader = QuoteReader(ReadingOptions(), SampleOptions(), DropCounter())
    with pytest.raises(InputError, match="no rows below the header"):
        reader.read([frame.iloc[:row_count] for row_count in row_counts])
