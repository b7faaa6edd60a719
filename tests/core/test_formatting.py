"""Tests of list formatting."""

import pytest

from oilkernel.core.formatting import format_list, truncate_list


@pytest.mark.parametrize(
    ("items", "options", "expected"),
    [
        ("", {"conjunction": "and"}, ""),
        ("a", {"conjunction": "and"}, "a"),
        ("abc", {"conjunction": "or"}, "a, b or c"),
        ("abc", {"max_items": 3}, "a, b, c"),
        ("abc", {"max_items": 2, "conjunction": "or"}, "a, b and 1 more"),
        ("a" * 1002, {"max_items": 1, "unit": "days"}, "a and 1,001 more days"),
    ],
)
def test_format_list_joins_and_truncates(items, options, expected):
    assert format_list(items, **options) == expected


def test_truncate_list_appends_omitted_count():
    assert truncate_list("abc", 1) == ["a", "and 2 more"]
    assert truncate_list("abc", 3) == truncate_list("abc", None) == ["a", "b", "c"]
