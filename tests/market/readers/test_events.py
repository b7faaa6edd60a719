"""Tests of the events reader."""

import pytest

from oilkernel.core.errors import InputError
from oilkernel.market.options import ReadingOptions
from oilkernel.market.readers.events import load_events


def read_events(tmp_path, text, **options):
    (tmp_path / "events.csv").write_text(text)
    events = load_events(tmp_path / "events.csv", ReadingOptions(**options))
    return list(zip(events["date"].dt.strftime("%F"), events["label"], strict=True))


@pytest.mark.parametrize(
    "text",
    [
        'date,label\n2020-03-08,007\n2014-11-27,"OPEC, Vienna"\n2020-03-08,007\n',
        "Meetings\n\nEvent;Date\n OPEC,  Vienna ;27.11.2014\n;\n007;08.03.2020\n",
        "Event date\tDescription\n11/27/2014 23:00\tOPEC, Vienna\n3/8/2020 23:00\t007\n",
    ],
)
def test_load_events_sorts_and_keeps_labels_as_text(tmp_path, text):
    assert read_events(tmp_path, text) == [("2014-11-27", "OPEC, Vienna"), ("2020-03-08", "007")]


def test_load_events_uses_mapped_columns_and_date_order(tmp_path):
    options = {"event_columns": {"date": "When", "label": "What"}, "date_order": "day_first"}
    assert read_events(tmp_path, "When,What\n03/04/2020,\n", **options) == [("2020-04-03", "")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,label\n2020-03-06,A\n2020-13-45,B\n2020-04-12,C\n", "row 3: column 'date' has '2020-13-45'"),
        ("date,label\n2020-03-06,A\n2020-03-08,B, C\n", "row 3: it has 3 fields.*quote a label"),
        ("date,label\n03/04/2020,A\n", "data.date_order"),
        ("date,meeting\n2020-03-06,A\n", "no column for label.*data.event_columns"),
    ],
)
def test_load_events_rejects_unreadable_or_ambiguous_file(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_events(tmp_path, text)
