"""Access to a results directory from Python."""

import os
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from oilkernel.core.errors import InputError
from oilkernel.core.result import Result, format_simulated_suffix, set_simulated_flag
from oilkernel.density.calibrations.registry import fit_calibration
from oilkernel.density.daily import DailyDensities, daily_densities
from oilkernel.density.risk_neutral import RiskNeutralDensities
from oilkernel.density.single_day import DayDensities, build_day_densities
from oilkernel.market.dataset import Market
from oilkernel.runs.manifest import Manifest, find_jobs_with_changed_inputs, find_stale_jobs, read_manifest
from oilkernel.runs.storage import load_result
from oilkernel.settings import Settings


@dataclass(frozen=True, repr=False)
class SavedRun(Result):
    """A results directory, whose files are read on demand."""

    path: Path
    manifest: Manifest

    @property
    def simulated(self) -> bool:
        """Whether the market is simulated."""
        flag_path = self.path / "data/simulated.json"
        return flag_path.exists() and bool(load_result(flag_path))

    @property
    def title(self) -> str:
        """The heading of the printed summary."""
        return f"Results in {self.path}{format_simulated_suffix(self.simulated)}"

    @property
    def main_horizon(self) -> int:
        """The first horizon of the settings that has scores."""
        horizons, outputs = self.manifest.settings.horizons, self.manifest.outputs
        return next((days for days in horizons if f"data/scores_{days}.parquet" in outputs), horizons[0])

    def table(self, name: str) -> pd.DataFrame:
        """Load a table by name, such as contest_30."""
        return self._load_frame("tables", name, ".csv")

    def data(self, name: str) -> pd.DataFrame:
        """Load a file of data/ by name, such as fits, moments_30 or scores_5."""
        return self._load_frame("data", name, ".parquet")

    def day(self, date: object, horizon: int | None = None) -> DayDensities:
        """Return the densities and pricing kernel as estimated on `date`. `horizon` defaults to the main horizon."""
        horizon = self.main_horizon if horizon is None else horizon
        scores_path = f"data/scores_{horizon}.parquet"
        for job_name, input_path in find_jobs_with_changed_inputs(self.manifest.rules).items():
            if scores_path in self.manifest.rules[job_name].outputs:
                raise InputError(
                    f"the scores in {self.path} were built from an earlier {input_path}. "
                    "Run 'oilkernel paper moments' again."
                )
        scores, fits, forwards = self.data(f"scores_{horizon}"), self.data("fits"), self.data("forwards")
        clip = self._get_job_settings(scores_path).scores.clip
        # The day must agree with the stored moments, which may predate the manifest's settings.
        settings = self._get_job_settings(f"data/moments_{horizon}.parquet", f"data/densities_{horizon}.parquet")
        risk_neutral = RiskNeutralDensities.from_scores(scores, fits, forwards, clip)
        calibration = fit_calibration(settings.calibration.method, scores, risk_neutral, settings.pool)
        densities = build_day_densities(date, fits, forwards, scores, horizon, calibration, clip)
        return replace(densities, simulated=self.simulated)

    def load_densities(self, horizon: int | None = None) -> DailyDensities:
        """Return `daily_densities` of the stored quotes and fits, under the run's settings."""
        horizon = self.main_horizon if horizon is None else horizon
        quotes, prices, ledger, skipped = map(self.data, ["quotes", "prices", "ledger", "skipped"])
        market = Market(quotes, prices, ledger, skipped, load_result(self.path / "data/about.json"))
        scores = self._get_job_settings(f"data/scores_{horizon}.parquet").scores
        settings = self._get_job_settings(f"data/moments_{horizon}.parquet", f"data/densities_{horizon}.parquet")
        options = dict(scores) | dict(settings.pool) | dict(settings.calibration) | dict(settings.moments)
        return daily_densities(market, self.data("fits"), horizon, **options)

    def to_frame(self) -> pd.DataFrame:
        """Return the name, kind and description of each table and figure."""
        records = [record for record in self.manifest.rules.values() if record.description]
        descriptions = {Path(record.first_output): record.description for record in records}
        rows = [(path.stem, path.parent.name.removesuffix("s"), text) for path, text in descriptions.items()]
        return pd.DataFrame(rows, columns=["name", "kind", "shows"])

    def _get_job_settings(self, *paths: str) -> Settings:
        """Return the settings of the job that wrote the first recorded path in `paths`, or else the manifest's."""
        record = next(filter(None, map(self.manifest.find_record, paths)), None)
        return record.parse_settings() if record else self.manifest.settings

    def _load_frame(self, subdirectory: str, name: str, suffix: str) -> pd.DataFrame:
        directory = self.path / subdirectory
        path = directory / f"{name}{suffix}"
        if not path.is_file():
            available = ", ".join(sorted(other.stem for other in directory.glob(f"*{suffix}")))
            raise InputError(f"{directory} has no {name}. It has: {available or 'nothing'}")
        for job_name, reason in find_stale_jobs(self.manifest).items():
            if f"{subdirectory}/{path.name}" in self.manifest.rules[job_name].outputs:
                warnings.warn(f"{self.path} mixes runs: {reason}", stacklevel=3)
        return set_simulated_flag(load_result(path), self.simulated)


def open_run(folder: str | os.PathLike[str] = "results") -> SavedRun:
    """Open a results directory that `oilkernel paper` built.

    Only the manifest is read; every other file is read on demand.

    Parameters
    ----------
    folder : str or path-like, default "results"
        A results directory from this release or an earlier one.

    Returns
    -------
    SavedRun
        `table(name)` and `data(name)` return data frames, in the units of the report. `day(date)` returns that day's
        densities of the log return and its pricing kernel. Printing it lists the tables and figures. Every call that
        takes densities takes the run too; `load_densities(horizon)` selects another horizon.

    Examples
    --------
    >>> import oilkernel
    >>> run = oilkernel.open_run("results")
    >>> run.table("contest_30")["model"].tolist()
    ['calibrated', 'risk_neutral', 'garch_t', 'historical_kde']
    >>> negative_return_probability = run.day("2020-11-02").physical_cdf(0.0)
    """
    return SavedRun(Path(folder), read_manifest(Path(folder)))
