"""File discovery, format detection and cell parsing."""
