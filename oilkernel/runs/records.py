"""Writes the three files that describe a results directory: the manifest, the settings and the replication README."""

import shutil
from pathlib import Path

from oilkernel.runs.files import hash_path, hash_text, write_text
from oilkernel.runs.layout import MANIFEST, PENDING_RECORDS_DIRECTORY, README, SETTINGS
from oilkernel.runs.manifest import Manifest
from oilkernel.runs.replication import render_replication_readme


def render_records(manifest: Manifest, output_directory: Path) -> dict[str, str]:
    """Return each file's text by name. The manifest is last, and contains the digests of the other two."""
    texts = {SETTINGS: manifest.settings.to_yaml(), README: render_replication_readme(manifest, output_directory)}
    digests = {name: hash_text(text) for name, text in texts.items()}
    return texts | {MANIFEST: manifest.model_copy(update={"records": digests}).to_json()}


def write_records(output_directory: Path, manifest: Manifest) -> None:
    """Write the files whose text has changed, and delete the pending job records, which `manifest` includes."""
    for name, text in render_records(manifest, output_directory).items():
        if hash_path(output_directory / name) != hash_text(text):
            write_text(output_directory, name, text)
    shutil.rmtree(output_directory / PENDING_RECORDS_DIRECTORY, ignore_errors=True)
