"""The step that writes the explorer."""

from contextlib import suppress

lazy from pandas import DataFrame, read_csv

from oilkernel.core.errors import ShortSampleError
from oilkernel.core.paths import PAPER_DIRECTORY
from oilkernel.core.specification import MOMENT_LABELS
from oilkernel.density.options import describe_truncation
from oilkernel.exhibits.explorer.page import ASSET_DIRECTORY, render_page
from oilkernel.settings import Settings
from oilkernel.workflow.steps.registry import register_step
lazy from oilkernel.density.cell_probabilities import compute_cell_probabilities
lazy from oilkernel.density.pipeline import DensityPipeline
lazy from oilkernel.density.pricing_kernel.history import estimate_kernel_history
lazy from oilkernel.exhibits.explorer import daily_data
lazy from oilkernel.exhibits.explorer.findings_data import (
    RegressionResults,
    encode_findings,
    encode_specification_curve,
)
lazy from oilkernel.exhibits.labels import get_dataset_label
lazy from oilkernel.market.metadata import MarketMetadata
lazy from oilkernel.surface.fits import select_successful_fits
lazy from oilkernel.surface.smile_grid import compute_quoted_smiles, compute_smile_grid, select_smile_quotes

MAX_PLACEBO_REPLICATIONS = 199
PUBLISHED_FILE = PAPER_DIRECTORY / "published.csv"


@register_step(
    *("explorer", "seed", "pool", "calibration", "scores.clip", "moments", "indicators"),
    *("shape.replications", "inference.level", "robustness", "report.mode"),
    assets=(*sorted(ASSET_DIRECTORY.iterdir()), PUBLISHED_FILE),
)
def write_explorer(
    settings: Settings,
    explicit_name: str | None,
    file_name: str,
    about: MarketMetadata,
    simulated: bool,
    quotes: DataFrame,
    prices: DataFrame,
    forwards: DataFrame,
    fits: DataFrame,
    scores: dict[str, DataFrame],
    moments: dict[str, DataFrame],
    indicators: dict[str, DataFrame],
    specification_curve: DataFrame | None = None,
    specification_summary: DataFrame | None = None,
    **regressions: dict[str, DataFrame | str],
) -> str:
    """Render the page. `scores`, `moments` and `indicators` are keyed by horizon, the main one first.

    `regressions` has coefficients, tests and findings, keyed by "HORIZON.VARIANT". It is empty for a short sample.
    """
    fits = select_successful_fits(fits)
    smile_quotes = select_smile_quotes(quotes, fits["date"])
    quoted = compute_quoted_smiles(smile_quotes) if simulated or settings.explorer.include_quotes else None
    replications = min(settings.shape.replications, MAX_PLACEBO_REPLICATIONS)
    published = None if settings.report.mode == "author" else read_csv(PUBLISHED_FILE, dtype=str)
    horizons = []
    for key, horizon_scores in scores.items():
        pipeline = DensityPipeline(
            fits, forwards, horizon_scores, int(key), settings.pool, settings.calibration, settings.scores.clip
        )
        history, specifications = None, _collect_specifications(regressions, key)
        with suppress(ShortSampleError):
            history = estimate_kernel_history(horizon_scores, settings.pool, replications, settings.seed)
        findings = encode_findings(specifications, settings.robustness, published, int(key)) if specifications else None
        horizons.append(
            {
                "days": int(key),
                "densities": daily_data.encode_densities(
                    compute_cell_probabilities(pipeline), horizon_scores, moments[key]
                ),
                "series": daily_data.encode_series(moments[key], indicators[key], settings.indicators),
                "history": history and daily_data.encode_kernel_history(history),
                "findings": findings,
            }
        )
    curve = None
    if specification_curve is not None and specification_summary is not None:
        curve = encode_specification_curve(specification_curve, specification_summary)
    data = daily_data.encode_days(fits, prices) | {
        "smiles": daily_data.encode_smiles(compute_smile_grid(smile_quotes, fits), quoted),
        "horizons": horizons,
        "specificationCurve": curve,
        "hasPublishedValues": published is not None,
        "momentLabels": dict(MOMENT_LABELS),
        "method": {
            "calibration": daily_data.describe_calibration(settings.calibration.method),
            "indicatorCalibration": daily_data.describe_calibration(settings.indicators.method),
            "moments": describe_truncation(settings.moments.support, settings.moments.definition),
            "usesLookAhead": settings.pool.members == "full_sample",
            "minScores": settings.pool.min_scores,
            "placeboReplications": replications,
            "level": settings.inference.level,
        },
    }
    return render_page(get_dataset_label(explicit_name, file_name, about, simulated), simulated, data)


def _collect_specifications(
    regressions: dict[str, dict[str, DataFrame | str]], horizon: str
) -> dict[str, RegressionResults]:
    """Return the results at `horizon` by variant, except for the skipped variants, whose results are strings."""
    specifications = {}
    for key in regressions.get("findings", {}):
        key_horizon, _, variant = key.partition(".")
        frames = {name: frame for name, values in regressions.items() if not isinstance(frame := values[key], str)}
        if key_horizon == horizon and len(frames) == len(regressions):
            specifications[variant] = RegressionResults(**frames)
    return specifications
