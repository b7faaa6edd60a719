"""Separators, quoting, encodings and unreadable rows in delimited text."""

import re

import pytest

from oilkernel import InputError, load_market
from tests.market.factories import (
    assert_same_quotes,
    get_nonzero_drop_counts,
    make_two_day_quotes,
    read_unfiltered_quotes,
    reformat_dates,
)

QUOTES = make_two_day_quotes()
TEXT = QUOTES.to_csv(index=False)
TEXT_WITH_COMMENTS = QUOTES.assign(note="n" + QUOTES.index.astype(str)).to_csv(index=False)
EXPECTED_MARKET = load_market(QUOTES)


TEXT_VARIANTS = {
    "German": reformat_dates("%d.%m.%Y", QUOTES).to_csv(index=False, sep=";", decimal=","),
    "decimal commas in quotes": QUOTES.to_csv(index=False, decimal=","),
    "tabs": TEXT.replace(",", "\t"),
    "byte-order mark and CRLF": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "title rows": "Options on oil; March\n\nExported 2023-04-01,,\n" + TEXT,
    "blank rows": TEXT.replace("\n", "\n\n,,,,,,\n"),
    "upper case": TEXT.upper(),
    "lower case": TEXT.lower(),
    "shuffled": QUOTES.sample(frac=1, random_state=0).to_csv(index=False),
    "index column": QUOTES.to_csv(),
    "trailing separators": TEXT.replace("\n", ",\n"),
    "concatenated files": "".join(QUOTES[start : start + 4].to_csv(index=False) for start in range(0, len(QUOTES), 4)),
    "one unmatched quotation mark": TEXT_WITH_COMMENTS.replace("n7\n", '"n7\n'),
    "two unmatched quotation marks": TEXT_WITH_COMMENTS.replace("n7\n", '"n7\n').replace("n30\n", 'n30"\n'),
    "unmatched quotation mark before the last row": TEXT_WITH_COMMENTS.replace("n86\n", '"n86\n').rstrip(),
    "unmatched quotation mark before a price": TEXT.replace(",C,50.0,", ',C,50.0,"', 1),
    "line break in a cell": TEXT_WITH_COMMENTS.replace("n7\n", '"two,\nlines"\n'),
    "padded": TEXT.replace(",", " , "),
    "all quoted": QUOTES.to_csv(index=False, quoting=1),
    "currency signs": QUOTES.assign(bid="$" + QUOTES["bid"].astype(str)).to_csv(index=False),
    **{
        pattern: reformat_dates(pattern, QUOTES).to_csv(index=False)
        for pattern in ["%m/%d/%Y", "%d/%m/%y", "%Y%m%d", "%d-%b-%y", "%B %d, %Y", "%Y/%m/%d %H:%M:%S"]
    },
}


@pytest.mark.parametrize("variant", TEXT_VARIANTS)
def test_text_variants_give_same_quotes(variant, tmp_path):
    path = tmp_path / "quotes.csv"
    path.write_bytes(TEXT_VARIANTS[variant].encode())
    assert read_unfiltered_quotes(path) == read_unfiltered_quotes(QUOTES)
    assert path.read_bytes() == TEXT_VARIANTS[variant].encode()


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_encoding_option_decodes_file(encoding, tmp_path):
    path, columns = tmp_path / "quotes.csv", {"expiry": "Fällig"}
    path.write_text(TEXT_WITH_COMMENTS.replace("expiry", "Fällig").replace("n7\n", '"é\n'), encoding)
    (tmp_path / "closes.csv").write_text("date,close\n2023-03-14,50\n2023-03-15,51\n")
    with pytest.raises(InputError, match=r"data\.encoding"):
        load_market(path, columns=columns)
    assert_same_quotes(load_market(path, columns=columns, encoding=encoding), EXPECTED_MARKET)
    assert_same_quotes(
        load_market(path, tmp_path / "closes.csv", columns=columns, encoding={"quotes": encoding}), EXPECTED_MARKET
    )


def test_unreadable_rows_are_listed_or_raise_above_tolerance(tmp_path):
    path, lines = tmp_path / "quotes.csv", TEXT.splitlines(keepends=True)
    invalid_lines = [
        "soon,2023-03-24,C,50,1,2,50\n",
        "2023-03-14,2023-03-24\n",
        "2023-03-14,2023-03-24,C,50,#VALUE!,2,50\n",
    ]
    path.write_text("".join([*lines[:3], *invalid_lines, *lines[3:]]))
    market = load_market(path)
    assert_same_quotes(market, EXPECTED_MARKET)
    assert get_nonzero_drop_counts(market)["unreadable"] == 3
    assert re.findall(r"row (\d+)", " ".join(market.provenance.files[0].unreadable)) == ["4", "5", "6"]
    path.write_text("".join([*lines, *invalid_lines[2:] * 20]))
    with pytest.raises(InputError, match=r"quotes\.csv: 20 of 108 rows.*row 90: column 'bid' has '#VALUE!'"):
        load_market(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (TEXT.splitlines()[0].encode(), "no rows below the header"),
        (QUOTES.drop(columns="strike").to_csv().encode(), "no column for strike"),
        (TEXT.encode("utf-16"), "not UTF-8"),
        (b"<html>Please log in</html>", "no row matches the header"),
        (QUOTES.assign(bid=0, ask=0).to_csv().encode(), "zero or missing bid"),
        (QUOTES.assign(expiry="2024-01-19").to_csv().encode(), r"sample\.max_days"),
        (QUOTES.assign(strike=QUOTES["strike"] * 1000).to_csv().encode(), r"data\.strike_scale"),
        (QUOTES.assign(bid=QUOTES["bid"] * 100, ask=QUOTES["ask"] * 100).to_csv().encode(), "decreases by 100"),
        (QUOTES.assign(type=QUOTES["type"].map({"C": "P", "P": "C"})).to_csv().encode(), "swapped"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_file_error_names_file_and_cause(content, message, tmp_path):
    (tmp_path / "quotes.csv").write_bytes(content)
    with pytest.raises(InputError, match=rf"quotes\.csv.*{message}"):
        load_market(tmp_path / "quotes.csv")
