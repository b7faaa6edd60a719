"""The settings of each variant of the pipeline, keyed by the wildcard `variant`: its directory under data/."""

from collections.abc import Mapping

from oilkernel.core.errors import InputError
from oilkernel.core.specification import SAMPLE_END, SAMPLE_START
from oilkernel.settings import Settings

MAIN, PUBLIC = "", "public/"
INDEX_HORIZON = 30  # the horizon of a volatility index such as OVX, in calendar days
_FIXED_GROUPS = (
    "files",
    "explorer",
    "horizons",
    "simulation",
    "robustness",
    "specification_curve",
    "followups",
    "monte_carlo",
    "shards",
    "name",
    "report",
    "author",
)


def build_variant_settings(main: Settings) -> dict[str, Settings]:
    """Return the settings of the main run, of each robustness variant and of the check on a volatility index."""
    files = main.files
    if files.index and not files.prices:
        raise InputError("--index also requires the underlying's closes: pass them with --prices")
    if not files.quotes and not files.index and (files.prices or files.rates or files.market):
        raise InputError(
            "there are no quotes: pass them with --quotes, or pass --prices and --index for the check on public data"
        )
    settings = {MAIN: main}
    for name, (_, overrides) in main.robustness.get_selected_variants().items():
        variant = _apply_variant(main, name, overrides)
        if variant.model_dump(mode="json") != main.model_dump(mode="json"):  # a copy of the main run tests nothing
            settings[f"variants/{name}/"] = variant
    return settings | ({PUBLIC: _build_public_settings(main)} if files.index else {})


def reduce_bootstrap(settings: Settings) -> Settings:
    """Return `settings` with at most `robustness.replications` replications."""
    replications = min(settings.robustness.replications, settings.bootstrap.replications)
    bootstrap = settings.bootstrap.model_copy(update={"replications": replications})
    return settings.model_copy(update={"bootstrap": bootstrap})


def get_robustness_name(variant: str) -> str | None:
    """Return the name of a robustness variant, or None for MAIN and PUBLIC."""
    return variant.split("/")[1] if variant.startswith("variants/") else None


def _apply_variant(main: Settings, name: str, overrides: Mapping[str, object]) -> Settings:
    try:
        variant = main.with_overrides(overrides)
    except InputError as error:
        raise InputError(f"robustness variant '{name}': {error}") from None
    before, after = main.model_dump(mode="json"), variant.model_dump(mode="json")
    forbidden_changes = [group for group in _FIXED_GROUPS if before[group] != after[group]]
    if main.inference.break_date != variant.inference.break_date:  # no variant runs the two-period test
        forbidden_changes.append("inference.break_date")
    if forbidden_changes:
        raise InputError(
            f"robustness variant '{name}' can't change '{forbidden_changes[0]}'. Use a separate run for that."
        )
    return variant


def _build_public_settings(main: Settings) -> Settings:
    start, end = main.sample.start or SAMPLE_START, main.sample.end or SAMPLE_END
    dates = {"sample.start": start, "sample.end": end, "contest.start": main.contest.start or start}
    regression = {"measure": "physical", "sticky_strike": False}  # an index has no smile
    return main.with_overrides(dates | {"regression": regression, "horizons": [INDEX_HORIZON]})
