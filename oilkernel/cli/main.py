"""The entry point. The commands are imported lazily, so that --help loads no third-party library."""

import atexit
import gc
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
lazy from concurrent.futures import BrokenExecutor

from oilkernel.cli.arguments import parse_arguments
from oilkernel.core.errors import OilkernelError
from oilkernel.core.memory import OUT_OF_MEMORY_MESSAGE, is_out_of_memory
from oilkernel.core.processes import reduce_garbage_collection
lazy from oilkernel.cli import archive, check, compare, day, export, paper, simulate, targets, verify

# The lambdas defer each import until its command runs.
_COMMANDS: frozendict[str, Callable[[], Callable[[Namespace], int | None]]] = frozendict(
    paper=lambda: paper.run_command,
    targets=lambda: targets.run_command,
    check=lambda: check.run_command,
    day=lambda: day.run_command,
    simulate=lambda: simulate.run_command,
    verify=lambda: verify.run_command,
    compare=lambda: compare.run_command,
    export=lambda: export.run_command,
    archive=lambda: archive.run_command,
)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv` (default: `sys.argv[1:]`) and return its exit status."""
    arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the matrices are small, and idle BLAS threads busy-wait
    os.environ.setdefault("JE_ARROW_MALLOC_CONF", "background_thread:false")  # a thread would make forking unsafe
    reduce_garbage_collection()
    atexit.register(gc.freeze)  # skips garbage collection at shutdown, which is 10% of the CPU time of `day`
    try:
        run_command = _COMMANDS[arguments.command]()
        return run_command(arguments) or 0
    except BrokenPipeError:
        return 141
    except Exception as error:
        if is_out_of_memory(error):
            message = str(error) if OUT_OF_MEMORY_MESSAGE in str(error) else OUT_OF_MEMORY_MESSAGE
        elif isinstance(error, BrokenExecutor):
            message = "a subprocess was terminated, possibly for lack of memory. Run the command again."
        elif isinstance(error, OilkernelError | OSError):
            message = str(error)
        else:
            raise
        print(f"oilkernel: {message}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("oilkernel: interrupted", file=sys.stderr)
        return 130
