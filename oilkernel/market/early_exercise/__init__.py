"""Removal of the early-exercise premium from American quotes."""
