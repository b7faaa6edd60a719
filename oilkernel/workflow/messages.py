"""The data that `oilkernel paper` and its Snakemake process exchange, as JSON."""

from pathlib import Path

from pydantic import BaseModel

from oilkernel.settings import Settings


class RunRequest(BaseModel):
    """What to build."""

    settings: Settings
    targets: list[str]
    summary_path: Path
    """Where to write the RunSummary."""


class RunSummary(BaseModel):
    """The outcome of a run."""

    errors: list[str] = []
    opened_directory: bool = False
    executed: bool = False
    """False for a dry run, a drawing of the DAG or a listing."""
    completed_job_count: int = 0
    requested_paths: list[str] = []
    main_horizon: int = 0
    stale_paths: list[str] = []
    """The requested paths that are stale and were not rebuilt."""
