"""Finds, installs and runs LaTeX. It imports only the standard library, because make runs it before pip."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from oilkernel.core.errors import OilkernelError
from oilkernel.workflow.system_packages import format_install_command, install_if_missing

DEBIAN_PACKAGES = ["texlive-latex-recommended", "lmodern"]
FEDORA_PACKAGES = ["texlive-collection-latexrecommended", "texlive-lm"]
REQUIRED_STYLE_FILES = ["booktabs.sty", "caption.sty", "float.sty", "lmodern.sty", "microtype.sty"]


def check_latex_installation() -> str | None:
    """Return installation instructions if pdflatex or a required style file is missing, or else None."""
    if shutil.which("pdflatex") and shutil.which("kpsewhich"):
        lookup = subprocess.run(["kpsewhich", *REQUIRED_STYLE_FILES], capture_output=True, text=True, check=False)
        if len(lookup.stdout.splitlines()) == len(REQUIRED_STYLE_FILES):
            return None
    install_command = format_install_command(DEBIAN_PACKAGES, FEDORA_PACKAGES, "mactex-no-gui")
    return f"LaTeX is missing, so everything is built except the PDF. To get it:\n    {install_command}"


def compile_pdf(source: Path) -> bytes:
    """Return the PDF of the LaTeX file `source`."""
    return compile_document(source)[0]


def compile_document(source: Path) -> tuple[bytes, dict[str, str]]:
    """Return the PDF of `source`, and each exhibit's number in it by name, tables first.

    The second pass resolves the references, and the fixed date makes the bytes reproducible.
    """
    if instructions := check_latex_installation():
        raise OilkernelError(instructions)
    environment = os.environ | {"SOURCE_DATE_EPOCH": "0", "FORCE_SOURCE_DATE": "1", "max_print_line": "500"}
    with tempfile.TemporaryDirectory() as build_directory:
        for mode in (["-draftmode"], []):
            flags = [
                "-interaction=nonstopmode",
                "-halt-on-error",
                "-no-shell-escape",
                f"-output-directory={build_directory}",
            ]
            command = ["pdflatex", *mode, *flags, source.name]
            process = subprocess.run(command, cwd=source.parent, env=environment, capture_output=True, check=False)
            output = process.stdout.decode(errors="replace")
            if process.returncode or not mode:
                print(output, file=sys.stderr)
            if process.returncode:
                error_line = re.search(r"^!.*", output, re.MULTILINE)
                raise OilkernelError(f"LaTeX failed on {source.name}: {error_line[0] if error_line else output[-300:]}")
        build_path = Path(build_directory, source.name)
        labels = re.findall(
            r"newlabel\{(table|figure):(\w+)\}\{\{([\w.]+)", build_path.with_suffix(".aux").read_text("latin-1")
        )
        labels.sort(key=lambda label: label[0] != "table")
        return build_path.with_suffix(".pdf").read_bytes(), {
            name: f"{kind.title()} {number}" for kind, name, number in labels
        }


if __name__ == "__main__":
    install_if_missing("LaTeX", DEBIAN_PACKAGES, check_latex_installation)
