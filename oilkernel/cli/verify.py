"""The `verify` command."""

import sys
from argparse import Namespace
from collections import defaultdict

from oilkernel.runs.layout import VERIFICATION_LOG
from oilkernel.verification.runner import run_checks


def run_command(arguments: Namespace) -> int:
    """Print each check's result, write the verification log, and return 1 if any check failed."""
    lines, names_by_status = [], defaultdict[str, list[str]](list)
    for status, name, message in run_checks(arguments.results_directory, arguments.against, arguments.inputs):
        lines.append(f"{status}  {name}: {message}")
        print(lines[-1], flush=True)
        names_by_status[status].append(name)
    passed, skipped, failed = (names_by_status[status] for status in ("PASS", "SKIP", "FAIL"))
    failure_summary = f"FAILED: {', '.join(failed)}" if failed else "none failed"
    lines.append(f"Checks: {len(passed)} passed; {len(skipped)} skipped; {failure_summary}")
    print(f"\n{lines[-1]}", file=sys.stderr if failed else sys.stdout)
    log_path = arguments.results_directory / VERIFICATION_LOG
    try:
        log_path.parent.mkdir(exist_ok=True)
        log_path.write_text("\n".join(lines) + "\n")
        print(f"Written to {log_path}")
    except OSError as error:  # the results directory may be read-only
        print(f"Not written to {log_path}: {error.strerror}", file=sys.stderr)
    return 1 if failed else 0
