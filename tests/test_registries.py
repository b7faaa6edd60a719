"""A new surface, calibration or exhibit needs only its own files, and is verified and described under its own name."""

import pytest

from tests.running import copy_checkout, run_cli, run_paper

MIXTURE_SURFACE = """
from dataclasses import dataclass
from types import SimpleNamespace

lazy import numpy as np
lazy from scipy.stats import norm

lazy from oilkernel.surface.base import SurfaceBatch
lazy from oilkernel.core.black import compute_black_time_value
lazy from oilkernel.surface.registry import SurfaceModel


def fit_mixture(chains, options, threads, progress):
    volatility = chains.compute_quoted_volatility()
    mean_time_value = np.add.reduceat(chains.time_value, chains.quote_offsets[:-1]) / np.diff(chains.quote_offsets)
    dispersion = np.clip(0.6 - 10 * mean_time_value / volatility, 0.05, 0.6)
    constants = {"penalty": 0.0, "converged": True, "bounds_hit": 0, "evaluations": 1}
    return {"low": volatility * (1 - dispersion), "high": volatility * (1 + dispersion)} | {
        name: np.full(len(volatility), value) for name, value in constants.items()
    }


def build_mixture_batch(fits):
    @dataclass
    class MixtureBatch(SurfaceBatch):
        volatilities: object

        def __len__(self):
            return len(self.volatilities)

        def __getitem__(self, rows):
            return MixtureBatch(self.volatilities[rows])

        def get_surface(self, row):
            day = self[[row]]
            return SimpleNamespace(
                pdf=lambda x, maturity: day.pdf(maturity, np.asarray(x)[None])[0],
                cdf=lambda x, maturity: day.cdf(maturity, np.asarray(x)[None])[0],
                call=lambda strikes, maturity: np.maximum(1 - strikes, 0)
                + day.compute_time_values(maturity, [0, np.size(strikes)], np.log(np.ravel(strikes))).reshape(
                    np.shape(strikes)
                ),
            )

        def average(self, function, maturity, x):
            sds = (self.volatilities.T * np.sqrt(maturity)).reshape(2, -1, *[1] * (x.ndim - 1))
            return function(x, -(sds**2) / 2, sds).mean(axis=0)

        def pdf(self, maturity, x, tolerance=0):
            return self.average(norm.pdf, maturity, x)

        def cdf(self, maturity, x, tolerance=0):
            return self.average(norm.cdf, maturity, x)

        def log_pdf(self, maturity, x):
            return np.log(self.pdf(maturity, x))

        def compute_time_values(self, maturity, offsets, log_strike):
            sds = np.repeat(self.volatilities.T * np.sqrt(maturity), np.diff(offsets), axis=1)
            return sum(compute_black_time_value(log_strike, sd) for sd in sds) / 2

    return MixtureBatch(np.column_stack([fits["low"], fits["high"]]))


def create_model():
    return SurfaceModel(
        name="mixture",
        label="Mixture",
        noun_phrase="lognormal mixture",
        description="Each day's density is an equal mixture of two lognormals.",
        parameter_labels={"low": "Low volatility", "high": "High volatility"},
        fit=fit_mixture,
        build_batch=build_mixture_batch,
    )
"""
MIXTURE_REFERENCE = """
import numpy as np
from scipy.stats import norm

from oilkernel.verification.reference.surfaces.base import ReferenceSurface


def price_calls(fit, strikes, maturity):
    sds = np.array([[fit["low"]], [fit["high"]]]) * np.sqrt(maturity)
    d1 = sds / 2 - np.log(strikes) / sds
    return (norm.cdf(d1) - strikes * norm.cdf(d1 - sds)).mean(axis=0)


def compute_pdf_and_cdf(fit, x, maturity):
    sds = np.array([[fit["low"]], [fit["high"]]]) * np.sqrt(maturity)
    return norm.pdf(x, -(sds**2) / 2, sds).mean(axis=0), norm.cdf(x, -(sds**2) / 2, sds).mean(axis=0)


REFERENCE = ReferenceSurface(price_calls, compute_pdf_and_cdf)
"""
SHIFT_CALIBRATION = """
lazy from scipy.special import ndtr, ndtri

from oilkernel.density.calibrations.base import Calibration


class ShiftCalibration(Calibration):
    NAME, LABEL, PARAMETER_NAMES = "shift", "Shifted normal", ("mean",)
    DESCRIPTION = "The normal scores have unit variance and their past mean."

    @classmethod
    def fit(cls, sample, risk_neutral):
        return cls(sample, sample.compute_expanding_means(sample.scores[:, None]))

    def log_ratio(self, points):
        mean = self.parameters[points.days]
        return mean * ndtri(points.probability) - mean**2 / 2

    def cdf(self, points):
        return ndtr(ndtri(points.probability) - self.parameters[points.days])

    def compute_influence(self, points, risk_neutral):
        scores = self.training_sample.scores
        return (scores - scores.mean())[:, None] / len(scores) * (ndtri(points.probability) - scores.mean())
"""
SHIFT_REFERENCE = "REFERENCE = lambda sample: lambda z, r, s: sample.scores.mean() * z"
DAY_COUNT_TOPIC = """
from oilkernel.exhibits.registry import register_table
lazy from oilkernel.exhibits.table import Table, make_cells


@register_table("day_count", "surfaces", "The number of days.", inputs=("fits",))
def tabulate_day_count(fits):
    frame = fits[["date"]].count().to_frame("days")
    return Table(frame.reset_index(drop=True), "Days", "", ["Days"], [make_cells(0, {"days": "0"})])
"""
NEW_FILES = {
    "oilkernel/surface/mixture/__init__.py": MIXTURE_SURFACE,
    "oilkernel/verification/reference/surfaces/mixture.py": MIXTURE_REFERENCE,
    "oilkernel/density/calibrations/shift.py": SHIFT_CALIBRATION,
    "oilkernel/verification/reference/calibrations/shift.py": SHIFT_REFERENCE,
    "oilkernel/exhibits/topics/day_count.py": DAY_COUNT_TOPIC,
}


@pytest.mark.slow
def test_new_surface_calibration_and_exhibit_need_only_new_files(tmp_path):
    checkout, output_directory = copy_checkout(tmp_path / "checkout"), tmp_path / "results"
    for name, source in NEW_FILES.items():
        (checkout / name).parent.mkdir(exist_ok=True)
        (checkout / name).write_text(source)
    overrides = ["fit.model=mixture", "calibration.method=shift", "horizons=30", "robustness.variants=[]"]
    run_paper(
        output_directory, "report_text", "kernel_30", *(f"--set={override}" for override in overrides), cwd=checkout
    )

    report = (output_directory / "report.tex").read_text()
    assert "equal mixture of two lognormals" in report
    assert "unit variance and their past mean" in report
    assert "Low volatility" in (output_directory / "tables/fit_parameters.tex").read_text()
    assert (output_directory / "tables/day_count.csv").is_file()
    verification = run_cli("verify", output_directory, cwd=checkout).stdout
    assert all(f"PASS  {check}" in verification for check in ("prices", "densities", "kernel", "moments"))

    reference = checkout / "oilkernel/verification/reference/surfaces/mixture.py"
    reference.write_text(MIXTURE_REFERENCE.replace("d1 = sds / 2", "d1 = sds / 3"))
    assert "FAIL  prices" in run_cli("verify", output_directory, cwd=checkout, expect_failure=True).stdout
