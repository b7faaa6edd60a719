"""Tests of the `day` command."""

from dataclasses import replace

import numpy as np
import pytest

import oilkernel
from oilkernel.cli.main import main
from oilkernel.studies.day_statistics import summarize_last_day
from oilkernel.studies.single_day import rank_surface_fits
from oilkernel.surface.options import FitOptions
from tests.surface.factories import LognormalMixture, make_surface_quotes


@pytest.fixture
def run_day(tmp_path, capsys):
    def run_command(quotes, *options):
        quotes.to_csv(tmp_path / "q.csv", index=False)
        assert main(["day", "--quotes", str(tmp_path / "q.csv"), "--out", str(tmp_path), *options]) == 0
        return capsys.readouterr().out

    return run_command


def parse_row(output, label):
    (line,) = (line for line in output.splitlines() if line.startswith(label))
    return [float(field) for field in line.removeprefix(label).split()]


def test_day_ranks_spline_first_when_heston_kou_fits_poorly(run_day):
    true_surface = LognormalMixture(0.25, jump=0.07)
    output = run_day(make_surface_quotes(true_surface, days=(5, 16, 33)))
    assert output.index("Spline fit") < output.index("Heston-Kou fit") < output.index("most fitted prices")
    assert parse_row(output, "Probability of a fall over 5% (%)")[0] == pytest.approx(
        100 * true_surface.cdf(np.log(0.95), 5 / 365), abs=0.5
    )
    assert (
        parse_row(output, "Spline, 5 days")[3]
        == parse_row(output, "Kurtosis")[0]
        < 2
        < parse_row(output, "Heston-Kou, 5 days")[3]
    )
    assert "The expiries at 16 and 33 days bracket 30 days" in output


def test_day_reports_best_fit_when_second_has_no_density(run_day, monkeypatch):
    def summarize_only_spline(densities, *arguments):
        if densities.fits["model"].iloc[0] != "spline":
            raise oilkernel.InputError("too narrow")
        return summarize_last_day(densities, *arguments)

    monkeypatch.setattr("oilkernel.cli.day_report.summarize_last_day", summarize_only_spline)
    output = run_day(make_surface_quotes(LognormalMixture(0.25, jump=0.07), days=(5, 16, 33)))
    # The figure has its density, so the message must not report the density as omitted.
    assert "Heston-Kou: no statistics, since they can't be computed from its density" in " ".join(output.split())
    assert "from the Spline fit" in output


def test_day_labels_truncated_moments_and_skips_unsupported_horizon(run_day):
    jump_surface = oilkernel.HestonKou(0.04, 1, 0.04, 0.01, 0, 2, 0.5, 0.1, 0.1)
    output = run_day(make_surface_quotes(jump_surface, days=(28, 35), strikes=range(50, 181, 2)))
    assert "from the Heston-Kou fit" in output
    assert "No figures for 5 days" in output
    assert output.index("Truncated at 4") < output.index("\nVolatility (% per year)")
    (truncated,), (untruncated,) = (
        parse_row(output, "Volatility (% per year)"),
        parse_row(output, "Untruncated volatility (% per year)"),
    )
    assert truncated + 2 < untruncated == pytest.approx(100 * np.sqrt(0.04 + 2 * 2 * 0.1**2), abs=0.3)


def test_day_prints_no_moments_without_supported_horizon(run_day):
    output = run_day(make_surface_quotes(LognormalMixture(0.3), days=[300]), "--set", "sample.max_days=400")
    assert output.count("No figures for") == 2
    assert "Volatility" not in output


def test_rank_surface_fits_raises_when_no_model_fits():
    market = oilkernel.load_market(make_surface_quotes(LognormalMixture(0.3)))
    perturbed = replace(
        market, quotes=market.quotes.assign(call=lambda quotes: quotes["call"] + 3 * (quotes.index % 2))
    )
    with pytest.raises(oilkernel.InputError, match=r"no surface fits.*no smooth density.*inside the spread"):
        rank_surface_fits(perturbed.quotes, FitOptions())


def test_rank_surface_fits_accepts_only_small_errors_outside_spread():
    quotes = oilkernel.load_market(make_surface_quotes(LognormalMixture(0.3), strikes=range(92, 109))).quotes
    alternating_signs = 1 - 2 * (quotes.index % 2)
    fits, _ = rank_surface_fits(
        quotes.assign(call=quotes["call"] + 0.005 * alternating_signs, half_spread=0.001), FitOptions()
    )
    assert [fit["inside_spread"].item() < 0.5 for fit in fits.values()] == [True, True]
    with pytest.raises(oilkernel.InputError, match=r"Heston-Kou: only \d+% .* Spline: only \d+%"):
        rank_surface_fits(quotes.assign(call=quotes["call"] + 0.1 * alternating_signs), FitOptions())


def test_day_describes_single_futures_expiry(run_day):
    output = run_day(make_surface_quotes(LognormalMixture(0.25, jump=0.07), days=(33,)), "--set", "data.kind=futures")
    assert "Nearest future" in output
    assert "on one expiry, 33 days to maturity" in output
