"""Recognition of the errors that exhausted memory causes."""

import re

OUT_OF_MEMORY_MESSAGE = (
    "out of memory. Close other programs or raise the memory limit, or use fewer --cores or a shorter sample."
)

# An allocation also fails when a library is loaded or a thread's stack is reserved, and then raises another type.
_ALLOCATION_FAILURE_PATTERN = re.compile(
    r"MemoryError|[Cc]annot allocate memory|bad_alloc|[Oo]ut of memory|[Mm]emory allocation (still )?failed"
    r"|failed to map segment|cannot map zero-fill pages|can't start new thread|Failed to launch worker thread"
)


def has_out_of_memory_message(text: str) -> bool:
    """Return whether the error message or log `text` reports a failed allocation."""
    return bool(_ALLOCATION_FAILURE_PATTERN.search(text))


def is_out_of_memory(error: BaseException | None) -> bool:
    """Return whether `error`, or an exception that was being handled when it was raised, is a failed allocation."""
    while error:
        if isinstance(error, MemoryError) or has_out_of_memory_message(str(error)):
            return True
        error = error.__context__ or error.__cause__
    return False
