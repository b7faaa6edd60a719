"""Timing and result formatting shared by all benchmarks."""

import time
from collections.abc import Callable
from typing import NamedTuple

HEADER = f"{'Workload':40} {'Peer':30} {'oilkernel':>9} {'Peer':>9} {'Speedup':>9}  Accuracy"
MAX_RUN_COUNT = 2000


class Comparison(NamedTuple):
    """The run times of oilkernel and of one peer on one workload."""

    workload: str
    peer: str
    seconds: float
    peer_seconds: float | None
    """None if there is no peer, or if its result is less accurate."""
    accuracy: str

    @property
    def speedup(self) -> float:
        """The peer's time divided by oilkernel's."""
        return self.peer_seconds / self.seconds

    def __str__(self) -> str:
        peer_columns = ""
        if self.peer_seconds:
            decimals = 2 if self.speedup < 10 else 0
            peer_columns = f"{format_duration(self.peer_seconds):>9} {self.speedup:>8,.{decimals}f}x"
        duration = format_duration(self.seconds)
        return f"{self.workload:40} {self.peer:30} {duration:>9} {peer_columns:19}  {self.accuracy}".rstrip()


def format_duration(seconds: float) -> str:
    """Format `seconds` in s, ms or us."""
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("us", 1e6)
    return f"{seconds * scale:,.{0 if seconds * scale >= 100 else 1}f} {unit}"


def measure_min_time[T](
    function: Callable[[], T], budget_seconds: float = 0.5, clock: Callable[[], float] = time.process_time
) -> tuple[float, T]:
    """Call `function` repeatedly for `budget_seconds`, at least once. Return its minimum time and its last result."""
    times: list[float] = []
    while not times or (sum(times) < budget_seconds and len(times) < MAX_RUN_COUNT):
        start = clock()
        result = function()
        times.append(clock() - start)
    return min(times), result
