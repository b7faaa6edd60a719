"""`check` and `day` on one or two days of quotes."""

import pytest

from tests.market.factories import make_chain_quotes, make_two_day_quotes
from tests.running import run_cli


def test_check_prints_layout_and_sample(tmp_path):
    make_two_day_quotes().assign(symbol="OIL").to_csv(tmp_path / "q.csv", sep=";")
    output = run_cli("check", "--quotes", tmp_path / "q.csv").stdout
    for expected in ["layout: plain", "Underlying: OIL", "2023-03-14 to 2023-03-15", "88  raw", "the sample has 2"]:
        assert expected in output
    assert "no such file" in run_cli("check", "--quotes", tmp_path / "absent.csv", expect_failure=True).stderr


def test_day_recovers_generating_volatility(tmp_path):
    make_chain_quotes(volatility=0.4).to_csv(tmp_path / "q.csv")
    (tmp_path / "day_2023-03-14.png").write_text("mine")
    output = run_cli("day", "--quotes", "q.csv", cwd=tmp_path).stdout
    (line,) = (line for line in output.splitlines() if line.startswith("At-the-money"))
    assert float(line.split()[-1]) == pytest.approx(40, abs=0.2)
    assert (tmp_path / "day_2023-03-14.png").read_text() == "mine"
    assert (tmp_path / "day_2023-03-14_2.png").read_bytes().startswith(b"\x89PNG")
