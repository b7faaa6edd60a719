"""`build_frame`, against the `DataFrame` constructor."""

import numpy as np
import pandas as pd
import pytest

from oilkernel.surface.frame import build_frame

COLUMNS = {
    "date": np.array(["2020-01-02", "2020-01-03"], "datetime64[ms]"),
    "objective": np.array([1.5, np.nan]),
    "failure": np.array(["", "no density"]),
    "quotes": np.array([7, 9]),
    "coefficients": np.array([np.ones(2), np.ones(3)], dtype=object),
    "converged": np.array([True, False]),
    "kappa": np.arange(4.0)[::2],
}


@pytest.mark.parametrize("row_count", [1, 2])
def test_build_frame_matches_constructor(row_count):
    columns = {name: column[:row_count] for name, column in COLUMNS.items()}
    pd.testing.assert_frame_equal(build_frame(columns), pd.DataFrame(columns), check_exact=True)


def test_frames_share_no_mutable_state():
    frame = build_frame(COLUMNS)
    frame.columns.name = "renamed"
    frame.loc[0, ["objective", "failure"]] = 0.0, "edited"
    assert build_frame(COLUMNS).columns.name is None
    assert COLUMNS["objective"][0] == 1.5


def test_build_frame_rejects_columns_of_different_lengths():
    with pytest.raises(ValueError, match="too many values"):
        build_frame(COLUMNS | {"converged": np.array([True])})
