"""Tests that a directory of daily files, which is parsed in batches, gives the results of its separate files."""

import numpy as np
import pandas as pd
import pytest

from oilkernel import InputError, load_market
from oilkernel.market.readers import batches
from oilkernel.market.readers.quotes import QuoteReader
from tests.market.factories import (
    assert_same_quotes,
    format_occ_symbols,
    make_chain_quotes,
    read_unfiltered_quotes,
    reformat_dates,
)

DAYS = [make_chain_quotes(f"2023-03-{day:02}", spot=50 + day / 10) for day in (6, 7, 8, 9)]
EXPECTED = read_unfiltered_quotes(pd.concat(DAYS))


def write_files(directory, texts):
    for index, text in enumerate(texts):
        (directory / f"day_{index}.csv").write_text(text)
    return directory


def format_csv(frame, **options):
    return frame.to_csv(index=False, **options)


def test_similar_files_are_parsed_as_one_table_and_listed_separately(tmp_path, monkeypatch):
    row_counts, read_table = [], QuoteReader._read_table

    def record_row_count(reader, table, is_only_table):
        row_counts.append(table.data.num_rows)
        return read_table(reader, table, is_only_table)

    monkeypatch.setattr(QuoteReader, "_read_table", record_row_count)
    monkeypatch.setattr(batches, "MAX_BATCH_ROW_COUNT", 3 * len(DAYS[0]))
    market = load_market(write_files(tmp_path, map(format_csv, DAYS)), max_days=20)
    assert row_counts == [3 * len(DAYS[0]), len(DAYS[0])]
    assert [file.name for file in market.provenance.files] == [str(tmp_path / f"day_{i}.csv") for i in range(4)]
    assert market.ledger.set_index("reason").loc["maturity", "rows"] == 2 * len(DAYS[0])
    assert market.prices["close"].tolist() == [50.6, 50.7, 50.8, 50.9]


@pytest.mark.parametrize(
    "format_other",
    [
        lambda day: format_csv(day, sep=";", decimal=","),
        lambda day: format_csv(reformat_dates("%d/%m/%Y", day)),
        lambda day: format_csv(reformat_dates("%d%b%Y", day)),
        lambda day: format_csv(day[day.columns[::-1]]),
        lambda day: format_csv(day.assign(symbol=format_occ_symbols(day)).drop(columns=["type", "strike"])),
    ],
)
def test_files_keep_their_own_conventions(tmp_path, format_other):
    texts = [format_csv(reformat_dates("%m/%d/%Y", day)) for day in DAYS[:2]] + [*map(format_other, DAYS[2:])]
    assert read_unfiltered_quotes(write_files(tmp_path, texts)) == EXPECTED


def test_ambiguous_file_does_not_inherit_date_order(tmp_path):
    days = [DAYS[0], make_chain_quotes("2023-03-07", days=(3,)).assign(expiry="2023-08-10")]
    write_files(tmp_path, [format_csv(reformat_dates("%d/%m/%Y", day)) for day in days])
    with pytest.raises(InputError, match=r"day_1\.csv.*day first or month first"):
        load_market(tmp_path)


def test_unreadable_row_names_its_file_and_line(tmp_path):
    corrupt_day = DAYS[2].astype({"ask": object})
    corrupt_day.loc[5, "ask"] = "closed"
    market = load_market(write_files(tmp_path, map(format_csv, [*DAYS[:2], corrupt_day, DAYS[3]])))
    assert [*file.unreadable for file in market.provenance.files] == [
        f"{tmp_path / 'day_2.csv'}, row 7: column 'ask' has 'closed', which is not a number"
    ]
    assert market.ledger["rows"].iloc[0] == 4 * len(DAYS[0])


def test_daily_files_of_futures_give_the_market_of_one_frame(tmp_path):
    days = [day.rename(columns={"spot": "futures"}).assign(strike=np.round(100 * day["strike"])) for day in DAYS]
    market, expected = (
        load_market(source, max_days=20) for source in (write_files(tmp_path, map(format_csv, days)), pd.concat(days))
    )
    assert_same_quotes(market, expected)
    assert market.provenance.kind == "futures"
    pd.testing.assert_frame_equal(market.prices, expected.prices)  # includes the expiry outside the window


def test_strike_units_of_futures_are_inferred_for_each_file(tmp_path):
    days = [day.rename(columns={"spot": "futures"}) for day in DAYS]
    days[1]["strike"] = np.round(100 * days[1]["strike"])
    market = load_market(write_files(tmp_path, map(format_csv, days)))
    assert market.quotes["strike"].between(40, 60).all()
    assert ["strikes times 100" in file.units for file in market.provenance.files] == [False, True, False, False]
