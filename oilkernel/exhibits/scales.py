"""Vertical scales that show every value without letting the extreme ones flatten the rest."""

import math
from collections.abc import Callable, Iterable

lazy import numpy as np
lazy import pandas as pd
lazy from matplotlib.axes import Axes
lazy from matplotlib.ticker import FixedLocator, MaxNLocator, NullLocator

MAX_PLOTTED_RATIO = 1e9  # indistinguishable from infinity on the scale of `set_bounded_ratio_scale`
COMPRESSED_SCALE_LABEL = "Scale compressed to show extreme values"
MIN_COMPRESSED_SAMPLE_SIZE = 50
COMPRESSED_HEIGHT = 0.35  # of the linear part's height
_RATIO_TICKS = 1, 2, 0.5, 10, 0.1, 1.5, 0.7, 5, 0.2, 3, 0.3, 1.2, 0.85, 100, 0.01, 30, 0.03  # by priority

type Transform = Callable[[np.ndarray], np.ndarray]


def set_log_ratio_scale(axes: Axes, low: float, high: float) -> None:
    """Give the y-axis a logarithmic scale from `low` to `high`, with plain tick labels."""
    axes.set(yscale="log", ylim=(low, high))
    _set_spaced_ticks(axes, _RATIO_TICKS, min_spacing=0.11)


def set_bounded_ratio_scale(axes: Axes, low: float, high: float, scale: float) -> None:
    """Give the y-axis a scale from `low` to `high` on which zero and infinity have finite positions.

    The position is the arctangent of log(ratio) / `scale`, so it is nearly logarithmic within `scale` of zero.
    """
    max_log = math.log(MAX_PLOTTED_RATIO)

    def forward(ratio: np.ndarray) -> np.ndarray:
        return np.asarray(np.arctan(np.log(np.clip(ratio, 1 / MAX_PLOTTED_RATIO, MAX_PLOTTED_RATIO)) / scale))

    def inverse(position: np.ndarray) -> np.ndarray:
        return np.asarray(np.exp(np.clip(scale * np.tan(position), -max_log, max_log)))

    axes.set_yscale("function", functions=(forward, inverse))
    # A band that reaches far into the compressed range gets the whole range, so that its edge is visibly inside.
    low = 1 / MAX_PLOTTED_RATIO if low < math.exp(-3 * scale) else low
    high = MAX_PLOTTED_RATIO if high > math.exp(3 * scale) else high
    axes.set_ylim(low, high)
    _set_spaced_ticks(axes, [MAX_PLOTTED_RATIO, 1 / MAX_PLOTTED_RATIO, *_RATIO_TICKS], min_spacing=0.075)


def compress_outliers(axes: Axes, values: pd.Series | pd.DataFrame) -> None:
    """Make the y-axis logarithmic, and shade it, beyond the usual range of `values`, if they extend far beyond it."""
    sample = np.ravel(values.to_numpy(float))
    sample = sample[np.isfinite(sample)]
    if len(sample) < MIN_COMPRESSED_SAMPLE_SIZE:
        return
    minimum, low, high, maximum = np.quantile(sample, [0, 0.025, 0.975, 1])
    low, high = max(minimum, low - (high - low) / 4), min(maximum, high + (high - low) / 4)
    span = high - low
    is_low_compressed, is_high_compressed = low - minimum > span / 2, maximum - high > span / 2
    if span <= 0 or not (is_low_compressed or is_high_compressed):
        return
    low, high = low if is_low_compressed else minimum, high if is_high_compressed else maximum
    low_rate, high_rate = (
        _solve_compression_rate(excess, COMPRESSED_HEIGHT * (high - low)) if is_compressed else 1e-9 / span
        for excess, is_compressed in [(low - minimum, is_low_compressed), (maximum - high, is_high_compressed)]
    )

    def extend(function: Transform) -> Transform:
        return lambda y: (
            np.clip(y, low, high)
            + function(high_rate * np.maximum(y - high, 0)) / high_rate
            - function(low_rate * np.maximum(low - y, 0)) / low_rate
        )

    forward, inverse = extend(np.log1p), extend(np.expm1)
    axes.set_yscale("function", functions=(forward, inverse))
    bottom, top = inverse(forward(np.array([minimum, maximum])) + 0.04 * (high - low) * np.array([-1, 1]))
    ticks = list(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high))
    for is_compressed, edge, extreme, limit in [
        (is_low_compressed, low, minimum, bottom),
        (is_high_compressed, high, maximum, top),
    ]:
        if is_compressed:
            axes.axhspan(edge, limit, color="0.93", linewidth=0, zorder=0, label=COMPRESSED_SCALE_LABEL)
            step = math.copysign(10 ** math.floor(math.log10(abs(extreme - edge) / 2)), extreme - edge)
            ticks.insert(0, step * math.floor(extreme / step))
    axes.set_ylim(bottom, top)
    _set_spaced_ticks(axes, ticks, min_spacing=0.11)


def _solve_compression_rate(excess: float, height: float) -> float:
    """Return the rate at which log1p(rate * `excess`) / rate equals `height`, by fixed-point iteration."""
    rate = 1 / height
    for _ in range(20):
        rate = math.log1p(rate * excess) / height
    return rate


def _set_spaced_ticks(axes: Axes, candidates: Iterable[float], min_spacing: float) -> None:
    """Label each visible candidate that is at least `min_spacing` of the axes' height from the earlier ones."""
    values = np.array([*axes.get_ylim(), *candidates])
    bottom, top, *positions = axes.yaxis.get_transform().transform(values)
    ticks: dict[float, float] = {}
    for value, position in zip(values[2:], positions, strict=True):
        is_spaced = all(abs(position - other) >= min_spacing * (top - bottom) for other in ticks.values())
        if bottom <= position <= top and is_spaced:
            ticks[value] = position
    axes.yaxis.set_major_locator(FixedLocator(sorted(ticks)))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(lambda value, _: _format_tick(value))


def _format_tick(value: float) -> str:
    if value == MAX_PLOTTED_RATIO:
        return "∞"
    return f"{round(value, 8):z,.10g}".replace("-", "\N{MINUS SIGN}")
