"""Forwards, closes and returns of the underlying."""
