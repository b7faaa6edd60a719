"""Drives explorer.html in a browser, and compares what it shows with the Python API."""

import json
import re
import zipfile
from types import SimpleNamespace
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import oilkernel
from oilkernel.exhibits.explorer.page import ASSET_DIRECTORY
from oilkernel.runs.archive import write_archive
from oilkernel.runs.manifest import read_manifest
from tests.running import ROOT, run_cli, run_paper

pytestmark = pytest.mark.slow

DATE, CRASH_DATE, BURN_IN_DATE = "2020-11-02", "2020-04-21", "2019-03-01"
VIEWS = "day", "payoff", "kernel", "findings"
MARKUP_NAME = '</script><img src=x onerror="throw 1"> & $$x$$ {{ 7*7 }}'
SHORT_SAMPLE_DAYS = 40


@pytest.fixture(scope="module")
def run(results_directory):
    return oilkernel.open_run(results_directory)


@pytest.fixture(scope="module")
def shared_page(open_page, results_directory):
    with open_page(results_directory / "explorer.html") as (page, problems):
        yield page, problems


@pytest.fixture
def page(shared_page):
    yield shared_page[0]
    assert shared_page[1] == []


def load_state(page, **state):
    """Set the URL fragment, as a shared address does, and wait for the redraw."""
    page.evaluate(
        """fragment => new Promise(resolve => {
            history.replaceState(null, "", "#");
            addEventListener("hashchange", () => requestAnimationFrame(resolve), { once: true });
            document.activeElement.blur();
            location.hash = fragment;
        })""",
        urlencode(state),
    )


def read_rows(page, table_id):
    script = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return page.eval_on_selector_all(f"#{table_id} tbody tr", script)


def parse_number(text):
    return np.nan if text == "–" else float(text.replace("−", "-").removesuffix("*"))


def read_numbers(page, table_id):
    return {label: list(map(parse_number, cells)) for label, *cells in read_rows(page, table_id)}


def read_layers(page, figure_id):
    """Return the columns of each non-empty layer that Bokeh holds for a figure, in drawing order."""
    script = """id => [...Bokeh.index].find(view => view.el.closest(`#${id}`)).model.renderers.map(renderer =>
        Object.fromEntries(Object.entries(renderer.data_source.data).map(([name, values]) => [name, [...values]])))"""
    return [frame for frame in map(pd.DataFrame, page.evaluate(script, figure_id)) if len(frame)]


def read_page_data(path):
    return json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', path.read_text(), re.DOTALL)[1])


@pytest.mark.parametrize("horizon", [30, 5])
def test_day_tables_match_stored_results(page, run, horizon):
    load_state(page, date=DATE, pin=CRASH_DATE, horizon=horizon)
    shown = read_numbers(page, "moment-table") | read_numbers(page, "fit-table")
    moments, indicators, scores, fits = (
        run.data(name).set_index("date").loc[pd.to_datetime([DATE, CRASH_DATE])]
        for name in (f"moments_{horizon}", f"indicators_{horizon}", f"scores_{horizon}", "fits")
    )
    for label, expected, tolerance in [
        ("Volatility (% per year)", moments[["vol_q", "vol"]], 0.005),
        ("Skewness", moments[["skew_q", "skew"]], 0.005),
        ("Probability of a 10% fall (%)", 100 * indicators["prob_fall_10"], 0.005),
        ("Quotes fitted", fits["quotes"], 0),
        ("RMSE (half-spreads)", fits["rmse_spreads"], 0.005),
        ("Lowest strike (standard deviations)", moments["strike_low_sd"], 0.05),
        ("Realised log return (%)", 100 * scores["outcome"], 0.5),
    ]:
        assert shown[label] == pytest.approx(expected.to_numpy().ravel(), abs=tolerance), label


def test_day_curves_match_api(page, run):
    load_state(page, date=DATE)
    day = run.day(DATE)
    _, risk_neutral, physical, _ = read_layers(page, "density-chart")
    _, kernel = read_layers(page, "day-kernel-chart")
    for curve, function in [(risk_neutral, day.risk_neutral), (physical, day.physical)]:
        assert curve["y"].to_numpy() == pytest.approx(function(curve["x"].to_numpy() / 100), abs=0.01)
    assert kernel["y"].to_numpy() == pytest.approx(day.kernel(kernel["x"].to_numpy() / 100), rel=0.01)
    assert len(kernel) >= np.isfinite(day.kernel(physical["x"].to_numpy() / 100)).sum() - 2

    bars, smile = read_layers(page, "smile-chart")[:2]
    maturity = run.data("quotes").set_index("date").loc[DATE, "maturity"].min()
    strike, sd = np.exp(smile["x"].to_numpy() / 100), smile["y"].to_numpy() / 100 * np.sqrt(maturity)
    d1 = -np.log(strike) / sd + sd / 2
    assert ndtr(d1) - strike * ndtr(d1 - sd) == pytest.approx(day.model.call(strike, maturity), abs=1e-5)
    assert bars["y0"].median() < np.interp(bars["x0"], smile["x"], smile["y"]).mean() < bars["y1"].max()


@pytest.mark.parametrize(
    ("name", "payoff"),
    {
        "put": lambda price: np.maximum(92 - price, 0),
        "call": lambda price: np.maximum(price - 92, 0),
        "digital_put": lambda price: price < 92,
        "digital_call": lambda price: price > 92,
        "butterfly": lambda price: (
            np.maximum(price - 85, 0) - 2 * np.maximum(price - 92, 0) + np.maximum(price - 99, 0)
        ),
    }.items(),
)
def test_payoff_matches_api(page, run, name, payoff):
    load_state(page, view="payoff", payoff=name, date=DATE, pin=CRASH_DATE, strike=110, wing=7)
    page.fill("#strike", "92")
    values = [run.day(date).value(lambda gross_return: payoff(100 * gross_return)) for date in (DATE, CRASH_DATE)]
    shown = read_numbers(page, "payoff-table")
    assert shown["Price"] == pytest.approx([value.price for value in values], abs=0.002, rel=5e-4)
    assert shown["Expected payoff"] == pytest.approx([value.expected for value in values], abs=0.002, rel=5e-4)
    assert shown["Premium"][0] == pytest.approx(values[0].premium, abs=0.002)


def test_date_is_selected_by_keys_typing_and_clicking(page, run):
    load_state(page, date="2020-11-01")
    assert "no fit on 2020-11-01" in page.inner_text("#notice")
    page.keyboard.press("ArrowRight")
    page.press("#pin", "Enter")
    page.keyboard.press("ArrowLeft")
    page.wait_for_url(re.compile("date=2020-11-02&pin=2020-11-03"))

    page.locator("#date").press_sequentially("03012019")
    page.wait_for_url(re.compile(f"date={BURN_IN_DATE}"))
    assert f"no physical density on {BURN_IN_DATE}" in page.inner_text("#notice")

    page.click("#price-chart [role=img]")
    page.wait_for_url(re.compile("date=2019-1[12]"))  # the chart's centre is slightly left of its frame's


def test_kernel_snapshot_uses_only_realized_outcomes(page, run):
    load_state(page, view="kernel", snapshot=20)
    page.press("#snapshot", "ArrowRight")
    scores = run.data("scores_30").query(f"finishes <= '{page.inner_text('#snapshot-value')}'")["score"]
    (size,) = read_numbers(page, "kernel-table")["Realised returns"]
    assert len(scores) - 1 <= size <= len(scores) < 400
    expected = oilkernel.estimate_kernel(scores[: int(size)].to_numpy(), replications=2)
    kernel = read_layers(page, "history-chart")[-1].dropna()
    assert kernel["y"].to_numpy() == pytest.approx(np.interp(kernel["x"], expected.score, expected.kernel), rel=0.01)
    histogram = np.histogram(ndtr(scores[: int(size)]), 20, (0, 1), density=True)[0]
    assert read_layers(page, "pit-chart")[0]["top"].to_numpy() == pytest.approx(histogram, abs=1e-3)


def test_findings_match_stored_results(page, run):
    load_state(page, view="findings", term="rise_0")
    page.select_option("#term", "drop_0")
    band, _, curve, paper = read_layers(page, "coefficient-chart")
    expected = run.data("coefficients_30").query("moment == 'vol' and term == 'drop_0'")
    assert curve.to_numpy() == pytest.approx(expected[["quantile", "coef"]].to_numpy(), abs=1e-5)
    assert (band["y2"] - curve["y"]).to_numpy() == pytest.approx(1.96 * expected["se"].to_numpy(), abs=1e-4)
    assert paper.to_numpy().tolist() == [[0.9, -0.1491]]
    rows = [row for row in read_rows(page, "test-table") if row[0].startswith("H3")]
    tests = run.data("tests_30").query("moment == 'vol' and hypothesis == 'H3_drop'")
    assert [row[2] for row in rows] == [f"{p:.3f}" if p >= 0.001 else "<0.001" for p in tests["p_value"]]
    assert [row[4] for row in rows] == ["0.059", "0.022", "<0.001", "<0.001"]

    page.select_option("#specification", "hindsight")
    verdicts = run.data("variants").query("hypothesis == 'H1'").set_index("variant")["verdict"]
    changes = "No" if verdicts["main"] == verdicts["hindsight"] else "Yes"
    verdicts = verdicts.map({"holds": "Supported", "does not hold": "Not supported"}).fillna("Inconclusive")
    assert read_rows(page, "verdict-table")[0][3:] == [verdicts["main"], verdicts["hindsight"], changes]
    assert not read_layers(page, "coefficient-chart")[-2].equals(curve)

    page.select_option("#axis2", "logs")
    choices = "definition == 'truncated' and same_day_moments == 'included' and sticky_strike == 'omitted'"
    estimates = run.data("specification_curve").query(f"{choices} and transform == 'logs' and measure == 'physical'")
    shown = [parse_number(row[1]) for row in read_rows(page, "curve-table")]
    assert shown == pytest.approx(estimates["t"].tolist(), abs=0.051)


def test_author_mode_omits_the_original_study(open_page, results_copy):
    run_paper(results_copy, "explorer", "--set=report.mode=author")
    path = results_copy / "explorer.html"
    assert not read_page_data(path)["horizons"][0]["findings"]["publishedCoefficients"]
    with open_page(path) as (page, _):
        page.click("[data-view=findings]")
        assert len(read_rows(page, "verdict-table")[0]) == 3
        assert "original study" not in page.inner_text("body").lower()


def test_every_view_is_labelled_and_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    for view in VIEWS:
        load_state(page, view=view, pin=DATE, specification="hindsight")
        page.wait_for_function("() => document.documentElement.scrollWidth <= 360")
        assert page.is_visible(f"#{view}-view")
        assert page.is_visible("#simulated")
    page.set_viewport_size({"width": 1200, "height": 900})


def test_invalid_address_shows_the_defaults(page):
    for view in ("constructor", *VIEWS):
        load_state(page, view=view, **dict.fromkeys(["horizon", "date", "pin", "strike", "snapshot", "term"], "<b>"))
        assert page.input_value("#horizon") == "30"
        assert "NaN" not in page.inner_text("main")


@pytest.fixture(scope="module")
def vendor_run(simulated, tmp_path_factory):
    """A short sample under another ticker, which is therefore not recognized as simulated."""
    directory = tmp_path_factory.mktemp("vendor")
    dates = simulated.quotes["date"].unique()[:SHORT_SAMPLE_DAYS]
    simulated.quotes[simulated.quotes["date"].isin(dates)].assign(ticker="OIL").to_csv(directory / "q.csv", index=False)
    simulated.prices.assign(tic="OIL").to_csv(directory / "p.csv", index=False)
    args = ["paper", "explorer", "--quotes", directory / "q.csv", "--prices", directory / "p.csv"]
    args += ["--out", directory / "out", f"--set=name={MARKUP_NAME}", "--set=shards.fits=1"]
    run_cli(*args)
    return SimpleNamespace(directory=directory / "out", args=args)


def test_short_licensed_sample_shows_no_quote_close_or_path(open_page, vendor_run):
    path = vendor_run.directory / "explorer.html"
    assert read_page_data(path)["smiles"]["quotes"] is None
    assert vendor_run.directory.parent.name not in path.read_text()
    assert str(ROOT) not in path.read_text()
    with open_page(path) as (page, _):
        assert page.inner_text("h1") == page.title() == f"Options on {MARKUP_NAME}"
        assert not page.locator("#simulated").count()
        assert "no physical density" in page.inner_text("#notice")
        closes = pd.read_parquet(vendor_run.directory / "data/prices.parquet").set_index("date")["adjusted"]
        index = read_layers(page, "price-chart")[0]
        log_index, closes = np.log(index["y"] / 100), closes[pd.to_datetime(index["x"], unit="ms")].to_numpy()
        assert log_index.to_numpy() == pytest.approx(np.log(closes / closes[0]).round(2), abs=1e-12)
        page.click("[data-view=payoff]")
        assert np.isfinite([*read_numbers(page, "payoff-table").values()]).ravel().tolist() == [True, False, False]
        for view, expected in {"kernel": "too few", "findings": "too short"}.items():
            page.click(f"[data-view={view}]")
            assert expected in page.inner_text("#notice")


def test_archive_withholds_the_page_only_if_it_includes_quotes(vendor_run, tmp_path):
    def list_archive(directory):
        write_archive(directory, tmp_path / "a.zip")
        with zipfile.ZipFile(tmp_path / "a.zip") as archive:
            return {name.partition("/")[2] for name in archive.namelist()}

    assets = {str(path.relative_to(ROOT)) for path in ASSET_DIRECTORY.iterdir()}
    assert assets <= read_manifest(vendor_run.directory).rules["explorer"].code.keys()
    assert {"results/explorer.html", *assets} <= list_archive(vendor_run.directory)
    copy = vendor_run.directory.copy(tmp_path / "copy")
    run_cli(*vendor_run.args, "--out", copy, "--set=explorer.include_quotes=true")
    assert read_page_data(copy / "explorer.html")["smiles"]["quotes"]
    assert "results/explorer.html" not in list_archive(copy)
