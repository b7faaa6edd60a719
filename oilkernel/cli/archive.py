"""The `archive` command."""

import io
from argparse import Namespace
from contextlib import redirect_stderr

from oilkernel.runs.archive import write_archive
from oilkernel.workflow.latex import check_latex_installation, compile_pdf


def run_command(arguments: Namespace) -> None:
    """Write the replication archive of a results directory, and print its size and what it withholds."""
    archive_path = arguments.to or arguments.results_directory / "replication.zip"
    compiler = None if check_latex_installation() else compile_pdf
    with redirect_stderr(io.StringIO()):  # LaTeX's log
        file_count, withheld = write_archive(arguments.results_directory, archive_path, compiler)
    megabytes = archive_path.stat().st_size / 1e6
    print(f"{archive_path}: {file_count:,} files, {megabytes:.1f} MB, without the raw data and its row-level copies.")
    if withheld:
        print("Also withheld, because licensed data could be read from them:", *withheld, sep="\n  ")
