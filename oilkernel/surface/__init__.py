"""Daily risk-neutral surfaces. Each subpackage is a surface model; see `registry`."""
