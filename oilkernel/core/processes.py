"""The start-up of a command's processes: whether they can be forked, and how often they collect garbage."""

import gc
import sys
from pathlib import Path


def is_fork_safe() -> bool:
    """Return whether this process is single-threaded and on Linux."""
    return sys.platform == "linux" and len(list(Path("/proc/self/task").glob("*"))) == 1


def reduce_garbage_collection() -> None:
    """Collect garbage less often. Imports and figures allocate many long-lived objects, which each pass traverses."""
    gc.set_threshold(50_000)
