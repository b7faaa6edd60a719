"""Quantile regressions of the moments on returns, with block bootstrap inference."""
