"""Assembles the explorer's template, style, scripts, plotting library and data into one HTML file."""

from pathlib import Path
from typing import Any

lazy from bokeh.util.paths import static_path
lazy from jinja2 import Environment, StrictUndefined

from oilkernel.exhibits import style

ASSET_DIRECTORY = Path(__file__).with_name("assets")
SCRIPT_NAMES = "data", "dom", "chart", "day_view", "payoff_view", "kernel_view", "curve_panel", "findings_view", "main"
"""In the order in which they are concatenated."""
BOKEH_BUNDLES = "bokeh.min.js", "bokeh-api.min.js"
COLORS = frozendict(
    riskNeutral=style.RISK_NEUTRAL_COLOR,
    physical=style.PHYSICAL_COLOR,
    kernel=style.KERNEL_COLOR,
    positiveReturn=style.POSITIVE_RETURN_COLOR,
    negativeReturn=style.NEGATIVE_RETURN_COLOR,
    lightGrey="#e6e6e6",
    black=style.BLACK,
    grey=style.GREY,
)


def render_page(name: str, simulated: bool, data: dict[str, Any]) -> str:
    """Return the page for the dataset `name`. `data` must be serializable as JSON."""
    environment = Environment(autoescape=True, undefined=StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"allow_nan": False, "separators": (",", ":")}
    return environment.from_string(_read_asset("page.html.j2")).render(
        name=name,
        simulated=simulated,
        colors=COLORS,
        data=data | {"simulated": simulated, "colors": dict(COLORS)},
        style=_read_asset("style.css"),
        libraries=[(static_path() / "js" / bundle).read_text(encoding="utf-8") for bundle in BOKEH_BUNDLES],
        script="\n".join(_read_asset(f"{script_name}.js") for script_name in SCRIPT_NAMES),
    )


def _read_asset(file_name: str) -> str:
    return (ASSET_DIRECTORY / file_name).read_text(encoding="utf-8")
