"""The JSON and CSV output of the `day` command."""

import json
import sys

import pandas as pd

from oilkernel.cli.day_report import DayReport
from oilkernel.cli.day_summary import describe_day, describe_day_coverage
from oilkernel.core.spreadsheet import escape_formulas
from oilkernel.studies.day_statistics import HISTORY_COLUMNS
from oilkernel.surface.registry import SURFACE_MODELS

_FIT_STATISTICS = "quotes", "inside_spread", "rmse_spreads", "rmse_volatility", "converged"
_RECORD_COLUMNS = ["model", "horizon", "measure", "statistic", "value", "price", *HISTORY_COLUMNS]


def print_day_json(report: DayReport) -> None:
    """Print one object: the day's description, the text's `notes`, and the records as `statistics`."""
    records = _build_records(report)
    records = records.astype(object).where(records.notna(), None)
    notes = [line.strip() for line in [*describe_day(report), *describe_day_coverage(report)] if line.strip()]
    document = _describe_source(report) | {"notes": notes, "statistics": records.to_dict("records")}
    print(json.dumps(document, indent=1, allow_nan=False))


def print_day_csv(report: DayReport) -> None:
    """Print the records, each with the day's description. The omissions go to standard error."""
    source = _describe_source(report)
    records = _build_records(report).assign(**source)[[*source, *_RECORD_COLUMNS]]
    escape_formulas(records).to_csv(sys.stdout, index=False, lineterminator="\n")
    sys.stderr.writelines(f"{line}\n" for line in report.omissions)


def _describe_source(report: DayReport) -> dict[str, str | float]:
    metadata, spot = report.metadata, float(report.market.quotes["spot"].iloc[0])
    kind = "simulated" if metadata.simulated else "observed"
    return {"date": metadata.last_day, "underlying": metadata.underlying, "spot": spot, "data": kind}


def _build_records(report: DayReport) -> pd.DataFrame:
    """Return the statistics and fit diagnostics of each model, best first. Diagnostics have no horizon or measure."""
    rows = []
    for model_name, fit in report.fits.items():
        for horizon, statistics in report.statistics.get(model_name, {}).items():
            rows += statistics.assign(model=model_name, horizon=horizon).to_dict("records")
        values = fit.iloc[0].reindex([*_FIT_STATISTICS, *SURFACE_MODELS[model_name].parameter_names]).dropna()
        rows += [{"model": model_name, "statistic": name, "value": float(value)} for name, value in values.items()]
    records = pd.DataFrame(rows, columns=_RECORD_COLUMNS).astype({"horizon": "Int64", "history_days": "Int64"})
    return records.assign(previous_date=pd.to_datetime(records["previous_date"]).dt.strftime("%Y-%m-%d"))
