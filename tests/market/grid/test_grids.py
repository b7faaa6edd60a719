"""Grids of implied volatilities, written from the simulated market's true surfaces in each vendor's convention."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.stats import norm

import oilkernel
from oilkernel.core.black import compute_implied_sd
from oilkernel.core.errors import InputError
from oilkernel.density.moments import compute_risk_neutral_moments
from oilkernel.exhibits.topics.surfaces import plot_smiles, tabulate_fit_errors
from oilkernel.market.underlying.returns import compute_daily_returns
from oilkernel.surface.diagnostics import compute_smiles
from oilkernel.surface.fits import build_surface_batch

pytestmark = pytest.mark.slow

MONEYNESS = [0.8, 0.9, 0.95, 0.975, 1.0, 1.025, 1.05, 1.1, 1.2]
CALL_DELTAS = np.arange(10, 91, 5)
TENORS = {30: "30DAY", 60: "60DAY"}


@pytest.fixture(scope="module")
def truth(simulated):
    """The true parameters and the close of eight consecutive days before the split."""
    days = simulated.truth.iloc[20:28].drop(columns="ticker")
    return days.merge(simulated.prices[["date", "price"]]).rename(columns={"price": "close"})


@pytest.fixture(scope="module")
def closes(truth):
    return truth[["date", "close"]]


@pytest.fixture(scope="module")
def grids(truth):
    """The true volatilities by moneyness and by call delta, with their strikes. The forward is the close."""
    log_strike, surfaces, rows = (
        np.linspace(-0.45, 0.45, 361),
        build_surface_batch(truth),
        {"moneyness": [], "delta": []},
    )
    for index, (date, close) in enumerate(truth[["date", "close"]].to_numpy()):
        for days in TENORS:
            prices = surfaces[index : index + 1].compute_time_values(days / 365, np.array([0, 361]), log_strike)
            sd = compute_implied_sd(log_strike, prices)
            delta = norm.cdf(sd / 2 - log_strike / sd)
            by_delta = np.interp(-CALL_DELTAS / 100, -delta, log_strike)
            for axis, values, x in [("moneyness", MONEYNESS, np.log(MONEYNESS)), ("delta", CALL_DELTAS, by_delta)]:
                volatility = np.interp(x, log_strike, sd) / np.sqrt(days / 365)
                columns = {"date": date, "days": days, axis: values, "implied_volatility": volatility}
                rows[axis].append(pd.DataFrame(columns | {"strike": close * np.exp(x), "close": close}))
    return {axis: pd.concat(frames, ignore_index=True) for axis, frames in rows.items()}


@pytest.fixture
def plain(grids):
    return grids["moneyness"].drop(columns=["strike", "close"])


def pivot_grid(grid, headers, scale=1, index=("date",)):
    table = grid.assign(header=headers).pivot_table("implied_volatility", list(index), "header", sort=False)
    return (scale * table).rename_axis(columns=None).reset_index()


def split_by_type(grid, difference=0.0):
    """Return each point as a call and as a put, whose volatility is lower by `difference`."""
    volatility = grid["implied_volatility"]
    calls = grid.assign(type="C", implied_volatility=volatility + difference / 2)
    puts = grid.assign(type="P", delta=grid["delta"] - 100, implied_volatility=volatility - difference / 2)
    return pd.concat([calls, puts], ignore_index=True)


def select_out_of_the_money(grid, difference=0.0):
    return split_by_type(grid, difference).query("-50 <= delta <= 50")


def write_plain_percent(grid):
    return grid[["date", "days"]].assign(moneyness=100 * grid["moneyness"], iv=100 * grid["implied_volatility"])


def write_plain_strikes(grid):
    return grid[["date", "strike", "implied_volatility"]].assign(
        expiry=grid["date"] + pd.to_timedelta(grid["days"], "D")
    )


def write_plain_deltas(grid):
    points = select_out_of_the_money(grid)
    return points[["date", "days", "implied_volatility"]].assign(delta=points["delta"] / 100)


def write_optionmetrics(grid):
    names = {"implied_volatility": "impl_volatility", "strike": "impl_strike", "type": "cp_flag"}
    return split_by_type(grid).drop(columns="close").rename(columns=names).assign(secid=1, impl_premium=1.5)


def write_qmoms(grid):
    points = select_out_of_the_money(grid).drop(columns="type")
    points = points.rename(columns={"implied_volatility": "impl_volatility", "strike": "k", "close": "s"})
    return points.assign(id=1, f=points["s"], mnes=points["k"] / points["s"], delta=0.9 * points["delta"])


def write_bloomberg_moneyness(grid):
    return pivot_grid(
        grid, [f"{TENORS[row.days]}_IMPVOL_{100 * row.moneyness:.1f}%MNY_DF" for row in grid.itertuples()], 100
    )


def write_bloomberg_deltas(grid):
    points, names = select_out_of_the_money(grid), {"C": "CALL", "P": "PUT", 30: "1M", 60: "60D"}
    headers = [f"{names[row.days]}_{names[row.type]}_IMP_VOL_{abs(row.delta)}DELTA_DFLT" for row in points.itertuples()]
    return pivot_grid(points, headers, 100)


def write_orats(grid):
    grid = grid.assign(tradeDate=grid["date"], expirDate=grid["date"] + pd.to_timedelta(grid["days"], "D"))
    table = pivot_grid(grid, [f"vol{delta}" for delta in grid["delta"]], index=["tradeDate", "expirDate", "close"])
    return table.rename(columns={"close": "stockPrice"}).assign(ticker="XYZ", vol100=0.5, vol0=0.4)


def write_ivolatility(grid):
    points = pd.concat([grid.query("moneyness >= 1").assign(type="C"), grid.query("moneyness <= 1").assign(type="P")])
    points["out-of-the-money %"] = 100 * (points["moneyness"] - 1).abs()
    names = {"days": "period", "type": "Call/Put", "implied_volatility": "IV"}
    return points.drop(columns=["moneyness", "close", "strike"]).rename(columns=names)


def write_wide(grid):
    return pivot_grid(grid, [f"{100 * value:g}" for value in grid["moneyness"]], index=["date", "days"])


CONVENTIONS = [
    (write_plain_percent, "moneyness", "plain grid"),
    (write_plain_strikes, "moneyness", "plain grid"),
    (write_plain_deltas, "delta", "plain grid"),
    (write_optionmetrics, "delta", "OptionMetrics volatility surface"),
    (write_qmoms, "delta", "qmoms"),
    (write_bloomberg_moneyness, "moneyness", "Bloomberg by moneyness"),
    (write_bloomberg_deltas, "delta", "Bloomberg by delta"),
    (write_orats, "delta", "ORATS by delta"),
    (write_ivolatility, "moneyness", "IVolatility surface"),
    (write_wide, "moneyness", "wide grid"),
]


def compute_moments(fits):
    return compute_risk_neutral_moments(build_surface_batch(fits), 30, support=4)


def compute_price_errors(market, truth):
    """Return the absolute differences from the true call prices, divided by the forward."""
    errors = []
    for (date, maturity), quotes in market.quotes.groupby(["date", "maturity"]):
        close = truth.set_index("date").loc[date, "close"]
        expected = oilkernel.surface_on(truth, date).call(quotes["strike"], maturity, close)
        errors.extend(np.abs(quotes["call"] - expected) / close)
    return np.array(errors)


@pytest.mark.parametrize(("write_grid", "axis", "layout"), CONVENTIONS)
def test_each_convention_gives_the_true_prices_and_moments(
    write_grid, axis, layout, grids, truth, closes, fits, tmp_path
):
    write_grid(grids[axis]).to_csv(tmp_path / "grid.csv", index=False)
    market = oilkernel.load_market(tmp_path / "grid.csv", closes)
    assert market.provenance.files[0].layout == layout
    assert market.quotes.groupby(["date", "maturity"]).ngroups == 2 * len(truth)
    assert compute_price_errors(market, truth).max() < 1e-5
    from_quotes = compute_moments(fits[fits["date"].isin(truth["date"])])
    for model in ("heston_kou", "spline"):
        moments = compute_moments(oilkernel.calibrate(market, model=model))
        for expected in (compute_moments(truth), from_quotes):
            errors = (moments - expected).abs().mean()
            assert (errors < [0.3, 0.02, 0.06]).all()


def test_workbook_has_a_sheet_per_tenor_and_mixed_headers(grids, truth, closes, tmp_path):
    workbook = openpyxl.Workbook()
    for title, days in {"CLA 1M": 30, "CLA 60D": 60}.items():
        sheet = workbook.create_sheet(title)
        sheet.append([None])
        sheet.append([None, "Date", 0.8, 0.9, 0.95, "97.5%", 1, "102.5%", 1.05, 1.1, 1.2])
        for date, points in grids["moneyness"].groupby("days").get_group(days).groupby("date"):
            sheet.append([None, date, "#N/A N/A", *map(str, 100 * points["implied_volatility"].iloc[1:])])
    workbook.save(tmp_path / "grid.xlsx")
    market = oilkernel.load_market(tmp_path / "grid.xlsx", closes)
    assert len(market.quotes) == 16 * len(truth)
    assert market.ledger.set_index("reason")["rows"]["no_volatility"] == 2 * len(truth)
    assert compute_price_errors(market, truth).max() < 1e-5


@pytest.mark.parametrize("select_points", [split_by_type, select_out_of_the_money])
def test_blending_removes_the_step_between_calls_and_puts(select_points, grids, truth, closes):
    market = oilkernel.load_market(select_points(grids["delta"], difference=0.01), closes)
    is_near_forward = (market.quotes["strike"] / market.quotes["forward"] - 1).abs() < 0.02
    assert compute_price_errors(market, truth)[is_near_forward].max() < 5e-5  # unblended, the errors are 6e-4


def test_prices_take_precedence_over_implied_volatilities(simulated, truth):
    quotes = simulated.quotes[simulated.quotes["date"].isin(truth["date"])]
    market = oilkernel.load_market(quotes.assign(impl_volatility=0.9, delta=0.5, days=30), simulated.prices)
    assert market.provenance.quoted_as == "prices"
    pd.testing.assert_frame_equal(market.quotes, oilkernel.load_market(quotes, simulated.prices).quotes)


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, [10, 30, 60]), ({"max_days": 30}, [10, 30]), ({"horizons": [75]}, [10, 30, 60, 91])],
)
def test_tenors_span_the_window_and_the_horizons(options, expected, closes):
    index = pd.MultiIndex.from_product([closes["date"], [10, 30, 60, 91, 182], MONEYNESS])
    grid = index.to_frame(False, ["date", "days", "moneyness"]).assign(implied_volatility=0.3)
    quotes = oilkernel.load_market(grid, closes, **options).quotes
    assert sorted((quotes["expiry"] - quotes["date"]).dt.days.unique()) == expected


@pytest.mark.parametrize(("kind", "growth"), [("spot", np.exp(0.05)), ("futures", 1)])
def test_forward_and_returns_come_from_the_closes(kind, growth, plain, closes):
    market = oilkernel.load_market(plain, closes, closes[["date"]].assign(rate=5.0, days=30), kind=kind)
    quotes = market.quotes
    np.testing.assert_allclose(quotes["forward"] / quotes["spot"], growth ** quotes["maturity"], rtol=1e-4)
    np.testing.assert_allclose(compute_daily_returns(market.prices), np.log(closes["close"]).diff())


def test_copied_day_is_skipped(plain, closes):
    first, second = (plain["date"] == date for date in closes["date"][:2])
    plain.loc[second, "implied_volatility"] = plain.loc[first, "implied_volatility"].to_numpy()
    assert oilkernel.load_market(plain, closes).skipped["date"].tolist() == [closes["date"][1]]


def test_noisy_smiles_get_less_weight(plain, closes):
    noise = 0.01 * np.random.default_rng(0).standard_normal(len(plain))
    noisy = plain.assign(implied_volatility=plain["implied_volatility"] + noise)
    clean_quotes, noisy_quotes = (oilkernel.load_market(grid, closes).quotes for grid in (plain, noisy))
    pairs = clean_quotes.merge(noisy_quotes, on=["date", "expiry", "strike"])
    assert (pairs["half_spread_y"] / pairs["half_spread_x"]).median() == pytest.approx(np.hypot(0.5, 2) / 0.5, rel=0.3)


def test_errors_are_in_volatility_points_and_figures_show_the_points(plain, closes):
    market = oilkernel.load_market(plain, closes)
    fits = oilkernel.calibrate(market)
    smiles = compute_smiles(market.quotes, fits)
    np.testing.assert_allclose(smiles["bid"], 100 * plain["implied_volatility"], atol=1e-4)
    expected = np.sqrt(((smiles["fitted"] - smiles["bid"]) ** 2).groupby(smiles["date"]).mean())
    np.testing.assert_allclose(fits["rmse_volatility"], expected, atol=1e-4)
    assert "inside_spread" not in tabulate_fit_errors(fits).frame
    figure = plot_smiles(smiles[smiles["date"] == smiles["date"][0]])
    assert figure.axes[0].get_legend_handles_labels()[1] == ["Observed", "Fitted"]


def test_ambiguous_or_inconsistent_grids_name_the_remedy(grids, plain, closes):
    volatility, split = plain["implied_volatility"], np.where(closes.index < 4, 1, 8)
    by_delta = pivot_grid(grids["delta"], grids["delta"]["delta"].astype(str), index=["date", "days"])
    cases = [
        ("--prices", plain, None),
        ("data.volatility_unit", plain.assign(implied_volatility=3 * volatility / volatility.median()), closes),
        ("data.volatility_unit", plain.assign(implied_volatility=volatility.mask(plain.index < 50, 30)), closes),
        ("data.grid_axis", by_delta, closes),
        ("data.grid_axis", write_wide(plain), closes.assign(close=101.0)),
        ("no maturity", plain.drop(columns="days"), closes),
        ("conflict", pd.concat([plain, plain.assign(implied_volatility=2 * volatility)]), closes),
        ("data.splits", plain, closes.assign(close=closes["close"] * split)),
        ("don't match the grid", write_plain_strikes(grids["moneyness"]), closes.assign(close=3.3 * closes["close"])),
    ]
    for message, grid, prices in cases:
        with pytest.raises(InputError, match=message):
            oilkernel.load_market(grid, prices)
    assert len(oilkernel.load_market(by_delta, closes, grid_axis="delta").quotes) == len(grids["delta"])
