"""Steps that render the exhibits and the report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

lazy from pandas import DataFrame

from oilkernel.core.paths import PAPER_DIRECTORY
from oilkernel.exhibits.labels import get_dataset_label
from oilkernel.exhibits.registry import Exhibit
from oilkernel.exhibits.style import FONT_FILE, STYLE_FILE
from oilkernel.exhibits.topics import load_exhibits
from oilkernel.settings import Settings
from oilkernel.workflow.latex import compile_document
from oilkernel.workflow.steps.registry import Step, register_step
lazy from oilkernel.exhibits.report.rendering import render_report
lazy from oilkernel.exhibits.report.wording import describe_asset
lazy from oilkernel.market.metadata import MarketMetadata
lazy from oilkernel.studies.published import is_replication

_UNREPORTED_GROUPS = "name", "files", "shards", "monte_carlo", "data", "author", "explorer"


def render_exhibit(
    settings: Settings, exhibit_name: str, name: str, horizon: int, simulated: bool = True, **inputs: Any
) -> tuple[str, str, str] | tuple[bytes, bytes]:
    """Render the registered exhibit `exhibit_name` under the file stem `name`."""
    exhibit = next(exhibit for exhibit in load_exhibits() if exhibit.name == exhibit_name)
    return exhibit.render(name=name, simulated=simulated, horizon=horizon, settings=settings, **inputs)


def create_exhibit_step(exhibit: Exhibit) -> Step:
    """Return the step of one exhibit. Its code is the exhibit's function and renderer, and no other exhibit's."""
    callees = exhibit.function, Exhibit.render
    if exhibit.kind == "table":
        return Step(render_exhibit, exhibit.settings, (), callees, ("oilkernel.exhibits.table",))
    return Step(render_exhibit, exhibit.settings, (STYLE_FILE, FONT_FILE), callees, ("oilkernel.exhibits.style",))


@register_step(
    *(name for name in Settings.model_fields if name not in _UNREPORTED_GROUPS),
    assets=(*PAPER_DIRECTORY.glob("**/*.tex.j2"), PAPER_DIRECTORY / "references.csv"),
)
def write_report_text(
    settings: Settings,
    template: str,
    tables: dict[str, DataFrame],
    figures: list[str],
    explicit_name: str | None,
    file_name: str,
    simulated: bool,
    about: MarketMetadata | None = None,
    horizons: Sequence[dict[str, Any]] = (),
) -> tuple[str, str]:
    """Render the report and its macros."""
    supported = [row["horizon"] for row in horizons if row["supported"]] or settings.horizons
    context = {
        "figures": figures,
        "name": get_dataset_label(explicit_name, file_name, about, simulated),
        "asset": describe_asset(explicit_name, about, simulated),
        "settings": settings.model_dump(mode="json"),
        "simulated": simulated,
        "about": about,
        "h": supported[0],
        "other_horizons": supported[1:],
        "level": settings.inference.level,
        "compares_with_original": settings.report.mode == "replication",
        "is_exact_replication": about is not None and is_replication(about),
    }
    return render_report(PAPER_DIRECTORY, template, tables, context)


@register_step()
def typeset_report(source: str) -> tuple[bytes, dict[str, str]]:
    """Compile the report, and return it with its exhibits' numbers."""
    return compile_document(Path(source))
