"""Tests of the history, price levels and output formats of the `day` command."""

import io
import json

import pandas as pd
import pytest

import oilkernel
from oilkernel.cli.main import main
from tests.surface.factories import LognormalMixture, make_surface_quotes

DATE = "2019-06-14"


@pytest.fixture(scope="module")
def panel_options(simulated, tmp_path_factory):
    directory = tmp_path_factory.mktemp("panel")
    for kind in ("quotes", "prices", "rates"):
        getattr(simulated, kind).to_csv(directory / f"{kind}.csv", index=False)
    files = [f"--{kind}={directory / kind}.csv" for kind in ("quotes", "prices", "rates")]
    return ["day", *files, f"--date={DATE}", "--set=pool.min_scores=60", "--set=horizons=30"]


def test_day_matches_indicators_up_to_its_date(panel_options, market, fits, capsys, tmp_path):
    assert main([*panel_options, "--format=csv", f"--out={tmp_path}"]) == 0
    output = capsys.readouterr()
    assert (output.err, list(tmp_path.iterdir())) == ("", [])
    records = pd.read_csv(io.StringIO(output.out)).query("model == 'heston_kou'").set_index(["measure", "statistic"])
    densities = oilkernel.daily_densities(market, fits[fits["date"] <= DATE], method="shrunk", min_scores=60)
    for measure, rows in oilkernel.compute_indicators(densities).dropna(subset="mean").groupby("measure"):
        *earlier, value = rows["p05"]
        record = records.loc[measure, "p05"]
        expected = [value, record["spot"] * (1 + value), value - earlier[-1], len(earlier)]
        assert record[["value", "price", "change", "history_days"]].tolist() == pytest.approx(expected, abs=1e-6)
        assert record["percentile"] == pytest.approx(100 * sum(other < value for other in earlier) / len(earlier))
        assert (record["previous_date"], record["data"]) == ("2019-06-13", "simulated")
    kernel = densities.day(DATE).kernel(-0.0512933)
    assert records.loc[("physical", "kernel_fall_5"), "value"] == pytest.approx(kernel, rel=1e-4)


def test_day_text_and_json_have_same_numbers(panel_options, capsys, tmp_path):
    main([*panel_options, "--format=json"])
    records = json.loads(capsys.readouterr().out)["statistics"]
    (record,) = (row for row in records if (row["measure"], row["statistic"]) == ("physical", "prob_fall_10"))
    main([*panel_options, f"--out={tmp_path}"])
    label, table = "Probability of a fall over 10% (%)", capsys.readouterr().out.partition("Physical, 30 days")[2]
    printed = [float(field) for field in table.partition(label)[2].split()[:4]]
    expected = [100 * record["value"], record["price"], 100 * record["change"], round(record["percentile"])]
    assert printed == pytest.approx(expected, abs=0.0051)


def test_single_day_has_no_history_and_reports_omissions_on_stderr(tmp_path, capsys):
    make_surface_quotes(LognormalMixture(0.3), days=(28, 35)).to_csv(tmp_path / "q.csv", index=False)
    assert main(["day", f"--quotes={tmp_path / 'q.csv'}", "--format=csv", "--set=indicators.thresholds=0.15"]) == 0
    output = capsys.readouterr()
    records = pd.read_csv(io.StringIO(output.out))
    assert output.err.startswith("No figures for 5 days")
    assert records[["change", "percentile"]].isna().all(axis=None)
    assert records.query("statistic == 'prob_rise_15'")["price"].tolist() == pytest.approx([115, 115], rel=1e-3)
