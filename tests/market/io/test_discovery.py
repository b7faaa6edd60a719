"""Expansion of directories, archives and globs, and the input size limit."""

import bz2
import gzip
import zipfile

import pyarrow as pa
import pytest

from oilkernel import InputError, load_market
from oilkernel.market.io import discovery
from tests.market.factories import (
    assert_same_quotes,
    get_nonzero_drop_counts,
    make_two_day_quotes,
    read_unfiltered_quotes,
)

QUOTES = make_two_day_quotes()
TEXT = QUOTES.to_csv(index=False)
EXPECTED_MARKET = load_market(QUOTES)


@pytest.mark.slow
def test_directory_glob_and_list_give_same_market(tmp_path):
    for date, quotes in QUOTES.groupby("date"):
        quotes.to_csv(tmp_path / f"{date}.csv", index=False)
    (tmp_path / "._2023-03-14.csv").write_bytes(b"\0\5")
    for source in (tmp_path, str(tmp_path / "2023*.csv"), list(tmp_path.glob("2*")), [QUOTES[:30], QUOTES[30:]]):
        assert_same_quotes(load_market(source), EXPECTED_MARKET)


def test_skipped_files_are_logged(tmp_path, caplog):
    contents = {"README.txt": "Quotes for 2023.\nSee our site.\n", "closes.csv": "date,close\n2023-03-14,50\n"}
    contents |= {"holiday.csv": TEXT.splitlines()[0], "licence.pdf": "%PDF", "quotes.csv": TEXT}
    (tmp_path / "directory/results/.oilkernel").mkdir(parents=True)
    (tmp_path / "directory/results/quotes.csv").write_text(TEXT)
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name, text in contents.items():
            (tmp_path / "directory" / name).write_text(text)
            archive.writestr(name, text)
    for source in ("directory", "all.zip"):
        caplog.clear()
        assert get_nonzero_drop_counts(load_market(tmp_path / source)) == get_nonzero_drop_counts(EXPECTED_MARKET)
        assert [name for name in contents if name not in caplog.text] == ["quotes.csv"]


@pytest.mark.parametrize("text", [TEXT.partition("\n")[2], TEXT.replace("strike", "k")], ids=["no header", "misspelt"])
def test_numeric_file_without_header_raises(text, tmp_path):
    (tmp_path / "a.csv").write_text(TEXT)
    (tmp_path / "b.csv").write_text(text)
    with pytest.raises(InputError, match=r"b\.csv: no row matches the header"):
        load_market(tmp_path)


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "csv.bz2", "csv.zip", "parquet"])
def test_input_above_row_limit_raises(tmp_path, monkeypatch, suffix):
    path = tmp_path / f"quotes.{suffix}"
    (QUOTES.to_parquet if suffix == "parquet" else QUOTES.to_csv)(path, index=False)
    monkeypatch.setattr(discovery, "MAX_INPUT_ROWS", len(QUOTES) + 5)
    assert read_unfiltered_quotes(path)
    monkeypatch.setattr(discovery, "MAX_INPUT_ROWS", len(QUOTES) - 5)
    with pytest.raises(InputError, match=f"{len(QUOTES) - 5} rows"):
        load_market(path)


def test_input_above_size_limit_raises_before_reading(tmp_path, monkeypatch):
    with (tmp_path / "oversized.csv").open("wb") as sparse_file:
        sparse_file.truncate(discovery.MAX_INPUT_BYTES + 1)
    with pytest.raises(InputError, match="limit of 10 GB"):
        load_market(tmp_path / "oversized.csv")
    monkeypatch.setattr(discovery, "MAX_INPUT_BYTES", 100_000)
    (tmp_path / "q.csv.gz").write_bytes(gzip.compress(TEXT.encode() * 100))
    with zipfile.ZipFile(tmp_path / "q.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("q.csv", TEXT * 100)
    (tmp_path / "q.csv.bz2").write_bytes(bz2.compress(TEXT.encode() * 100))
    (tmp_path / "q.csv.zst").write_bytes(pa.compress(TEXT.encode() * 100, "zstd"))
    for name in ("q.csv.gz", "q.csv.bz2", "q.csv.zst", "q.zip"):
        with pytest.raises(InputError, match="limit"):
            load_market(tmp_path / name)
