"""Tests of chunked execution."""

import signal
import threading
import time

import pytest

from oilkernel.core.parallel import run_in_chunks


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.slow
def test_interrupt_cancels_pending_chunks(threads):
    completed_chunks = []

    def process_chunk(chunk):
        time.sleep(0.002)
        if chunk.start == 300:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        completed_chunks.append(chunk)

    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        run_in_chunks(process_chunk, 5000, chunk_size=1, threads=threads)
    signal.signal(signal.SIGINT, previous_handler)
    assert len(completed_chunks) < 5000
