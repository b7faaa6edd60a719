"""Tests of the design matrix and the controls."""

import numpy as np
import pandas as pd
import pytest

from oilkernel import InputError
from oilkernel.core.errors import ShortSampleError
from oilkernel.regression.design import build_design, build_equation
from oilkernel.regression.options import RegressionOptions
from oilkernel.regression.terms import Term
from oilkernel.runs.storage import load_result, save_result
from tests.regression.factories import simulate_moments

MOMENTS, PRICES = simulate_moments(300)
DATES = MOMENTS["date"]


def build_checked_design(moments=MOMENTS, controls=None, **settings):
    design, drop_counts = build_design(moments, PRICES, RegressionOptions.parse(settings), controls)
    counts = drop_counts.set_index("reason")["days"]
    assert counts.iloc[0] == counts.iloc[1:].sum() == moments["vol"].count()
    assert counts["kept"] == len(design)
    return design.set_index("date"), counts


def make_controls(dates, *names):
    generator = np.random.default_rng(1)
    return pd.DataFrame({"date": dates, **{name: generator.normal(size=len(dates)) for name in names}})


@pytest.mark.parametrize("lags", [1, 2, 5])
def test_lags_count_trading_days_and_skip_gaps(lags):
    design, _ = build_checked_design(MOMENTS.drop(index=50), lags=lags)
    assert set(DATES) - set(design.index) == {*DATES[: lags + 1], *DATES[50 : 51 + lags]}
    row, log_return = design.loc[DATES[60]], np.log(PRICES["adjusted"][59] / PRICES["adjusted"][58])
    assert (row["rise_1"], row["drop_1"], row[f"skew_{lags}"]) == pytest.approx(
        (max(log_return, 0), min(log_return, 0), MOMENTS["skew"][60 - lags])
    )
    X, y = build_equation(design.reset_index(), "skew")
    assert X.shape[1] == 5 * (lags + 1)
    assert np.corrcoef(X["own_1"], design["skew_1"])[0, 1] == pytest.approx(1)
    assert np.corrcoef(y, design["skew_0"])[0, 1] == pytest.approx(1)
    np.testing.assert_allclose([*X.iloc[:, 1:].std(), y.std()], 1)
    np.testing.assert_allclose([*X.iloc[:, 1:].mean(), y.mean()], 0, atol=1e-12)


def test_equation_column_order_matches_stored_draws():
    X, _ = build_equation(build_checked_design()[0].reset_index(), "skew")
    assert " ".join(X) == (
        "const rise_0 rise_1 rise_2 drop_0 drop_1 drop_2 own_1 own_2 vol_0 vol_1 vol_2 kurt_0 kurt_1 kurt_2"
    )


def test_differences_are_daily_changes():
    design, _ = build_checked_design(differences=True)
    assert design["kurt_0"].iloc[-1] == pytest.approx(MOMENTS["kurt"].iloc[-1] - MOMENTS["kurt"].iloc[-2])


def test_logs_apply_to_positive_moments_before_differences():
    moments = MOMENTS.assign(vol=30 * 1.01 ** np.arange(300) + MOMENTS["vol"], kurt=np.exp(MOMENTS["kurt"]))
    row = build_checked_design(moments, logs=True, differences=True)[0].iloc[-1]
    assert row["vol_0"] == pytest.approx(100 * np.log(moments["vol"][299] / moments["vol"][298]))
    assert row[["skew_0", "kurt_0"]].tolist() == pytest.approx(MOMENTS[["skew", "kurt"]].diff().iloc[-1] * [1, 100])


def test_same_day_moments_are_omitted_from_stored_design(tmp_path):
    design, _ = build_design(MOMENTS, PRICES, RegressionOptions(same_day_moments=False, lags=1))
    save_result(design, tmp_path / "design.parquet")
    X, y = build_equation(load_result(tmp_path / "design.parquet"), "skew")
    assert (" ".join(X), y.name) == ("const rise_0 rise_1 drop_0 drop_1 own_1 vol_1 kurt_1", "skew_0")


def test_start_and_end_select_rows_inclusively():
    design, counts = build_checked_design(start=DATES[100].date(), end=DATES[249].date())
    pd.testing.assert_frame_equal(design, build_checked_design()[0].loc[DATES[100] : DATES[249]])
    assert counts["outside regression.start to regression.end"] == 150
    with pytest.raises(ShortSampleError, match=r"sample has 50 .*regression.end: 250"):
        build_checked_design(start=DATES[250].date())
    with pytest.raises(InputError, match="is after end"):
        build_checked_design(start="2016-01-01", end="2015-01-01")


@pytest.mark.parametrize(("start", "expected_month"), [(None, 3), ("2015-05-01", 8)])
def test_most_volatile_months_are_chosen_within_period(start, expected_month):
    moments = MOMENTS.assign(vol=MOMENTS["vol"] + DATES.dt.month.map({3: 100, 8: 50}).fillna(0))
    design, counts = build_checked_design(moments, drop_wildest_months=1, start=start)
    assert expected_month not in design.index.month
    assert counts["in the wildest months"] == (DATES.dt.month == expected_month).sum()
    assert design.filter(like="vol").max().max() < (100 if expected_month == 3 else 50)


def test_controls_keep_names_and_values_in_every_equation():
    names = ["volume_0", "a&b", "skew", "rise", "vol_01", "vol_0", "own_1", "const"]
    controls = make_controls(DATES, *names)
    design = build_checked_design(controls=controls)[0].reset_index()
    expected = [*names[:5], "vol_0 (control)", "own_1 (control)", "const (control)"]
    for moment in ("vol", "skew"):
        X, _ = build_equation(design, moment)
        assert list(X)[15:] == [Term.from_name(name).label for name in X][15:] == expected
        np.testing.assert_allclose(np.diag(np.corrcoef(X[expected].T, controls[names][3:].T), len(names)), 1)


def test_weekly_control_is_forward_filled_within_tolerance():
    saturdays = pd.date_range("2015-01-31", "2015-11-28", freq="7D")
    weekly = make_controls(saturdays, "stocks").merge(
        make_controls(DATES, "unused", "daily").drop(columns="unused"), how="outer"
    )
    design, counts = build_checked_design(controls=weekly.sample(frac=1, random_state=0))
    assert [f"{day:%F}" for day in design.index[[0, -1]]] == ["2015-02-02", "2015-12-11"]
    reported = weekly.set_index("date")["stocks"]
    assert design.loc["2015-03-02":"2015-03-06", "stocks"].tolist() == [reported["2015-02-28"]] * 5
    assert counts["no recent value of stocks"] == 300 - 3 - len(design)


def test_collinear_control_is_rejected_by_name():
    controls = make_controls(DATES, "a", "b")
    with pytest.raises(InputError, match=r"'sum' is collinear with a, b\."):
        build_checked_design(controls=controls.assign(sum=(controls["a"] + controls["b"]).round(3)))
    with pytest.raises(InputError, match=r"'return' is collinear with rise_0, drop_0\."):
        build_checked_design(controls=controls.assign(**{"return": np.log(PRICES["adjusted"]).diff()}))
    with pytest.raises(InputError, match=r"'copy' is collinear with vol_0\."):
        build_checked_design(controls=controls.assign(copy=MOMENTS["vol"]))
    with pytest.raises(ShortSampleError, match="'opec' is 1 on every day"):
        build_checked_design(controls=controls.assign(opec=1.0))
