"""Density forecast evaluation: benchmark models, scoring rules and calibration tests."""
