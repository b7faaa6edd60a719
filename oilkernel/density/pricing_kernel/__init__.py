"""Estimation of the pricing kernel, and tests of its shape."""
