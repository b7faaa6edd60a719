"""The bar chart of speedups."""

from collections.abc import Sequence
from pathlib import Path

from benchmarks.timing import Comparison
from oilkernel.exhibits.style import GREY, create_subplots, use_figure_style


@use_figure_style
def save_chart(comparisons: Sequence[Comparison], path: Path) -> None:
    """Save a chart with one bar per workload: the speedup over its fastest peer."""
    workloads = dict.fromkeys(comparison.workload for comparison in comparisons)
    fastest_peers = [
        min(
            (comparison for comparison in comparisons if comparison.workload == workload),
            key=lambda comparison: comparison.speedup,
        )
        for workload in workloads
    ]
    speedups = [comparison.speedup for comparison in fastest_peers]
    figure, (axes,) = create_subplots(1, 1, 1 + 0.2 * len(fastest_peers))
    labels = [
        f"{comparison.workload} ({comparison.peer.removeprefix('R ').split()[0]})" for comparison in fastest_peers
    ]
    bars = axes.barh(labels, [speedup - 1 for speedup in speedups], left=1, height=0.6, color=GREY)
    axes.bar_label(bars, [f"{speedup:,.{int(speedup < 10)}f}" for speedup in speedups], padding=4)
    axes.set(
        xscale="log",
        xlabel="The fastest peer's time divided by oilkernel's",
        xlim=(min(speedups) / 3, 3 * max(speedups)),
        ylim=(len(fastest_peers), -1),
    )
    axes.xaxis.set_major_formatter("{x:,g}")
    figure.savefig(path, dpi=130)
