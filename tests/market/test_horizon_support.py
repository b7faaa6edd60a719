"""Tests of horizon support."""

import pandas as pd
import pytest

from oilkernel import InputError, uncut_moments
from oilkernel.market.horizon_support import assess_horizon_support


def make_forwards(*days: list[int]) -> pd.DataFrame:
    dates = pd.bdate_range("2024-03-04", periods=len(days))
    rows = [
        (date, expiry_days / 365) for date, listed_days in zip(dates, days, strict=True) for expiry_days in listed_days
    ]
    return pd.DataFrame(rows, columns=["date", "maturity"])


def test_horizon_support_counts_bracketing_days() -> None:
    support = assess_horizon_support(make_forwards([7, 35], [6, 30], [5, 29], [28]), [30, 5])
    assert support[["horizon", "bracketed", "closest_days"]].to_numpy().tolist() == [[30, 0.5, 29], [5, 0.25, 6]]
    assert support["supported"].all()
    assert support["reason"].tolist() == ["", ""]


@pytest.mark.parametrize(
    ("expiry", "horizon", "expected_text"), [(10, 5, ""), (11, 5, "shorter"), (15, 30, ""), (14, 30, "longer")]
)
def test_horizon_support_limits_ratio_to_two(expiry: int, horizon: int, expected_text: str) -> None:
    (row,) = assess_horizon_support(make_forwards([expiry]), [horizon]).to_dict("records")
    assert row["supported"] == (not expected_text)
    assert expected_text in row["reason"]


def test_bracketed_horizon_is_supported() -> None:
    assert assess_horizon_support(make_forwards([7, 35]), [15])["supported"].item()


@pytest.mark.parametrize("horizon", [1, 365])
def test_uncut_moments_rejects_unsupported_horizon(fits: pd.DataFrame, horizon: int) -> None:
    with pytest.raises(InputError, match=f"do not support horizon={horizon}"):
        uncut_moments(fits, horizon)


def test_horizon_support_uses_median_day() -> None:
    assert assess_horizon_support(make_forwards([300], [30], [31]), [30])["supported"].item()
    assert not assess_horizon_support(make_forwards([300], [30], [2]), [30])["supported"].item()
