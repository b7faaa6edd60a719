"""Calibrations from a risk-neutral density to a physical density.

To add one, define a `Calibration` subclass in a new module of this package; `registry` discovers it. Loading the
settings imports every module here whose name has no leading underscore, so import numerical code with `lazy import`.
"""
