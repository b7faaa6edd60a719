"""The checks of `oilkernel verify`, and the reference implementations that they recompute results with."""
