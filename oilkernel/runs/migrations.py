"""Converts what earlier releases stored to the current formats, on load. No other module handles those formats.

Results format 1 (releases 0.1.0 and 0.2.0) recorded a job's settings under its function's parameter names.
Settings files have had one format, in which two values are obsolete.
"""

from collections.abc import Container, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from oilkernel.runs.files import hash_path
from oilkernel.runs.layout import MANIFEST, README, SETTINGS

RESULTS_FORMAT = 2

_SETTING_BY_PARAMETER = frozendict(
    break_date="inference.break_date",
    calibration="calibration",
    clip="scores.clip",
    horizons="horizons",
    inference="inference",
    level="inference.level",
    min_scores="pool.min_scores",
    moments="moments",
    pooling="pool",
    reading="data",
    replications="contest.replications",
    robustness="robustness",
    sample="sample",
    seed="seed",
    support="moments.support",
)
# The parameter `options` held a different group in each function. One of its fields identifies the group.
_GROUP_BY_FIELD = frozendict(
    risk_premium="simulation",
    penalty="fit",
    clock="scores",
    support="moments",
    block_horizons="shape",
    paths="contest",
    measure="regression",
    block="bootstrap",
    samples="monte_carlo",
)
_SKIP_PREFIX = b"Left out: "


def migrate_settings(values: Mapping[str, Any]) -> dict[str, Any]:
    """Remove `contest.schedule` and the variant `every_start` from nested settings: every run now does both."""
    migrated = dict(values)
    contest, robustness = values.get("contest"), values.get("robustness")
    if isinstance(contest, Mapping) and contest.get("schedule") in ("first_start", "every_start"):
        migrated["contest"] = {key: value for key, value in contest.items() if key != "schedule"}
    if isinstance(robustness, Mapping):
        migrated["robustness"] = dict(robustness) | {
            key: [name for name in robustness[key] if name != "every_start"]
            for key in ("variants", "extra")
            if isinstance(robustness.get(key), list)
        }
    return migrated


def migrate_manifest(data: dict[str, Any], output_directory: Path) -> dict[str, Any]:
    """Convert a parsed manifest.json to the current format."""
    if data["oilkernel_format"] == RESULTS_FORMAT:
        return data
    return data | {
        "rules": {name: migrate_job_record(record) for name, record in data["rules"].items()},
        "records": data.get("records") or _infer_record_digests(data["settings"], output_directory),
    }


def migrate_job_record(record: dict[str, Any]) -> dict[str, Any]:
    """Convert one job's record to the current format."""
    return record | {"settings": _convert_arguments(record["arguments"])} if "arguments" in record else record


def find_legacy_modified_readme(output_directory: Path, digests: Mapping[str, str]) -> list[str]:
    """Return [README] if `digests` lacks it, as in release 0.1.0, and the file is newer than the manifest."""
    readme, manifest = output_directory / README, output_directory / MANIFEST
    is_modified = README not in digests and readme.is_file() and readme.stat().st_mtime > manifest.stat().st_mtime
    return [README] if is_modified else []


def read_legacy_skip_reason(path: Path) -> str | None:
    """Return the reason that format 1 stored as plain text in place of a skipped variant's result, if any."""
    with path.open("rb") as stream:
        return stream.read().decode() if stream.read(len(_SKIP_PREFIX)) == _SKIP_PREFIX else None


def get_forecasts_path(outputs: Container[str], horizon: int) -> str:
    """Return the path of a run's daily forecasts. Release 0.1.0 stored only one non-overlapping subsample of them."""
    path, legacy_path = f"data/daily_forecasts_{horizon}.parquet", f"data/forecasts_{horizon}.parquet"
    return legacy_path if path not in outputs and legacy_path in outputs else path


def is_legacy_findings(columns: Container[str]) -> bool:
    """Return whether a findings file with these `columns` is from release 0.1.0, which had other decision rules."""
    return "verdict" not in columns


def is_unsigned_result(columns: Container[str]) -> bool:
    """Return whether tests or findings with these `columns` are from a release before 0.3.0, which stored no signs."""
    return "sign" not in columns


def _convert_arguments(arguments: dict[str, Any]) -> dict[str, Any]:
    values = {setting: arguments[name] for name, setting in _SETTING_BY_PARAMETER.items() if name in arguments}
    options = arguments.get("options", {})
    if group := next((group for field, group in _GROUP_BY_FIELD.items() if field in options), None):
        values[group] = options
        if "shards" in arguments:
            values["shards.fits" if group == "fit" else "shards.bootstrap"] = arguments["shards"]
    if arguments.get("pointwise"):
        values["inference.critical_values"] = "pointwise"
    settings: dict[str, Any] = {}
    for name, value in values.items():
        group, _, field = name.partition(".")
        settings[group] = settings.get(group, {}) | {field: value} if field else value
    return settings


def _infer_record_digests(settings: dict[str, Any], output_directory: Path) -> dict[str, str]:
    """Release 0.1.0 stored no digests. The settings file is modified unless it contains the manifest's settings."""
    digests = {SETTINGS: ""}
    with suppress(OSError, yaml.YAMLError):
        if yaml.safe_load((output_directory / SETTINGS).read_bytes()) == settings:
            digests[SETTINGS] = hash_path(output_directory / SETTINGS) or ""
    return digests
