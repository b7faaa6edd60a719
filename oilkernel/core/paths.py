"""The location of the Snakefile, paper/ and profiles/: bundled in an installed package, or at a checkout's root."""

from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).resolve().parent.parent
PROJECT_ROOT = PACKAGE_DIRECTORY / "_bundle" if (PACKAGE_DIRECTORY / "_bundle").is_dir() else PACKAGE_DIRECTORY.parent
PAPER_DIRECTORY = PROJECT_ROOT / "paper"
