"""Constants shared with the Snakemake subprocess. This module has no imports, which would delay its start."""

REQUEST_VARIABLE = "OILKERNEL_REQUEST"
"""The environment variable with the file descriptor of a pipe.

The pipe carries the RunRequest as one line of JSON, and reaches end of file when the requesting process exits.
"""
REQUEST_RULE = "requested_targets"
"""The rule whose inputs are the files that `RunRequest.targets` resolve to."""
TOUCH_MESSAGE = "--touch would mark results as built without building them. Modification times are ignored."
