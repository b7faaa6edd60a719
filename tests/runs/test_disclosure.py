"""Attempts to read licensed series out of every file of an archive."""

import io
import re
import zipfile
import zlib
from contextlib import suppress

import numpy as np
import pandas as pd

from oilkernel.runs.archive import write_archive
from oilkernel.runs.disclosure import find_disclosing_figures
from oilkernel.runs.manifest import JobRecord, read_manifest
from oilkernel.workflow.latex import compile_pdf
from tests.running import requires_latex
from tests.verification.test_checks import run_check

MIN_POINT_COUNT = 30


def extract_polylines(pdf):
    """Yield the vertices of each long path in the PDF's compressed streams."""
    for stream in re.findall(rb"stream\r?\n(.*?)endstream", pdf, re.DOTALL):
        with suppress(zlib.error):
            content = zlib.decompressobj().decompress(stream)
            for path in re.findall(rb"(?m)(?:^[-\d.]+ [-\d.]+ [ml]\s+)+", content):
                vertices = np.array(re.findall(rb"([-\d.]+) ([-\d.]+)", path), float)
                if len(vertices) >= MIN_POINT_COUNT:
                    yield vertices


def is_affine_copy(values, expected):
    pairs = pd.DataFrame({"values": values, "expected": expected}).diff().dropna()
    return len(pairs) >= MIN_POINT_COUNT and pairs.std().min() > 0 and abs(pairs.corr().iloc[0, 1]) > 0.999


def is_plot_of_series(vertices, series):
    """Return whether `vertices` are `series` up to the axes' scales. Path simplification may have dropped points."""
    x, y = vertices.T
    if (np.diff(x) < 0).any() or x[0] == x[-1]:
        return False
    positions = np.array((series.index - series.index[0]) / (series.index[-1] - series.index[0]), float)
    indices = np.searchsorted(positions, (x - x[0]) / (x[-1] - x[0]) - 1e-6)
    values = series.to_numpy()[indices]
    return is_affine_copy(y, values) or (values.min() > 0 and is_affine_copy(y, np.log(values)))


def find_disclosed_series(name, content, licensed):
    """Return the keys of `licensed` that can be read from one file."""
    if name.endswith(".pdf"):
        paths = list(extract_polylines(content))
        return {key for key, series in licensed.items() if any(is_plot_of_series(path, series) for path in paths)}
    if name.endswith(".parquet"):
        frame = pd.read_parquet(io.BytesIO(content))
        columns = frame.drop_duplicates("date").set_index("date").select_dtypes("float") if "date" in frame else {}
        return {key for key in licensed for column in columns if is_affine_copy(columns[column], licensed[key])}
    text = content.decode(errors="replace")
    dated_lines = [line for line in text.splitlines() if re.search(r"\d{4}-\d\d-\d\d", line)]
    return {
        key
        for key, series in licensed.items()
        if isinstance(series.index, pd.DatetimeIndex)
        and sum(
            f"{value:.2f}" in line
            for date, value in series[::20].items()
            for line in dated_lines
            if f"{date:%F}" in line
        )
        > len(series[::20]) / 2
    }


def load_licensed_series(directory):
    dates = pd.read_parquet(directory / "data/fits.parquet")["date"]
    prices = pd.read_parquet(directory / "data/prices.parquet").set_index("date")
    series = {"close": prices["close"], "adjusted": prices["adjusted"], "return": np.log(prices["adjusted"]).diff()}
    index = pd.read_csv(directory / "raw/market.csv", parse_dates=["date"]).set_index("date")["close"]
    series = {key: values[dates.min() : dates.max()].dropna() for key, values in (series | {"index": index}).items()}
    # The expected premium is affine in lagged index returns, and the fitted smile has a vertex at each quoted strike.
    series["premium"] = pd.read_parquet(directory / "data/betas.parquet").set_index("date")["premium"].dropna()
    for key, quotes in pd.read_parquet(directory / "data/smiles.parquet").groupby(["date", "days"]):
        series[f"smile {key}"] = quotes.groupby("moneyness")["fitted"].first()
    return series


def mark_as_licensed(directory):
    """Record a raw file in the manifest of the simulated run, as a run on a vendor's data does."""
    manifest = read_manifest(directory)
    manifest.find_record("data/quotes.parquet").raw["quotes"] = {"quotes.csv": "0" * 64}
    (directory / "manifest.json").write_text(manifest.to_json())
    return manifest


@requires_latex
def test_no_licensed_series_can_be_read_from_archive(results_copy, tmp_path):
    licensed = load_licensed_series(results_copy)
    for name, expected in {
        "figures/prices.pdf": {"adjusted", "return"},
        "figures/conditional_beta.pdf": {"premium"},
        "report.pdf": {"adjusted", "return", "premium"},
        "data/prices.parquet": {"close"},
        "raw/market.csv": {"index"},
    }.items():
        assert expected <= find_disclosed_series(name, (results_copy / name).read_bytes(), licensed), name
    assert find_disclosed_series("smiles.pdf", (results_copy / "figures/smiles.pdf").read_bytes(), licensed)

    mark_as_licensed(results_copy)
    _, withheld = write_archive(results_copy, tmp_path / "a.zip", compile_pdf)
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        names = [name for name in archive.namelist() if "/results/" in name]
        assert [name for name in names if find_disclosed_series(name, archive.read(name), licensed)] == []
        archive.extractall(tmp_path / "unpacked", names)
    (unpacked,) = tmp_path.glob("unpacked/*/results")
    for stem in ("prices", "smiles", "conditional_beta", "price_fan_chart", "premium_series"):
        assert {f"figures/{stem}.pdf", f"figures/{stem}.png"} <= set(withheld)
        assert not list(unpacked.glob(f"figures/{stem}.*"))
    assert (unpacked / "report.pdf").is_file()
    assert (unpacked / "figures/kernels.pdf").is_file()
    assert "the archive withholds" in run_check("outputs", unpacked)


def test_report_is_withheld_if_it_cannot_be_typeset_again(results_copy, tmp_path):
    assert write_archive(results_copy, tmp_path / "simulated.zip")[1] == []
    mark_as_licensed(results_copy)
    write_archive(results_copy, tmp_path / "a.zip")
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        assert not [name for name in archive.namelist() if name.endswith("results/report.pdf")]


def test_user_figure_is_withheld_only_if_it_reads_dated_rows(results_copy):
    manifest = mark_as_licensed(results_copy)
    for stem in ("scores_30", "moments_30", "coefficients_30"):
        inputs, outputs = {f"data/{stem}.parquet": ""}, {f"figures/own_{stem}.svg": ""}
        manifest.rules[f"own_{stem}"] = JobRecord(stage="own", inputs=inputs, outputs=outputs)
    withheld = find_disclosing_figures(results_copy, manifest)
    assert [name for name in withheld if "own" in name] == ["figures/own_scores_30.svg"]
