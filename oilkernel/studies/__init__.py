"""Analyses that span several stages: verdicts, robustness, the volatility index check, and size and power."""
