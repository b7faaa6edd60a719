"""The style, shared axes helpers and file output of all figures."""

import io
import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache, wraps
from itertools import chain, count, product, repeat
from pathlib import Path
from string import ascii_lowercase
from typing import Any

lazy import matplotlib as mpl
lazy import numpy as np
lazy import pandas as pd
lazy from matplotlib.axes import Axes
lazy from matplotlib.axis import Axis
lazy from matplotlib.backends.backend_agg import FigureCanvasAgg
lazy from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
lazy from matplotlib.figure import Figure
lazy from matplotlib.font_manager import FontEntry, fontManager
lazy from matplotlib.ticker import LogLocator, NullLocator

from oilkernel.exhibits.scales import MAX_PLOTTED_RATIO, set_bounded_ratio_scale, set_log_ratio_scale
lazy from oilkernel.exhibits.static_axis import freeze_axes

STYLE_FILE = Path(__file__).with_name("paper.mplstyle")
FONT_FILE = Path(__file__).with_name("fonts") / "lmroman10-regular.otf"  # Latin Modern, the typeface of the report
# Each of these colours has one meaning in all figures. Those that share a panel differ in lightness or dash pattern.
RISK_NEUTRAL_COLOR = "#005a9c"
PHYSICAL_COLOR = "#d55e00"
KERNEL_COLOR = "#5e3c99"
TRUE_VALUE_COLOR = "#009e73"
BENCHMARK_COLOR = "#7d8b99"
POSITIVE_RETURN_COLOR = "#d99a00"
NEGATIVE_RETURN_COLOR = "#882255"
BAND_ALPHA = 0.2  # a confidence band has its line's colour at this opacity
BLACK, GREY = "#1a1a1a", "#8a8a8a"
DASH_PATTERNS = "-", "--", ":", "-."
LINE_STYLES: list[dict[str, Any]] = [
    {"color": color, "linestyle": pattern}
    for color, pattern in zip([BLACK, "#cc79a7", "#8c6d31", "#44aacc"], DASH_PATTERNS, strict=True)
]
"""For series that have no colour of their own. The dash patterns distinguish them in greyscale."""
FIGURE_WIDTH = 6.3  # inches; equal to the report's text width, so that fonts are not scaled
MAX_PLOTTED_SCORE = 3  # where pricing kernels are compared; one crash's normal scores would compress the axis


def use_figure_style[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Wrap `function` to run under STYLE_FILE, ignoring the user's rcParams and restoring them afterwards."""

    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        with mpl.rc_context():
            mpl.rcdefaults()
            mpl.rcParams.update(_load_style())
            return function(*args, **kwargs)

    return wrapper


@cache
def _load_style() -> mpl.RcParams:
    """Read STYLE_FILE, and register FONT_FILE under a name that no installed version of the font has."""
    fontManager.ttflist.append(FontEntry(fname=str(FONT_FILE), name="Report Roman", weight=400, size="scalable"))
    return mpl.rc_params_from_file(STYLE_FILE, use_default_template=False)


def create_subplots(row_count: int, column_count: int, height: float, **options: Any) -> tuple[Figure, list[Axes]]:
    """Create a figure of `height` inches and its axes in row-major order. `options` go to `Figure.subplots`."""
    figure = Figure(figsize=(FIGURE_WIDTH, height), layout="constrained")
    return figure, list(np.ravel(figure.subplots(row_count, column_count, **options)))


def add_panel_titles(panels: Sequence[Axes], titles: Iterable[str] = ()) -> None:
    """Title the `panels` "(a) ...", "(b) ..." at their top left. A single panel gets no letter."""
    letters = ("".join(each) for length in count(1) for each in product(ascii_lowercase, repeat=length))
    for letter, axes, title in zip(letters, panels, chain(titles, repeat("")), strict=False):
        axes.set_title(f"({letter}) {title}".rstrip() if len(panels) > 1 else title, loc="left")


def add_legend_below(figure: Figure, axes: Axes | Sequence[Axes], column_count: int = 5, key_color: str = "") -> None:
    """Add the distinct legend entries of `axes`, if there are any, at the bottom of `figure`.

    `key_color` recolours the line keys, for a legend that applies to panels of several colours.
    """
    entries: dict[str, Any] = {}
    for panel in axes if isinstance(axes, Sequence) else [axes]:
        handles, labels = panel.get_legend_handles_labels()
        entries |= zip(labels, handles, strict=True)
    if entries:
        legend = figure.legend(entries.values(), entries, loc="outside lower center", ncols=column_count)
        for line in legend.get_lines() if key_color else []:
            line.set(color=key_color, markerfacecolor=key_color, markeredgecolor=key_color)


def format_date_axis(axes: Axes, max_tick_count: int = 8) -> None:
    """Fit the x-axis to the plotted dates, with about `max_tick_count` ticks at most."""
    locator = AutoDateLocator(minticks=max(max_tick_count // 2 - 1, 2), maxticks=max_tick_count)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    axes.set_xmargin(0.01)


def set_plain_log_ticks(axis: Axis) -> None:
    """Label a logarithmic axis as 1, 3, 10, 30, without exponents."""
    axis.set_major_locator(LogLocator(subs=(1, 3)))
    axis.set_major_formatter("{x:,g}")
    axis.set_minor_locator(NullLocator())


def add_reference_line(axes: Axes, y: float = 0) -> None:
    """Draw a thin horizontal line at `y`."""
    axes.axhline(y, color=GREY, linewidth=0.6, zorder=1)


def format_kernel_axis(axes: Axes, values: pd.Series, band_limits: pd.Series | None = None) -> None:
    """Make the y-axis cover the pricing kernel's `values` and all of its `band_limits`, which can be infinite."""
    low, high = min(0.8, values.min()) / 1.1, max(1.25, values.max()) * 1.1
    if band_limits is None:
        set_log_ratio_scale(axes, low, high)
    else:
        scale = max(math.log(high), -math.log(low), 0.7)
        set_bounded_ratio_scale(axes, min(low, band_limits.min() / 1.1), max(high, band_limits.max() * 1.1), scale)
    axes.set_ylabel("Pricing kernel")
    add_reference_line(axes, 1)


def draw_kernel_band(axes: Axes, x: pd.Series, lower: pd.Series, upper: pd.Series, **options: Any) -> None:
    """Shade a pricing kernel's band, whose limits can be infinite. `options` go to `Axes.fill_between`."""
    options = {"color": KERNEL_COLOR, "alpha": BAND_ALPHA, "linewidth": 0, **options}
    axes.fill_between(x, lower.clip(upper=MAX_PLOTTED_RATIO), upper.clip(upper=MAX_PLOTTED_RATIO), **options)


def draw_coefficient_band(
    axes: Axes, x: Any, coefficients: pd.DataFrame, color: str = BLACK, alpha: float = BAND_ALPHA
) -> None:
    """Shade the pointwise 95% confidence band given by the columns `coef` and `se`."""
    estimate, half_width = coefficients["coef"], 1.96 * coefficients["se"]
    axes.fill_between(x, estimate - half_width, estimate + half_width, color=color, alpha=alpha, linewidth=0)


@use_figure_style
def add_simulated_label(figure: Figure) -> None:
    """Write "Simulated data" in the top right corner."""
    figure.suptitle("Simulated data", x=0.995, ha="right", fontsize=8, color=BLACK)


@use_figure_style
def render_figure(figure: Figure, name: str, simulated: bool) -> tuple[bytes, bytes]:
    """Return `figure` as PDF and as PNG, with `name` as the title in their metadata."""
    if simulated:
        add_simulated_label(figure)
    metadata = {"Title": f"{name} (simulated data)" if simulated else name}
    pdf, png = io.BytesIO(), io.BytesIO()
    figure.set_dpi(150)
    _freeze_layout(figure)
    figure.savefig(png, format="png", dpi=150, metadata=metadata, pil_kwargs={"compress_level": 3})
    figure.savefig(pdf, format="pdf", dpi=200, metadata=metadata | {"CreationDate": None})
    return pdf.getvalue(), png.getvalue()


def _freeze_layout(figure: Figure) -> None:
    """Compute the layout once, with the PNG's renderer. By default it is repeated for each format."""
    freeze_axes(figure, FigureCanvasAgg(figure).get_renderer())  # type: ignore[no-untyped-call]
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)
