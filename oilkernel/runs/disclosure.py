"""Decides which outputs of a results directory could disclose licensed quotes or series."""

import re
from pathlib import Path

lazy from pyarrow import parquet

from oilkernel.runs.manifest import JobRecord, Manifest
from oilkernel.runs.replication import SCRIPT_SUFFIXES

WITHHELD_NOTICE_FILE = "WITHHELD.txt"

# These contain estimates only. The rest of data/ contains quotes, prices, or returns derived from them.
_SHAREABLE_OUTPUT = re.compile(
    r"(tables|tabulars|figures|logs)/.*|(report|public|(public_)?(numbers|exhibits))\.(pdf|tex|json)"
    r"|explorer\.html|data/(simulated\.json|(fits|(moments|kernel|tests)_\d+)\.parquet)"
)
# These figures read dated rows, but draw only histograms, fitted densities or differences of log scores.
_ESTIMATE_FIGURE = re.compile(
    r"figures/((pit|log_scores|densities)_\d+|public_log_scores|model_free|method_(butterfly|kernel|check_loss)"
    r"|tail_probabilities|term_structure)\.pdf"
)


def is_shareable(name: str) -> bool:
    """Return whether the output `name` is of a kind that an archive may include."""
    return bool(_SHAREABLE_OUTPUT.fullmatch(name))


def find_disclosing_figures(results_directory: Path, manifest: Manifest) -> list[str]:
    """Return the files of each figure that may draw licensed observations, whichever rule built it.

    A vector figure stores the values that it draws, and a bitmap of a short sample resolves them too. So the decision
    rests on the job's inputs: a figure that reads dated rows is withheld unless it is known to draw only estimates.
    The explorer holds estimates and a rounded price index, so it is withheld only if it includes the quotes.
    """
    if not manifest.raw_files and not any(map(_reads_external_data, manifest.rules.values())):
        return []
    names = []
    for record in manifest.rules.values():
        if "explorer.html" in record.outputs and record.parse_settings().explorer.include_quotes:
            names.append("explorer.html")
        figures = [name for name in record.outputs if name.startswith("figures/")]
        if not figures or (record.call and any(map(_ESTIMATE_FIGURE.fullmatch, figures))):
            continue
        private_inputs = [results_directory / name for name in record.inputs if not is_shareable(name)]
        if record.raw or _reads_external_data(record) or any(map(_may_contain_dated_rows, private_inputs)):
            names += figures
    return sorted(names)


def read_withheld_names(results_directory: Path) -> list[str] | None:
    """Return the lines of an unpacked archive's notice, which name its withheld figures, or None for no archive."""
    path = results_directory / WITHHELD_NOTICE_FILE
    return path.read_text().splitlines() if path.is_file() else None


def _reads_external_data(record: JobRecord) -> bool:
    return any(Path(path).suffix not in SCRIPT_SUFFIXES for path in record.outside)


def _may_contain_dated_rows(path: Path) -> bool:
    if path.suffix == ".parquet" and path.is_file():
        return "date" in parquet.read_schema(path).names
    return path.name not in {"about.json", "horizons.json"}
