"""Chunked execution in a thread pool. The compiled kernels release the GIL; short chunks bound Ctrl-C's latency."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from oilkernel.core.validation import check_integer

type ProgressCallback = Callable[[int, int], None]
"""Called with the completed item count and the total item count."""


def run_in_chunks(
    process_chunk: Callable[[slice], None],
    item_count: int,
    *,
    chunk_size: int,
    threads: int = 1,
    progress: ProgressCallback | None = None,
) -> None:
    """Call `process_chunk` on consecutive slices of `range(item_count)`. An exception cancels the pending chunks."""
    chunks = [slice(start, min(start + chunk_size, item_count)) for start in range(0, item_count, chunk_size)]
    executor = ThreadPoolExecutor(threads) if check_integer(threads, "threads", 1) > 1 and len(chunks) > 1 else None
    try:
        map_chunks = executor.map if executor else map
        for chunk, _ in zip(chunks, map_chunks(process_chunk, chunks), strict=True):
            if progress:
                progress(chunk.stop, item_count)
    finally:
        if executor:
            executor.shutdown(cancel_futures=True)
