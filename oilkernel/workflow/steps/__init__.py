"""Steps pass a job's files and settings to the stage functions that the Python API calls too.

Their imports are lazy, so that Snakemake plans a run without loading NumPy.
"""

from oilkernel.workflow.steps import (
    density,
    explorer,
    followups,
    forecasting,
    indicators,
    market,
    null_panels,
    regression,
    report,
    specification_curve,
    sticky_strikes,
    studies,
)

__all__ = [
    "density",
    "explorer",
    "followups",
    "forecasting",
    "indicators",
    "market",
    "null_panels",
    "regression",
    "report",
    "specification_curve",
    "sticky_strikes",
    "studies",
]
