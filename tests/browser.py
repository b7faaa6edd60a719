"""Finds and installs the browser of the explorer's tests. It needs only the standard library."""

import shutil

from oilkernel.workflow.system_packages import format_install_command, install_if_missing

PACKAGES = ["chromium"]
EXECUTABLES = (
    "google-chrome",  # first, because Ubuntu's Chromium is a snap that can't read the temporary directory
    "chromium",
    "chromium-browser",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)


def find_browser():
    return next(filter(None, map(shutil.which, EXECUTABLES)), None)


def check_browser_installation():
    """Return installation instructions if no browser is installed, or else None."""
    if find_browser():
        return None
    command = format_install_command(PACKAGES, PACKAGES, "google-chrome")
    return f"Chromium is missing, so the explorer's browser tests can't run. To get it:\n    {command}"


if __name__ == "__main__":
    install_if_missing("Chromium", PACKAGES, check_browser_installation)
