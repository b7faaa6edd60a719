"""Installs system packages. It imports only the standard library, because make runs it before pip."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence


def format_install_command(debian_packages: Sequence[str], fedora_packages: Sequence[str], cask: str) -> str:
    """Return the command that installs a program on this system."""
    if sys.platform == "darwin":
        return f"brew install --cask {cask}"
    if shutil.which("dnf"):
        return f"sudo dnf install {' '.join(fedora_packages)}"
    return f"sudo apt-get install {' '.join(debian_packages)}"


def install_if_missing(name: str, debian_packages: Sequence[str], check_installation: Callable[[], str | None]) -> None:
    """Install `debian_packages` if `check_installation` returns instructions and apt-get can run as root.

    Print the instructions if the program `name` is still missing.
    """
    if check_installation() and os.geteuid() == 0 and shutil.which("apt-get"):
        print(f"{name} is missing. Installing {' and '.join(debian_packages)} with apt-get.", flush=True)
        environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        for apt_args in (["update"], ["install", "-y", "--no-install-recommends", *debian_packages]):
            apt_command = ["apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300"]  # another process may hold the lock
            subprocess.run([*apt_command, *apt_args], env=environment, stdout=subprocess.DEVNULL, check=False)
    if instructions := check_installation():
        print(instructions, file=sys.stderr)
