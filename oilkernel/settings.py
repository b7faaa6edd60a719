"""The settings model and its loader.

Each layer overrides the previous one: the defaults, paper/settings.yaml, the user's file, then --set.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import Field, field_validator, model_validator

from oilkernel.core.errors import InputError
from oilkernel.core.options import Options
from oilkernel.core.paths import PAPER_DIRECTORY
from oilkernel.core.specification import HORIZONS
from oilkernel.density.calibrations.registry import CalibrationOptions
from oilkernel.density.indicators.options import IndicatorOptions
from oilkernel.density.options import KernelShapeOptions, MomentOptions, ScoreOptions, TrainingSampleOptions
from oilkernel.forecasting.options import ForecastEvaluationOptions
from oilkernel.market.options import ReadingOptions, SampleOptions
from oilkernel.regression.options import BootstrapOptions, InferenceOptions, RegressionOptions
from oilkernel.runs.migrations import migrate_settings
from oilkernel.simulation.options import SimulationOptions
from oilkernel.studies.followups.options import FollowupOptions
from oilkernel.studies.options import MonteCarloOptions, RobustnessOptions
from oilkernel.studies.specification_curve.options import SpecificationCurveOptions
from oilkernel.surface.options import FitOptions

_GENERIC_FILE_STEMS = frozenset({"quotes", "options", "volatilities", "surface", "grid", "prices", "data", ""})

_TEXT_SETTINGS = frozenset({"name", "data.underlying", "report.title"})


class InputFileSettings(Options):
    """The paths, directories or glob patterns of each kind of input file."""

    quotes: list[str] = Field(
        default=[],
        description="The option quotes, or a grid of implied volatilities. Without them the market is simulated.",
    )
    prices: list[str] = Field(default=[], description="The underlying's closing prices.")
    rates: list[str] = Field(default=[], description="The interest rates.")
    market: list[str] = Field(default=[], description="The closing prices of a stock index, for the conditional CAPM.")
    index: list[str] = Field(
        default=[], description="A volatility index in percent, such as OVX, for the check on public data."
    )
    controls: list[str] = Field(default=[], description="Additional regressors, by date.")
    rivals: list[str] = Field(default=[], description="The forecasts of your own benchmark models.")
    events: list[str] = Field(default=[], description="The dates and labels of events, for the event study.")

    @field_validator("*", mode="before")
    @classmethod
    def _coerce_to_list(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value or []

    def get_dataset_name(self) -> str:
        """Return the dataset's name: the first file's stem, or its directory's name if the stem is generic."""
        path = Path(next(iter(self.quotes or self.prices), ""))
        stem = path.name.partition(".")[0]
        return path.parent.name if stem.lower() in _GENERIC_FILE_STEMS or "*" in stem else stem


class ShardSettings(Options):
    """The number of jobs that the daily fits, the bootstrap and the null panels are each split into."""

    fits: int = Field(default=4, ge=1, le=1000, description="The number of jobs for the daily surface fits.")
    bootstrap: int = Field(default=4, ge=1, le=1000, description="The number of jobs for each bootstrap.")
    null_panels: int = Field(default=4, ge=1, le=1000, description="The number of jobs for the null panels.")


class ExplorerSettings(Options):
    """Whether explorer.html draws the observed quotes of data that is not simulated."""

    include_quotes: bool = Field(
        default=False,
        description="Whether the page includes your observed quotes. Simulated quotes are always included.",
    )


class ReportSettings(Options):
    """Whether the report is a replication or the user's own paper, and its title page."""

    mode: Literal["replication", "author"] = Field(
        default="replication",
        description="`replication` compares the results with those of the original study. `author` makes the "
        "report your own paper, with no comparison with or remark about that study.",
    )
    title: str | None = Field(
        default=None, max_length=300, description="The report's title. If unset, a default title is used."
    )
    authors: list[str] = Field(default=[], description="The names of the authors, for the first page.")

    @field_validator("authors", mode="before")
    @classmethod
    def _coerce_to_list(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value or []


class AuthorSettings(Options):
    """The fields of the replication README that the author supplies."""

    contact: str | None = Field(default=None, description="The authors' names and contact details.")
    citation: str | None = Field(default=None, description="The citation of the manuscript.")
    has_access: bool = Field(
        default=False, description="Whether the authors confirm that they may lawfully access and use the data."
    )
    availability: Literal["all", "some", "none"] | None = Field(
        default=None, description="How much of the data can be made publicly available."
    )
    data_access: str | None = Field(default=None, description="How others can obtain the data.")
    data_licence: str | None = Field(default=None, description="The terms under which the data is licensed.")
    data_citation: str | None = Field(default=None, description="The citation of the data.")


class Settings(Options):
    """Every setting of a run."""

    format: Literal[1] = Field(default=1, description="The format version of the settings file.")
    name: str | None = Field(
        default=None,
        max_length=120,
        description="The name of the dataset in the report. If unset, it is the ticker, or else the name of the "
        "file or its directory.",
    )
    seed: int = Field(
        default=0, ge=0, description="The random seed of the bootstraps, the placebo samples and the GARCH paths."
    )
    horizons: list[Annotated[int, Field(ge=1, le=1100)]] = Field(
        default=list(HORIZONS),
        min_length=1,
        max_length=12,
        description="The forecast horizons in calendar days. The first is the main horizon. A horizon that the "
        "quoted maturities do not support is omitted.",
    )
    files: InputFileSettings = Field(
        default=InputFileSettings(),
        description="The [input files](inputs.md), which the options `--quotes`, `--prices` and so on also set. "
        "Each value is a file, a directory or a glob pattern, or a list of those.",
    )
    data: ReadingOptions = Field(
        default=ReadingOptions(),
        description="How the [input files](inputs.md) are parsed and [validated](markets.md). Most files need none "
        "of these.",
    )
    sample: SampleOptions = Field(
        default=SampleOptions(), description="The [selection of dates and quotes](method.md#sample-and-cleaning)."
    )
    fit: FitOptions = Field(default=FitOptions(), description="The daily [surface fit](surfaces.md).")
    scores: ScoreOptions = Field(
        default=ScoreOptions(),
        description="The [normal scores](method.md#densities-and-the-pricing-kernel) of the outcomes.",
    )
    pool: TrainingSampleOptions = Field(
        default=TrainingSampleOptions(), description="The estimation sample of the calibration."
    )
    calibration: CalibrationOptions = Field(
        default=CalibrationOptions(), description="The [calibration](calibrations.md) that gives the physical density."
    )
    moments: MomentOptions = Field(default=MomentOptions(), description="The [daily moments](method.md#moments).")
    indicators: IndicatorOptions = Field(
        default=IndicatorOptions(), description="The [daily indicators](indicators.md)."
    )
    shape: KernelShapeOptions = Field(
        default=KernelShapeOptions(),
        description="Inference on the [shape of the pricing kernel](method.md#the-monotonicity-test).",
    )
    contest: ForecastEvaluationOptions = Field(
        default=ForecastEvaluationOptions(), description="The [forecast evaluation](method.md#forecast-evaluation)."
    )
    regression: RegressionOptions = Field(
        default=RegressionOptions(),
        description="The specification of the [quantile regressions](method.md#quantile-regressions).",
    )
    bootstrap: BootstrapOptions = Field(
        default=BootstrapOptions(), description="The circular block bootstrap of the quantile regressions."
    )
    inference: InferenceOptions = Field(default=InferenceOptions(), description="The hypothesis tests.")
    robustness: RobustnessOptions = Field(
        default=RobustnessOptions(),
        description="The [robustness variants](#robustness-variants) and the [null "
        "panels](market-or-method.md#null-panels).",
    )
    specification_curve: SpecificationCurveOptions = Field(
        default=SpecificationCurveOptions(),
        description="The [specification curve](market-or-method.md#the-specification-curve).",
    )
    followups: FollowupOptions = Field(default=FollowupOptions(), description="The [follow-up studies](followups.md).")
    simulation: SimulationOptions = Field(
        default=SimulationOptions(),
        description="The [simulated market](method.md#the-simulated-market), which is used if there are no quotes.",
    )
    monte_carlo: MonteCarloOptions = Field(
        default=MonteCarloOptions(),
        description="The target `simulation_study`, which measures the [size and power of the "
        "tests](validation.md#size-and-power).",
    )
    report: ReportSettings = Field(
        default=ReportSettings(),
        description="The kind of report and its title page. See [the "
        "walk-through](walkthrough.md#4-write-your-own-paper).",
    )
    explorer: ExplorerSettings = Field(
        default=ExplorerSettings(), description="The [explorer](explorer.md#sharing-the-page)."
    )
    shards: ShardSettings = Field(
        default=ShardSettings(),
        description="The division of long computations into parallel jobs. The results do not depend on it.",
    )
    author: AuthorSettings = Field(
        default=AuthorSettings(),
        description="The author's statements in `REPLICATION.md`, which marks each one that is missing.",
    )

    @model_validator(mode="before")
    @classmethod
    def _remove_obsolete_values(cls, values: object) -> object:
        return migrate_settings(values) if isinstance(values, Mapping) else values

    @field_validator("horizons", mode="before")
    @classmethod
    def _coerce_to_list(cls, value: object) -> object:
        if isinstance(value, str):
            return value.split(",")
        return [value] if isinstance(value, int) else value

    @field_validator("horizons")
    @classmethod
    def _remove_duplicates(cls, horizons: list[int]) -> list[int]:
        return list(dict.fromkeys(horizons))

    def with_overrides(self, overrides: Mapping[str, Any]) -> Settings:
        """Return a validated copy with `overrides`, which may be nested or have dotted keys."""
        return Settings.parse(_merge_overrides(self.model_dump(mode="json"), overrides))

    def to_yaml(self) -> str:
        """Serialize every setting, in the format of a settings file."""
        return yaml.safe_dump(self.model_dump(mode="json"), sort_keys=False, allow_unicode=True)


def load_settings(config_path: Path | None = None, overrides: Mapping[str, Any] | None = None) -> Settings:
    """Apply paper/settings.yaml, the file at `config_path` and then `overrides` to the defaults.

    Paths in a settings file are relative to that file; paths in `overrides` are relative to the working directory.
    """
    settings = Settings()
    for path in filter(None, [PAPER_DIRECTORY / "settings.yaml", config_path]):
        try:
            layer = _parse_yaml(path.read_text(encoding="utf-8-sig")) or {}
            if not isinstance(layer, dict):
                raise InputError("a settings file must be a YAML mapping, with lines of 'key: value'")
            settings = _resolve_file_paths(settings.with_overrides(layer), path.parent)
        except (InputError, OSError, UnicodeDecodeError) as error:
            raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
    return _resolve_file_paths(settings.with_overrides(overrides or {}), Path.cwd())


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Parse the KEY=VALUE arguments of --set. A value is YAML, unless its setting is free text."""
    overrides = {}
    for assignment in assignments:
        key, separator, value = (part.strip() for part in assignment.partition("="))
        if not separator:
            raise InputError(f"--set takes KEY=VALUE, such as bootstrap.replications=500, not '{assignment}'")
        is_text = key in _TEXT_SETTINGS or key.startswith(("files.", "author.")) or "columns." in key
        overrides[key] = value if is_text and value != "null" else _parse_yaml(value)
    return overrides


def _parse_yaml(text: str) -> Any:
    try:
        return yaml.safe_load(text)
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"invalid YAML: {' '.join(str(error).split())}") from None


def _merge_overrides(base: dict[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in overrides.items():
        name, separator, subkey = str(key).partition(".")
        current = merged.get(name)
        if separator:
            merged[name] = _merge_overrides(current if isinstance(current, dict) else {}, {subkey: value})
        elif isinstance(current, dict) and (isinstance(value, Mapping) or value is None):
            merged[name] = _merge_overrides(current, value or {})
        else:
            merged[name] = value
    return merged


def _resolve_file_paths(settings: Settings, base_directory: Path) -> Settings:
    files = {
        kind: [str((base_directory / Path(path).expanduser()).absolute()) for path in paths]
        for kind, paths in settings.files
    }
    return settings.model_copy(update={"files": InputFileSettings(**files)})
