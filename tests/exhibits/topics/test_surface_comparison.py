"""The row labels of the comparison of surface models."""

import pandas as pd
import pytest

from oilkernel.exhibits.topics.surfaces import tabulate_surface_comparison


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        (["21 to 40", "41 to 90"], ["21 to 40 days", "41 days or more"]),
        (["11 to 20", "21 to 40"], ["11 to 20 days", "21 days or more"]),
        (["41 to 90", "Over 90"], ["41 to 90 days", "Over 90 days"]),
    ],
)
def test_last_maturity_group_has_no_upper_limit(groups, expected):
    frame = pd.DataFrame({"panel": "maturity", "row": groups, "count": 1})
    table = tabulate_surface_comparison(frame, 30, None, "central")
    assert [row[0] for row in table.rows[1:]] == expected
