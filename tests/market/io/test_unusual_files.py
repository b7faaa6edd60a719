"""Tests of content that the reader must ignore, and of the row limit for Parquet files."""

import zipfile

import pytest

from oilkernel import InputError
from oilkernel.market.io import discovery
from tests.market.factories import make_chain_quotes, read_unfiltered_quotes

QUOTES = make_chain_quotes()
DEFLATE64 = 9


def test_unreadable_archive_member_with_unsupported_suffix_is_skipped(tmp_path):
    with zipfile.ZipFile(tmp_path / "q.zip", "w") as archive:
        archive.writestr("q.csv", QUOTES.to_csv(index=False))
        archive.writestr("manual.pdf", b"\n" * 100_000)
        archive.getinfo("manual.pdf").compress_type = DEFLATE64
    assert read_unfiltered_quotes(tmp_path / "q.zip") == read_unfiltered_quotes(QUOTES)


@pytest.mark.parametrize(("note_length", "suffix"), [(2_500_000, ""), (1, "\ufeff")], ids=["long cell", "final BOM"])
def test_long_cell_and_final_byte_order_mark_are_ignored(tmp_path, note_length, suffix):
    quotes = QUOTES.assign(note=[""] * (len(QUOTES) - 2) + ["x" * note_length, ""])
    (tmp_path / "q.csv").write_text(quotes.to_csv(index=False) + suffix)
    assert read_unfiltered_quotes(tmp_path / "q.csv") == read_unfiltered_quotes(QUOTES)


def test_row_limit_is_cumulative_for_parquet_files(tmp_path, monkeypatch):
    for name in "ab":
        QUOTES.to_parquet(tmp_path / f"{name}.parquet")
    monkeypatch.setattr(discovery, "MAX_INPUT_ROWS", 2 * len(QUOTES))
    assert len(discovery.expand_input_paths([tmp_path])) == 2
    monkeypatch.setattr(discovery, "MAX_INPUT_ROWS", 2 * len(QUOTES) - 1)
    with pytest.raises(InputError, match=r"b\.parquet: the input exceeds the limit"):
        discovery.expand_input_paths([tmp_path])
