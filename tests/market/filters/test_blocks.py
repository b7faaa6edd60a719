"""Tests that results don't depend on the blocks in which text is parsed and quotes are cleaned."""

import pandas as pd
import pytest

from oilkernel import load_market
from oilkernel.market.filters import blocks
from oilkernel.market.io import delimited
from tests.market.factories import assert_same_quotes, make_chain_quotes, make_two_day_quotes, read_unfiltered_quotes

QUOTES = make_two_day_quotes()


@pytest.mark.slow
def test_cleaning_in_blocks_gives_the_same_market(monkeypatch):
    days = [make_chain_quotes(f"2023-03-{day}", 50 + day / 10, (24 - day, 45 - day)) for day in range(13, 18)]
    days[2]["bid"] = 0.0
    days[4] = days[0].assign(date="2023-03-17")  # a stale copy of a day in another block
    quotes = pd.concat([*days, days[1].head(3)]).sample(frac=1, random_state=0)
    expected = load_market(quotes)
    monkeypatch.setattr(blocks, "BLOCK_ROW_COUNT", 30)
    market = load_market(quotes)
    assert market.provenance.days == 3
    assert_same_quotes(market, expected)
    pd.testing.assert_frame_equal(market.ledger, expected.ledger)
    assert market.provenance == expected.provenance


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8", "\r"), ("utf-16", "\r\n")])
@pytest.mark.parametrize("note", ["é", "two\nlines"])
def test_parsing_in_blocks_gives_the_same_quotes(tmp_path, monkeypatch, encoding, newline, note):
    path = tmp_path / "quotes.csv"
    path.write_text(QUOTES.assign(note=note).to_csv(index=False), encoding, newline=newline)
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 301)
    assert read_unfiltered_quotes(path, encoding=encoding) == read_unfiltered_quotes(QUOTES)


def test_line_numbers_continue_across_blocks(tmp_path, monkeypatch):
    lines = QUOTES.to_csv(index=False).splitlines()
    lines[40], lines[70] = "truncated,line", lines[70].replace("2023-03-15", "unknown")
    (tmp_path / "quotes.csv").write_text("\n".join(lines))
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 301)
    errors = load_market(tmp_path / "quotes.csv").provenance.files[0].unreadable
    assert [error.split(", ")[1].split(":")[0] for error in errors] == ["row 41", "row 71"]


def test_blocks_with_different_index_widths_are_joined(tmp_path, monkeypatch):
    strikes = [45 + index / 100 for index in range(700)]
    quotes = pd.concat([*[QUOTES] * 5, make_chain_quotes("2023-03-16", days=(8,), strikes=strikes)])
    quotes.to_csv(tmp_path / "quotes.csv", index=False)
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 10_000)
    assert read_unfiltered_quotes(tmp_path / "quotes.csv") == read_unfiltered_quotes(quotes)
