"""The comparison of surface models, and its tables."""

import numpy as np
import pandas as pd
import pytest

import oilkernel
from oilkernel.exhibits.topics.surfaces import tabulate_fit_errors, tabulate_surface_comparison
from oilkernel.studies.surfaces import compare_surface_models, compare_surface_moments
from oilkernel.surface.fitting import fit_daily_surfaces
from oilkernel.surface.options import FitOptions
from tests.surface.factories import DATE, LognormalMixture, make_surface_quotes

MODEL_NAMES = ["heston_kou", "spline"]


@pytest.fixture(scope="module")
def quotes():
    """A lognormal day, a bimodal day that Heston-Kou fits badly, and a day with too few quotes for the spline."""
    lognormal, bimodal = (
        oilkernel.load_market(make_surface_quotes(LognormalMixture(0.25, jump))).quotes for jump in (0, 0.07)
    )
    sparse = lognormal[lognormal["strike"].isin([99, 101])]
    days = [day.assign(date=DATE + pd.Timedelta(days=n)) for n, day in enumerate([lognormal, bimodal, sparse])]
    return pd.concat(days, ignore_index=True)


@pytest.fixture(scope="module")
def fits_by_model(quotes):
    return {model: fit_daily_surfaces(quotes, FitOptions(model=model)) for model in MODEL_NAMES}


def test_region_totals_match_daily_fits(quotes, fits_by_model):
    frame = compare_surface_models(quotes, fits_by_model, dict.fromkeys(MODEL_NAMES, "left out"))
    for _, panel in frame.groupby("panel"):
        assert panel["count"].sum() == len(quotes)
        for model, fits in fits_by_model.items():
            assert panel[model] @ panel["count"] == pytest.approx(fits["inside_spread"] @ fits["quotes"])
    assert frame.set_index("row").loc["Up to 10", "count"] == (quotes["maturity"] < 6 / 365).sum()
    assert len(tabulate_surface_comparison(frame, 30, 4, "central").rows) == len(frame) + 2


def test_common_trend_correlates_levels_but_not_changes():
    generator, dates = np.random.default_rng(0), pd.bdate_range("2020-01-01", periods=2000)
    names = [name + suffix for name in ("vol", "skew", "kurt") for suffix in ("", "_q")]
    moments = {
        model: pd.DataFrame({"date": dates, **dict.fromkeys(names, np.arange(2000) / 20 + generator.normal(size=2000))})
        for model in MODEL_NAMES
    }
    frame = compare_surface_moments(moments | {"spline": moments["spline"][100:]})
    assert (frame["count"] == 1900).all()
    assert (frame["levels"] > 0.99).all()
    assert (frame["changes"].abs() < 0.1).all()


def test_fit_error_table_lists_worst_and_failed_days(fits_by_model):
    heston_kou, spline = (tabulate_fit_errors(fits_by_model[model]) for model in MODEL_NAMES)
    assert list(heston_kou.frame["period"][:3]) == ["2024", "all", "2024-05-09"]
    assert [table.frame.loc[1, "fits_badly"] for table in (heston_kou, spline)] == [True, False]
    assert list(spline.frame.loc[1, ["no_surface", "not_converged"]]) == [1, 0]
    assert "2024-05-10, because each expiry has under 3 quotes" in spline.note
